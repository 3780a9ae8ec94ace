"""Aggregate item scores that arrive in any order.

The harness hands an aggregation bare numbers, rank by rank when several processes ran. So each score carries its item.
"""

import logging
import math
from collections.abc import Iterable

import numpy as np

from estimator import identity
from estimator.benchmarks import ITEMS
from estimator.errors import InputError
from estimator.scoring.estimates import estimate

logger = logging.getLogger(__name__)


class ItemScore(float):
    """A score that knows its item's positions. It is logged as a plain number."""

    positions: tuple[int, ...] = ()


def tag(score: float, doc: identity.Doc) -> ItemScore:
    tagged, question = ItemScore(score), identity.question_of(doc)
    if question and (item := identity.identify(doc, question)):
        tagged.positions = item[1]
    return tagged


def aggregate(benchmark: str, item_scores: Iterable[ItemScore]) -> float:
    """The headline estimate. With too many items missing it is NaN, since an error would cost the user the logs."""
    scores = np.full(ITEMS, np.nan)
    for score in item_scores:
        if free := [position for position in score.positions if np.isnan(scores[position])]:
            scores[free[0]] = score
    try:
        return estimate(scores, benchmark, order_known=True).value
    except InputError as error:
        logger.warning("tinyboard has no estimate. %s", error)
        return math.nan
