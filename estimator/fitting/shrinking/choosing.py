"""Ways to choose a few items, each with its estimate of the full score."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from estimator.fitting import irt
from estimator.fitting.shrinking import moments
from estimator.fitting.shrinking.moments import Moments
from estimator.parameters.curves import Array, Line, TwoLines

Items = NDArray[np.intp]
# The share of stronger models that the choice of items, and the line for stronger models, reckon with.
STRONGER_IN_CHOICE, STRONGER_IN_LINE = 0.05, 0.5
# The line for stronger models takes over this many of its own standard errors above the best model seen.
HANDOVER = 1.5
CLUSTERING_ROUNDS = 12


@dataclass(frozen=True)
class Training:
    """The models that a choice may look at."""

    scores: Array
    """With unknown scores filled in."""
    truth: Array
    organisations: NDArray[np.str_]
    barred: Array
    """Infinite for an item that too few models have a score on, and 0 for the others."""
    seed: int

    @cached_property
    def seen(self) -> Moments:
        return moments.seen(self.scores, self.organisations)

    @cached_property
    def stronger(self) -> Moments:
        return moments.stronger(self.scores)

    @cached_property
    def irt_parameters(self) -> Array:
        curves = irt.fit_item_curves(self.scores, CLUSTERING_ROUNDS)
        return np.column_stack([curves.discrimination, curves.discrimination * curves.difficulty])

    def _towards_truth(self, line: Line) -> Line:
        """The true score may be given, and be other than the mean of the matrix's items."""
        slope, offset = (
            np.polyfit(self.scores.mean(axis=1), self.truth, 1) if self.scores.mean(axis=1).std() else (1, 0)
        )
        return Line(max(slope, 0) * line.weights, float(max(slope, 0) * line.offset + offset))

    def two_lines(self, items: Items) -> TwoLines:
        both = self.seen.mixed(self.stronger, STRONGER_IN_LINE)
        within, beyond = (self._towards_truth(own.line(items)) for own in (self.seen, both))
        noise = np.sqrt(beyond.weights**2 @ self.stronger.own[items])
        # Nor may it take over for the models that were seen.
        intrusion = np.quantile(2 * beyond(self.scores[:, items]) - within(self.scores[:, items]), 0.99)
        return TwoLines(within, beyond, float(max(self.truth.max() + HANDOVER * noise, intrusion)))


Choice = tuple[Items, TwoLines]


def tracking(training: Training, count: int) -> Choice:
    """Greedily, so that the items' plain mean follows the full score; then each is offered for exchange once."""
    both = training.seen.mixed(training.stronger, STRONGER_IN_CHOICE)
    strays = np.vstack([both.factors - both.factors.mean(axis=1, keepdims=True), both.mean - both.mean.mean()])
    cost = np.einsum("fi,fi->i", strays, strays) + both.own * (1 - 2 * count / len(both.own)) + training.barred
    chosen, total, taken = list[int](), np.zeros(len(strays)), np.zeros(len(cost))
    for turn in range(2 * count):
        if turn >= count:
            offered = chosen.pop(0)
            total, taken[offered] = total - strays[:, offered], 0
        best = int(np.argmin(2 * total @ strays + cost + taken))
        total, taken[best] = total + strays[:, best], np.inf
        chosen.append(best)
    items = np.sort(chosen)
    return items, training.two_lines(items)


def predictive(training: Training, count: int) -> Choice:
    """Greedily, the item that tells most of the full score, given those before it. It trusts the models seen."""
    seen = training.seen
    covariance, variance = seen.with_full_score(), np.einsum("fi,fi->i", seen.factors, seen.factors) + seen.own
    told, taken, chosen = np.zeros((count, len(variance))), training.barred.copy(), []
    for turn in range(count):
        best = int(np.argmax(np.maximum(covariance, 0) ** 2 / np.maximum(variance, 1e-9) - taken))
        column = seen.factors[:, best] @ seen.factors - told[:turn, best] @ told[:turn]
        column[best] += seen.own[best]
        told[turn] = column / np.sqrt(column[best])
        covariance = covariance - told[turn] * covariance[best] / np.sqrt(column[best])
        variance, taken[best] = variance - told[turn] ** 2, np.inf
        chosen.append(best)
    items = np.sort(chosen)
    return items, training.two_lines(items)


def clustering(training: Training, count: int) -> Choice:
    """The paper's way: cluster the items' IRT parameters, and let the middle item stand for each cluster."""
    rng = np.random.default_rng(training.seed)
    points = training.irt_parameters + rng.normal(0, 1e-3, training.irt_parameters.shape)  # equal items can then part
    with warnings.catch_warnings(action="ignore"):  # an empty cluster's item just gets no weight
        centres, _ = kmeans2(points, points[rng.choice(len(points), count, replace=False)], 20, minit="matrix")
    distances = ((points[:, None] - centres) ** 2).sum(axis=2)
    sizes, taken, chosen = np.bincount(distances.argmin(axis=1), minlength=count), training.barred.copy(), []
    for column in distances.T:
        chosen.append(int(np.argmin(column + taken)))
        taken[chosen[-1]] = np.inf
    line = Line(sizes[np.argsort(chosen)] / sizes.sum(), 0.0)
    return np.sort(chosen), TwoLines(line, line, 0.0)


METHODS: dict[str, Callable[[Training, int], Choice]] = {
    "tracking": tracking,
    "predictive": predictive,
    "clustering": clustering,
}
