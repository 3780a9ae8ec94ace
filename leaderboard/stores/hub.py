"""A board in a Hub dataset, which several replicas may write to at once."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from leaderboard.common.errors import StoreError
from leaderboard.records import Record
from leaderboard.stores import layout, packing
from leaderboard.stores.base import Contents, Head, Outage
from leaderboard.stores.card import dataset_card, updated_card
from leaderboard.stores.commits import CommitBudget
from leaderboard.stores.dataset import Dataset, blob_id
from leaderboard.stores.hub_calls import HubError, PassingError, Patience
from leaderboard.stores.index import Index
from leaderboard.stores.layout import RecordFile
from leaderboard.stores.mirror import Mirror

logger = logging.getLogger(__name__)
POLL_SECONDS = 15.0
START_SECONDS = 10.0
DOWNLOADS_AT_ONCE = 8
MERGES_AT_ONCE = 10
# This share of the deadline is kept for finding out whether a commit without an answer happened.
CHECKING = 0.15
CARD = "README.md"


@dataclass(eq=False)
class _Write:
    records: Sequence[Record]
    end: float
    saved: "Future[None]" = field(default_factory=Future)
    may_have_happened: bool = False
    met_silence: bool = False
    """After an error the Hub is done with a commit. After silence it may still be working on it."""

    def failure(self, cause: object) -> StoreError:
        if self.may_have_happened:
            return StoreError(
                f"It is not known whether this was saved: {cause}. Trying again is safe; it never adds a row twice."
            )
        return StoreError(f"Not saved: {cause}. Try again later; that never adds a row twice.")


class HubStore:
    def __init__(
        self,
        repo: str,
        token: str | None,
        mirrors: Path,
        patience: Patience | None = None,
        budget: CommitBudget | None = None,
    ) -> None:
        self.outage: Outage | None = None
        self._patience, self._budget = patience or Patience(), budget or CommitBudget()
        self._dataset = Dataset(repo, token, self._patience)
        folder = mirrors / repo.replace("/", "--")
        self._mirror, self._index = Mirror(folder), Index(folder / "heads.jsonl")
        self._lock = threading.Lock()  # held for all traffic with the Hub; readers never wait for it
        self._waiting: deque[_Write] = deque()
        self._closed = threading.Event()
        self._commit: str | None = None
        self._checked_card: str | None = None
        self._listing: dict[str, str] = {}
        self._files = self._index.load()
        self._contents = Contents(is_loaded=False)

        listing, self._seen = self._mirror.listing()
        copies = {path: self._from_mirror(path, blob) for path, blob in listing.items() if layout.is_record_path(path)}
        found = {path: file for path, file in copies.items() if file}
        self._files = {}
        if self._seen and len(found) == len(copies):  # part of a board would pass for all of it
            self._adopt({path: listing[path] for path in found}, found)

    def current(self) -> Contents:
        return self._contents

    def refresh(self) -> Contents:
        with self._lock:
            try:
                self._sync()
            except HubError as error:
                self.outage = Outage(str(error), self._seen)
                raise StoreError(f"{self._dataset.repo} could not be loaded: {error}. Try again later.") from None
            return self._contents

    def add(self, records: Sequence[Record]) -> None:
        """Records that arrive while a commit is under way share the next one. The deadline counts from now."""
        write = _Write(records, time.monotonic() + self._patience.deadline)
        self._waiting.append(write)
        # In a thread, so that the caller has its answer before the files are merged.
        threading.Thread(target=self._write_waiting, name="tinyboard-writer", daemon=False).start()
        try:
            write.saved.result(self._patience.deadline)
        except TimeoutError:
            write.may_have_happened = not write.saved.cancel()
            raise write.failure("the Hub did not answer in time") from None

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
                self._save([], None)  # creates the dataset, or brings its card up to date
            else:
                self._sync()
        except HubError as error:
            self.outage = Outage(str(error), self._seen)
        except Exception as error:  # polling must outlive whatever the client raises
            logger.error("Reading the board failed with %s.", type(error).__name__)
            self.outage = Outage("reading the board failed", self._seen)

    def _parsed(self, path: str, blob: str, content: bytes) -> RecordFile:
        known = self._files.get(path)
        return known if known and known.version == blob else layout.parse_file(path, blob, content)

    def _from_mirror(self, path: str, blob: str) -> RecordFile | None:
        content = self._mirror.read(blob)
        return None if content is None else self._parsed(path, blob, content)

    def _line(self, listing: Mapping[str, str], head: Head) -> bytes:
        try:
            return self._mirror.part(listing[head.path], head.offset, head.length)
        except OSError:  # the mirror was cleared, or the file has been merged since
            head = self._contents.heads.get(head.id, head)
            content = self._content(self._commit or "main", head.path, self._listing[head.path])
            return content[head.offset : head.offset + head.length]

    def _adopt(self, listing: dict[str, str], changed: Mapping[str, RecordFile]) -> None:
        files = {path: changed.get(path) or self._files[path] for path in listing if layout.is_record_path(path)}
        self._listing = listing
        if files != self._files or not self._contents.is_loaded:
            self._files, self._contents = files, layout.contents_of(files, partial(self._line, listing))
            self._index.keep(files, len(self._contents.records))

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
        if commit is None:
            self._adopt({}, {})
        elif commit != self._commit:
            listing = self._dataset.listing(commit)
            paths = [
                path for path in filter(layout.is_record_path, listing) if listing[path] != self._listing.get(path)
            ]
            if paths and self._commit:
                self._budget.spend()  # another replica's
            with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
                # Each download keeps to the caller's deadline. The files wait in the mirror, not in memory.
                fetch = [partial(copy_context().run, self._content, commit, path, listing[path]) for path in paths]
                list(pool.map(lambda download: len(download()), fetch))
            contents = ((path, self._content(commit, path, listing[path])) for path in paths)
            self._adopt(listing, {path: self._parsed(path, listing[path], content) for path, content in contents})
            self._mirror.save_listing(listing)
        self._commit, self._seen, self.outage = commit, datetime.now(UTC), None

    def _committed(self, files: Mapping[str, bytes], deleted: Sequence[str] = ()) -> None:
        """Take in this replica's own commit without downloading it."""
        self._budget.spend()
        listing = {path: blob for path, blob in self._listing.items() if path not in deleted}
        listing |= {path: blob_id(content) for path, content in files.items()}
        for path, content in files.items():
            self._mirror.write(listing[path], content)
        records = filter(layout.is_record_path, files)
        self._adopt(listing, {path: layout.parse_file(path, listing[path], files[path]) for path in records})
        self._mirror.save_listing(listing)

    def _next_batch(self) -> list[_Write]:
        """When commits are scarce, wait for the next turn if the deadline allows, so that more can join."""
        wait = self._budget.wait()
        in_time = self._waiting and time.monotonic() + wait < self._waiting[0].end - self._patience.deadline / 4
        if in_time:
            time.sleep(wait)
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        batch = [write for write in batch if write.saved.set_running_or_notify_cancel()]
        if in_time or not wait:
            return batch
        for write in batch:
            cause = f"this board has used the Hub's commits for the next {math.ceil(wait / 60)} min"
            write.saved.set_exception(write.failure(cause))
        return []

    def _write_waiting(self) -> None:
        with self._lock:
            batch = self._next_batch()
            if not batch:
                return
            end = max(write.end for write in batch)
            try:
                self._save(batch, end - CHECKING * self._patience.deadline)
            except Exception as error:  # every caller must get an answer
                self._answer_failed(batch, error, end)
                return
            for write in batch:
                write.saved.set_result(None)
            self._merge()

    def _answer_failed(self, batch: list[_Write], error: Exception, end: float) -> None:
        """A commit without an answer may have happened, so look once more."""
        cause = error if isinstance(error, HubError) else f"writing failed with {type(error).__name__}"
        looked = False
        if batch[0].may_have_happened:
            try:
                replace(self._patience, attempts=2).call(self._sync, end=end - 0.01 * self._patience.deadline)
                looked = True
            except HubError:
                pass
        for write in batch:
            if looked and not layout.absent(write.records, self._contents):
                write.saved.set_result(None)
                continue
            write.may_have_happened &= not looked or write.met_silence
            write.saved.set_exception(write.failure(cause))

    def _card(self) -> dict[str, bytes]:
        """The card, if it is absent or lacks columns."""
        blob = self._listing.get(CARD)
        if blob is None or self._commit is None:
            return {CARD: dataset_card(self._dataset.repo)}
        card = None if blob == self._checked_card else updated_card(self._content(self._commit, CARD, blob))
        self._checked_card = None if card else blob
        return {CARD: card} if card else {}

    def _save(self, batch: Sequence[_Write], end: float | None) -> None:
        def attempt() -> None:
            self._sync(create=True)  # an earlier try, or another replica, may have stored the records
            missing = layout.absent([record for write in batch for record in write.records], self._contents)
            files = packing.files_for(missing, self._listing) | self._card()
            if not files:
                return
            # New paths need no parent, since they cannot undo another replica's commit. A rewritten card does.
            parent = self._commit if CARD in files and CARD in self._listing else None
            try:
                self._dataset.commit_once(
                    f"Add {len(missing)} record(s)" if missing else "Write the card", files, parent=parent
                )
            except PassingError as error:
                for write in batch:
                    write.may_have_happened |= error.may_have_committed
                    write.met_silence |= error.may_have_committed and error.is_silence
                raise
            for write in batch:
                write.may_have_happened = True  # should taking it in fail
            self._committed(files)

        self._patience.call(attempt, end=end)

    def _merge(self) -> None:
        """Replace small files by a pack, in one commit. If that fails, it is tried after the next write."""
        single_try = replace(self._patience, attempts=2)
        try:
            for _ in range(MERGES_AT_ONCE):
                if self._budget.is_spent or not any(
                    packing.due_for_merging(own, self._files) for own in layout.FOLDERS
                ):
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
