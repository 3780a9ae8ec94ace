"""More options on the page."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from estimator import item_order
from tests.support.deeper import drawn_scores, flipped, start_of, write_deeper_log, write_sampled_gsm8k, write_task_log
from tests.support.processes import App

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def empty_app(tmp_path_factory):
    with App(tmp_path_factory.mktemp("deeper")) as app:
        yield app
    assert "Traceback" not in app.log.read_text()


def test_a_deeper_run_from_the_upload_to_the_board_and_a_decision(visit, empty_app, shared, tmp_path):
    scores, user = drawn_scores("arc"), visit(empty_app, "tab=score")
    learned = flipped(scores, 0.4) | dict.fromkeys(item_order("arc")[:99], 1.0)
    user.drop(*write_deeper_log(shared, tmp_path / "a", "arc", scores, "lab/whole").iterdir())
    user.sees("#result [data-benchmark=arc]", "exact")
    user.sees("#result [data-benchmark=arc]", "from full logs")
    expect(user["#closing .js-plotly-plot"]).to_be_visible()
    user.submit()
    user.sees("#outcome", "Submitted lab/whole")

    folder = write_deeper_log(shared, tmp_path / "b", "arc", start_of(learned, "arc", 400, seed=3), "lab/learned")
    user.drop(*folder.iterdir())
    user.sees("#result [data-code=not_random]", "the box Seed")
    expect(user["#closing .js-plotly-plot"]).to_be_hidden()
    user.press("More options")
    user.fill({re.compile(r"^\s*Seed"): "3"})  # its label includes the hint
    user.drop(*folder.iterdir())
    user.sees("#result [data-benchmark=arc]", "400 of 1,172")
    user.submit()
    user.sees("#outcome", "Submitted lab/learned")
    user.follow("See its answers")
    user.sees("#deeper-items", "of the 301 random items that it was asked, in the order of seed 3")
    user.follow("Next")
    user.sees("#deeper-items", "Page 2 of")

    other = visit(empty_app, "source=submitted&sort=arc")
    for text in ("overfit to the tiny items", "400 items", "exact"):
        other.sees("#board", text)
    ids = [link.get_attribute("href").removeprefix("?model=") for link in other["#board a.name"].all()]
    other = visit(empty_app, f"compare={','.join(ids)}&tolerance=2")
    other.sees("[data-gate=worse]", "rests on 400 of 1,172 questions, 301 at random")
    other.choose("Judge", "Their average")
    expect(other.page.get_by_role("link", name="Markdown")).to_have_attribute("href", re.compile("on=average"))


def test_any_task_is_scored_by_its_first_metric_or_the_one_chosen(visit, empty_app, tmp_path):
    scores, user = dict.fromkeys(item_order({"my_task": 900})[:250], 1), visit(empty_app, "tab=score")
    files = list(write_task_log(tmp_path, scores, 900, metrics=["acc", "acc_norm"]).iterdir())
    user.drop(*files)
    user.sees("#result", "100.0 by acc_norm. Choose another with the box Metric")
    user.press("More options")
    user.fill({re.compile(r"^\s*Metric"): "acc_norm"})
    user.drop(*files)
    expect(user.page.locator("#result")).not_to_contain_text("the box Metric")
    user.sees("#result [data-benchmark=my_task]", "250 of 900")
    user.open_tab("Model")
    user.sees("#model-summary", "250 of 900 questions, at random")


def test_a_sampled_run_shows_its_repeats_on_the_result_the_items_and_the_board(visit, shared, tmp_path):
    archive = shutil.make_archive(tmp_path / "seeds", "zip", write_sampled_gsm8k(shared, tmp_path / "logs", range(3)))
    with App(tmp_path) as app:
        user = visit(app, "tab=score")
        user.drop(archive)
        user.sees("#result [data-benchmark=gsm8k]", "all 1,319 questions, 3 repeats")
        expect(user["#result [data-benchmark=gsm8k]"]).not_to_contain_text(re.compile("exact|from full logs"))
        user.submit()
        user.sees("#outcome", "Submitted lab/deep")
        user.follow("See its answers")
        for table in ("#items", "#deeper-items"):
            user.sees(table, "33.3% of 3 repeats")
        reader = visit(app, "source=submitted&sort=gsm8k")
        reader.sees("#board [data-repeats]", "3 repeats")
        for visitor in (user, reader):
            visitor.leave()
