"""The first reading of a store. Each record is decoded once, and scored while it is at hand."""

from collections.abc import Collection

from leaderboard.board.live import SCORED_AT_ONCE, LiveBoard
from leaderboard.records import Submission
from leaderboard.stores import Store
from leaderboard.stores.base import Head


class Loader:
    def __init__(self, store: Store, boards: Collection[LiveBoard]) -> None:
        self._store, self._boards = store, boards
        self._batch: list[tuple[Head, Submission]] = []
        self.submissions_read = 0

    def load(self) -> None:
        """Read the store, start watching it, and bring each board up to date."""
        self._store.watch(on_read=self._take)
        self._score_batch()
        contents = self._store.current()
        for board in self._boards:
            board.update(contents)

    def _take(self, head: Head, submission: Submission) -> None:
        self._batch.append((head, submission))
        self.submissions_read += 1
        if len(self._batch) >= SCORED_AT_ONCE:
            self._score_batch()

    def _score_batch(self) -> None:
        batch, self._batch = self._batch, []
        for board in self._boards:
            board.score_ahead(batch)
