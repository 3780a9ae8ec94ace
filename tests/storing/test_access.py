from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from estimator import InputError
from leaderboard.common.errors import RefusedError, StoreError
from leaderboard.common.settings import Settings
from leaderboard.hosting.accounts import Accounts
from leaderboard.hosting.service import Service
from tests.storing.conftest import QUICK
from tests.support.runs import make_run, make_submission
from tests.support.standin_hub import USER_TOKENS, error

RUN = make_run()


@pytest.fixture
def space(home):
    return Service(Settings(home, on_space=True, admins=frozenset({"root"}), submissions_per_hour=3))


def test_a_local_board_needs_no_account(home):
    service = Service(Settings(home))
    receipt = service.submit(RUN, "model")
    assert (receipt.is_new, service.submit(RUN, "model").is_new) == (True, False)
    service.withdraw(receipt.submission.id)
    assert not service.store.current().rows


def test_a_space_needs_an_account(space):
    with pytest.raises(RefusedError, match="Sign in"):
        space.submit(RUN, "model")
    assert not space.store.refresh().records


def test_nobody_replaces_or_withdraws_anothers_row(space):
    alices, bobs = (space.submit(RUN, "model", account).submission for account in ("alice", "bob"))
    assert len(space.store.current().rows) == 2
    for stranger in ("bob", None):
        with pytest.raises(RefusedError):
            space.withdraw(alices.id, stranger)
    space.withdraw(alices.id, "alice")
    space.withdraw(bobs.id, "Root")
    assert (len(space.store.current().rows), len(space.store.current().records)) == (0, 4)


def test_a_withdrawn_run_can_return_unless_an_admin_withdrew_it(space):
    space.withdraw(space.submit(RUN, "model", "alice").submission.id, "alice")
    again = space.submit(RUN, "model", "alice")
    assert list(space.store.current().rows) == [again.submission.id]
    space.withdraw(again.submission.id, "root")
    with pytest.raises(RefusedError, match="admin withdrew"):
        space.submit(RUN, "model", "alice")


def test_the_rate_limit_holds_at_once_and_across_restarts(space):
    old = make_submission(99, account="alice")
    space.store.add([replace(old, created=old.created - timedelta(minutes=61))])
    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(space.submit, RUN, f"model-{number}", "alice") for number in range(8)]
    saved = [attempt.result().submission for attempt in tries if not attempt.exception()]
    assert len(saved) == 3
    restarted = Service(space.settings)
    with pytest.raises(RefusedError, match=r"3 submissions an hour. Try again in (59|60) min"):
        restarted.submit(RUN, "another", "alice")
    assert not restarted.submit(RUN, saved[0].model, "alice").is_new
    assert restarted.submit(RUN, "another", "bob").is_new


def test_a_token_is_asked_about_once(hub):
    accounts = Accounts(QUICK)
    assert [accounts.name_of(USER_TOKENS["alice"]) for _ in range(3)] == ["alice"] * 3
    for token in ("hf_wrong", "hf_wrong", "with\nnewline"):
        with pytest.raises(RefusedError, match="does not accept"):
            accounts.name_of(token)
    assert hub.requests == ["whoami"] * 2


def test_an_outage_is_not_remembered_as_a_bad_token(hub):
    accounts = Accounts(QUICK)
    hub.fail_next("whoami", *[error(500)] * QUICK.attempts)
    with pytest.raises(StoreError, match="could not be checked"):
        accounts.name_of(USER_TOKENS["bob"])
    assert accounts.name_of(USER_TOKENS["bob"]) == "bob"


@pytest.mark.parametrize(("name", "value"), [("TINYBOARD_REPO", "../up"), ("TINYBOARD_RATE_LIMIT", "many")])
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name):
        Settings.from_environment()


def test_settings_do_not_show_the_token(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert "hf_secret" not in repr(Settings.from_environment())
