"""The board at one moment: ranking, searching, filtering and sorting."""

import re
import threading
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator import Interval, Suite
from estimator.parameters.curves import Array
from estimator.scoring.estimates import AVERAGE
from leaderboard.board.facts import IS_FLAGGED, OUTWEIGHED, PLAUSIBLE_SIZE, fact_types
from leaderboard.board.published import landmarks, outliers, published
from leaderboard.board.scoring import FACTS, Measure, Part, margin_of, shift_of
from leaderboard.board.view import ANY, BEST, ON_ALL_ITEMS, TINY, View, is_of_size
from leaderboard.common.display import columns
from leaderboard.records import Submission

P = ParamSpec("P")
T = TypeVar("T")
Positions = NDArray[np.intp]
# Visitors choose estimators and orders freely, so only so many results are kept.
CACHED_RESULTS = 48
# An exact score has no margin, and must not rank below itself where it was summed in another order.
ROUNDING = 1e-12


@lru_cache(64)
def _published_rows(suite: Suite) -> pd.DataFrame:
    rows, types = published(suite).reset_index(), fact_types(suite)
    rows = rows.assign(source="published", words=rows.model.str.lower(), ranked=True)
    rows = rows.assign(**{PLAUSIBLE_SIZE: rows.parameters, IS_FLAGGED: rows.model.isin(outliers())})
    exact = {name(column): 0.0 for column in columns(suite) for name in (margin_of, shift_of)}
    return rows.reindex(columns=[*types, *columns(suite)]).astype(types).assign(**exact)


def bounds_of(rows: pd.DataFrame, column: str) -> tuple[Array, Array]:
    """Return the bounds of each row's interval, before they are stopped at 0 and 1."""
    middle = rows[column].to_numpy(float) + np.nan_to_num(np.asarray(rows.get(shift_of(column), 0.0)))
    margin = rows[margin_of(column)].to_numpy(float)
    return middle - margin, middle + margin


