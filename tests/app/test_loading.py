"""A start without a cache."""

import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from leaderboard.board.view import View
from leaderboard.common.errors import LoadingError
from leaderboard.common.settings import Settings
from leaderboard.hosting import service as hosting
from leaderboard.stores import layout
from leaderboard.ui.arrivals import reusing_board
from leaderboard.ui.context import Context
from leaderboard.ui.page import status
from tests.app.test_board import objects
from tests.support.runs import make_run


@pytest.fixture
def service():
    return hosting.Service(Settings.from_environment())


def test_each_record_is_decoded_once(service, monkeypatch):
    service.submit_all([make_run(seed) for seed in range(7)])
    decoded, decode = [], layout.decode
    monkeypatch.setattr(layout, "decode", lambda line, where: decoded.append(where) or decode(line, where))
    assert len(Context.open(service.settings).board().select(View(source="submitted"))) == len(decoded) == 7


def test_rows_that_were_scored_while_reading_follow_amendments_and_withdrawals(service):
    kept, amended, withdrawn = (receipt.submission for receipt in service.submit_all(list(map(make_run, range(3)))))
    service.amend(amended.id, replace(amended.run, model="lab/renamed"))
    service.withdraw(withdrawn.id)
    rows = objects(Context.open(service.settings).board())
    assert {row["model"] for row in rows} == {kept.model, "lab/renamed"} and len(rows) == 2


def test_until_the_rows_have_loaded_the_board_is_never_taken_for_empty(service, monkeypatch):
    service.submit(make_run(), "lab/first")
    context = Context.unloaded(service.settings)
    assert "rows are loading" in status(context) and "unavailable" not in status(context)
    with pytest.raises(LoadingError):
        context.board()
    with monkeypatch.context() as patch, pytest.raises(LoadingError, match="Nothing was stored"):
        patch.setattr(hosting, "WRITE_PATIENCE_SECONDS", 0)
        context.service.submit(make_run(1), "lab/refused")

    loading = threading.Timer(0.1, context.load)
    loading.start()
    context.service.submit(make_run(2), "lab/patient")
    loading.join()
    assert {row["model"] for row in objects(context.board())} == {"lab/first", "lab/patient"}
    assert "loading" not in status(context)


def test_a_waiting_request_shares_a_board_that_was_read_after_it_arrived_and_no_other(service):
    def rows_for(arrived):
        with reusing_board(SimpleNamespace(state=SimpleNamespace(arrived=arrived))):
            return len(context.board().submissions)

    context, early = Context.open(service.settings), time.monotonic()
    assert len(context.board().submissions) == 0
    context.service.submit(make_run(), "lab/new")
    assert [rows_for(early), rows_for(time.monotonic()), rows_for(early)] == [0, 1, 1]
