"""What can be done to a board, and who may do it. The page, the API and the command line all come through here."""

import math
import threading
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from estimator import Run
from leaderboard.errors import RefusedError
from leaderboard.records import Submission, Withdrawal
from leaderboard.settings import Settings
from leaderboard.stores import Contents, Store, open_store

HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Receipt:
    submission: Submission
    is_new: bool

    def to_dict(self) -> dict[str, str | bool | None]:
        stored = self.submission
        return {"id": stored.id, "model": stored.model, "account": stored.account, "new": self.is_new}


def _same_account(one: str | None, other: str | None) -> bool:
    return (one or "").lower() == (other or "").lower()


class Service:
    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        self.settings = settings
        self.store = store or open_store(settings)
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def submit(self, run: Run, model: str | None, account: str | None = None) -> Receipt:
        self._require(account, "Submitting")
        # An account's submissions take turns, so that several at once cannot slip under the limit.
        with self._turns[account.lower()] if account else nullcontext():
            contents = self.store.current()
            submission = self._next_attempt(run, model, account, contents)
            is_new = submission.id not in contents.records
            if is_new and account and not self._is_admin(account):
                self._check_rate(account, contents)
            self.store.add([submission])
        if submission.id in self.store.current().withdrawals:  # this replica had not heard of the withdrawal
            return self.submit(run, model, account)
        return Receipt(submission, is_new)

    def may_withdraw(self, submission: Submission, account: str | None) -> bool:
        """Off a Space there is no login, and whoever runs the app owns the store."""
        if not self.settings.on_space:
            return True
        return account is not None and (self._is_admin(account) or _same_account(account, submission.account))

    def withdraw(self, submission_id: str, account: str | None = None) -> Submission:
        self._require(account, "Withdrawing")
        submission = self.store.current().standing.get(submission_id)
        if submission is None:
            raise RefusedError("No row on the board has this id. It may be withdrawn already.")
        if not self.may_withdraw(submission, account):
            raise RefusedError("Only the account that submitted a row, or an admin, can withdraw it.")
        self.store.add([Withdrawal.of(submission_id, account)])
        return submission

    def _is_admin(self, account: str) -> bool:
        return account.lower() in self.settings.admins

    def _require(self, account: str | None, action: str) -> None:
        if self.settings.on_space and not account:
            raise RefusedError(
                f"{action} needs a Hugging Face account. Sign in on the page, or pass your token as oauth_token."
            )

    def _next_attempt(self, run: Run, model: str | None, account: str | None, contents: Contents) -> Submission:
        attempts = (Submission.of(run, model, account, attempt) for attempt in count())
        while withdrawal := contents.withdrawals.get((submission := next(attempts)).id):
            if not _same_account(withdrawal.account, account) and account:
                raise RefusedError("An admin withdrew this submission, so it cannot be submitted again.")
        return submission

    def _check_rate(self, account: str, contents: Contents) -> None:
        """Counted from the stored records, so it holds across restarts and replicas."""
        now, limit = datetime.now(UTC), self.settings.submissions_per_hour
        recent = sorted(
            record.created
            for record in contents.records.values()
            if isinstance(record, Submission) and record.created > now - HOUR and _same_account(record.account, account)
        )
        if len(recent) >= limit:
            minutes = math.ceil((recent[-limit] + HOUR - now).total_seconds() / 60)
            raise RefusedError(
                f"Not saved: {account} has reached the rate limit of {limit} submissions an hour. "
                f"Try again in {minutes} min."
            )
