"""Writing to a terminal, and the exit statuses."""

import os
import shlex
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TextIO

import orjson

from estimator.messages import worded
from estimator.readers.files.sources import Progress
from leaderboard.common.display import IN_TERMINAL, SUBTASK
from leaderboard.reports.blocks import Block, Rows, without_empty_columns, word_columns

REGRESSION, REFUSED, UNAVAILABLE, UNDECIDED, INTERRUPTED = 1, 2, 3, 4, 130
QUIET_SECONDS = 1.0
# A log file gets the progress now and then; a terminal's line is redrawn.
LOGGED_EVERY, DRAWN_EVERY = 5.0, 0.1
WIDTH = 100
# The first column shrinks to this before a table is split. A name that cannot be cut to fit has a line to itself.
MIN_NAME_WIDTH = 10
# Of a question or a reply, two lines are shown: its start, and its end.
ITEM_START, ITEM_END = 60, 95
_GAP = "  "


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print text, with "?" for each control character and each letter that the terminal's encoding lacks."""
    stream = stream or sys.stdout
    printable = "".join(
        letter if letter.isprintable() or letter == "\n" else "?" for letter in worded(text, IN_TERMINAL)
    )
    encoding = stream.encoding or "utf-8"
    print(printable.encode(encoding, "replace").decode(encoding), file=stream)


def complain(text: str) -> None:
    sys.stdout.flush()  # so that one file of both streams has them in order
    say(text, sys.stderr)


def write_bytes(content: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(content)


def write_json(content: Any) -> None:
    write_bytes(orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE))


def paragraph(text: str, indent: str = "") -> str:
    """Wrap a text at spaces alone, so that paths and flags stay whole. `indent` starts every line but the first."""
    text = worded(text, IN_TERMINAL)
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def flag_words(flags: Mapping[str, Any], prefix: str = "--") -> list[str]:
    """Return flags as they are typed. One without a value is left out, and True stands for a switch."""
    words = []
    for name, value in flags.items():
        if value is not None and value is not False and value not in ([], ()):
            values = [] if value is True else value if isinstance(value, list | tuple) else [value]
            words += [prefix + name, *map(str, values)]
    return words


def command(name: str, words: Iterable[object]) -> str:
    return shlex.join(["tinyboard", name, *map(str, words)])


def _shortened(names: Sequence[str], room: int, mark: str) -> dict[str, str]:
    """Cut names that lack room: at a word of the opening that all share, or else after their organisation."""
    opening = os.path.commonprefix([name.removeprefix(mark) for name in names]) * (len({*names}) > 1)
    starts = (len(mark) + max(map(opening.rfind, breaks)) + 1 for breaks in ("-/ ", "-/ _"))
    forms = [[f"{mark}...{name[start:]}" for name in names] for start in starts if start > len(mark)]
    forms = [list(names), *forms, [mark + name.removeprefix(mark).rpartition("/")[2] for name in names]]
    fitting = (form for form in forms if max(map(len, form), default=0) <= room and len({*form}) == len({*names}))
    return dict(zip(names, next(fitting, names), strict=True))


def _lines(rows: Rows) -> Iterator[str]:
    widths, is_left = [max(map(len, column)) for column in zip(*rows, strict=True)], word_columns(rows)
    room = WIDTH - sum(len(_GAP) + width for width in widths[1:])
    subtasks = [row[0] for row in rows[1:] if row[0].startswith(SUBTASK)]
    others = [row[0] for row in rows[1:] if not row[0].startswith(SUBTASK)]
    short = _shortened(others, room, "") | _shortened(subtasks, room, SUBTASK)
    names = [rows[0][0], *(short[row[0]] for row in rows[1:])]
    widths[0] = max((len(name) for name in names if len(name) <= room), default=0)
    for name, (_, *cells) in zip(names, rows, strict=True):
        if len(name) > widths[0]:
            yield name
        laid = zip([name * (len(name) <= widths[0]), *cells], widths, is_left, strict=True)
        yield _GAP.join(cell.ljust(width) if left else cell.rjust(width) for cell, width, left in laid).rstrip()


def table(rows: Sequence[Sequence[str]]) -> str:
    """Lay rows out within WIDTH. Columns that do not fit go on in another table, and empty ones are left out."""
    names, *columns = zip(*without_empty_columns(rows), strict=True)
    parts, room = list[list[tuple[str, ...]]](), 0
    for column in columns:
        if (room := room - (width := len(_GAP) + max(map(len, column)))) < 0:
            parts.append([names])
            room = WIDTH - min(max(map(len, names)), MIN_NAME_WIDTH) - width
        parts[-1].append(column)
    every = ([list(row) for row in zip(*part, strict=True)] for part in parts or [[names]])
    return "\n\n".join(
        "\n".join(_lines([row for row in part if not at or any(row[1:])])) for at, part in enumerate(every)
    )


def _item(rows: Rows) -> str:
    lines = [f"  {rows[0][1]}"]
    for label, text in rows[1:]:
        text, start = " ".join(text.split()), f"    {label:<11}"
        if len(text) > ITEM_START + ITEM_END + 5:
            text = f"{text[:ITEM_START].rsplit(' ', 1)[0]} ... {text[-ITEM_END:].split(' ', 1)[-1]}"
        lines.append(textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * len(start)))
    return "\n".join(lines)


def show(blocks: Iterable[Block]) -> None:
    """Print blocks with an empty line between them. A command follows its advice at once, and is never wrapped."""
    written = ""
    for block in filter(lambda block: block.content, blocks):
        if block.kind == "code":
            written += "\n" + textwrap.indent(block.content, "  ")
        else:
            layout: Any = {"table": table, "item": _item}.get(block.kind, paragraph)
            written += "\n\n" + (paragraph(block.content, "  ") if block.kind == "warning" else layout(block.content))
    say(written.lstrip("\n"))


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
