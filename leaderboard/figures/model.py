"""Figures of one run."""

from functools import lru_cache
from typing import Any

import numpy as np

from estimator import Suite
from leaderboard.board.entry import Entry
from leaderboard.board.items import item_table
from leaderboard.board.published import distribution, landmarks, published
from leaderboard.common.display import FULL_SOURCES, interval_text, percent
from leaderboard.figures import style
from leaderboard.figures.layers import split_background
from leaderboard.figures.style import Figure, dots, figure, named_rows, points, score_axis

_BINS = np.linspace(0, 1, 51)


def _estimate_trace(entry: Entry, keys: list[str]) -> dict[str, Any]:
    intervals = [entry.scores[key] for key in keys]
    return dots(
        name="Estimate, 95% interval",
        x=points(interval.value for interval in intervals),
        y=list(range(len(keys))),
        marker={"color": style.BLUE, "size": 11},
        error_x=style.error_bars(intervals, style.BLUE),
        hoverinfo="text",
        text=[f"{percent(interval.value)} ({interval_text(interval)})" for interval in intervals],
    )


@lru_cache(256)
def _known(suite: Suite, key: str) -> list[tuple[str, float]]:
    return [
        (style.as_text(str(name)), score)
        for name, score in published(suite)[key].loc[list(landmarks(suite))].dropna().items()
    ]


def against_full_scores(entry: Entry) -> Figure:
    keys = list(entry.estimates)
    known = [(row, *pair) for row, key in enumerate(keys) if key in entry.tiny for pair in _known(entry.run.suite, key)]
    others = dots(
        name="Well-known models, full score",
        x=points(score for *_, score in known),
        y=[row for row, *_ in known],
        marker={"symbol": "line-ns-open", "size": 13, "color": style.GREY, "opacity": 0.6},
        text=[name for _, name, _ in known],
        hovertemplate="%{text}: %{x:.1f}<extra></extra>",
    )
    full = {key: entry.full[key] for key in keys if key in entry.full}
    true_scores = dots(
        name="This model, full score",
        x=points(score for score, _ in full.values()),
        y=[keys.index(key) - 0.27 for key in full],
        marker={"symbol": "triangle-down", "size": 12, "color": style.ORANGE},
        text=[FULL_SOURCES[source] for _, source in full.values()],
        hovertemplate="%{x:.1f}, %{text}<extra></extra>",
    )
    original = {key: entry.original[key] for key in keys if key in entry.original}
    original_scores = dots(
        name="The original model, full score",
        x=points(original.values()),
        y=[keys.index(key) + 0.27 for key in original],
        marker={"symbol": "triangle-up-open", "size": 11, "color": style.ORANGE},
        hovertemplate="%{x:.1f}, published for the original model<extra></extra>",
    )
    x, y = score_axis(), named_rows([entry.titles[key] for key in keys])
    estimates = _estimate_trace(entry, keys)
    traces = [*split_background(others, [estimates], x, y), estimates]
    traces += [trace for trace in (true_scores, original_scores) if trace["x"]]
    heading = "Estimates beside full scores" if entry.is_calibrated else "Score, with its 95% interval"
    return figure(traces, 130 + 44 * len(keys), x, y, heading=heading)


def in_distributions(entry: Entry) -> Figure:
    keys = list(entry.board_scores)
    ridges = []
    for row, key in enumerate(keys):
        counts = np.histogram(distribution(key, entry.run.suite), _BINS)[0]
        ridges.append(
            {
                "type": "bar",
                "name": "Published models",
                "x": points((_BINS[1:] + _BINS[:-1]) / 2),
                "y": (-0.75 * counts / max(counts.max(), 1)).round(3).tolist(),
                "base": row,
                "width": 1.8,
                "marker": {"color": style.FAINT},
                "customdata": counts.tolist(),
                "hovertemplate": "Models near %{x:.0f}: %{customdata}<extra></extra>",
                "showlegend": row == 0,
            }
        )
    rows = named_rows([entry.titles[key] for key in keys], top=-0.9, bottom=-0.7)
    traces, heading = [*ridges, _estimate_trace(entry, keys)], "Where it falls among published scores"
    return figure(traces, 120 + 50 * len(keys), score_axis(), rows, heading=heading, barmode="overlay")


def answers_by_difficulty(entry: Entry) -> Figure:
    """Draw a run's answers from easiest to hardest.

    Items of unknown difficulty come last, and an unanswered one is a gap.
    """
    strips = []
    estimates = [estimate for estimate in entry.estimates.values() if estimate.tiny]
    for row, estimate in enumerate(estimates):
        shares = item_table(entry.suite.benchmarks[estimate.benchmark]).share_right.to_numpy()
        order = np.argsort(-shares, kind="stable")
        labels = (
            f"{shares[at]:.0%} of models right" if shares[at] == shares[at] else "difficulty unknown" for at in order
        )
        strips.append(
            {
                "type": "heatmap",
                "z": [[None if score != score else score for score in estimate.scores[order].round(2).tolist()]],
                "x": np.linspace(0, 1, len(order) + 1).round(4).tolist(),
                "y": [row - 0.35, row + 0.35],
                "text": [[f"Item {at}, {label}" for at, label in zip(order, labels, strict=True)]],
                "zmin": 0,
                "zmax": 1,
                "colorscale": [[0, "rgba(138,143,152,0.22)"], [1, style.BLUE]],
                "showscale": False,
                "hoverongaps": False,
                "hovertemplate": "%{text}<br>This model: %{z}<extra></extra>",
            }
        )
    ends = {"tickvals": [0.06, 0.94], "ticktext": ["easiest", "hardest"], "showgrid": False, "ticks": ""}
    rows = named_rows([estimate.definition.title for estimate in estimates])
    return figure(strips, 60 + 40 * len(strips), ends, rows, heading="Each answer, from easy to hard")
