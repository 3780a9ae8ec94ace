"""Paired differences between two runs on the tiny items.

The interval of a difference spans two others: a margin around the difference of the estimates, which is learned from
real pairs, and the interval of `sampling`, which rests on the flipped answers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from estimator.benchmarks import Benchmark, Suite
from estimator.deeper.verdict import TINY_PASS_RISK
from estimator.parameters.curves import Array
from estimator.parameters.model import Z_95, BenchmarkModel, Predictor, Prior
from estimator.scoring.estimates import Estimate
from estimator.scoring.sampling import SampledChange, mean_change, sampled_change

# An item is gained or lost if its score moved by more than this, so a difference that shows always has such items.
MIN_ITEM_CHANGE = 0.0005
# A pass on the tiny items rests on an interval that is widened as if for this many tests.
TINY_PASS_TESTS = 0.025 / TINY_PASS_RISK
# What a flip adds to the learned margin. Stored calibrations were fitted with this value.
FLIP_VARIANCE = 2.0


@dataclass(frozen=True)
class Difference:
    """The second run's estimate minus the first's, with its 95% interval from `low` to `high`.

    `margin` is half the interval's width, and `shift` is how far its middle lies above `value`.
    """

    value: float
    margin: float
    gained: tuple[int, ...] = ()
    """Positions of the tiny items on which the second run scores higher."""
    lost: tuple[int, ...] = ()
    shift: float = field(default=0.0, kw_only=True)
    evidence: Literal["tiny", "deeper", "exact", "sampled", "part", "questions", "mixed"] = field(
        default="tiny", kw_only=True
    )
    """What it rests on. "sampled" is deeper items that either run sampled, and "part" is part of a task, as with
    `--limit`. "questions" is a question file's, as a sample of more. "mixed" is a mean that has tiny items too."""
    items: int = field(default=0, kw_only=True, compare=False)
    """The number of paired items."""
    gained_ids: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    """Where it rests on deeper items, the ids of all on which the second run scores higher."""
    lost_ids: tuple[str, ...] = field(default=(), kw_only=True, repr=False)

    @classmethod
    def between(cls, low: float, value: float, high: float, **more: Any) -> "Difference":
        return cls(value, (high - low) / 2, shift=(high + low) / 2 - value, **more)

    @property
    def low(self) -> float:
        return max(self.value + self.shift - self.margin, -1.0)

    @property
    def high(self) -> float:
        return min(self.value + self.shift + self.margin, 1.0)

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        """The verdict: "better" or "worse" if the interval excludes zero, and otherwise "unclear"."""
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"

    def to_dict(self) -> dict[str, Any]:
        interval = {"value": self.value, "low": self.low, "high": self.high, "verdict": self.verdict}
        flips = {name: list(getattr(self, name)) for name in ("gained", "lost", "gained_ids", "lost_ids")}
        return interval | flips | {"evidence": self.evidence, "items": self.items}


def disagreement(first: Array, second: Array) -> Array:
    """Return the share of answers that differ, among the items that both runs answered."""
    return np.nanmean(np.abs(first - second), axis=-1)


def flip_margin(first: Array, second: Array, predictor: Predictor, prior: Prior | None) -> Array:
    """Return the margin that the flipped items add, each by its weight in the estimate. Runs are in rows.

    An item that one run lacks may have flipped or not.
    """
    filled = [predictor.fill(scores)[1] for scores in (first, second)]
    weights = predictor.headline.influence((filled[0] + filled[1]) / 2)
    if prior:
        ends = np.sort([predictor.headline(scores) for scores in filled], axis=0) + np.array([[-1e-3], [1e-3]])
        weights = weights * (np.diff(prior.value(ends), axis=0) / np.diff(ends, axis=0)).T
    return np.sqrt(FLIP_VARIANCE * (weights**2 * np.nan_to_num((second - first) ** 2, nan=0.5)).sum(axis=1))


def paired_margin(flips: Array, share: Array, unpaired: Array) -> Array:
    """Combine the flips' margin with a learned share of the two separate margins, for the items that were not asked.

    Even two errors in opposite directions add up to no more than √2 times the unpaired margin.
    """
    return np.minimum(np.hypot(flips, share * unpaired), 2**0.5 * unpaired)


def spanning(value: Array, learned_margin: Array, sampled: SampledChange) -> tuple[Array, Array]:
    """Return the middle and the half-width of the smallest interval that holds both the learned and the sampled one."""
    low = np.minimum(value - learned_margin, sampled.value - sampled.below)
    high = np.maximum(value + learned_margin, sampled.value + sampled.above)
    return (high + low) / 2, (high - low) / 2


def paired_intervals(
    first: Array, second: Array, values: Array, margins: Array, model: BenchmarkModel
) -> tuple[Array, SampledChange]:
    """Return the learned margin and the sampled change of many pairs.

    `first` and `second` have a run's scores in each row; `values` and `margins` have a pair's two estimates.
    """
    flips = flip_margin(first, second, model.predictor, model.uncertainty.prior)
    learned_margin = paired_margin(flips, model.pairing(disagreement(first, second)), np.hypot(*margins.T))
    return learned_margin, sampled_change(first, second, values, model.predictor)


def _both_intervals(first: Estimate, second: Estimate) -> tuple[float, bool, Array, SampledChange]:
    """Return the change in the tiny estimate, whether either is extrapolated, and the change's two intervals."""
    one, other, benchmark = first.tiny, second.tiny, first.definition
    assert one and other and isinstance(benchmark, Benchmark)
    values, margins = np.array([[[one.value, other.value]], [[one.margin, other.margin]]])
    intervals = paired_intervals(first.scores[None], second.scores[None], values, margins, benchmark.model)
    return other.value - one.value, one.extrapolated or other.extrapolated, *intervals


def tiny_difference(first: Mapping[str, Estimate], second: Mapping[str, Estimate], suite: Suite) -> Difference:
    """Return the difference in the mean over the benchmarks of `first`, from their tiny items alone."""
    changes, beyond, margins, sampled = zip(*(_both_intervals(first[key], second[key]) for key in first), strict=True)
    learned_margin, _ = suite.mean_interval(list(first), np.hstack(margins)[None], np.zeros(1), np.array([beyond]))
    value = float(np.mean(changes))
    middle, margin = spanning(np.array([value]), learned_margin, mean_change(list(sampled)))
    items = sum(int((~np.isnan(first[key].scores + second[key].scores)).sum()) for key in first)
    return Difference(value, margin.item(), shift=middle.item() - value, items=items)


def widening(tests: float) -> float:
    """Return the factor by which Bonferroni's rule widens a 95% interval, for the same risk over all `tests`."""
    return NormalDist().inv_cdf(1 - 0.025 / tests) / Z_95 if tests > 1 else 1.0
