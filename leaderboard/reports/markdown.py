"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])")
# The place for a backslash in a text that starts like a list item: "1. ", "1) ", "- " or "+ ".
_LIST_MARKER = re.compile(r"^(\d+(?=[.)] )|(?=[-+] ))")
_ENTITIES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    "@": "@&#8203;",
    "#": "#&#8203;",
    "://": ":&#8203;//",
    "www.": "www&#8203;.",
}


def text(words: str) -> str:
    """Escape text so that no markup, list, link, mention or issue number comes of it."""
    escaped = re.sub("|".join(map(re.escape, _ENTITIES)), lambda match: _ENTITIES[match[0]], " ".join(words.split()))
    return _LIST_MARKER.sub(r"\1\\", _MARKUP.sub(r"\\\g<0>", escaped))


def table(heading: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """Lay out a table of cells that are Markdown already. The first `labels` columns are aligned left."""
    rule = ["---"] * labels + ["--:"] * (len(heading) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))


def without_empty_columns(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Drop the columns that are empty below the first row, which is the heading."""
    return list(map(list, zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True)))


def text_table(rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    heading, *body = ([text(cell) for cell in row] for row in without_empty_columns(rows))
    return table(heading, body, labels)
