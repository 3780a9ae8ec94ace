"""Messages whose remedy is an option, which the library, the page and the command line each call by their own name."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

OptionKey = Literal[
    "benchmark", "suite", "same_suite", "only", "flexible", "undo_interleave", "seed", "metric", "task", "id_column"
]
OptionNames = Mapping[OptionKey, str]
"""What a surface calls each option. Braces stand for the option's value."""

IN_LIBRARY: OptionNames = {
    "benchmark": "the argument `benchmark`",
    "suite": "the argument `suite`",
    "same_suite": ", or pass the same `suite` when reading their logs",
    "only": "the argument `only`",
    "flexible": "the argument `flexible`",
    "undo_interleave": "`undo_interleave(scores, {0})`, or --undo-interleave {0}",
    "seed": "the argument `seed`",
    "metric": "the argument `metric`",
    "task": "the argument `task`",
    "id_column": "the argument `id_column`",
}


class Option(NamedTuple):
    key: OptionKey
    value: int | None = None


def _parts_of(piece: object) -> tuple[str | Option, ...]:
    if isinstance(piece, Exception) and len(piece.args) == 1 and isinstance(piece.args[0], Message):
        piece = piece.args[0]
    return piece.parts if isinstance(piece, Message) else (piece if isinstance(piece, Option) else str(piece),)


def worded(message: object, names: OptionNames = IN_LIBRARY) -> str:
    """Return a text, a Message or an error as plain text, with each option under the name that `names` gives it."""
    return "".join(
        names[part.key].format(part.value) if isinstance(part, Option) else part for part in _parts_of(message)
    )


class Message(str):
    """Texts, options, other messages and errors, joined. It reads as the library's wording, and keeps its parts."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *pieces: object) -> Self:
        message = super().__new__(cls, "".join(map(worded, pieces)))
        message.parts = tuple(part for piece in pieces for part in _parts_of(piece))
        return message
