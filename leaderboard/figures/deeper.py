"""How a deeper run's intervals close as its items are added."""

from typing import Any

import numpy as np

from estimator import Interval, Scorecard
from estimator.deeper.score import deep_estimate
from leaderboard.common.display import counted, interval_text, percent
from leaderboard.figures import style
from leaderboard.figures.style import Figure, dots, figure, points, titled

STEPS = 20
# A task without tiny items has no interval worth drawing on fewer items.
FIRST_COUNT = 10
_COLOURS = (*style.SERIES, "#8E6BBF")
_TICKS = [factor * 10**power for power in range(1, 7) for factor in (1, 2, 5)]


def _intervals_by_count(card: Scorecard, key: str) -> dict[int, Interval]:
    """Return what the score would have been, had the run stopped after each of some numbers of items."""
    estimate = card.estimates[key]
    order, scores = estimate.answers.order, estimate.answers.start
    counts = np.geomspace(min(order.tiny_count or FIRST_COUNT, len(scores)), len(scores), STEPS).round().astype(int)
    repeats = estimate.answers.start_repeats
    estimates = {
        count: deep_estimate(scores[:count], order, estimate.tiny, repeats and repeats.of_first(count))
        for count in counts.tolist()
    }
    return {count: interval for count, interval in estimates.items() if interval.value == interval.value}


def _traces(title: str, intervals: dict[int, Interval], colour: str) -> list[dict[str, Any]]:
    counts, name = list(intervals), style.as_text(title, 28)
    outline = [*(at.high for at in intervals.values()), *(at.low for at in reversed(intervals.values()))]
    look = {"mode": "none", "fill": "toself", "fillcolor": colour, "opacity": 0.2, "hoverinfo": "skip"}
    band = dots(x=[*counts, *reversed(counts)], y=points(outline), legendgroup=name, showlegend=False, **look)
    line = dots(
        name=name,
        legendgroup=name,
        mode="lines",
        x=counts,
        y=points(at.value for at in intervals.values()),
        line={"color": colour, "width": 2},
        text=[
            f"{name}, {counted(count, 'item')}: {percent(at.value)} ({interval_text(at)})"
            for count, at in intervals.items()
        ],
        hoverinfo="text",
    )
    return [band, line]


def closing_intervals(card: Scorecard) -> Figure | None:
    """Draw each deeper score and its interval against the number of items. Return None if the run has none."""
    every = (card.run.benchmarks[key] for key in card.deep)
    if not (keys := [each.benchmark for each in every if each.random_count and not each.definition.listed_ids]):
        return None
    traces = [
        trace
        for number, key in enumerate(keys)
        for trace in _traces(card.titles[key], _intervals_by_count(card, key), _COLOURS[number % len(_COLOURS)])
    ]
    items = titled("Items asked") | {"type": "log", "tickvals": _TICKS, "ticktext": [f"{tick:,}" for tick in _TICKS]}
    scores = titled("Score (%), with 95% interval")
    return figure(traces, 360, items, scores, heading="How more items narrow the interval", showlegend=True)
