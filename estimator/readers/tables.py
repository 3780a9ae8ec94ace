"""Find the score vectors in rows of cells."""

import re
from dataclasses import dataclass

import numpy as np

from estimator.benchmarks import BENCHMARKS, ITEMS, Benchmark, find_benchmark
from estimator.curves import Array
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.readers import cells
from estimator.readers.grids import Line
from estimator.readers.limits import IrrelevantError
from estimator.scores import check_scores

# A column under one of the first names says which item a row is; the others may be a mere row count.
_POSITION_NAMES = ("position", "pos", "docid")
_INDEX_NAMES = ("index", "idx", "id", "item", "itemid", "questionid", "row", "no", "nr", "number", "unnamed0")
_SCORE_NAMES = ("score", "scores", "correct", "iscorrect", "acc", "accnorm", "exactmatch", "accuracy", "value", "y")
_BENCHMARK_NAMES = ("benchmark", "task", "dataset")
_MODEL_NAMES = ("model", "modelname")
_HEADINGS = {*_POSITION_NAMES, *_INDEX_NAMES, *_SCORE_NAMES, *_BENCHMARK_NAMES, *_MODEL_NAMES}
_SUMMARY = re.compile(r"(grand |sub)?(total|sum|mean|average|avg|count)\b", re.IGNORECASE)
_WIDE = 50
_WRAPPED = 10
LABEL_ADVICE = f"Give each vector its benchmark's name, as a column heading or a JSON key: {', '.join(BENCHMARKS)}."


@dataclass(frozen=True)
class Vector:
    scores: Array
    benchmark: Benchmark | None = None
    model: str | None = None
    unread: tuple[str, ...] = ()
    """Headings of columns that have scores but name no benchmark, or the reverse."""


