"""The interface of a store, and its contents at one moment."""

import sys
from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast

from leaderboard.records import Record, Submission, Withdrawal
from leaderboard.records.tags import tag_of

Answer = TypeVar("Answer")


class Head(NamedTuple):
    """What a store keeps in memory of a record. The rest is read when it is asked for."""

    id: str
    created: float
    account: str | None
    """Who wrote the record."""
    model: str | None
    """None for a withdrawal."""
    target: str | None
    """The submission that it withdraws or replaces."""
    label: str | None
    author: str | None
    tags: str
    """Of its tasks, between spaces. They tell on which boards it is."""
    path: str = ""
    offset: int = 0
    length: int = 0

    @classmethod
    def of(cls, record: Record, path: str = "", offset: int = 0, length: int = 0) -> "Head":
        facts = record.id, record.created.timestamp(), record.writer and sys.intern(record.writer)
        if isinstance(record, Withdrawal):
            return cls(*facts, None, record.submission, None, None, "", path, offset, length)
        tags = sys.intern(" ".join(map(tag_of, record.run.benchmarks.values())))
        return cls(*facts, record.model, record.replaces, record.run.label, record.author, tags, path, offset, length)


OnRead = Callable[[Head, Submission], None]
"""Is handed a submission that a store has just decoded, and will not keep in memory."""


class Selection(Mapping[str, Submission]):
    """Some of the submissions, each read only when it is looked up."""

    def __init__(self, read: Callable[[str], Submission], ids: Mapping[str, object]) -> None:
        self._read, self._ids = read, ids

    def __getitem__(self, key: str) -> Submission:
        if key not in self._ids:
            raise KeyError(key)
        return self._read(key)

    def __contains__(self, key: object) -> bool:
        return key in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)


