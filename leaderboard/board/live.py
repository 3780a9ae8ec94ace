"""Keep a snapshot in step with a store, scoring each submission once."""

import threading

import pandas as pd

from estimator import AnyCalibration
from estimator.calibration import embedded
from estimator.model import ESTIMATORS
from leaderboard.board.scoring import Measure, score_rows
from leaderboard.board.snapshot import Snapshot
from leaderboard.stores import Contents


def measures_for(official: AnyCalibration | None = None) -> dict[str, Measure]:
    measures = {name: Measure(label, embedded(), name) for name, label in ESTIMATORS.items()}
    return measures | ({"official": Measure("Authors’ gp-IRT", official, "value")} if official else {})


class LiveBoard:
    def __init__(self, measures: dict[str, Measure] | None = None) -> None:
        self.measures = measures or measures_for()
        self._lock = threading.Lock()
        self._contents: Contents | None = None
        self._snapshot = Snapshot({}, self.measures, {})

    def of(self, contents: Contents) -> Snapshot:
        with self._lock:
            if contents is not self._contents:
                self._snapshot, self._contents = self._updated(contents), contents
            return self._snapshot

    def _updated(self, contents: Contents) -> Snapshot:
        before, standing = self._snapshot, contents.standing
        new = [submission for key, submission in standing.items() if key not in before.submissions]
        gone = [key for key in before.submissions if key not in standing]
        if not new and not gone:
            return before
        parts = [{name: rows[~rows.id.isin(gone)] for name, rows in before.scored.items()}]
        parts.append(score_rows(new, self.measures) if new else {})
        scored = {name: pd.concat([part[name] for part in parts if part], ignore_index=True) for name in self.measures}
        return Snapshot(standing, self.measures, scored)
