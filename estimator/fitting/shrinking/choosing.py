"""Choose a few items to stand for a benchmark, and fit the lines that estimate its full score from them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.vq import kmeans2

from estimator.fitting import irt
from estimator.fitting.predictor import at_all_positions, with_papers_estimators
from estimator.fitting.responses import Columns, Responses
from estimator.fitting.shrinking import moments
from estimator.fitting.shrinking.moments import Moments
from estimator.fitting.shrinking.reading import MAX_UNKNOWN_SHARE
from estimator.fitting.simulation import TrainingRuns
from estimator.parameters.curves import Array, TwoLines, WeightedSum
from estimator.parameters.model import Predictor

# The weight of simulated stronger models in each method's choice of items.
STRONGER_IN_TRACKING, STRONGER_IN_STRATA = 0.05, 0.3
EXCHANGE_ROUNDS = 3
# The line for other models takes over this many of its standard errors outside the range of those seen.
HANDOVER = 1.5
# With this many models, the regression on single items is trusted as much as that on their weighted mean.
MODELS_FOR_HALF_TRUST = 60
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
    def _at_any_level(self) -> Moments:
        """The moments of the models seen, and of as many simulated ones, half stronger and half weaker."""
        return self.seen.mixed(self.stronger.mixed(moments.weaker(self.scores), 0.5), 0.5)

    @cached_property
    def _residual_variance(self) -> float:
        """The variance of one answer that neither its item's mean nor its model's explains."""
        return float(np.maximum(self.scores.var(axis=0).mean() - self.scores.mean(axis=1).var(), moments.JITTER))

    @cached_property
    def _mean_to_full(self) -> tuple[float, float]:
        """The slope and offset from the mean of all items to the true score, which a matrix may give separately."""
        means = self.scores.mean(axis=1)
        slope, offset = np.polyfit(means, self.responses.full, 1) if means.std() else (1, 0)
        return max(slope, 0), offset

    def _to_full(self, line: WeightedSum) -> WeightedSum:
        slope, offset = self._mean_to_full
        return WeightedSum(slope * line.weights, float(slope * line.offset + offset))

    def choose(self, method: str, count: int) -> Columns:
        return np.sort(METHODS[method](self, count))

    def lines(self, columns: Columns) -> TwoLines:
        """Fit the headline estimate for these items."""
        scores, full = self.scores[:, columns], self.responses.full
        on_items, beyond = map(self._to_full, (self.seen.line(columns), self._at_any_level.weighted_mean(columns)))
        unasked_share = 1 - len(columns) / self.scores.shape[1]
        noise = self._residual_variance * (beyond.weights**2).sum() * unasked_share
        reliability = full.var() / (full.var() + noise) if noise else 1.0
        on_mean = beyond.mixed(WeightedSum(np.zeros(len(columns)), float(full.mean())), 1 - reliability)
        within = on_mean.mixed(on_items, 1 / (1 + (MODELS_FOR_HALF_TRUST / len(full)) ** 2))

        reach = HANDOVER * np.sqrt(beyond.weights**2 @ self._at_any_level.unique_variance[columns])
        # At each end, the line for other models may take over for at most 1% of the models seen.
        lowest, highest = np.quantile(2 * beyond(scores) - within(scores), [0.01, 0.99])
        low, high = np.clip([min(full.min() - reach, lowest), max(full.max() + reach, highest)], 0, 1)
        return TwoLines(within, beyond, float(high), float(low))

    def fit(self, columns: Columns) -> Predictor:
        """Fit every estimator for these items, with `lines` as the headline. An item without data gets no weight."""
        has_data = ~np.isnan(self.responses.scores[:, columns]).all(axis=0)
        scores, full = self.scores[:, columns[has_data]], self.responses.full
        runs, size = TrainingRuns(scores, full, np.ones(len(full))), self.responses.benchmark.size
        headline = self.lines(columns[has_data])
        fitted = with_papers_estimators(scores, irt.fit_item_curves(scores), full, runs, size, headline)
        return at_all_positions(fitted, np.eye(len(columns))[has_data])


def _balancing(training: Training, count: int, stronger_share: float) -> tuple[Moments, Array]:
    """Return the moments that the chosen items should balance, and the squared error that each adds by itself."""
    mixed = training.seen.mixed(training.stronger, stronger_share)
    noise = mixed.unique_variance * (1 - 2 * count / len(mixed.mean))
    return mixed, np.einsum("fi,fi->i", mixed.deviations, mixed.deviations) + noise + training.penalties


def stratified(training: Training, count: int) -> list[int]:
    """Take one item from each band of difficulty, and exchange within bands until their mean follows the full score."""
    mixed, cost = _balancing(training, count, STRONGER_IN_STRATA)
    by_difficulty = np.argsort(mixed.mean.round(9), kind="stable")
    usable = by_difficulty[training.penalties[by_difficulty] == 0]
    bands = np.split(usable, np.arange(1, count) * len(usable) // count)
    chosen = [int(band[len(band) // 2]) for band in bands]
    total = mixed.deviations[:, chosen].sum(axis=1)
    for at in np.tile(np.random.default_rng(training.seed).permutation(count), EXCHANGE_ROUNDS):
        band, others = bands[at], total - mixed.deviations[:, chosen[at]]
        chosen[at] = int(band[np.argmin(2 * others @ mixed.deviations[:, band] + cost[band])])
        total = others + mixed.deviations[:, chosen[at]]
    return chosen


def tracking(training: Training, count: int) -> list[int]:
    """Choose greedily so that the items' plain mean follows the full score, then offer each for exchange once."""
    mixed, cost = _balancing(training, count, STRONGER_IN_TRACKING)
    deviations = mixed.deviations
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
    "stratified": stratified,
    "tracking": tracking,
    "predictive": predictive,
    "clustering": clustering,
}
