"""The full score from the tiny items and a random sample of the rest.

The random items give a regression estimate, with item difficulty as its control variate. That and the tiny estimate are
then averaged, each weighted by its precision. Where answers are sampled, their own noise is added to the interval.
"""

import math
from typing import NamedTuple

import numpy as np

from estimator.deeper.order import Order, Positions
from estimator.deeper.repeats import Repeats
from estimator.intervals import DeepEstimate, Interval
from estimator.notices import Notice
from estimator.parameters.curves import Array, sigmoid
from estimator.parameters.model import Z_95

Drawn = Positions | slice
"""The places of the answered random items in the order."""

# Normal priors on the intercept and the slope of the curve from an item's difficulty to this model's chance.
PRIOR_MEANS, PRIOR_PRECISIONS = np.array([0.0, 0.8]), np.array([0.1, 4.0])
_PRIOR_CURVATURE = np.diag(PRIOR_PRECISIONS)
# Each step about squares the error, so after one this small the next would change nothing.
NEWTON_STEPS, LEAST_STEP = 8, 1e-5
# Two coefficients gain nothing from more items, and a board scores many whole runs.
MAX_FITTED = 1000
# Added to both sums of squares, so that a few lucky residuals cannot claim that difficulty explains everything.
PRIOR_SQUARES = 2.0
# The tiny interval holds only for models like the calibration's. So its variance is raised by up to this many times
# itself, as the random items become able to carry the score.
TINY_DISCOUNT = 3.0
# `overfit` needs the tiny items to beat their prediction by this many standard errors.
MIN_OVERFIT_Z = 2.75
# Chosen items are a little easier or harder for an honest model than their difficulty says: the standard deviation.
HONEST_EXCESS = 0.015
MIN_ITEMS_FOR_OVERFIT = 10


class _Range(NamedTuple):
    """An estimate, and how far its 95% interval reaches below and above it."""

    value: float
    below: float
    above: float

    @classmethod
    def of(cls, interval: Interval) -> "_Range":
        return cls(interval.value, interval.value - interval.low, interval.high - interval.value)

    @property
    def variance(self) -> float:
        return ((self.below + self.above) / (2 * Z_95)) ** 2


def _predictions(order: Order, drawn: Drawn, scores: Array) -> Array:
    """Predict this model's score on every item, by a logistic regression of the drawn scores on their difficulty."""
    weights, predicted = order.weights[drawn], np.zeros(len(order))
    if order.share_right is not None:
        fitted_scores, coefficients = scores[:MAX_FITTED], np.zeros(2)
        known = np.column_stack([np.ones(len(fitted_scores)), order.easiness[drawn][:MAX_FITTED]])
        for _ in range(NEWTON_STEPS):
            chances = sigmoid(known @ coefficients)
            gradient = (fitted_scores - chances) @ known - PRIOR_PRECISIONS * (coefficients - PRIOR_MEANS)
            (first, mixed), (_, second) = ((known.T * (chances * (1 - chances))) @ known + _PRIOR_CURVATURE).tolist()
            # The 2×2 inverse, written out: a call to the solver costs more than all the rest.
            step = (gradient @ [[second, -mixed], [-mixed, first]] / (first * second - mixed**2)).tolist()
            coefficients += [min(max(each, -1), 1) for each in step]
            if max(map(abs, step)) < LEAST_STEP:
                break
        predicted = sigmoid(coefficients[0] + coefficients[1] * order.easiness)
    # With the mean residual added, a poor curve costs precision but brings no bias.
    return predicted + (scores - predicted[drawn]) @ weights / weights.sum()


def _agresti_coull(share: float, items: float) -> tuple[float, float]:
    """Return how far Agresti and Coull's 95% interval reaches below and above a share.

    Wilson's is nearly the same in the middle, but covers as little as 84% near 0 and 1.
    """
    padded = items + Z_95**2
    middle = (share * items + Z_95**2 / 2) / padded
    margin = Z_95 * math.sqrt(middle * (1 - middle) / padded)
    return share - middle + margin, middle + margin - share


