"""Which model is the best for its size, and which rows cannot take part in that question."""

from dataclasses import dataclass

import numpy as np

from estimator.parameters.curves import Array
from leaderboard.board.facts import IS_FLAGGED, PLAUSIBLE_SIZE
from leaderboard.board.snapshot import Positions, Snapshot
from leaderboard.board.view import View, is_of_size

# With fewer models of known size than this, a board is drawn by benchmark instead.
MIN_SIZED_MODELS = 5


@dataclass(frozen=True)
class BySize:
    """A view's rows by size and by its plotted score. Rows are positions in the board's table."""

    submitted: Positions
    """The view's submissions that have the score and a plausible size, best first."""
    published: Positions
    """Published models of the view's size. A search keeps them, since its rows are measured against them."""
    frontier: Positions
    """The models that beat every smaller one, smallest first. A search keeps these too. Flagged rows do not count."""
    best: dict[str, int]
    """By source, the best row that counts for the frontier."""
    without_score: int
    without_size: int
    with_implausible_size: int
    has_enough_sizes: bool


def _frontier(rows: Positions, sizes: Array, scores: Array) -> Positions:
    rows = rows[np.lexsort((-scores[rows], sizes[rows]))]
    best_before = np.maximum.accumulate(np.append(-np.inf, scores[rows][:-1]))
    return rows[scores[rows] > best_before]


def by_size(board: Snapshot, view: View) -> BySize:
    table, is_submitted = board.table(view.estimator), board.of_source("submitted")
    scores, sizes, stated = (table[name].to_numpy(float) for name in (view.plot, PLAUSIBLE_SIZE, "parameters"))
    has_score, has_size, states_size = ~np.isnan(scores), ~np.isnan(sizes), ~np.isnan(stated)
    is_sized = has_score & has_size & board.of_source("all")
    is_drawable = is_sized & is_of_size(sizes, view.size)
    is_contender = is_drawable & ~table[IS_FLAGGED].to_numpy(bool) & ~(is_submitted & (view.source == "published"))
    contenders = {
        "submitted": np.flatnonzero(is_contender & is_submitted),
        "published": np.flatnonzero(is_contender & ~is_submitted),
    }

    # A size filter hides the rows without a size, and they are still counted, since any of them might be of that size.
    is_listed = board.matching(view.without("size")) & is_submitted
    is_listed &= ~has_size | is_of_size(sizes, view.size)
    submitted = np.flatnonzero(is_listed & is_drawable)
    return BySize(
        submitted=submitted[np.argsort(-scores[submitted], kind="stable")],
        published=np.flatnonzero(is_drawable & ~is_submitted),
        frontier=_frontier(np.flatnonzero(is_contender), sizes, scores),
        best={source: int(rows[scores[rows].argmax()]) for source, rows in contenders.items() if len(rows)},
        without_score=int((is_listed & ~has_score).sum()),
        without_size=int((is_listed & has_score & ~states_size).sum()),
        with_implausible_size=int((is_listed & has_score & states_size & ~has_size).sum()),
        has_enough_sizes=bool(is_sized.sum() >= MIN_SIZED_MODELS),
    )
