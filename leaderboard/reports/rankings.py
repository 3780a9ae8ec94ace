"""Many runs in one table, with the best marked, for the terminal, the page and reports alike."""

import csv
import io
from itertools import chain
from typing import Any

from estimator import Run, Scorecard, Table, TableRow
from estimator.notices import first_few
from estimator.readers.exports.cells import SCORES_SUFFIX, answer_cells, deep_cells, source_columns
from estimator.runs.concealing import without_text_ids
from estimator.runs.identity import step_in
from estimator.runs.stored import run_to_dict, unpublished_facts
from estimator.scoring.estimates import AVERAGE
from leaderboard.common.display import DOUBTS, as_cell, interval_text, percent, sampling, signed, titles_by_warning
from leaderboard.reports.blocks import Rows

MAX_NAMED = 6


def table_note(details: bool) -> str:
    behind = " How far a run is behind comes from the questions that both answered, so it need not match their scores."
    return (
        "Scores are in percent. * is the best run, and = marks those that cannot be told from it. The truly best run "
        f"has a mark at least 95% of the time.{behind * details}"
    )


def table_verdict(table: Table) -> str:
    """Say which run is the best, and which cannot be told from it."""
    tops, tied = ([row.card.run.name for row in table.rows if row.best and row.top == top] for top in (True, False))
    if not tops:
        return "Every run is broken, so none is marked as the best."
    # A run that is broken, or that another beats, can score higher than the best.
    highest = max(row.mean.value for row in table.rows if row.mean)
    is_highest = any(row.top and row.mean and row.mean.value == highest for row in table.rows)
    of_one, of_several = (
        ("has the highest score", "have the highest score") if is_highest else ("ranks first", "rank first")
    )
    best = f"{' and '.join(tops)} {of_one if len(tops) == 1 else of_several}"
    if tied:
        return f"{best}, but cannot be told from {first_few(tied, MAX_NAMED, ' or ')}."
    is_clear = len(table.rows) > len(tops) and all(row.top or (row.behind and not row.broken) for row in table.rows)
    return f"{best}, and every other run is clearly behind." if is_clear else f"{best}."


def mean_title(table: Table) -> str:
    if any({*table.ranked_by} == row.card.suite.tasks.keys() for row in table.rows):
        return "Average"
    return "Mean of " + ", ".join(table.titles[key] for key in table.ranked_by)


def doubts_of(row: TableRow) -> list[str]:
    codes = {warning.code for warning in titles_by_warning(row.card.estimates)} | {*row.broken}
    codes |= {warning.code for warning in row.card.run.warnings} & {"missing_ids"}
    return [text for code, text in (DOUBTS | {"protocol": "non-standard"}).items() if code in codes] + [
        "items unanswered"
    ] * ("unanswered" in row.broken)


def _items_of(card: Scorecard) -> str:
    items = sum(entry.deep.items if entry.deep else len(entry.scores) for entry in card.estimates.values())
    repeats = max(answers.repeats for answers in card.run.benchmarks.values())
    is_sampled = repeats > 1 or any(card.run.benchmarks[key].sampled for key in card.deep)
    return f"{items:,}, {sampling(repeats)}" if is_sampled else f"{items:,}"


def _behind(row: TableRow, table: Table) -> str:
    if not (row.behind and row.rival):
        return ""
    is_top = any(other.top and other.card is row.rival for other in table.rows)
    return f"{signed(row.behind.value)} ({interval_text(row.behind)})" + f" against {row.rival.run.name}" * (not is_top)


def _score_cell(card: Scorecard, key: str, title: str) -> str:
    """Write a score and, if it is of another part of the task than the column's title says, that part."""
    if not (estimate := card.estimates.get(key)):
        return "-"
    task = estimate.definition
    return percent(estimate.value) + f" ({task.portion})" * bool(task.portion and task.title != title)


def table_rows(table: Table, details: bool = False) -> Rows:
    """Return a row for each run. `details` adds its number of questions, and its paired difference from the best."""
    has_mean = len(table.titles) > 1
    has_deeper = details and any(row.card.has_more_than_tiny for row in table.rows)
    has_own_steps = any(row.card.run.step not in (None, step_in([row.card.run.name])) for row in table.rows)
    heading = ["Run", "Best", "Step", *table.titles.values(), mean_title(table), "95% interval"]
    rows = [[*heading, "Questions", "Behind the best", "Doubts"]]
    for row in table.rows:
        run = row.card.run
        rows.append(
            [
                run.name,
                "*" if row.top else "=" if row.best else "",
                str(run.step) if has_own_steps and run.step is not None else "",
                *(_score_cell(row.card, key, title) for key, title in table.titles.items()),
                percent(row.mean.value) if row.mean and has_mean else "",
                interval_text(row.mean) if row.mean else "",
                _items_of(row.card) if has_deeper else "",
                _behind(row, table) if details else "",
                ", ".join(doubts_of(row)),
            ]
        )
    return rows


def _stored(run: Run) -> dict[str, Any]:
    """Return a run as a committed baseline holds it."""
    concealed = without_text_ids(run)
    stored, facts = run_to_dict(concealed), map(unpublished_facts, concealed.benchmarks.values())
    return stored | {"benchmarks": [one | other for one, other in zip(stored["benchmarks"], facts, strict=True)]}


def table_csv(table: Table) -> bytes:
    facts, parts = ["label", "step", "model", "best", "top", "calibration"], ("value", "low", "high")
    # A benchmark may be named like one of the table's own columns. No benchmark's key has a colon.
    columns = {key: f"benchmark:{key}" if key in (*facts, "mean") else key for key in table.titles}
    figures = [name + suffix for name in (AVERAGE, "mean", *columns.values()) for suffix in ("", "_low", "_high")]
    text = io.StringIO()
    names = [*facts, *figures, "warnings", *(key + SCORES_SUFFIX for key in columns), *source_columns(columns)]
    answers = [answer_cells(_stored(row.card.run)) for row in table.rows]
    writer = csv.DictWriter(text, list(dict.fromkeys(chain(names, *answers))), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for entry, its_answers in zip((row.to_dict() for row in table.rows), answers, strict=True):
        cells, benchmarks = {name: as_cell(entry[name]) for name in facts}, entry["benchmarks"].items()
        intervals = {AVERAGE: entry[AVERAGE], "mean": entry["mean"]} | {
            columns[key]: result for key, result in benchmarks
        }
        for name, interval in intervals.items():
            cells |= {name if part == "value" else f"{name}_{part}": interval[part] for part in parts if interval}
        codes = [f"{key}:{warning['code']}" for key, figures in benchmarks for warning in figures["warnings"]]
        cells["warnings"] = " ".join(
            [*codes, *(f"{cause['benchmark']}:{cause['code']}" for cause in entry["left_out"])]
        )
        deep = {key: figures["deep"] for key, figures in benchmarks if figures["deep"]}
        cells |= {
            f"{key} tiny {part}": figure
            for key in deep
            for part, figure in (entry["benchmarks"][key]["tiny"] or {}).items()
        }
        writer.writerow(cells | deep_cells(deep) | its_answers)
    return text.getvalue().encode()
