"""Whether a run's pattern of right and wrong answers looks like a real model's. Runs are in rows."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks import ITEMS, Benchmark
from estimator.curves import Array
from estimator.model import Predictor
from estimator.scores import has_fractions

Flags = NDArray[np.bool_]

MAX_PROCESSES = 64
# Agreement is a standard normal variable for a shuffled vector; 99% of those stay below this.
SHUFFLED_BELOW = 2.33
# A vector is judged only where a real model with its score would clearly show more than that.
TELLING_AGREEMENT = 4.0
# Of 63 interleaves tried on a shuffled vector, one reaches this by luck about once in 500 vectors.
CONVINCING_AGREEMENT = 4.0
CLEAR_GAIN = 1.5


@dataclass(frozen=True)
class Fit:
    disordered: Flags
    inverted: Flags
    """Hard items are right more often than easy ones."""
    interleave: NDArray[np.intp]
    """The number of processes whose interleave, once undone, makes the run plausible; 0 if none does."""
    misfit: Array
    """The standardised log-likelihood l_z; 0 where it cannot be judged."""

    def warnings(self, misfit_limit: float, order_known: Flags | bool = False) -> dict[str, Flags]:
        """By warning code, the runs that get it."""
        order = (self.disordered | (self.interleave > 0)) & np.logical_not(order_known)
        return {"order": order, "unusual": self.inverted | ((self.misfit < misfit_limit) & ~order)}


def written_order(processes: int) -> NDArray[np.intp]:
    """The positions as N processes write them, rank by rank: 0, N, 2N, …, 1, N + 1, …."""
    return np.argsort(np.arange(ITEMS) % processes, kind="stable")


@cache
def _written_orders() -> NDArray[np.intp]:
    return np.array([written_order(processes) for processes in range(1, MAX_PROCESSES + 1)])


def undo_interleave(scores: Array, processes: int) -> Array:
    """Restore canonical order to scores that N processes wrote rank by rank."""
    return np.asarray(scores, dtype=float)[np.argsort(written_order(processes))]


def _agreements(scores: Array, share_right: Array) -> Array:
    """Correlation of scores with easiness, in standard errors of a shuffled vector's; a column per interleave."""
    easiness = share_right[_written_orders()].T
    answered, known = 1.0 - np.isnan(scores), 1.0 - np.isnan(easiness)
    y, x = np.nan_to_num(scores), np.nan_to_num(easiness)
    count, y_sum, x_sum = answered @ known, y @ known, answered @ x
    spreads = (y**2 @ known - y_sum**2 / count) * (answered @ x**2 - x_sum**2 / count)
    return (y @ x - y_sum * x_sum / count) / np.sqrt(np.maximum(spreads, 1e-9) / (count - 1))


def _is_telling(mean: Array, predictor: Predictor, benchmark: Benchmark) -> Flags:
    """Whether a real model with this many right answers would clearly favour the easy items."""
    known = ~np.isnan(predictor.share_right)
    curves, easiness = predictor.items.probabilities(np.linspace(-12, 12, 49))[:, known], predictor.share_right[known]
    totals = curves.mean(axis=1)
    covariance = curves @ (easiness - easiness.mean()) / len(easiness)
    expected = covariance / easiness.std() / np.sqrt(totals * (1 - totals) + 1e-9) * np.sqrt(len(easiness) - 1)
    # A guesser's answers have no order to lose.
    guessing = benchmark.chance + 1.5 * np.sqrt(benchmark.chance * (1 - benchmark.chance) / ITEMS)
    return (np.interp(mean, totals, expected, left=0, right=0) > TELLING_AGREEMENT) & (mean > guessing)


def _misfit(scores: Array, predictor: Predictor) -> Array:
    used = ~np.isnan(scores + predictor.share_right)
    p = np.clip(predictor.items.probabilities(predictor.items.ability(scores)), 0.01, 0.99)
    logit = np.log(p / (1 - p))
    variance = (used * p * (1 - p) * logit**2).sum(axis=1)
    return np.where(used, (scores - p) * logit, 0.0).sum(axis=1) / np.sqrt(variance)


def assess(scores: Array, predictor: Predictor, benchmark: Benchmark) -> Fit:
    agreements = _agreements(scores, predictor.share_right)
    as_given = agreements[:, 0]
    convincing = agreements.max(axis=1) > np.maximum(CONVINCING_AGREEMENT, as_given + CLEAR_GAIN)
    telling = _is_telling(np.nanmean(scores, axis=1), predictor, benchmark)
    return Fit(
        disordered=telling & (as_given < SHUFFLED_BELOW),
        inverted=as_given < -SHUFFLED_BELOW,
        interleave=np.where(convincing, agreements.argmax(axis=1) + 1, 0),
        # The item curves describe mc1. Under mc2 the same items differ in difficulty, so real runs would look misfit.
        misfit=np.where(telling & ~has_fractions(scores), _misfit(scores, predictor), 0.0),
    )
