"""Estimates of real models against their published scores: `python -m benchmarks.small_models LOGS...`."""

import sys

import numpy as np

import estimator
from leaderboard.board.published import full_scores
from leaderboard.reports import markdown


def _figures(pairs: list[tuple[estimator.Interval, float]]) -> list[str]:
    error = np.mean([abs(estimate.value - full) for estimate, full in pairs])
    covered = sum(estimate.low <= full <= estimate.high for estimate, full in pairs)
    width = np.mean([estimate.high - estimate.low for estimate, _ in pairs])
    return [f"{100 * error:.1f}", f"{covered} of {len(pairs)}", f"{100 * width:.1f}"]


def main(paths: list[str]) -> None:
    cards = [estimator.Scorecard(run) for path in paths for run in estimator.read(path)]
    rows = [["Benchmark", "Error", "Covered", "Width", "Joint: error", "Covered", "Width"]]
    for key, benchmark in estimator.BENCHMARKS.items():
        known = [(card, full[key][0]) for card in cards if key in (full := full_scores(card.run))]
        if known:
            headline = _figures([(card.estimates[key], score) for card, score in known])
            joint = _figures([(card.joint.get(key, card.estimates[key]), score) for card, score in known])
            rows.append([benchmark.title, *headline, *joint])
    print(", ".join(card.run.name for card in cards), markdown.text_table(rows), sep="\n\n")


if __name__ == "__main__":
    main(sys.argv[1:])
