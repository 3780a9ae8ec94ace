"""Find the score vectors in rows of cells, by three rules.

1. A table is wide if a row holds more than half a benchmark's scores: each row is then a vector. Otherwise it is tall.
2. The heading is the row above the scores. Titles, footnotes and summaries are not items.
3. A column is known by its heading. Without one, a first column of distinct whole numbers gives positions.
"""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from estimator.benchmarks.benchmark import letters_and_digits
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.vectors import cells, headings, summaries
from estimator.readers.vectors.grids import Line
from estimator.readers.vectors.headings import BENCHMARK_NAMES, MODEL_NAMES, POSITION_NAMES, Heading, has_score
from estimator.readers.vectors.vector import Cell, Labels, Vector

# After the last item, a row that merely starts like a summary is one: "Total time".
_FOOTER = re.compile(r"(grand |sub)?(total|sum|mean|average|avg|count)\b", re.IGNORECASE)
_WRAPPED = 10
MAX_CELLS = 2_000_000
_REMEDY = "Give lm-eval logs, or a score from 0 to 1 for each item."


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


def _with_summaries(vectors: list[Vector], places: list[str]) -> list[Vector]:
    return [replace(vector, summaries=(*places, *vector.summaries)) for vector in vectors]


def _without_summary_vectors(lines: list[Line], columns: list[int]) -> tuple[list[Line], list[str]]:
    """Return the lines of a wide table that do not sum up the others, and the places of those that do."""

    def label_of(line: Line) -> str | None:
        # A row of item scores cannot be a full score, so there "full" names a model.
        names = (cell for cell in line.cells[: columns[0]] if "full" not in cell.lower())
        return next(filter(summaries.is_label, names), None)

    places = {line.where: f"{line.where} ({excerpt(label)})" for line in lines if (label := label_of(line))}
    if len(lines) < 3 or len(places) == len(lines):
        return lines, []
    lines = [line for line in lines if line.where not in places]
    sample = [columns[at] for at in summaries.sample_of(len(columns))]
    values = np.array([[cells.value_of(line.cells[at]) for at in sample] for line in lines], dtype=float)
    places |= {lines[at].where: lines[at].where for at in np.flatnonzero(summaries.among_rows(values))}
    return [line for line in lines if line.where not in places], list(places.values())


def _summary_columns(heading: list[str], line: Line, columns: list[int], labels: Labels) -> list[str]:
    """Return the headings of the summaries that stand beside a wide table's numbered columns."""
    after = range(columns[-1] + 1, len(heading))
    texts = [line.cells[at] for at in (*columns, *after)]
    by_value = {at - len(columns) + after.start for at in summaries.at_ends(texts, labels.counts) if at >= len(columns)}
    return [name for at, name in enumerate(heading) if at in by_value or summaries.is_label(name)]


def _first_score(line: Line) -> int:
    return next((at for at, cell in enumerate(line.cells) if cells.is_value(cell)), 0)


def _wide(lines: list[Line], where: str, labels: Labels) -> list[Vector]:
    """Read a table with one vector to a row, perhaps after labels and under a row of positions."""
    lines = [line for line in lines if sum(map(bool, line.cells)) >= min(_WRAPPED, labels.shortest)]
    heading = lines[0].cells
    columns = [column for column, cell in enumerate(heading) if cells.position_of(cell) is not None]
    numbered = len({cells.position_of(heading[column]) for column in columns}) >= labels.shortest / 2
    model_column = headings.column_named(heading, MODEL_NAMES) if numbered else None
    if len({line.cells[model_column] for line in lines[1:] if model_column is not None}) > limits.MAX_RUNS:
        raise limits.too_many_runs(where)
    columns = columns if numbered else list(range(_first_score(lines[0]), len(heading)))
    rows, left_out = _without_summary_vectors(lines[numbered:], columns)
    if numbered and rows:
        left_out += [f"{where}, column {excerpt(name)}" for name in _summary_columns(heading, rows[0], columns, labels)]
    vectors = []
    for line in rows:
        start = columns[0] if numbered else _first_score(line)
        names = [cell.rstrip(":") for cell in line.cells[:start] if cell and not cells.is_value(cell)]
        benchmark = next(filter(None, map(labels.find, names)), None)
        if not numbered:
            # Empty cells at the end are unanswered items, as far as the benchmark goes.
            end = max(column for column, cell in enumerate(line.cells) if cell) + 1
            least = min(start + (benchmark.count if benchmark else labels.shortest), len(line.cells))
            columns = list(range(start, max(end, least)))
        entries = [
            Cell(f"{line.where}, value {at + 1}", line.cells[at], heading[at] if numbered else None) for at in columns
        ]
        place = (line.where if len(lines) > 1 else where) + (f", after the label {excerpt(names[-1])}" if names else "")
        model = None if model_column is None else line.cells[model_column]
        vectors.append(replace(Vector.of(entries, place, labels), benchmark=benchmark, model=model))
    return _with_summaries(vectors, left_out)


def _position_column(heading: Heading, rows: list[Line]) -> int | None:
    if (named := heading.column(POSITION_NAMES)) is not None:
        return named
    for column in (heading.column(headings.INDEX_NAMES), 0):
        if column is not None and len(heading.names) > 1:
            positions = {cells.position_of(line.cells[column]) for line in rows}
            if len(positions - {None}) > min(_WRAPPED, len(rows) - 1):
                return column
    return None