def _squash(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", heading.lower())


def _trimmed(grid: list[Line]) -> list[Line]:
    """Drop empty rows, and the empty columns to the left and right."""
    lines = [line for line in grid if any(line.cells)]
    if not lines:
        return []
    used = [column for line in lines for column, cell in enumerate(line.cells) if cell]
    first, end = min(used), max(used) + 1
    if (end - first) * len(lines) > 5_000_000:
        raise IrrelevantError(f"{lines[0].where}: too large a table for scores. Keep only the scores.")
    return [Line(line.where, (line.cells + [""] * end)[first:end]) for line in lines]


def _in_order(entries: list[tuple[str, str, str | None]], where: str, may_have_gaps: bool = False) -> Array:
    """Scores from (place, cell, position) triples. Positions count from 0, or from 1 if they reach 100."""
    scores = [cells.score_of(cell, place) for place, cell, _ in entries]
    if not entries or entries[0][2] is None or (len(entries) != ITEMS and not may_have_gaps):
        if len(scores) > ITEMS and len(scores) % ITEMS == 0:
            raise InputError(f"{where}: {len(scores)} scores without labels are ambiguous. {LABEL_ADVICE}")
        if len(scores) == ITEMS + 1 and scores[0] == 0:
            raise InputError(f"{where}: found 101 scores, expected 100. If the first, 0, is a heading, remove it.")
        return check_scores(scores, where)
    positions = [cells.position_of(text or "") for _, _, text in entries]
    base = int(ITEMS in positions and 0 not in positions)
    ordered, taken = np.full(ITEMS, np.nan), set()
    for (place, _, text), position, score in zip(entries, positions, scores, strict=True):
        if position is None or not 0 <= position - base < ITEMS:
            raise InputError(f"{place}: {excerpt(text)} is not a position. Number the items 0 to 99, or 1 to 100.")
        if position in taken:
            raise InputError(f"{place}: position {position} is there twice. Keep one row per item.")
        taken.add(position)
        ordered[position - base] = score
    if not {0, ITEMS} & taken:
        raise InputError(f"{where}: the positions could count from 0 or from 1. Add a row for each missing item.")
    return check_scores(ordered, where)


def _wide(lines: list[Line], where: str) -> list[Vector]:
    """One vector to a row, perhaps after labels and under a row of positions."""
    lines = [line for line in lines if sum(map(bool, line.cells)) >= _WRAPPED]
    heading = lines[0].cells
    columns = [column for column, cell in enumerate(heading) if cells.position_of(cell) is not None]
    numbered = len({cells.position_of(heading[column]) for column in columns}) >= _WIDE
    vectors = []
    for line in lines[numbered:]:
        if not numbered:
            start = next((column for column, cell in enumerate(line.cells) if cells.is_value(cell)), 0)
            end = max(column for column, cell in enumerate(line.cells) if cell) + 1
            columns = list(range(start, max(end, min(start + ITEMS, len(line.cells)))))
        entries = [
            (f"{line.where}, value {at + 1}", line.cells[at], heading[at] if numbered else None) for at in columns
        ]
        labels = [cell.rstrip(":") for cell in line.cells[: columns[0]] if not cells.is_value(cell) and cell]
        benchmark = next(filter(None, map(find_benchmark, labels)), None)
        model_column = _column(heading, _MODEL_NAMES) if numbered else None
        model = None if model_column is None else line.cells[model_column]
        place = line.where if len(lines) > 1 else where
        place += f", after the label {excerpt(labels[-1])}" if labels else ""
        vectors.append(Vector(_in_order(entries, place), benchmark, model))
    return vectors


def _column(heading: list[str], names: tuple[str, ...]) -> int | None:
    squashed = [_squash(cell) for cell in heading]
    return next((squashed.index(name) for name in names if name in squashed), None)


def _split_heading(lines: list[Line]) -> tuple[list[str], list[Line]]:
    """The heading, empty if there is none, and the rows of data: no titles, repeated headings, totals or footnotes."""
    width = len(lines[0].cells)
    known = [
        at
        for at, line in enumerate(lines[:20])
        if all(map(cells.could_be_heading, line.cells))
        and any(_squash(cell) in _HEADINGS or find_benchmark(cell) for cell in line.cells)
        and not (at and cells.is_value(line.cells[0]) and any(map(cells.is_value, lines[at - 1].cells)))
    ]
    start = known[-1] + 1 if known else 0
    while start < len(lines) and not any(map(cells.is_value, lines[start].cells)):
        start += 1
    heading = lines[known[-1] if known else start - 1].cells if start else [""] * width
    if not known and lines[start:] and lines[start].cells == ["", "0"]:  # pandas' heading for an unnamed series
        start += 1
    rows = [line for line in lines[start:] if line.cells != heading or not any(heading)]
    while len(rows) > ITEMS and (
        not any(map(cells.is_value, rows[-1].cells)) or any(map(_SUMMARY.match, rows[-1].cells[:2]))
    ):
        rows.pop()
    return heading, rows


def _position_column(heading: list[str], rows: list[Line]) -> int | None:
    if (named := _column(heading, _POSITION_NAMES)) is not None:
        return named
    for column in (_column(heading, _INDEX_NAMES), 0):
        if column is not None and len(heading) > 1:
            positions = [cells.position_of(line.cells[column]) for line in rows]
            if len(set(positions) - {None}) > min(_WRAPPED, len(rows) - 1):
                return column
    return None


def _score_columns(
    heading: list[str], rows: list[Line], taken: set[int | None], where: str
) -> tuple[list[int], list[int]]:
    """The columns to read, and those that are passed over with a note."""
    candidates = [
        column
        for column in range(len(heading))
        if column not in taken and 2 * sum(cells.is_value(line.cells[column]) for line in rows) >= len(rows)
    ]
    headed = [at for at, cell in enumerate(heading) if find_benchmark(cell) and at not in taken]
    labelled = [at for at in headed if any(line.cells[at] for line in rows)]
    named = [column for column in candidates if _squash(heading[column]) in _SCORE_NAMES]
    if labelled:
        return labelled, [column for column in sorted({*candidates, *headed} - {*labelled}) if heading[column]]
    if len(named) == 1 or len(candidates) == 1:
        return named or candidates, []
    if not candidates:
        raise IrrelevantError(f"{where}: no column of scores found. Give lm-eval logs, or {ITEMS} scores from 0 to 1.")
    raise InputError(
        f"{where}: {len(candidates)} columns of numbers without benchmark names are ambiguous. {LABEL_ADVICE}"
    )


def _tall(lines: list[Line], where: str) -> list[Vector]:
    """One item to a row."""
    heading, rows = _split_heading(lines)
    if not rows:
        raise IrrelevantError(f"{where}: no scores found. Give lm-eval logs, or {ITEMS} scores from 0 to 1.")
    position = _position_column(heading, rows)
    labelled = any(map(find_benchmark, heading))
    if not labelled and position is None and (len(rows) == 1 or (len(heading) >= _WRAPPED and len(rows) <= 60)):
        entries = [(line.where, cell, None) for line in rows for cell in line.cells if cell]
        return [Vector(_in_order(list(entries), where), find_benchmark(heading[0]))]

    model, benchmark = _column(heading, _MODEL_NAMES), _column(heading, _BENCHMARK_NAMES)
    columns, unread = _score_columns(heading, rows, {position, model, benchmark}, where)
    groups: dict[tuple[str, str], list[Line]] = {}
    for line in rows:
        key = ("" if model is None else line.cells[model], "" if benchmark is None else line.cells[benchmark])
        groups.setdefault(key, []).append(line)
    vectors = []
    for (model_name, label), group in groups.items():
        if label and not find_benchmark(label):
            raise InputError(
                f"{group[0].where}: unknown benchmark {excerpt(label)}. Use one of {', '.join(BENCHMARKS)}."
            )
        for column in columns:
            entries_of_column = [
                (line.where, line.cells[column], None if position is None else line.cells[position]) for line in group
            ]
            names = [name for name in (model_name, label, heading[column] if labelled else "") if name]
            place = ", ".join([where, *map(excerpt, names)])
            scores = _in_order(entries_of_column, place, _column(heading, _POSITION_NAMES) is not None)
            found = find_benchmark(label or heading[column])
            vectors.append(Vector(scores, found, model_name or None, tuple(heading[at] for at in unread)))
    return vectors


def vectors_in(grid: list[Line], where: str) -> list[Vector]:
    lines = _trimmed(grid)
    if not lines:
        raise IrrelevantError(f"{where}: it is empty. Give lm-eval logs, or {ITEMS} scores from 0 to 1.")
    is_wide = any(sum(map(cells.is_value, line.cells)) > _WIDE for line in lines[:20])
    return _wide(lines, where) if is_wide else _tall(lines, where)