def _unasked_mean(order: Order, asked: int, drawn: Drawn, scores: Array, predicted: Array) -> _Range:
    """Estimate the mean score on the items that were not asked, with an interval at the effective sample size."""
    unasked = len(order) - asked
    mean = float(np.average(predicted[asked:], weights=order.weights[asked:]).clip(0, 1))
    weights = order.weights[drawn] / order.weights[order.tiny_count :].mean()
    plain_mean, count = scores.mean(), len(scores)
    weight_effect = np.mean(order.weights[order.tiny_count :] ** 2) / order.weights[order.tiny_count :].mean() ** 2
    squares = ((weights * (scores - predicted[drawn])) ** 2).sum() + PRIOR_SQUARES * weight_effect
    design_effect = squares / (count * plain_mean * (1 - plain_mean) + PRIOR_SQUARES)
    # The unasked items are a random draw too, and their mean varies as the sample's does.
    below, above = _agresti_coull(mean, 1 / (design_effect * (1 / count + 1 / unasked)))
    one_item = 1 / unasked  # the truth moves in steps of that size
    return _Range(mean, below + one_item, above + one_item)


def _tiny_excess(order: Order, tiny_scores: Array, drawn: Drawn, scores: Array, predicted: Array) -> float:
    """Return by how many standard errors the tiny items' mean beats what the random items predict for it."""
    is_answered = ~np.isnan(tiny_scores)
    chances = predicted[: order.tiny_count][is_answered].clip(0, 1)
    residuals = tiny_scores[is_answered] - chances
    random_variance = (((scores - predicted[drawn]) ** 2).sum() + PRIOR_SQUARES / 4) / len(scores)
    tiny_variance = max(random_variance, np.mean(residuals**2))
    return residuals.mean() / np.sqrt(tiny_variance / len(residuals) + random_variance / len(scores) + HONEST_EXCESS**2)


def _joined(tiny: _Range, random: _Range) -> _Range:
    """Average two independent estimates by their precision.

    Where they lie further apart than their intervals allow, the rest of the gap counts as the tiny estimate's error.
    """
    random_share = tiny.variance / (tiny.variance + random.variance)
    discount, gap = 1 + TINY_DISCOUNT * random_share**2, tiny.value - random.value
    tiny_reach, random_reach = (tiny.below, random.above) if gap > 0 else (tiny.above, random.below)
    tiny_variance = discount * tiny.variance + max(gap**2 - discount * tiny_reach**2 - random_reach**2, 0.0)
    share = random.variance / (random.variance + tiny_variance)
    scale = share * (tiny_variance / tiny.variance) ** 0.5
    return _Range(
        share * tiny.value + (1 - share) * random.value,
        float(np.hypot(scale * tiny.below, (1 - share) * random.below)),
        float(np.hypot(scale * tiny.above, (1 - share) * random.above)),
    )


def _sampling_noise(repeats: Repeats, scores: Array, order: Order) -> _Range:
    """Return how far the mean of sampled answers to every item may lie from the model's true mean.

    Repeats show how much an item's answers vary (Miller, "Adding Error Bars to Evals", 2024). A lone answer does not,
    so its whole distance from the mean counts as noise. Items that were not asked are taken to be like the others.
    """
    is_answered, squares = ~np.isnan(scores), np.nan_to_num(repeats.scores - scores[repeats.items]) ** 2
    means, counts = scores[is_answered], repeats.answered_counts[is_answered]
    weights, degrees = order.weights[: len(scores)][is_answered], np.maximum(counts - 1, 1)
    mean, shares = float(np.average(means, weights=weights)), weights**2 / counts
    variances = np.where(counts > 1, np.bincount(repeats.items, squares)[is_answered] / degrees, (means - mean) ** 2)
    degrees_in_all = shares.sum() ** 2 / (shares**2 / degrees).sum()  # Satterthwaite's
    design_effect = (degrees_in_all * np.average(variances, weights=shares) + PRIOR_SQUARES) / (
        degrees_in_all * mean * (1 - mean) + PRIOR_SQUARES
    )
    items = (weights**2).sum() / (order.weights**2).sum() / shares.sum() / design_effect
    return _Range(mean, *_agresti_coull(mean, float(items)))


def _with_sampling(result: _Range, repeats: Repeats, scores: Array, order: Order) -> _Range:
    """Widen the interval for the noise of sampled answers, and for any score on an item's unanswered repeats."""
    noise, weights = _sampling_noise(repeats, scores, order), order.weights[: len(scores)]
    unanswered = weights / weights.sum() * (1 - repeats.answered_counts / repeats.counts)
    return _Range(
        result.value,
        math.hypot(result.below, noise.below) + float(np.nansum(unanswered * scores)),
        math.hypot(result.above, noise.above) + float(np.nansum(unanswered * (1 - scores))),
    )


