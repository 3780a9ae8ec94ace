"""Recognise the totals and means that people keep beside their scores, by label or by value."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks.scores import is_score, out_of_range
from estimator.parameters.curves import Array

_STATISTICS = re.compile(
    r"(sub)?totals?|sum|mean|average|avg|count|median|std|stdev|stderr|acc|accuracy|score|overall|full|percent(age)?"
)
_QUALIFIERS = re.compile(
    r"grand|raw|final|true|all|out|of|the|per|row|column|tiny|norm|dev|correct|right|items?|questions?|answers?"
    r"|models?|benchmarks?"
)
# A sheet has at most this many summaries on one side: a sum, a mean and a percentage.
MAX_SUMMARIES = 3
# Fewer items than this equal their own mean too easily.
MIN_ITEMS = 10
# Among fractions of this many decimals, an item looks like the mean by chance less than once in 1,000 times.
_CONVINCING_DECIMALS = 4
# So many cells of a row show whether it is a summary.
_SAMPLE = 200


def is_label(text: str) -> bool:
    """Return whether a cell names a summary: "Average" or "Total (out of 100)", but not "Score 7" or "mean-pooling"."""
    if len(text) > 40 or not _STATISTICS.search(text := text.lower()):
        return False
    words = re.findall(r"[^\W_]+", text)
    if "of" in words:
        words = [word for word in words if not word.isdigit()]
    return any(map(_STATISTICS.fullmatch, words)) and all(
        _STATISTICS.fullmatch(word) or _QUALIFIERS.fullmatch(word) for word in words
    )


def _decimals(values: Array) -> int:
    """Return how many decimals the values were rounded to, up to 6."""
    values = values[np.isfinite(values) & (np.abs(values) < 1e9)]
    return next((places for places in range(6) if (np.abs(values - values.round(places)) <= 1e-9).all()), 6)


def _rounding(summary: Array, items: Array) -> float:
    """Return how far rounding can have moved a summary from what the items give."""
    step = 10.0 ** -max(_decimals(summary), 0 if np.nanmax(summary) > 1 else 2)
    return max(step if _decimals(items) else step / 2, 1e-6 * float(np.nanmax(summary))) + 1e-9


def _statistics(items: Array) -> list[Array]:
    """Return each column's mean with and without the unanswered items, both also as percentages, and its sum."""
    total = np.nansum(items, axis=0)
    means = [total / len(items), total / np.maximum(np.isfinite(items).sum(axis=0), 1)]
    return [*means, *(100 * mean for mean in means), total]


def _sums_up(value: float, items: Array, is_surplus: bool) -> bool:
    """Return whether a value equals a statistic of the items, and is not an item that does so by chance."""
    if not math.isfinite(value) or value in (0, 1):
        return False
    summary = np.array([value])
    decimals = _decimals(items)
    is_odd = not is_score(value) or decimals == 0 or max(decimals, _decimals(summary)) >= _CONVINCING_DECIMALS
    if not (is_surplus or (is_odd and value not in items)):
        return False
    rounding = _rounding(summary, items)
    return any(abs(statistic - value) <= rounding for statistic in _statistics(items))


def _count_at_end(values: Array, counts: Collection[int]) -> int:
    for count in range(MAX_SUMMARIES, 0, -1):
        items, tail = values[:-count], values[-count:]
        if len(items) >= min(*counts, 2 * MIN_ITEMS) / 2 and not out_of_range(items).any():
            is_surplus = len(items) in counts and len(values) not in counts
            if all(_sums_up(value, items, is_surplus) for value in tail):
                return count
    return 0


def at_ends(values: Array, texts: Sequence[str], counts: Collection[int]) -> list[int]:
    """Return the places of the summaries that end or start a list of scores.

    `counts` are the lengths that are expected.
    """
    end = next((at for at in range(len(texts), 0, -1) if texts[at - 1]), 0)
    if np.isinf(values := values[:end]).any():
        return []
    if count := _count_at_end(values, counts):
        return list(range(end - count, end))
    return list(range(_count_at_end(values[::-1], counts)))


def sample_of(count: int) -> NDArray[np.intp]:
    """Return the columns that `among_rows` needs to see, out of `count`."""
    return np.unique(np.linspace(0, count - 1, min(count, _SAMPLE)).astype(np.intp))


def _matching(rows: Array, statistic: Array, items: Array) -> NDArray[np.bool_]:
    """Return the rows that equal a statistic, where the items' rows are far from it."""
    # A summary of the other direction crosses every row, and its cells need not add up.
    crossing = min(MAX_SUMMARIES, rows.shape[1] // 10)

    def distance(some: Array) -> Array:
        return np.sort(np.nan_to_num(np.abs(some - statistic)), axis=1)[:, -1 - crossing]

    distances, usual = distance(rows), np.median(distance(items))
    matches = (distances < usual / 10) & (np.isfinite(rows).mean(axis=1) > 0.5)
    for at in np.flatnonzero(matches):
        matches[at] = distances[at] <= _rounding(rows[at], items)
    return matches


def among_rows(rows: Array) -> NDArray[np.bool_]:
    """Return which rows are the mean, the percentage or the sum of the others.

    NaN stands for a cell without a number.
    """
    rows = np.where(np.abs(rows) < 1e9, rows, np.nan)
    is_item = (rows > 1.001).sum(axis=1) <= min(MAX_SUMMARIES, rows.shape[1] // 10)
    is_summary = np.zeros(len(rows), dtype=bool)
    # A mean leaves the mean as it is, so the first pass finds it. The second finds the sum of what is left.
    for _ in range(2):
        items = rows[is_item & ~is_summary]
        if len(items) < 2 or not items.size:
            break
        total = np.nansum(items, axis=0)
        for statistic in _statistics(items):
            # Beside rows of zeros, an item's row equals the sum too.
            is_sum = np.array_equal(statistic, total)
            is_summary |= _matching(rows, statistic, items) & ~(is_sum & is_item)
    return is_summary
