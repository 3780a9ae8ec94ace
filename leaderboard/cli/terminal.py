"""Writing to a terminal."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, TextIO

import orjson

from estimator.messages import worded
from estimator.readers.files.sources import Progress
from leaderboard.common.display import IN_TERMINAL

QUIET_SECONDS = 1.0
# A log file gets a line now and then; a terminal's line is redrawn.
LOGGED_EVERY, DRAWN_EVERY = 5.0, 0.1


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print text, with "?" for each control character and each letter that the terminal's encoding lacks."""
    stream = stream or sys.stdout
    printable = "".join(
        letter if letter.isprintable() or letter == "\n" else "?" for letter in worded(text, IN_TERMINAL)
    )
    encoding = stream.encoding or "utf-8"
    print(printable.encode(encoding, "replace").decode(encoding), file=stream)


def complain(text: str) -> None:
    say(text, sys.stderr)


def write_bytes(content: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(content)


def write_json(content: Any) -> None:
    write_bytes(orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE))


def table(rows: Sequence[Sequence[str]]) -> str:
    """Lay rows out in columns. The first row is the heading, and columns that are empty below it are left out."""
    columns = [column for column in zip_longest(*rows, fillvalue="") if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = []
    for label, *cells in zip(*columns, strict=True):
        figures = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append("   ".join([label.ljust(widths[0]), *figures]).rstrip())
    return "\n".join(lines)


@contextmanager
def reading_progress(doing: str = "Reading") -> Iterator[Progress]:
    """Show progress on standard error, once the work has taken a moment."""
    is_terminal = sys.stderr.isatty()
    due, shown = time.monotonic() + QUIET_SECONDS, False

    def report(share: float, name: str) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due, shown = time.monotonic() + (DRAWN_EVERY if is_terminal else LOGGED_EVERY), True
            print(f"{doing} {share:4.0%}", end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if shown and is_terminal:
            print(" " * len(f"{doing} 100%"), end="\r", file=sys.stderr)
