"""A scored upload: the table of its runs, one run's figures, and the form that submits them."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from estimator import InputError, Table, tabulate
from estimator.decisions.baseline import baseline_first
from leaderboard.board.entry import Entry
from leaderboard.common.links import MAX_COMPARED
from leaderboard.figures.deeper import closing_intervals
from leaderboard.figures.model import against_full_scores
from leaderboard.figures.runs import over_steps
from leaderboard.ui.context import Context
from leaderboard.ui.gradio_patches import visibility
from leaderboard.ui.render import message, render
from leaderboard.ui.tabs.model import places_of
from leaderboard.ui.tabs.submit import SubmitForm
from leaderboard.ui.upload_labels import upload_labels
from leaderboard.ui.visits import Kept, Visit
from leaderboard.ui.widgets import Updates, html, offering, on, plot, shown


def interleaves(entry: Entry) -> dict[str, int]:
    return {key: estimate.interleave for key, estimate in entry.estimates.items() if estimate.interleave}


def _table(visit: Visit, key: str) -> tuple[Table | None, str]:
    """Return the table of the runs that were uploaded together, if they are several, or else why there is none."""
    runs = [visit.runs[member] for member in visit.batch(key)]
    if len(runs) < 2:
        return None, ""
    if visit.table is None or visit.table[0] != runs:
        try:
            visit.table = runs, tabulate(runs)
        except InputError as error:
            return None, message("error", error)
    return visit.table[1], ""


def _all_runs(table: Table, visit: Visit, key: str) -> str:
    """Render the table, with a report against each run. The likely baseline's is first."""
    batch = visit.batch(key)
    keys = [batch[at] for at in baseline_first([visit.runs[member] for member in batch])]
    reports = [(visit.runs[each].name, urlencode({"runs": each, "batch": 1, "visit": visit.token})) for each in keys]
    comparison = urlencode({"compare": ",".join(keys)}) if len(keys) <= MAX_COMPARED else None
    return render("runs", table=table, reports=reports, comparison=comparison)


class Result:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._runs, self._curve = html(elem_id="runs"), plot(visible=False, elem_id="curve")
        with gr.Column(visible=False) as self._choosing:
            self.add_anyway = gr.Button("Add them anyway", size="md", visible=visibility(False))
            self.chosen = gr.Dropdown([], label="Run", interactive=True, filterable=False)
            self.adding = gr.Checkbox(label="Add my next input to this run: it is the same model")
        with gr.Column(visible=False) as self._body:
            self._table = html(elem_id="result")
            self.reorder = gr.Button(visible=False)
            self._figure, self._closing = plot(), plot(visible=False, elem_id="closing")
            self._form = SubmitForm(context)
        fields = self._form.fields
        self.key, self.writes = fields.key, self._form.writes
        self.inputs: list[Any] = fields.components
        figures = [self._table, self._figure, *self._form.previews]
        frame = [
            self._runs,
            self._curve,
            self._choosing,
            self.add_anyway,
            self.chosen,
            self.adding,
            self._body,
            self.reorder,
            self._closing,
        ]
        self.outputs: list[Any] = [*frame, *figures, *fields.components, self._form.outcome]
        on([box.change for box in self.inputs], self._retyped, self.inputs, [*figures, self.chosen])

    def remember(self, visit: Visit, form: Sequence[str]) -> str:
        return self._form.remember(visit, form)

    def restore(self, visit: Visit, kept: Kept, account: str | None) -> str:
        """Take back what the form held before a reload, and say where that leaves the run."""
        key, fields = kept.run, self._form.fields
        visit.retype(key, fields.restored(visit.runs[key], visit.typed[key], kept.boxes))
        said, attempt = "The page was reloaded. Your result and what you typed are kept.", visit.attempts.last(key)
        if (attempt and attempt.is_pending) or self._form.is_on_board(visit, key, account):
            return message("hint", said) + self._form.outcome_of(visit, key)
        return message(
            "warning", f"{said} They are not on the board yet: to save them, press the button below the form."
        )

    def news(self, visit: Visit, account: str | None) -> Updates:
        """Return what has become of the shown run since it was drawn: of a press for it, and of its row."""
        key, typed = visit.shown_run, visit.typed.get(visit.shown_run)
        if not visit.follow_rows(self._context.service.last_copy()) or key not in visit.runs:
            return self._form.news(visit, account)
        boxes = {} if visit.typed[key] == typed else self._form.fields.showing(key, visit.runs[key], visit.typed[key])
        return self._redrawn(visit, key, account) | boxes | {self._form.outcome: self._form.outcome_of(visit, key)}

    def best_of(self, visit: Visit, key: str) -> str:
        table, _ = _table(visit, key)
        top = next((row.card.run for row in table.rows if row.top), None) if table else None
        return next((member for member in visit.batch(key) if top and visit.runs[member].name == top.name), key)

    def hidden(self) -> Updates:
        """Hide the result. The form keeps what was typed."""
        figures = {self._table: "", self._runs: "", self._curve: shown(None)}
        return figures | self.asking_to_add(False) | {self._body: gr.update(visible=False), self.chosen: None}

    def asking_to_add(self, is_asking: bool = True) -> Updates:
        return {self.add_anyway: gr.update(visible=visibility(is_asking))}

    def _figures(self, visit: Visit, key: str, account: str | None) -> Updates:
        entry, visit.drawn_form = Entry(visit.drafted(key)), (key, visit.typed[key].without_blanks())
        places, report = places_of(self._context, entry), urlencode({"runs": key, "visit": visit.token})
        return {
            self._table: render(
                "result", entry=entry, key=key, places=places, report=report, mistakes=visit.mistakes(key)
            ),
            self._figure: shown(against_full_scores(entry)),
            **self._form.preview(visit, key, account),
        }

    def _retyped(self, request: gr.Request, profile: gr.OAuthProfile | None, *form: str) -> Any:
        visit = self._context.visit(request)
        key = self.remember(visit, form)
        # The boxes also report a change when the server has filled them, with what is drawn already.
        if key not in visit.runs or visit.drawn_form == (key, visit.typed[key].without_blanks()):
            return gr.skip()
        return self._redrawn(visit, key, self._context.account(request, profile))

    def _redrawn(self, visit: Visit, key: str, account: str | None) -> Updates:
        names = [(text, upload) for upload, text in upload_labels(visit).items()]
        return self._figures(visit, key, account) | {self.chosen: gr.update(choices=names)}

    def showing(self, visit: Visit, key: str, account: str | None) -> Updates:
        run, (table, refusal) = visit.runs[key], _table(visit, key)
        visit.shown_run = key
        entry = Entry(run)
        processes = " and ".join(map(str, sorted(set(interleaves(entry).values()))))
        return {
            **self._figures(visit, key, account),
            **self._form.fields.showing(key, run, visit.typed[key]),
            self._form.outcome: self._form.outcome_of(visit, key),
            self._runs: _all_runs(table, visit, key) if table else refusal,
            self._curve: shown(table and over_steps(table)),
            self._closing: shown(closing_intervals(entry)),
            self._choosing: gr.update(visible=True),
            self.chosen: offering(upload_labels(visit), key),
            self.adding: False,  # it was ticked for one input, and one run
            **self.asking_to_add(False),
            self._body: gr.update(visible=True),
            self.reorder: gr.update(visible=bool(processes), value=f"Undo the {processes}-process interleave"),
        }
