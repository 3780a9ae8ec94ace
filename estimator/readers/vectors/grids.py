"""Read delimited text, workbooks and NumPy files into rows of cells."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from estimator.errors import InputError
from estimator.readers.vectors import cells

MAX_CELLS = 200_000
_DECIMAL_COMMA = re.compile(r"[01](,[0-9]+([eE][+-]?[0-9]+)?)?|[0-9]+(,[0-9]+)?%")
_SEPARATORS = "\t;|,"
# In a single line, this many of a mark are no accident.
_MANY = 9
# The last is a no-break space in a file that is not UTF-8.
_BLANKS = " \t\r\n\xa0\u200b\ufeff\ufffd\udca0"
_NON_UTF8_BYTE = re.compile("^[\udc80-\udcff]|[\udc80-\udcff]$")
_SERIES_FOOTER = re.compile(r"(Name: .*, )?(Length: \d+, )?dtype: \w+")


class Line(NamedTuple):
    where: str
    cells: list[str]


def _cell(value: Any) -> str:
    text = "" if value is None else str(value).strip(_BLANKS)
    # Beside a score, a byte that is not UTF-8 is some kind of space. In a name, it is a letter.
    bare = text if text.isascii() else _NON_UTF8_BYTE.sub("", text).strip()
    return bare if bare != text and cells.value_of(bare) is not None else text


def line_of(where: str, values: Iterable[Any]) -> Line:
    return Line(where, list(map(_cell, values)))


def _words(line: str) -> list[str]:
    return " ".join(line.split()).replace(" %", "%").split()


def _has_decimal_commas(lines: list[str]) -> bool:
    """Tell "0,25" as one score from two, such as an index and a score."""
    rows = list(map(_words, lines))
    data = [at for at, row in enumerate(rows) if all(map(cells.is_value, row))]
    tokens = [token for at in data for token in rows[at][len(rows[at]) == 2 :] if token[0].isdigit()]
    if len(tokens) < len(rows) / 2 or not all(map(_DECIMAL_COMMA.fullmatch, tokens)):
        return False
    if not all(re.fullmatch("[01],[01]", token) for token in tokens):
        return True
    # "1,0" on every line is either; only a 1 after the comma, or two headings, make it two columns.
    return all(token.endswith("0") for token in tokens) and not (data[0] and "," in lines[data[0] - 1])


def separator_of(lines: list[str]) -> str | None:
    """Return the separator that most lines have, or one line has many of. None stands for white space."""
    bare = [re.sub(r'"[^"]*+"', "x", line) for line in lines]
    for mark in _SEPARATORS:
        counts = [line.count(mark) for line in bare]
        if 2 * sum(map(bool, counts)) > len(bare) or max(counts) >= _MANY:
            return None if mark == "," and _has_decimal_commas(bare) else mark
    return None


def text_grid(text: str, where: str) -> list[Line]:
    lines = ["" if _SERIES_FOOTER.fullmatch(line.strip()[:200]) else line for line in re.split(r"\r\n|\r|\n", text)]
    filled = [line.strip() for line in lines if line.strip()]
    separator = separator_of(filled) if filled else None
    if separator is None:
        # A heading such as "ARC Challenge" over one column is one cell.
        one_column = bool(filled) and len(_words(filled[len(filled) // 2])) == 1
        rows = ([word.strip("\"'") for word in _words(line)] for line in lines)
        joined = (row if not one_column or all(map(cells.is_value, row)) else [" ".join(row)] for row in rows)
        return [line_of(f"{where}, line {number}", row) for number, row in enumerate(joined, 1) if row]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        return [line_of(f"{where}, line {reader.line_num}", row) for row in reader if row]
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
    """Read an .npy file as nested lists, or a structured array as columns by name."""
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
