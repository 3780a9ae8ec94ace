"""Scored runs as plain JSON: what `score --json` prints and `/score` returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from estimator import AnyCalibration, Estimate, Interval, Run, Scorecard, average
from estimator.messages import IN_LIBRARY, OptionNames
from estimator.runs.scorecard import flexible_estimate
from estimator.scoring.estimates import AVERAGE, suite_of

__all__ = ["calibration_of", "flexible_estimate", "score_report", "with_average"]


def with_average(estimates: Mapping[str, Estimate], calibration: AnyCalibration | None = None) -> dict[str, Interval]:
    """Return the estimates, and after them the average if they are a whole suite."""
    is_whole = len(estimates) == len(suite_of(estimates))
    return {**estimates, **({AVERAGE: average(estimates, calibration)} if is_whole else {})}


def calibration_of(cards: Sequence[Scorecard]) -> str:
    return ", ".join(dict.fromkeys(card.suite.calibration_name for card in cards))


def score_report(
    runs: Sequence[Run], calibration: AnyCalibration | None = None, option_names: OptionNames = IN_LIBRARY
) -> dict[str, Any]:
    cards = [Scorecard(run, calibration) for run in runs]
    return {"calibration": calibration_of(cards), "runs": [card.to_dict(option_names) for card in cards]}