def _item_rows(heading: Heading, rows: list[Line], labels: Labels) -> tuple[list[Line], list[str]]:
    """Return the rows of a tall table without footnotes and labelled summaries, and the places of those summaries."""
    position = _position_column(heading, rows)
    grouping = {heading.column(MODEL_NAMES), heading.column(BENCHMARK_NAMES)} - {None}
    uses = Counter(cell for line in rows for at, cell in enumerate(line.cells) if at in grouping)

    def label_of(line: Line) -> str:
        """Return the line's first text, unless it is numbered as an item. A model that is called "full" is no label."""
        if position is not None and cells.position_of(line.cells[position]) is not None:
            return ""
        texts = (cell for cell in line.cells if cell and not cells.is_value(cell))
        return next((cell for cell in texts if uses[cell] < labels.shortest / 2), "")

    def is_data(line: Line) -> bool:
        """Return whether the line is an item: it has a score, or a benchmark's name as its neighbours do."""
        return has_score(line) or (bool(grouping) and any(map(labels.find, line.cells)))

    items, places = list[Line](), []
    for line in rows if any(map(has_score, rows)) else ():
        if summaries.is_label(label := label_of(line)):
            places.append(f"{line.where} ({excerpt(label)})")
        elif items or is_data(line):
            items.append(line)
    while len(items) > labels.shortest:
        footer = next(filter(_FOOTER.match, items[-1].cells[:2]), None)
        if is_data(items[-1]) and (not footer or uses[footer] >= labels.shortest / 2):
            break
        line = items.pop()
        places += [f"{line.where} ({excerpt(footer)})"] if footer else []
    return items, places


def _score_columns(
    heading: Heading, rows: list[Line], taken: set[int | None], where: str, labels: Labels
) -> tuple[list[int], list[int]]:
    """Return the columns to read, and those that are passed over with a note."""
    names, metrics = heading
    free = [column for column in range(len(names)) if column not in taken]
    candidates = [at for at in free if 2 * sum(cells.is_value(line.cells[at]) for line in rows) >= len(rows)]
    headed = {at: benchmark for at in free if (benchmark := labels.find(names[at]))}
    filled = [at for at in headed if any(line.cells[at] for line in rows)]
    # Of a benchmark's several metrics, its own is read.
    fitting = [at for at in filled if headings.is_scored_by(headed[at], metrics[at])]
    served = {headed[at] for at in fitting}
    labelled = [at for at in filled if at in fitting or headed[at] not in served]
    named = [column for column in candidates if letters_and_digits(names[column]) in headings.SCORE_NAMES]
    if labelled:
        return labelled, [column for column in sorted({*candidates, *headed} - {*labelled}) if names[column]]
    if len(named) == 1 or len(candidates) == 1:
        return named or candidates, []
    if not candidates:
        raise IrrelevantError(f"{where}: no column of scores found. {_REMEDY}")
    raise InputError(
        f"{where}: {len(candidates)} columns of numbers without benchmark names are ambiguous. {labels.advice}"
    )


def _tall(heading: Heading, rows: list[Line], where: str, labels: Labels) -> list[Vector]:
    """Read a table with one item to a row."""
    if not rows:
        raise IrrelevantError(f"{where}: no scores found. {_REMEDY}")
    position = _position_column(heading, rows)
    labelled = any(map(labels.find, heading.names))
    if not labelled and position is None and (len(rows) == 1 or (len(heading.names) >= _WRAPPED and len(rows) <= 60)):
        return [Vector.of([Cell(line.where, cell) for line in rows for cell in line.cells if cell], where, labels)]

    model, benchmark = heading.column(MODEL_NAMES), heading.column(BENCHMARK_NAMES)
    columns, unread = _score_columns(heading, rows, {position, model, benchmark}, where, labels)
    titles = [f"{name} {metric}".strip() for name, metric in zip(*heading, strict=True)]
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
            scored = named[label] or labels.find(heading.names[column])
            entries = [
                Cell(line.where, line.cells[column], None if position is None else line.cells[position])
                for line in group
            ]
            names = [name for name in (model_name, label, titles[column] if labelled else "") if name]
            # Beside a longer benchmark, a column ends in empty cells.
            count = scored.count if scored and len(columns) > 1 else None
            vector = replace(
                Vector.of(entries, ", ".join([where, *map(excerpt, names)]), labels, count),
                may_have_gaps=heading.column(POSITION_NAMES) is not None,
                benchmark=scored,
                model=model_name or None,
                metric=heading.metrics[column],
                unread=tuple(titles[at] for at in unread),
            )
            vectors.append(vector)
    return vectors


def vectors_in(grid: list[Line], where: str, labels: Labels) -> list[Vector]:
    lines = _trimmed(grid)
    if not lines:
        raise IrrelevantError(f"{where}: it is empty. {_REMEDY}")
    captions, lines = headings.take_captions(lines, labels)
    lines = _trimmed(lines)
    half = max(labels.shortest / 2, 9)
    if any(sum(map(cells.is_value, line.cells)) > half for line in lines[: headings.TITLE_ROWS]):
        vectors = _wide(lines, where, labels)
    else:
        heading, rows = headings.split_heading(lines, labels)
        rows, left_out = _item_rows(heading, rows, labels)
        vectors = _with_summaries(_tall(heading, rows, where, labels), left_out)
    return [
        replace(vector, model=vector.model or captions.model, benchmark=vector.benchmark or captions.benchmark)
        for vector in vectors
    ]
