"""Sampled answers: coverage, wrong verdicts and passes needed, on reasoning models' real repeats and by simulation."""

import os
import sys
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from estimator.deeper.order import order_of
from estimator.deeper.repeats import Repeats
from estimator.deeper.score import deep_estimate
from estimator.deeper.settling import MAX_REPEATS, extents_to_settle
from estimator.deeper.verdict import Paired, outcome_of, paired_interval
from leaderboard.reports import markdown

DATA = Path(os.environ.get("SHARED", "../shared")) / "data" / "repeats"
TASKS = {"aime2024": "AIME", "gpqa_diamond": "GPQA"}
TRIALS = 1000
# The real repeats make two disjoint runs of this many passes.
REAL_PASSES = 40


@cache
def models(task):
    """Return each model's real scores, a repeat to a row."""
    table = pd.read_csv(DATA / f"{task}.csv.gz")
    return [
        each.pivot(index="repeat", columns="id", values="score").to_numpy(float) for _, each in table.groupby("model")
    ]


def repeats_of(passes):
    return Repeats(passes.ravel(), np.tile(np.arange(passes.shape[1]), len(passes)))


def drawn(chances, passes, rng):
    return (rng.random((passes, len(chances))) < chances).astype(float)


def score_of(passes, size):
    return deep_estimate(passes.mean(axis=0), order_of({"task": size}, 0), None, repeats_of(passes))


def pair_of(baseline, candidate, size):
    sides = baseline, candidate
    return Paired(
        *(side.mean(axis=0) for side in sides), order_of({"task": size}, 0), (), tuple(map(repeats_of, sides))
    )


def first_verdict(pairs, tolerance):
    """Return the first outcome that is not undecided, and after how many looks it came."""
    outcome, looks = "undecided", 0
    for pair in pairs:
        outcome, looks = outcome_of(*paired_interval([pair])[1:], tolerance), looks + 1
        if outcome != "undecided":
            break
    return outcome, looks


def score_trial(task, goal, seed):
    """Draw from a model's real answers, with replacement. A goal under 1 is a width to stop at."""
    rng, chances = np.random.default_rng(seed), models(task)[seed % len(models(task))].mean(axis=0)
    passes = drawn(chances, MAX_REPEATS, rng)
    for count in range(1, MAX_REPEATS + 1) if goal < 1 else [goal]:
        if (score := score_of(passes[:count], len(chances))).high - score.low <= goal:
            break
    return score.low <= chances.mean() <= score.high, score.high - score.low


def coverage(pool):
    goals = {"1": 1, "2": 2, "4": 4, "16": 16, "Until 6 points wide": 0.06}
    for name, goal in goals.items():
        means = (
            np.mean(pool.starmap(score_trial, [(task, goal, seed) for seed in range(4 * TRIALS)]), 0) for task in TASKS
        )
        yield [name, *(f"{100 * figure:.1f}" for pair in means for figure in pair)]


def gate_trial(task, tolerance, case, seed):
    """Look after every pass. An equal copy is a disjoint half of the real repeats, and any other is drawn."""
    rng, real = np.random.default_rng(seed), models(task)[seed % len(models(task))]
    chances, size = real.mean(axis=0), real.shape[1]
    if case == "equal":
        baseline, candidate = np.split(rng.permutation(real), 2)
    else:
        worse = chances * (1 - (tolerance + 1e-4) / chances.mean())
        baseline, candidate = drawn(chances, MAX_REPEATS, rng), drawn(worse, MAX_REPEATS, rng)
    counts = range(1, len(candidate) + 1)
    pairs = (pair_of(baseline[: 8 if case == "fixed" else count], candidate[:count], size) for count in counts)
    first = pair_of(baseline[:1], candidate[:1], size)
    return *first_verdict(pairs, tolerance), extents_to_settle([first], first.value, tolerance)[0].repeats


def verdicts(pool):
    for task, tolerance in ((task, tolerance) for task in TASKS for tolerance in (0.02, 0.05)):
        equal, worse, fixed = (
            pd.DataFrame(pool.starmap(gate_trial, [(task, tolerance, case, seed) for seed in range(TRIALS)]))
            for case in ("equal", "worse", "fixed")
        )
        passes = equal[1].where(equal[0] == "within", np.inf).median()
        wrong = (equal[0] == "worse", worse[0] == "within", fixed[0] == "within")
        counts = f"{passes:g}" if passes <= REAL_PASSES else f"over {REAL_PASSES}", f"{equal[2].median():.0f}"
        yield [f"{TASKS[task]}, {100 * tolerance:g} points", *(f"{100 * each.mean():.1f}" for each in wrong), *counts]


def partial_trial(size, tolerance, seed):
    """Look along the first pass over a larger task, as `tinyboard run` does. Its items are like GPQA's."""
    rng = np.random.default_rng(seed)
    chances = rng.choice(models("gpqa_diamond")[seed % 3].mean(axis=0), size)
    baseline, candidate = (
        drawn(each, 1, rng) for each in (chances, chances * (1 - (tolerance + 1e-4) / chances.mean()))
    )
    counts = np.geomspace(100, size, round(np.log(size / 100) / np.log(1.1))).round().astype(int)
    outcome, _ = first_verdict(
        (pair_of(baseline[:, :count], candidate[:, :count], size) for count in counts), tolerance
    )
    score = score_of(baseline[:, : size // 2], size)
    return outcome == "within", score.low <= chances.mean() <= score.high


def first_pass(pool):
    for size in (1000, 12_000):
        shares = np.mean(pool.starmap(partial_trial, [(size, 0.05, seed) for seed in range(TRIALS)]), axis=0)
        yield [f"{size:,}", *(f"{100 * share:.1f}" for share in shares)]


TABLES = {
    "coverage": (coverage, ["Repeats", "AIME: coverage", "Width", "GPQA: coverage", "Width"]),
    "verdicts": (verdicts, ["Gate", "Fails itself", "False passes", "Against 8 repeats", "Passes needed", "Advised"]),
    "first_pass": (first_pass, ["Items", "False passes at 5 points", "Coverage at half the items"]),
}


def main():
    with threadpool_limits(1), get_context("fork").Pool() as pool:
        for rows, heading in (TABLES[name] for name in sys.argv[1:] or TABLES):
            print(markdown.table(heading, rows(pool)), flush=True)


if __name__ == "__main__":
    main()
