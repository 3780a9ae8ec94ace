"""The kinds of fitted function. Each takes many runs at once, one to a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Dense where real models lie, and wide enough for a run with no right answer.
_ABILITIES = np.sinh(np.linspace(-4.4, 4.4, 353))


def has_fractions(scores: Array) -> NDArray[np.bool_]:
    """Return for each run whether it gives partial credit, as mc2 does."""
    return np.asarray(((scores > 0) & (scores < 1)).any(axis=-1))


def answered_mean(scores: Array) -> float:
    """Return the mean of the scores that are not NaN, or 0 if there are none."""
    answered = scores[~np.isnan(scores)]
    return float(answered.sum() / max(len(answered), 1))


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


@dataclass(frozen=True)
class Polyline:
    """Straight lines between knots, flat beyond the first and the last."""

    x: Array
    y: Array

    def __call__(self, x: Array) -> Array:
        return np.interp(x, self.x, self.y)


@dataclass(frozen=True)
class ItemCurves:
    """The two-parameter logistic model: P(right) = sigmoid(discrimination × (ability − difficulty))."""

    discrimination: Array
    difficulty: Array

    def probabilities(self, ability: Array) -> Array:
        return sigmoid(self.discrimination * (ability[:, None] - self.difficulty))

    @cached_property
    def _expected(self) -> Array:
        return (self.probabilities(_ABILITIES) * self.discrimination).T

    def ability(self, scores: Array) -> Array:
        """Return the maximum-likelihood ability θ from the answered items: where Σ a·P(θ) equals Σ a·y."""
        answered = ~np.isnan(scores)
        observed = np.where(answered, scores, 0.0) @ self.discrimination
        ability = np.interp(observed, self._expected.sum(axis=0), _ABILITIES)
        for row in np.flatnonzero(~answered.all(axis=1)):
            ability[row] = np.interp(observed[row], answered[row] @ self._expected, _ABILITIES)
        return ability


@dataclass(frozen=True)
class WeightedSum:
    weights: Array
    offset: float

    def __call__(self, scores: Array) -> Array:
        return scores @ self.weights + self.offset

    def mixed(self, other: "WeightedSum", share: float) -> "WeightedSum":
        """Return the average of the two sums in which `other` has this share."""
        weights = self.weights + share * (other.weights - self.weights)
        return WeightedSum(weights, float(self.offset + share * (other.offset - self.offset)))


@dataclass(frozen=True)
class TwoLines:
    """The headline estimate of a shrunk benchmark, from two weighted sums. A better answer never lowers it.

    `within` fits the models that were seen, and pulls stronger and weaker ones towards them. `beyond` is made for
    those. Between the two handovers it would only add noise, so there it is a bound that loosens towards the middle.
    """

    within: WeightedSum
    beyond: WeightedSum
    handover: float
    low_handover: float | None = None
    """None in files whose `beyond` was made for stronger models alone."""

    def __call__(self, scores: Array) -> Array:
        beyond = self.beyond(scores)
        floor = beyond - np.maximum(self.handover - beyond, 0)
        ceiling = np.inf if self.low_handover is None else beyond + np.maximum(beyond - self.low_handover, 0)
        return np.clip(self.within(scores), floor, ceiling).clip(0.0, 1.0)

    def influence(self, scores: Array) -> Array:
        """Return how much each item moves the estimate, for these runs."""
        value, within, beyond = self(scores), self.within(scores).clip(0.0, 1.0), self.beyond(scores).clip(0.0, 1.0)
        steepness = np.where(value == beyond, 1.0, 2.0)[:, None]
        return np.where((value == within)[:, None], self.within.weights, steepness * self.beyond.weights)


@dataclass(frozen=True)
class ScoreCurve:
    """The headline estimate: a sum of rising logistic steps, each in its own weighted mean of the item scores.

    Weights, slopes and heights are non-negative, so a better answer can never lower the result.
    """

    weights: Array
    slopes: Array
    centres: Array
    heights: Array

    def _steps(self, scores: Array) -> Array:
        return sigmoid(self.slopes * (scores @ self.weights.T - self.centres))

    def __call__(self, scores: Array) -> Array:
        return ((self._steps(scores) - sigmoid(-self.slopes * self.centres)) @ self.heights).clip(0.0, 1.0)

    def influence(self, scores: Array) -> Array:
        """Return how much each item moves the estimate, for these runs."""
        steps = self._steps(scores)
        return (steps * (1 - steps) * self.slopes * self.heights) @ self.weights
