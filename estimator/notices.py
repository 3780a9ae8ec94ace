"""Warnings that travel with a result."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from estimator.messages import IN_LIBRARY, OptionNames, worded


@dataclass(frozen=True)
class Notice:
    """A warning about a result.

    Attributes:
        code: Stable, and meant for programs. docs/reference/warnings.md lists the codes.
        message: What happened and what to do, for people.
    """

    code: str
    message: str

    def to_dict(self, option_names: OptionNames = IN_LIBRARY) -> dict[str, str]:
        """Return it as JSON values. The page and the command line pass their own `option_names`."""
        return {"code": self.code, "message": worded(self.message, option_names)}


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


def in_a_list(texts: Sequence[str]) -> str:
    """Join texts as a sentence does: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_bytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size < 999.5e6 else f"{size / 1e9:.2f} GB"


def questions_asked(count: int, size: int, at_random: int | None = None) -> str:
    """Say which of a task's questions a figure rests on. Those that were not drawn `at_random` are the tiny set."""
    if count >= size:
        return f"all {size:,} questions" if size > 1 else "1 question"
    if at_random is None:
        return f"{count:,} of {size:,} questions"
    drawn = "at random" if at_random >= count else f"{at_random:,} at random" if at_random else "the tiny set"
    return f"{count:,} of {size:,} questions, {drawn}"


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
    """Return a name from a user's file as one line without control characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[: 10 * length]).split())[:length]
