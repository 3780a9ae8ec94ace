"""Score many submissions at once into rows of the board."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator import Answers, AnyCalibration, Benchmark, DeepEstimate, Interval, Suite
from estimator.benchmarks.calibration import calibrated
from estimator.deeper.score import Positions
from estimator.parameters.curves import Array, has_fractions
from estimator.parameters.model import Scored
from estimator.runs.answers import conditions_of, deep_beside, is_explained, is_on_benchmark
from estimator.scoring.estimates import AVERAGE, assess
from estimator.scoring.joint import Measured, joint_many
from leaderboard.board.facts import EVIDENCE_LEVELS, PROTOCOL_LEVELS, Findings, fact_table
from leaderboard.board.view import DEEP
from leaderboard.records import Submission

FACTS, JOINT = "facts", "joint"
Part = Mapping[str, pd.DataFrame]
"""Some rows of the board: a table of their facts under FACTS, and one of figures under each measure's name."""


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


class _Figures:
    """One measure's estimates: a run to a row and a benchmark to a column."""

    def __init__(self, runs: int, suite: Suite) -> None:
        self.values, self.margins = np.full((2, runs, len(suite)), np.nan)
        self.shifts, self.beyond = np.zeros((runs, len(suite))), np.zeros((runs, len(suite)), dtype=bool)

    def put(self, rows: Positions, column: int, scored: Scored, estimator: str) -> None:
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


def _note_conditions(
    findings: Findings, benchmark: Benchmark, rows: Positions, answers: Sequence[Answers], scores: Array
) -> None:
    """Note how the answers were made. Most runs are made alike, so the first of each kind stands for the rest."""
    alike: dict[Hashable, list[int]] = {}
    for at, kind in enumerate(zip(map(conditions_of, answers), has_fractions(scores).tolist(), strict=True)):
        alike.setdefault(kind, []).append(at)
    for members in alike.values():
        first, member_rows = answers[members[0]].bound_to(benchmark), rows[members]
        np.maximum.at(findings.evidence, member_rows, EVIDENCE_LEVELS.index(first.evidence))
        np.maximum.at(findings.protocol, member_rows, PROTOCOL_LEVELS.index(first.protocol))
        if warnings := [f"{benchmark.key}:{warning.code}" for warning in first.warnings]:
            for row in member_rows.tolist():
                findings.warnings[row] += warnings


def _score_deeper(
    findings: Findings, benchmark: Benchmark, rows: Positions, answers: Sequence[Answers], tiny: Scored
) -> None:
    """Note the deeper estimates and their warnings, and which runs have a full score of their own."""
    for at, entry in enumerate(answers):
        if entry.deeper or entry.full is not None:
            row, (estimate, warnings) = rows[at], deep_beside(_headline(tiny, at), entry.bound_to(benchmark))
            findings.has_full_score[row] |= entry.full is not None
            findings.warnings[row] += [f"{benchmark.key}:{warning.code}" for warning in warnings]
            if estimate:
                findings.deep[row][benchmark.key] = estimate


def _score_benchmark(findings: Findings, benchmark: Benchmark, rows: Positions, answers: Sequence[Answers]) -> Measured:
    """Estimate one benchmark for the runs in `rows`, and note their warnings."""
    scores = np.array([entry.scores for entry in answers])
    assessed = assess(scores, benchmark, np.array([entry.evidence == "logs" for entry in answers]))
    findings.benchmark_counts[rows] += 1
    _note_conditions(findings, benchmark, rows, answers, scores)
    _score_deeper(findings, benchmark, rows, answers, assessed.scored)
    row_list = rows.tolist()
    for code, flags in assessed.warned.items():
        warning = f"{benchmark.key}:{code}"
        for at in np.flatnonzero(flags).tolist():
            if not is_explained(code, answers[at]):
                findings.warnings[row_list[at]].append(warning)
    return benchmark, rows, scores, assessed.scored


def score_rows(submissions: Sequence[Submission], measures: dict[str, Measure], suite: Suite) -> Part:
    """Score the submissions that have any of the suite's benchmarks."""
    count = len(submissions)
    figures = {name: _Figures(count, suite) for name in measures}
    findings, measured, headlines = Findings(count), list[Measured](), np.full((count, len(suite)), np.nan)
    for column, benchmark in enumerate(suite):
        given = [submission.run.benchmarks.get(benchmark.key) for submission in submissions]
        by_row = {row: answers for row, answers in enumerate(given) if answers and is_on_benchmark(answers, benchmark)}
        if not by_row:
            continue
        rows, answers = np.fromiter(by_row, np.intp), list(by_row.values())
        measured.append(_score_benchmark(findings, benchmark, rows, answers))
        scored = measured[-1][-1]
        headlines[rows, column] = scored.values["value"]
        for name, measure in measures.items():
            if measure.calibration:
                scores = np.array([entry.scores_under(measure.calibration) for entry in answers])
                rescored = calibrated(benchmark, measure.calibration).score(scores)
                figures[name].put(rows, column, rescored, measure.estimator)
            elif measure.estimator != JOINT:
                figures[name].put(rows, column, scored, measure.estimator)

    keys = list(suite.benchmarks)
    for row, estimates in enumerate(findings.deep if DEEP in measures else ()):
        for key, estimate in estimates.items():
            figures[DEEP].put_deep(row, keys.index(key), estimate)
    if suite.population and JOINT in measures and measured:
        for (benchmark, rows, *_), scored in zip(measured, joint_many(suite.population, measured, count), strict=True):
            figures[JOINT].put(rows, keys.index(benchmark.key), scored, JOINT)

    frames = {name: figures[name].frame(suite, measure.estimator) for name, measure in measures.items()}
    frames = {FACTS: fact_table(submissions, findings, headlines.mean(axis=1), suite), **frames}
    return without_repeats(only_rows(frames, findings.benchmark_counts > 0))


def without_repeats(part: Part) -> Part:
    """Hold the headline figures once where they are the best available ones too, as without deeper runs."""
    is_repeated = DEEP in part and "value" in part and part[DEEP].equals(part["value"])
    return {**part, DEEP: part["value"]} if is_repeated else part


def only_rows(part: Part, is_kept: NDArray[np.bool_]) -> Part:
    return part if is_kept.all() else {name: frame[is_kept].reset_index(drop=True) for name, frame in part.items()}
