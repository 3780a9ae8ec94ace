"""Read a question file's rows as questions."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from estimator.benchmarks.benchmark import letters_and_digits
from estimator.errors import InputError
from estimator.notices import excerpt, one_line
from estimator.question_files.table import LIST_MARK, Table, no_column, table_in
from estimator.readers.tables import names
from estimator.readers.tables.sheets import Line

Message = dict[str, str]
MAX_OPTIONS = 26
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"}
_ROLES |= dict.fromkeys(("assistant", "gpt"), "assistant")
_ENDINGS = re.compile(r"(\.(jsonl?|ndjson|[ct]sv|txt|xlsx|parquet|gz|zip))+$", re.IGNORECASE)


class Question(NamedTuple):
    place: str
    name: str
    """Its id in the file, or else its line."""
    text: str
    earlier: tuple[Message, ...]
    """The chat messages before it."""
    answers: tuple[str, ...]
    """Any of these is right."""
    options: tuple[str, ...]
    category: str
    cells: Mapping[str, str]
    """By heading, its columns other than the answer."""
    context: tuple[str, ...] = ()
    """Where its text does not tell it from another question, the cells that may."""
    labels: tuple[str, ...] = ()
    """The file's different answers, where a reply must name one of those."""


@dataclass(frozen=True, eq=False)
class QuestionFile:
    path: Path
    name: str
    questions: tuple[Question, ...]
    answer_heading: str | None
    option_headings: tuple[str, ...]
    question_heading: str | None
    other_headings: tuple[str, ...]
    """Of the columns that only a template can use."""


def _list_in(cell: str) -> list[Any] | None:
    """Return the list that a cell writes as JSON or as Python does. Nothing is run."""
    text = cell.removeprefix(LIST_MARK)
    for parse in (json.loads, ast.literal_eval) if text.startswith("[") and text.endswith("]") else ():
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if isinstance(value := parse(text), list):
                return value
    return None


def _plain(cell: str) -> str:
    text = json.dumps(_list_in(cell), ensure_ascii=False) if cell.startswith(LIST_MARK) else cell
    # A spreadsheet's date comes with a time.
    return re.sub(r"\A(\d{4}-\d\d-\d\d) 00:00:00\Z", r"\1", re.sub(r"\r\n?", "\n", text))


def _message(entry: Mapping[str, Any], place: str) -> Message:
    role, content = entry.get("role", entry.get("from")), entry.get("content", entry.get("value"))
    if isinstance(content, list) and all(isinstance(part, Mapping) and "text" in part for part in content):
        content = "\n".join(str(part["text"]) for part in content)
    if str(role).lower() not in _ROLES or not isinstance(content, str):
        raise InputError(
            f"{place}: the message of {excerpt(role)} cannot be sent. Give each the role system, user or assistant, "
            "and a text as its content."
        )
    return {"role": _ROLES[str(role).lower()], "content": content}


def _messages(cell: str, place: str) -> list[Message]:
    """Return the chat messages in a cell. Any other text is one message of the user's."""
    entries = _list_in(cell)
    if entries and all(
        isinstance(entry, Mapping) and ({"role"} <= {*entry} or {"from", "value"} <= {*entry}) for entry in entries
    ):
        return [_message(entry, place) for entry in entries]
    if not entries and re.match(r"""\[\s*\{\s*["']role["']\s*:""", cell):
        raise InputError(f"{place}: the list of messages is broken. Write it as JSON.")
    return [{"role": "user", "content": _plain(cell)}]


def _answers(cell: str, heading: str) -> tuple[str, ...]:
    """Return the answers that count as right. A text such as "[1, 2]" is one answer, unless the heading is plural."""
    listed, is_plural = _list_in(cell), letters_and_digits(heading) in names.ANSWER_LISTS
    are_texts = cell.startswith(LIST_MARK) and all(isinstance(each, str) for each in listed or ())
    answers = map(str, listed) if listed is not None and (is_plural or are_texts) else [_plain(cell)]
    return tuple(filter(None, map(str.strip, answers)))


