"""Scored runs as plain JSON: what `score --json` prints and `/score` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import estimator
from estimator import BENCHMARKS, Answers, AnyCalibration, Estimate, Interval, Run
from estimator.calibration import embedded
from estimator.model import ESTIMATORS
from estimator.scores import plain_scores
from leaderboard.display import AVERAGE


def with_average(estimates: Mapping[str, Estimate], calibration: AnyCalibration | None = None) -> dict[str, Interval]:
    """The estimates, and after them the average if there are six."""
    intervals: dict[str, Interval] = dict(estimates)
    if len(estimates) == len(BENCHMARKS):
        intervals[AVERAGE] = estimator.average(estimates, calibration)
    return intervals


def flexible_estimate(answers: Answers, calibration: AnyCalibration | None = None) -> Estimate | None:
    """GSM8K under the filter `flexible-extract`."""
    if answers.flexible is None:
        return None
    return estimator.estimate(answers.flexible, answers.benchmark, calibration, order_known=True)


def _benchmark_report(answers: Answers, estimate: Estimate, calibration: AnyCalibration) -> dict[str, Any]:
    flexible = flexible_estimate(answers, calibration)
    return {
        **estimate.to_dict(),
        **{name: getattr(estimate, name) for name in ESTIMATORS},
        "full": answers.full,
        "harness_score": answers.harness_score,
        "flexible": flexible and flexible.to_dict() | {"raw": flexible.raw},
        "evidence": answers.evidence,
        "protocol": answers.protocol,
        "shots": answers.shots,
        "interleave": estimate.interleave,
        "scores": plain_scores(answers.scores),
        "warnings": [warning.to_dict() for warning in estimate.warnings],
    }


def _run_report(run: Run, calibration: AnyCalibration) -> dict[str, Any]:
    estimates = run.estimates(calibration)
    average = with_average(estimates, calibration).get(AVERAGE)
    return {
        "model": run.model,
        **asdict(run.details),
        "warnings": [warning.to_dict() for warning in run.warnings],
        "average": average.to_dict() if average else None,
        "benchmarks": {key: _benchmark_report(run.benchmarks[key], estimates[key], calibration) for key in estimates},
    }


def score_report(runs: Sequence[Run], calibration: AnyCalibration | None = None) -> dict[str, Any]:
    calibration = calibration or embedded()
    return {"calibration": calibration.name, "runs": [_run_report(run, calibration) for run in runs]}
