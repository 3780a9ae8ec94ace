"""A board in a Hub dataset, which several replicas may write to at once."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

from leaderboard.common.deadline import end_within, seconds_until
from leaderboard.common.errors import StoreError
from leaderboard.records import Record
from leaderboard.stores import layout
from leaderboard.stores.base import Answer, Contents, OnRead, Outage, Plan, Planner
from leaderboard.stores.commits import CommitBudget
from leaderboard.stores.dataset import Dataset
from leaderboard.stores.hub_calls import HubError, RetryPolicy
from leaderboard.stores.replica import Replica
from leaderboard.stores.transport import TransientError
from leaderboard.stores.unconfirmed import UnconfirmedCommit, UnconfirmedCommits
from leaderboard.stores.writes import Write, plan_together

logger = logging.getLogger(__name__)
POLL_SECONDS = 15.0
START_SECONDS = 10.0
MERGES_AT_ONCE = 10
# This share of the deadline is kept for finding out whether a commit without an answer happened.
CHECKING = 0.15
# A failed write is shown as an outage for this long, even if reading works.
FAILED_WRITE_SECONDS = 30.0
_TOO_SLOW = "the Hub did not answer in time"


class _NoCommitsLeftError(HubError):
    """The board's own budget is used up, so the Hub is not at fault."""


def _unanswered(writes: Iterable[Write]) -> list[Write]:
    return [write for write in writes if not write.answer.done()]


def _was_turned_down(error: Exception) -> bool:
    """Return whether a commit that failed with `error` certainly did not happen."""
    if isinstance(error, TransientError):
        return not error.may_have_committed
    return isinstance(error, HfHubHTTPError | OfflineModeIsEnabled)


