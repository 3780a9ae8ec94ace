"""The means and covariance of a benchmark's items: among the models seen, and simulated stronger or weaker ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from estimator.parameters.curves import Array, WeightedSum, sigmoid

# Beyond the first few factors, this share of the sample covariance is moved to the diagonal.
SHRINKAGE, UNSHRUNK_FACTORS = 0.3, 3
JITTER = 0.002
# Stronger models are taken to find the same items hard as the best fifth of those seen, at these discriminations.
BEST_SHARE, DISCRIMINATIONS = 0.2, (0.3, 0.7, 1.3)
HIGHEST_SIMULATED_SCORE = 0.9


@dataclass(frozen=True)
class Moments:
    """The items' means, and their covariance as factorsᵀ × factors + diag(unique_variance)."""

    mean: Array
    factors: Array
    unique_variance: Array

    def mixed(self, other: "Moments", share: float) -> "Moments":
        """Return the moments of a mixture in which `other` has this share."""
        gap = np.sqrt(share * (1 - share)) * (self.mean - other.mean)
        return Moments(
            self.mean + share * (other.mean - self.mean),
            np.vstack([np.sqrt(1 - share) * self.factors, np.sqrt(share) * other.factors, gap]),
            self.unique_variance + share * (other.unique_variance - self.unique_variance),
        )

    @cached_property
    def covariance_with_full_score(self) -> Array:
        """Each item's covariance with the mean of all items."""
        return self.factors.T @ self.factors.mean(axis=1) + self.unique_variance / len(self.mean)

    def line(self, columns: NDArray[np.intp]) -> WeightedSum:
        """Fit the full score to these items by least squares, with no negative weight."""
        factors, covariance = self.factors[:, columns], self.covariance_with_full_score[columns]
        weights = _non_negative_solution(factors, self.unique_variance[columns], covariance)
        return WeightedSum(weights, float(self.mean.mean() - weights @ self.mean[columns]))

    @cached_property
    def deviations(self) -> Array:
        """How each item's factors and mean differ from the average item's. In a good sample these cancel."""
        return np.vstack([self.factors - self.factors.mean(axis=1, keepdims=True), self.mean - self.mean.mean()])

    def weighted_mean(self, columns: NDArray[np.intp]) -> WeightedSum:
        """Fit the full score as a weighted mean of these items, so that it is 0 for none right and 1 for all."""
        # An item that is sure for these models need not be for the next, so half of its variance is the average's.
        variance = (self.unique_variance[columns] + self.unique_variance.mean()) / 2
        weights = _non_negative_solution(self.deviations[:, columns], variance, np.ones(len(columns)))
        return WeightedSum(weights / weights.sum(), 0.0)


def _non_negative_solution(factors: Array, diagonal: Array, target: Array) -> Array:
    """Solve the normal equations (factorsᵀ × factors + diag(diagonal)) × weights = target, with no negative weight."""
    root = cholesky(factors.T @ factors + np.diag(diagonal))
    return nnls(root, solve_triangular(root, target, trans="T"), maxiter=100 * len(target))[0]


def seen(scores: Array, organisations: NDArray[np.str_]) -> Moments:
    """Return the moments of these models. The more models an organisation has, the less each one weighs."""
    _, numbers, sizes = np.unique(organisations, return_inverse=True, return_counts=True)
    weights = sizes[numbers] ** -0.5
    weights /= weights.sum()
    mean = weights @ scores
    centred = np.sqrt(weights)[:, None] * (scores - mean)
    kept_share = 1 - SHRINKAGE * np.minimum(np.arange(len(scores)) / UNSHRUNK_FACTORS, 1)
    factors = (np.linalg.eigh(centred @ centred.T)[1][:, ::-1] * np.sqrt(kept_share)).T @ centred
    variance, explained = (np.einsum("mi,mi->i", matrix, matrix) for matrix in (centred, factors))
    return Moments(mean, factors, variance - explained + JITTER)


def stronger(scores: Array) -> Moments:
    """Return the moments of Rasch models, from the best score that was seen up to a nearly perfect one."""
    full = scores.mean(axis=1)
    is_best = full >= np.quantile(full, 1 - BEST_SHARE)
    share_right = (scores[is_best].sum(axis=0) + 0.5) / (is_best.sum() + 1)
    abilities = np.linspace(-12, 12, 121)
    target_scores = np.linspace(full.max(), max(HIGHEST_SIMULATED_SCORE, full.max() + 0.02), 6)
    by_discrimination = []
    for discrimination in DISCRIMINATIONS:
        easiness = discrimination * np.log(share_right / (1 - share_right))
        expected_scores = sigmoid(abilities[:, None] + easiness).mean(axis=1)
        by_discrimination.append(sigmoid(np.interp(target_scores, expected_scores, abilities)[:, None] + easiness))
    chances = np.vstack(by_discrimination)
    mean = chances.mean(axis=0)
    return Moments(mean, (chances - mean) / len(chances) ** 0.5, (chances * (1 - chances)).mean(axis=0))


def weaker(scores: Array) -> Moments:
    """Return the moments of Rasch models, from the worst score that was seen down to nearly none."""
    of_mistakes = stronger(1 - scores)
    return replace(of_mistakes, mean=1 - of_mistakes.mean)
