"""What every store offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Protocol

from leaderboard.records import Record, Submission, Withdrawal


@dataclass(frozen=True, eq=False)
class Contents:
    """A store at one moment. A store hands out the same object for as long as nothing changes."""

    records: Mapping[str, Record] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    """Why each damaged or newer record could not be read."""

    @cached_property
    def withdrawals(self) -> dict[str, Withdrawal]:
        """By the id of the submission."""
        return {record.submission: record for record in self.records.values() if isinstance(record, Withdrawal)}

    @cached_property
    def standing(self) -> dict[str, Submission]:
        """The submissions that are not withdrawn."""
        return {
            key: record
            for key, record in self.records.items()
            if isinstance(record, Submission) and key not in self.withdrawals
        }


@dataclass(frozen=True)
class Outage:
    cause: str
    last_copy: datetime | None


class Store(Protocol):
    @property
    def outage(self) -> Outage | None:
        """Why `current` may be out of date."""

    def add(self, records: Sequence[Record]) -> None:
        """Return only once the records are safe, or raise StoreError. A record that is there already is left alone."""

    def refresh(self) -> Contents:
        """The latest contents, or StoreError."""

    def current(self) -> Contents:
        """The latest contents that are known without asking the network."""

    def watch(self) -> None:
        """Keep `current` up to date from now on."""
