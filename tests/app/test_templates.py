"""What holds for the text of every template."""

import re

import jinja2
import pytest

from leaderboard.board.view import View
from leaderboard.common.settings import Settings
from leaderboard.ui.context import Context
from leaderboard.ui.render import render
from leaderboard.ui.tabs.board import board_table
from tests.support.processes import ROOT
from tests.support.runs import own_run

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


def test_one_of_anything_is_counted_in_the_singular():
    context = Context.open(Settings.from_environment())
    context.service.submit(own_run("", [1]), "lab/model")
    listed = render("task_list", boards=context.directory().boards.values(), unlisted=1)
    assert "1 question, by contains, 1 row" in listed and "1 smaller board is not listed" in listed
    assert re.findall(r"\b1 (questions?|items?)", board_table(context.board("support"), View())) == ["question"] * 2
