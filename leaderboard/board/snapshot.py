"""The board at one moment: ranking, searching, filtering and sorting."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from leaderboard.board.published import WELL_KNOWN, published
from leaderboard.board.scoring import Measure, margin_of
from leaderboard.board.view import ANY, SIZES, View
from leaderboard.display import AVERAGE, COLUMNS
from leaderboard.records import Submission


@cache
def _published_rows() -> pd.DataFrame:
    unknown = dict.fromkeys(("id", "account", "created", "evidence", "protocol", "full", "warnings"))
    return (
        published().reset_index().assign(source="published", **unknown, **dict.fromkeys(map(margin_of, COLUMNS), 0.0))
    )


def with_ranks(rows: pd.DataFrame) -> pd.DataFrame:
    """A row's rank runs from just below those clearly above it, to just above those clearly below it."""
    value, margin = rows[AVERAGE].to_numpy(float), rows[margin_of(AVERAGE)].to_numpy(float)
    ranked = ~np.isnan(value)
    lows, highs = np.sort((value - margin)[ranked]), np.sort((value + margin)[ranked])
    best = 1 + len(lows) - np.searchsorted(lows, value + margin, side="right")
    worst = len(highs) - np.searchsorted(highs, value - margin, side="left")
    return rows.assign(rank_best=np.where(ranked, best, np.nan), rank_worst=np.where(ranked, worst, np.nan))


@dataclass(frozen=True, eq=False)
class Snapshot:
    submissions: Mapping[str, Submission]
    measures: Mapping[str, Measure]
    scored: Mapping[str, pd.DataFrame]
    """By measure, the submitted rows; empty while there are none."""
    _ranked: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)

    def ranked(self, estimator: str, source: str) -> pd.DataFrame:
        """Ranks count every row of the chosen source, so that a search or a filter does not change them."""
        if (estimator, source) not in self._ranked:
            reference = _published_rows()
            if source in ("featured", "submitted"):
                reference = reference[reference.model.isin(WELL_KNOWN if source == "featured" else ())]
            submitted = [self.scored[estimator]] if self.scored and source != "published" else []
            rows = pd.concat([*submitted, reference], ignore_index=True)
            words = (rows.model + " " + rows.account.fillna("").astype(str)).str.lower()
            self._ranked[estimator, source] = with_ranks(rows.assign(words=words))
        return self._ranked[estimator, source]

    def select(self, view: View) -> pd.DataFrame:
        """Every row of a view, on all its pages."""
        rows = self.ranked(view.estimator, view.source)
        keep = pd.Series(True, rows.index)
        for word in set(view.search.lower().split()):
            keep &= rows.words.str.contains(word, regex=False)
        if view.size != ANY:
            keep &= rows.parameters.between(*SIZES[view.size][1:], inclusive="left")
        for name, wanted in (("evidence", view.evidence), ("protocol", view.protocol)):
            if wanted != ANY:
                keep &= rows[name] == wanted
        # The words start with the model's name, in lower case.
        first = "words" if view.sort == "model" else view.sort
        ties = [column for column in (AVERAGE, "created", "id") if column != first]
        ascending = [view.order == "asc", *(column == "id" for column in ties)]
        return rows[keep].sort_values([first, *ties], ascending=ascending, na_position="last")

    def neighbours(self, column: str, score: float, model: str, each_side: int) -> pd.DataFrame:
        """The other submitted and well-known models nearest above and below a score, best first."""
        rows = self.ranked("value", "featured")
        scores = rows[column][rows.model != model]
        above, below = scores[scores > score].nsmallest(each_side), scores[scores <= score].nlargest(each_side)
        return rows.loc[[*above.index[::-1], *below.index]]
