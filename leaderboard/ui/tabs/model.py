"""A model's page."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from estimator import TinyboardError
from leaderboard.board.entry import Entry
from leaderboard.board.export import plain_rows
from leaderboard.board.published import distribution, share_below
from leaderboard.board.snapshot import Snapshot
from leaderboard.common.display import AVERAGE
from leaderboard.common.errors import StoreError
from leaderboard.figures import model as figures
from leaderboard.figures.runs import history
from leaderboard.records.drafts import amended
from leaderboard.reports.model_card import model_card_snippet as model_card_snippet
from leaderboard.reports.model_card import model_index
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, refusal, render
from leaderboard.ui.tabs.facts import FactFields
from leaderboard.ui.visits import Typed
from leaderboard.ui.widgets import Arrival, RunPicker, Updates, account_of, html, on, plot, shown

MOST_OTHER_RUNS = 200


def board_of(context: Context, entry: Entry) -> Snapshot | None:
    """None while it cannot be loaded. An upload's own figures do not need it."""
    try:
        return context.board(entry.run.suite.key)
    except StoreError:
        return None


def rank_of(board: Snapshot | None, entry: Entry) -> tuple[int, int, int] | None:
    return (
        board.rank_of(entry.average, bool(entry.submission)) if board and entry.average and entry.is_complete else None
    )


def _standing(board: Snapshot, entry: Entry, key: str) -> str:
    places = {}
    for column, interval in entry.intervals.items():
        nearest = board.neighbours(column, interval.value, entry.run.model or "", 3 if column == AVERAGE else 1)
        places[column] = {
            "beaten": [share_below(column, score, board.suite) for score in (interval.low, interval.high)],
            "models": len(distribution(column, board.suite)),
            "above": [row for row in nearest if row["score"] > interval.value],
            "below": [row for row in nearest if row["score"] <= interval.value],
        }
    return render("standing", entry=entry, key=key, places=places)


