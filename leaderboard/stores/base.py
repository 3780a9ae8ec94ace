"""What every store offers."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Protocol, TypeVar

from leaderboard.records import Record, Submission, Withdrawal

Kind = TypeVar("Kind", bound=Record)


class Head(NamedTuple):
    """What a store keeps in memory of a record. The rest is read when it is asked for."""

    id: str
    created: float
    account: str | None
    model: str | None
    """None for a withdrawal."""
    target: str | None
    """The submission that it withdraws or replaces."""
    digests: str
    """Of its benchmarks, which tell on whose boards it is."""
    path: str = ""
    offset: int = 0
    length: int = 0

    @classmethod
    def of(cls, record: Record, path: str = "", offset: int = 0, length: int = 0) -> "Head":
        facts = record.id, record.created.timestamp(), record.account and sys.intern(record.account)
        if isinstance(record, Withdrawal):
            return cls(*facts, None, record.submission, "", path, offset, length)
        digests = sys.intern(" ".join(answers.edition for answers in record.run.benchmarks.values()))
        return cls(*facts, record.model, record.replaces, digests, path, offset, length)


class Selection(Mapping[str, Kind]):
    """Some of the records, each read only when it is looked up."""

    def __init__(self, records: Mapping[str, Record], ids: Mapping[str, str]) -> None:
        self._records, self.ids = records, ids

    def __getitem__(self, key: str) -> Kind:
        return self._records[self.ids[key]]  # type: ignore[return-value]

    def __contains__(self, key: object) -> bool:
        return key in self.ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Contents:
    """A store at one moment. A store hands out the same object for as long as nothing changes."""

    records: Mapping[str, Record] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    """Why each damaged or newer record could not be read."""
    is_loaded: bool = True
    """False while a store has not been read at all, and so cannot tell what it holds."""

    @cached_property
    def heads(self) -> Mapping[str, Head]:
        known: Mapping[str, Head] | None = getattr(self.records, "heads", None)
        return {key: Head.of(record) for key, record in self.records.items()} if known is None else known

    @cached_property
    def _pointing(self) -> list[Head]:
        return sorted((head for head in self.heads.values() if head.target), key=lambda head: (head.created, head.id))

    @cached_property
    def withdrawals(self) -> Mapping[str, Withdrawal]:
        """By the id of the submission."""
        return Selection(self.records, {str(head.target): head.id for head in self._pointing if head.model is None})

    @cached_property
    def successors(self) -> dict[str, str]:
        """By the id of an amended submission, that of its replacement. Of two made at once, the later counts."""
        successors: dict[str, str] = {}
        for head in self._pointing:
            if head.model is not None and head.target:
                if rival := successors.get(head.target):
                    successors.setdefault(rival, head.id)
                successors[head.target] = head.id
        return successors

    def latest(self, key: str) -> str:
        """Where an old link leads. An id covers what its record replaces, so there can be no circle."""
        while key in self.successors:
            key = self.successors[key]
        return key

    @cached_property
    def standing(self) -> Mapping[str, Submission]:
        """The submissions that are neither withdrawn nor replaced."""
        gone = {*self.successors, *map(self.latest, self.withdrawals)}
        ids = {key: key for key, head in self.heads.items() if head.model is not None and key not in gone}
        return Selection(self.records, ids)

    def of_model(self, model: str) -> Collection[Head]:
        return [head for head in self.heads.values() if head.model == model]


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
