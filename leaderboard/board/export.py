"""Rows of the board as JSON and CSV. Scores are fractions."""

import csv
import io
from collections.abc import Hashable, Mapping
from dataclasses import asdict
from typing import Any

import orjson
import pandas as pd

from estimator import BENCHMARKS, Interval
from estimator.scores import plain_scores
from leaderboard.board.scoring import margin_of
from leaderboard.board.snapshot import Snapshot
from leaderboard.display import AVERAGE, COLUMNS

Row = Mapping[Hashable, Any]
_FACTS = ("model", "source", "id", "account", "created", "parameters", "evidence", "protocol")
_LABELS = ("estimator", "calibration", "rank_best", "rank_worst")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain_rows(rows: pd.DataFrame) -> list[Row]:
    """Rows as mappings, with None for what is unknown."""
    cells = rows.to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(rows.columns, row, strict=True)) for row in cells.tolist()]


def interval_in(row: Row, column: str) -> Interval | None:
    return None if row[column] is None else Interval(row[column], row[margin_of(column)])


def _whole(number: float | None) -> int | None:
    return None if number is None else int(number)


def _benchmark(row: Row, key: str, interval: Interval) -> dict[str, Any]:
    submitted = row["source"] == "submitted"
    full, source = row["full"].get(key, (None, None)) if submitted else (interval.value, "published")
    warnings = row["warnings"][key] if submitted else []
    return interval.to_dict() | {"full": full, "full_source": source, "warnings": warnings}


def as_objects(board: Snapshot, rows: pd.DataFrame, estimator: str, with_scores: bool = False) -> list[dict[str, Any]]:
    objects = []
    for row in plain_rows(rows):
        submission, average = board.submissions.get(row["id"]), interval_in(row, AVERAGE)
        benchmarks = {key: _benchmark(row, key, found) for key in BENCHMARKS if (found := interval_in(row, key))}
        entry = {name: row[name] for name in _FACTS} | (asdict(submission.run.details) if submission else {})
        entry |= {name: _whole(row[name]) for name in ("parameters", "rank_best", "rank_worst")}
        entry["estimator"] = estimator if submission else None
        entry["calibration"] = board.measures[estimator].calibration.name if submission else None
        if submission and with_scores:
            for key, answers in submission.run.benchmarks.items():
                benchmarks[key]["scores"] = plain_scores(answers.scores)
        objects.append(entry | {AVERAGE: average and average.to_dict(), "benchmarks": benchmarks})
    return objects


def _as_text(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula; an apostrophe keeps it text."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value


def _flat(entry: dict[str, Any]) -> dict[str, Any]:
    cells = {name: entry[name] for name in (*_FACTS, *_LABELS)}
    for column, figures in ({AVERAGE: entry[AVERAGE] or {}} | entry["benchmarks"]).items():
        cells[column] = figures.get("value")
        cells |= {f"{column}_{part}": figures[part] for part in ("low", "high", "full") if part in figures}
    codes = (f"{key}:{code}" for key, figures in entry["benchmarks"].items() for code in figures["warnings"])
    return {name: _as_text(value) for name, value in (cells | {"warnings": " ".join(codes)}).items()}


def as_file(objects: list[dict[str, Any]], file_format: str) -> bytes:
    if file_format == "json":
        return b"[" + b",\n".join(map(orjson.dumps, objects)) + b"]\n"
    figures = [f"{column}{part}" for column in COLUMNS for part in ("", "_low", "_high", "_full")]
    figures.remove(f"{AVERAGE}_full")
    text = io.StringIO()
    # Quoted, because a spreadsheet that splits at semicolons would otherwise find a formula inside a name.
    writer = csv.DictWriter(text, [*_FACTS, *_LABELS, *figures, "warnings"], quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(map(_flat, objects))
    return text.getvalue().encode()
