"""A visitor's press of Submit, Save or Withdraw, followed until it is known how it ended."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import gradio as gr

from estimator import TinyboardError
from leaderboard.common.deadline import one_request
from leaderboard.common.errors import StoreError
from leaderboard.hosting.planning import EditConflictError, Receipt, Seen
from leaderboard.hosting.service import Draft
from leaderboard.records.facts import facts_of
from leaderboard.stores import Contents
from leaderboard.stores.unconfirmed import InDoubtError
from leaderboard.ui.arrivals import arrival_of
from leaderboard.ui.render import message, refusal

Kind = Literal["submission", "amendment", "withdrawal"]


@dataclass(eq=False)
class Attempt:
    kind: Kind
    subject: str
    """The model's name, or the number of runs."""
    keys: Sequence[str]
    """Of the uploads, or of the version of a row, that the form showed."""
    receipts: Sequence[Receipt] = ()
    error: TinyboardError | None = None
    is_pending: bool = True
    """While it runs, and while it is in doubt."""
    is_news: bool = False
    """Whether its form may not say yet how it stands."""

    def make(self, write: Callable[[], Sequence[Receipt]], request: gr.Request) -> None:
        try:
            with one_request(arrival_of(request)):
                self.receipts = write()
        except TinyboardError as error:
            self.error = error
        except Exception:
            self.error = StoreError("The app failed, and it is not known whether this was saved. Look at the board.")
            raise
        finally:
            self.is_pending, self.is_news = self.was_in_doubt, True

    @property
    def was_in_doubt(self) -> bool:
        return isinstance(self.error, InDoubtError)

    def catch_up(self, current: Callable[[], Contents]) -> None:
        """Find out whether a sync has settled the doubt."""
        if self.receipts or not isinstance(self.error, InDoubtError):
            return
        is_settled, plan = self.error.ending(current)
        if plan or (is_settled and self.is_pending):
            self.receipts, self.is_pending, self.is_news = plan.answer if plan else (), False, True

    def doubt_message(self) -> str:
        """Say how far a write that was in doubt has got."""
        what = f"{self.kind} of {self.subject}"
        if self.is_pending:
            return message("warning", f"It is not known yet how your {what} ended. This page will say when it is.")
        if self.receipts:
            return message("success", f"The Hub has now confirmed your {what}: it was saved.")
        return message("error", f"The Hub has now answered: your {what} was not saved, and changed nothing. Try again.")

    def unsaved_message(self, button: str, kept: str = "") -> str:
        """Say why it is not saved, or not yet."""
        if not self.error:
            return message("hint", "Withdrawing…" if self.kind == "withdrawal" else "Saving…")
        if self.was_in_doubt and not self.is_pending:
            return self.doubt_message()
        return refusal(self.error, button, kept)


class Attempts:
    """A visitor's last attempt, those that are still pending, and what each of the visitor's forms has saved."""

    def __init__(self) -> None:
        self._attempts: list[Attempt] = []
        self.seen: dict[str, list[Seen]] = {}
        """By a form's key, oldest first."""

    def __iter__(self) -> Iterator[Attempt]:
        return iter(self._attempts)

    def last(self, key: str) -> Attempt | None:
        return next((attempt for attempt in reversed(self._attempts) if key in attempt.keys), None)

    def make(self, attempt: Attempt, write: Callable[[], Sequence[Receipt]], request: gr.Request) -> None:
        """Carry the attempt out, unless the same form's last one is still running."""
        pending = [earlier for earlier in self._attempts if earlier.is_pending]
        if not any(not earlier.was_in_doubt and set(earlier.keys) & set(attempt.keys) for earlier in pending):
            self._attempts = [*pending, attempt]
            attempt.make(write, request)

    def noting(self, drafts: dict[str, Draft], write: Callable[[], list[Receipt]]) -> list[Receipt]:
        """Call `write`, and note for each form's key what it has stored of that form's draft, or may have."""

        def note(receipts: list[Receipt]) -> list[Receipt]:
            for (key, draft), receipt in zip(drafts.items(), receipts, strict=True):
                self.seen.setdefault(key, []).append(Seen(receipt.submission.id, facts_of(draft.submission())))
            return receipts

        try:
            return note(write())
        except InDoubtError as error:
            for plan in error.plans:
                note(plan.answer)
            raise
        except EditConflictError as error:
            # The message shows the user the other values, so a second press is meant to replace them.
            error.seen.facts.update(error.theirs)
            raise
