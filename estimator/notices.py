"""Warnings that travel with a result."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """A warning: `code` is stable and meant for programs, `message` is meant for people."""

    code: str
    message: str

    def to_dict(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message}


def spans(positions: Iterable[int]) -> str:
    """Write positions compactly: 1, 2, 3, 7 becomes "1-3, 7"."""
    groups: list[list[int]] = []
    for position in sorted(positions):
        if groups and position == groups[-1][1] + 1:
            groups[-1][1] = position
        else:
            groups.append([position, position])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in groups)


def first_few(texts: Sequence[str], limit: int, separator: str = ", ") -> str:
    """List up to `limit` texts, and count the rest: "a, b, and 3 more"."""
    more = f", and {len(texts) - limit} more" if len(texts) > limit else ""
    return separator.join(texts[:limit]) + more


def readable(text: str) -> str:
    """Show each byte that was not UTF-8 as U+FFFD. Readers keep such bytes, so that names stay distinct."""
    return re.sub("[\udc80-\udcff]", "\ufffd", text)


def not_utf8(name: str) -> str:
    """Say why different names read alike."""
    return f"the file is not UTF-8, so different names read alike, as {excerpt(name)}. Save it as UTF-8 (CSV UTF-8)."


def excerpt(value: object, length: int = 40) -> str:
    """Quote a piece of the user's input in a message, short and without control characters."""
    text = value if isinstance(value, str) else str(value)
    return repr(readable(text if len(text) <= length else text[:length] + "…"))


def one_line(text: str, length: int = 120) -> str:
    """A name from a user's file, as one line that cannot steer a terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[: 10 * length]).split())[:length]


# How messages name the library's controls. The page, the API and the command line each put in their own.
BENCHMARK_CONTROL = "the argument `benchmark`"
SUITE_CONTROL = "the argument `suite`"
ONLY_CONTROL = "the argument `only`"
FLEXIBLE_CONTROL = "the argument `flexible`"
ONE_SUITE_CONTROL = ", or pass the same `suite` when reading their logs"
UNDO_CONTROL = "`undo_interleave(scores, {0})`, or --undo-interleave {0}"
