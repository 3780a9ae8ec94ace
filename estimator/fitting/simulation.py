"""Runs derived from real ones, for scores that no real run has.

Each is made by an operation whose effect on the full score is known: a model that hands a share t of all questions
to a guesser who is right with probability q scores (1 − t) × full + t × q.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks import Benchmark
from estimator.parameters.curves import Array, sigmoid

# Each kind's total weight in the fit, as a share of the real runs'.
EXTREME_WEIGHT = 0.05
CROSSED_WEIGHT = 0.3
SOFTENED_WEIGHT = 0.5
MIN_EXTREME_WEIGHT = 20.0
# Runs drawn from counts weigh as much as this many real ones.
COUNTED_WEIGHT = 10.0


@dataclass(frozen=True)
class TrainingRuns:
    scores: Array
    full: Array
    weights: Array


@dataclass(frozen=True)
class Counts:
    """The share of some models that got each item right, and those models' full scores."""

    of_items: Array
    """For the benchmark's few items; NaN where unknown."""
    of_all_items: Array
    full: Array

    def select(self, items: NDArray[np.bool_]) -> "Counts":
        return Counts(self.of_items[items], self.of_all_items, self.full)


def _sample(scores: Array, full: Array, total_weight: float) -> TrainingRuns:
    return TrainingRuns(scores, full, np.full(len(full), total_weight / len(full)))


def _counted(counts: Counts, rng: np.random.Generator, count: int = 1500) -> TrainingRuns:
    """Draw runs from a Rasch model that gives the counted models their full scores and the items their counts."""
    levels, sizes = np.unique(counts.of_all_items, return_counts=True)
    grid = np.linspace(-12, 12, 241)
    easiness, abilities = np.log(levels / (1 - levels)), np.zeros(len(counts.full))
    for _ in range(20):
        totals = sigmoid(grid[:, None] + easiness) @ sizes / sizes.sum()
        abilities = np.interp(counts.full, totals, grid)
        easiness = np.interp(levels, sigmoid(grid[:, None] + abilities).mean(axis=1), grid)
    full = rng.uniform(counts.full.min(), counts.full.max(), count)
    item_easiness = np.interp(np.nan_to_num(counts.of_items, nan=float(np.nanmean(counts.of_items))), levels, easiness)
    chances = sigmoid(np.interp(full, totals, grid)[:, None] + item_easiness)
    return _sample((rng.random(chances.shape) < chances).astype(float), full, COUNTED_WEIGHT)


def _extremes(scores: Array, full: Array, chance: float, rng: np.random.Generator) -> TrainingRuns:
    """Derive weak models, pure guessers, broken runs and near-perfect ones from real runs."""
    by_score = np.argsort(full, kind="stable")
    weakest, strongest = by_score[: max(len(full) // 5, 20)], by_score[-max(len(full) // 10, 20) :]
    weak, guessers, broken, experts = 1200, 400, 100, 300
    parents = np.concatenate([rng.choice(weakest, weak + guessers + broken), rng.choice(strongest, experts)])

    # Real weak models are lured by wrong answers, so what they don't know they get right less often than by chance.
    lured = rng.uniform(0, chance, weak)
    down_to_chance = np.clip((full[parents[:weak]] - chance) / np.maximum(full[parents[:weak]] - lured, 1e-9), 0, 1)
    share = np.concatenate(
        [
            down_to_chance * rng.uniform(0.1, 1, weak),
            np.ones(guessers + broken),
            np.minimum(rng.uniform(0.3, 1.1, experts), 1),
        ]
    )
    luck = np.concatenate(
        [lured, np.full(guessers, chance), chance * np.maximum(rng.uniform(-0.1, 0.8, broken), 0), np.ones(experts)]
    )
    shape = scores[parents].shape
    derived = np.where(rng.random(shape) < share[:, None], rng.random(shape) < luck[:, None], scores[parents])
    weight = max(EXTREME_WEIGHT * len(full), MIN_EXTREME_WEIGHT)
    return _sample(derived, (1 - share) * full[parents] + share * luck, weight)


def _crossed(scores: Array, full: Array, rng: np.random.Generator, count: int = 3000) -> TrainingRuns:
    """Let two models of like strength answer half the questions each, to resemble an unseen family."""
    sizes, edges = np.histogram(full, 10)
    preference = np.maximum(sizes, 5)[np.digitize(full, edges[1:-1])] ** -0.5
    first = rng.choice(len(full), count, p=preference / preference.sum())
    by_score = np.argsort(full, kind="stable")
    reach = max(len(full) // 20, 2)
    second = by_score[np.clip(np.argsort(by_score)[first] + rng.integers(-reach, reach + 1, count), 0, len(full) - 1)]
    derived = np.where(rng.random(scores[first].shape) < 0.5, scores[first], scores[second])
    return _sample(derived, (full[first] + full[second]) / 2, CROSSED_WEIGHT * len(full))


def _softened(scores: Array, full: Array, rng: np.random.Generator) -> TrainingRuns:
    """Derive runs with partial credit, as under mc2.

    The full score shifts with the items, so no intercept is learned.
    """
    floor = rng.uniform(0, 0.35, len(full))
    span = rng.uniform(0.7, 1, len(full)) * (1 - floor)
    return _sample(floor[:, None] + span[:, None] * scores, floor + span * full, SOFTENED_WEIGHT * len(full))


def augment(scores: Array, full: Array, benchmark: Benchmark, counts: Counts | None = None) -> TrainingRuns:
    """Return the real runs, each of weight 1, followed by the derived ones."""
    rng = np.random.default_rng(0)
    parts = [
        _sample(scores, full, len(full)),
        _extremes(scores, full, benchmark.chance, rng),
        _crossed(scores, full, rng),
    ]
    if benchmark.fractional:
        parts.append(_softened(scores, full, rng))
    return _joined(parts + ([_counted(counts, rng)] if counts else []))


def weak_runs(scores: Array, full: Array, benchmark: Benchmark, counts: Counts | None) -> TrainingRuns:
    """Return synthetic weak runs that no fit has seen."""
    rng = np.random.default_rng(1)
    parts = [_extremes(scores, full, benchmark.chance, rng) for _ in range(8)]
    return _joined(parts + ([_counted(counts, rng, 3000)] if counts else []))


def _joined(parts: list[TrainingRuns]) -> TrainingRuns:
    return TrainingRuns(
        np.vstack([part.scores for part in parts]),
        np.concatenate([part.full for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )
