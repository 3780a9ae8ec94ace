"""Score many submissions at once into rows of the board."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np
import orjson
import pandas as pd

from estimator import AnyCalibration, DeepEstimate, Details, Interval, Run, Suite
from estimator.benchmarks.calibration import calibrated
from estimator.parameters.curves import Array
from estimator.parameters.model import Scored
from estimator.runs import Evidence
from estimator.runs.answers import deep_beside, is_explained
from estimator.scoring.estimates import assess
from estimator.scoring.joint import Measured, joint_many
from leaderboard.board.published import full_scores
from leaderboard.board.view import DEEP
from leaderboard.common.display import AVERAGE
from leaderboard.records import Submission, timestamp

# From best to worst. A row shows the worst among its benchmarks.
_EVIDENCE = get_args(Evidence)
_PROTOCOLS = ("standard", "unknown", "non-standard")
FACTS, JOINT = "facts", "joint"
# Warnings that cost a run its rank: it is incomplete, or its replies are no answers to its questions.
UNRANKED = frozenset({"missing", "garbage", "swapped"})
# A row's deeper estimates by benchmark, as JSON. No benchmark's key has a space, so no other column has this name.
DEEP_FIGURES = "deep figures"
TEXTS = (
    *("id", "model", "label", "note", "source", "account", "author", "created", "evidence", "protocol"),
    *("revision", "precision", "harness_version", "warnings", "words", DEEP_FIGURES),
)
NUMBERS = ("parameters", "step", "time")


@dataclass(frozen=True)
class Measure:
    """One way to score the whole board. Without a calibration, it is the suite's own."""

    label: str
    calibration: AnyCalibration | None
    estimator: str


def margin_of(column: str) -> str:
    return f"{column}_margin"


def shift_of(column: str) -> str:
    return f"{column}_shift"


def fact_types(suite: Suite) -> dict[str, Any]:
    texts, numbers = (f"{key}_source" for key in suite.benchmarks), (f"{key}_full" for key in suite.benchmarks)
    text = pd.StringDtype(na_value=np.nan)  # before pandas 3, "str" turns None into a word
    return dict.fromkeys((*TEXTS, *texts), text) | dict.fromkeys((*NUMBERS, *numbers), float) | {"ranked": bool}


def _facts(submission: Submission, run: Run, warnings: list[str], deep: dict[str, DeepEstimate]) -> dict[str, Any]:
    answers, full = run.benchmarks.values(), full_scores(run)
    names = (submission.model, run.label, submission.account, submission.author)
    return {
        **{name: getattr(run.details, name) for name in asdict(Details())},
        **{"id": submission.id, "model": submission.model, "label": run.label, "step": run.step, "note": run.note},
        **{"source": "submitted", "account": submission.account, "author": submission.author},
        **{"created": timestamp(submission.created), "time": submission.created.timestamp()},
        **{
            f"{key}_{part}": value
            for key, pair in full.items()
            for part, value in zip(("full", "source"), pair, strict=True)
        },
        "evidence": max((entry.evidence for entry in answers), key=_EVIDENCE.index),
        "protocol": max((entry.protocol for entry in answers), key=_PROTOCOLS.index),
        "warnings": " ".join(warnings + [f"{key}:{cause.code}" for key, cause in run.left_out.items()]),
        "words": " ".join(filter(None, names)).lower(),
        DEEP_FIGURES: orjson.dumps({key: entry.to_dict() for key, entry in deep.items()}).decode() if deep else None,
        "ranked": len(answers) == len(run.suite) and UNRANKED.isdisjoint(code.partition(":")[2] for code in warnings),
    }


