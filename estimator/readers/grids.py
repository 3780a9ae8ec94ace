"""Read delimited text, workbooks and NumPy files into rows of cells."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from estimator.errors import InputError
from estimator.readers import cells

MAX_CELLS = 200_000
_DECIMAL_COMMA = re.compile(r"[01](,[0-9]+([eE][+-]?[0-9]+)?)?|[0-9]+(,[0-9]+)?\s*%")
_SERIES_FOOTER = re.compile(r"(Name: .*, )?(Length: \d+, )?dtype: \w+")


class Line(NamedTuple):
    where: str
    cells: list[str]


def line_of(where: str, values: Iterable[Any]) -> Line:
    return Line(where, ["" if value is None else str(value).strip(" \t\r\n\xa0\u200b\ufeff") for value in values])


def _has_decimal_commas(lines: list[str]) -> bool:
    """Tell "0,25" as one score from two, such as an index and a score."""
    words = [re.sub(r"\s+%", "%", line).split() for line in lines]
    data = [row for row in words if all(map(cells.is_value, row))]
    if len(data) < len(words) / 2 and not any(len(row) > 50 for row in data):
        return False
    tokens = [token for row in data for token in row[len(row) == 2 :] if token[0].isdigit()]
    if not tokens or not all(map(_DECIMAL_COMMA.fullmatch, tokens)):
        return False
    if not all(re.fullmatch("[01],[01]", token) for token in tokens):
        return True
    # "1,0" on every line is either; only a 1 after the comma, or two headings, make it two columns.
    heading = lines[words.index(data[0]) - 1] if words[0] is not data[0] else ""
    return all(token.endswith("0") for token in tokens) and "," not in heading


def _delimiter(lines: list[str]) -> str | None:
    """The separator, or None for white space. Titles hold stray ones, so it has to be frequent or in the last line."""
    bare = [re.sub(r'"[^"]*"', "x", line) for line in lines]
    counts = {mark: sum(line.count(mark) for line in bare) for mark in "\t;|,"}
    frequent = [mark for mark, count in counts.items() if count >= 50]
    marks = frequent or [mark for mark in counts if mark in bare[-1] and len(lines) < 50]
    if not marks or (marks[0] == "," and _has_decimal_commas(bare)):
        return None
    return marks[0]


def text_grid(text: str, where: str) -> list[Line]:
    lines = ["" if _SERIES_FOOTER.fullmatch(line.strip()) else line for line in re.split(r"\r\n|\r|\n", text)]
    filled = [line.strip() for line in lines if line.strip()]
    delimiter = _delimiter(filled) if filled else None
    if delimiter is None:
        grid = []
        for number, line in enumerate(lines, 1):
            words = [word.strip("\"'") for word in re.sub(r"\s+%", "%", line).split()]
            # A heading such as "ARC Challenge" over one column is one cell.
            one_cell = (
                len(filled[len(filled) // 2].split()) == 1 and not all(map(cells.is_value, words)) if filled else False
            )
            grid.append(line_of(f"{where}, line {number}", [" ".join(words)] if one_cell else words))
        return grid
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        return [line_of(f"{where}, line {reader.line_num}", row) for row in reader]
    except csv.Error as error:
        raise InputError(f"{where}, line {reader.line_num}: not a table ({error}). Save it as CSV again.") from error


def workbook_grids(content: bytes, where: str) -> dict[str, list[Line]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        grids, left = {}, MAX_CELLS
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones
            grids[sheet.title] = grid = list[Line]()
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
                left -= len(row) + 1
                if left < 0:
                    raise ValueError(f"it is past the limit of {MAX_CELLS:,} cells")
                grid.append(line_of(f"{where}, sheet {sheet.title!r}, row {number}", row))
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise InputError(f"{where}: cannot read the workbook ({error}). Save the scores as CSV instead.") from error
    return grids


def numpy_value(content: bytes, where: str) -> Any:
    """An .npy file as nested lists; a structured array as columns by name."""
    stream = io.BytesIO(content)
    try:
        version = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never opened")
        if np.prod([max(length, 1) for length in shape], dtype=float) * max(dtype.itemsize, 1) > len(content):
            raise ValueError("it is cut off")
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # the header is parsed as Python, which can fail in many ways
        raise InputError(f"{where}: cannot read the array ({error}). Save np.array(scores, dtype=float).") from error
    return {name: array[name].tolist() for name in dtype.names} if dtype.names else array.squeeze().tolist()
