"""What is said when the Hub fails is only what is known."""

import urllib.error

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from leaderboard.common.errors import StoreError
from leaderboard.stores.hub_calls import RetryPolicy
from tests.storing.conftest import QUICK, REPO
from tests.support.processes import App
from tests.support.runs import make_submission
from tests.support.standin_hub import APPLY_THEN_DROP, APPLY_THEN_STALL, DROP, OWNER_TOKEN, error


@pytest.mark.parametrize("fault", [APPLY_THEN_DROP, APPLY_THEN_STALL])
def test_a_commit_that_happened_without_an_answer_is_reported_as_saved(hub, replica, fault):
    store = replica(retry_policy=RetryPolicy(attempts=1, first_wait=0.001, timeout=2, deadline=30))
    store.add([])
    hub.fail_next("commit", fault)
    store.add([make_submission()])
    assert len(store.current().rows) == 1


def test_where_it_cannot_be_checked_the_outcome_is_unknown(hub, replica):
    store = replica()
    store.add([])
    hub.requests.clear()
    hub.fault = lambda route: APPLY_THEN_DROP if route == "commit" else DROP if "commit" in hub.requests else None
    with pytest.raises(StoreError, match=r"not known whether this was saved.*Trying again is safe"):
        store.add([make_submission()])
    hub.fault = lambda route: None
    store.add([make_submission()])
    assert len(replica().refresh().records) == 1


def test_our_own_exceptions_are_not_retried():
    calls = []
    with pytest.raises(KeyError):
        QUICK.call(lambda: calls.append(1) or {}["ours"])
    assert calls == [1]


def test_a_board_that_could_not_be_loaded_is_not_an_empty_one(hub, replica, tmp_path):
    replica().add([make_submission()])
    hub.fault = lambda route: error(503)
    with App(tmp_path, TINYBOARD_REPO=REPO, HF_TOKEN=OWNER_TOKEN) as app:
        with pytest.raises(AppError, match="could not be loaded"):
            Client(app.url, verbose=False, analytics_enabled=False).predict(api_name="/leaderboard")
        for name in ("board.csv", "board.json", f"report.md?runs={make_submission().id}"):
            with pytest.raises(urllib.error.HTTPError, match="503"):
                app.get(f"/download/{name}")
