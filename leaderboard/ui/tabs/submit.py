"""The form below a result: see what becomes public, and submit it."""

from typing import Any

import gradio as gr
import orjson

from estimator import BENCHMARKS, InputError, Run, TinyboardError
from leaderboard.board.view import View
from leaderboard.records.drafts import with_typed_facts
from leaderboard.records import Submission, encode
from leaderboard.ui.api import SUBMISSIONS_AT_ONCE
from leaderboard.ui.context import Context, Uploads
from leaderboard.ui.render import message, render
from leaderboard.ui.widgets import Updates, account_of, html, on


def _draft(uploads: Uploads, key: str, billions: str | None, full_percents: tuple[str | None, ...]) -> Run:
    if key not in uploads:
        raise InputError("This page no longer holds your result. Score your input again.")
    typed = {benchmark: text or "" for benchmark, text in zip(BENCHMARKS, full_percents, strict=True)}
    return with_typed_facts(uploads[key], billions or "", typed)


class SubmitForm:
    def __init__(self, context: Context, uploads: gr.State, shown: gr.State) -> None:
        self._service = context.service
        html("<h2>Submit it, if you like</h2>")
        self._name = gr.Textbox(label="Model name", placeholder="OWNER/NAME links the row to the Hub", max_lines=1)
        with gr.Accordion("Optional: size, and full scores that you measured", open=False), gr.Row():
            titles = ["Size (billions)", *(f"{benchmark.title} (%)" for benchmark in BENCHMARKS.values())]
            self._typed = [gr.Textbox(label=title, max_lines=1, min_width=130) for title in titles]
        self._preview = html(elem_id="preview")
        button = gr.Button("Submit", variant="primary")
        self._outcome = html(elem_id="outcome")
        self.outputs: list[Any] = [self._name, *self._typed, self._preview, self._outcome]

        self._inputs = [uploads, shown, self._name, *self._typed]
        on([box.change for box in (self._name, *self._typed)], self._preview_of, self._inputs, [self._preview])
        on(
            [button.click],
            self._submit,
            self._inputs,
            [self._outcome],
            trigger_mode="once",
            concurrency_limit=SUBMISSIONS_AT_ONCE,
        )

    def for_run(self, run: Run) -> Updates:
        return {self._name: run.model or ""} | dict.fromkeys([*self._typed, self._preview, self._outcome], "")

    def preview_after(self, event: Any) -> None:
        event.then(self._preview_of, self._inputs, self._preview, show_progress="hidden", api_visibility="private")

    def _preview_of(
        self, profile: gr.OAuthProfile | None, uploads: Uploads, key: str, name: str, billions: str, *full: str
    ) -> str:
        if not (name or "").strip():
            return message("hint", "Give the model a name, to see what would become public.")
        try:
            record = encode(Submission.of(_draft(uploads, key, billions, full), name, account_of(profile)))
        except InputError as error:
            return message("error", error)
        return render("preview", record=orjson.loads(record), text=record.decode(), settings=self._service.settings)

    def _submit(
        self, profile: gr.OAuthProfile | None, uploads: Uploads, key: str, name: str, billions: str, *full: str
    ) -> Any:
        yield message("hint", "Saving…")
        try:
            receipt = self._service.submit(_draft(uploads, key, billions, full), name, account_of(profile))
        except TinyboardError as error:
            yield message("error", f"{error} Your result stays on this page.")
            return
        stored = receipt.submission
        text = (
            f"Submitted {stored.model}." if receipt.is_new else f"This run of {stored.model} is on the board already."
        )
        yield message("success", text, ("Find its row", View(search=stored.model).query()))
