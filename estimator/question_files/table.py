"""Find the table in a question file, and tell which of its columns is what."""

import datetime
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from estimator.benchmarks.benchmark import letters_and_digits
from estimator.errors import InputError
from estimator.notices import excerpt, first_few
from estimator.readers.files.jsonstream import JsonStream, first_object
from estimator.readers.files.limits import Budget, past_limit
from estimator.readers.files.sources import Origin, Source, Walker, reporting_damage, seekable
from estimator.readers.files.streams import BUFFER, as_utf8
from estimator.readers.tables import names
from estimator.readers.tables.sheets import Line, Sheet, record_sheet, sheets_in

MAX_QUESTIONS = 100_000
# It starts a cell that was a list in JSON or Parquet, and not a text that looks like one.
LIST_MARK = "\0"
# Not `subject`, which in a table of tickets is a customer's own words. A board stores the categories' names.
_CATEGORIES = ("category", "topic", "subtask")
_OPTION = re.compile(r"(?:options?|choices?|answer|ending)?([a-z])|(?:options?|choices?|ending)(\d{1,2})")


class Table(NamedTuple):
    """A question file's rows, each as wide as the heading, and the columns by their part."""

    sheet: Sheet
    heading: list[str]
    rows: list[Line]
    question: int | None
    answer: int | None
    id: int | None
    category: int | None
    options: list[int]
    """A column for each option, or one that lists them."""


def _with_lists(record: Any) -> Any:
    """Return a record with its lists as text, which the table reader would leave out."""
    if isinstance(record, Mapping):
        return {key: _with_lists(value) for key, value in record.items()}
    return LIST_MARK + json.dumps(record, default=str) if isinstance(record, list) else record


def _json_records(source: Source, budget: Budget) -> Iterator[tuple[int, Any]]:
    values = JsonStream(source.stream, str(source.origin), budget)
    yield from values
    if values.cut_at:
        raise InputError(f"{source.origin}, line {values.cut_at}: the record is cut off or broken. Mend it.")


def _parquet_records(source: Source) -> Iterator[tuple[int, Any]]:
    import pyarrow.parquet

    with seekable(source) as file:
        try:
            parquet = pyarrow.parquet.ParquetFile(file)
            # As a double, the single 19.99 is 19.98999977.
            fields = (
                each.with_type(pyarrow.string()) if each.type == "float" else each for each in parquet.schema_arrow
            )
            schema = pyarrow.schema(fields)
            batches = (batch.cast(schema) for batch in parquet.iter_batches())
            yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
        except pyarrow.ArrowException as error:
            raise InputError(f"{source.origin}: cannot read the Parquet file ({error}). Save it as CSV.") from error


def _time_as_shown(time: datetime.time, form: str) -> str:
    hour, half = time.hour, ""
    if "AM" in form:
        hour, half = hour % 12 or 12, " AM" if hour < 12 else " PM"
    seconds = f":{time:%S}" if "s" in form else ""
    return f"{hour:0{form.count('h')}}:{time:%M}{seconds}{half}"


def _as_shown(cell: Any) -> Any:
    """Return a workbook's cell as its author sees it, so 25% is not 0.25. Only two decimals or more are rounded."""
    value, form = cell.value, re.sub(r'"[^"]*"|\[.*?\]|[\\_].', "", cell.number_format or "").partition(";")[0]
    if isinstance(value, datetime.time) and "h" in form:
        return _time_as_shown(value, form)
    if type(value) not in (int, float) or "E" in form or not (digits := re.search(r"(0+)(?:\.(0+))?", form)):
        return value
    number, decimals = value * (100 if "%" in form else 1), len(digits[2] or "")
    return (f"{number:.{decimals}f}" if decimals > 1 else f"{number:.15g}").zfill(len(digits[1])) + "%" * ("%" in form)


def _sheets(source: Source, budget: Budget) -> Iterator[Sheet]:
    if source.kind == "text":
        source = Source(source.origin, as_utf8(source.stream))
    if source.kind == "parquet":
        records, unit = _parquet_records(source), "row"
    elif source.kind == "text" and isinstance(first_object(source.stream.peek(BUFFER))[0], Mapping):
        records, unit = _json_records(source, budget), "line"
    else:
        yield from sheets_in(source, _as_shown)
        return
    yield record_sheet(((number, _with_lists(record)) for number, record in records), str(source.origin), unit)


def _only_column(sheet: Sheet, heading: Sequence[str], what: str, *tiers: Sequence[str]) -> int | None:
    """Return the column of the first tier of names that has any. Several are refused."""
    columns = next(filter(None, (names.columns_named(heading, tier) for tier in tiers)), [])
    if len(columns) > 1:
        found = " and ".join(excerpt(heading[at]) for at in columns)
        raise InputError(
            f"{sheet.where}: {found} could each be the {what}. Head just one `{what}`, and rename the others."
        )
    return next(iter(columns), None)


