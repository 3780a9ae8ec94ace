"""Amending and withdrawing when signed in, on a Space whose board is on the stand-in Hub."""

import pytest
from playwright.sync_api import expect

from leaderboard.stores.hub import HubStore
from tests.support.processes import App, space_variables
from tests.support.runs import make_submission
from tests.support.standin_hub import OWNER_TOKEN, error, rate_limited

pytestmark = pytest.mark.slow

REPO = "owner/board"
ROW = make_submission(1, "lab/model", "alice", parameters=7 * 10**9)
# It ends the retries at once, where errors would take most of a minute.
DOWN = rate_limited(600)


@pytest.fixture
def dataset(hub, tmp_path):
    """Reads the dataset's rows."""
    store = HubStore(REPO, OWNER_TOKEN, tmp_path / "reader")
    store.add([ROW])
    return lambda: list(store.refresh().rows.values())


@pytest.fixture
def form(visit, dataset, tmp_path):
    """Opens the row's form as an account."""
    visitors = []

    def open_form(account):
        visitors.append(visit(space, f"model={ROW.id}", on_space=True, account=account))
        visitors[-1].press("Amend or withdraw")
        return visitors[-1]

    with App(tmp_path, **space_variables(HF_TOKEN=OWNER_TOKEN, TINYBOARD_ADMINS="root")) as space:
        yield open_form
        for visitor in visitors:
            visitor.leave()


def save(user, fields, outcome):
    user.fill(fields)
    user.press("Save changes")
    user.sees("#amended", outcome)


def test_two_open_forms_merge_their_changes_and_refuse_a_conflict(form, dataset):
    alice, admin, stale = form("alice"), form("root"), form("alice")
    save(admin, {"Note": "Not reproducible."}, "Saved its note")
    expect(alice.field("Size (billions)")).to_have_value("7")
    save(alice, {"Label": "Q4", "Size (billions)": ""}, "Saved its label and size")
    (row,) = dataset()
    assert (row.account, row.run.note, row.run.label) == ("alice", "Not reproducible.", "Q4")
    assert row.run.details.parameters is None
    expect(alice["#model-summary .amendments li"]).to_contain_text(["by alice", "by root"])
    expect(alice["#model-summary .amendments li"]).to_contain_text(["label and size", "note"])
    for user in (admin, alice):  # the owner's later change leaves the admin's note in place
        user.sees("#model-summary", "Self-reported by alice, amended by root")

    save(stale, {"Label": "Q8"}, "its label is now “Q4”")
    assert dataset()[0].id == row.id
    save(stale, {}, "Saved its label")
    assert (dataset()[0].run.label, dataset()[0].run.note) == ("Q8", "Not reproducible.")


def test_a_reload_keeps_what_was_typed(form, dataset):
    alice = form("alice")
    alice.fill({"Note": "Half-typed"})
    alice.page.reload()
    alice.sees("#amended", "is not on the board yet")
    expect(alice.field("Note")).to_have_value("Half-typed")
    save(alice, {}, "Saved its note")
    assert dataset()[0].run.note == "Half-typed"


def test_withdrawing_asks_first_and_shows_progress(form, dataset, hub):
    alice = form("alice")
    expect(alice.button("Withdraw")).to_be_visible()
    expect(alice.button("Yes, withdraw it")).to_be_hidden()
    alice.button("Withdraw").click()
    alice.button("Keep it").click()
    expect(alice.button("Yes, withdraw it")).to_be_hidden()
    assert len(dataset()) == 1
    with hub.lock:  # the Hub is slow
        alice.withdraw()
        alice.sees("#amended", "Withdrawing…")
    alice.sees("#model-summary", "Withdrew lab/model")
    assert dataset() == []


def test_a_second_withdrawal_after_an_outage_says_that_it_worked(form, dataset, hub):
    alice = form("alice")
    hub.fail_after_commit(then=DOWN)
    alice.withdraw()
    alice.sees("#amended", "not known whether this was saved")
    alice.button("Withdraw").click()
    with hub.lock:  # so that the app cannot find out before the second press
        hub.recover()
        alice.button("Yes, withdraw it").click()
        alice.sees("#amended", "Withdrawing…")
    alice.sees("#model-summary", "Withdrew lab/model")
    expect(alice[".message.error:visible"]).to_have_count(0)
    assert dataset() == []


def test_an_amendment_in_doubt_is_followed_until_it_has_ended(form, dataset, hub):
    alice = form("alice")
    hub.fail_after_commit(then=DOWN)
    save(alice, {"Note": "Private."}, "not known whether this was saved")
    alice.sees("#status", "The Hub is unavailable")
    save(alice, {"Note": ""}, "not known whether an earlier change")
    hub.recover()
    alice.sees("#status", "your amendment of lab/model: it was saved")
    alice.sees("#amended", "was not saved")
    assert dataset()[0].run.note == "Private."
    save(alice, {}, "Saved its note")
    assert dataset()[0].run.note is None


def test_a_submission_and_a_withdrawal_in_doubt(form, dataset, hub):
    alice = form("alice")
    alice.open_tab("Score & submit")
    alice.press("Load an example")
    hub.fail_after_commit(then=DOWN)
    alice.submit()
    alice.sees("#outcome", "not known whether this was saved")
    alice.sees("#status", "not known yet how your submission")
    # 700 s in place of 600, so that the answer to the second press can be told from the first.
    hub.fault = lambda route: rate_limited(700)
    alice.submit()
    alice.sees("#outcome", "not known whether this was saved: the Hub's rate limit is reached for the next 700 s")
    alice.sees("#status", "not known yet how your submission")
    hub.recover()
    alice.sees("#outcome", "Submitted HuggingFaceTB/SmolLM2-360M")
    assert len(dataset()) == 2

    alice.follow("Find its row")
    expect(alice["#board tr.submitted"]).to_have_count(1)
    alice["#board tr.submitted a.name"].click()
    alice.sees("#model-summary", "SmolLM2")
    if alice.button("Withdraw").is_hidden():  # Gradio 6.17 leaves the form open from the last row
        alice.press("Amend or withdraw")
    hub.fail_after_commit(error(500), then=DOWN)
    alice.withdraw()
    alice.sees("#amended", "not known whether this was saved")
    alice.open_tab("Score & submit")
    alice.submit()
    alice.sees("#outcome", "not known whether an earlier change")
    hub.recover()
    alice.sees("#status", "your withdrawal of HuggingFaceTB/SmolLM2-360M was not saved")
    assert len(dataset()) == 2
