"""A board in a local folder: one file per record."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from estimator.resources import write_atomically
from leaderboard.errors import StoreError
from leaderboard.records import Record, encode
from leaderboard.stores import layout
from leaderboard.stores.base import Contents
from leaderboard.stores.layout import RecordFile

# File systems keep coarse times, so a folder that changed this recently may change again under the same time.
SETTLING_NS = 2 * 10**9


class LocalStore:
    outage = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._listings: dict[str, tuple[int | None, dict[str, RecordFile]]] = {}
        self._files: dict[str, RecordFile] = {}
        self._contents = Contents()

    def add(self, records: Sequence[Record]) -> None:
        with self._lock:
            for record in layout.absent(records, self.current()):
                try:
                    write_atomically(self.folder / layout.record_path(record, self._files), encode(record))
                except OSError as error:
                    raise StoreError(
                        f"Not saved: {self.folder} cannot be written ({error.strerror}). "
                        "Free some space or set TINYBOARD_HOME to a writable folder, then try again."
                    ) from error

    def refresh(self) -> Contents:
        """Read every file that is new or has changed."""
        return self._scan(thorough=True)

    def current(self) -> Contents:
        """Look only into the folders that have changed, which is quick enough for every request."""
        return self._scan(thorough=False)

    def watch(self) -> None:
        self.refresh()

    def _scan(self, thorough: bool) -> Contents:
        with self._lock:
            try:
                listings = {name: self._list(name, shard, thorough) for name, shard in self._shards().items()}
            except OSError as error:
                raise StoreError(f"{self.folder} cannot be read ({error.strerror}). Check TINYBOARD_HOME.") from error
            if listings != self._listings:
                self._listings = listings
                files = {path: file for _, listing in listings.values() for path, file in listing.items()}
                if files != self._files:
                    self._files, self._contents = files, layout.contents_of(files)
            return self._contents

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
        return changed if settled else None, files

    def _read(self, path: str, entry: os.DirEntry[str]) -> RecordFile:
        try:
            version = (entry.stat().st_mtime_ns, entry.stat().st_size)
            if path in self._files and self._files[path].version == version:
                return self._files[path]
            return layout.parse_file(path, version, Path(entry).read_bytes())
        except OSError as error:
            return RecordFile(None, 0, (), (f"{path}: cannot be read ({error.strerror}). Check its permissions.",))
