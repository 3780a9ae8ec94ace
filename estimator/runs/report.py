"""Scored runs as plain JSON: what `score --json` prints and `/score` returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from estimator.benchmarks import AnyCalibration
from estimator.messages import IN_LIBRARY, OptionNames
from estimator.resources import write_atomically
from estimator.runs.run import Run
from estimator.runs.scorecard import Scorecard


def calibration_of(cards: Sequence[Scorecard]) -> str:
    return ", ".join(dict.fromkeys(card.suite.calibration_name for card in cards))


def score_report(
    runs: Sequence[Run], calibration: AnyCalibration | None = None, option_names: OptionNames = IN_LIBRARY
) -> dict[str, Any]:
    cards = [Scorecard(run, calibration) for run in runs]
    return {"calibration": calibration_of(cards), "runs": [card.to_dict(option_names) for card in cards]}


def write_score_report(file: Path, runs: Sequence[Run]) -> None:
    write_atomically(file, orjson.dumps(score_report(runs), option=orjson.OPT_APPEND_NEWLINE))
