"""Keep a snapshot in step with a store, scoring each submission once."""

import threading
from collections.abc import Collection, Container, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from estimator import AnyCalibration, Suite
from estimator.parameters.model import ESTIMATORS
from leaderboard.board.cache import WORTH_KEEPING, RowCache
from leaderboard.board.scoring import FACTS, JOINT, Measure, Part, only_rows, score_rows, without_repeats
from leaderboard.board.snapshot import Snapshot
from leaderboard.board.view import BEST, TINY
from leaderboard.records import Submission
from leaderboard.stores import Contents
from leaderboard.stores.base import Head, Selection

SCORED_AT_ONCE, SCORED_WHILE_WAITING = 2_000, 200


def measures_for(suite: Suite, official: AnyCalibration | None = None) -> dict[str, Measure]:
    """Return the ways in which the suite's board can be scored."""
    measures = {BEST: Measure("Best available", None, "value")}
    if not suite.benchmarks:
        return measures
    measures |= {TINY if name == BEST else name: Measure(label, None, name) for name, label in ESTIMATORS.items()}
    measures |= {JOINT: Measure("Joint estimate", None, JOINT)} if suite.population else {}
    return measures | ({"official": Measure("Authors’ gp-IRT", official, "value")} if official else {})


class LiveBoard:
    def __init__(self, suite: Suite, official: AnyCalibration | None = None, cache: Path | None = None) -> None:
        self.measures, self.suite = measures_for(suite, official), suite
        self.tags = {benchmark.digest for benchmark in suite}
        """A row is on the board if it has any of these."""
        self._lock, self._starting = threading.Lock(), threading.Lock()
        self._worker: threading.Thread | None = None
        self._cache = cache and RowCache(cache, suite, self.measures)
        self._parts: list[Part] = self._cache.load() if self._cache else []
        self._scored = {key for part in self._parts for key in part[FACTS].id.tolist()}
        self._ahead: list[Part] = []
        self._ids: dict[str, None] = {}
        self._unkept = 0
        self._contents: Contents | None = None
        self.without_submissions = self._snapshot = Snapshot({}, self.measures, [], suite)

    def of(self, contents: Contents) -> Snapshot:
        """Return the board of these contents, and keep the cache up to date."""
        snapshot = self.update(contents)
        self.keep_cache()
        return snapshot

    def is_catching_up(self, contents: Contents) -> bool:
        """Return whether many rows are still to be scored. If so, another thread is doing that."""
        with self._starting:
            if self._worker and self._worker.is_alive():
                return True
            if contents is self._contents or len(self._ids_in(contents).keys() - self._scored) <= SCORED_WHILE_WAITING:
                return False
            self._worker = threading.Thread(target=self.of, args=[contents], name="tinyboard-scorer", daemon=True)
            self._worker.start()
            return True

    def update(self, contents: Contents) -> Snapshot:
        with self._lock:
            if contents is not self._contents:
                self._snapshot, self._contents = self._updated(contents), contents
            return self._snapshot

    def keep_cache(self) -> None:
        with self._lock:
            if not self._cache or self._unkept < WORTH_KEEPING:
                return
            parts, self._unkept = list(self._parts), 0
        self._cache.keep(parts)

    def score_ahead(self, read: Collection[tuple[Head, Submission]]) -> None:
        """Score submissions before the store's contents are known. The next update keeps those that are rows.

        An amendment has to wait for that, since it belongs to whoever submitted the first version.
        """
        ours = set(filter(self._is_here, {head.tags for head, _ in read}))
        new = [row for head, row in read if head.tags in ours and not head.target and head.id not in self._scored]
        if new:
            self._ahead.append(score_rows(new, self.measures, self.suite))

    def _is_here(self, tags: str) -> bool:
        return not self.tags.isdisjoint(tags.split())

    def _ids_in(self, contents: Contents) -> dict[str, None]:
        return {key: None for tags, ids in contents.rows_by_tags.items() if self._is_here(tags) for key in ids}

    def _updated(self, contents: Contents) -> Snapshot:
        heads, scored_before, ids = contents.heads, len(self._scored), self._ids_in(contents)
        rows = Selection(contents.rows.__getitem__, ids)
        if not self._ahead and self._contents and ids.keys() == self._ids.keys():
            self._snapshot.submissions = rows  # another board has changed, so what was drawn of this one stays
            return self._snapshot
        while self._ahead:
            self._add_rows_among(self._ahead.pop(0), ids, heads)
        new = [key for key in ids if key not in self._scored]
        for start in range(0, len(new), SCORED_AT_ONCE):
            chunk = new[start : start + SCORED_AT_ONCE]
            self._add(score_rows([contents.rows[key] for key in chunk], self.measures, self.suite))
            self._scored.update(chunk)
        self._unkept += len(self._scored) - scored_before
        self._ids = ids
        gone = self._scored.difference(ids) if len(self._scored) > len(ids) else set()
        return Snapshot(rows, self.measures, list(self._parts), self.suite, gone)

    def _add_rows_among(self, part: Part, ids: Container[str], heads: Mapping[str, Head]) -> None:
        """Add what was scored ahead, less withdrawn and replaced rows, and copies of a record that do not count."""
        is_row = np.zeros(len(part[FACTS]), dtype=bool)
        for at, (key, time) in enumerate(zip(part[FACTS].id.tolist(), part[FACTS].time.tolist(), strict=True)):
            if key in ids and key not in self._scored and heads[key].created == time:
                is_row[at] = True
                self._scored.add(heads[key].id)  # the store's own string, so that the id is in memory once
        self._add(only_rows(part, is_row))

    def _add(self, part: Part) -> None:
        """Add scored rows. Small parts are joined, so that there stay few; a large one is never copied."""
        if self._parts and len(self._parts[-1][FACTS]) < SCORED_AT_ONCE:
            last = self._parts.pop()
            part = {name: pd.concat([last[name], frame], ignore_index=True) for name, frame in part.items()}
        self._parts.append(without_repeats(part))
