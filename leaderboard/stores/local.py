"""A board in a local folder: one file per record."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from estimator.resources import sweep_draft, write_atomically
from leaderboard.common import deadline
from leaderboard.common.errors import StoreError
from leaderboard.records import Record, encode
from leaderboard.stores import layout
from leaderboard.stores.base import Answer, Contents, Head, OnRead, Plan, Planner
from leaderboard.stores.index import Index
from leaderboard.stores.layout import RecordFile

# File systems keep coarse times, so a folder that changed this recently may change again under the same time.
SETTLING_NS = 2 * 10**9


class LocalStore:
    outage = None

    def __init__(self, folder: Path, index: Path | None = None) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._listings: dict[str, tuple[int | None, dict[str, RecordFile]]] = {}
        self._index = Index(index)
        self._files = self._index.load()
        self._contents: Contents | None = None
        self._on_read: OnRead | None = None

    def add(self, records: Sequence[Record]) -> None:
        self.write(lambda contents: Plan(layout.absent(records, contents), None))

    def write(self, planner: Planner[Answer]) -> Answer:
        plan = planner(contents := self.current())
        if not plan.records:  # so a refusal, or nothing to store, needs no writable folder
            return plan.answer
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", timeout=deadline.REQUEST_SECONDS), self._lock:
                if (latest := self.current()) is not contents:
                    plan = planner(latest)
                self._store_all_or_none(plan.records)
        except Timeout:
            raise StoreError(f"Not saved: another program is writing to {self.folder}. Try again later.") from None
        except OSError as error:
            raise StoreError(
                f"Not saved: {self.folder} cannot be written ({error.strerror}). "
                "Free some space or set TINYBOARD_HOME to a writable folder, then try again."
            ) from error
        return plan.answer

    def _store_all_or_none(self, records: Sequence[Record]) -> None:
        paths = {self.folder / layout.record_path(record, self._files): record for record in records}
        try:
            for path, record in paths.items():
                write_atomically(path, encode(record))
        except OSError:
            for path in paths:
                with suppress(OSError):
                    path.unlink()
            raise

    def refresh(self) -> Contents:
        """Read every file that is new or has changed."""
        return self._scan(thorough=True)

    def current(self) -> Contents:
        """Look only into the folders that have changed, which is quick enough for every request."""
        return self._scan(thorough=False)

    def watch(self, *, on_read: OnRead | None = None) -> None:
        with self._lock:
            self._on_read = on_read
            try:
                self.refresh()
            finally:
                self._on_read = None

    def _scan(self, thorough: bool) -> Contents:
        with self._lock:
            try:
                listings = {name: self._list(name, shard, thorough) for name, shard in self._shards().items()}
            except OSError as error:
                raise StoreError(f"{self.folder} cannot be read ({error.strerror}). Check TINYBOARD_HOME.") from error
            changed = {
                name: listing
                for name, (_, listing) in listings.items()
                if listing is not self._listings.get(name, (0, 0))[1]
            }
            if changed or len(listings) != len(self._listings) or self._contents is None:
                self._files = {path: file for _, listing in listings.values() for path, file in listing.items()}
                self._contents = layout.contents_of(self._files, self._line)
                self._index.keep(self._files, len(self._contents.records))
            self._listings = listings
            return self._contents

    def _line(self, head: Head) -> bytes:
        with (self.folder / head.path).open("rb") as file:
            file.seek(head.offset)
            return file.read(head.length)

    def _shards(self) -> dict[str, os.DirEntry[str]]:
        shards: dict[str, os.DirEntry[str]] = {}
        for folder in layout.FOLDERS:
            with suppress(FileNotFoundError):
                shards |= {f"{folder}/{shard.name}": shard for shard in os.scandir(self.folder / folder)}
        return {name: shard for name, shard in shards.items() if shard.is_dir()}

    def _list(self, name: str, shard: os.DirEntry[str], thorough: bool) -> tuple[int | None, dict[str, RecordFile]]:
        changed = shard.stat().st_mtime_ns
        if not thorough and name in self._listings and self._listings[name][0] == changed:
            return self._listings[name]
        settled = time.time_ns() - changed > SETTLING_NS
        entries = {f"{name}/{entry.name}": entry for entry in os.scandir(shard)}
        files = {path: self._read(path, entry) for path, entry in entries.items() if layout.is_record_path(path)}
        for path in entries.keys() - files.keys():
            sweep_draft(Path(entries[path]))
        before = self._listings.get(name, (None, None))[1]
        return changed if settled else None, before if before is not None and before == files else files

    def _read(self, path: str, entry: os.DirEntry[str]) -> RecordFile:
        try:
            version = f"{entry.stat().st_mtime_ns}-{entry.stat().st_size}"
            if path in self._files and self._files[path].version == version:
                return self._files[path]
            return layout.parse_file(path, version, Path(entry).read_bytes(), self._on_read)
        except OSError as error:
            return RecordFile("", 0, (), (f"{path}: cannot be read ({error.strerror}). Check its permissions.",))