class ModelTab:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._picker = RunPicker(context, "Model", "model")
        self._summary = html(elem_id="model-summary")
        with gr.Column(visible=False) as self._body:
            with gr.Accordion("Amend or withdraw this row…", open=False, visible=False) as self._owning:
                self._fields = FactFields(context, folded=False)
                with gr.Row():
                    amend, withdraw = (
                        gr.Button("Save changes", variant="primary"),
                        gr.Button("Withdraw", variant="stop"),
                    )
                html(
                    "<p class='note'>Its link keeps working after a change. A withdrawn row leaves the board, "
                    "and its record stays in the store’s history.</p>"
                )
            self._outcome = html(elem_id="amended")
            html("<h2>Against full scores</h2>")
            self._against_full = plot()
            self._others, self._history = html(elem_id="other-runs"), plot(visible=False)
            html("<h2>Among published models</h2>")
            self._distributions = plot()
            self._neighbours = html(elem_id="neighbours")
            html(
                "<h2>Answers by difficulty</h2><p class='note'>Blue is right, grey wrong, a gap unanswered. A capable "
                "model’s row starts blue and fades. Items of unknown difficulty come last.</p>"
            )
            self._answers = plot()
            html("<h2>For a model card</h2>")
            with gr.Row():
                self._snippet, self._index = (
                    gr.Textbox(
                        label=label,
                        buttons=["copy"],
                        lines=8,
                        max_lines=8,
                        interactive=False,
                        autoscroll=False,
                        min_width=300,
                    )
                    for label in ("Markdown", "model-index, for the card’s header")
                )
        fields = [self._fields.key, self._fields.author, *self._fields.boxes]
        plots = [self._against_full, self._history, self._distributions, self._answers]
        texts = [self._summary, self._outcome, self._others, self._neighbours, self._snippet, self._index]
        self.outputs: list[Any] = [self._picker.chosen, self._body, self._owning, *fields, *plots, *texts]
        on([amend.click], self._amend, fields, self.outputs, trigger_mode="once")
        on([withdraw.click], self._withdraw, [self._fields.key], self.outputs, trigger_mode="once")

    def refused(self, note: str) -> Updates:
        return {self._summary: note, self._body: gr.update(visible=False)}

    def open(self, arrival: Arrival) -> Updates:
        asked = arrival.query.get("model", "")
        key = asked or next(reversed(list(arrival.visit.runs)), "")
        entry = self._context.entry(key, arrival.visit)
        if entry is None:
            gone = "No run has this link: it was withdrawn, or it was an upload of another visit. " if asked else ""
            hint = message("hint", f"{gone}Choose a run above, or", ("score your own.", "tab=score"))
            return self._picker.showing(None, arrival) | self.refused(hint)
        stored, board, host = (
            entry.submission,
            board_of(self._context, entry),
            self._context.service.settings.space_host,
        )
        key, link = stored.id if stored else key, f"https://{host}/?model={stored.id}" if stored and host else None
        report = urlencode({"runs": key} | ({} if stored else {"visit": arrival.visit.token}))
        return {
            **self._picker.showing(key, arrival),
            **self._owner(entry, arrival),
            **self._other_runs(board, entry),
            self._summary: render("model", entry=entry, key=key, rank=rank_of(board, entry), report=report),
            self._body: gr.update(visible=True),
            self._against_full: shown(figures.against_full_scores(entry)),
            self._distributions: shown(figures.in_distributions(entry)),
            self._neighbours: _standing(board, entry, key) if board else "",
            self._answers: shown(figures.answers_by_difficulty(entry)),
            self._snippet: model_card_snippet(entry, link),
            self._index: model_index(entry, link),
            self._outcome: "",
        }

    def _owner(self, entry: Entry, arrival: Arrival) -> Updates:
        """Coming back to the same row leaves what was typed about it."""
        stored, run, visit = entry.submission, entry.run, arrival.visit
        if not stored or not self._context.service.may_withdraw(stored, arrival.account):
            return {self._owning: gr.update(visible=False)}
        if visit.amending == stored.id:
            return {self._owning: gr.update(visible=True)}
        visit.amending = stored.id
        full = {
            key: f"{100 * own.full:g}%"
            for key, own in run.benchmarks.items()
            if own.full is not None and own.full_source == "typed"
        }
        fields = self._fields.showing(stored.id, run, replace(Typed.of(run), full=full))
        return fields | {self._fields.author: stored.author or "", self._owning: gr.update(visible=True, open=False)}

    def _other_runs(self, board: Snapshot | None, entry: Entry) -> Updates:
        rows = board.runs_of(entry.submission) if board and entry.submission else None
        if rows is None or len(rows) < 2 or not entry.submission:
            return {self._others: "", self._history: shown(None)}
        rows, column, key = rows.tail(MOST_OTHER_RUNS), list(entry.intervals)[-1], entry.submission.id
        return {
            self._others: render(
                "other_runs", rows=plain_rows(rows), column=column, title=entry.titles[column], key=key
            ),
            self._history: shown(history(rows, column, entry.titles[column], key)),
        }

    def _amend(
        self, request: gr.Request, profile: gr.OAuthProfile | None, key: str, author: str, *values: str
    ) -> Updates:
        visit, account, service = self._context.visit(request), account_of(profile), self._context.service
        try:
            stored, entry = service.standing(key), self._context.entry(key, visit)
            assert entry
            typed = self._fields.typed(entry.run, values)
            texts = {"model": typed.name, "label": typed.label, "note": typed.note}
            full = {name: text for name, text in typed.full.items() if name in entry.run.benchmarks}
            receipt = service.amend(
                key, amended(stored.run, entry.run.suite, texts, typed.billions, full), account, author
            )
        except TinyboardError as error:
            return {self._outcome: refusal(error, "Save changes", "What you typed stays on this page.")}
        done = message("success", "Saved." if receipt.is_new else "Nothing has changed.")
        return self.open(Arrival({"model": receipt.submission.id}, visit, account)) | {self._outcome: done}

    def _withdraw(self, key: str, request: gr.Request, profile: gr.OAuthProfile | None) -> Updates:
        try:
            withdrawn = self._context.service.withdraw(key, account_of(profile))
        except TinyboardError as error:
            return {self._outcome: refusal(error, "Withdraw")}
        picker = self._picker.showing(None, Arrival({}, self._context.visit(request)))
        return picker | self.refused(message("success", f"Withdrew {withdrawn.model}."))