class HubStore:
    def __init__(
        self,
        repo: str,
        token: str | None,
        mirrors: Path,
        retry_policy: RetryPolicy | None = None,
        budget: CommitBudget | None = None,
    ) -> None:
        self._read_failure: str | None = None
        self._write_failure: tuple[str, float] | None = None
        self._last_sync_worked = False
        self._retry_policy, self._budget = retry_policy or RetryPolicy(), budget or CommitBudget()
        self._repo = repo
        folder = mirrors / repo.replace("/", "--")
        self._replica = Replica(Dataset(repo, token, self._retry_policy), folder, self._budget)
        self._unconfirmed = UnconfirmedCommits(
            folder / "unconfirmed", self._retry_policy.deadline + self._retry_policy.settling
        )
        self._lock = threading.Lock()  # held for all traffic with the Hub; readers never wait for it
        self._answering = threading.Lock()  # a write is planned, answered or given up by one thread at a time
        self._waiting: deque[Write] = deque()
        self._closed = threading.Event()

    @property
    def outage(self) -> Outage | None:
        failed_write, until = self._write_failure or (None, 0.0)
        cause = self._read_failure or (failed_write if time.monotonic() < until else None)
        return Outage(cause, self._replica.read_at) if cause else None

    def current(self) -> Contents:
        return self._replica.contents

    def refresh(self) -> Contents:
        with self._lock:
            try:
                self._sync()
            except HubError as error:
                self._read_failure = str(error)
                raise StoreError(f"{self._repo} could not be loaded: {error}. Try again later.") from None
            return self._replica.contents

    def add(self, records: Sequence[Record]) -> None:
        """Store the records. With none, only create the dataset and its card."""
        if records:
            self._carry_out(lambda contents: Plan(layout.absent(records, contents), None), needs_latest=False)
            return
        with self._lock:
            try:
                self._retry_policy.call(self._replica.set_up)
            except HubError as error:
                raise StoreError(f"{self._repo} could not be set up: {error}. Try again later.") from None

    def write(self, planner: Planner[Answer]) -> Answer:
        return self._carry_out(planner, needs_latest=True)

    def watch(self, interval: float = POLL_SECONDS, *, on_read: OnRead | None = None) -> None:
        self._read_failure, self._replica.on_read = "the Hub has not answered yet", on_read
        first_round = threading.Event()

        def poll() -> None:
            while not self._closed.is_set():
                with self._lock:
                    self._poll_once()
                first_round.set()
                self._closed.wait(interval)

        threading.Thread(target=poll, name="tinyboard-poller", daemon=True).start()
        if not first_round.wait(START_SECONDS) and self._replica.has_listing:
            first_round.wait()  # the Hub answers, and the board is large
        self._replica.on_read = None

    def close(self) -> None:
        """Stop watching, and wait for what is under way."""
        self._closed.set()
        with self._lock:
            pass

    def _poll_once(self) -> None:
        try:
            if self._replica.commit is None:
                self._retry_policy.call(self._replica.set_up)
            self._sync()
        except HubError as error:
            self._read_failure = str(error)
        except Exception as error:  # polling must outlive whatever the client raises
            logger.error("Reading the board failed with %s.", type(error).__name__)
            self._read_failure = "reading the board failed"

    def _sync(self, create: bool = False) -> None:
        asked_at = time.time()
        was_down = self._read_failure or not self._last_sync_worked
        self._last_sync_worked = False  # stays so if the sync raises
        self._replica.sync(create)
        self._last_sync_worked = True
        self._unconfirmed.settle_by(self._replica.contents, self._replica.commit, asked_at)
        if was_down:
            self._read_failure = self._write_failure = None

    def _carry_out(self, planner: Planner[Answer], needs_latest: bool) -> Answer:
        """Queue a write and wait for its answer. Writes that arrive while a commit is under way share the next one."""
        write = Write(planner, end_within(self._retry_policy.deadline), needs_latest)
        self._waiting.append(write)
        # In a thread, so that the caller has its answer by the deadline, and before the files are merged.
        threading.Thread(target=self._write_waiting, name="tinyboard-writer", daemon=False).start()
        with suppress(TimeoutError):
            write.answer.exception(seconds_until(write.end))
        with self._answering:
            is_late = write.answer.cancel()
        if is_late:
            self._note_failed_write(_TOO_SLOW)
        elif not isinstance(write.answer.exception(), HubError):
            return cast(Answer, write.answer.result())
        cause = _TOO_SLOW if is_late else str(write.answer.exception())
        return cast(Answer, write.answer_despite(cause, self._unconfirmed, self.current))

    def _note_failed_write(self, cause: str) -> None:
        self._write_failure = cause, time.monotonic() + FAILED_WRITE_SECONDS

    def _next_batch(self) -> list[Write]:
        """Return the waiting writes. When commits are scarce, first wait for the next turn, so that more can join."""
        wait = self._budget.wait()
        if self._waiting and time.monotonic() + wait < self._waiting[0].end - self._retry_policy.deadline / 4:
            time.sleep(wait)
        return _unanswered(self._waiting.popleft() for _ in range(len(self._waiting)))

    def _write_waiting(self) -> None:
        with self._lock:
            batch = self._next_batch()
            if not batch:
                return
            end = max(write.end for write in batch)
            last_try = end - CHECKING * min(self._retry_policy.deadline, seconds_until(end))
            try:
                replace(self._retry_policy, counts_conflicts=False).call(
                    partial(self._try_to_save, batch), end=last_try
                )
            except Exception as error:  # every caller must get an answer
                self._answer_failed(batch, error, end)
                return
            if any(write.sent for write in batch):
                self._merge()

    def _try_to_save(self, batch: list[Write]) -> None:
        """Plan the writes against the dataset as it is now, and commit. A conflict means planning again."""
        while _unanswered(batch):
            self._sync(create=not all(write.needs_latest for write in batch))
            rewrites_card = self._replica.rewrites_card()
            with self._answering:
                plans = plan_together(_unanswered(batch), self._replica.contents, self._unconfirmed)
                attempt = self._about_to_send(plans, rewrites_card) if plans and self._replica.commit else None
            if attempt:
                self._send(attempt, plans)
            elif plans:  # a write that is refused must not create the dataset
                self._sync(create=True)

    def _about_to_send(self, plans: Mapping[Write, Plan[Any]], rewrites_card: bool) -> UnconfirmedCommit:
        """Note the commit as in doubt before it is sent, since the process may not live to see the answer."""
        if self._budget.is_spent:
            minutes = math.ceil(self._budget.wait() / 60)
            raise _NoCommitsLeftError(f"this board has used the Hub's commits for the next {minutes} min")
        # New paths cannot undo another replica's commit. A plan that is out of date can, and so can a rewritten card.
        needs_parent = rewrites_card or any(write.needs_latest for write in plans)
        records = [record for plan in plans.values() for record in plan.records]
        may_land_until = time.time() + self._retry_policy.deadline + self._retry_policy.settling
        attempt = UnconfirmedCommit(records, self._replica.commit if needs_parent else None, may_land_until)
        self._unconfirmed.add(attempt)
        for write, plan in plans.items():
            write.sent.append((attempt, plan))
        return attempt

    def _send(self, attempt: UnconfirmedCommit, plans: Mapping[Write, Plan[Any]]) -> None:
        try:
            self._replica.add_once(attempt.records, attempt.parent)
        except Exception as error:
            if _was_turned_down(error):
                for write in plans:
                    write.sent.pop()
                self._unconfirmed.settle(attempt)
            else:
                # After an error the Hub is done with a commit. After silence or nonsense it may still be working.
                is_done = isinstance(error, TransientError) and not error.is_silence
                attempt.may_land_until = 0.0 if is_done else time.time() + self._retry_policy.settling
            raise
        self._unconfirmed.settle(attempt)
        self._write_failure = None
        with self._answering:
            for write in _unanswered(plans):
                write.answer.set_result(plans[write].answer)

    def _answer_failed(self, batch: list[Write], error: Exception, end: float) -> None:
        """Answer the writes of a failed commit. It may have happened all the same, so look once more first."""
        cause = error if isinstance(error, HubError) else HubError(f"writing failed with {type(error).__name__}")
        if any(not attempt.is_settled for write in batch for attempt, _ in write.sent):
            with suppress(Exception):  # then it stays in doubt
                replace(self._retry_policy, attempts=2).call(self._sync, end=end - 0.01 * self._retry_policy.deadline)
        with self._answering:
            for write in _unanswered(batch):
                if not (isinstance(error, _NoCommitsLeftError) or write.stored_plan(self._replica.contents)):
                    self._note_failed_write(str(cause))
                write.answer.set_exception(cause)

    def _merge(self) -> None:
        """Merge small files. If that fails, it is tried after the next write."""
        single_try = replace(self._retry_policy, attempts=2)
        try:
            for _ in range(MERGES_AT_ONCE):
                if self._budget.is_spent or not self._replica.is_due_for_merging:
                    return
                single_try.call(self._replica.merge_once)
        except (HubError, RuntimeError) as error:  # a process that is ending can start no download threads
            logger.info("Merging files is put off: %s.", error)
