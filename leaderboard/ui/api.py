"""The HTTP API, in plain JSON: /score, /submit and /leaderboard."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gradio as gr
from gradio.events import api  # gr.api, which Gradio does not export to type checkers

import estimator
from estimator import InputError, Run, TinyboardError
from estimator.messages import worded
from estimator.runs.report import score_report
from leaderboard.board.export import objects_of
from leaderboard.board.view import View
from leaderboard.common.deadline import one_request
from leaderboard.common.display import IN_API
from leaderboard.common.errors import STORE_ERROR_TITLE, StoreError
from leaderboard.hosting.accounts import Accounts
from leaderboard.records.drafts import renamed
from leaderboard.records.public import check_encoded_run, is_encoded_run
from leaderboard.ui import gradio_patches
from leaderboard.ui.arrivals import arrival_of
from leaderboard.ui.context import Context
from leaderboard.ui.login import account_of

ROUTES = ("score", "submit", "leaderboard")
SUBMISSIONS_AT_ONCE = 20


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except TinyboardError as error:
        title = STORE_ERROR_TITLE if isinstance(error, StoreError) else "Error"
        raise gr.Error(worded(error, IN_API), title=title, print_exception=False) from None


def _runs(context: Context, data: Any, benchmark: str | None, suite: str | None, **choices: Any) -> list[Run]:
    """Read the runs in a request's data. A string is content, never a path."""
    chosen = context.live(suite).suite if suite else None
    suites = [chosen] if chosen and chosen.benchmarks else context.suites
    if is_encoded_run(data):
        check_encoded_run(data, "data")  # the schema's messages say most about a record that is wrong
    return estimator.read_data(data, benchmark, name="data", suite=suites, **choices)


def _count(value: Any, name: str) -> int:
    if type(value) is not int or value < 0:
        raise InputError(f"`{name}` must be a whole number from 0 up.")
    return value


def add_api(page: gr.Blocks, context: Context) -> None:
    accounts, settings = Accounts(), context.service.settings

    def score(
        data: dict | list | str,  # type: ignore[type-arg]
        benchmark: str | None = None,
        suite: str | None = None,
        seed: int | None = None,
        metric: str | None = None,
        task: str | None = None,
        id_column: str | None = None,
    ) -> dict:  # type: ignore[type-arg]
        """Estimate full scores from a list of item scores, such lists by benchmark, or a log's or table's text."""
        with _refusing():
            runs = _runs(context, data, benchmark, suite, seed=seed or 0, metric=metric, task=task, id_column=id_column)
            return score_report(runs, option_names=IN_API)

    def submit(
        data: dict | list | str,  # type: ignore[type-arg]
        model: str | None = None,
        benchmark: str | None = None,
        suite: str | None = None,
        label: str | None = None,
        note: str | None = None,
        seed: int | None = None,
        metric: str | None = None,
        task: str | None = None,
        id_column: str | None = None,
        token: gr.OAuthToken | None = None,
        request: gr.Request | None = None,
    ) -> dict:  # type: ignore[type-arg]
        """Add one run to the board; of several, `label` picks one. On a Space, pass your Hub token as oauth_token."""
        with _refusing(), one_request(arrival_of(request)):
            account = (
                accounts.name_of(token.token) if token and settings.on_space else account_of(settings, request, None)
            )
            runs = _runs(context, data, benchmark, suite, seed=seed or 0, metric=metric, task=task, id_column=id_column)
            run, *others = [run for run in runs if run.label == label] or runs
            if others:
                labels = "; ".join(candidate.name for candidate in runs[:10])
                raise InputError(f"data: holds {len(runs)} runs ({labels}). Submit one at a time, picked by `label`.")
            # A label that only picks a run by its name is not one to store.
            named = renamed(run, model)
            run = replace(named, label=label if label and label != run.label else named.label, note=note or run.note)
            author = data.get("author") if isinstance(data, dict) and is_encoded_run(data) else None
            return context.service.submit(run, run.model, account, author).to_dict()

    def leaderboard(
        search: str = "",
        estimator: str = "value",
        source: str = "submitted",
        limit: int | None = None,
        offset: int = 0,
        suite: str | None = None,
        size: str | None = None,
    ) -> list:  # type: ignore[type-arg]
        """Return the board's rows, best first."""
        with _refusing():
            context.service.wait_for_loading()
            board = context.board(suite)
            asked = {"search": search, "estimator": estimator, "source": source, "size": size}
            view = View.parse(asked, board.measures, board.suite)
            positions = board.positions(view)[_count(offset, "offset") :]
            return list(objects_of(board, view, positions if limit is None else positions[: _count(limit, "limit")]))

    api(score, api_name="score")
    api(submit, api_name="submit", concurrency_limit=SUBMISSIONS_AT_ONCE)
    api(leaderboard, api_name="leaderboard")
    gradio_patches.fill_in_defaults(page, ROUTES)
