"""Rows of the board as JSON. Scores are fractions."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import orjson
import pandas as pd

from estimator import Interval, Run
from estimator.readers.files.limits import MAX_RUNS
from estimator.runs.scorecard import figures_of
from estimator.runs.stored import answers_to_dict, deeper_entries, run_facts
from estimator.scoring.estimates import AVERAGE, estimate_answers
from leaderboard.board.facts import DEEP_FIGURES, ORIGINAL, own_task_codes
from leaderboard.board.scoring import margin_of, shift_of
from leaderboard.board.snapshot import Positions, Snapshot
from leaderboard.board.view import TINY, View

Row = Mapping[Hashable, Any]
FACTS = ("model", "source", "id", "account", "created", "parameters", "evidence", "protocol")
MORE_FACTS = ("label", "step", "note", "author")
_DETAILS = ("revision", "precision", "harness_version")
WHOLE_NUMBERS = ("parameters", "step", "rank_best", "rank_worst")
WRITTEN_AT_ONCE = 500


def plain_rows(rows: pd.DataFrame) -> list[Row]:
    """Return rows as mappings, with None for what is unknown."""
    cells, names = rows.to_numpy(dtype=object, copy=True), list(rows.columns)
    cells[pd.isna(cells)] = None
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]


def interval_in(row: Row, column: str) -> Interval | None:
    if row[column] is None:
        return None
    return Interval(row[column], row[margin_of(column)], shift=row.get(shift_of(column)) or 0.0)


def warnings_in(row: Row) -> list[tuple[str, ...]]:
    """Return a row's warnings as pairs of a benchmark and a code."""
    return [tuple(warning.split(":")) for warning in (row["warnings"] or "").split()]


def deep_in(row: Row) -> dict[str, dict[str, Any]]:
    """Return a row's deeper estimates by benchmark, as JSON values."""
    return orjson.loads(row[DEEP_FIGURES]) if row[DEEP_FIGURES] else {}


def _whole(number: float | None) -> int | None:
    return None if number is None else int(number)


def _benchmark(row: Row, key: str, interval: Interval, warnings: list[tuple[str, ...]]) -> dict[str, Any]:
    full, source = (row[f"{key}_full"], row[f"{key}_source"]) if row["id"] else (interval.value, "published")
    figures = {"full": full, "full_source": source, "original_full": None}
    if source == ORIGINAL:
        figures = {"full": None, "full_source": None, "original_full": full}
    return interval.to_dict() | figures | {"warnings": [code for benchmark, code in warnings if benchmark == key]}


def run_on(board: Snapshot, key: str) -> Run:
    """Return a row's run, without its answers to other boards' benchmarks."""
    run = board.submissions[key].run.within(board.suite)
    return (
        run
        if board.suite.benchmarks
        else replace(run, benchmarks={key: run.benchmarks[key] for key in board.suite.tasks}, left_out={})
    )


def stored_answers(run: Run) -> dict[str, Any]:
    """Return a run as JSON values, with its answers by task."""
    tasks = {key: answers_to_dict(answers) for key, answers in run.benchmarks.items()}
    return run_facts(run) | {"benchmarks": tasks, "deeper": deeper_entries(run)}


def _as_object(board: Snapshot, row: Row, tiny: Row, estimator: str, with_scores: bool) -> dict[str, Any]:
    average, warnings, deep, is_submitted = interval_in(row, AVERAGE), warnings_in(row), deep_in(row), bool(row["id"])
    run = run_on(board, row["id"]) if is_submitted and with_scores else None
    stored = stored_answers(run) if run else {"benchmarks": {}}
    entry = {name: row[name] for name in (*FACTS, *MORE_FACTS, *_DETAILS * is_submitted)}
    entry |= {name: _whole(row[name]) for name in WHOLE_NUMBERS}
    entry |= {
        "estimator": estimator if is_submitted else None,
        "calibration": board.calibration_name(estimator) if is_submitted else None,
    }
    benchmarks = {}
    for key in board.suite.benchmarks:
        if interval := interval_in(row, key):
            of_tiny = interval_in(tiny, key) if is_submitted else None
            sources = {"tiny": of_tiny and of_tiny.to_dict(), "deep": deep.get(key)}
            benchmarks[key] = stored["benchmarks"].get(key, {}) | _benchmark(row, key, interval, warnings) | sources
    for key, answers in run.benchmarks.items() if run else ():
        if not answers.tiny_count:  # the board has no column for it
            estimate = estimate_answers(answers)
            subtasks = {name: figures_of(estimate_answers(part)) for name, part in answers.subtasks.items()}
            benchmarks[key] = stored["benchmarks"][key] | figures_of(estimate)
            benchmarks[key] |= {"subtasks": subtasks, "warnings": [*estimate.codes, *own_task_codes(answers)]}
    if average and not (run or board.suite.benchmarks):
        (key,), codes = board.suite.tasks, [code for _, code in warnings]
        benchmarks[key] = average.to_dict() | {"tiny": None, "deep": deep.get(key), "warnings": codes}
    return stored | entry | {AVERAGE: average and average.to_dict(), "benchmarks": benchmarks}


def has_room_for_scores(board: Snapshot, positions: Positions) -> bool:
    """Return whether the submissions among these rows are few enough to read back as one upload."""
    return bool(board.of_source("submitted")[positions].sum() <= MAX_RUNS)


def objects_of(
    board: Snapshot, view: View, positions: Positions, with_scores: bool | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the rows as JSON objects. By default they have item scores if there is room for them."""
    if with_scores is None:
        with_scores = has_room_for_scores(board, positions)
    for start in range(0, len(positions), WRITTEN_AT_ONCE):
        chunk = positions[start : start + WRITTEN_AT_ONCE]
        for row, tiny in zip(
            *map(plain_rows, (board.rows_at(view, chunk), board.figures(TINY).take(chunk))), strict=True
        ):
            yield _as_object(board, row, tiny, view.estimator, with_scores)


def json_parts(board: Snapshot, view: View, positions: Positions, with_scores: bool) -> Iterator[bytes]:
    yield b"["
    for start in range(0, len(positions), WRITTEN_AT_ONCE):
        objects = objects_of(board, view, positions[start : start + WRITTEN_AT_ONCE], with_scores)
        yield b",\n" * (start > 0) + b",\n".join(map(orjson.dumps, objects))
    yield b"]\n"
