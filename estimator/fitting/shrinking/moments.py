"""How a benchmark's items vary together: among the models that were seen, and among stronger ones to come."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from estimator.parameters.curves import Array, Line, sigmoid

# All but the first few factors of the sample covariance give up this share to the items' own variance.
SHRINKAGE, FACTORS = 0.3, 3
JITTER = 0.002
# Stronger models are taken to find the same items hard as today's best fifth, more or less firmly.
BEST_SHARE, FIRMNESS, STRONGEST = 0.2, (0.3, 0.7, 1.3), 0.9


@dataclass(frozen=True)
class Moments:
    """The items' means, and their covariance as factorsᵀ × factors + diag(own)."""

    mean: Array
    factors: Array
    own: Array

    def mixed(self, other: "Moments", share: float) -> "Moments":
        gap = np.sqrt(share * (1 - share)) * (self.mean - other.mean)
        factors = np.vstack([np.sqrt(1 - share) * self.factors, np.sqrt(share) * other.factors, gap])
        return Moments(self.mean + share * (other.mean - self.mean), factors, self.own + share * (other.own - self.own))

    def with_full_score(self, items: NDArray[np.intp] | slice = slice(None)) -> Array:
        """The covariance of items with the mean of all."""
        return self.factors[:, items].T @ self.factors.mean(axis=1) + self.own[items] / len(self.own)

    def line(self, items: NDArray[np.intp]) -> Line:
        """The best linear estimate of the full score whose weights are not negative."""
        root = cholesky(self.factors[:, items].T @ self.factors[:, items] + np.diag(self.own[items]))
        weights = nnls(root, solve_triangular(root, self.with_full_score(items), trans="T"), maxiter=100 * len(items))[
            0
        ]
        return Line(weights, float(self.mean.mean() - weights @ self.mean[items]))


def seen(scores: Array, organisations: NDArray[np.str_]) -> Moments:
    """An organisation's models weigh less each, the more there are of them."""
    _, numbers, sizes = np.unique(organisations, return_inverse=True, return_counts=True)
    weights = sizes[numbers] ** -0.5
    weights /= weights.sum()
    mean = weights @ scores
    centred = np.sqrt(weights)[:, None] * (scores - mean)
    kept = 1 - SHRINKAGE * np.minimum(np.arange(len(scores)) / FACTORS, 1)
    factors = (np.linalg.eigh(centred @ centred.T)[1][:, ::-1] * np.sqrt(kept)).T @ centred
    variances = [np.einsum("mi,mi->i", own, own) for own in (centred, factors)]
    return Moments(mean, factors, variances[0] - variances[1] + JITTER)


def stronger(scores: Array) -> Moments:
    """Rasch models from the best that was seen up to a nearly perfect one."""
    full = scores.mean(axis=1)
    best = full >= np.quantile(full, 1 - BEST_SHARE)
    shares = (scores[best].sum(axis=0) + 0.5) / (best.sum() + 1)
    abilities, targets, chances = (
        np.linspace(-12, 12, 121),
        np.linspace(full.max(), max(STRONGEST, full.max() + 0.02), 6),
        [],
    )
    for firmness in FIRMNESS:
        easiness = firmness * np.log(shares / (1 - shares))
        totals = sigmoid(abilities[:, None] + easiness).mean(axis=1)
        chances.append(sigmoid(np.interp(targets, totals, abilities)[:, None] + easiness))
    every = np.vstack(chances)
    return Moments(
        every.mean(axis=0), (every - every.mean(axis=0)) / len(every) ** 0.5, (every * (1 - every)).mean(axis=0)
    )
