"""What the changed answers alone say of a difference, if the items were a random sample of their benchmark.

A calibration pulls two estimates towards where its models lie, and their difference towards zero. This interval does
not, so it holds for pairs that the calibration has not seen: near chance, and near-copies.
"""

from typing import NamedTuple

import numpy as np

from estimator.intervals import wilson
from estimator.parameters.curves import Array
from estimator.parameters.model import Predictor

MIN_WEIGHT, MAX_WEIGHT = 0.1, 2.0
# Items that are all about equally hard cannot be weighted towards easier ones, so the weights then stay near 1.
MIN_DIFFICULTY_VARIANCE = 0.05
# Added to both scores before one is divided by the other, so that the ratio stays near 1 for scores near 0.
SCORE_OFFSET = 0.1


class SampledChange(NamedTuple):
    """The mean change in score, and how far its 95% interval reaches below and above it. One entry a pair."""

    value: Array
    below: Array
    above: Array


def _item_weights(predictor: Predictor, shortfall: Array) -> Array:
    """Return a row of weights for each pair, under which the items are as hard as the full benchmark.

    `shortfall` is how far the plain mean lies below the estimate. It is never taken to be less than for the
    calibration's runs. The weights are linear in an item's difficulty, as in survey sampling's regression estimator.
    """
    share_right = np.nan_to_num(predictor.share_right, nan=float(np.nanmean(predictor.share_right)))
    usual_shortfall = predictor.anchor_weights @ share_right - share_right.mean()
    slope = np.maximum(shortfall, usual_shortfall) / max(float(share_right.var()), MIN_DIFFICULTY_VARIANCE)
    return (1 + slope[:, None] * (share_right - share_right.mean())).clip(MIN_WEIGHT, MAX_WEIGHT)


def sampled_change(first: Array, second: Array, estimates: Array, predictor: Predictor) -> SampledChange:
    """Return the change from `first` to `second` on the items that both answered. Each has a run's scores in a row.

    The shares of answers gained and lost each get Wilson's interval, and the two are joined by the method of variance
    estimates recovery (MOVER). `estimates` has a pair's two estimates in each row.
    """
    plain_means = np.column_stack([np.nanmean(first, axis=1), np.nanmean(second, axis=1)])
    weights = _item_weights(predictor, (estimates - plain_means).max(axis=1)) * ~np.isnan(first + second)
    weights /= weights.sum(axis=1, keepdims=True)
    effective_items = 1 / (weights**2).sum(axis=1)
    first, second = np.nan_to_num(first), np.nan_to_num(second)
    # Where the items are still harder for these runs than the full benchmark is, each stands for more of it.
    mean_score = (weights * (first + second) / 2).sum(axis=1)
    scale = np.maximum((estimates.mean(axis=1) + SCORE_OFFSET) / (mean_score + SCORE_OFFSET), 1)
    changes = scale[:, None] * weights * (second - first)

    # Squared, so that partial credit counts by its variance. For equal weights and 0 or 1, these are plain shares.
    gained, lost = (
        np.minimum(effective_items * (np.maximum(side, 0) ** 2).sum(axis=1), 1) for side in (changes, -changes)
    )
    fewer_gained, more_gained = wilson(gained, effective_items)
    fewer_lost, more_lost = wilson(lost, effective_items)
    # No item is both gained and lost, so errors in the two shares add up.
    correlation = np.sqrt(np.minimum(gained * lost / np.maximum((1 - gained) * (1 - lost), 1e-9), 1))
    below, above = (
        np.sqrt(one**2 + other**2 + 2 * correlation * one * other)
        for one, other in ((fewer_gained, more_lost), (more_gained, fewer_lost))
    )
    return SampledChange(changes.sum(axis=1), below, above)


def mean_change(changes: list[SampledChange]) -> SampledChange:
    """Return the mean over benchmarks, whose items are independent samples."""
    values, below, above = np.array(changes).transpose(1, 0, 2)
    return SampledChange(values.mean(axis=0), *(np.linalg.norm(side, axis=0) / len(changes) for side in (below, above)))
