"""Figures are plain dictionaries, so Plotly checks them here in place of for each visitor."""

from dataclasses import replace

import orjson
import plotly.graph_objects as go
import pytest

import estimator
from estimator.benchmarks import DEFAULT_SUITE
from leaderboard.board.by_size import by_size
from leaderboard.board.entry import Entry
from leaderboard.board.live import LiveBoard
from leaderboard.board.view import View
from leaderboard.figures import calibration, comparison, field, model, runs
from leaderboard.records import Submission
from tests.app.test_board import contents
from tests.support.runs import make_run


@pytest.mark.parametrize("steps", [(None, None), (500, 1000)])
def test_every_figure_is_valid_plotly_and_plain_json(steps):
    made = [make_run(seed, parameters=10**9, full=0.5, full_source="typed") for seed in range(2)]
    made = [replace(run, step=step) for run, step in zip(made, steps, strict=True)]
    rows = [Submission.of(run, "lab/model") for run in made]
    board, entries = LiveBoard(DEFAULT_SUITE).of(contents(*rows)), dict(zip("AB", map(Entry, made), strict=True))
    figures = [
        calibration.estimate_against_truth("arc"),
        calibration.response_curve("arc", 0, made[0].benchmarks["arc"]),
        *(draw(entries) for draw in (comparison.grouped_bars, comparison.radar)),
        *(draw(board, View()) for draw in (field.scores_by_benchmark, field.estimate_against_full)),
        field.score_against_size(board, View(), by_size(board, View())),
        *(
            draw(entries["A"])
            for draw in (model.against_full_scores, model.in_distributions, model.answers_by_difficulty)
        ),
        runs.over_steps(estimator.tabulate(made)),
        runs.history(board.runs_of(rows[0]), "average", "Average", rows[0].id),
    ]
    for figure in figures:
        assert len(go.Figure(orjson.loads(orjson.dumps(figure))).data) == len(figure["data"]) > 0
        assert figure["layout"]["title"]["text"]


def test_every_answer_is_drawn():
    strips = model.answers_by_difficulty(Entry(make_run()))["data"]
    assert sum(score is not None for strip in strips for score in strip["z"][0]) == 600