def _overfit(order: Order, tiny_scores: Array, predicted: Array) -> Notice:
    expected = predicted[: order.tiny_count][~np.isnan(tiny_scores)].clip(0, 1).mean()
    message = (
        f"The tiny items score {100 * np.nanmean(tiny_scores):.0f}%, where the random items predict "
        f"{100 * expected:.0f}%. The model may have been trained on them, so its score rests on the random items, and "
        "the estimate from the tiny items is too high. Check the training data."
    )
    return Notice("overfit", message)


def deep_estimate(scores: Array, order: Order, tiny: Interval | None, repeats: Repeats | None = None) -> DeepEstimate:
    """Estimate the full score from the start of the order, and from the tiny items' estimate if there is one.

    A run that samples gives its `repeats` too, and `scores` are then their means.
    """
    asked, is_answered, warnings = len(scores), ~np.isnan(scores), []
    known = float(order.weights[:asked] @ np.where(is_answered, scores, 0))
    unanswered_weight = float(order.weights[:asked][~is_answered].sum())
    unasked_weight = float(order.weights[asked:].sum())
    drawn: Drawn = slice(order.tiny_count, asked)  # unlike a list of places, it copies nothing
    if unanswered := int((~is_answered[drawn]).sum()):
        drawn = order.tiny_count + np.flatnonzero(is_answered[drawn])
    missing, kind = unanswered, "random items" if asked < len(order) else "items"
    if repeats and len(repeats.scores) > asked:
        missing, kind = int(np.isnan(repeats.scores).sum()), "repeats"
    if missing:
        message = f"{missing:,} of the {kind} are unanswered. The interval allows for any score on them."
        warnings.append(Notice("unanswered", message))

    result = _Range.of(tiny) if tiny else _Range(np.nan, np.nan, np.nan)
    drawn_scores, drawn_weights = scores[drawn], order.weights[drawn]
    if len(drawn_scores):
        predicted = _predictions(order, drawn, drawn_scores)
        rest = _unasked_mean(order, asked, drawn, drawn_scores, predicted) if unasked_weight else _Range(0, 0, 0)
        # Whether an item gets an answer may depend on the item, so unanswered ones may have any score.
        unsure_weight = unanswered_weight + unasked_weight * unanswered / (unanswered + len(drawn_scores))
        typical = float(drawn_scores @ drawn_weights / drawn_weights.sum())
        result = _Range(
            known + unanswered_weight * typical + unasked_weight * rest.value,
            unasked_weight * rest.below + unsure_weight * typical,
            unasked_weight * rest.above + unsure_weight * (1 - typical),
        )
        if tiny:
            excess = _tiny_excess(order, scores[: order.tiny_count], drawn, drawn_scores, predicted)
            if order.share_right is None:  # the tiny items may just be easy, which only the calibration knows
                excess = min(excess, (tiny.value - result.value) / np.sqrt(_Range.of(tiny).variance + result.variance))
            if excess > MIN_OVERFIT_Z and len(drawn_scores) >= MIN_ITEMS_FOR_OVERFIT:
                warnings.append(_overfit(order, scores[: order.tiny_count], predicted))
            elif tiny.margin:
                result = _joined(_Range.of(tiny), result)

    least, most = min(known, 1.0), min(known + unanswered_weight + unasked_weight, 1.0)
    if repeats and len(drawn_scores):
        result, least, most = _with_sampling(result, repeats, scores, order), 0.0, 1.0
    low, value, high = (result.value + np.array([-result.below, 0, result.above])).clip(least, most).tolist()
    counts = {"items": int(is_answered.sum()), "size": len(order), "seed": order.seed}
    return DeepEstimate.between(low, value, high, **counts, sampled=bool(repeats), warnings=tuple(warnings))


def of_full_score(score: float, size: int, is_sampled: bool) -> DeepEstimate:
    """Return the estimate for a whole log of which only the mean is known."""
    below, above = _agresti_coull(score, size) if is_sampled else (0.0, 0.0)
    return DeepEstimate.between(score - below, score, score + above, items=size, size=size, seed=0, sampled=is_sampled)
