"""Scored runs as plain JSON: what `score --json` prints and `/score` returns."""

from collections.abc import Sequence
from typing import Any

from estimator import AnyCalibration, Run, Scorecard
from estimator.messages import IN_LIBRARY, OptionNames


def calibration_of(cards: Sequence[Scorecard]) -> str:
    return ", ".join(dict.fromkeys(card.suite.calibration_name for card in cards))


def score_report(
    runs: Sequence[Run], calibration: AnyCalibration | None = None, option_names: OptionNames = IN_LIBRARY
) -> dict[str, Any]:
    cards = [Scorecard(run, calibration) for run in runs]
    return {"calibration": calibration_of(cards), "runs": [card.to_dict(option_names) for card in cards]}
