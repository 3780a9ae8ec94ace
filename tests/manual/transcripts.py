"""The `console` blocks of a page: commands after `$ `, each followed by what it prints on standard output.

A command may show no output. A line `…` after its first paragraphs, or before its last, stands for the rest.
"""

import re
from collections.abc import Callable

CUT = "…"
_BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.DOTALL | re.MULTILINE)
_STEP = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def as_shown(printed: str, shown: str) -> str:
    """Return as much of a command's output as the page shows."""
    if not shown:
        return ""
    paragraphs = re.sub(r" +$", "", printed, flags=re.MULTILINE).strip("\n").split("\n\n")
    lines, count = shown.splitlines(), shown.count("\n\n") + 1
    if count < len(paragraphs) and lines[-1] == CUT:
        return "\n\n".join(paragraphs[:count]) + f"\n{CUT}\n"
    if count < len(paragraphs) and lines[0] == CUT:
        return f"{CUT}\n" + "\n\n".join(paragraphs[-count:]) + "\n"
    return "\n\n".join(paragraphs) + "\n"


def with_outputs(page: str, run: Callable[[str], str]) -> str:
    """Run the page's commands in order, and return the page with what they printed."""

    def step(match):
        command, shown = match.groups()
        printed = run(command.replace("\\\n", ""))
        return f"$ {command}\n{as_shown(printed, shown)}"

    return _BLOCK.sub(lambda block: _STEP.sub(step, block[0]), page)
