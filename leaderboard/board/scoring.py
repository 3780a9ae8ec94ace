"""Score many submissions at once into rows of the board."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from estimator import BENCHMARKS, AnyCalibration, personfit
from estimator.calibration import embedded
from estimator.curves import Array
from estimator.estimates import error_correlation, mean_margin
from estimator.runs import Answers, Evidence
from leaderboard.board.published import full_scores
from leaderboard.display import AVERAGE
from leaderboard.records import Submission, timestamp

KEYS = list(BENCHMARKS)
# From best to worst. A row shows the worst among its benchmarks.
_EVIDENCE = get_args(Evidence)
_PROTOCOLS = ("standard", "unknown", "non-standard")


@dataclass(frozen=True)
class Measure:
    """One way to score the whole board."""

    label: str
    calibration: AnyCalibration
    estimator: str


def margin_of(column: str) -> str:
    return f"{column}_margin"


def _warning_codes(
    key: str, answers: Sequence[Answers], scores: Array, extrapolated: personfit.Flags
) -> list[list[str]]:
    model = embedded().benchmarks[key]
    order_known = np.array([entry.evidence == "logs" for entry in answers])
    flagged = personfit.assess(scores, model.predictor, BENCHMARKS[key]).warnings(model.misfit_limit, order_known)
    flagged |= {"extrapolated": extrapolated, "missing": np.isnan(scores).sum(axis=1) > 0}
    codes = [[warning.code for warning in entry.warnings] for entry in answers]
    for code, flags in flagged.items():
        for row in np.flatnonzero(flags):
            codes[row].append(code)
    return codes


def _facts(submission: Submission, warnings: dict[str, list[str]]) -> dict[str, Any]:
    answers = submission.run.benchmarks.values()
    return {
        "id": submission.id,
        "model": submission.model,
        "source": "submitted",
        "account": submission.account,
        "created": timestamp(submission.created),
        "parameters": submission.run.details.parameters or np.nan,
        "evidence": max((entry.evidence for entry in answers), key=_EVIDENCE.index),
        "protocol": max((entry.protocol for entry in answers), key=_PROTOCOLS.index),
        "full": full_scores(submission.run),
        "warnings": warnings,
    }


def score_rows(submissions: Sequence[Submission], measures: dict[str, Measure]) -> dict[str, pd.DataFrame]:
    """By measure, a row per submission. Only a run with all 600 items gets an average."""
    shape = (len(submissions), len(KEYS))
    values, margins = ({name: np.full(shape, np.nan) for name in measures} for _ in range(2))
    beyond = {name: np.zeros(shape, dtype=bool) for name in measures}
    whole = np.zeros(shape, dtype=bool)
    warnings: list[dict[str, list[str]]] = [{} for _ in submissions]
    calibrations = {entry.name: entry for entry in (embedded(), *(m.calibration for m in measures.values()))}
    for column, key in enumerate(KEYS):
        rows = [row for row, submission in enumerate(submissions) if key in submission.run.benchmarks]
        if not rows:
            continue
        answers = [submissions[row].run.benchmarks[key] for row in rows]
        scores = np.array([entry.scores for entry in answers])
        whole[rows, column] = ~np.isnan(scores).any(axis=1)
        scored = {name: calibration.score(key, scores) for name, calibration in calibrations.items()}
        for name, measure in measures.items():
            own = scored[measure.calibration.name]
            values[name][rows, column] = own.values[measure.estimator]
            margins[name][rows, column] = own.margins[measure.estimator]
            beyond[name][rows, column] = own.extrapolated
        codes = _warning_codes(key, answers, scores, scored[embedded().name].extrapolated)
        for row, own_codes in zip(rows, codes, strict=True):
            warnings[row][key] = own_codes

    facts = pd.DataFrame(list(map(_facts, submissions, warnings)))
    complete = np.where(whole.all(axis=1), 1.0, np.nan)
    frames = {}
    for name, measure in measures.items():
        correlation = error_correlation(measure.calibration, measure.estimator)
        columns = dict(zip([*KEYS, *map(margin_of, KEYS)], [*values[name].T, *margins[name].T], strict=True))
        columns[AVERAGE] = values[name].mean(axis=1) * complete
        columns[margin_of(AVERAGE)] = mean_margin(KEYS, margins[name], beyond[name], correlation) * complete
        frames[name] = facts.assign(**columns)
    return frames
