"""A model's page."""

from typing import Any

import gradio as gr

from estimator import TinyboardError
from estimator.benchmarks.calibration import embedded
from leaderboard.board.entry import Entry
from leaderboard.board.export import plain_rows
from leaderboard.board.published import distribution, share_below
from leaderboard.common.display import AVERAGE, COLUMNS, bounds, percent, titles_by_warning
from leaderboard.figures import model as figures
from leaderboard.ui.context import Context, Uploads
from leaderboard.ui.render import message, render
from leaderboard.ui.widgets import Query, RunPicker, Updates, account_of, html, on, plot


def model_card_snippet(entry: Entry, link: str | None) -> str:
    """It holds no text of the user's, so nothing in it needs escaping."""
    rows = (f"| {COLUMNS[key]} | {percent(score.value)} | {bounds(score)} |" for key, score in entry.intervals.items())
    notes = (f"- {titles}: {warning.message}" for warning, titles in titles_by_warning(entry.estimates).items())
    tool = f"[tinyboard]({link})" if link else "tinyboard"
    parts = [
        "## Estimated benchmark scores",
        "\n".join(["| Benchmark | Estimate (%) | 95% interval |", "|---|--:|--:|", *rows]),
        f"These are not full-benchmark results. {tool} estimated them from the 100 "
        f"[tinyBenchmarks](https://arxiv.org/abs/2402.14992) items of each, with the calibration `{embedded().name}`.",
        "\n".join(notes),
    ]
    return "\n\n".join(parts).strip() + "\n"


class ModelTab:
    def __init__(self, context: Context, frame: gr.Tab, uploads: gr.State) -> None:
        self._context = context
        self._picker = RunPicker(context, uploads, "Model")
        self._summary = html(elem_id="model-summary")
        with gr.Column(visible=False) as self._body:
            html("<h2>Against full scores</h2>")
            self._against_full = plot()
            html("<h2>Among published models</h2>")
            self._distributions = plot()
            self._neighbours = html(elem_id="neighbours")
            html(
                "<h2>Answers by difficulty</h2><p class='note'>Blue is right, grey wrong, a gap unanswered. "
                "A capable model’s row starts blue and fades.</p>"
            )
            self._answers = plot()
            html("<h2>For a model card</h2>")
            self._snippet = gr.Textbox(label="Markdown", buttons=["copy"], lines=8, max_lines=16, interactive=False)
            with gr.Accordion("Withdraw this row…", open=False, visible=False) as self._withdrawing:
                html("<p>The row leaves the board. Its record stays in the store’s history.</p>")
                withdraw = gr.Button("Withdraw", variant="stop")
                self._refusal = html()
        self.outputs: list[Any] = [*self._picker.outputs, self._summary, self._body, self._against_full, self._answers]
        self.outputs += [self._distributions, self._neighbours, self._snippet, self._withdrawing, self._refusal]
        inputs = [self._picker.chosen, uploads]
        on([frame.select, self._picker.chosen.input], self._choose, [self._picker.offered, *inputs], self.outputs)
        on([withdraw.click], self._withdraw, inputs, self.outputs, trigger_mode="once")

    def _choose(self, offered: object, key: str | None, uploads: Uploads, profile: gr.OAuthProfile | None) -> Any:
        if self._picker.is_current(offered, key, uploads):
            return gr.skip()
        return self.open({"model": key or next(reversed(list(uploads)), "")}, uploads, account_of(profile))

    def open(self, query: Query, uploads: Uploads, account: str | None) -> Updates:
        key = query.get("model", "")
        entry = self._context.entry(key, uploads)
        if entry is None:
            gone = "No run has this link: it was withdrawn, or it was an upload of another visit. " if key else ""
            return self._empty(
                uploads, message("hint", f"{gone}Choose a run above, or", ("score your own.", "tab=score"))
            )
        service, stored = self._context.service, entry.submission
        link = f"https://{service.settings.space_host}/?model={key}" if stored and service.settings.space_host else None
        return {
            **self._picker.showing(key, uploads),
            self._summary: render("model", entry=entry, key=key),
            self._body: gr.update(visible=True),
            self._against_full: figures.against_full_scores(entry),
            self._distributions: figures.in_distributions(entry),
            self._neighbours: self._standing(entry, key),
            self._answers: figures.answers_by_difficulty(entry),
            self._snippet: model_card_snippet(entry, link),
            self._withdrawing: gr.update(visible=bool(stored and service.may_withdraw(stored, account)), open=False),
            self._refusal: "",
        }

    def _empty(self, uploads: Uploads, note: str) -> Updates:
        return {
            **self._picker.showing(None, uploads),
            self._summary: note,
            self._body: gr.update(visible=False),
        }

    def _standing(self, entry: Entry, key: str) -> str:
        board = self._context.board()
        places = {}
        for column, interval in entry.intervals.items():
            nearest = plain_rows(board.neighbours(column, interval.value, entry.name, 3 if column == AVERAGE else 1))
            places[column] = {
                "beaten": [share_below(column, score) for score in (interval.low, interval.high)],
                "models": len(distribution(column)),
                "above": [row for row in nearest if row[column] > interval.value],
                "below": [row for row in nearest if row[column] <= interval.value],
            }
        return render("standing", entry=entry, key=key, places=places)

    def _withdraw(self, key: str, uploads: Uploads, profile: gr.OAuthProfile | None) -> Updates:
        try:
            withdrawn = self._context.service.withdraw(key, account_of(profile))
        except TinyboardError as error:
            return {self._refusal: message("error", error)}
        return self._empty(uploads, message("success", f"Withdrew {withdrawn.model}."))