def _bounds(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Return the bounds of each row's average; NaN for a row that is not ranked."""
    low, high = np.where(rows.get("ranked", True), bounds_of(rows, AVERAGE), np.nan)
    return low, high


def _ranks(lows: Array, highs: Array, all_lows: Array, all_highs: Array) -> tuple[Array, Array]:
    """Return each row's best and worst rank: below all rows clearly above it, and above all clearly below it."""
    best = 1 + len(all_lows) - np.searchsorted(all_lows, highs + ROUNDING, side="right")
    worst = len(all_highs) - np.searchsorted(all_highs, lows - ROUNDING, side="left")
    return best + 0 * lows, worst + 0 * lows


def cached(function: Callable[Concatenate["Snapshot", P], T]) -> Callable[Concatenate["Snapshot", P], T]:
    """Keep a function's results with the board that it is given. A crowd waits for the first to work one out."""

    @wraps(function)
    def look_up(board: "Snapshot", /, *arguments: P.args, **options: P.kwargs) -> T:
        with board.lock:
            return board.cache(function, *arguments, **options)

    return look_up


@dataclass(eq=False)
class Snapshot:
    submissions: Mapping[str, Submission]
    measures: Mapping[str, Measure]
    parts: Sequence[Part]
    suite: Suite
    gone: Collection[str] = ()
    """Ids that were scored, and have been withdrawn or replaced since."""

    def __post_init__(self) -> None:
        board = weakref.ref(self)  # so that a large board is freed as soon as it is replaced
        self.cache: Callable[..., Any] = lru_cache(CACHED_RESULTS)(
            lambda function, *given, **named: function(board(), *given, **named)
        )
        self.lock = threading.RLock()

    @property
    def has_published_average(self) -> bool:
        return bool(published(self.suite)[AVERAGE].count())

    def calibration_name(self, estimator: str) -> str:
        calibration = self.measures[estimator].calibration
        return calibration.name if calibration else self.suite.calibration_name

    @cached
    def figures(self, name: str) -> pd.DataFrame:
        """Return every row's columns under one measure, or its FACTS."""
        if name == TINY and all(part.get(TINY, part[BEST]) is part[BEST] for part in self.parts):
            return self.figures(BEST)
        reference = _published_rows(self.suite)
        is_fact = reference.columns.isin(list(fact_types(self.suite)))
        published_part = reference.loc[:, is_fact if name == FACTS else ~is_fact]
        return pd.concat([*(part[name] for part in self.parts), published_part], ignore_index=True)

    @cached
    def table(self, estimator: str) -> pd.DataFrame:
        """Return every row, published and withdrawn ones too. The positions of a view select from it."""
        rows = pd.concat([self.figures(FACTS), self.figures(estimator)], axis=1)
        if estimator not in ON_ALL_ITEMS:
            rows[IS_FLAGGED] = rows[IS_FLAGGED] | rows[OUTWEIGHED].notna()
        return rows

    @cached
    def of_source(self, source: str) -> NDArray[np.bool_]:
        """Return which rows of `table` are on the board under this choice of SOURCES."""
        rows = self.table(BEST)
        submitted = np.arange(len(rows)) < len(rows) - len(published(self.suite))
        chosen = np.where(submitted, source != "published", source in ("published", "all"))
        if source == "featured":
            chosen[~submitted] = published(self.suite).index.isin(landmarks(self.suite))
        return chosen & ~rows.id.isin(self.gone).to_numpy() if self.gone else chosen

    @cached
    def _field(self, estimator: str, source: str) -> tuple[Array, Array]:
        """Return the sorted bounds that ranks are counted among: all of the source's rows, whatever a filter hides."""
        lows, highs = _bounds(self.table(estimator))
        counted = self.of_source(source) & (lows == lows)
        return np.sort(lows[counted]), np.sort(highs[counted])

    @cached
    def _sorted(self, view: View) -> Positions:
        rows, positions = self.table(view.estimator), np.flatnonzero(self.matching(view))
        averages, times, ranked = (rows[name].to_numpy()[positions] for name in (AVERAGE, "time", "ranked"))
        ties = positions[np.lexsort((-times, -averages, ~ranked | np.isnan(averages)))]
        if (view.sort, view.order) == (AVERAGE, "desc"):
            return ties
        # The words start with the model's name, in lower case.
        column = rows[{"model": "words", "created": "time"}.get(view.sort, view.sort)].iloc[ties]
        return column.sort_values(ascending=view.order == "asc", kind="stable").index.to_numpy()

    @cached
    def _with_word(self, word: str) -> NDArray[np.bool_]:
        return self.table(BEST).words.str.contains(word, regex=False).to_numpy(bool)

    def matching(self, view: View) -> NDArray[np.bool_]:
        rows, keep = self.table(view.estimator), self.of_source(view.source).copy()
        for word in set(view.search.lower().split()):
            keep &= self._with_word(word)
        keep &= is_of_size(rows[PLAUSIBLE_SIZE].to_numpy(float), view.size)
        for name, wanted in (("evidence", view.evidence), ("protocol", view.protocol)):
            if wanted != ANY:
                keep &= (rows[name] == wanted).to_numpy(bool)
        return keep

    def positions(self, view: View) -> Positions:
        """Return where in `table` the view's rows are, on all its pages."""
        return self._sorted(replace(view, page_no=1, plot=AVERAGE))

    def rows_at(self, view: View, positions: Positions) -> pd.DataFrame:
        rows = self.table(view.estimator).take(positions)
        best, worst = _ranks(*_bounds(rows), *self._field(view.estimator, view.source))
        return pd.concat([rows, pd.DataFrame({"rank_best": best, "rank_worst": worst}, rows.index)], axis=1)

    def select(self, view: View) -> pd.DataFrame:
        return self.rows_at(view, self.positions(view))

    def count(self, source: str) -> int:
        return int(self.of_source(source).sum())

    def rank_of(self, average: Interval, is_on_board: bool, source: str = "featured") -> tuple[int, int, int]:
        """Return the best and the worst rank of an average, and the number of ranked rows, its own among them."""
        lows, highs = self._field(BEST, source)
        middle = np.array([average.value + average.shift])
        best, worst = _ranks(middle - average.margin, middle + average.margin, lows, highs)
        return int(best[0]), int(worst[0]) + (not is_on_board), len(lows) + (not is_on_board)

    @cached
    def _scores_of_others(self, column: str, model: str) -> Array:
        """Return the scores of the submitted and well-known rows of other models, and NaN for any other row."""
        rows = self.table(BEST)
        return np.where(self.of_source("featured") & (rows.model != model).to_numpy(bool), rows[column], np.nan)

    def runs_of(self, submission: Submission) -> pd.DataFrame:
        """Return the same account's rows of the same model, by step or else by time.

        Checkpoints are named by their step.
        """
        rows, stem = self.table(BEST), re.sub(r"\d+$", "", submission.model)
        is_namesake = rows.model == submission.model
        if submission.run.step is not None and stem != submission.model:
            is_namesake |= rows.model.str.startswith(stem) & rows.step.notna()
        namesakes = rows.take(np.flatnonzero(is_namesake.to_numpy(bool) & self.of_source("submitted")))
        if len(namesakes) < 2:
            return namesakes
        is_theirs = (namesakes.account.fillna("") == (submission.account or "")) & (
            namesakes.author.fillna("") == (submission.author or "")
        )
        return namesakes[is_theirs].sort_values(["step", "time"])

    def neighbours(self, column: str, score: float, model: str, each_side: int) -> list[dict[str, Any]]:
        """Return the other submitted and well-known models nearest above and below a score, best first."""
        names = {name: self.table(BEST)[name].array for name in ("id", "model", "label")}
        gaps = self._scores_of_others(column, model) - score
        nearest: list[Any] = []
        for side in (np.flatnonzero(gaps > 0), np.flatnonzero(gaps <= 0)):
            kept = min(each_side, len(side))
            nearest += side[np.argpartition(np.abs(gaps[side]), kept - 1)[:kept]].tolist() if kept else []
        return [
            {name: texts[at] if isinstance(texts[at], str) else None for name, texts in names.items()}
            | {"score": score + gaps[at]}
            for at in sorted(nearest, key=lambda at: -gaps[at])
        ]
