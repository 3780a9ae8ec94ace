"""Comparisons, gates and tables of runs in words and rows, for the terminal, the page and documents alike."""

import csv
import io
from collections.abc import Sequence
from itertools import chain
from typing import Any

from estimator import Comparison, Decision, Gate, LikelihoodChange, Notice, Run, Scorecard, Table, TableRow
from estimator.readers.exports.cells import SCORES_SUFFIX, answer_cells, deep_cells, source_columns
from estimator.runs.stored import run_to_dict, unpublished_facts
from estimator.scoring.estimates import AVERAGE
from leaderboard.common.display import (
    DOUBTS,
    SUBTASK,
    as_cell,
    counted,
    interval_text,
    percent,
    sampling,
    signed,
    verdict,
)

Rows = list[list[str]]
LIKELIHOOD_NOTE = (
    "This is not accuracy. It is the change in the right answer's log-likelihood, in nats per byte; its size is that "
    "change as a share of the baseline's loss. Under 1% is negligible, and typical of rounding weights to 8 bits."
)


def what_was_judged(decision: Decision) -> str:
    """Say what was judged and how; an empty text where there is no outcome."""
    if not decision.outcome or not decision.metrics:
        return ""
    # Candidates may share only part of a task with the baseline.
    each = [comparison.baseline.titles for comparison, _ in decision.candidates]
    titles = {key: " or ".join(dict.fromkeys(of_one[key] for of_one in each)) for key in decision.metrics}
    gates = [gate for _, gate in decision.candidates if gate]
    metrics = {key: name for key, name in decision.metrics.items() if any(key not in gate.set_aside for gate in gates)}
    judged = ", ".join(f"{titles[key]} ({metric})" for key, metric in metrics.items()) or "nothing"
    correction = (
        f" To fail a candidate, an interval is widened for {decision.tests} tests over "
        f"{counted(len(decision.candidates), 'candidate')} (Bonferroni)."
    )
    mean = "the average of " * (decision.on == AVERAGE and len(metrics) > 1)
    return f"Baseline: {decision.baseline.run.title}. Judged: {mean}{judged}.{correction * (decision.tests > 1)}"


def outcome_rows(decision: Decision) -> Rows:
    rows = [[comparison.candidate.run.title, gate.reason] for comparison, gate in decision.candidates if gate]
    return [["Candidate", "Outcome"], *rows]


def gate_cell(gate: Gate | None, key: str) -> str:
    if gate and key in gate.set_aside:
        return "set aside"
    return gate.benchmarks[key] if gate and key in gate.counted else ""


def notes_beside(comparison: Comparison, gate: Gate | None) -> list[Notice]:
    """Return the comparison's notes, apart from those that the gate's reason has."""
    return [note for note in comparison.notes if not (gate and note in comparison.caveats)]


def identical_replies(comparison: Comparison, key: str) -> str:
    if key not in comparison.identical_replies:
        return ""
    identical, items = comparison.identical_replies[key]
    return f"{identical} of {items} ({identical / items:.0%})"


def flips(comparison: Comparison, key: str) -> tuple[Sequence[int | str], Sequence[int | str]] | None:
    """Return the items gained and lost: ids where the difference rests on deeper items, and otherwise positions.

    There are none to return for the average, or for a whole run of which only the score was kept.
    """
    difference = comparison.differences[key]
    if key == AVERAGE:
        return None
    if difference.evidence == "tiny":
        return difference.gained, difference.lost
    is_known = all(card.run.benchmarks[key].random_count for card in (comparison.baseline, comparison.candidate))
    return (difference.gained_ids, difference.lost_ids) if is_known else None


def recovery(comparison: Comparison, key: str) -> str:
    percentage = comparison.recovery(key)
    return "-" if percentage is None else f"{percentage:.1f}%"


def paired_items(comparison: Comparison, key: str) -> str:
    """Say how many items a difference rests on and, if they are sampled, how often each run answered them."""
    difference, forms = comparison.differences[key], {"tiny": "{:,} tiny", "exact": "all {:,}"}
    items = forms.get(difference.evidence, "{:,}").format(difference.items)
    counts = [
        card.run.benchmarks[key].repeats for card in (comparison.baseline, comparison.candidate) if key != AVERAGE
    ]
    if not counts or (difference.evidence != "sampled" and max(counts) == 1):
        return items
    before, after = counts
    return f"{items}, {sampling(before)}" if before == after else f"{items}, {before:g} and {after:g} repeats"


