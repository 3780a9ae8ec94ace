"""Rows of the board as JSON and CSV. Scores are fractions."""

import csv
import io
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import orjson
import pandas as pd

from estimator import Interval, Suite
from estimator.benchmarks.scores import plain_scores
from estimator.readers.files.limits import MAX_RUNS
from estimator.readers.vectors.exports import SCORES_SUFFIX, deep_cells, deep_columns, scores_cell, warnings_cell
from estimator.runs.run import deeper_entries
from estimator.scoring.estimates import AVERAGE
from leaderboard.board.facts import DEEP_FIGURES, ORIGINAL
from leaderboard.board.scoring import margin_of, shift_of
from leaderboard.board.snapshot import Positions, Snapshot
from leaderboard.board.view import DEEP, View
from leaderboard.common.display import as_cell, columns

Row = Mapping[Hashable, Any]
_FACTS = ("model", "source", "id", "account", "created", "parameters", "evidence", "protocol")
_LABELS = ("estimator", "calibration", "rank_best", "rank_worst")
_MORE_FACTS = ("label", "step", "note", "author")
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


def as_objects(board: Snapshot, rows: pd.DataFrame, estimator: str, with_scores: bool = False) -> list[dict[str, Any]]:
    objects, calibration = [], board.calibration_name(estimator)
    for row in plain_rows(rows):
        average, warnings, is_submitted = interval_in(row, AVERAGE), warnings_in(row), bool(row["id"])
        intervals = ((key, interval_in(row, key)) for key in board.suite.benchmarks)
        deep = deep_in(row)
        benchmarks = {
            key: _benchmark(row, key, interval, warnings) | {"deep": deep.get(key)}
            for key, interval in intervals
            if interval
        }
        entry = {name: row[name] for name in (*_FACTS, *_MORE_FACTS, *_DETAILS * is_submitted)}
        entry |= {name: _whole(row[name]) for name in WHOLE_NUMBERS}
        entry |= {
            "estimator": estimator if is_submitted else None,
            "calibration": calibration if is_submitted else None,
        }
        if is_submitted and with_scores:
            run = board.submissions[row["id"]].run
            deeper = [answers for answers in deeper_entries(run) if answers["benchmark"] in benchmarks]
            entry = run.facts() | entry | {"deeper": deeper}
            for key in benchmarks:
                answers = run.benchmarks[key]
                benchmarks[key] = answers.to_dict() | benchmarks[key] | {"scores": plain_scores(answers.scores)}
        objects.append(entry | {AVERAGE: average and average.to_dict(), "benchmarks": benchmarks})
    return objects


def has_room_for_scores(board: Snapshot, positions: Positions) -> bool:
    """Return whether the submissions among these rows are few enough to read back as one upload."""
    return bool(board.of_source("submitted")[positions].sum() <= MAX_RUNS)


def exported_rows(board: Snapshot, view: View, positions: Positions) -> tuple[pd.DataFrame, str]:
    """Return rows and their estimator. Where the deeper scores rank them, their figures are still the headline ones."""
    rows = board.rows_at(view, positions)
    if view.estimator != DEEP:
        return rows, view.estimator
    if (headlines := board.table("value")) is not board.table(DEEP):
        rows = headlines.take(positions).assign(rank_best=rows.rank_best, rank_worst=rows.rank_worst)
    return rows, "value"


def objects_of(
    board: Snapshot, view: View, positions: Positions, with_scores: bool | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the rows as JSON objects. By default they have item scores if there is room for them."""
    if with_scores is None:
        with_scores = has_room_for_scores(board, positions)
    for start in range(0, len(positions), WRITTEN_AT_ONCE):
        rows, estimator = exported_rows(board, view, positions[start : start + WRITTEN_AT_ONCE])
        yield from as_objects(board, rows, estimator, with_scores)


def _flat(entry: dict[str, Any]) -> dict[str, Any]:
    cells = {name: as_cell(entry[name]) for name in (*_FACTS, *_LABELS, *_MORE_FACTS)}
    for column, figures in ({AVERAGE: entry[AVERAGE] or {}} | entry["benchmarks"]).items():
        cells[column] = figures.get("value")
        cells |= {f"{column}_{part}": figures[part] for part in ("low", "high", "full") if part in figures}
        if "scores" in figures:
            cells[column + SCORES_SUFFIX] = scores_cell(figures)
    codes = ((key, code) for key, figures in entry["benchmarks"].items() for code in figures["warnings"])
    return cells | deep_cells(entry) | {"warnings": warnings_cell(codes, entry.get("left_out", ()))}


def csv_columns(suite: Suite) -> list[str]:
    figures = [f"{column}{part}" for column in columns(suite) for part in ("", "_low", "_high", "_full")]
    figures.remove(f"{AVERAGE}_full")
    names = [*_FACTS, *_LABELS, *figures, "warnings", *_MORE_FACTS, *(key + SCORES_SUFFIX for key in suite.benchmarks)]
    return names + deep_columns(suite.benchmarks)


def file_parts(objects: Iterable[dict[str, Any]], file_format: str, suite: Suite) -> Iterator[bytes]:
    text = io.StringIO()
    # Quoted, because a spreadsheet that splits at semicolons would otherwise find a formula inside a name.
    writer = csv.DictWriter(text, csv_columns(suite), quoting=csv.QUOTE_NONNUMERIC)
    if file_format == "json":
        text.write("[")
    else:
        writer.writeheader()
    for number, entry in enumerate(objects, 1):
        if file_format == "json":
            text.write(",\n" * (number > 1) + orjson.dumps(entry).decode())
        else:
            writer.writerow(_flat(entry))
        if number % WRITTEN_AT_ONCE == 0:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield (text.getvalue() + "]\n" * (file_format == "json")).encode()
