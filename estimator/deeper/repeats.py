"""The answers of a run that samples. Its score is what it gets on average, so each answer is one draw."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.deeper.order import Positions
from estimator.parameters.curves import Array


def ranks_of(items: Positions) -> Positions:
    """Return for each answer how many earlier ones are to the same item."""
    by_item, ranks = np.argsort(items, kind="stable"), np.empty_like(items)
    ranks[by_item] = np.arange(len(items)) - np.searchsorted(items[by_item], items[by_item])
    return ranks


def is_seen(items: Positions, marks: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which answers have the 32-bit mark of an earlier answer to their item."""
    return ranks_of(items << 32 | marks) > 0


@dataclass(frozen=True, eq=False)
class Repeats:
    """Every answer to the first items of an order, NaN for unanswered. Each item has at least one."""

    scores: Array
    items: Positions
    """For each answer, its item's place in the order."""

    @cached_property
    def counts(self) -> Positions:
        """How often each item was asked."""
        return np.bincount(self.items)

    @cached_property
    def answered_counts(self) -> Positions:
        return np.bincount(self.items[~np.isnan(self.scores)], minlength=len(self.counts))

    def of_first(self, count: int) -> "Repeats":
        """Return the answers to the first `count` items."""
        return Repeats(self.scores[self.items < count], self.items[self.items < count])

    def dealt(self, counts: Positions, unanswered: float) -> Array:
        """Deal each item's answers out over so many passes, and return each pass's mean, item by item.

        No count may exceed the item's answers. `unanswered` stands in for an answer without a score.
        """
        slots = (np.cumsum(counts) - counts)[self.items] + ranks_of(self.items) % counts[self.items]
        return np.bincount(slots, np.where(np.isnan(self.scores), unanswered, self.scores)) / np.bincount(slots)
