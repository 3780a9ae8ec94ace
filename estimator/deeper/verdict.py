"""The paired difference between two deeper runs, and whether it is within a tolerance."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.deeper.order import Order
from estimator.deeper.sequence import BET_SHARES, lower_bound
from estimator.errors import InputError
from estimator.parameters.curves import Array

Outcome = Literal["within", "worse", "undecided"]
# The interval's 5% of risk. Most goes to the lower end, since ruling out a small drop takes far more items than
# showing a large one.
LOW_RISK, HIGH_RISK = 0.045, 0.005
# A benchmark has two chances of a false pass, first on its tiny items and then on deeper ones, so they share the 5%.
TINY_PASS_RISK, LOW_RISK_AFTER_TINY = 0.0125, 0.0375
# What all of a decision's tests together may risk of failing a candidate that is within the tolerance.
FALSE_FAILURE_RISK = 0.025
# A drop of exactly the tolerance is within it, however the sums were rounded.
DIGITS = 12
# The logarithm of what splitting the stake over several bettors costs, typically.
MIXING_COST = 1.0
# Each round that is advised is at least this many times as long as the last.
MIN_GROWTH = 1.25


class Paired(NamedTuple):
    """Two runs' scores on the same start of an order."""

    baseline: Array
    candidate: Array
    order: Order
    odd: tuple[NDArray[np.bool_], ...] = ()
    """For each cause of an outage, the items on which either run's reply looks like it."""

    @property
    def changes(self) -> Array:
        """The candidate's scores minus the baseline's; NaN where either is unanswered."""
        return self.candidate - self.baseline

    @property
    def random_count(self) -> int:
        return len(self.baseline) - self.order.tiny_count

    @property
    def items(self) -> int:
        return int((~np.isnan(self.changes)).sum())

    @property
    def value(self) -> float:
        """The estimated difference in full score. The tiny items stand only for themselves, unless they are all."""
        changes, order = self.changes, self.order
        answered = np.flatnonzero(~np.isnan(changes))
        sampled = answered[answered >= order.tiny_count] if answered.max(initial=0) >= order.tiny_count else answered
        if not len(sampled):
            return math.nan
        typical = np.average(changes[sampled], weights=order.weights[sampled])
        return float(typical + order.weights[answered] @ (changes[answered] - typical))

    @property
    def weighted_changes(self) -> Array:
        """What each answer that changed adds to the difference in full score."""
        changes = np.nan_to_num(self.changes) * self.order.weights[: len(self.changes)]
        return changes[changes != 0]

    @property
    def odd_changes(self) -> list[float]:
        """For each of `odd`, the part of `value` that comes from those items."""
        return [self._replace(candidate=np.where(is_odd, self.candidate, self.baseline)).value for is_odd in self.odd]


def low_risk(orders: Iterable[Order]) -> float:
    return LOW_RISK_AFTER_TINY if any(order.tiny_count for order in orders) else LOW_RISK


def paired_interval(pairs: Sequence[Paired], tests: float = 1) -> tuple[float, float, float]:
    """Return the mean difference over some benchmarks, and its bounds. The upper one allows for the number of tests."""
    orders = [pair.order for pair in pairs]
    # An unanswered item gets the score that is worst for each bound.
    gains = [np.nan_to_num(pair.candidate, nan=0) - np.nan_to_num(pair.baseline, nan=1) for pair in pairs]
    losses = [np.nan_to_num(pair.baseline, nan=0) - np.nan_to_num(pair.candidate, nan=1) for pair in pairs]
    value = float(np.mean([pair.value for pair in pairs]))
    low = np.fmin(lower_bound(gains, orders, low_risk(orders)), value)
    high = np.fmax(-lower_bound(losses, orders, min(HIGH_RISK, FALSE_FAILURE_RISK / tests)), value)
    value, low, high = (round(float(figure), DIGITS) + 0.0 for figure in (value, low, high))
    return value, low, high


def mcnemar(changes: Array) -> float:
    """Return the p-value of a net loss by McNemar's test, with continuity correction. A change counts by its size."""
    if not len(changes):
        return 1.0
    return NormalDist().cdf((changes.sum() + np.abs(changes).mean()) / float(np.linalg.norm(changes)))


def check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance <= 1:
        raise InputError(f"The tolerance is {100 * tolerance:g} points. Give the drop that you accept, from 0 to 100.")


def outcome_of(low: float, high: float, tolerance: float) -> Outcome:
    """Judge a difference by its bounds. Every verdict, and every measurement of the verdicts, comes from here."""
    limit = -tolerance - 10**-DIGITS
    return "worse" if high < limit else "within" if low >= limit else "undecided"


def _rounded_up(count: float) -> int:
    """Round up to two significant digits, since the count is only a guess."""
    step = 10 ** max(len(str(math.ceil(count))) - 2, 1)
    return math.ceil(count / step) * step


def _sample_size(pair: Paired) -> int:
    """Count the paired random items, or the tiny ones if they are more."""
    tiny_items = min(pair.items, pair.order.tiny_count)
    return max(pair.items - tiny_items, tiny_items)


def counts_to_settle(pairs: Sequence[Paired], value: float, tolerance: float) -> list[int]:
    """Guess how far along its order each benchmark must go to settle their mean, if `value` is the true difference.

    The bets' wealth grows by a steady amount a round, which follows from the gap to the tolerance and the variance.
    """
    variance, reach = 0.0, 0.0
    for pair in pairs:
        weights, changes = pair.order.weights * len(pair.order), pair.changes[~np.isnan(pair.changes)]
        # One more changed answer than was seen, since a few identical answers do not show that none differ.
        variance += np.mean(weights**2) * ((changes**2).sum() + 1) / (len(changes) + 1) / len(pairs) ** 2
        reach += weights.max() / len(pairs)
    smallest_sample = min(_sample_size(pair) for pair in pairs)
    standard_error = math.sqrt(variance / max(smallest_sample, 1))
    # A candidate that seems a little better is most likely as good, and was lucky.
    likely_value = min(value, max(value - standard_error, 0))
    # A difference that lands near the tolerance by chance would advise every item, so the gap has a floor.
    # The floor stops at the tolerance, or a noisy look would advise fewer items than an equal candidate needs.
    min_gap = min(standard_error, tolerance)
    gap = max(abs(likely_value + tolerance), min_gap)
    growth = np.max(BET_SHARES * gap / reach + np.log1p(-(BET_SHARES**2)) * variance / reach**2 / 2, initial=0)
    needed = math.log(1 / (low_risk(pair.order for pair in pairs) if value >= -tolerance else HIGH_RISK)) + MIXING_COST
    pools = [len(pair.order) - pair.order.tiny_count for pair in pairs]
    # Without replacement, the items that are left tell more and more.
    rounds = 1 / (growth / needed + 1 / max(*pools, 1)) if value == value else 0
    return [
        min(_rounded_up(max(pair.order.tiny_count + rounds, MIN_GROWTH * len(pair.changes), 1)), len(pair.order))
        for pair in pairs
    ]
