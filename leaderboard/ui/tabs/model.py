"""A model's page."""

from typing import Any
from urllib.parse import urlencode

import gradio as gr

from estimator.scoring.estimates import AVERAGE
from leaderboard.board.entry import Entry
from leaderboard.board.export import plain_rows
from leaderboard.board.published import distribution, share_below
from leaderboard.board.snapshot import Snapshot
from leaderboard.common.errors import StoreError
from leaderboard.figures import model as figures
from leaderboard.figures.deeper import closing_intervals
from leaderboard.figures.runs import history
from leaderboard.records.facts import amendments_of, other_amenders
from leaderboard.reports.model_card import model_card_snippet, model_index
from leaderboard.ui.attempts import Attempt
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, render
from leaderboard.ui.tabs.amend import AmendForm, outcome_of
from leaderboard.ui.visits import Visit
from leaderboard.ui.widgets import Arrival, RunPicker, Updates, html, plot, shown

MAX_OTHER_RUNS = 200


def board_of(context: Context, entry: Entry) -> Snapshot | None:
    """Return the entry's board, or None if it has none or that cannot be loaded. An upload does not need it."""
    if not entry.is_calibrated:
        return None
    try:
        return context.board(entry.run.suite.key)
    except StoreError:
        return None


def rank_of(board: Snapshot | None, entry: Entry) -> tuple[int, int, int] | None:
    return board.rank_of(entry.scores[AVERAGE], bool(entry.submission)) if board and entry.is_ranked else None


def _neighbours(board: Snapshot, entry: Entry, key: str) -> str:
    places = {}
    for column, interval in entry.board_scores.items():
        nearest = board.neighbours(column, interval.value, entry.run.model or "", 3 if column == AVERAGE else 1)
        places[column] = {
            "beaten": [share_below(column, score, board.suite) for score in (interval.low, interval.high)],
            "models": len(distribution(column, board.suite)),
            "above": [row for row in nearest if row["score"] > interval.value],
            "below": [row for row in nearest if row["score"] <= interval.value],
        }
    return render("neighbours", entry=entry, key=key, places=places)


class ModelTab:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._picker = RunPicker(context, "Model", "model")
        self._summary = html(elem_id="model-summary")
        with gr.Column(visible=False) as self._body:
            self._form = AmendForm(context, self._after)
            self._against_full, self._closing = plot(), plot(visible=False, elem_id="model-closing")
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
        plots = [self._against_full, self._closing, self._history, self._distributions, self._answers]
        texts = [self._summary, self._others, self._neighbours, self._snippet, self._index]
        self.outputs: list[Any] = [self._picker.chosen, self._body, *self._form.outputs, *plots, *texts]
        self.writes, self.news = self._form.listen(self.outputs), self._form.news

    def refused(self, note: str) -> Updates:
        return {self._summary: note, self._body: gr.update(visible=False)}

    def open(self, arrival: Arrival) -> Updates:
        asked = arrival.query.get("model", "")
        key = asked or next(reversed(list(arrival.visit.runs)), "")
        entry, arrival.visit.opened = self._context.entry(key, arrival.visit), key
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
        history_of_row = amendments_of(self._context.service.contents().history(key)) if stored else []
        summary = render(
            "model",
            entry=entry,
            key=key,
            rank=rank_of(board, entry),
            report=report,
            history=history_of_row,
            other_amenders=other_amenders(history_of_row),
        )
        if not entry.is_calibrated:  # there are no other models to set it among
            return self._picker.showing(key, arrival) | self.refused(summary)
        return {
            **self._picker.showing(key, arrival),
            **self._form.showing(entry, arrival),
            **self._other_runs(board, entry),
            self._summary: summary,
            self._body: gr.update(visible=True),
            self._against_full: shown(figures.against_full_scores(entry)),
            self._closing: shown(closing_intervals(entry)),
            self._distributions: shown(figures.in_distributions(entry)),
            self._neighbours: _neighbours(board, entry, key) if board else "",
            self._answers: shown(figures.answers_by_difficulty(entry)),
            self._snippet: model_card_snippet(entry, link),
            self._index: model_index(entry, link),
        }

    def _after(self, attempt: Attempt, visit: Visit, account: str | None) -> Updates:
        """Draw the row as an amendment or a withdrawal has left it, unless the visitor has gone on to another."""
        key = attempt.receipts[0].submission.id
        if visit.opened and visit.opened not in self._context.service.contents().versions(key):
            return {}
        if attempt.kind == "withdrawal":
            return self._picker.showing(None, Arrival({}, visit)) | self.refused(outcome_of(attempt))
        return self.open(Arrival({"model": key}, visit, account))

    def _other_runs(self, board: Snapshot | None, entry: Entry) -> Updates:
        rows = board.runs_of(entry.submission) if board and entry.submission else None
        if rows is None or len(rows) < 2 or not entry.submission:
            return {self._others: "", self._history: shown(None)}
        rows, column, key = rows.tail(MAX_OTHER_RUNS), list(entry.board_scores)[-1], entry.submission.id
        return {
            self._others: render(
                "other_runs", rows=plain_rows(rows), column=column, title=entry.titles[column], key=key
            ),
            self._history: shown(history(rows, column, entry.titles[column], key)),
        }
