"""A board in a Hub dataset, which several replicas may write to at once."""

import logging
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from leaderboard.errors import StoreError
from leaderboard.hub_calls import HubError, Patience
from leaderboard.records import Record
from leaderboard.stores import layout, packing
from leaderboard.stores.base import Contents, Outage
from leaderboard.stores.card import dataset_card
from leaderboard.stores.dataset import Dataset, blob_id
from leaderboard.stores.layout import RecordFile
from leaderboard.stores.mirror import Mirror

logger = logging.getLogger(__name__)
POLL_SECONDS = 15.0
START_SECONDS = 10.0
DOWNLOADS_AT_ONCE = 8
MERGES_AT_ONCE = 10
CARD = "README.md"


class HubStore:
    def __init__(self, repo: str, token: str | None, mirrors: Path, patience: Patience | None = None) -> None:
        self.outage: Outage | None = None
        self._patience = patience or Patience()
        self._dataset = Dataset(repo, token, self._patience)
        self._mirror = Mirror(mirrors / repo.replace("/", "--"))
        self._lock = threading.Lock()  # held for all traffic with the Hub; readers never wait for it
        self._waiting: deque[tuple[Sequence[Record], Future[None]]] = deque()
        self._closed = threading.Event()
        self._commit: str | None = None
        self._listing: dict[str, str] = {}
        self._files: dict[str, RecordFile] = {}
        self._contents = Contents()

        listing, self._seen = self._mirror.listing()
        copies = {path: self._mirror.read(blob) for path, blob in listing.items() if layout.is_record_path(path)}
        found = {path: content for path, content in copies.items() if content is not None}
        self._adopt({path: listing[path] for path in found}, found)

    def current(self) -> Contents:
        return self._contents

    def refresh(self) -> Contents:
        with self._lock:
            try:
                self._sync()
            except HubError as error:
                self.outage = Outage(str(error), self._seen)
                raise StoreError(f"{self._dataset.repo} cannot be read: {error}. Try again later.") from None
            return self._contents

    def add(self, records: Sequence[Record]) -> None:
        """Records that arrive while a commit is under way share the next one."""
        saved: Future[None] = Future()
        self._waiting.append((records, saved))
        # In a thread, so that the caller has its answer before the files are merged.
        threading.Thread(target=self._write_waiting, name="tinyboard-writer", daemon=False).start()
        saved.result()

    def watch(self, interval: float = POLL_SECONDS) -> None:
        self.outage = Outage("the Hub has not answered yet", self._seen)
        first_round = threading.Event()

        def poll() -> None:
            while not self._closed.is_set():
                with self._lock:
                    self._poll_once()
                first_round.set()
                self._closed.wait(interval)

        threading.Thread(target=poll, name="tinyboard-poller", daemon=True).start()
        first_round.wait(START_SECONDS)

    def close(self) -> None:
        """Stop watching, and wait for what is under way."""
        self._closed.set()
        with self._lock:
            pass

    def _poll_once(self) -> None:
        try:
            if self._commit is None:
                self._save([])  # creates the dataset if need be
            else:
                self._sync()
        except HubError as error:
            self.outage = Outage(str(error), self._seen)
        except Exception as error:  # polling must outlive whatever the client raises
            logger.error("Reading the board failed with %s.", type(error).__name__)
            self.outage = Outage("reading the board failed", self._seen)

    def _adopt(self, listing: dict[str, str], changed: Mapping[str, bytes]) -> None:
        parsed = {path: layout.parse_file(path, listing[path], content) for path, content in changed.items()}
        files = {path: parsed.get(path) or self._files[path] for path in listing if layout.is_record_path(path)}
        self._listing = listing
        if files != self._files:
            self._files, self._contents = files, layout.contents_of(files)

    def _content(self, commit: str, path: str, blob: str) -> bytes:
        content = self._mirror.read(blob)
        if content is None:
            content = self._dataset.download(commit, path, blob)
            self._mirror.write(blob, content)
        return content

    def _sync(self, create: bool = False) -> None:
        commit = self._dataset.head()
        if commit is None and create:
            self._dataset.create()
            commit = self._dataset.head()
        if commit is None and self._files:
            # A private dataset looks the same once the token is revoked, so the last copy is kept.
            raise HubError("the dataset is gone, or HF_TOKEN may no longer read it")
        if commit and commit != self._commit:
            listing = self._dataset.listing(commit)
            paths = [
                path for path in filter(layout.is_record_path, listing) if listing[path] != self._listing.get(path)
            ]
            with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
                contents = pool.map(lambda path: self._content(commit, path, listing[path]), paths)
                self._adopt(listing, dict(zip(paths, contents, strict=True)))
            self._mirror.save_listing(listing)
        self._commit, self._seen, self.outage = commit, datetime.now(UTC), None

    def _committed(self, files: Mapping[str, bytes], deleted: Sequence[str] = ()) -> None:
        """Take in this replica's own commit without downloading it."""
        listing = {path: blob for path, blob in self._listing.items() if path not in deleted}
        listing |= {path: blob_id(content) for path, content in files.items()}
        records = {path: content for path, content in files.items() if layout.is_record_path(path)}
        for path, content in records.items():
            self._mirror.write(listing[path], content)
        self._adopt(listing, records)
        self._mirror.save_listing(listing)

    def _write_waiting(self) -> None:
        with self._lock:
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not batch:
                return
            try:
                self._save([record for records, _ in batch for record in records])
            except Exception as error:  # every caller must get an answer
                cause = error if isinstance(error, HubError) else f"writing failed with {type(error).__name__}"
                for _, saved in batch:
                    saved.set_exception(
                        StoreError(f"Not saved: {cause}. Try again later; that never adds a row twice.")
                    )
                return
            for _, saved in batch:
                saved.set_result(None)
            self._merge()

    def _save(self, records: Sequence[Record]) -> None:
        def attempt() -> None:
            self._sync(create=True)  # an earlier try, or another replica, may have stored the records
            missing = layout.absent(records, self._contents)
            files = packing.files_for(missing, self._listing)
            if CARD not in self._listing:
                files[CARD] = dataset_card(self._dataset.repo)
            if files:
                # No parent commit: only new paths are written, so another replica's commit cannot be undone.
                self._dataset.commit_once(f"Add {len(missing)} record(s)" if missing else "Add the card", files)
                self._committed(files)

        self._patience.call(attempt)

    def _merge(self) -> None:
        """Replace small files by a pack, in one commit. If that fails, it is tried after the next write."""
        single_try = replace(self._patience, attempts=2)
        try:
            for _ in range(MERGES_AT_ONCE):
                if not any(packing.due_for_merging(folder, self._files) for folder in layout.FOLDERS):
                    return
                single_try.call(self._merge_once)
        except (HubError, RuntimeError) as error:  # a process that is ending can start no download threads
            logger.info("Merging files is put off: %s.", error)

    def _merge_once(self) -> None:
        self._sync()
        for folder in layout.FOLDERS:
            if (paths := packing.due_for_merging(folder, self._files)) and (parent := self._commit):
                sources = {
                    path: (self._files[path], self._content(parent, path, self._listing[path])) for path in paths
                }
                pack = packing.merged(sources)
                files = {layout.pack_path(folder, pack, self._listing): pack}
                self._dataset.commit_once(f"Merge {len(paths)} files", files, paths, parent)
                self._committed(files, paths)
                return
