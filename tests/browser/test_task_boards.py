"""A task's own board: from an upload to its row, among many other tasks, and behind a login."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from leaderboard.records import Submission
from leaderboard.stores import LocalStore
from tests.support.processes import App
from tests.support.runs import own_run

pytestmark = pytest.mark.slow
ROWS = [Submission.of(own_run("", [1] * right + [0] * (200 - right)), f"lab/{right}") for right in (190, 120, 115)]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A board of `support`, two of `sales`, and 500 of other tasks."""
    app = App(tmp_path_factory.mktemp("many"))
    others = [own_run("", [1, 0] * 10, f"task_{at}") for at in range(500)]
    others += [own_run("", [1] * size, "sales") for size in (20, 30)]
    LocalStore(app.home / "board").add([*ROWS, *(Submission.of(run, "lab/other") for run in others)])
    with app:
        yield app
    assert "Traceback" not in app.log.read_text()


@pytest.mark.parametrize("width", [1440, 390])
def test_the_six_come_first_and_any_of_500_tasks_is_found_by_typing(visit, many, width):
    user = visit(many, width=width)
    user.sees("#board", "HellaSwag")
    user["#suites summary"].click()
    user.page.get_by_label("Find a task").fill("task_499")
    expect(user["#suites li:visible"]).to_have_count(1)
    box = user["#suites li:visible"].bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= width
    user["#suites li:visible a"].click()
    user.sees("#board", "task_499: 20 questions")
    user.sees("#suites [aria-current]", "task_499")
    expect(user["#suites li:visible"]).to_have_count(0)


def test_a_tasks_board_has_ranks_plots_row_pages_comparisons_and_downloads(visit, many):
    user = visit(many, "suite=support")
    expect(user["#board tbody td:first-child"]).to_have_text(["1", "2–3", "2–3"])
    user.sees_plots(2)
    address = user.page.get_by_role("link", name="Download JSON").get_attribute("href")
    assert "support~" in address and many.get(f"/{address}").count(b'"model":"lab/') == 3
    user.follow("lab/120")
    user.sees("#model-summary", "On the board of support, it ranks 2–3 of 3.")
    user.page.locator("#neighbours").get_by_role("link", name="compare").first.click()
    user.sees("#differences", "clearly worse")
    for tab, place, words in (("Benchmarks", "#cards", "own questions"), ("Items", "#slices", "Choose a run")):
        visit(many, f"tab={tab.lower()}&suite=support").sees(place, words)


def test_a_name_that_two_boards_have_shows_neither(visit, many):
    user = visit(many, "suite=sales")
    user.sees("#board-note", "Several boards have this name")
    expect(user["#board table"]).to_have_count(0)
    user["#board-note"].get_by_role("link", name="30 questions").click()
    user.sees("#board", "sales: 30 questions")


def test_an_account_submits_a_table_and_only_it_can_change_the_row(visit, tmp_path):
    table = pd.DataFrame({"id": [f"ticket {at}" for at in range(40)], "task": "support", "correct": [1, 1, 1, 0] * 10})
    table.to_csv(tmp_path / "results.csv", index=False)
    with App(tmp_path, TINYBOARD_ACCOUNTS="ann:first,bob:second") as app:
        ann = visit(app, "tab=score", login=("ann", "first"))
        ann.drop(tmp_path / "results.csv")
        ann.sees("#preview", "support by score")
        expect(ann["#preview"]).not_to_contain_text("ticket")
        ann.submit()
        ann.follow("Find its row")
        ann.sees("#board", "by ann")
        ann.sees("#board", "questions not checked")
        assert ann.page.request.get(f"{app.url}/download/board.csv?suite=support").ok
        ann["#board a.name"].click()
        ann.sees("#model-summary", "questions not checked")
        bob = visit(app, ann.page.url.partition("?")[2], login=("bob", "second"))
        bob.sees("#model-summary", "by ann")
        expect(bob.page.get_by_text("Amend or withdraw")).to_be_hidden()
        ann.press("Amend or withdraw")
        ann.withdraw()
        ann.sees("#model-summary", "Withdrew results")
        for user in (ann, bob):
            user.leave()
