"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from leaderboard.reports.blocks import Block, without_empty_columns, word_columns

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
    return _table([heading, *rows], [at < labels for at in range(len(heading))])


def _table(rows: Sequence[Sequence[str]], is_left: Sequence[bool]) -> str:
    rule = ["---" if left else "--:" for left in is_left]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Lay out a table of plain text, without its empty columns."""
    filled = without_empty_columns(rows)
    return _table([list(map(text, row)) for row in filled], word_columns(filled))


def _block(block: Block) -> str:
    if block.kind == "table":
        return text_table(block.content)
    if block.kind == "item":
        (_, name), *texts = block.content
        return "\n".join([f"- **{text(name)}**", *(f"  - {label}: {text(x)}" for label, x in texts)])
    if block.kind in ("code", "figure"):  # indented, since no text can end such a block early
        # A picture is not meant for copying, so its labels can be kept from ever being read as tags.
        lines = block.content if block.kind == "code" else block.as_text.replace("<", "‹")
        return "\n".join(f"    {line}" for line in lines.splitlines())
    forms = {"verdict": "**{}**", "heading": "## {}", "subheading": "### {}", "warning": "> {}", "text": "{}"}
    return forms[block.kind].format(text(block.content))


def of_blocks(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, (_block(block) for block in blocks if block.content)))
