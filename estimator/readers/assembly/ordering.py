"""Give each position of a benchmark its one row of a log."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from estimator.answers.pooling import MAX_ROUNDING
from estimator.benchmarks import Benchmark
from estimator.benchmarks.scores import is_score
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array
from estimator.readers.assembly.columns import filter_rows
from estimator.readers.assembly.log import Log, Row, Rows
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.logs.values import number

Placed = list[Row | None]


def rows_by_item(log: Log, benchmark: Benchmark, whole: bool) -> Rows:
    rows = {positions: list(item_rows) for positions, item_rows in log.items.get(benchmark, {}).items()}
    if not log.textless:
        return rows
    if whole and (benchmark.parts or any(item.full_id is None for item in benchmark.items)):
        raise IrrelevantError(f"{log.origin}: without question text the items cannot be found. Use the whole log.")
    positions: dict[int | None, tuple[int, ...]] = {}
    for item in benchmark.items:
        doc_id = item.full_id if whole else item.position
        positions[doc_id] = (*positions.get(doc_id, ()), item.position)
    for row in log.textless:
        if row.doc_id is None or not (whole or row.doc_id in positions):
            raise InputError(
                f"{row.where}: the row has neither question text nor a doc_id from 0 to {benchmark.count - 1}. "
                "Use the file as the harness wrote it."
            )
        if row.doc_id in positions:
            rows.setdefault(positions[row.doc_id], []).append(row)
    return rows


def under_filter(log: Log, benchmark: Benchmark, rows: Rows, names: Sequence[str]) -> Rows:
    is_chosen = filter_rows(log, benchmark, names).tolist()
    return {at: [row for row in item_rows if is_chosen[row.index_in_log]] for at, item_rows in rows.items()}


def logged_score(row: Row, metric: str) -> float:
    value = row.metrics.get(metric)
    score = np.nan if value is None else number(value)
    if score is None or not (math.isnan(score) or is_score(score)):
        raise InputError(
            f"{row.where}: {metric} is {excerpt(value)}, but a score lies between 0 and 1. "
            "Use the file as the harness wrote it."
        )
    return score


def _is_copy(one: Row, other: Row, metric: str) -> bool:
    """Return whether two rows are one answer: they score alike, or only rounding in their log-likelihoods tipped it."""
    if abs(logged_score(one, metric) - logged_score(other, metric)) <= MAX_ROUNDING:
        return True
    first, second = one.request.likelihoods, other.request.likelihoods
    return len(first) == len(second) and first != second and np.allclose(first, second, rtol=MAX_ROUNDING / 2, atol=0.1)


def _first_answer(rows: Sequence[Row], metric: str, position: int, benchmark: Benchmark) -> Row | None:
    """Return an item's first row with a score. Log-likelihoods have no repeats, so any others of those must agree."""
    scored = [row for row in rows if not math.isnan(logged_score(row, metric))]
    for row in scored[1:]:
        if (row.request.likelihoods or benchmark.is_by_likelihood) and not _is_copy(row, scored[0], metric):
            raise InputError(
                f"{row.where}: item {position} has two different scores, {logged_score(row, metric):g} here and "
                f"{logged_score(scored[0], metric):g} in {scored[0].where}. Keep each run in a file of its own."
            )
    return next(iter(scored or rows), None)


def _at_known_row(rows: list[Row], positions: tuple[int, ...], benchmark: Benchmark) -> list[Row]:
    """Return the rows that are the item itself, where a full test set holds its question twice."""
    known = [row for row in rows if row.doc_id == benchmark.items[positions[0]].full_id]
    return known or [row for row in rows if len(positions) > 1 or row.doc_id == rows[0].doc_id]


def _shared_out(rows: list[Row], doc_ids: dict[int, int | None], metric: str) -> dict[int, list[Row]]:
    """Share a repeated item's rows among its positions: by `doc_id` if that works, and otherwise evenly."""
    by_position = {at: [row for row in rows if row.doc_id == doc_id] for at, doc_id in doc_ids.items()}
    if sum(map(len, by_position.values())) >= len(rows) and (len(rows) <= 1 or all(by_position.values())):
        return by_position
    ordered = sorted(rows, key=lambda row: (row.doc_id or 0, np.nan_to_num(logged_score(row, metric), nan=2)))
    shares = np.array_split(np.arange(len(ordered)), len(doc_ids))
    return {at: [ordered[number] for number in share] for at, share in zip(doc_ids, shares, strict=True)}


def place(rows: Rows, benchmark: Benchmark, metric: str, whole: bool) -> Placed:
    """Return each position's row, or None where the log has none."""
    placed: Placed = [None] * benchmark.count
    for positions, item_rows in rows.items():
        if whole:
            item_rows = _at_known_row(item_rows, positions, benchmark)
        if (whole and len(item_rows) == 1) or len(positions) == 1:
            by_position = dict.fromkeys(positions, item_rows)
        else:  # a repeated item is asked twice with different examples, so its rows may differ
            doc_ids = {at: benchmark.items[at].full_id if whole else at for at in positions}
            by_position = _shared_out(item_rows, doc_ids, metric)
        for position, its_rows in by_position.items():
            placed[position] = _first_answer(its_rows, metric, position, benchmark)
    return placed


def scores_of(placed: Placed, score: Callable[[Row], float]) -> Array:
    return np.array([score(row) if row else np.nan for row in placed]).clip(0, 1)