def _versions_by_row(amendments: Iterable[Head]) -> list[list[str]]:
    """Return the ids of each amended row's versions, from its first submission to the version that counts.

    Two copies of a board can amend one version apart and then be merged. The longer line of amendments then counts,
    and of two equally long ones the later. So the next amendment always counts, whatever a replica's clock says.
    """
    replacing: defaultdict[str, list[Head]] = defaultdict(list)
    for amendment in amendments:
        replacing[str(amendment.target)].append(amendment)
    amendment_ids = {amendment.id for rivals in replacing.values() for amendment in rivals}
    rows = []
    for first in replacing.keys() - amendment_ids:
        versions, generation = [first], replacing[first]
        # An id covers what its record replaces, so there can be no circle.
        while generation:
            versions += [amendment.id for amendment in sorted(generation, key=lambda head: (head.created, head.id))]
            generation = [later for amendment in generation for later in replacing.get(amendment.id, ())]
        rows.append(versions)
    return rows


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
        return [head for head in self.heads.values() if head.target]

    @cached_property
    def _versions(self) -> dict[str, list[str]]:
        rows = _versions_by_row(head for head in self._pointing if head.model is not None)
        return {key: versions for versions in rows for key in versions}

    def versions(self, key: str) -> list[str]:
        """Return the ids of all versions of the row that `key` is a version of. The last is the one that counts."""
        return self._versions.get(key, [key])

    def latest(self, key: str) -> str:
        """Return the id of the version that an old link leads to."""
        return self.versions(key)[-1]

    @cached_property
    def successors(self) -> dict[str, str]:
        """The id of the version that counts, by the id of each that no longer does."""
        return {key: versions[-1] for key, versions in self._versions.items() if key != versions[-1]}

    @cached_property
    def withdrawals(self) -> dict[str, list[Head]]:
        """The withdrawals, by the id of a row's latest version. To withdraw any version is to withdraw the row."""
        withdrawals: dict[str, list[Head]] = {}
        for head in self._pointing:
            if head.model is None:
                withdrawals.setdefault(self.latest(str(head.target)), []).append(head)
        return withdrawals

    def owner(self, key: str) -> str | None:
        """Return the account that first submitted the row."""
        return next(self.heads[version].account for version in self.versions(key) if version in self.heads)

    def version(self, key: str) -> Submission | None:
        """Return one version of a row, under the account of the row's owner, whoever wrote it."""
        record = self.records.get(key)
        return record.owned_by(self.owner(key)) if isinstance(record, Submission) else None

    def history(self, key: str) -> list[Submission]:
        """Return the row's versions, as `versions` lists them, without any that cannot be read."""
        return [version for version in map(self.version, self.versions(key)) if version]

    def row(self, key: str) -> Submission | None:
        """Return the row that `key` is a version of, as it is today. None if it is withdrawn or unknown."""
        return None if self.latest(key) in self.withdrawals else self.version(self.latest(key))

    @cached_property
    def rows(self) -> Mapping[str, Submission]:
        """The rows on the board, by the id of their latest version."""
        gone = {*self.successors, *self.withdrawals}
        ids = {key: None for key, head in self.heads.items() if head.model is not None and key not in gone}
        return Selection(lambda key: cast(Submission, self.version(key)), ids)

    @cached_property
    def rows_by_tags(self) -> dict[str, list[str]]:
        """The ids of `rows`, by `Head.tags`. Few lists of tags differ, so a board finds its rows without a search."""
        ids, heads = defaultdict(list), self.heads
        for key in self.rows:
            ids[heads[key].tags].append(key)
        return dict(ids)

    @cached_property
    def first_heads_by_tags(self) -> dict[str, Head]:
        """The oldest record with each list of tags, even if it is withdrawn. The oldest of them comes first."""
        firsts: dict[str, Head] = {}
        for head in self.heads.values():
            first = firsts.setdefault(head.tags, head)
            if head.created <= first.created and (head.created, head.id) < (first.created, first.id):
                firsts[head.tags] = head
        return {head.tags: head for head in sorted(firsts.values(), key=lambda head: (head.created, head.id))}

    def holds(self, records: Iterable[Record]) -> bool:
        return all(record.id in self.heads for record in records)

    def including(self, records: Iterable[Record]) -> "Contents":
        """Return the contents as they would be with `records` stored."""
        added = {record.id: record for record in records}
        supposed = replace(self, records=ChainMap(added, cast(Any, self.records)))
        # Filled in here, or every stored record would be read for its head.
        vars(supposed)["heads"] = {**self.heads, **{key: Head.of(record) for key, record in added.items()}}
        return supposed

    def lacks(self, key: str, created: float) -> bool:
        """Return whether the record still has to be stored here.

        Two copies of a board can make the same amendment at different times. The time decides between rival
        amendments, so both copies must come to hold the earlier one.
        """
        held = self.heads.get(key)
        return held is None or (held.model is not None and held.target is not None and int(created) < held.created)

    def of_model(self, model: str) -> Collection[Head]:
        return [head for head in self.heads.values() if head.model == model]


@dataclass(frozen=True)
class Plan(Generic[Answer]):
    """What a write comes to, given a store's contents."""

    records: Sequence[Record]
    answer: Answer
    """What the caller is told once the records are stored."""
    rows: Sequence[str] = ()
    """The ids of the versions that the answer speaks of."""


Planner = Callable[[Contents], Plan[Answer]]
"""Plans a write, or raises why it is refused. It may be asked several times, and changes nothing."""


@dataclass(frozen=True)
class Outage:
    cause: str
    last_copy: datetime | None


class Store(Protocol):
    @property
    def outage(self) -> Outage | None:
        """The reason why `current` may be out of date, if any."""

    def add(self, records: Sequence[Record]) -> None:
        """Return only once the records are safe, or raise StoreError. A record that is there already is left alone."""

    def write(self, planner: Planner[Answer]) -> Answer:
        """Plan against the latest contents and store the result, with no other write in between.

        Raises the planner's refusal, InDoubtError if it is not known how the write ended, or another StoreError.
        """

    def refresh(self) -> Contents:
        """Return the latest contents, or raise StoreError."""

    def current(self) -> Contents:
        """Return the latest contents that are known without asking the network."""

    def watch(self, *, on_read: OnRead | None = None) -> None:
        """Read the store, and keep `current` up to date from now on. `on_read` hears of this first reading alone."""
