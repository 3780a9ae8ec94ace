"""Person fit: check whether a run's right and wrong answers look like a real model's. Runs are in rows."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.benchmarks import Benchmark, builtin_suites, get_benchmark
from estimator.benchmarks.scores import as_vector
from estimator.errors import InputError
from estimator.parameters.curves import Array, has_fractions
from estimator.parameters.model import Predictor

# Of a tinyBenchmarks task.
_USUAL_COUNT = 100
Flags = NDArray[np.bool_]

MAX_PROCESSES = 64
# Agreement is a standard normal variable for a shuffled vector; 99% of those stay below this.
SHUFFLED_BELOW = 2.33
# A vector is judged only where a real model with its score would clearly show more than that.
TELLING_AGREEMENT = 4.0
# A shuffled order must also fit clearly better: the agreement is this far below a real model's.
CLEAR_SHORTFALL = 3.5
# Strong models' few mistakes can fall on any item, unless the items differ so much that they imply this agreement.
STRONG_SHARE, TELLING_FOR_STRONG = 0.75, 6.7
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
        """Return, by warning code, the runs that get it."""
        order = (self.disordered | (self.interleave > 0)) & np.logical_not(order_known)
        return {"order": order, "unusual": self.inverted | ((self.misfit < misfit_limit) & ~order)}


def written_order(processes: int, count: int = _USUAL_COUNT) -> NDArray[np.intp]:
    """Return the positions as N processes write them, rank by rank: 0, N, 2N, …, 1, N + 1, …."""
    return np.argsort(np.arange(count) % processes, kind="stable")


def undo_interleave(scores: ArrayLike, processes: int, benchmark: str | Benchmark | None = None) -> Array:
    """Restore canonical order to scores that several processes wrote rank by rank: 0, N, 2N, …, 1, N + 1, ….

    Args:
        scores: One benchmark's scores, as they were written.
        processes: How many processes the harness ran with.
        benchmark: The benchmark, to check the number of scores against.

    Returns:
        The scores in canonical order.

    Examples:
        >>> undo_interleave([0.0, 0.2, 0.1, 0.3], processes=2).tolist()
        [0.0, 0.1, 0.2, 0.3]
    """
    count = get_benchmark(benchmark).count if benchmark else np.size(scores)
    if not benchmark and count % _USUAL_COUNT == 0 and all(b.count != count for s in builtin_suites() for b in s):
        raise InputError(
            f"{count} scores look like several benchmarks in one list. Undo the interleave of each alone, or name the "
            "benchmark that has this many items."
        )
    if processes < 1:
        raise InputError(f"{processes} is not a number of processes. Give how many the harness ran with.")
    return as_vector(scores, "undo_interleave", count)[np.argsort(written_order(processes, count))]


@lru_cache(64)
def _easiness(predictor: Predictor) -> tuple[Array, Array, Array]:
    """Return whether each item's easiness is known, its value and its square, with a column per interleave."""
    count = len(predictor.share_right)
    orders = [written_order(processes, count) for processes in range(1, MAX_PROCESSES + 1)]
    easiness = predictor.share_right[np.array(orders)].T
    return 1.0 - np.isnan(easiness), np.nan_to_num(easiness), np.nan_to_num(easiness) ** 2


def _agreements(scores: Array, predictor: Predictor) -> Array:
    """Return the correlation of scores with easiness as a z-score, with a column per interleave."""
    known, x, squares = _easiness(predictor)
    missing = np.isnan(scores)
    # Where nothing is missing, one row stands for every run, which halves the products.
    answered, y = (1.0 - missing, np.where(missing, 0.0, scores)) if missing.any() else (1.0 - missing[:1], scores)
    count, y_sum, x_sum = answered @ known, y @ known, answered @ x
    spreads = (y**2 @ known - y_sum**2 / count) * (answered @ squares - x_sum**2 / count)
    return (y @ x - y_sum * x_sum / count) / np.sqrt(np.maximum(spreads, 1e-9) / (count - 1))


def agreement(scores: Array, benchmark: Benchmark) -> float:
    """Return how clearly one vector favours the easy tiny items, as a z-score."""
    return float(_agreements(scores[None], benchmark.model.predictor)[0, 0])


@lru_cache(64)
def _expected_agreement(predictor: Predictor) -> tuple[Array, Array]:
    """Return shares of right answers, and the agreement that a real model with each would show."""
    known = ~np.isnan(predictor.share_right)
    curves, easiness = predictor.items.probabilities(np.linspace(-12, 12, 49))[:, known], predictor.share_right[known]
    totals = curves.mean(axis=1)
    covariance = curves @ (easiness - easiness.mean()) / len(easiness) / max(easiness.std(), 1e-9)
    return totals, covariance / np.sqrt(totals * (1 - totals) + 1e-9) * np.sqrt(len(easiness) - 1)


def _is_telling(mean: Array, expected: Array, benchmark: Benchmark) -> Flags:
    """Return whether a real model with this many right answers would clearly favour the easy items."""
    # A guesser's answers have no order to lose.
    guessing = benchmark.chance + 1.5 * np.sqrt(benchmark.chance * (1 - benchmark.chance) / benchmark.count)
    return (expected > TELLING_AGREEMENT) & (mean > guessing)


def _misfit(scores: Array, predictor: Predictor) -> Array:
    """Return the standardised log-likelihood l_z of each run's answers. It is low for an improbable pattern."""
    used = ~np.isnan(scores + predictor.share_right)
    p = np.clip(predictor.items.probabilities(predictor.items.ability(scores)), 0.01, 0.99)
    logit = np.log(p / (1 - p))
    variance = (used * p * (1 - p) * logit**2).sum(axis=1)
    return np.where(used, (scores - p) * logit, 0.0).sum(axis=1) / np.sqrt(variance)


def assess(scores: Array, predictor: Predictor, benchmark: Benchmark) -> Fit:
    """Check each run's pattern of answers against the items' difficulty, as given and under each interleave."""
    agreements = _agreements(scores, predictor)
    as_given = agreements[:, 0]
    convincing = agreements.max(axis=1) > np.maximum(CONVINCING_AGREEMENT, as_given + CLEAR_GAIN)
    mean: Array = np.nanmean(scores, axis=1)
    expected = np.interp(mean, *_expected_agreement(predictor), left=0, right=0)
    telling = _is_telling(mean, expected, benchmark)
    looks_shuffled = as_given < np.minimum(SHUFFLED_BELOW, expected - CLEAR_SHORTFALL)
    return Fit(
        disordered=telling & looks_shuffled & ((mean <= STRONG_SHARE) | (expected > TELLING_FOR_STRONG)),
        inverted=as_given < -SHUFFLED_BELOW,
        interleave=np.where(convincing, agreements.argmax(axis=1) + 1, 0),
        # The item curves describe mc1. Under mc2 the same items differ in difficulty, so real runs would look misfit.
        misfit=np.where(telling & ~has_fractions(scores), _misfit(scores, predictor), 0.0),
    )
