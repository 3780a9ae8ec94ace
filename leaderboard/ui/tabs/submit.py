"""The form below a result: see what becomes public, and submit it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import gradio as gr
import orjson

from estimator import InputError, Run, TinyboardError
from leaderboard.board.view import View
from leaderboard.records import Submission, encode
from leaderboard.ui.api import SUBMISSIONS_AT_ONCE
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, refusal, render
from leaderboard.ui.tabs.facts import FactFields
from leaderboard.ui.visits import Typed, Visit
from leaderboard.ui.widgets import Updates, account_of, html, on


def _draft(visit: Visit, key: str) -> Run:
    if key not in visit.runs:
        raise InputError("This page no longer holds your result. Score your input again.")
    return visit.typed.get(key, Typed.of(visit.runs[key])).applied_to(visit.runs[key])


def _all_drafts(visit: Visit, key: str) -> list[Run]:
    """A name that was typed in place of the shown run's own is for the others too, unless they were given one."""
    shown, runs = _draft(visit, key), []
    for own in (own for own in visit.batches[key] if own in visit.runs):
        run, read = _draft(visit, own), visit.runs[own]
        takes_name = shown.model != visit.runs[key].model and run.model == read.model and read.step is not None
        takes_name |= not run.model or (run.model == read.model == visit.runs[key].model)
        renamed = replace(run, model=shown.model if takes_name else run.model)
        runs.append(replace(renamed, label=run.label or read.label))
    return runs


class SubmitForm:
    def __init__(self, context: Context) -> None:
        self._context, self._service = context, context.service
        html("<h2>Submit it, if you like</h2>")
        self.fields = FactFields(context, folded=True)
        self.preview = html(elem_id="preview")
        with gr.Row():
            one, self._all = gr.Button("Submit", variant="primary"), gr.Button(visible=False)
        self._outcome = html(elem_id="outcome")
        self.outputs: list[Any] = [self._all, self._outcome]
        inputs = [self.fields.key, self.fields.author, *self.fields.boxes]
        for button, action in ((one, self._submit_one), (self._all, self._submit_all)):
            on(
                [button.click],
                action,
                inputs,
                [self._outcome],
                trigger_mode="once",
                concurrency_limit=SUBMISSIONS_AT_ONCE,
            )

    def remember(self, visit: Visit, form: Sequence[str]) -> str:
        """Keep what is in the fields with the run that they are of, and return its key."""
        key, _, *values = form
        if key in visit.runs:
            visit.typed[key] = self.fields.typed(visit.runs[key], values)
        return key

    def showing(self, runs: int) -> Updates:
        return {self._outcome: "", self._all: gr.update(visible=runs > 1, value=f"Submit all {runs} runs")}

    def preview_of(self, visit: Visit, key: str, account: str | None, author: str) -> str:
        try:
            run = _draft(visit, key)
            if not run.model:
                return message("hint", "Give the model a name, to see what would become public.")
            record = encode(Submission.of(run, run.model, account, author=author))
        except InputError as error:
            return message("error", error)
        return render("preview", record=orjson.loads(record), text=record.decode(), settings=self._service.settings)

    def _submit_one(self, request: gr.Request, profile: gr.OAuthProfile | None, *form: str) -> Iterator[str]:
        yield from self._submit(self._context.visit(request), account_of(profile), form, every=False)

    def _submit_all(self, request: gr.Request, profile: gr.OAuthProfile | None, *form: str) -> Iterator[str]:
        yield from self._submit(self._context.visit(request), account_of(profile), form, every=True)

    def _submit(self, visit: Visit, account: str | None, form: Sequence[str], every: bool) -> Iterator[str]:
        yield message("hint", "Saving…")
        key = self.remember(visit, form)
        try:
            runs = _all_drafts(visit, key) if every else [_draft(visit, key)]
            receipts = self._service.submit_all(runs, account, form[1])
        except TinyboardError as error:
            yield refusal(error, "Submit", "Your result stays on this page.")
            return
        stored, new = receipts[0].submission, sum(receipt.is_new for receipt in receipts)
        text = f"Submitted {stored.model}." if new else f"This run of {stored.model} is on the board already."
        view = View(search=stored.model, suite=self._context.in_links(runs[0].suite))
        if every:
            text = f"Submitted {new} runs; {len(receipts) - new} were on the board already."
            view = replace(view, search="", source="submitted", sort="created")
        yield message("success", text, ("Find their rows" if every else "Find its row", view.query()))
