"""The form on a row's page, in which its owner amends or withdraws it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gradio as gr

from estimator import Run
from estimator.runs.run import in_best_suite
from leaderboard.board.entry import Entry
from leaderboard.hosting.planning import EditConflictError, Receipt, Seen
from leaderboard.hosting.service import Draft
from leaderboard.records import Submission
from leaderboard.records.facts import facts_of, in_words
from leaderboard.ui.api import SUBMISSIONS_AT_ONCE
from leaderboard.ui.attempts import Attempt, Kind
from leaderboard.ui.context import Context
from leaderboard.ui.gradio_patches import visibility
from leaderboard.ui.render import message
from leaderboard.ui.tabs.facts import FactFields
from leaderboard.ui.typed import Typed
from leaderboard.ui.visits import Visit
from leaderboard.ui.widgets import Arrival, Updates, html, on

Profile = gr.OAuthProfile | None
Redraw = Callable[[Attempt, Visit, str | None], Updates]
SAVE, WITHDRAW = "Save changes", "Withdraw"


def outcome_of(attempt: Attempt) -> str:
    if not attempt.receipts and attempt.kind == "withdrawal":
        return attempt.unsaved_message(WITHDRAW)
    if not attempt.receipts:
        again = f"Press {SAVE} again to replace it. " * isinstance(attempt.error, EditConflictError)
        return attempt.unsaved_message(SAVE, f"{again}What you typed stays on this page.")
    (receipt,) = attempt.receipts
    if attempt.kind == "withdrawal":
        return message("success", f"Withdrew {receipt.submission.model}.")
    return message("success", f"Saved its {in_words(receipt.amended)}." if receipt.amended else "Nothing has changed.")


class AmendForm:
    def __init__(self, context: Context, redraw: Redraw) -> None:
        """Build the form. `redraw` draws the rest of the row's page after an attempt that was saved."""
        self._context, self._service, self._redraw = context, context.service, redraw
        with gr.Accordion("Amend or withdraw this row…", open=False, visible=False) as self._folded:
            self._fields = FactFields(context, "model", folded=False)
            self._save = gr.Button(SAVE, variant="primary")
            with gr.Row(elem_classes="centred"):
                html("<p class='note'>Its link keeps working after a change.</p>")
                self._ask = gr.Button(WITHDRAW, size="md", scale=0)
            text = (
                "Withdraw this row? It leaves the board and its link stops working. "
                "Its record stays in the store’s history."
            )
            warning = html(message("warning", text), visible=visibility(False))
            with gr.Row():
                self._keep = gr.Button("Keep it", visible=visibility(False))
                self._confirm = gr.Button("Yes, withdraw it", variant="stop", visible=visibility(False))
        self._question = [warning, self._keep, self._confirm]
        self._outcome = html(elem_id="amended")
        self.outputs: list[Any] = [self._folded, *self._question, self._ask, self._outcome, *self._fields.components]

    def listen(self, outputs: Sequence[Any]) -> list[Any]:
        """Attach the buttons, which may change any of `outputs`, and return the events that write."""
        for button, is_asking in ((self._ask, True), (self._keep, False)):
            on([button.click], lambda is_asking=is_asking: self._asking(is_asking), [], [*self._question, self._ask])
        options = {"trigger_mode": "once", "concurrency_limit": SUBMISSIONS_AT_ONCE}
        return [
            on([self._save.click], self._amend, self._fields.components, outputs, **options),
            on([self._confirm.click], self._withdraw, [self._fields.key], outputs, **options),
        ]

    def _asking(self, is_asking: bool) -> Updates:
        question = {part: gr.update(visible=visibility(is_asking)) for part in self._question}
        return question | {self._ask: gr.update(visible=not is_asking)}

    def showing(self, entry: Entry, arrival: Arrival) -> Updates:
        """Fill the form for a row. Coming back to the version that it holds, or has saved, leaves what was typed."""
        row, visit = entry.submission, arrival.visit
        kept = visit.reloaded.pop("model", None)
        if not row or not self._service.may_withdraw(row, arrival.account):
            return {self._folded: gr.update(visible=False), self._outcome: ""}
        updates = self._asking(False)
        if row.id not in (seen.version for seen in visit.attempts.seen.get(visit.shown_row, ())):
            visit.attempts.seen.pop(visit.shown_row, None)
            visit.shown_row, visit.attempts.seen[row.id] = row.id, [Seen(row.id, facts_of(row))]
            updates |= self._fields.showing(row.id, entry.run, Typed.of(entry.run, row.author))
            return updates | {self._folded: gr.update(visible=True, open=False), self._outcome: ""}
        attempt = visit.attempts.last(visit.shown_row)
        updates |= {self._folded: gr.update(visible=True), self._outcome: outcome_of(attempt) if attempt else ""}
        if kept is None:
            return updates
        shown, run = self._version(visit.shown_row)
        typed = self._fields.restored(run, Typed.of(entry.run, row.author), kept.boxes)
        updates |= self._fields.showing(shown.id, run, typed)
        if typed != self._fields.restored(run, Typed.of(entry.run, row.author), {}):
            note = message("warning", "The page was reloaded. What you typed is kept, and is not on the board yet.")
            updates[self._folded] = gr.update(visible=True, open=True)
            updates[self._outcome] = updates[self._outcome] if attempt and not attempt.receipts else note
        return updates

    def news(self, visit: Visit, account: str | None) -> Updates:
        attempt = visit.attempts.last(visit.shown_row)
        if not attempt or not attempt.is_news:
            return {}
        attempt.is_news = False
        page = self._redraw(attempt, visit, account) if attempt.receipts else {}
        return page | {self._outcome: outcome_of(attempt)}

    def _version(self, key: str) -> tuple[Submission, Run]:
        """Return the version that the form was filled from, and its run in the suite of the form's boxes."""
        version = self._service.contents().version(key) or self._service.row(key)
        return version, in_best_suite(version.run, self._context.suites)

    def _amend(self, request: gr.Request, profile: Profile, *form: str) -> Iterator[Updates]:
        visit, account, key = (
            self._context.visit(request),
            self._context.account(request, profile),
            self._fields.key_of(form),
        )

        def amend() -> list[Receipt]:
            shown, run = self._version(key)
            typed = self._fields.typed(run, form)
            draft = Draft(typed.applied_to(shown.run, run.suite), typed.author, visit.attempts.seen.get(key, ()))
            return visit.attempts.noting(
                {key: draft}, lambda: [self._service.amend(key, draft.run, account, draft.author, draft.seen)]
            )

        yield from self._attempt("amendment", key, amend, request, account)

    def _withdraw(self, key: str, request: gr.Request, profile: Profile) -> Iterator[Updates]:
        account = self._context.account(request, profile)

        def withdraw() -> list[Receipt]:
            return [Receipt(self._service.withdraw(key, account), is_new=False)]

        yield from self._attempt("withdrawal", key, withdraw, request, account)

    def _attempt(
        self, kind: Kind, key: str, write: Callable[[], list[Receipt]], request: gr.Request, account: str | None
    ) -> Iterator[Updates]:
        visit, contents = self._context.visit(request), self._service.last_copy()
        head = contents.heads.get(contents.latest(key))
        attempt = Attempt(kind, str(head.model) if head else "this row", [key])
        yield self._asking(False) | {self._outcome: outcome_of(attempt)}
        visit.attempts.make(attempt, write, request)
        if attempt.receipts:
            attempt.keys = [key, attempt.receipts[0].submission.id]
            visit.attempts.seen.pop(key, None)  # so that the form is filled again, with what others have changed
        yield self.news(visit, account) or gr.skip()
