"""The app as a Space runs it, on the stand-in Hub. The sign-in itself is the Hub's, so its cookie is made here."""

import pytest
from playwright.sync_api import expect

from tests.support.processes import App, space_variables
from tests.support.standin_hub import OWNER_TOKEN, error

pytestmark = pytest.mark.slow


def test_signing_in_submitting_and_withdrawing(visit, hub, tmp_path):
    with App(tmp_path, **space_variables(HF_TOKEN=OWNER_TOKEN)) as space:
        guest = visit(space, "tab=score", on_space=True)
        expect(guest.page.get_by_role("button", name="Sign in with Hugging Face")).to_be_visible()
        guest.press("Load an example")
        guest.submit()
        guest.sees("#outcome", "needs a Hugging Face account")

        alice = visit(space, "tab=score", on_space=True, account="alice")
        alice.press("Load an example")
        alice.sees("#preview", "This becomes public")
        alice.sees("#preview pre", '"account":"alice"')
        hub.fail_next("commit", error(403))
        alice.submit()
        alice.sees("#outcome", "Not saved")
        alice.submit()
        alice.follow("Find its row")
        alice.sees("#board tr.submitted", "by alice")
        link = alice["#board tr.submitted a.name"].get_attribute("href")[1:]

        bob = visit(space, link, on_space=True, account="bob")
        bob.sees("#model-summary", "by alice")
        expect(bob.page.get_by_text("Amend or withdraw this row")).to_be_hidden()
        alice["#board tr.submitted a.name"].click()
        alice.press("Amend or withdraw this row")
        alice.withdraw()
        alice.sees("#model-summary", "Withdrew")
        assert sorted(path.split("/")[0] for path in hub.files("owner/board") if "/" in path) == [
            "submissions",
            "withdrawals",
        ]
        for visitor in (guest, alice, bob):
            visitor.leave()


def test_while_the_hub_is_down_the_page_says_so_and_still_scores(visit, hub, tmp_path):
    hub.fault = lambda route: error(503)
    with App(tmp_path, TINYBOARD_REPO="owner/board", HF_TOKEN=OWNER_TOKEN) as app:
        user = visit(app, "tab=score")
        user.sees("#status", "could not be loaded")
        linked = visit(app, f"model={'a' * 24}")
        linked.sees("#model-summary", "could not be loaded")
        linked.leave()
        user.press("Load an example")
        user.sees("#result", "Average")
        user.leave()


def test_a_space_without_a_dataset_says_that_nothing_persists(visit, tmp_path):
    with App(tmp_path, **space_variables(repo="")) as space:
        user = visit(space, on_space=True)
        user.sees("#status .loud", "Nothing will persist")
        user.leave()
