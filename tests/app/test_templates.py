"""What holds for the text of every template."""

import re

import jinja2
import pytest

from tests.support.processes import ROOT

TEMPLATES = sorted((ROOT / "leaderboard").rglob("*.html"))


def run_together(source):
    """The lines whose text touches the text before, since Jinja drops the newline after a tag such as `endif`."""
    lines, before, is_newline_dropped = [], " ", False
    for line, kind, text in jinja2.Environment(trim_blocks=True, lstrip_blocks=True).lex(source):
        if kind == "block_end" and text.startswith("%}\n"):
            is_newline_dropped = True
        elif kind == "name" and text == "macro":
            before = " "
        elif kind in ("data", "variable_begin") and text:
            if is_newline_dropped and re.match(r"\S\w|[^\s>]\{\{", before + text):
                lines.append(line)
            before, is_newline_dropped = text[-1], False
    return lines


def test_text_that_runs_together_is_found():
    assert run_together("{% if a %}Alone.{% endif %}\n  {% if b %}An average.{% endif %}") == [2]


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.name)
def test_no_text_runs_together(path):
    assert run_together(path.read_text()) == []
