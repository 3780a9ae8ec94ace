"""Paired differences between two runs on the same items."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from estimator.benchmarks import BENCHMARKS
from estimator.calibration import AnyCalibration, Calibration, embedded
from estimator.curves import Array
from estimator.errors import InputError
from estimator.estimates import Estimate, error_correlation, mean_margin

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
    if (first.benchmark, first.calibration) != (second.benchmark, second.calibration):
        raise InputError("Only estimates of the same benchmark under the same calibration can be compared.")
    own = calibration if isinstance(calibration, Calibration) else embedded()
    share = own.benchmarks[first.benchmark].pairing(disagreement(first.scores, second.scores))
    change = second.scores - first.scores
    return Difference(
        second.value - first.value,
        float(share * np.hypot(first.margin, second.margin)),
        gained=tuple(np.flatnonzero(change > FLIP).tolist()),
        lost=tuple(np.flatnonzero(change < -FLIP).tolist()),
    )


def compare(
    first: Mapping[str, Estimate], second: Mapping[str, Estimate], calibration: AnyCalibration | None = None
) -> dict[str, Difference]:
    """Differences on the benchmarks that both runs have, and under "average" their mean if those are all six."""
    shared = [benchmark for benchmark in BENCHMARKS if benchmark in first and benchmark in second]
    differences = {benchmark: difference(first[benchmark], second[benchmark], calibration) for benchmark in shared}
    if len(shared) == len(BENCHMARKS):
        margins = np.array([[entry.margin for entry in differences.values()]])
        extrapolated = np.array([[first[key].extrapolated or second[key].extrapolated for key in shared]])
        margin = mean_margin(shared, margins, extrapolated, error_correlation(calibration))
        value = np.mean([entry.value for entry in differences.values()])
        differences["average"] = Difference(float(value), float(margin[0]))
    return differences
