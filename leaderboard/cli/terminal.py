"""Writing to a terminal, and the exit statuses."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import zip_longest
from typing import Any, TextIO

import orjson

from estimator.messages import worded
from estimator.readers.files.sources import Progress
from leaderboard.common.display import IN_TERMINAL

REGRESSION, REFUSED, UNAVAILABLE, UNDECIDED, INTERRUPTED = 1, 2, 3, 4, 130
QUIET_SECONDS = 1.0
# A log file gets the progress now and then; a terminal's line is redrawn.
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
    if not find_spec("tqdm"):  # the light install
        yield lambda share, name: None
        return
    from tqdm import tqdm

    every, layout = DRAWN_EVERY if sys.stderr.isatty() else LOGGED_EVERY, doing + " {percentage:3.0f}%"
    with tqdm(total=1.0, bar_format=layout, delay=QUIET_SECONDS, mininterval=every, miniters=0, leave=False) as bar:
        yield lambda share, name: bar.update(share - bar.n)
