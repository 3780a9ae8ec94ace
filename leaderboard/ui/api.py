"""The HTTP API, in plain JSON: /score, /submit and /leaderboard."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr
from gradio.events import api

import estimator
from estimator import InputError, Run, TinyboardError
from leaderboard.hosting.accounts import Accounts
from leaderboard.board.export import as_objects
from leaderboard.board.view import View
from leaderboard.public_run import decode_run, is_encoded_run
from leaderboard.reports import score_report
from leaderboard.ui.context import Context

ROUTES = ("score", "submit", "leaderboard")
SUBMISSIONS_AT_ONCE = 20


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except TinyboardError as error:
        raise gr.Error(str(error), print_exception=False) from None


def _runs(data: Any, benchmark: str | None) -> list[Run]:
    """A string is content, never a path."""
    return [decode_run(data, "data")] if is_encoded_run(data) else estimator.read_data(data, benchmark, name="data")


def _count(value: Any, name: str) -> int:
    if type(value) is not int or value < 0:
        raise InputError(f"`{name}` must be a whole number from 0 up.")
    return value


def add_api(context: Context) -> None:
    accounts = Accounts()

    def score(data: dict | list | str, benchmark: str | None = None) -> dict:  # type: ignore[type-arg]
        """Estimate full scores from 100 item scores, from such lists by benchmark, or from a log's text."""
        with _refusing():
            return score_report(_runs(data, benchmark))

    def submit(
        data: dict | list | str,  # type: ignore[type-arg]
        model: str | None = None,
        benchmark: str | None = None,
        token: gr.OAuthToken | None = None,
    ) -> dict:  # type: ignore[type-arg]
        """Add one run to the board. On a Space, pass your Hub token to the client as oauth_token."""
        with _refusing():
            account = accounts.name_of(token.token) if token and context.service.settings.on_space else None
            run, *others = _runs(data, benchmark)
            if others:
                raise InputError(f"data: holds {1 + len(others)} runs. Submit one at a time.")
            return context.service.submit(run, model or run.model, account).to_dict()

    def leaderboard(
        search: str = "",
        estimator: str = "value",
        source: str = "submitted",
        limit: int | None = None,
        offset: int = 0,
    ) -> list:  # type: ignore[type-arg]
        """The board's rows, best first."""
        with _refusing():
            board = context.board()
            view = View.parse({"search": search, "estimator": estimator, "source": source}, board.measures)
            rows = board.select(view).iloc[_count(offset, "offset") :]
            return as_objects(board, rows if limit is None else rows.iloc[: _count(limit, "limit")], view.estimator)

    api(score, api_name="score")
    api(submit, api_name="submit", concurrency_limit=SUBMISSIONS_AT_ONCE)
    api(leaderboard, api_name="leaderboard")
