"""What can be done to a board, and who may do it. The page, the API and the command line all come through here."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from estimator import Run
from leaderboard.common.errors import RefusedError, SignInError, StoreError, UnloadedError
from leaderboard.common.settings import Settings
from leaderboard.records import Submission, Withdrawal
from leaderboard.records.likeness import repeats
from leaderboard.stores import Contents, Store, open_store

HOUR = 3600


@dataclass(frozen=True)
class Receipt:
    submission: Submission
    is_new: bool

    def to_dict(self) -> dict[str, str | bool | None]:
        stored = self.submission
        facts = {"id": stored.id, "model": stored.model, "label": stored.run.label, "account": stored.account}
        return facts | {"new": self.is_new}


def _same_account(one: str | None, other: str | None) -> bool:
    return (one or "").lower() == (other or "").lower()


class Service:
    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        self.settings = settings
        self.store = store or open_store(settings)
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def contents(self) -> Contents:
        """What is known of the board. Never an empty one in place of one that could not be loaded."""
        contents = self.store.current()
        if not contents.is_loaded:
            cause = self.store.outage.cause if self.store.outage else "it has not been read yet"
            raise UnloadedError(f"The board could not be loaded: {cause}. Its rows are not lost. Try again later.")
        return contents

    def submit(self, run: Run, model: str | None, account: str | None = None, author: str | None = None) -> Receipt:
        return self.submit_all([replace(run, model=model)], account, author)[0]

    def submit_all(self, runs: Sequence[Run], account: str | None = None, author: str | None = None) -> list[Receipt]:
        """Each under its own name. Nothing is stored unless all may be."""
        self._require(account, "Submitting")
        author = None if self.settings.on_space else author
        # An account's submissions take turns, so that several at once cannot slip under the limit.
        with self._turns[account.lower()] if account else nullcontext():
            contents = self._known_contents()
            receipts = [self._receipt(run, account, author, contents) for run in runs]
            new = [receipt.submission for receipt in receipts if receipt.is_new]
            self._check_rate(account, contents, len(new))
            if new:
                self.store.add(new)
        if any(submission.id in self.store.current().withdrawals for submission in new):
            return self.submit_all(runs, account, author)  # this replica had not heard of the withdrawal
        return receipts

    def amend(self, submission_id: str, run: Run, account: str | None = None, author: str | None = None) -> Receipt:
        """Store `run`, which is the row's own with other facts, in its place. Its old link leads to the new row."""
        self._require(account, "Amending")
        with self._turns[account.lower()] if account else nullcontext():
            old = self.standing(submission_id)
            if not self.may_withdraw(old, account):
                raise RefusedError("Only the account that submitted a row, or an admin, can amend it.")
            author = old.author if self.settings.on_space else author
            before = Submission.of(old.run, old.model, author=old.author)
            if Submission.of(run, run.model, author=author).id == before.id:
                return Receipt(old, is_new=False)
            new = Submission.of(run, run.model, old.account, author=author, replaces=old.id)
            self._check_rate(account, self.contents(), 1)
            self.store.add([new])
        return Receipt(new, is_new=True)

    def standing(self, submission_id: str) -> Submission:
        contents = self.contents()
        submission = contents.standing.get(contents.latest(submission_id))
        if submission is None:
            raise RefusedError("No row on the board has this id. It may be withdrawn already.")
        return submission

    def may_withdraw(self, submission: Submission, account: str | None) -> bool:
        """Off a Space there is no login, and whoever runs the app owns the store."""
        if not self.settings.on_space:
            return True
        return account is not None and (self._is_admin(account) or _same_account(account, submission.account))

    def withdraw(self, submission_id: str, account: str | None = None) -> Submission:
        self._require(account, "Withdrawing")
        submission = self.standing(submission_id)
        if not self.may_withdraw(submission, account):
            raise RefusedError("Only the account that submitted a row, or an admin, can withdraw it.")
        self.store.add([Withdrawal.of(submission.id, account)])
        return submission

    def _known_contents(self) -> Contents:
        """Without the board's rows, nobody can tell whether a run is among them."""
        contents = self.store.current()
        try:
            return contents if contents.is_loaded else self.store.refresh()
        except StoreError as error:
            raise StoreError(f"Not saved: the board {error}") from None

    def _is_admin(self, account: str) -> bool:
        return account.lower() in self.settings.admins

    def _require(self, account: str | None, action: str) -> None:
        if self.settings.on_space and not account:
            raise SignInError(
                f"{action} needs a Hugging Face account. Sign in on the page, or pass your token as oauth_token."
            )

    def _receipt(self, run: Run, account: str | None, author: str | None, contents: Contents) -> Receipt:
        new = Submission.of(run, run.model, account, author=author)
        earlier = (head for head in contents.of_model(new.model) if _same_account(head.account, account))
        for head in earlier:
            stored = contents.records[head.id]
            if not isinstance(stored, Submission) or not repeats(new, stored):
                continue
            latest = contents.latest(head.id)
            if latest in contents.standing:
                return Receipt(contents.standing[latest], is_new=False)
            if account and not all(_same_account(head.account, account) for head in contents.withdrawals[latest]):
                raise RefusedError("An admin withdrew this submission, so it cannot be submitted again.")
        while new.id in contents.records:
            new = Submission.of(run, run.model, account, new.attempt + 1, author=author)
        return Receipt(new, is_new=True)

    def _check_rate(self, account: str | None, contents: Contents, count: int) -> None:
        """Counted from the stored records, so it holds across restarts and replicas."""
        if not account or not count or self._is_admin(account):
            return
        now, limit = time.time(), self.settings.submissions_per_hour
        recent = sorted(
            head.created
            for head in contents.heads.values()
            if head.created > now - HOUR and head.model is not None and _same_account(head.account, account)
        )
        if count > limit:
            raise RefusedError(f"Not saved: the rate limit is {limit} submissions an hour. Submit fewer runs at once.")
        if len(recent) + count > limit:
            minutes = math.ceil((recent[count - limit - 1] + HOUR - now) / 60)
            raise RefusedError(
                f"Not saved: {account} has reached the rate limit of {limit} submissions an hour. "
                f"Try again in {minutes} min."
            )
