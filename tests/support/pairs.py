"""Pairs of runs whose true difference is known. Each function takes or returns many runs, one to a row."""

import numpy as np

from estimator import Answers, Run, load_benchmark
from estimator.scoring import differences


def lower_bounds(benchmark, first, second):
    """The bound that a pass rests on, for many pairs at once. A test holds it to the gate's."""
    scored = benchmark.score(first), benchmark.score(second)
    values = np.column_stack([side.values["value"] for side in scored])
    margins = np.column_stack([side.margins["value"] for side in scored])
    intervals = differences.paired_intervals(first, second, values, margins, benchmark.model)
    middle, margin = differences.spanning(values[:, 1] - values[:, 0], *intervals)
    return middle - differences.widening(differences.TINY_PASS_TESTS) * margin


def guessers(rng, benchmark, score, drop, pairs, kept_guesses=0.8):
    """A model that knows some items and guesses the rest, and a copy that knows fewer and makes some guesses anew."""
    chance = benchmark.chance
    knowledge, luck, new_luck, keeping = rng.random((4, pairs, benchmark.count))
    guesses = luck < chance, np.where(keeping < kept_guesses, luck, new_luck) < chance
    known = (np.reshape(true_score - chance, (-1, 1)) / (1 - chance) for true_score in (score, score - drop))
    return [((knowledge < share) | right).astype(float) for share, right in zip(known, guesses, strict=True)]


def damaged(rng, scores, full, drop, gained):
    """Copies that, on the full benchmark, gain the share `gained` of all items and lose `drop` more than that."""
    draws = rng.random(scores.shape)
    is_lost, is_gained = draws < ((drop + gained) / full)[:, None], draws < (gained / (1 - full))[:, None]
    return np.where(scores > 0.5, ~is_lost, is_gained).astype(float)


def as_run(name, key, scores):
    """As if from logs, so that no order is doubted."""
    return Run(name, {key: Answers.of(load_benchmark(key), np.asarray(scores, dtype=float), evidence="logs")})
