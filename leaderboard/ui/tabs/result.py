"""A scored upload: the table of its runs, one run's figures, and the form that submits them."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from estimator import Table, tabulate
from leaderboard.board.entry import Entry
from leaderboard.figures.model import against_full_scores
from leaderboard.figures.runs import over_steps
from leaderboard.ui.context import Context
from leaderboard.ui.render import render
from leaderboard.ui.tabs.model import board_of, rank_of
from leaderboard.ui.tabs.submit import SubmitForm
from leaderboard.ui.visits import Typed, Visit
from leaderboard.ui.widgets import Updates, account_of, html, offering, on, plot, shown


def interleaves(entry: Entry) -> dict[str, int]:
    return {key: estimate.interleave for key, estimate in entry.estimates.items() if estimate.interleave}


def _table(visit: Visit, key: str) -> Table | None:
    batch = visit.batch(key)
    if len(batch) > 1 and (visit.table is None or visit.table[0] != [visit.runs[own] for own in batch]):
        runs = [visit.runs[own] for own in batch]
        visit.table = runs, tabulate(runs)
    return visit.table[1] if visit.table and len(batch) > 1 else None


class Result:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._runs, self._curve = html(elem_id="runs"), plot(visible=False, elem_id="curve")
        with gr.Column(visible=False) as self._choosing:
            self.chosen = gr.Dropdown([], label="Run", interactive=True, filterable=False)
            self.adding = gr.Checkbox(label="Add my next input to this run: it is the same model")
        with gr.Column(visible=False) as self._body:
            self._table = html(elem_id="result")
            self.reorder = gr.Button(visible=False)
            self._figure = plot()
            self._form = SubmitForm(context)
        fields = self._form.fields
        self.key = fields.key
        self.inputs: list[Any] = [fields.key, fields.author, *fields.boxes]
        figures = [self._table, self._figure, self._form.preview]
        own = [self._runs, self._curve, self._choosing, self.chosen, self._body, self.reorder]
        self.outputs: list[Any] = [*own, *figures, fields.key, *fields.boxes, *self._form.outputs]
        on([box.change for box in self.inputs], self._retyped, self.inputs, figures)

    def remember(self, visit: Visit, form: Sequence[str]) -> str:
        return self._form.remember(visit, form)

    def best_of(self, visit: Visit, key: str) -> str:
        table = _table(visit, key)
        top = next((row.card.run for row in table.rows if row.top), None) if table else None
        return next((own for own in visit.batch(key) if visit.runs[own] is top), key)

    def hidden(self) -> Updates:
        """The form keeps what was typed."""
        figures = {self._table: "", self._runs: "", self._curve: shown(None)}
        return figures | {self._body: gr.update(visible=False), self.chosen: None}

    def _figures(self, visit: Visit, key: str, account: str | None, author: str = "") -> Updates:
        entry = Entry(visit.drafted(key))
        rank, report = rank_of(board_of(self._context, entry), entry), urlencode({"runs": key, "visit": visit.token})
        return {
            self._table: render("result", entry=entry, key=key, rank=rank, report=report),
            self._figure: shown(against_full_scores(entry)),
            self._form.preview: self._form.preview_of(visit, key, account, author),
        }

    def _retyped(self, request: gr.Request, profile: gr.OAuthProfile | None, *form: str) -> Any:
        visit = self._context.visit(request)
        key = self.remember(visit, form)
        return self._figures(visit, key, account_of(profile), form[1]) if key in visit.runs else gr.skip()

    def showing(self, visit: Visit, key: str, choices: dict[str, str], account: str | None) -> Updates:
        run, table = visit.runs[key], _table(visit, key)
        typed = visit.typed.setdefault(key, Typed.of(run))
        processes = " and ".join(map(str, sorted(set(interleaves(Entry(run)).values()))))
        report = urlencode({"runs": key, "batch": 1, "visit": visit.token})
        return {
            **self._figures(visit, key, account),
            **self._form.fields.showing(key, run, typed),
            **self._form.showing(len(visit.batches[key])),
            self._runs: render("runs", table=table, report=report) if table else "",
            self._curve: shown(table and over_steps(table)),
            self._choosing: gr.update(visible=True),
            self.chosen: offering(choices, key),
            self._body: gr.update(visible=True),
            self.reorder: gr.update(visible=bool(processes), value=f"Undo the {processes}-process interleave"),
        }
