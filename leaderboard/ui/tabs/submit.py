"""The form below a result: see what becomes public, and submit it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import gradio as gr

from estimator import InputError
from leaderboard.board.view import View
from leaderboard.common.display import counted
from leaderboard.common.errors import RefusedError
from leaderboard.hosting.planning import EditConflictError, Receipt
from leaderboard.hosting.renaming import row_under_another_name, tie_to
from leaderboard.hosting.service import Draft
from leaderboard.records import Submission, encode
from leaderboard.records.facts import in_words
from leaderboard.ui.api import SUBMISSIONS_AT_ONCE
from leaderboard.ui.attempts import Attempt
from leaderboard.ui.context import Context
from leaderboard.ui.gradio_patches import visibility
from leaderboard.ui.render import message, render
from leaderboard.ui.tabs.facts import FactFields
from leaderboard.ui.visits import Visit
from leaderboard.ui.widgets import Updates, html, on

Profile = gr.OAuthProfile | None
SUBMIT, AMEND, RENAME = "Submit", "Amend its row", "Rename that row"


def _label_for_all(receipts: Sequence[Receipt], runs: int) -> str:
    amended = sum(bool(receipt.amended) for receipt in receipts)
    return f"Submit all {runs} runs" + f", amending {amended} of their rows" * bool(amended)


def _said_of_one(receipt: Receipt) -> str:
    model = receipt.submission.model
    if receipt.amended:
        return f"Amended the row of {model}: its {in_words(receipt.amended)}."
    return f"Submitted {model}." if receipt.is_new else f"This run of {model} is on the board already."


def _said_of_all(receipts: Sequence[Receipt]) -> str:
    new, amended = sum(receipt.is_new for receipt in receipts), sum(bool(receipt.amended) for receipt in receipts)
    rest = len(receipts) - new - amended
    done = f"Submitted {counted(new, 'run')}" + f" and amended {amended}" * bool(amended)
    return f"{done}; {rest} {'was' if rest == 1 else 'were'} on the board already." if rest else f"{done}."


class SubmitForm:
    def __init__(self, context: Context) -> None:
        self._context, self._service = context, context.service
        html("<h2>Submit it, if you like</h2>")
        self.fields = FactFields(context, "score", folded=True)
        self._preview = html(elem_id="preview")
        with gr.Row():
            self._rename = gr.Button(RENAME, visible=visibility(False))
            self._one, self._all = gr.Button(SUBMIT, variant="primary"), gr.Button(visible=False)
        self.outcome = html(elem_id="outcome")
        self.previews: list[Any] = [self._preview, self._rename, self._one, self._all]
        outputs, options = [self.outcome, *self.previews], {"concurrency_limit": SUBMISSIONS_AT_ONCE}
        actions = {self._rename: self._rename_row, self._one: self._submit_one, self._all: self._submit_all}
        self.writes = [
            on([button.click], action, self.fields.components, outputs, trigger_mode="once", **options)
            for button, action in actions.items()
        ]

    def remember(self, visit: Visit, form: Sequence[str]) -> str:
        """Keep what is in the fields with the run that they are of, and return its key."""
        key = self.fields.key_of(form)
        if key in visit.runs:
            visit.retype(key, self.fields.typed(visit.runs[key], form))
        return key

    def preview(self, visit: Visit, key: str, account: str | None) -> Updates:
        """List what each button would store, and let the buttons say what they would do."""
        batch, shown, every, problem = visit.uploaded_with(key), list[Receipt](), list[Receipt](), ""
        mistakes = "".join(message("error", mistake) for mistake in visit.mistakes(key))
        try:
            if visit.typed[key].name.strip() and not mistakes:
                shown = self._service.preview(visit.drafts([key]), account)
                every = self._service.preview(visit.drafts(batch, key), account) if len(batch) > 1 else []
        except InputError as error:
            problem = str(error)
        own_row = self._row_of(visit, key)
        twin = self._twin(shown[0]) if shown and not own_row else None
        if shown:
            record = encode(shown[0].submission).decode()
            rows = [receipt.submission for receipt in every]
            facts = {"row": shown[0].submission, "every": rows, "problem": problem, "account": account}
            facts |= {"amended": in_words(shown[0].amended), "twin": twin}
            refusal = self._service.refusal(account, "Submitting")
            text = render("preview", record=record, refusal=refusal, settings=self._service.settings, **facts)
        elif problem:
            text = message("error", problem)
        else:
            text = mistakes or message("hint", "Give the model a name, to see what would become public.")
        # A change that conflicts with another's is previewed as a new row, though a press would amend.
        is_amending = shown and (shown[0].amended or (shown[0].is_new and own_row))
        boards = render("run_boards", tab="score", key=key, boards=self._context.boards_in_links(visit.runs[key]))
        return {
            self._preview: text + boards,
            self._rename: gr.update(visible=visibility(bool(twin))),
            self._one: gr.update(value=AMEND if is_amending else SUBMIT),
            self._all: gr.update(visible=len(batch) > 1, value=_label_for_all(every, len(batch))),
        }

    def _row_of(self, visit: Visit, key: str) -> Submission | None:
        contents = self._service.last_copy()
        seen = visit.last_saved(key, contents)
        return contents.row(seen.version) if seen else None

    def _twin(self, receipt: Receipt) -> Submission | None:
        """Return the row that a new one would double under another name."""
        return row_under_another_name(receipt.submission, self._service.last_copy()) if receipt.is_new else None

    def _as_renaming(self, draft: Draft, account: str | None) -> Draft:
        (receipt,) = self._service.preview([draft], account)
        if twin := self._twin(receipt):
            return replace(draft, seen=[tie_to(twin, receipt.submission)])
        if receipt.is_new:
            raise RefusedError("Not saved: no row has these answers under another name any more.")
        return draft  # a second press

    def is_on_board(self, visit: Visit, key: str, account: str | None) -> bool:
        """Return whether the board holds the run as the form has it."""
        try:
            return not self._service.preview(visit.drafts([key]), account)[0].is_stored
        except InputError:
            return False

    def outcome_of(self, visit: Visit, key: str) -> str:
        """Say how the last press for this run ended or, if the board has changed since, what has become of its row."""
        if key not in visit.runs:
            return ""
        attempt, contents = visit.attempts.last(key), self._service.last_copy()
        if attempt and not attempt.receipts:
            again = "Press the button again to replace it. " * isinstance(attempt.error, EditConflictError)
            return attempt.unsaved_message(SUBMIT, f"{again}Your result stays on this page.")
        if not (seen := visit.last_saved(key, contents)):
            return ""
        if not (row := contents.row(seen.version)):
            return message("hint", "This run’s row was withdrawn, so it is no longer on the board.")
        is_current = attempt and all(receipt.submission.id in contents.rows for receipt in attempt.receipts)
        receipts = attempt.receipts if attempt and is_current else ()
        suite = next(iter(self._context.boards_in_links(visit.runs[key])), "")
        if len(receipts) > 1:
            view = View(source="submitted", sort="created", suite=suite)
            return message("success", _said_of_all(receipts), ("Find their rows", view.query()))
        said = _said_of_one(receipts[0]) if receipts else f"This run is on the board as {row.run.title}."
        # By its id, which leads to the row under whatever name it has later.
        return message("success", said, ("Find its row", View(search=row.id, suite=suite).query()))

    def news(self, visit: Visit, account: str | None) -> Updates:
        key = visit.shown_run
        attempt = visit.attempts.last(key) if key in visit.runs else None
        if not attempt or not attempt.is_news:
            return {}
        attempt.is_news = False
        return self.preview(visit, key, account) | {self.outcome: self.outcome_of(visit, key)}

    def _submit_one(self, request: gr.Request, profile: Profile, *form: str) -> Iterator[Updates]:
        yield from self._submit(request, self._context.account(request, profile), form)

    def _rename_row(self, request: gr.Request, profile: Profile, *form: str) -> Iterator[Updates]:
        yield from self._submit(request, self._context.account(request, profile), form, is_renaming=True)

    def _submit_all(self, request: gr.Request, profile: Profile, *form: str) -> Iterator[Updates]:
        yield from self._submit(request, self._context.account(request, profile), form, every=True)

    def _submit(
        self,
        request: gr.Request,
        account: str | None,
        form: Sequence[str],
        every: bool = False,
        is_renaming: bool = False,
    ) -> Iterator[Updates]:
        yield {self.outcome: message("hint", "Saving…")}
        visit = self._context.visit(request)
        key = self.remember(visit, form)
        if key not in visit.runs:
            yield {self.outcome: message("error", "This page no longer holds your result. Score your input again.")}
            return
        keys = visit.uploaded_with(key) if every else [key]
        attempt = Attempt("submission", f"{len(keys)} runs" if every else visit.typed[key].name, keys)

        def save() -> list[Receipt]:
            drafts = [self._as_renaming(draft, account) if is_renaming else draft for draft in visit.drafts(keys, key)]
            by_key = dict(zip(keys, drafts, strict=True))
            return visit.attempts.noting(by_key, lambda: self._service.save(drafts, account))

        visit.attempts.make(attempt, save, request)
        yield {self.outcome: self.outcome_of(visit, visit.shown_run)} | self.news(visit, account)
