"""A page of the questions that a candidate lost or gained, on the tab Compare."""

import math
from collections.abc import Mapping
from urllib.parse import urlencode

from estimator import Comparison, Gate
from leaderboard.reports.decisions import lost_or_gained

PAGE_ITEMS = 50
PARAMETER = "changed"
"""Which list is open, as in `B,lost,2`: the candidate's letter, the side and the page."""


class ChangedPage:
    def __init__(self, letter: str, comparison: Comparison, gate: Gate | None, query: Mapping[str, str]) -> None:
        chosen, side, page = (*query.get(PARAMETER, "").split(","), "", "")[:3]
        self._letter, self._query, is_chosen = letter, query, chosen == letter
        is_lost = not (is_chosen and side == "gained")
        every, self.opposite = (
            lost_or_gained(comparison, gate, is_lost),
            len(lost_or_gained(comparison, gate, not is_lost)),
        )
        self.side, self.opposite_side = ("lost", "gained") if is_lost else ("gained", "lost")
        self.total, self.has_text = len(every), any(item.has_text for item in every)
        self.pages = max(math.ceil(self.total / PAGE_ITEMS), 1)
        self.page = min(max(int(page[:9]), 1), self.pages) if is_chosen and page.isdecimal() else 1
        self.items = every[(self.page - 1) * PAGE_ITEMS : self.page * PAGE_ITEMS]
        self.is_open = is_chosen or (self.has_text and letter == "B")

    def link(self, page: int, side: str | None = None) -> str:
        return "?" + urlencode({**self._query, PARAMETER: f"{self._letter},{side or self.side},{page}"})
