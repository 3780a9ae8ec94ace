"""The fields in which a user says what the logs do not: on the submit form, and when amending a row."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from estimator import Run
from leaderboard.ui.context import Context
from leaderboard.ui.visits import Typed
from leaderboard.ui.widgets import Updates


class FactFields:
    def __init__(self, context: Context, folded: bool) -> None:
        with gr.Row():
            self._name = gr.Textbox(
                label="Model name", placeholder="OWNER/NAME links the row to the Hub", max_lines=1, scale=2
            )
            self._label = gr.Textbox(label="Label", placeholder="Such as Q4_K_M", max_lines=1)
        with gr.Accordion("Optional: a note, the size, and full scores that you measured", open=not folded):
            with gr.Row():
                self._note = gr.Textbox(label="Note", max_lines=1, scale=3)
                self.author = gr.Textbox(label="Author", max_lines=1, visible=not context.service.settings.on_space)
            with gr.Row():
                self._size = gr.Textbox(label="Size (billions)", max_lines=1, min_width=130)
                self._full = [
                    gr.Textbox(visible=False, max_lines=1, min_width=130) for _ in range(max(map(len, context.suites)))
                ]
        # It travels with the fields, so that what is typed can never be taken for another run's.
        self.key = gr.Textbox(visible=False)
        self.boxes: list[Any] = [self._name, self._label, self._note, self._size, *self._full]

    def typed(self, run: Run, values: Sequence[str | None]) -> Typed:
        name, label, note, size, *full = (value or "" for value in values)
        return Typed(name, label, note, size, dict(zip(run.suite.benchmarks, full, strict=False)))

    def showing(self, key: str, run: Run, typed: Typed) -> Updates:
        """A box for each benchmark that the run has, unless its logs give the full score."""
        updates: Updates = dict.fromkeys(self._full, gr.update(visible=False, value=""))
        for box, benchmark in zip(self._full, run.suite, strict=False):
            answers = run.benchmarks.get(benchmark.key)
            if answers and answers.full_source != "logs":
                updates[box] = gr.update(
                    visible=True, label=f"{benchmark.title} (%)", value=typed.full.get(benchmark.key, "")
                )
        texts = {self._name: typed.name, self._label: typed.label, self._note: typed.note, self._size: typed.billions}
        return {box: dict(update) for box, update in updates.items()} | texts | {self.key: key}
