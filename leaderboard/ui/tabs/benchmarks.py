"""A card for each benchmark."""

from functools import lru_cache
from typing import Any

import numpy as np

from estimator import Suite
from leaderboard.board.published import distribution
from leaderboard.reports.accuracy import main_rows
from leaderboard.ui.context import Context
from leaderboard.ui.render import render
from leaderboard.ui.widgets import Arrival, Updates, html


@lru_cache(16)
def _cards(suite: Suite) -> str:
    scores = {key: distribution(key, suite) for key in suite.benchmarks}
    medians = {key: (np.median(published), len(published)) for key, published in scores.items() if len(published)}
    return render("benchmarks", suite=suite, main_rows=main_rows, medians=medians)


class BenchmarksTab:
    def __init__(self, context: Context) -> None:
        self._context, self._cards = context, html(elem_id="cards")
        self.outputs: list[Any] = [self._cards]

    def refused(self, note: str) -> Updates:
        return {self._cards: note}

    def open(self, arrival: Arrival) -> Updates:
        return {self._cards: _cards(self._context.live(arrival.query.get("suite")).suite)}
