"""One run's six estimates, a whole board's, and the authors' estimator at real sizes."""

import pickle
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import estimator
from benchmarks.measuring import report, seconds
from estimator.benchmarks import DEFAULT_SUITE
from leaderboard.board.live import measures_for
from leaderboard.board.scoring import score_rows
from tests.support.runs import make_run, make_submission

DIMENSIONS = 15


def invented_group(sizes: dict[str, int], rng: np.random.Generator) -> dict[str, Any]:
    ends = np.cumsum(list(sizes.values()))
    positions = dict(zip(sizes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    return {
        "seen_examples": np.concatenate([rng.choice(columns, 100, replace=False) for columns in positions.values()]),
        "examples_weights": dict.fromkeys(sizes, np.full(100, 0.01)),
        "irt_parameters": {name: rng.normal(0, 0.5, (1, DIMENSIONS, ends[-1])) for name in "AB"},
        "optimal_lambdas": dict.fromkeys(sizes, 0.5),
        "scenarios_position": positions,
        "subscenarios_position": {name: {name: columns} for name, columns in positions.items()},
    }


def official() -> None:
    rng, sizes = np.random.default_rng(0), {key: facts.size for key, facts in estimator.BENCHMARKS.items()}
    groups = {"lb": invented_group(sizes, rng), "mmlu": invented_group({"mmlu": sizes["mmlu"]}, rng)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file.pkl").write_bytes(pickle.dumps(groups))
        calibration = estimator.load_official(Path(folder, "file.pkl"))
    for label, share in (("60% right", 0.6), ("all wrong", 0.0), ("all right", 1.0)):
        calls = (partial(estimator.evaluate, rng.random(100) < share, key, calibration) for key in sizes)
        report(f"Authors' estimator, slowest benchmark, {label}", 1000 * max(seconds(c, 20) for c in calls), "ms", 20)


def main() -> None:
    run = make_run()
    report(
        "Six estimates with intervals and warnings, and their average",
        1000 * seconds(lambda: estimator.average(run.estimates()), 200),
        "ms",
        3,
    )
    estimates = run.estimates()
    report("The joint estimate, on top", 1000 * seconds(lambda: estimator.joint(estimates), 200), "ms", 5)
    submissions = list(map(make_submission, range(10_000)))
    report(
        "10,000 runs re-scored under every estimator",
        seconds(lambda: score_rows(submissions, measures_for(DEFAULT_SUITE), DEFAULT_SUITE), 3),
        "s",
        3,
    )
    official()


if __name__ == "__main__":
    main()
