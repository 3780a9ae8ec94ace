"""Score many submissions at once into rows of the board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator import AnyCalibration, Benchmark, Interval, Suite
from estimator.benchmarks.calibration import calibrated
from estimator.deeper.order import Positions
from estimator.parameters.curves import Array
from estimator.parameters.model import Scored
from estimator.scoring.assessment import Assessment, assess, tiny_scores
from estimator.scoring.estimates import AVERAGE
from estimator.scoring.joint import Measured, joint_many
from leaderboard.board.facts import Findings, fact_table
from leaderboard.board.view import BEST, TINY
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

    def put_one(self, row: int, column: int, figure: Interval) -> None:
        self.values[row, column], self.margins[row, column] = figure.value, figure.margin
        self.shifts[row, column], self.beyond[row, column] = figure.shift, False

    def frame(self, suite: Suite, estimator: str) -> pd.DataFrame:
        margin, shift = suite.mean_interval(list(suite.tasks), self.margins, self.shifts, self.beyond, estimator)
        if estimator == JOINT:  # pooling ties the errors together, by an amount that is not measured: assume fully
            margin, shift = self.margins.mean(axis=1), self.shifts.mean(axis=1)
        columns: dict[str, Array] = {AVERAGE: self.values.mean(axis=1), margin_of(AVERAGE): margin}
        # A task's own board has its score as the average, so no name of a user's can clash with another column's.
        keys = list(suite.benchmarks)
        values, margins, shifts = (each.T if keys else () for each in (self.values, self.margins, self.shifts))
        columns |= dict(zip([*keys, *map(margin_of, keys)], [*values, *margins], strict=True))
        if self.shifts.any():
            columns |= dict(zip(map(shift_of, [*keys, AVERAGE]), [*shifts, shift], strict=True))
        return pd.DataFrame(columns)


def _put_deep(figures: Mapping[str, _Figures], rows: Positions, column: int, assessed: Assessment) -> None:
    """Give the rows that have random items the figures that rest on all their items."""
    for at, deep in assessed.deep.items():
        # The interval is for the full score, so it holds beside the plain mean too.
        mean = assessed.plain_means[at]
        for name, figure in ((BEST, deep), ("raw", Interval.between(min(deep.low, mean), mean, max(deep.high, mean)))):
            if name in figures:
                figures[name].put_one(rows[at], column, figure)


def score_rows(submissions: Sequence[Submission], measures: dict[str, Measure], suite: Suite) -> Part:
    """Score the submissions that have any of the suite's tasks."""
    count = len(submissions)
    figures = {name: _Figures(count, suite) for name in measures}
    findings, measured = Findings(count), list[Measured]()
    for column, benchmark in enumerate(suite.members):
        given = [submission.run.benchmarks.get(benchmark.key) for submission in submissions]
        by_row = {row: answers for row, answers in enumerate(given) if answers and answers.is_on(benchmark)}
        if not by_row:
            continue
        rows, answers = np.fromiter(by_row, np.intp), list(by_row.values())
        assessed = assess(answers, benchmark)
        findings.add(benchmark.key, by_row, assessed)
        if isinstance(benchmark, Benchmark) and assessed.tiny:
            measured.append((benchmark, rows, assessed.scores, assessed.tiny))
            for name, measure in measures.items():
                if measure.calibration:
                    other = calibrated(benchmark, measure.calibration)
                    figures[name].put(rows, column, other.score(tiny_scores(answers, other)), measure.estimator)
                elif measure.estimator != JOINT:
                    figures[name].put(rows, column, assessed.tiny, measure.estimator)
        _put_deep(figures, rows, column, assessed)
    if suite.population and JOINT in measures and measured:
        for (benchmark, rows, *_), scored in zip(measured, joint_many(suite.population, measured, count), strict=True):
            figures[JOINT].put(rows, list(suite.benchmarks).index(benchmark.key), scored, JOINT)
    findings.add_outlying(figures[BEST].values, suite)
    frames = {name: figures[name].frame(suite, measure.estimator) for name, measure in measures.items()}
    frames = {FACTS: fact_table(submissions, findings, frames[BEST][AVERAGE].to_numpy(), suite), **frames}
    return without_repeats(only_rows(frames, findings.benchmark_counts > 0))


def without_repeats(part: Part) -> Part:
    """Hold the tiny figures once where they are the best available ones too, as without deeper runs."""
    return {**part, TINY: part[BEST]} if TINY in part and part[BEST].equals(part[TINY]) else part


def only_rows(part: Part, is_kept: NDArray[np.bool_]) -> Part:
    return part if is_kept.all() else {name: frame[is_kept].reset_index(drop=True) for name, frame in part.items()}
