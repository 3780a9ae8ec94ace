"""The fields in which a user says what the logs do not: on the submit form, and when amending a row."""

from collections.abc import Mapping, Sequence
from typing import Any

import gradio as gr

from estimator import Run
from leaderboard.ui.context import Context
from leaderboard.ui.typed import Typed
from leaderboard.ui.widgets import Updates


class FactFields:
    def __init__(self, context: Context, form: str, folded: bool) -> None:
        def box(name: str, **options: Any) -> gr.Textbox:
            # By these ids, links.js keeps what is typed across a reload.
            return gr.Textbox(elem_id=f"typed-{form}-{name}", max_lines=1, **options)

        with gr.Row():
            name = box("name", label="Model name", placeholder="OWNER/NAME links the row to the Hub", scale=2)
            label = box("label", label="Label", placeholder="Such as Q4_K_M")
        with gr.Accordion("Optional: a note, the size, and full scores that you measured", open=not folded):
            with gr.Row():
                note = box("note", label="Note", scale=3)
                author = box("author", label="Author", visible=not context.service.settings.needs_account)
            with gr.Row():
                size = box("size", label="Size (billions)", placeholder="7, or 360M", min_width=130)
                most = max(map(len, context.suites))
                self._full = [box(f"full-{number}", visible=False, min_width=130) for number in range(most)]
        self._boxes = [name, label, note, author, size, *self._full]
        # The key travels with the fields, so that what is typed can never be taken for another run's. Gradio fills
        # them one by one and reports each change, so the key is set first and again last.
        self.key, self._key_again = gr.Textbox(visible=False), gr.Textbox(visible=False)
        self.components: list[Any] = [self.key, *self._boxes, self._key_again]

    def key_of(self, form: Sequence[str | None]) -> str:
        """Return the key of the run that the values of `components` are of. Empty while they are being replaced."""
        return (form[0] or "") if form[0] == form[-1] else ""

    def typed(self, run: Run, form: Sequence[str | None]) -> Typed:
        """Read the values of `components`."""
        name, label, note, author, size, *full = (value or "" for value in form[1:-1])
        by_benchmark = zip(run.suite.benchmarks, full, strict=False)
        return Typed(name, label, note, author, size, {key: text for key, text in by_benchmark if _has_box(run, key)})

    def restored(self, run: Run, typed: Typed, by_id: Mapping[str, str]) -> Typed:
        """Return `typed` with what the browser kept, since the last keys may never have reached the server."""
        kept = zip(self._boxes, _values(run, typed), strict=False)
        return self.typed(run, [None, *(str(by_id.get(str(box.elem_id), value)) for box, value in kept), None])

    def showing(self, key: str, run: Run, typed: Typed) -> Updates:
        updates: Updates = {box: gr.update(visible=False, value="") for box in self._full}
        for box, value in zip(self._boxes, _values(run, typed), strict=False):
            updates[box] = gr.update(value=value)
        for box, benchmark in zip(self._full, run.suite, strict=False):
            updates[box] |= {"visible": _has_box(run, benchmark.key), "label": f"{benchmark.title} (%)"}
        return updates | {self.key: key, self._key_again: key}


def _has_box(run: Run, key: str) -> bool:
    """Return whether a full score can be typed: the run has the benchmark, and its logs do not give one."""
    return key in run.benchmarks and run.benchmarks[key].full_source != "logs"


def _values(run: Run, typed: Typed) -> list[str]:
    full = (typed.full.get(key, "") if _has_box(run, key) else "" for key in run.suite.benchmarks)
    return [typed.name, typed.label, typed.note, typed.author, typed.billions, *full]