def pairing_note(comparison: Comparison) -> str:
    """Explain why a difference may not be that of the two scores beside it; an empty text where it always is."""
    changes = ((change.value, *comparison.intervals(key)) for key, change in comparison.differences.items())
    if all(abs(value - (second.value - first.value)) < 1e-9 for value, first, second in changes):
        return ""
    return (
        "Each score rests on all of its run's items. The difference and the recovery come from the paired answers, so "
        "they need not match the two scores exactly. On deeper items, their interval holds however often you look."
    )


def _difference_row(comparison: Comparison, key: str) -> list[str]:
    difference, flipped = comparison.differences[key], flips(comparison, key)
    return [
        *(percent(side.value) for side in comparison.intervals(key)),
        signed(difference.value),
        interval_text(difference),
        recovery(comparison, key),
        paired_items(comparison, key),
        *([f"{len(side):,}" for side in flipped] if flipped else ["", ""]),
        identical_replies(comparison, key),
        verdict(difference),
    ]


def difference_rows(comparison: Comparison, gate: Gate | None = None) -> Rows:
    heading = ["Benchmark", "A", "B", "B - A", "95% interval", "Recovery", "Items", "Gained", "Lost"]
    rows = [[*heading, "Identical replies", "Verdict on B", "Gate"]]
    for key in comparison.differences:
        rows.append([comparison.titles[key], *_difference_row(comparison, key), gate_cell(gate, key)])
        if parts := comparison.subtasks.get(key):
            rows += [[SUBTASK + parts.titles[name], *_difference_row(parts, name), ""] for name in parts.shared]
    return rows


def likelihood_words(change: LikelihoodChange, accuracy_verdict: str) -> str:
    if change.verdict == "unclear":
        return "no clear change"
    words = f"the answers changed for the {change.verdict}" + (", negligibly" if change.size == "negligible" else "")
    return f"{words}; accuracy cannot tell at this size" if accuracy_verdict == "unclear" else words


def likelihood_rows(comparison: Comparison) -> Rows:
    rows = [["Benchmark", "Log-likelihood", "95% interval", "Size", "Probability moved", "Answers changed", "Meaning"]]
    for key, change in comparison.likelihoods.items():
        rows.append(
            [
                comparison.baseline.titles[key],
                f"{change.value:+z.4f}",
                f"{change.low:+z.4f} to {change.high:+z.4f}",
                f"{abs(change.relative):.1%}, {change.size}",
                f"{change.moved:.1%}",
                f"{change.changed} of {change.items}",
                likelihood_words(change, comparison.differences[key].verdict),
            ]
        )
    return rows


def table_note(table: Table) -> str:
    if not any(row.top for row in table.rows):
        return "Every run is broken, so none is marked as the best."
    return (
        "A marked run is not broken, and not clearly worse than any other, allowing for their number. * has the "
        "highest mean of those. The truly best run is marked at least 95% of the time."
    )


def mean_title(table: Table) -> str:
    if any({*table.ranked_by} == row.card.suite.tasks.keys() for row in table.rows):
        return "Average"
    return "Mean of " + ", ".join(table.titles[key] for key in table.ranked_by)


def doubts_of(row: TableRow) -> list[str]:
    codes = {code for estimate in row.card.estimates.values() for code in estimate.codes} | {*row.broken}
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


def table_rows(table: Table) -> Rows:
    has_mean = len(table.titles) > 1
    has_deeper = any(row.card.has_more_than_tiny for row in table.rows)
    heading = ["Run", "Step", *table.titles.values(), mean_title(table), "95% interval", "Items", "Behind the best"]
    rows = [[*heading, "Best", "Doubts"]]
    for row in table.rows:
        run = row.card.run
        rows.append(
            [
                run.name,
                "" if run.step is None else str(run.step),
                *(_score_cell(row.card, key, title) for key, title in table.titles.items()),
                percent(row.mean.value) if row.mean and has_mean else "",
                interval_text(row.mean) if row.mean else "",
                _items_of(row.card) if has_deeper else "",
                _behind(row, table),
                "*" if row.top else "=" if row.best else "",
                ", ".join(doubts_of(row)),
            ]
        )
    return rows


def _stored(run: Run) -> dict[str, Any]:
    """Return a run as a committed baseline holds it."""
    stored = run_to_dict(run)
    facts = map(unpublished_facts, run.benchmarks.values())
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
