"""What can be done to a board, and who may do it. The page, the API and the command line all come through here."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from estimator import Run
from leaderboard.common.deadline import end_within, seconds_until
from leaderboard.common.errors import LoadingError, RefusedError, SignInError, StoreError, UnloadedError
from leaderboard.common.settings import Settings
from leaderboard.hosting import planning
from leaderboard.hosting.planning import Receipt, Seen
from leaderboard.records import Submission, Withdrawal
from leaderboard.records.facts import facts_of
from leaderboard.records.kinds import same_account
from leaderboard.stores import Contents, Store, open_store
from leaderboard.stores.base import Plan

HOUR = 3600
STRANGER = ""
"""In place of an account, for a visitor from another machine to an app that has no login."""
# How long a write waits for the rows to load. It leaves the rest of a request's time for the write itself.
WRITE_PATIENCE_SECONDS = 20
_STILL_LOADING = "The app has just started, and the board's rows are still loading."


@dataclass(frozen=True)
class Draft:
    """A run as a user wants it on the board."""

    run: Run
    author: str | None = None
    seen: Sequence[Seen] = ()
    """Oldest first, what the user's form has saved of this run, or tried to. It ties the run to its row."""

    def submission(self, account: str | None = None) -> Submission:
        return Submission.of(self.run, self.run.model, account, author=self.author)


def _row(contents: Contents, key: str) -> Submission:
    if row := contents.row(key):
        return row
    raise RefusedError("No row on the board has this id. It may be withdrawn already.")


