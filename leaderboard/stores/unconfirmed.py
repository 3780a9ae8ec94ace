"""Commits that were sent to the Hub and not confirmed. They are kept on disk, so that the next command knows too."""

import logging
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from estimator import InputError
from estimator.resources import sweep_draft, write_atomically
from leaderboard.common.errors import StoreError
from leaderboard.records import Record, decode, encode
from leaderboard.stores.base import Contents, Plan

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class UnconfirmedCommit:
    """A commit that may or may not have happened."""

    records: Sequence[Record]
    parent: str | None
    """The commit that it must follow. It cannot happen once the dataset has moved on."""
    may_land_until: float
    """In seconds since the epoch. The Hub may still be working on a commit that it did not answer."""
    is_settled: bool = False
    """Whether the store's contents now tell how it ended."""


class InDoubtError(StoreError):
    """It is not known yet how a write ended, or one that it depends on."""

    def __init__(self, message: str, unconfirmed: Sequence[UnconfirmedCommit], plans: Sequence[Plan[Any]]) -> None:
        super().__init__(message)
        self._unconfirmed = unconfirmed
        self.plans = plans
        """Those that may have been carried out."""

    def ending(self, current: Callable[[], Contents]) -> tuple[bool, Plan[Any] | None]:
        """Return whether the commits are settled, and the plan that was carried out, if one was."""
        is_settled = all(attempt.is_settled for attempt in self._unconfirmed)  # first, as a sync settles last
        contents = current()
        return is_settled, next((plan for plan in self.plans if contents.holds(plan.records)), None)


class UnconfirmedCommits:
    def __init__(self, folder: Path, longest_wait: float) -> None:
        """Take over what other processes left in `folder`. A commit lands within `longest_wait` seconds, or never."""
        self._folder = folder
        self._files: dict[UnconfirmedCommit, Path] = {}
        for path in folder.glob("*.jsonl"):
            with suppress(OSError, ValueError, InputError):
                parent, *lines = path.read_bytes().splitlines()
                records = [decode(line, path.name) for line in lines]
                self._files[
                    UnconfirmedCommit(records, parent.decode() or None, path.stat().st_mtime + longest_wait)
                ] = path
        for path in folder.glob(".*.tmp"):
            sweep_draft(path)

    def __iter__(self) -> Iterator[UnconfirmedCommit]:
        return iter(list(self._files))

    def add(self, attempt: UnconfirmedCommit) -> None:
        path = self._files[attempt] = self._folder / f"{secrets.token_hex(8)}.jsonl"
        try:
            write_atomically(path, b"".join([f"{attempt.parent or ''}\n".encode(), *map(encode, attempt.records)]))
        except OSError as error:
            logger.warning("Unconfirmed writes cannot be noted in %s (%s).", self._folder, error.strerror)

    def settle(self, attempt: UnconfirmedCommit) -> None:
        attempt.is_settled = True
        with suppress(OSError):
            self._files.pop(attempt).unlink()

    def settle_by(self, contents: Contents, commit: str | None, asked_at: float) -> None:
        """Settle those that a reading of the dataset decides: they have landed, or no longer can."""
        for attempt in self:
            if (
                contents.holds(attempt.records)
                or attempt.parent not in (None, commit)
                or asked_at >= attempt.may_land_until
            ):
                self.settle(attempt)
