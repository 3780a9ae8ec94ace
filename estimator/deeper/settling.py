"""Guess how many more items or repeats would settle an undecided verdict."""

import math
from collections.abc import Sequence

import numpy as np

from estimator.deeper.sequence import BET_SHARES, SAMPLED_BET_SHARES
from estimator.deeper.verdict import HIGH_RISK, Extent, Paired, low_risk
from estimator.parameters.curves import Array

# The logarithm of what splitting the stake over several bettors costs, typically.
MIXING_COST = 1.0
# Each round that is advised is at least this many times as long as the last.
MIN_GROWTH = 1.25
# `tinyboard run` goes round at most this often unless told otherwise, and advice counts more as beyond reason.
MAX_REPEATS = 50
# Advice stays finite, also where nothing would settle it.
MAX_ADVISED_ANSWERS = 10**9


def _rounded_up(count: float) -> int:
    """Round up to two significant digits, since the count is only a guess."""
    step = 10 ** max(len(str(math.ceil(count))) - 2, 1)
    return math.ceil(count / step) * step


def _seen_changes(pair: Paired) -> Array:
    """Return the changes that the bets are on, less those with an unanswered item."""
    changes = pair.bet_values(0)
    return changes[changes == pair.bet_values(1)]


def _extent_of(pair: Paired, rounds: float) -> Extent:
    """Return how far a task must go for this many rounds of betting, and at least a step further than it is."""
    (items, repeats), size = pair.extent, len(pair.order)
    answers = max(pair.order.tiny_count + rounds, MIN_GROWTH * items * (repeats if items == size else 1), 1)
    if pair.is_question_file and answers > size:
        return Extent(_rounded_up(answers))
    if pair.is_sampled and answers > size:
        return Extent(size, math.ceil(answers / size))
    return Extent(min(_rounded_up(answers), size))


def extents_to_settle(pairs: Sequence[Paired], value: float, tolerance: float) -> list[Extent]:
    """Guess how far each benchmark must go to settle their mean, if `value` is the true difference.

    The bets' wealth grows by a steady amount a round, which follows from the gap to the tolerance and the variance.
    """
    variance, reach, sample_sizes, is_sampled = 0.0, 0.0, [], any(pair.is_sampled for pair in pairs)
    for pair in pairs:
        weights, changes = pair.order.weights * len(pair.order), _seen_changes(pair)
        # One more changed answer than was seen, since a few identical answers do not show that none differ.
        variance += np.mean(weights**2) * ((changes**2).sum() + 1) / (len(changes) + 1) / len(pairs) ** 2
        reach += weights.max() / len(pairs)
        tiny_items = min(len(changes), pair.order.tiny_count)
        sample_sizes.append(max(len(changes) - tiny_items, tiny_items, 1))
    standard_error = math.sqrt(variance / min(sample_sizes))
    # A candidate that seems a little better is most likely as good, and was lucky.
    # So is a sampled one that is not clearly worse.
    likely_value = 0.0 if is_sampled and abs(value) < 2 * standard_error else min(value, max(value - standard_error, 0))
    # A difference that lands near the tolerance by chance would advise every item, so the gap has a floor.
    # The floor stops at the tolerance, or a noisy look would advise fewer items than an equal candidate needs.
    gap = max(abs(likely_value + tolerance), min(standard_error, tolerance))
    shares = SAMPLED_BET_SHARES if is_sampled else BET_SHARES
    growth = np.max(shares * gap / reach + np.log1p(-(shares**2)) * variance / reach**2 / 2, initial=0)
    risk = low_risk(pair.order for pair in pairs) if likely_value >= -tolerance else HIGH_RISK
    # Without replacement, the items that are left tell more and more. Sampled answers never run out.
    pool = MAX_ADVISED_ANSWERS if is_sampled else max(1, *(len(pair.order) - pair.order.tiny_count for pair in pairs))
    rounds = 1 / (growth / (math.log(1 / risk) + MIXING_COST) + 1 / pool) if value == value else 0
    return [_extent_of(pair, rounds) for pair in pairs]
