"""What a row says beside its figures."""

import re

import numpy as np
import pytest

from estimator import Answers, Run, load_suite
from leaderboard.board.entry import Entry
from leaderboard.board.live import LiveBoard
from leaderboard.board.view import View
from leaderboard.common.settings import Settings
from leaderboard.records import Submission
from leaderboard.ui.context import Context
from leaderboard.ui.render import render
from leaderboard.ui.tabs.board import board_table
from tests.app.test_board import contents
from tests.support.deeper import deeper_run, drawn_scores
from tests.support.runs import make_run, own_run

TWO = {key: drawn_scores(key) for key in ("arc", "gsm8k")}


def counts_in(run, estimator="value"):
    """What the run's row says of its items: under its name, and then under any scores."""
    board = LiveBoard(run.suite).of(contents(Submission.of(run, "lab/model")))
    table = board_table(board, View(estimator=estimator))
    return re.findall(r"<small[^>]*>([^<]*(?:item|question)[^<]*)</small>", table)


def page_of(run):
    return render("result", entry=Entry(run), key="", places=[], report="", mistakes=[])


def test_a_row_says_how_many_items_its_scores_rest_on():
    chat = Run("m", {each.key: Answers.of(each, np.arange(each.count) % 2.0) for each in load_suite("chat")})
    assert counts_in(make_run()) == ["100 items each"]
    assert counts_in(make_run(benchmarks=["arc"])) == ["100 items"]
    assert counts_in(chat) == ["100 to 200 items each", "100 items", "100 items", "200 items"]
    assert counts_in(deeper_run(TWO)) == ["all items"]


def test_the_count_is_that_of_the_chosen_estimator():
    run = deeper_run(TWO, 400)
    assert counts_in(run) == counts_in(run, "raw") == ["400 items each"]
    assert counts_in(run, "gpirt") == ["100 items each"]


def test_a_row_with_missing_items_does_not_claim_them():
    run = make_run()
    run.benchmarks["arc"].scores[:3] = np.nan
    assert counts_in(run) == ["up to 100 items each"]


@pytest.mark.parametrize(
    ("scores", "size", "words"),
    [
        ([1, 0] * 328, 1000, "656 of 1,000 questions, at random"),
        ([1, 0] * 500, 1000, "all 1,000 questions"),
        ([np.nan] + [1] * 39, 40, "39 of 40 questions"),
    ],
)
def test_a_row_of_a_question_file_says_which_share_of_it_counts(scores, size, words):
    context = Context.open(Settings.from_environment())
    context.service.submit(own_run("", scores, size=size), "lab/model")
    assert f">{words}<" in board_table(context.board("support"), View())


def test_a_runs_page_speaks_of_protocol_and_calibration_only_where_they_apply():
    of_questions, of_benchmarks = page_of(own_run("m", [1, 0] * 20)), page_of(make_run())
    for words in ("protocol unknown", "Calibration", "tiny"):
        assert words not in of_questions
    assert "protocol unknown" in of_benchmarks and "Calibration" in of_benchmarks and "Rests on" in of_benchmarks
