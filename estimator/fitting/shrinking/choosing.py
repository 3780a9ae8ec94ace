"""Choose a few items to stand for a benchmark, and fit the lines that estimate its full score from them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.vq import kmeans2

from estimator.fitting import irt
from estimator.fitting.predictor import with_papers_estimators
from estimator.fitting.responses import Columns, Responses
from estimator.fitting.shrinking import moments
from estimator.fitting.shrinking.moments import Moments
from estimator.fitting.shrinking.reading import MAX_UNKNOWN_SHARE
from estimator.fitting.simulation import TrainingRuns
from estimator.parameters.curves import Array, TwoLines, WeightedSum
from estimator.parameters.model import Predictor

# The weight of simulated stronger models in the choice of items, and in the line that is made for such models.
STRONGER_IN_CHOICE, STRONGER_IN_LINE = 0.05, 0.5
# The line for stronger models takes over this many of its standard errors above the best model seen.
HANDOVER = 1.5
CLUSTERING_ROUNDS = 12
# Larger than any item's cost, so an item that many models lack is chosen last.
SPARSE_ITEM_PENALTY = 1e9


@dataclass(frozen=True)
class Training:
    """The models that a choice of items and its fit may look at."""

    responses: Responses
    seed: int

    @cached_property
    def _item_means(self) -> Array:
        known = ~np.isnan(self.responses.scores)
        return self.responses.scores.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)

    def filled(self, scores: Array, columns: Columns | slice = slice(None)) -> Array:
        """Return these columns of `scores`, with each unknown score at its item's mean in training."""
        is_unknown = np.isnan(scores[:, columns])
        return (
            np.where(is_unknown, self._item_means[columns], scores[:, columns])
            if is_unknown.any()
            else scores[:, columns]
        )

    @cached_property
    def scores(self) -> Array:
        return self.filled(self.responses.scores)

    @cached_property
    def penalties(self) -> Array:
        return SPARSE_ITEM_PENALTY * (np.isnan(self.responses.scores).mean(axis=0) > MAX_UNKNOWN_SHARE)

    @cached_property
    def seen(self) -> Moments:
        return moments.seen(self.scores, self.responses.organisations)

    @cached_property
    def stronger(self) -> Moments:
        return moments.stronger(self.scores)

    @cached_property
    def _seen_and_stronger(self) -> Moments:
        return self.seen.mixed(self.stronger, STRONGER_IN_LINE)

    @cached_property
    def _mean_to_full(self) -> tuple[float, float]:
        """The slope and offset from the mean of all items to the true score, which a matrix may give separately."""
        means = self.scores.mean(axis=1)
        slope, offset = np.polyfit(means, self.responses.full, 1) if means.std() else (1, 0)
        return max(slope, 0), offset

    def _line(self, covariance: Moments, columns: Columns) -> WeightedSum:
        line, (slope, offset) = covariance.line(columns), self._mean_to_full
        return WeightedSum(slope * line.weights, float(slope * line.offset + offset))

    def choose(self, method: str, count: int) -> Columns:
        return np.sort(METHODS[method](self, count))

    def lines(self, columns: Columns) -> TwoLines:
        """Fit the headline estimate for these items."""
        within, beyond = self._line(self.seen, columns), self._line(self._seen_and_stronger, columns)
        standard_error = np.sqrt(beyond.weights**2 @ self.stronger.unique_variance[columns])
        # The line for stronger models may take over for at most 1% of the models seen.
        lowest_handover = np.quantile(2 * beyond(self.scores[:, columns]) - within(self.scores[:, columns]), 0.99)
        handover = max(self.responses.full.max() + HANDOVER * standard_error, lowest_handover)
        return TwoLines(within, beyond, float(handover))

    def fit(self, columns: Columns) -> Predictor:
        """Fit every estimator for these items, with `lines` as the headline estimate."""
        scores, full = self.scores[:, columns], self.responses.full
        runs, size = TrainingRuns(scores, full, np.ones(len(full))), self.responses.benchmark.size
        return with_papers_estimators(scores, irt.fit_item_curves(scores), full, runs, size, self.lines(columns))


def tracking(training: Training, count: int) -> list[int]:
    """Choose greedily so that the items' plain mean follows the full score, then offer each for exchange once."""
    mixed = training.seen.mixed(training.stronger, STRONGER_IN_CHOICE)
    # How each item deviates from the average item. The chosen items' deviations should cancel.
    deviations = np.vstack([mixed.factors - mixed.factors.mean(axis=1, keepdims=True), mixed.mean - mixed.mean.mean()])
    noise = mixed.unique_variance * (1 - 2 * count / len(mixed.mean))
    cost = np.einsum("fi,fi->i", deviations, deviations) + noise + training.penalties
    chosen, total, taken = list[int](), np.zeros(len(deviations)), np.zeros(len(cost))
    for turn in range(2 * count):
        if turn >= count:
            offered = chosen.pop(0)
            total, taken[offered] = total - deviations[:, offered], 0
        best = int(np.argmin(2 * total @ deviations + cost + taken))
        total, taken[best] = total + deviations[:, best], np.inf
        chosen.append(best)
    return chosen


def predictive(training: Training, count: int) -> list[int]:
    """Choose by forward selection: next, the item that explains the most of the full score's remaining variance."""
    seen = training.seen
    covariance = seen.covariance_with_full_score
    variance = np.einsum("fi,fi->i", seen.factors, seen.factors) + seen.unique_variance
    cholesky_rows, taken, chosen = np.zeros((count, len(variance))), training.penalties.copy(), []
    for turn in range(count):
        best = int(np.argmax(np.maximum(covariance, 0) ** 2 / np.maximum(variance, 1e-9) - taken))
        column = seen.factors[:, best] @ seen.factors - cholesky_rows[:turn, best] @ cholesky_rows[:turn]
        column[best] += seen.unique_variance[best]
        cholesky_rows[turn] = column / np.sqrt(column[best])
        covariance = covariance - cholesky_rows[turn] * covariance[best] / np.sqrt(column[best])
        variance, taken[best] = variance - cholesky_rows[turn] ** 2, np.inf
        chosen.append(best)
    return chosen


def clustering(training: Training, count: int) -> list[int]:
    """Choose as the paper does: cluster the items' IRT parameters, and take the middle item of each cluster."""
    rng, curves = np.random.default_rng(training.seed), irt.fit_item_curves(training.scores, CLUSTERING_ROUNDS)
    points = np.column_stack([curves.discrimination, curves.discrimination * curves.difficulty])
    points += rng.normal(0, 1e-3, points.shape)  # so that equal items can fall into different clusters
    with warnings.catch_warnings(action="ignore"):  # an empty cluster still gets its nearest item
        centres, _ = kmeans2(points, points[rng.choice(len(points), count, replace=False)], 20, minit="matrix")
    taken, chosen = training.penalties.copy(), []
    for centre in centres:
        chosen.append(int(np.argmin(((points - centre) ** 2).sum(axis=1) + taken)))
        taken[chosen[-1]] = np.inf
    return chosen


METHODS: dict[str, Callable[[Training, int], list[int]]] = {
    "tracking": tracking,
    "predictive": predictive,
    "clustering": clustering,
}