def _option_columns(heading: Sequence[str]) -> list[int]:
    if listed := names.columns_named(heading, ("options", "choices", "choicestext", "endings")):
        return listed[:1]
    matches = ((at, _OPTION.fullmatch(letters_and_digits(name))) for at, name in enumerate(heading))
    by_number = {ord(m[1]) - ord("a") if m[1] else int(m[2]): at for at, m in matches if m}
    columns, number = [], 0 if 0 in by_number else 1
    while number in by_number:
        columns.append(by_number[number])
        number += 1
    return columns if len(columns) > 1 else []


def _heading_of(sheet: Sheet) -> Line | None:
    if sheet.heading:
        return Line(0, sheet.heading)
    top = sheet.head[: names.TITLE_ROWS]
    answers = (*names.ANSWERS, *names.LOOSE_ANSWERS)
    # A title such as "Support, answers" has fewer of the usual headings than the row under it.
    known = (*answers, *names.PROMPTS, *names.IDS, *_CATEGORIES)
    headings = [line for line in top if names.columns_named(line.cells, (*answers, *names.PROMPTS))]
    return max(headings, key=lambda line: len(names.columns_named(line.cells, known)), default=None)


def _holds_rows(cell: str, width: int) -> bool:
    """Return whether a cell has the tabs and line ends of whole rows, as after a stray quote."""
    return 0 < cell.count("\n") * (width - 1) == cell.count("\t") and not re.search(r"\n\s", cell)


def _rows(sheet: Sheet, heading: Line) -> Iterator[Line]:
    width = len(heading.cells)
    for number, cells in sheet.lines():
        is_markdown_rule = all(re.fullmatch("(:?-{2,}:?)?", cell) for cell in cells)
        if number < heading.number or cells == heading.cells or is_markdown_rule:
            continue
        if sheet.unit == "line" and not sheet.heading and any(_holds_rows(cell, width) for cell in cells):
            raise InputError(
                f"{sheet.place(number)}: a cell opens a quote that ends in a later row. Save it as .xlsx or CSV."
            )
        if any(cells[width:]):
            raise InputError(
                f"{sheet.place(number)}: it has {len(cells)} cells under {width} headings. Put quotes around a cell "
                "that holds the separator."
            )
        if re.search("[\ud800-\udfff]", "".join(cells)):
            raise InputError(f"{sheet.place(number)}: the text is not UTF-8. Save the file as UTF-8 (CSV UTF-8).")
        yield Line(number, [*cells, *[""] * width][:width])


def _table(sheet: Sheet, heading: Line, has_template: bool) -> Table:
    cells, options = heading.cells, _option_columns(heading.cells)
    answers = (names.ANSWERS, names.LOOSE_ANSWERS[:-1] if options else names.LOOSE_ANSWERS)
    try:
        question = _only_column(sheet, cells, "question", names.PROMPTS[:1], names.PROMPTS)
    except InputError:
        if not has_template:  # which says how the columns go together
            raise
        question = None
    rows = list(islice(_rows(sheet, heading), MAX_QUESTIONS + 1))
    if len(rows) > MAX_QUESTIONS:
        raise past_limit(sheet.where, f"the file is past the limit of {MAX_QUESTIONS:,} questions")
    return Table(
        sheet,
        cells,
        rows,
        question,
        _only_column(sheet, cells, "answer", *answers),
        names.column_named(cells, names.IDS),
        names.column_named(cells, _CATEGORIES),
        options,
    )


def no_column(where: object, what: str, heading: Sequence[str]) -> InputError:
    found = first_few([excerpt(name) for name in heading if name], 8) or "nothing"
    return InputError(
        f"{where}: no column is headed `{what}` (it has {found}). Head the columns `question` and `answer`."
    )


def table_in(path: Path, has_template: bool) -> Table:
    """Read the one table of questions in a file. A workbook's other sheets may hold notes."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give --questions a table with a question and an answer in each row.")
    budget, origin = Budget(), Origin(PurePosixPath(path.as_posix()))
    tables, first_row = list[Table](), list[str]()
    with reporting_damage(origin):
        for source in Walker(budget, is_upload=False).walk([(path, origin)]):
            for sheet in _sheets(source, budget):
                first_row = first_row or next((line.cells for line in sheet.head), [])
                if heading := _heading_of(sheet):
                    tables.append(_table(sheet, heading, has_template))
    if not tables:
        raise no_column(path, "question", first_row)
    tables = [table for table in tables if table.answer is not None and table.rows] or tables[:1]
    if len(tables) > 1:
        found = first_few([excerpt(table.sheet.name or table.sheet.where) for table in tables], 4)
        raise InputError(f"{path}: it holds several tables ({found}). Keep one, or join them with a column `category`.")
    return tables[0]
