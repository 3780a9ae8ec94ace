"""Paired differences between two runs on the same items."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from estimator.benchmarks import AnyCalibration, Benchmark, Suite
from estimator.benchmarks.calibration import calibrated
from estimator.errors import InputError
from estimator.parameters.curves import Array
from estimator.scoring.estimates import AVERAGE, Estimate, suite_of

# A fractional score has flipped when it moved by more than this.
FLIP = 0.5
# Sampling theory would give 1.96² for each flip. Real pairs need less, and the learned share covers the rest.
FLIP_VARIANCE = 2.0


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


def flip_margin(first: Array, second: Array, benchmark: Benchmark) -> Array:
    """What the flipped items leave open, each by its weight in the estimate. Runs are in rows.

    It is at least √2 times the heaviest flip, so no single flip is ever clear. An item that one run lacks may have
    flipped or not.
    """
    predictor, prior = benchmark.model.predictor, benchmark.model.uncertainty.prior
    filled = [predictor.fill(scores)[1] for scores in (first, second)]
    weights = predictor.headline.influence((filled[0] + filled[1]) / 2)
    if prior:
        ends = np.sort([predictor.headline(scores) for scores in filled], axis=0) + np.array([[-1e-3], [1e-3]])
        weights = weights * (np.diff(prior.value(ends), axis=0) / np.diff(ends, axis=0)).T
    return np.sqrt(FLIP_VARIANCE * (weights**2 * np.nan_to_num((second - first) ** 2, nan=0.5)).sum(axis=1))


def paired_margin(flips: Array, share: Array, unpaired: Array) -> Array:
    """The flips, and a learned share of the two separate margins for the items that were not asked.

    Even two errors in opposite directions add up to no more than √2 times the unpaired margin.
    """
    return np.minimum(np.hypot(flips, share * unpaired), 2**0.5 * unpaired)


def difference(first: Estimate, second: Estimate, calibration: AnyCalibration | None = None) -> Difference:
    """Compare two estimates of one benchmark. The more answers they share, the more of their error cancels."""
    if first.definition != second.definition:
        raise InputError("Only estimates of the same benchmark under the same calibration can be compared.")
    benchmark = calibrated(first.definition, calibration)
    flips = flip_margin(first.scores[None], second.scores[None], benchmark)
    share = benchmark.model.pairing(disagreement(first.scores, second.scores))
    margin = float(paired_margin(flips, share, np.hypot(first.margin, second.margin))[0])
    change = second.scores - first.scores
    value = second.value - first.value
    return Difference(
        value,
        # The authors' estimator has weights of its own, so the promise on a single flip is kept here too.
        max(margin, FLIP_VARIANCE**0.5 * abs(value)) if np.count_nonzero(np.nan_to_num(change)) == 1 else margin,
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
