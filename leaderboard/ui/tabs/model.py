"""A model's page."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

import gradio as gr

from estimator.scoring.estimates import AVERAGE
from leaderboard.board.entry import Entry
from leaderboard.board.export import plain_rows
from leaderboard.board.published import distribution, share_below
from leaderboard.board.snapshot import Snapshot
from leaderboard.common.errors import StoreError
from leaderboard.common.links import row_link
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

MAX_OTHER_RUNS, MAX_RANKS = 200, 8
_BY_DIFFICULTY = (
    "<h2>Answers by difficulty</h2><p class='note'>Blue is right, grey wrong, a gap unanswered. A capable model’s row "
    "starts blue and fades. Items of unknown difficulty come last.</p>"
)


class Place(NamedTuple):
    """A run on one of its boards."""

    key: str
    link: str
    board: Snapshot | None
    """None where it cannot be loaded yet, or the run is on too many."""
    rank: tuple[int, int, int] | None


def places_of(context: Context, entry: Entry) -> list[Place]:
    """Return the boards that the entry is on, or would join. An upload needs none of them."""
    places: list[Place] = []
    for key in context.board_keys(entry.run):
        board = rank = None
        with suppress(StoreError):
            board = context.board(key, waits=False) if len(places) < MAX_RANKS else None
        if board and (score := entry.ranked_score(board.suite)):
            rank = board.rank_of(score, bool(entry.submission))
        places.append(Place(key, urlencode({"suite": context.in_links(key)}), board, rank))
    return places


def _columns(board: Snapshot, entry: Entry) -> dict[str, str]:
    """Return the board's column for each of the entry's scores there."""
    return (
        {key: key for key in entry.board_scores}
        if board.suite.benchmarks
        else dict.fromkeys(board.suite.tasks, AVERAGE)
    )


def _neighbours(boards: Sequence[Snapshot], entry: Entry, key: str) -> str:
    places = {}
    for board in boards:
        for name, column in _columns(board, entry).items():
            interval = entry.scores[name]
            nearest = board.neighbours(column, interval.value, entry.run.model or "", 3 if column == AVERAGE else 1)
            places[name] = {
                "beaten": [share_below(column, score, board.suite) for score in (interval.low, interval.high)],
                "models": len(distribution(column, board.suite)),
                "above": [row for row in nearest if row["score"] > interval.value],
                "below": [row for row in nearest if row["score"] <= interval.value],
            }
    return render("neighbours", entry=entry, key=key, places=places) if places else ""


class ModelTab:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._picker = RunPicker(context, "Model", "model")
        self._summary = html(elem_id="model-summary")
        with gr.Column(visible=False) as self._body:
            self._form = AmendForm(context, self._after)
            self._against_full, self._closing = plot(), plot(visible=False, elem_id="model-closing")
            self._others, self._history = html(elem_id="other-runs"), plot(visible=False)
            self._among = html()
            self._distributions = plot()
            self._neighbours = html(elem_id="neighbours")
            self._by_difficulty = html()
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
        texts = [
            self._among,
            self._by_difficulty,
            self._summary,
            self._others,
            self._neighbours,
            self._snippet,
            self._index,
        ]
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
        stored, places, address = entry.submission, places_of(self._context, entry), self._context.service.settings.url
        key, link = stored.id if stored else key, row_link(address, stored.id) if stored and address else None
        boards, has_tiny_items = [place.board for place in places if place.board], entry.is_calibrated
        report = urlencode({"runs": key} | ({} if stored else {"visit": arrival.visit.token}))
        history_of_row = amendments_of(self._context.service.contents().history(key)) if stored else []
        summary = render(
            "model",
            entry=entry,
            key=key,
            places=places,
            report=report,
            history=history_of_row,
            other_amenders=other_amenders(history_of_row),
        )
        return {
            **self._picker.showing(key, arrival),
            **self._form.showing(entry, arrival),
            **self._other_runs(next(iter(boards), None), entry),
            self._summary: summary,
            self._body: gr.update(visible=True),
            self._against_full: shown(figures.against_full_scores(entry)),
            self._closing: shown(closing_intervals(entry)),
            self._among: f"<h2>Among {'published' if has_tiny_items else 'other'} models</h2>"
            * bool(has_tiny_items or boards),
            self._distributions: shown(figures.in_distributions(entry) if has_tiny_items else None),
            self._neighbours: _neighbours(boards, entry, key),
            self._by_difficulty: _BY_DIFFICULTY * has_tiny_items,
            self._answers: shown(figures.answers_by_difficulty(entry) if has_tiny_items else None),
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
        if rows is None or len(rows) < 2 or not (board and entry.submission):
            return {self._others: "", self._history: shown(None)}
        rows, (name, column), key = (
            rows.tail(MAX_OTHER_RUNS),
            list(_columns(board, entry).items())[-1],
            entry.submission.id,
        )
        return {
            self._others: render("other_runs", rows=plain_rows(rows), column=column, title=entry.titles[name], key=key),
            self._history: shown(history(rows, column, entry.titles[name], key)),
        }
