"""A confidence sequence for the mean of items drawn without replacement: bounds that hold at every look at once.

It bets against each candidate value of the mean (Waudby-Smith and Ramdas, "Estimating means of bounded random variables
by betting", JRSS B 2024). If that value is true, the bets are fair, and by Ville's inequality they ever multiply the
stake by 1 / risk with a probability of at most `risk`. Values against which they did are ruled out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimator.deeper.order import Order
from estimator.parameters.curves import Array

# The stake is split evenly over bettors, each of whom risks one of these shares of their wealth in every round. Large
# shares win fast between near-copies, and small ones between unrelated models.
BET_SHARES = np.array([0.04, 0.1, 0.2, 0.35, 0.5, 0.6, 0.7, 0.78, 0.85, 0.9, 0.95, 0.98])[:, None]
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


def _is_ruled_out(mean: float, draws: Draws, risk: float) -> bool:
    """Return whether betting that the true mean is above `mean` has ever multiplied the stake by 1 / risk."""
    room = mean - draws.floors
    if (room <= 0).any():
        return True
    log_wealth = np.log1p(BET_SHARES * ((draws.estimates - mean) / room)).cumsum(axis=1)
    return bool(np.exp(np.minimum(log_wealth, 50)).mean(axis=0).max(initial=0) >= 1 / risk)


def lower_bound(values: Sequence[Array], orders: Sequence[Order], risk: float) -> float:
    """Return a lower bound on the mean over some benchmarks of each one's mean value.

    `values` has, for each benchmark, values from -1 to 1 on the start of its order. A round takes the next random item
    of each, so the one with the fewest sets the number of rounds. The bound is ever too high with probability `risk`.
    """
    pairs = list(zip(values, orders, strict=True))
    open_counts = [max(len(seen) - order.tiny_count, 0) for seen, order in pairs if len(seen) < len(order)]
    each = [draws_of(seen, order, min(open_counts, default=0)) for seen, order in pairs]
    estimates, floors, least = (np.mean(column, axis=0) for column in zip(*each, strict=True))
    draws, low, high = Draws(estimates, floors, float(least)), float(least), 1.0
    for _ in range(HALVINGS if len(estimates) else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if _is_ruled_out(middle, draws, risk) else (low, middle)
    return low
