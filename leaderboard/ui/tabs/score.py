"""Score an upload or pasted scores."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
import orjson

import estimator
from estimator import Run, TinyboardError
from estimator.resources import DATA
from leaderboard.board.entry import Entry
from leaderboard.records.drafts import combined
from leaderboard.figures.model import against_full_scores
from leaderboard.public_run import decode_run
from leaderboard.ui.context import UPLOAD, Context, Uploads, label
from leaderboard.ui.render import message, render
from leaderboard.ui.tabs.submit import SubmitForm
from leaderboard.ui.widgets import BENCHMARK_CHOICES, Updates, html, on, plot

DETECT = "detect"
EARLIER_UPLOADS = 20
READS_AT_ONCE = 4
_PROGRESS = gr.Progress()


def example_run() -> Run:
    return decode_run(orjson.loads((DATA / "example.json").read_bytes()), "example.json")


def _with_runs(uploads: Uploads, runs: list[Run]) -> tuple[Uploads, str]:
    """The uploads with `runs` added, and the key of the first of them."""
    last = max((int(key.removeprefix(UPLOAD)) for key in uploads), default=0)
    added = {f"{UPLOAD}{number}": run for number, run in enumerate(runs, last + 1)}
    return dict(list(uploads.items())[-EARLIER_UPLOADS:]) | added, next(iter(added))


def _interleaves(entry: Entry) -> dict[str, int]:
    return {key: estimate.interleave for key, estimate in entry.estimates.items() if estimate.interleave}


class ScoreTab:
    def __init__(self, context: Context, uploads: gr.State) -> None:
        self._context, self._uploads = context, uploads
        self._shown = gr.State(None)  # kept on the server, so that Submit takes the very run that was rendered
        html(render("score_intro"))
        with gr.Row(equal_height=True):
            self._files = gr.File(label="Logs, archives or score files", file_count="multiple", height=190)
            with gr.Column(min_width=300):
                text = gr.Textbox(label="Or paste 100 scores", placeholder="[1, 0, 1, 1, …]", lines=3, max_lines=3)
                choices = [("Detect from the input", DETECT), *BENCHMARK_CHOICES]
                benchmark = gr.Dropdown(choices, value=DETECT, label="Benchmark", filterable=False)
        with gr.Row():
            self._folder = gr.UploadButton("Choose a folder", file_count="directory", min_width=200)
            example = gr.Button("Load an example", min_width=200)
            score = gr.Button("Score the pasted text", variant="primary")
        self._note = html(elem_id="score-note")
        with gr.Column(visible=False) as self._choosing:
            self._chosen = gr.Dropdown([], label="Run", interactive=True, filterable=False)
            adding = gr.Checkbox(label="Add my next input to this run: it is the same model")
        with gr.Column(visible=False) as self._result:
            self._table = html(elem_id="result")
            self._reorder = gr.Button(visible=False)
            self._figure = plot()
            self._form = SubmitForm(context, uploads, self._shown)

        state = [uploads, self._shown]
        outputs = [*state, self._note, self._choosing, self._chosen, self._result, self._table, self._reorder]
        outputs += [self._figure, *self._form.outputs]
        reading = {"show_progress": "full", "show_progress_on": self._files, "concurrency_limit": READS_AT_ONCE}
        sources = (self._files, self._folder)
        for event in (
            *(
                on([box.upload], self._read_files, [box, benchmark, adding, *state], [*outputs, *sources], **reading)
                for box in sources
            ),
            on([score.click], self._read_text, [text, benchmark, adding, *state], outputs),
            on([example.click], self._load_example, [uploads], outputs),
            on([self._chosen.input], self._show, [uploads, self._chosen], outputs),
            on([self._reorder.click], self._undo_interleave, state, outputs),
        ):
            self._form.preview_after(event)

    def _read_files(
        self,
        paths: list[str] | None,
        benchmark: str,
        adding: bool,
        uploads: Uploads,
        key: str | None,
        progress: gr.Progress = _PROGRESS,
    ) -> Updates:
        files = paths or []

        def read() -> list[Run]:
            with self._context.files.using(files):
                return estimator.read(
                    files,
                    None if benchmark == DETECT else benchmark,
                    names=[Path(file).name for file in files],
                    progress=lambda share, name: progress(share, "Reading"),
                )

        return self._score(read, uploads, key if adding else None) | {self._files: None, self._folder: None}

    def _read_text(self, text: str, benchmark: str, adding: bool, uploads: Uploads, key: str | None) -> Updates:
        if not (text or "").strip():
            return {self._note: message("error", "The text box is empty. Paste 100 scores, or drop a file.")}
        chosen = None if benchmark == DETECT else benchmark
        return self._score(lambda: estimator.read_text(text, chosen), uploads, key if adding else None)

    def _load_example(self, uploads: Uploads) -> Updates:
        return self._score(lambda: [example_run()], uploads, None)

    def _score(self, read: Callable[[], list[Run]], uploads: Uploads, extended: str | None) -> Updates:
        """After a refusal no earlier result stays in view, where it could pass for the new one; the list keeps it."""
        note = ""
        try:
            runs = read()
            if extended and extended in uploads and len(runs) == 1:
                uploads, key = {**uploads, extended: combined(uploads[extended], runs[0])}, extended
            else:
                uploads, key = _with_runs(uploads, runs)
        except TinyboardError as error:
            return self._show(uploads, extended) | {self._note: message("error", error)}
        if len(runs) > 1:
            note = message("hint", f"The input holds {len(runs)} separate runs. Choose among them under Run.")
        return self._show(uploads, key) | {self._note: note}

    def _undo_interleave(self, uploads: Uploads, key: str) -> Updates:
        if key not in uploads:
            return self._show(uploads, None)
        run = uploads[key]
        for benchmark, processes in _interleaves(Entry(run)).items():
            run = run.undo_interleave(processes, [benchmark])
        note = message("success", "Reordered. The scores as you gave them are still there, under Run.")
        return self._show(*_with_runs(uploads, [run])) | {self._note: note}

    def _show(self, uploads: Uploads, key: str | None) -> Updates:
        entry = Entry(uploads[key]) if key and key in uploads else None
        choices = [(label(name, Entry(run)), name) for name, run in uploads.items()]
        updates: dict[Any, Any] = {
            self._uploads: uploads,
            self._shown: key if entry else None,
            self._note: "",
            self._choosing: gr.update(visible=bool(uploads)),
            self._chosen: gr.update(choices=choices, value=key if entry else None),
            self._result: gr.update(visible=entry is not None),
        }
        if entry is None:
            return updates | {self._table: ""}
        processes = " and ".join(map(str, sorted(set(_interleaves(entry).values()))))
        return updates | {
            self._table: render("result", entry=entry, key=key),
            self._reorder: gr.update(visible=bool(processes), value=f"Undo the {processes}-process interleave"),
            self._figure: against_full_scores(entry),
            **self._form.for_run(entry.run),
        }