class Service:
    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        self.settings = settings
        self.store = store or open_store(settings)
        self._is_ready = threading.Event()
        self._is_ready.set()

    def start_loading(self) -> None:
        """Note that the store's first reading is to come. Until `end_loading`, readers are not kept waiting for it."""
        self._is_ready.clear()

    def end_loading(self) -> None:
        self._is_ready.set()

    def wait_for_loading(self, seconds: float | None = None) -> bool:
        """Wait until the first reading has ended, and return whether it has."""
        return self._is_ready.wait(seconds)

    @property
    def is_loading(self) -> bool:
        return not self._is_ready.is_set()

    def last_copy(self) -> Contents:
        """Return the board's last known contents, which may be none at all."""
        return Contents(is_loaded=False) if self.is_loading else self.store.current()

    def contents(self) -> Contents:
        """Return the board's last known contents. Raises UnloadedError rather than show an unloaded board as empty."""
        if self.is_loading:
            raise LoadingError(_STILL_LOADING)
        contents = self.store.current()
        if not contents.is_loaded:
            cause = self.store.outage.cause if self.store.outage else "it has not been read yet"
            raise UnloadedError(f"The board could not be loaded: {cause}. Its rows are not lost. Try again later.")
        return contents

    def row(self, submission_id: str) -> Submission:
        return _row(self.contents(), submission_id)

    def submit(self, run: Run, model: str | None, account: str | None = None, author: str | None = None) -> Receipt:
        return self.submit_all([replace(run, model=model)], account, author)[0]

    def submit_all(self, runs: Sequence[Run], account: str | None = None, author: str | None = None) -> list[Receipt]:
        """Submit each run under its own name. Nothing is stored unless all may be."""
        return self.save([Draft(run, author) for run in runs], account)

    def save(self, drafts: Sequence[Draft], account: str | None = None) -> list[Receipt]:
        """Add a row for each draft, or amend the row that it has. Nothing is stored unless all may be."""
        self._require(account, "Submitting")
        return self._write(self._saving(drafts, account), account)

    def preview(self, drafts: Sequence[Draft], account: str | None = None) -> list[Receipt]:
        """Return what `save` would, going by the last copy of the board.

        Where it would refuse, return the drafts as new rows.
        """
        receipts = self._saving(drafts, account)
        try:
            return receipts(self.last_copy())
        except (RefusedError, StoreError):
            return receipts(Contents())

    def amend(
        self,
        submission_id: str,
        run: Run,
        account: str | None = None,
        author: str | None = None,
        seen: Sequence[Seen] = (),
    ) -> Receipt:
        """Change a row in the ways that `run` and `author` differ from the version `submission_id`.

        What others have changed since then is kept. If they changed the same fact, this raises EditConflictError.
        """
        self._require(account, "Amending")

        def receipts(contents: Contents) -> list[Receipt]:
            row = _row(contents, submission_id)
            if not self.may_withdraw(row, account):
                raise RefusedError("Only the account that submitted a row, or an admin, can amend it.")
            shown = contents.version(submission_id) or row
            draft = Submission.of(run, run.model, author=shown.author if self.settings.needs_account else author)
            before = planning.last_stored(seen, contents) or Seen(shown.id, facts_of(shown))
            receipt = planning.amendment(row, before, draft, account)
            return [replace(receipt, is_new=receipt.is_stored)]

        return self._write(receipts, account)[0]

    def withdraw(self, submission_id: str, account: str | None = None) -> Submission:
        """Take a row off the board, and return it. Withdrawing it again gives the same answer, and stores nothing."""
        self._require(account, "Withdrawing")

        def plan(contents: Contents) -> Plan[list[Receipt]]:
            row = contents.version(contents.latest(submission_id))
            if not row:
                raise RefusedError("No row on the board has this id.")
            if not self.may_withdraw(row, account):
                raise RefusedError("Only the account that submitted a row, or an admin, can withdraw it.")
            records = [] if row.id in contents.withdrawals else [Withdrawal.of(row.id, account)]
            return Plan(records, [Receipt(row, is_new=False)])

        self._wait_to_write()
        return self.store.write(plan)[0].submission

    def may_withdraw(self, submission: Submission, account: str | None) -> bool:
        """Return whether the account may withdraw or amend a row. Without a login, this machine's user may."""
        if not account:
            return account != STRANGER and not self.settings.needs_account
        return not self.settings.needs_account or (self._is_admin(account) or same_account(account, submission.account))

    def _saving(self, drafts: Sequence[Draft], account: str | None) -> Callable[[Contents], list[Receipt]]:
        """Check the drafts, and return what plans them."""
        has_login, account = self.settings.needs_account, account or None
        submissions = [(replace(draft, author=None) if has_login else draft).submission(account) for draft in drafts]

        def receipts(contents: Contents) -> list[Receipt]:
            planned: list[Receipt] = []
            taken: set[str] = set()
            models = {submission.model for submission in submissions}
            namesakes = {model: planning.versions_named(model, account, contents) for model in models}
            for draft, submission in zip(drafts, submissions, strict=True):
                seen = planning.last_stored(draft.seen, contents)
                row = contents.row(seen.version) if seen else None
                if seen and row and row.id not in taken and self.may_withdraw(row, account):
                    receipt = planning.amendment(row, seen, submission, account)
                else:
                    receipt = planning.submission(submission, namesakes[submission.model], contents, taken)
                stored = receipt.submission
                planned.append(Receipt(stored, is_new=False) if stored.id in taken else receipt)
                taken |= {stored.id, stored.replaces or stored.id}
            return planned

        return receipts

    def _write(self, receipts_for: Callable[[Contents], list[Receipt]], account: str | None) -> list[Receipt]:
        def plan(contents: Contents) -> Plan[list[Receipt]]:
            receipts = receipts_for(contents)
            records = [receipt.submission for receipt in receipts if receipt.is_stored]
            self._check_rate(account, contents, len(records))
            return Plan(records, receipts, [receipt.submission.id for receipt in receipts])

        self._wait_to_write()
        return self.store.write(plan)

    def _wait_to_write(self) -> None:
        if not self.wait_for_loading(seconds_until(end_within(WRITE_PATIENCE_SECONDS))):
            raise LoadingError(f"{_STILL_LOADING} Nothing was stored. Try again in a minute.")

    def _is_admin(self, account: str) -> bool:
        return account.lower() in self.settings.admins

    def refusal(self, account: str | None, action: str) -> RefusedError | None:
        """Return why a visitor without an account may not write, if that is so."""
        if account or not (self.settings.needs_account or account == STRANGER):
            return None
        if self.settings.on_space:
            return SignInError(
                f"{action} needs a Hugging Face account. Sign in on the page, or pass your token as oauth_token."
            )
        if header := self.settings.proxy_header:
            return RefusedError(f"{action} needs an account, and the header {header} names none. Log in at the proxy.")
        return RefusedError(
            f"{action} needs an account, since other machines reach this board. Its host can make accounts with "
            "TINYBOARD_ACCOUNTS, or take a proxy's with TINYBOARD_PROXY_HEADER."
        )

    def _require(self, account: str | None, action: str) -> None:
        if refusal := self.refusal(account, action):
            raise refusal

    def _check_rate(self, account: str | None, contents: Contents, count: int) -> None:
        """Refuse submissions over the rate limit.

        Stored records are counted, so it holds across restarts and replicas.
        """
        if not account or not count or self._is_admin(account):
            return
        now, limit = time.time(), self.settings.submissions_per_hour
        recent = sorted(
            head.created
            for head in contents.heads.values()
            if head.created > now - HOUR and head.model is not None and same_account(head.account, account)
        )
        if count > limit:
            raise RefusedError(f"Not saved: the rate limit is {limit} submissions an hour. Submit fewer runs at once.")
        if len(recent) + count > limit:
            minutes = math.ceil((recent[count - limit - 1] + HOUR - now) / 60)
            raise RefusedError(
                f"Not saved: {account} has reached the rate limit of {limit} submissions an hour. "
                f"Try again in {minutes} min."
            )
