"""What the board's plots and their caption claim."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

import estimator
from estimator import Answers, Details, Interval, Run
from estimator.benchmarks import DEFAULT_SUITE, builtin_suites
from leaderboard.board import csv_file
from leaderboard.board.by_size import by_size
from leaderboard.board.entry import Entry
from leaderboard.board.export import objects_of
from leaderboard.board.live import LiveBoard
from leaderboard.board.plausibility import is_plausible
from leaderboard.board.published import WELL_KNOWN, published
from leaderboard.board.view import SIZES, View
from leaderboard.common.display import reach
from leaderboard.figures import field
from leaderboard.figures.model import against_full_scores
from leaderboard.records import Submission
from leaderboard.ui.render import render
from leaderboard.ui.tabs.board import board_table
from leaderboard.ui.tabs.model import Place
from tests.app.test_board import board_of, contents, models, objects
from tests.support.deeper import deeper_run, drawn_scores
from tests.support.runs import as_file, make_run, make_submission

GPT2 = "openai-community/gpt2"


@pytest.fixture(scope="module")
def board():
    return board_of(
        make_submission(1, "lab/good", ability=1, parameters=2 * 10**9),
        make_submission(2, "lab/large", ability=3, parameters=7 * 10**9),
        make_submission(3, "lab/flagged", ability=3, parameters=10**9, chat_template=True),
        make_submission(4, "lab/model-7b", ability=3, parameters=10**6),
        make_submission(5, "lab/sizeless", ability=3),
        make_submission(6, "lab/partial", benchmarks=["arc"], parameters=10**9),
    )


def names(board, positions):
    return board.table("value").model.take(positions).tolist()


def dots_of(figure, name):
    traces = (trace for trace in figure["data"] if trace["name"].startswith(name) and trace["mode"] == "markers")
    return [dot for trace in traces for dot in zip(trace["x"], trace["y"], strict=True)]


def test_the_best_under_a_size_is_a_submission_that_nothing_casts_doubt_on(board):
    rows = by_size(board, View(size="0-3b"))
    assert names(board, [rows.best["submitted"], rows.frontier[-1]]) == ["lab/good", "lab/good"]
    assert not {"lab/flagged", "lab/model-7b"} & set(names(board, rows.frontier))
    assert names(board, rows.submitted) == ["lab/flagged", "lab/good"]
    assert (rows.without_size, rows.with_implausible_size, rows.without_score) == (1, 1, 1)
    assert set(models(board, size="0-3b")) == {"lab/good", "lab/flagged", "lab/partial"}
    assert "lab/good" not in names(board, by_size(board, View(source="published")).frontier)


@pytest.mark.parametrize("size", SIZES)
def test_a_size_filter_holds_for_every_dot_and_leaves_ticks_to_read(board, size):
    view = View(size=size)
    figure = field.score_against_size(board, view, by_size(board, view))
    sizes, axis = [x for trace in figure["data"] for x in trace["x"]], figure["layout"]["xaxis"]
    assert SIZES[size][1] <= min(sizes) <= max(sizes) < SIZES[size][2]
    assert 3 <= sum(axis["range"][0] <= np.log10(tick) <= axis["range"][1] for tick in axis["tickvals"]) <= 12


def high_scoring_run(suite, wrong=4):
    answers = {each.key: Answers.of(each, 1.0 * (np.arange(each.count) >= wrong)) for each in suite}
    return Run("lab/wonder-1.5b", answers, Details(parameters=15 * 10**8))


@pytest.mark.parametrize("suite", list(builtin_suites()), ids=lambda suite: suite.key)
def test_a_submission_with_an_outlying_score_is_tagged_and_not_the_best(suite):
    run = high_scoring_run(suite)
    board, view = LiveBoard(suite).of(contents(Submission.of(run, run.model))), View(source="submitted")
    assert "submitted" not in by_size(board, view).best and "outlying score" in board_table(board, view)
    (row,) = objects(board)
    warned = [key for key, figures in row["benchmarks"].items() if "outlying" in figures["warnings"]]
    assert warned == Entry(run).outlying != [] and row["rank_best"] == 1
    assert "outlying score" in render("result", entry=Entry(run), key="", places=[], report="", mistakes=[])


@pytest.mark.parametrize(("lead", "is_outlying"), [(0.049, False), (0.051, True)])
def test_a_submitted_score_is_outlying_where_a_published_one_would_be(lead, is_outlying):
    score = float(published(DEFAULT_SUITE).arc[list(WELL_KNOWN)].max()) + lead
    run = make_run(benchmarks=["arc"], full=score, full_source="logs")
    assert ("outlying score" in board_table(board_of(Submission.of(run, "lab/model")), View())) == is_outlying
    assert bool(Entry(run).outlying) == is_outlying


def test_a_teams_own_benchmark_may_be_easy_for_any_model(own_suite):
    suite = estimator.load_suite(own_suite)
    board = LiveBoard(suite).of(contents(Submission.of(high_scoring_run(suite, wrong=0), "lab/model")))
    assert "outlying" not in board_table(board, View(source="submitted"))


@pytest.mark.parametrize(
    ("count", "estimator_name", "is_flagged"), [(None, "value", False), (None, "tiny", True), (150, "value", True)]
)
def test_an_unusual_pattern_counts_only_against_a_score_that_rests_on_it(count, estimator_name, is_flagged):
    run = replace(deeper_run({"gsm8k": drawn_scores("gsm8k", -0.3)}, count), details=Details(parameters=10**9))
    board, view = board_of(Submission.of(run, "lab/deep")), View(estimator=estimator_name, plot="gsm8k")
    assert objects(board)[0]["benchmarks"]["gsm8k"]["warnings"] == ["unusual"]
    assert ("submitted" not in by_size(board, view).best) == is_flagged
    assert ("unusual pattern" in board_table(board, view)) == is_flagged


def test_every_plot_explains_its_hollow_dots():
    known = {"parameters": 10**9, "full": 0.5, "full_source": "typed"}
    board = board_of(
        make_submission(1, "lab/sound", **known), make_submission(2, "lab/odd", chat_template=True, **known)
    )
    view = View(source="submitted")
    for figure in (
        field.score_against_size(board, view, by_size(board, view)),
        *(draw(board, view) for draw in (field.estimate_against_full, field.scores_by_benchmark, field.leaders)),
    ):
        solid, hollow = figure["data"][-2:]
        assert (hollow["name"], hollow["marker"]["symbol"]) == ("With a warning", "circle-open")
        for trace, model in ((solid, "lab/sound"), (hollow, "lab/odd")):
            assert {text.partition(",")[0] for text in trace["text"]} == {model}
            assert len((trace.get("error_x") or trace["error_y"])["array"]) == len(trace["x"])


def test_no_published_model_with_an_outlying_score_is_the_best_for_its_size(board):
    frontier = board.table("value").take(by_size(board, View(source="published")).frontier)
    assert frontier.truthfulqa.max() < 0.71 < published(DEFAULT_SUITE).truthfulqa.max()


@pytest.mark.parametrize(
    ("name", "parameters", "is_believed"),
    [("a/llama-7b", 6.7e9, True), ("a/llama-7B", 1e6, False), ("a/8x7b", 47e9, True), ("a/7b-GPTQ", 1.1e9, False)],
)
def test_a_size_must_fit_the_name(name, parameters, is_believed):
    assert is_plausible(name, parameters) == is_believed


def test_a_wrong_published_size_is_unknown():
    table = published(DEFAULT_SUITE)
    sevens = table.parameters[table.index.str.contains(r"(?i)[-_]7b(?:$|[-_])")]
    assert sevens.min() > 1e9 and sevens.isna().any()


def test_no_dot_that_answers_the_pointer_lies_under_a_submitted_one():
    board, view = board_of(make_submission(3, GPT2, ability=-3, parameters=124 * 10**6)), View(search="gpt2")
    for figure in (
        field.score_against_size(board, view, by_size(board, view)),
        field.estimate_against_full(board, view),
    ):
        layout = figure["layout"]
        scale = np.log10 if layout["xaxis"].get("type") == "log" else float
        others = [trace for trace in figure["data"] if trace["name"] != "Submitted" and "hovertemplate" in trace]
        gaps = [
            np.hypot(
                (scale(x) - scale(at)) / np.ptp(layout["xaxis"]["range"]), (y - up) / np.ptp(layout["yaxis"]["range"])
            )
            for at, up in dots_of(figure, "Submitted")
            for trace in others
            for x, y in zip(trace["x"], trace["y"], strict=True)
        ]
        assert min(gaps) > 0.03


@pytest.mark.parametrize(
    "facts",
    [{"label": "Q2_K"}, {"step": 500}, {"details": Details(precision="4-bit")}, {"details": Details("step1000")}],
)
def test_a_variant_shows_published_scores_as_its_originals(facts):
    run = replace(make_run(), model=GPT2, **facts)
    board, entry = board_of(Submission.of(run, GPT2)), Entry(run)
    arc = objects(board)[0]["benchmarks"]["arc"]
    assert (arc["full"], arc["original_full"]) == (None, pytest.approx(0.2201))
    assert (entry.full, entry.original["arc"]) == ({}, pytest.approx(0.2201))
    assert "original 22.0" in board_table(board, View()) and "full 22.0" not in board_table(board, View())
    assert not dots_of(field.estimate_against_full(board, View()), "Submitted")
    assert [trace["name"] for trace in against_full_scores(entry)["data"]][-1] == "The original model, full score"


def test_the_model_itself_keeps_its_published_scores():
    board = board_of(Submission.of(replace(make_run(), details=Details("main", "bfloat16")), GPT2))
    assert len(dots_of(field.estimate_against_full(board, View()), "Submitted")) == 6


def test_every_empty_board_has_dots_in_both_plots(own_suite):
    for suite in (*builtin_suites(), estimator.load_suite(own_suite)):
        board, view = LiveBoard(suite).of(contents()), View()
        rows = by_size(board, view)
        assert rows.has_enough_sizes == (suite is DEFAULT_SUITE)
        assert len(dots_of(field.scores_by_benchmark(board, view), "Published")) > 100
        assert len(dots_of(field.estimate_against_full(board, view), "Left out")) > 100


def test_a_row_alone_is_not_said_to_rank(board):
    places = [Place("classic", "", board, (1, 1, 1))]
    said = render("result", entry=Entry(make_run()), key="", places=places, report="", mistakes=[])
    assert "none to rank it against" in said and "of 1 " not in said


def test_each_estimator_has_its_own_reference_dots(board):
    reference, errors = DEFAULT_SUITE.benchmarks["hellaswag"].reference, {}
    for name in board.measures:
        figure = field.estimate_against_full(board, View(estimator=name, plot="hellaswag"))
        errors[name] = np.mean([abs(y - x) for x, y in dots_of(figure, "Left out")])
        assert ("headline" in figure["data"][1]["name"]) == (name == "joint")
    assert errors["raw"] == pytest.approx(
        100 * np.abs(np.subtract(reference["raw"], reference["full"])).mean(), abs=0.3
    )
    assert errors["raw"] > 10 > 1 > errors["gpirt"]


@pytest.mark.parametrize(("value", "text"), [(0.0, "+3.0"), (1.0, "−3.0"), (0.01, "−1.0 +3.0"), (0.5, "±3.0")])
def test_a_margin_of_no_length_is_not_written(value, text):
    assert reach(Interval(value, 0.03)) == text


@pytest.mark.parametrize("estimator_name", ["value", "gpirt"])
def test_the_csv_has_the_figures_of_the_json(estimator_name, monkeypatch):
    odd = replace(make_run(1, ability=-9, parameters=10**9), label='=1+1;"é"', note="-a, b", step=20)
    board = board_of(
        Submission.of(odd, GPT2, "alice"),
        make_submission(2, GPT2, chat_template=True),
        make_submission(3, "@partial", benchmarks=["arc"], full=0.5, full_source="typed"),
        Submission.of(deeper_run({"arc": drawn_scores("arc")}), "lab/deep"),
    )
    view = View(estimator=estimator_name)
    monkeypatch.setattr(csv_file, "ROWS_AT_ONCE", 10)
    lines = csv.DictReader(io.StringIO(as_file(board, view, "csv").decode()))
    for line, row in zip(lines, objects_of(board, view, board.positions(view)), strict=True):
        assert line["model"].removeprefix("'") == row["model"]
        for key, figures in row["benchmarks"].items():
            expected = {key: figures["value"], f"{key}_low": figures["low"], f"{key}_high": figures["high"]}
            if figures["deep"]:
                expected |= {f"{key} {source} low": figures[source]["low"] for source in ("tiny", "deep")}
            assert {name: float(line[name]) for name in expected} == pytest.approx(expected)
            assert (
                line[f"{key}_full"] == "" if figures["full"] is None else float(line[f"{key}_full"]) == figures["full"]
            )
