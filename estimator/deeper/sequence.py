"""A confidence sequence for the mean of items drawn without replacement: bounds that hold at every look at once.

It bets against each candidate value of the mean (Waudby-Smith and Ramdas, "Estimating means of bounded random variables
by betting", JRSS B 2024). If that value is true, the bets are fair, and by Ville's inequality they ever multiply the
stake by 1 / risk with a probability of at most `risk`. Values against which they did are ruled out.

Sampled answers never run out. A constant bet on each is fair at the end of every pass over the items, since the product
of the expected gains is at most the power of their mean.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from estimator.deeper.order import Order
from estimator.parameters.curves import Array

# The stake is split evenly over bettors, each of whom risks one of these shares of their wealth in every round. Large
# shares win fast between near-copies, and small ones between unrelated models.
BET_SHARES = np.array([0.04, 0.1, 0.2, 0.35, 0.5, 0.6, 0.7, 0.78, 0.85, 0.9, 0.95, 0.98])[:, None]
# Sampled answers differ often and come by the thousand, which calls for smaller bets.
SAMPLED_BET_SHARES = np.array([0.01, 0.025, 0.05, 0.09, 0.15, 0.24, 0.36, 0.55, 0.85])[:, None]
HALVINGS = 20


class Draws(NamedTuple):
    """For each round, an unbiased estimate of the mean, and the least that it could have been."""

    estimates: Array
    floors: Array
    least: float
    """The mean if every item that is not yet seen has the lowest value."""


def draws_of(values: Array, order: Order, rounds: int) -> Draws:
    """Return the first rounds of values from -1 to 1, which follow the order. After the last, a round is exact.

    A round's estimate is Des Raj's: the sum so far, plus the new item standing for all that were still to come.
    """
    weighted, pool = order.weights[: len(values)] * values, len(order) - order.tiny_count
    drawn = np.pad(weighted[order.tiny_count :][:rounds], (0, max(rounds - pool, 0)))
    so_far = weighted[: order.tiny_count].sum() + np.cumsum(drawn) - drawn
    to_come = np.maximum(pool - np.arange(rounds), 0)
    heaviest = order.weights[order.tiny_count :].max(initial=0)
    least = weighted.sum() - order.weights[len(values) :].sum()
    return Draws(so_far + to_come * drawn, so_far - to_come * heaviest, float(least))


def _wins(log_wealth: Array, risk: float) -> bool:
    """Return whether the bettors, a row for each, have together multiplied their stake by 1 / risk in any column."""
    return bool(np.exp(np.minimum(log_wealth, 50)).mean(axis=0).max(initial=0) >= 1 / risk)


def _is_ruled_out(mean: float, draws: Draws, risk: float) -> bool:
    """Return whether betting that the true mean is above `mean` has ever won."""
    room = mean - draws.floors
    if (room <= 0).any():
        return True
    return _wins(np.log1p(BET_SHARES * ((draws.estimates - mean) / room)).cumsum(axis=1), risk)


def _highest_ruled_out(is_ruled_out: Callable[[float], bool], low: float) -> float:
    high = 1.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_ruled_out(middle) else (low, middle)
    return low


def lower_bound(values: Sequence[Array], orders: Sequence[Order], risk: float) -> float:
    """Return a lower bound on the mean over some benchmarks of each one's mean value.

    `values` has, for each benchmark, values from -1 to 1 on the start of its order. A round takes the next random item
    of each, so the one with the fewest sets the number of rounds. The bound is ever too high with probability `risk`.
    """
    pairs = list(zip(values, orders, strict=True))
    open_counts = [max(len(seen) - order.tiny_count, 0) for seen, order in pairs if len(seen) < len(order)]
    each = [draws_of(seen, order, min(open_counts, default=0)) for seen, order in pairs]
    estimates, floors, least = (np.mean(column, axis=0) for column in zip(*each, strict=True))
    draws = Draws(estimates, floors, float(least))
    if not len(estimates):
        return draws.least
    return _highest_ruled_out(lambda mean: _is_ruled_out(mean, draws, risk), draws.least)


def sampled_lower_bound(values: Array, stakes: Array, risk: float) -> float:
    """Return a lower bound on the expected weighted mean of independent values from -1 to 1.

    `stakes` are proportional to the weights, and at most 1. The bound is too high with probability `risk`.
    """
    # Few values and stakes are distinct, so each such pair is worked out once, held as a complex number.
    pairs, counts = np.unique(values + 1j * stakes, return_counts=True)

    def is_ruled_out(mean: float) -> bool:
        gains = pairs.imag * (pairs.real - mean) / (1 + mean)
        return _wins(np.log1p(SAMPLED_BET_SHARES * gains) @ counts[:, None], risk)

    return _highest_ruled_out(is_ruled_out, -1.0)
