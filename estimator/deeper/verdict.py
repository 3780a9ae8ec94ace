"""The paired difference between two deeper runs, and whether it is within a tolerance."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from estimator.deeper.order import Order, Positions
from estimator.deeper.repeats import Repeats
from estimator.deeper.sequence import lower_bound, sampled_lower_bound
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


class Extent(NamedTuple):
    """How far along its order a task goes, and how often each of those items is asked."""

    items: int
    repeats: int = 1

    @property
    def answers(self) -> int:
        return self.items * self.repeats


class Paired(NamedTuple):
    """Two runs' scores on the same start of an order. An item with repeats has their mean."""

    baseline: Array
    candidate: Array
    order: Order
    odd: tuple[Array, ...] = ()
    """For each cause of an outage, the share of each item's replies that look like it, in the run that has more."""
    repeats: tuple[Repeats | None, Repeats | None] = (None, None)
    """Each run's answers, if it samples."""
    is_question_file: bool = False
    """Whether the items are a sample of more, so that further items could settle what no repeat can."""

    @property
    def is_sampled(self) -> bool:
        return any(self.repeats)

    @property
    def extent(self) -> Extent:
        """The items that both runs were asked, and the number of whole passes over them."""
        return Extent(len(self.baseline), min((int(side.counts.min()) for side in self.repeats if side), default=1))

    @property
    def bet_counts(self) -> Positions:
        """How many bets each item carries: one for each paired repeat.

        On part of a task, an item's repeats share the luck of its draw, so they make one bet together.
        """
        if not self.is_sampled or len(self.baseline) < len(self.order):
            return np.ones(len(self.baseline), np.intp)
        return np.min([side.counts for side in self.repeats if side], axis=0)

    def bet_values(self, unanswered: float) -> Array:
        """Return the change that each bet is on.

        A missing answer scores `unanswered` in the candidate, and `1 - unanswered` in the baseline.
        """
        counts = self.bet_counts
        before, after = (
            repeats.dealt(counts, score) if repeats else np.nan_to_num(means, nan=score).repeat(counts)
            for means, repeats, score in zip(
                (self.baseline, self.candidate), self.repeats, (1 - unanswered, unanswered), strict=True
            )
        )
        return after - before

    @property
    def bet_weights(self) -> tuple[Array, float]:
        """Each bet's weight in the difference, and the most that one could have had, whichever items were drawn."""
        order, counts, weights = self.order, self.bet_counts, self.order.weights.copy()
        weights[order.tiny_count :] *= (len(order) - order.tiny_count) / self.random_count
        weights[: len(counts)] /= counts
        return weights[: len(counts)].repeat(counts), float(weights.max())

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
    def scores(self) -> tuple[float, float]:
        """Each run's full score, as estimated from the items that both answered. Their difference is `value`."""
        zeros = 0 * self.changes
        one, other = (self._replace(baseline=zeros, candidate=side).value for side in (self.baseline, self.candidate))
        return one, other

    @property
    def weighted_changes(self) -> Array:
        """What each answer that changed adds to the difference in full score."""
        changes = np.nan_to_num(self.changes) * self.order.weights[: len(self.changes)]
        return changes[changes != 0]

    @property
    def odd_changes(self) -> list[float]:
        """For each of `odd`, the part of `value` that comes from those items."""
        changes = (np.where(shares > 0, self.changes.clip(-shares, shares), 0) for shares in self.odd)
        return [self._replace(candidate=self.baseline + each).value for each in changes]


def low_risk(orders: Iterable[Order]) -> float:
    return LOW_RISK_AFTER_TINY if any(order.tiny_count for order in orders) else LOW_RISK


def _least_gain(pairs: Sequence[Paired], sign: int, risk: float) -> float:
    """Return a lower bound on the mean difference times `sign`. An unanswered item gets the score that is worst."""
    values = [sign * pair.bet_values(unanswered=float(sign < 0)) for pair in pairs]
    if not any(pair.is_sampled for pair in pairs):
        return lower_bound(values, [pair.order for pair in pairs], risk)
    if any(pair.random_count <= 0 for pair in pairs):  # the tiny items stand only for themselves
        return -1.0
    weights, heaviest = zip(*(pair.bet_weights for pair in pairs), strict=True)
    return sampled_lower_bound(np.concatenate(values), np.concatenate(weights) / max(heaviest), risk)


def paired_interval(pairs: Sequence[Paired], tests: float = 1) -> tuple[float, float, float]:
    """Return the mean difference over some benchmarks, and its bounds. The upper one allows for the number of tests."""
    value = float(np.mean([pair.value for pair in pairs]))
    low = np.fmin(_least_gain(pairs, 1, low_risk(pair.order for pair in pairs)), value)
    high = np.fmax(-_least_gain(pairs, -1, min(HIGH_RISK, FALSE_FAILURE_RISK / tests)), value)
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