def _options(cells: list[str], place: str) -> tuple[str, ...]:
    if len(cells) == 1 and cells[0]:
        mark = next((mark for mark in ("\n", "|", ";", ", ") if mark in cells[0]), ",")
        listed = _list_in(cells[0]) or _list_in(f"[{cells[0]}]" * cells[0].startswith("{"))
        listed = list(listed[0].values()) if listed and isinstance(listed[0], Mapping) and not listed[1:] else listed
        cells = [str(each).strip() for each in listed or cells[0].split(mark)]
    while cells and not cells[-1]:
        cells = cells[:-1]
    if "" in cells or len(cells) == 1 or len(cells) > MAX_OPTIONS:
        raise InputError(f"{place}: give 2 to {MAX_OPTIONS} options without a gap, as a JSON list or a column each.")
    # Letters that the options came with would be shown twice.
    lettered = [
        re.fullmatch(rf"\(?{chr(ord('A') + at)}[).:]\s+(.+)", text, re.I | re.S) for at, text in enumerate(cells)
    ]
    return tuple(match[1] for match in lettered if match) if all(lettered) else tuple(map(_plain, cells))


def _question(table: Table, line: Line) -> Question:
    def cell(column: int | None) -> str:
        return "" if column is None else line.cells[column]

    place = table.sheet.place(line.number)
    messages = _messages(cell(table.question), place)
    answers = () if table.answer is None else _answers(cell(table.answer), table.heading[table.answer])
    if table.answer is None and len(messages) > 1 and messages[-1]["role"] == "assistant":
        answers = tuple(filter(None, [messages.pop()["content"].strip()]))
    elif table.answer is None:
        raise no_column(table.sheet.where, "answer", table.heading)
    *earlier, last = messages
    if last["role"] != "user":
        raise InputError(f"{place}: the last message is not the user's. End the list with the question.")
    if not answers or not (last["content"] or table.question is None):
        raise InputError(f"{place}: it has no {'question' if answers else 'answer'}. Fill it in, or take the row out.")
    return Question(
        place,
        one_line(cell(table.id)) or f"{table.sheet.unit} {line.number}",
        last["content"],
        tuple(earlier),
        answers,
        _options(list(map(cell, table.options)), place),
        one_line(cell(table.category), 60),
        {name: _plain(cell(at)) for at, name in enumerate(table.heading) if name and at != table.answer},
    )


def _questions(table: Table) -> Iterator[Question]:
    """Yield a question for each row that has more than an id, a category or a number."""
    numbering = {table.id, table.category, *names.columns_named(table.heading, ("", *names.COUNTERS))}
    first_lines: dict[str, int] = {}
    for line in table.rows:
        if not any(cell for at, cell in enumerate(line.cells) if at not in numbering):
            continue
        question = _question(table, line)
        own_id = "" if table.id is None else line.cells[table.id]
        if own_id and (first := first_lines.setdefault(own_id, line.number)) != line.number:
            raise InputError(
                f"{question.place}: the id {excerpt(question.name)} is in {table.sheet.unit} {first} too. Give each "
                "question its own, or take the copy out."
            )
        yield question


def name_of(path: Path) -> str:
    return one_line(_ENDINGS.sub("", path.name), 60) or "questions"


def read_question_file(path: Path, has_template: bool) -> QuestionFile:
    """Read the questions. With a template, the file needs no one column of questions."""
    table = table_in(path, has_template)
    if table.question is None and not has_template:
        raise no_column(table.sheet.where, "question", table.heading)
    if not (questions := list(_questions(table))):
        raise InputError(f"{table.sheet.where}: there is no question under the headings. Add some.")
    known = {table.question, table.answer, table.id, table.category, *table.options}
    known |= {*names.columns_named(table.heading, names.COUNTERS)}
    others = tuple(name for at, name in enumerate(table.heading) if name and at not in known)
    counts, context = Counter(question.text for question in questions), sorted(others, key=str.casefold)
    return QuestionFile(
        path,
        name_of(path),
        tuple(
            each._replace(context=tuple(each.cells[name] for name in context))
            if counts[each.text] > 1 or not each.text
            else each
            for each in questions
        ),
        None if table.answer is None else table.heading[table.answer],
        tuple(table.heading[at] for at in table.options),
        None if table.question is None else table.heading[table.question],
        others,
    )
