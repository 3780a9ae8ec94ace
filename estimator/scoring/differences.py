"""Paired differences between two runs on the same items."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from estimator.benchmarks import AnyCalibration, Suite
from estimator.benchmarks.calibration import calibrated
from estimator.errors import InputError
from estimator.parameters.curves import Array
from estimator.scoring.estimates import AVERAGE, Estimate, suite_of

# A fractional score has flipped when it moved by more than this.
FLIP = 0.5


@dataclass(frozen=True)
class Difference:
    """The second run's estimate minus the first's, with the half-width of its 95% interval."""

    value: float
    margin: float
    gained: tuple[int, ...] = ()
    """Positions that only the second run has right."""
    lost: tuple[int, ...] = ()

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"

    def to_dict(self) -> dict[str, Any]:
        interval = {"value": self.value, "low": self.low, "high": self.high, "verdict": self.verdict}
        return interval | {"gained": list(self.gained), "lost": list(self.lost)}


def disagreement(first: Array, second: Array) -> Array:
    """The share of answers that differ, among the items that both runs answered."""
    return np.nanmean(np.abs(first - second), axis=-1)


def difference(first: Estimate, second: Estimate, calibration: AnyCalibration | None = None) -> Difference:
    """Compare two estimates of one benchmark. The more answers they share, the more of their error cancels."""
    if first.definition != second.definition:
        raise InputError("Only estimates of the same benchmark under the same calibration can be compared.")
    share = calibrated(first.definition, calibration).model.pairing(disagreement(first.scores, second.scores))
    change = second.scores - first.scores
    return Difference(
        second.value - first.value,
        float(share * np.hypot(first.margin, second.margin)),
        gained=tuple(np.flatnonzero(change > FLIP).tolist()),
        lost=tuple(np.flatnonzero(change < -FLIP).tolist()),
    )


def mean_difference(
    differences: Mapping[str, Difference], first: Mapping[str, Estimate], second: Mapping[str, Estimate], suite: Suite
) -> Difference:
    margins = np.array([[entry.margin for entry in differences.values()]])
    beyond = np.array([[first[key].extrapolated or second[key].extrapolated for key in differences]])
    margin, _ = suite.mean_interval(list(differences), margins, 0 * margins, beyond)
    return Difference(float(np.mean([entry.value for entry in differences.values()])), float(margin[0]))


def compare(
    first: Mapping[str, Estimate],
    second: Mapping[str, Estimate],
    calibration: AnyCalibration | None = None,
    *,
    suite: Suite | None = None,
) -> dict[str, Difference]:
    """Differences on the benchmarks that both runs have, and under "average" their mean if those are a whole suite."""
    suite = suite_of(first, suite)
    shared = [key for key in suite.benchmarks if key in first and key in second]
    differences = {key: difference(first[key], second[key], calibration) for key in shared}
    if len(shared) == len(suite):
        differences[AVERAGE] = mean_difference(differences, first, second, suite)
    return differences