class _Figures:
    """One measure's estimates: a run to a row and a benchmark to a column."""

    def __init__(self, runs: int, suite: Suite) -> None:
        self.values, self.margins = np.full((2, runs, len(suite)), np.nan)
        self.shifts, self.beyond = np.zeros((runs, len(suite))), np.zeros((runs, len(suite)), dtype=bool)

    def put(self, rows: list[int], column: int, scored: Scored, estimator: str) -> None:
        self.values[rows, column], self.margins[rows, column] = scored.values[estimator], scored.margins[estimator]
        self.shifts[rows, column], self.beyond[rows, column] = scored.shift(estimator), scored.extrapolated

    def put_deep(self, row: int, column: int, deep: DeepEstimate) -> None:
        self.values[row, column], self.margins[row, column] = deep.value, deep.margin
        self.shifts[row, column], self.beyond[row, column] = deep.shift, False

    def frame(self, suite: Suite, estimator: str) -> pd.DataFrame:
        keys = list(suite.benchmarks)
        margin, shift = suite.mean_interval(keys, self.margins, self.shifts, self.beyond, estimator)
        if estimator == JOINT:  # pooling ties the errors together, by an amount that is not measured: assume fully
            margin, shift = self.margins.mean(axis=1), self.shifts.mean(axis=1)
        columns: dict[str, Array] = {AVERAGE: self.values.mean(axis=1), margin_of(AVERAGE): margin}
        columns |= dict(zip([*keys, *map(margin_of, keys)], [*self.values.T, *self.margins.T], strict=True))
        if self.shifts.any():
            columns |= dict(zip(map(shift_of, [*keys, AVERAGE]), [*self.shifts.T, shift], strict=True))
        return pd.DataFrame(columns)


def _headline(scored: Scored, run: int) -> Interval:
    value, margin, shift = scored.values["value"], scored.margins["value"], scored.shift("value")
    return Interval(float(value[run]), float(margin[run]), shift=float(shift[run]))


def score_rows(
    submissions: Sequence[Submission], measures: dict[str, Measure], suite: Suite
) -> dict[str, pd.DataFrame]:
    """Score the submissions.

    Return a table of their facts under FACTS, and one of figures under each measure's name.
    """
    runs = [submission.run.within(suite) for submission in submissions]
    figures = {name: _Figures(len(runs), suite) for name in measures}
    warnings: list[list[str]] = [[] for _ in runs]
    deep: list[dict[str, DeepEstimate]] = [{} for _ in runs]
    measured: list[Measured] = []
    for column, benchmark in enumerate(suite):
        rows = [row for row, run in enumerate(runs) if benchmark.key in run.benchmarks]
        if not rows:
            continue
        answers = [runs[row].benchmarks[benchmark.key] for row in rows]
        scores = np.array([entry.scores for entry in answers])
        assessed = assess(scores, benchmark, np.array([entry.evidence == "logs" for entry in answers]))
        measured.append((benchmark, np.array(rows), scores, assessed.scored))
        for name, measure in measures.items():
            if measure.estimator == JOINT:
                continue
            scored = assessed.scored
            if measure.calibration:
                rescored = np.array([entry.scores_under(measure.calibration) for entry in answers])
                scored = calibrated(benchmark, measure.calibration).score(rescored)
            figures[name].put(rows, column, scored, measure.estimator)
        for at, (row, entry) in enumerate(zip(rows, answers, strict=True)):
            notices = entry.warnings
            if entry.deeper or entry.full_source == "logs":
                estimate, deep_notices = deep_beside(_headline(assessed.scored, at), entry)
                notices += deep_notices
                if estimate:
                    deep[row][benchmark.key] = estimate
                    figures[DEEP].put_deep(row, column, estimate)
            warnings[row] += [f"{benchmark.key}:{warning.code}" for warning in notices]
        for code, flags in assessed.warned.items():
            for at in np.flatnonzero(flags).tolist():
                if not is_explained(code, answers[at]):
                    warnings[rows[at]].append(f"{benchmark.key}:{code}")

    if suite.population and JOINT in measures and measured:
        for (benchmark, member_rows, *_), scored in zip(
            measured, joint_many(suite.population, measured, len(runs)), strict=True
        ):
            figures[JOINT].put(member_rows.tolist(), suite.members.index(benchmark), scored, JOINT)

    types = fact_types(suite)
    kept = [bool(run.benchmarks) for run in runs]
    facts = [_facts(*entry) for entry in zip(submissions, runs, warnings, deep, strict=True) if entry[1].benchmarks]
    frames = {
        name: figures[name].frame(suite, measure.estimator)[kept].reset_index(drop=True)
        for name, measure in measures.items()
    }
    return {FACTS: pd.DataFrame(facts, columns=list(types)).astype(types), **frames}
