"""One process's copy of a Hub dataset, kept in step by syncing and by taking in its own commits."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from leaderboard.records import Record
from leaderboard.stores import layout, packing
from leaderboard.stores.base import Contents, Head, OnRead
from leaderboard.stores.card import dataset_card, updated_card
from leaderboard.stores.commits import CommitBudget
from leaderboard.stores.dataset import Dataset, blob_id
from leaderboard.stores.hub_calls import HubError
from leaderboard.stores.index import Index
from leaderboard.stores.layout import RecordFile
from leaderboard.stores.mirror import Mirror

DOWNLOADS_AT_ONCE = 8
CARD = "README.md"


class Replica:
    """For one thread at a time, except that any may read `contents` and `has_listing`."""

    def __init__(self, dataset: Dataset, folder: Path, budget: CommitBudget) -> None:
        self._dataset, self._budget = dataset, budget
        self._mirror, self._index = Mirror(folder), Index(folder / "heads.jsonl.gz")
        self.commit: str | None = None
        self._checked_card: str | None = None
        self._listing: dict[str, str] = {}
        self._files = self._index.load()
        self.contents = Contents(is_loaded=False)
        self.on_read: OnRead | None = None
        self.has_listing = False
        """Whether the Hub has listed the dataset's files for this process, so that only they remain to be read."""

        listing, self.read_at = self._mirror.listing()
        copies = {path: self._from_mirror(path, blob) for path, blob in listing.items() if layout.is_record_path(path)}
        mirrored = {path: file for path, file in copies.items() if file}
        self._files = {}
        if self.read_at and len(mirrored) == len(copies):  # part of a board would pass for all of it
            self._adopt({path: listing[path] for path in mirrored}, mirrored)

    def _parsed(self, path: str, blob: str, content: bytes) -> RecordFile:
        known = self._files.get(path)
        return known if known and known.version == blob else layout.parse_file(path, blob, content, self.on_read)

    def _from_mirror(self, path: str, blob: str) -> RecordFile | None:
        content = self._mirror.read(blob)
        return None if content is None else self._parsed(path, blob, content)

    def _line(self, listing: Mapping[str, str], head: Head) -> bytes:
        try:
            return self._mirror.part(listing[head.path], head.offset, head.length)
        except OSError:  # the mirror was cleared, or the file has been merged since
            head = self.contents.heads.get(head.id, head)
            content = self._content(self.commit or "main", head.path, self._listing[head.path])
            return content[head.offset : head.offset + head.length]

    def _adopt(self, listing: dict[str, str], changed: Mapping[str, RecordFile]) -> None:
        files = {path: changed.get(path) or self._files[path] for path in listing if layout.is_record_path(path)}
        self._listing = listing
        if files != self._files or not self.contents.is_loaded:
            self._files, self.contents = files, layout.contents_of(files, partial(self._line, listing))
            self._index.keep(files, len(self.contents.records))

    def _content(self, commit: str, path: str, blob: str) -> bytes:
        content = self._mirror.read(blob)
        if content is None:
            content = self._dataset.download(commit, path, blob)
            self._mirror.write(blob, content)
        return content

    def sync(self, create: bool = False) -> None:
        commit = self._dataset.head()
        if commit is None and create:
            self._dataset.create()
            commit = self._dataset.head()
        if commit is None and self._files:
            # A private dataset looks the same once the token is revoked, so the last copy is kept.
            raise HubError("the dataset is gone, or HF_TOKEN may no longer read it")
        if commit is None:
            self._adopt({}, {})
        elif commit != self.commit:
            listing, self.has_listing = self._dataset.listing(commit), True
            paths = [
                path for path in filter(layout.is_record_path, listing) if listing[path] != self._listing.get(path)
            ]
            if paths and self.commit:
                self._budget.spend()  # another replica's
            with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
                # Each download keeps to the caller's deadline. The files wait in the mirror, not in memory.
                fetch = [partial(copy_context().run, self._content, commit, path, listing[path]) for path in paths]
                list(pool.map(lambda download: len(download()), fetch))
            contents = ((path, self._content(commit, path, listing[path])) for path in paths)
            self._adopt(listing, {path: self._parsed(path, listing[path], content) for path, content in contents})
            self._mirror.save_listing(listing)
        self.commit, self.read_at = commit, datetime.now(UTC)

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

    def _card(self) -> dict[str, bytes]:
        """Return the card, if it is absent or lacks columns."""
        blob = self._listing.get(CARD)
        if blob is None or self.commit is None:
            return {CARD: dataset_card(self._dataset.repo)}
        card = None if blob == self._checked_card else updated_card(self._content(self.commit, CARD, blob))
        self._checked_card = None if card else blob
        return {CARD: card} if card else {}

    def set_up(self) -> None:
        """Create the dataset, or bring its card up to date."""
        self.sync(create=True)
        if card := self._card():
            self._dataset.commit_once("Write the card", card, parent=self.commit)
            self._committed(card)

    def add_once(self, records: Sequence[Record], parent: str | None) -> None:
        """Commit the records, with the card if it is out of date. A single try."""
        files = packing.files_for(records, self._listing) | self._card()
        self._dataset.commit_once(f"Add {len(records)} record(s)", files, parent=parent)
        self._committed(files)

    def rewrites_card(self) -> bool:
        """Return whether the next commit replaces the dataset's card."""
        return CARD in self._listing and bool(self._card())

    @property
    def is_due_for_merging(self) -> bool:
        return any(packing.due_for_merging(folder, self._files) for folder in layout.FOLDERS)

    def merge_once(self) -> None:
        """Replace small files by a pack, in one commit."""
        self.sync()
        for folder in layout.FOLDERS:
            if (paths := packing.due_for_merging(folder, self._files)) and (parent := self.commit):
                sources = {
                    path: (self._files[path], self._content(parent, path, self._listing[path])) for path in paths
                }
                pack = packing.merged(sources)
                files = {layout.pack_path(folder, pack, self._listing): pack}
                self._dataset.commit_once(f"Merge {len(paths)} files", files, paths, parent)
                self._committed(files, paths)
                return
