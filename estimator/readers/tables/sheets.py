"""The one table reader: stream delimited text, workbooks, Parquet and JSON records as rows of cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from estimator.errors import InputError
from estimator.readers.files import limits
from estimator.readers.files.kinds import refusal_of
from estimator.readers.files.limits import IrrelevantError, past_limit
from estimator.readers.files.sources import Source, seekable
from estimator.readers.files.streams import BUFFER, Stream, as_utf8
from estimator.readers.tables import cells, names

Rows = Iterator[tuple[int, Sequence[Any]]]
"""Each row that is not blank, with its number."""

# So many rows, or cells, show how a table is laid out.
HEAD_ROWS, HEAD_CELLS = 2_000, 200_000
MAX_FIELDS, MAX_FIELD_DEPTH = 1_000, 8
_LINES_SNIFFED = 200
_DECIMAL_COMMA = re.compile(r"[01](,[0-9]+([eE][+-]?[0-9]+)?)?|[0-9]+(,[0-9]+)?%")
_SEPARATORS = "\t;|,"
# In a single line, this many of a mark are no accident.
_MANY = 9
_SERIES_FOOTER = re.compile(r"(Name: .*, )?(Length: \d+, )?dtype: \w+")


class Line(NamedTuple):
    number: int
    cells: list[str]


def line_of(number: int, values: Iterable[Any]) -> Line:
    return Line(number, list(map(cells.text_of, values)))


class Sheet:
    """A table whose first rows are at hand, as `head`. The `rest` can be read once."""

    def __init__(self, where: str, unit: str, rows: Rows, heading: Iterable[Any] = (), name: str | None = None) -> None:
        """`unit` is what a row is called. `heading` is given where the format has one, and `name` in a workbook."""
        self.where, self.unit, self.name, self.heading = where, unit, name, line_of(0, heading).cells
        self.rest, self.head, room = rows, list[Line](), HEAD_CELLS
        for number, row in self.rest:
            self.head.append(line_of(number, row))
            room -= len(row)
            if len(self.head) >= HEAD_ROWS or (room < 0 and len(self.head) > names.TITLE_ROWS):
                break

    def place(self, number: int) -> str:
        return f"{self.where}, {self.unit} {number}"

    def lines(self) -> Iterator[Line]:
        return chain(self.head, (line_of(*row) for row in self.rest))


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


def _separator(lines: list[str]) -> str | None:
    """Return the mark that most lines have, or one line has many of. None stands for white space."""

    def is_common(mark: str) -> bool:
        counts = [line.count(mark) for line in lines]
        return 2 * sum(map(bool, counts)) > len(lines) or max(counts, default=0) >= _MANY

    def known_headings(mark: str) -> int:  # ids and replies may be full of another mark
        rows = (line[:2000].split(mark) for line in lines[: names.TITLE_ROWS] if mark in line)
        return max((sum(map(names.is_any_heading, row)) for row in rows), default=0)

    # A quote that is never closed leaves few lines to count in.
    marks = (mark for mark in _SEPARATORS if is_common(mark) or (len(lines) <= 2 and known_headings(mark) > 1))
    mark = max(marks, key=known_headings, default=None)
    return None if mark == "," and _has_decimal_commas([line[:2000] for line in lines]) else mark


def _spaced_rows(lines: Iterable[str], is_one_column: bool) -> Rows:
    for number, line in enumerate(lines, 1):
        row = [] if _SERIES_FOOTER.fullmatch(line.strip()[:200]) else [word.strip("\"'") for word in _words(line)]
        if any(map(cells.text_of, row)):
            # A heading such as "ARC Challenge" over one column is one cell.
            yield number, [" ".join(row)] if is_one_column and not all(map(cells.is_value, row)) else row


def _delimited_rows(lines: Iterable[str], separator: str, where: str) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    # A quote that is never closed would swallow the rows after it.
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if row and (row[0].isalnum() or "".join(row).strip(cells.BLANKS)):
                yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{where}, line {number}: a cell opens a quote that does not end with it ({error}). Save the table with a "
            "spreadsheet or a CSV library, or without the column of text."
        ) from error


def _text_lines(stream: Stream, where: str) -> Iterator[str]:
    text = io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")
    for line in iter(partial(text.readline, limits.MAX_LINE_BYTES), ""):
        if len(line) > limits.MAX_LINE_VALUES and (
            len(line) >= limits.MAX_LINE_BYTES or max(map(line.count, _SEPARATORS)) > limits.MAX_LINE_VALUES
        ):
            limit = f"{limits.MAX_LINE_BYTES >> 20} MB or {limits.MAX_LINE_VALUES:,} cells"
            raise past_limit(where, f"a line is past the limit of {limit}")
        yield line


def text_sheet(stream: Stream, where: str) -> Sheet:
    """Read CSV and its like, or cells between spaces. The stream is in UTF-8."""
    if refusal := refusal_of(stream.peek(BUFFER), where):
        raise refusal
    head = stream.peek(BUFFER).decode("utf-8", "replace")
    # A quoted cell may hold any mark, and line ends too.
    bare = re.sub(r'"((?:[^"]++|"")*+)(?:"|\Z)', lambda cell: cell[1] if cell[1].isidentifier() else "x", head)
    filled = list(islice(filter(None, map(str.strip, re.split(r"[\r\n]", bare))), _LINES_SNIFFED))
    if separator := _separator(filled):
        return Sheet(where, "line", _delimited_rows(_text_lines(stream, where), separator, where))
    is_one_column = bool(filled) and len(_words(filled[len(filled) // 2][:2000])) == 1
    return Sheet(where, "line", _spaced_rows(_text_lines(stream, where), is_one_column))


def _fields(record: Mapping[Any, Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """Yield the path of each value that is no list."""
    for key, value in record.items():
        if isinstance(value, Mapping) and len(path) < MAX_FIELD_DEPTH:
            yield from _fields(value, (*path, key))
        elif not isinstance(value, list | tuple):
            yield *path, key


def _inner(value: Any, key: Any) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def record_sheet(records: Iterator[tuple[int, Any]], where: str, unit: str) -> Sheet:
    """Read numbered records. The first ones give the columns, and nested fields are named with dots."""

    def checked() -> Iterator[tuple[int, Mapping[Any, Any]]]:
        for number, record in records:
            if not isinstance(record, dict):
                raise InputError(f"{where}, {unit} {number}: not a record, as the others are. Take it out.")
            yield number, record

    rest = checked()
    head = list(islice(rest, HEAD_ROWS))
    paths = list(dict.fromkeys(path for _, record in head for path in _fields(record)))
    if len({path[0] for path in paths}) > MAX_FIELDS:
        raise IrrelevantError(f"{where}: the records have over {MAX_FIELDS:,} different keys. Give each the same ones.")
    paths = sorted(paths, key=len)[:MAX_FIELDS]
    keys, nested = [path[0] for path in paths if len(path) == 1], [path for path in paths if len(path) > 1]
    rows = (
        (number, [*map(record.get, keys), *(reduce(_inner, path, record) for path in nested)])
        for number, record in chain(head, rest)
    )
    return Sheet(where, unit, rows, (".".join(map(str, path)) for path in paths))


def _guarded(rows: Rows, where: str, kind: str) -> Rows:
    try:
        yield from rows
    except (InputError, ImportError):
        raise
    except Exception as error:  # the libraries let through whatever their parsers raise
        raise InputError(f"{where}: cannot read the {kind} ({error}). Save the scores as CSV instead.") from error


def _workbook_sheets(file: IO[bytes], where: str, read_cell: Callable[[Any], Any] | None) -> Iterator[Sheet]:
    import openpyxl

    room = limits.MAX_CELLS

    def filled_rows(sheet: Any) -> Rows:
        nonlocal room  # one far cell makes a long row, or many, of a few bytes
        for number, row in enumerate(sheet.iter_rows(values_only=not read_cell), 1):
            if (room := room - len(row) - 1) < 0:
                raise past_limit(where, f"the workbook is past the limit of {limits.MAX_CELLS:,} cells")
            if any(map(cells.text_of, values := list(map(read_cell, row)) if read_cell else row)):
                yield number, values

    try:
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    except Exception as error:
        raise InputError(f"{where}: cannot read the workbook ({error}). Save the scores as CSV instead.") from error
    if len(sheets) > limits.MAX_RUNS:
        raise limits.too_many_runs(where)
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write wrong ones
        place = f"{where}, sheet {sheet.title!r}"
        yield Sheet(place, "row", _guarded(filled_rows(sheet), place, "workbook"), name=sheet.title)


def _parquet_rows(file: IO[bytes], where: str) -> Rows:
    """Yield the headings, and then the rows."""
    import pyarrow as pa
    import pyarrow.parquet

    def flat(table: Any) -> Any:
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        return table.select([at for at, kind in enumerate(table.schema.types) if not pa.types.is_nested(kind)])

    parquet, number, size = pyarrow.parquet.ParquetFile(file, buffer_size=BUFFER, pre_buffer=False), 1, 0
    yield 0, flat(parquet.schema_arrow.empty_table()).column_names
    for batch in parquet.iter_batches(HEAD_ROWS, use_threads=False):
        if (size := size + batch.nbytes) > limits.MAX_BYTES:
            raise past_limit(where, f"the table is past the limit of {limits.MAX_BYTES >> 30} GB unpacked")
        columns = [column.to_pylist() for column in flat(pa.Table.from_batches([batch])).columns]
        yield from enumerate(zip(*columns, strict=True), number)
        number += len(batch)


def sheets_in(source: Source, read_cell: Callable[[Any], Any] | None = None) -> Iterator[Sheet]:
    """Yield a workbook's sheets, or the one table of a Parquet or text file.

    `read_cell` is given each of a workbook's cells, where its bare value will not do.
    """
    where = str(source.origin)
    if source.kind == "workbook":
        with seekable(source) as file:
            yield from _workbook_sheets(file, where, read_cell)
    elif source.kind == "parquet":
        with seekable(source) as file:
            rows = _guarded(_parquet_rows(file, where), where, "Parquet file")
            yield Sheet(where, "row", rows, next(rows)[1])
    else:
        yield text_sheet(as_utf8(source.stream), where)
