"""What counts as a valid vector of item scores."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.errors import InputError
from estimator.notices import spans
from estimator.parameters.curves import Array

# An mc2 score is a sum of probabilities, which can pass 1 by rounding.
ROUNDING = 1e-4
MAX_MISSING_SHARE = 0.1


def is_score(value: float) -> bool:
    return -ROUNDING <= value <= 1 + ROUNDING


def out_of_range(values: Array) -> NDArray[np.bool_]:
    """Return which values are below 0 or above 1. NaN, an unanswered item, is neither."""
    return (values < -ROUNDING) | (values > 1 + ROUNDING)


def max_missing(count: int, requests_failed: bool = False) -> int:
    """Return how many of `count` items may be unanswered: a tenth, or half if the cause is failed requests."""
    return count // 2 if requests_failed else int(MAX_MISSING_SHARE * count)


def as_vector(values: ArrayLike, where: str, length: int) -> Array:
    try:
        scores = np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: the scores must be a flat list of numbers ({error}).") from error
    if scores.size != length or length not in scores.shape:
        raise InputError(
            f"{where}: found {scores.size} scores, expected {length} in one list. "
            "Give one score per item in canonical order, with NaN for an unanswered item."
        )
    return scores.reshape(length)


def checked_scores(values: ArrayLike, where: str, count: int, requests_failed: bool = False) -> Array:
    """Return `count` scores in 0..1, NaN for unanswered, or say what is wrong with them."""
    scores = as_vector(values, where, count)
    outside = np.flatnonzero(out_of_range(scores))
    if len(outside):
        raise InputError(
            f"{where}: the score at position {outside[0]} is {scores[outside[0]]:g}. "
            "Scores lie between 0 and 1: use 1 for right and 0 for wrong."
        )
    missing = np.flatnonzero(np.isnan(scores))
    if len(missing) > (allowed := max_missing(count, requests_failed)):
        raise InputError(
            f"{where}: {len(missing)} of the {count} items are missing (positions {spans(missing.tolist())}), and at "
            f"most {allowed} may be. Run the whole task, without --limit, and check that the file is not "
            "cut off."
        )
    return scores.clip(0.0, 1.0)


def plain_scores(scores: Array) -> list[float | None]:
    """Return the scores as a list with None for NaN, which JSON lacks."""
    return [None if score != score else score for score in scores.tolist()]
