"""Find the score vectors in rows of cells, by three rules.

1. A table is wide if a row holds more than half a benchmark's scores: each row is then a vector. Otherwise it is tall.
2. The heading is the row above the scores. Titles before it, and totals and footnotes after them, are dropped.
3. A column is known by its heading. Without one, a first column of distinct whole numbers gives positions.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.vectors import cells
from estimator.readers.vectors.grids import Line
from estimator.readers.vectors.vector import Labels, Vector

# A column under one of the first names says which item a row is; the others may be a mere row count.
_POSITION_NAMES = ("position", "pos", "docid")
_INDEX_NAMES = ("index", "idx", "id", "item", "itemid", "questionid", "row", "no", "nr", "number", "unnamed0")
_SCORE_NAMES = ("score", "scores", "correct", "iscorrect", "acc", "accnorm", "exactmatch", "accuracy", "value", "y")
_BENCHMARK_NAMES = ("benchmark", "task", "dataset")
_MODEL_NAMES = ("model", "modelname")
_HEADINGS = {*_POSITION_NAMES, *_INDEX_NAMES, *_SCORE_NAMES, *_BENCHMARK_NAMES, *_MODEL_NAMES}
_SUMMARY = re.compile(r"(grand |sub)?(total|sum|mean|average|avg|count)\b", re.IGNORECASE)
_TITLE_ROWS = 20
_WRAPPED = 10
MAX_CELLS = 2_000_000
_REMEDY = "Give lm-eval logs, or a score from 0 to 1 for each item."


def _squash(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", heading.lower())


def _column(heading: Sequence[str], names: tuple[str, ...]) -> int | None:
    squashed = [_squash(cell) for cell in heading]
    return next((squashed.index(name) for name in names if name in squashed), None)


def check_size(rows: int, columns: int, where: str) -> None:
    if rows * columns > MAX_CELLS:
        raise IrrelevantError(f"{where}: too large a table for scores. Keep only the scores.")


def _trimmed(grid: list[Line]) -> list[Line]:
    """Drop empty rows, and the empty columns to the left and right."""
    lines = [line for line in grid if any(line.cells)]
    if not lines:
        return []
    used = {column for line in lines for column, cell in enumerate(line.cells) if cell}
    first, end = min(used), max(used) + 1
    check_size(len(lines), end, lines[0].where)
    return [Line(line.where, (line.cells + [""] * end)[first:end]) for line in lines]


def _wide(lines: list[Line], where: str, labels: Labels) -> list[Vector]:
    """One vector to a row, perhaps after labels and under a row of positions."""
    lines = [line for line in lines if sum(map(bool, line.cells)) >= min(_WRAPPED, labels.shortest)]
    heading = lines[0].cells
    columns = [column for column, cell in enumerate(heading) if cells.position_of(cell) is not None]
    numbered = len({cells.position_of(heading[column]) for column in columns}) >= labels.shortest / 2
    model_column = _column(heading, _MODEL_NAMES) if numbered else None
    if len({line.cells[model_column] for line in lines[1:] if model_column is not None}) > limits.MAX_RUNS:
        raise limits.too_many_runs(where)
    vectors = []
    for line in lines[numbered:]:
        start = columns[0] if numbered else next((at for at, cell in enumerate(line.cells) if cells.is_value(cell)), 0)
        names = [cell.rstrip(":") for cell in line.cells[:start] if cell and not cells.is_value(cell)]
        benchmark = next(filter(None, map(labels.find, names)), None)
        if not numbered:
            # Empty cells at the end are unanswered items, as far as the benchmark goes.
            end = max(column for column, cell in enumerate(line.cells) if cell) + 1
            least = min(start + (benchmark.count if benchmark else labels.shortest), len(line.cells))
            columns = list(range(start, max(end, least)))
        places = [f"{line.where}, value {at + 1}" for at in columns]
        vectors.append(
            Vector(
                [cells.score_of(line.cells[at], place) for at, place in zip(columns, places, strict=True)],
                (line.where if len(lines) > 1 else where)
                + (f", after the label {excerpt(names[-1])}" if names else ""),
                list(zip(places, (heading[at] for at in columns), strict=True)) if numbered else (),
                benchmark=benchmark,
                model=None if model_column is None else line.cells[model_column],
            )
        )
    return vectors


def _has_score(line: Line) -> bool:
    return any(map(cells.is_value, line.cells))


def _split_heading(lines: list[Line], labels: Labels) -> tuple[list[str], list[Line]]:
    """The heading, empty if there is none, and the rows of data: no titles, repeated headings, totals or footnotes."""
    start = next((at for at, line in enumerate(lines) if _has_score(line)), len(lines))
    # Some headings, such as "y" and "correct", could be scores too.
    named = [
        at
        for at, line in enumerate(lines[: min(start + 1, _TITLE_ROWS)])
        if all(map(cells.could_be_heading, line.cells)) and any(_squash(cell) in _HEADINGS for cell in line.cells)
    ] or [at for at, line in enumerate(lines[: min(start, _TITLE_ROWS)]) if any(map(labels.find, line.cells))]
    top = named[-1] if named else start - 1
    heading, rows = lines[top].cells if top >= 0 else [""] * len(lines[0].cells), lines[top + 1 :]
    if not named and rows and rows[0].cells == ["", "0"]:  # pandas' heading for an unnamed series
        rows = rows[1:]
    rows = [line for line in rows if line.cells != heading or not any(heading)]

    def is_data(line: Line) -> bool:
        """A row without a score is an unanswered item if it is labelled as its neighbours are."""
        labelled = _column(heading, _BENCHMARK_NAMES + _MODEL_NAMES) is not None and any(map(labels.find, line.cells))
        return labelled or (_has_score(line) and not any(map(_SUMMARY.match, line.cells[:2])))

    data = [at for at, line in enumerate(rows) if _has_score(line)]
    first = next((at for at in range(data[0] + 1) if is_data(rows[at])), 0) if data else len(rows)
    end = len(rows)
    while end - first > labels.shortest and not is_data(rows[end - 1]):
        end -= 1
    return heading, rows[first:end]


def _position_column(heading: list[str], rows: list[Line]) -> int | None:
    if (named := _column(heading, _POSITION_NAMES)) is not None:
        return named
    for column in (_column(heading, _INDEX_NAMES), 0):
        if column is not None and len(heading) > 1:
            positions = {cells.position_of(line.cells[column]) for line in rows}
            if len(positions - {None}) > min(_WRAPPED, len(rows) - 1):
                return column
    return None


def _score_columns(
    heading: list[str], rows: list[Line], taken: set[int | None], where: str, labels: Labels
) -> tuple[list[int], list[int]]:
    """The columns to read, and those that are passed over with a note."""
    free = [column for column in range(len(heading)) if column not in taken]
    candidates = [at for at in free if 2 * sum(cells.is_value(line.cells[at]) for line in rows) >= len(rows)]
    headed = [at for at in free if labels.find(heading[at])]
    labelled = [at for at in headed if any(line.cells[at] for line in rows)]
    named = [column for column in candidates if _squash(heading[column]) in _SCORE_NAMES]
    if labelled:
        return labelled, [column for column in sorted({*candidates, *headed} - {*labelled}) if heading[column]]
    if len(named) == 1 or len(candidates) == 1:
        return named or candidates, []
    if not candidates:
        raise IrrelevantError(f"{where}: no column of scores found. {_REMEDY}")
    raise InputError(
        f"{where}: {len(candidates)} columns of numbers without benchmark names are ambiguous. {labels.advice}"
    )


def _tall(lines: list[Line], where: str, labels: Labels) -> list[Vector]:
    """One item to a row."""
    heading, rows = _split_heading(lines, labels)
    if not rows:
        raise IrrelevantError(f"{where}: no scores found. {_REMEDY}")
    position = _position_column(heading, rows)
    labelled = any(map(labels.find, heading))
    if not labelled and position is None and (len(rows) == 1 or (len(heading) >= _WRAPPED and len(rows) <= 60)):
        return [Vector([cells.score_of(cell, line.where) for line in rows for cell in line.cells if cell], where)]

    model, benchmark = _column(heading, _MODEL_NAMES), _column(heading, _BENCHMARK_NAMES)
    columns, unread = _score_columns(heading, rows, {position, model, benchmark}, where, labels)
    spellings = {"": None} if benchmark is None else {line.cells[benchmark]: line for line in rows[::-1]}
    named = {text: labels.get(text, line.where) if text and line else None for text, line in spellings.items()}
    groups: dict[tuple[str, object], list[Line]] = {}
    for line in rows:
        label = "" if benchmark is None else line.cells[benchmark]
        groups.setdefault(("" if model is None else line.cells[model], named[label]), []).append(line)
    if len({name for name, _ in groups}) > limits.MAX_RUNS:
        raise limits.too_many_runs(where)
    vectors = []
    for (model_name, _), group in groups.items():
        label = "" if benchmark is None else group[0].cells[benchmark]
        for column in columns:
            found, own = named[label] or labels.find(heading[column]), group
            if found and len(columns) > 1 and not any(line.cells[column] for line in group[found.count :]):
                own = group[: found.count] if len(group) in labels.counts else group  # beside a longer benchmark
            names = [name for name in (model_name, label, heading[column] if labelled else "") if name]
            vector = Vector(
                [cells.score_of(line.cells[column], line.where) for line in own],
                ", ".join([where, *map(excerpt, names)]),
                () if position is None else [(line.where, line.cells[position]) for line in own],
                may_have_gaps=_column(heading, _POSITION_NAMES) is not None,
            )
            unread_names = tuple(heading[at] for at in unread)
            vectors.append(replace(vector, benchmark=found, model=model_name or None, unread=unread_names))
    return vectors


def vectors_in(grid: list[Line], where: str, labels: Labels) -> list[Vector]:
    lines = _trimmed(grid)
    if not lines:
        raise IrrelevantError(f"{where}: it is empty. {_REMEDY}")
    is_wide = any(sum(map(cells.is_value, line.cells)) > max(labels.shortest / 2, 9) for line in lines[:_TITLE_ROWS])
    return _wide(lines, where, labels) if is_wide else _tall(lines, where, labels)
