"""The other tabs open on the suite of the run that was last in view."""

import json
import re

import pytest
from playwright.sync_api import expect

from leaderboard.records import Submission
from leaderboard.stores import LocalStore
from tests.browser.conftest import chat_row
from tests.support.processes import App
from tests.support.runs import as_lists, make_submission, own_run

pytestmark = pytest.mark.slow

CHAT, SIX = chat_row(), make_submission(1, "six/model")
OWN = Submission.of(own_run("own/model", [1, 0] * 10), "own/model")


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("board"))
    LocalStore(app.home / "board").add([CHAT, SIX, OWN])
    with app:
        yield app
    assert "Traceback" not in app.log.read_text()


@pytest.mark.parametrize(
    ("link", "shown", "row"),
    [
        (f"model={CHAT.id}", "#model-summary h2", CHAT),
        (f"model={OWN.id}", "#model-summary h2", OWN),
        (f"compare={CHAT.id}", "#compare-note .message", CHAT),
        (f"tab=items&suite=chat&run={SIX.id}", "#items table", SIX),
    ],
    ids=["chat row", "task's row", "comparison", "items"],
)
def test_a_shared_row_leads_to_its_own_board(visit, board, link, shown, row):
    user = visit(board, link)
    expect(user[shown].first).to_be_visible()
    user.open_tab("Leaderboard")
    user.sees("#board tr.submitted", row.model)


def test_each_upload_leads_to_its_own_board(visit, board, tmp_path):
    user = visit(board, "tab=score")
    for number, row in enumerate([CHAT, CHAT, SIX], 1):
        (tmp_path / "scores.json").write_text(json.dumps(as_lists(row.run)))
        user.drop(tmp_path / "scores.json")
        expect(user["#result h2"]).to_have_attribute("data-run", f"upload-{number}")
        user.open_tab("Leaderboard")
        user.sees("#board tr.submitted", row.model)
        other = SIX if row is CHAT else CHAT
        user["#suites"].get_by_role("link", name=other.run.suite.title).click()
        user.sees("#board tr.submitted", other.model)
        user.open_tab("Score & submit")


def test_a_submission_leads_to_the_board_that_it_has_begun(visit, board, tmp_path):
    (tmp_path / "run.csv").write_text("id,task,score\n" + "".join(f"q{at},fresh,{at % 2}\n" for at in range(30)))
    user = visit(board, "tab=score")
    user.drop(tmp_path / "run.csv")
    user.fill({"Model name": "fresh/model"})
    user.submit()
    expect(user.page).to_have_url(re.compile("suite=fresh"))
    user.open_tab("Leaderboard")
    user.sees("#board tr.submitted", "fresh/model")
