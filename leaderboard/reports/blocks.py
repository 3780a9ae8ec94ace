"""The parts of a result as plain text. The terminal, Markdown and HTML each lay the same blocks out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Rows = list[list[str]]
"""A table. Its first row is the heading."""


@dataclass(frozen=True)
class Block:
    kind: Literal["verdict", "heading", "subheading", "text", "warning", "table", "item", "code", "figure"]
    content: Any
    """Plain text, rows of it, or a figure. An item's rows are each a label and a text."""
    as_text: str = ""
    """What stands in for a figure in Markdown."""


def without_empty_columns(rows: Sequence[Sequence[str]]) -> Rows:
    """Drop the columns that are empty below the heading."""
    return list(map(list, zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True)))


def word_columns(rows: Sequence[Sequence[str]]) -> list[bool]:
    """Return which columns hold words, and so are aligned left: the first, and any with a word in every filled cell."""
    columns = enumerate(zip(*rows[1:], strict=True))
    return [not at or all(sum(map(str.isalpha, cell)) > 2 for cell in column if cell) for at, column in columns]
