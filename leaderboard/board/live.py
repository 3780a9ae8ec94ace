"""Keep a snapshot in step with a store, scoring each submission once."""

import threading
from pathlib import Path

import pandas as pd

from estimator import AnyCalibration, Suite
from estimator.parameters.model import ESTIMATORS
from leaderboard.board.cache import WORTH_KEEPING, Part, RowCache
from leaderboard.board.scoring import FACTS, JOINT, Measure, score_rows
from leaderboard.board.snapshot import Snapshot
from leaderboard.board.view import DEEP
from leaderboard.stores import Contents
from leaderboard.stores.base import Selection

SCORED_AT_ONCE = 2_000


def measures_for(suite: Suite, official: AnyCalibration | None = None) -> dict[str, Measure]:
    """Return the ways in which the suite's board can be scored."""
    measures = {DEEP: Measure("Best available", None, "value")}
    measures |= {name: Measure(label, None, name) for name, label in ESTIMATORS.items()}
    measures |= {JOINT: Measure("Joint estimate", None, JOINT)} if suite.population else {}
    return measures | ({"official": Measure("Authors’ gp-IRT", official, "value")} if official else {})


class LiveBoard:
    def __init__(self, suite: Suite, official: AnyCalibration | None = None, cache: Path | None = None) -> None:
        self.measures, self.suite = measures_for(suite, official), suite
        self._lock = threading.Lock()
        self._cache = cache and RowCache(cache, suite, self.measures)
        self._parts: list[Part] = self._cache.load() if self._cache else []
        self._scored = {key for part in self._parts for key in part[FACTS].id}
        self._unkept = 0
        self._contents: Contents | None = None
        self._snapshot = Snapshot({}, self.measures, [], suite)

    def of(self, contents: Contents) -> Snapshot:
        with self._lock:
            if contents is not self._contents:
                self._snapshot, self._contents = self._updated(contents), contents
            return self._snapshot

    def _updated(self, contents: Contents) -> Snapshot:
        heads, digests = contents.heads, {benchmark.digest for benchmark in self.suite}
        ours = {listed for listed in {head.digests for head in heads.values()} if digests.intersection(listed.split())}
        ids = {key: None for key in contents.rows if heads[key].digests in ours}
        new = [key for key in ids if key not in self._scored]
        for start in range(0, len(new), SCORED_AT_ONCE):
            chunk = new[start : start + SCORED_AT_ONCE]
            self._add(score_rows([contents.rows[key] for key in chunk], self.measures, self.suite))
            self._scored.update(chunk)
        self._unkept += len(new)
        if self._cache and self._unkept >= WORTH_KEEPING:
            self._cache.keep(self._parts)
            self._unkept = 0
        gone = self._scored.difference(ids) if len(self._scored) > len(ids) else set()
        return Snapshot(Selection(contents.rows.__getitem__, ids), self.measures, list(self._parts), self.suite, gone)

    def _add(self, part: Part) -> None:
        """Add scored rows. Small parts are joined, so that there stay few; a large one is never copied."""
        if self._parts and len(self._parts[-1][FACTS]) < SCORED_AT_ONCE:
            last = self._parts.pop()
            part = {name: pd.concat([last[name], frame], ignore_index=True) for name, frame in part.items()}
        self._parts.append(part)
