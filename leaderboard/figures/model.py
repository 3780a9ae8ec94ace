"""Figures of one run."""

import numpy as np
import plotly.graph_objects as go

from estimator.benchmarks import ITEMS
from leaderboard.board.entry import Entry
from leaderboard.board.items import item_table
from leaderboard.board.published import WELL_KNOWN, distribution, published
from leaderboard.common.display import COLUMNS, FULL_SOURCES, bounds, percent
from leaderboard.figures import style
from leaderboard.figures.style import figure, named_rows, points, score_axis

_BINS = np.linspace(0, 1, 51)


def _estimate_trace(entry: Entry, keys: list[str]) -> go.Scatter:
    intervals = [entry.intervals[key] for key in keys]
    return go.Scatter(
        name="Estimate, 95% interval",
        x=points(interval.value for interval in intervals),
        y=list(range(len(keys))),
        mode="markers",
        marker={"color": style.BLUE, "size": 11},
        error_x=style.error_bars(intervals, style.BLUE),
        hoverinfo="text",
        text=[
            f"{COLUMNS[key]}: {percent(entry.intervals[key].value)} ({bounds(entry.intervals[key])})" for key in keys
        ],
    )


def against_full_scores(entry: Entry) -> go.Figure:
    keys, landmarks = list(entry.estimates), published().loc[list(WELL_KNOWN)]
    others = go.Scatter(
        name="Well-known models, full score",
        x=[score for key in keys for score in points(landmarks[key])],
        y=[row for row in range(len(keys)) for _ in WELL_KNOWN],
        mode="markers",
        marker={"symbol": "line-ns-open", "size": 13, "color": style.GREY, "opacity": 0.6},
        text=[style.as_text(name) for _ in keys for name in WELL_KNOWN],
        hovertemplate="%{text}: %{x:.1f}<extra></extra>",
    )
    own = go.Scatter(
        name="This model, full score",
        x=points(score for score, _ in entry.full.values()),
        y=[keys.index(key) - 0.27 for key in entry.full],
        mode="markers",
        marker={"symbol": "triangle-down", "size": 12, "color": style.ORANGE},
        text=[FULL_SOURCES[source] for _, source in entry.full.values()],
        hovertemplate="%{x:.1f}, %{text}<extra></extra>",
    )
    traces = [others, _estimate_trace(entry, keys), *([own] if entry.full else [])]
    return figure(traces, 130 + 44 * len(keys), score_axis(), named_rows([COLUMNS[key] for key in keys]))


def in_distributions(entry: Entry) -> go.Figure:
    keys = list(entry.intervals)
    ridges = []
    for row, key in enumerate(keys):
        counts = np.histogram(distribution(key), _BINS)[0]
        ridges.append(
            go.Bar(
                name="Published models",
                x=points((_BINS[1:] + _BINS[:-1]) / 2),
                y=(-0.75 * counts / counts.max()).round(3).tolist(),
                base=row,
                width=1.8,
                marker_color=style.FAINT,
                customdata=counts.tolist(),
                hovertemplate="%{customdata} models near %{x:.0f}<extra></extra>",
                showlegend=row == 0,
            )
        )
    rows = named_rows([COLUMNS[key] for key in keys], top=-0.9, bottom=-0.7)
    return figure([*ridges, _estimate_trace(entry, keys)], 120 + 50 * len(keys), score_axis(), rows, barmode="overlay")


def answers_by_difficulty(entry: Entry) -> go.Figure:
    keys, scores, labels = list(entry.estimates), [], []
    for key in keys:
        items = item_table(key).dropna(subset="share_right").sort_values("share_right", ascending=False, kind="stable")
        answers = entry.run.benchmarks[key].scores[items.position]
        unplaced = [None] * (ITEMS - len(items))  # items without calibration data have no difficulty
        scores.append(answers.round(2).tolist() + unplaced)
        shares = zip(items.position, items.share_right, strict=True)
        labels.append([f"Item {position}, {share:.0%} of models right" for position, share in shares] + unplaced)
    cells = go.Heatmap(
        z=scores,
        text=labels,
        zmin=0,
        zmax=1,
        ygap=12,
        colorscale=[[0, "rgba(138,143,152,0.22)"], [1, style.BLUE]],
        showscale=False,
        hoverongaps=False,
        hovertemplate="%{text}<br>This model: %{z}<extra></extra>",
    )
    ends = {"tickvals": [6, ITEMS - 7], "ticktext": ["easiest", "hardest"], "showgrid": False}
    margin = {"l": 10, "r": 16, "t": 6, "b": 10}
    return figure([cells], 60 + 40 * len(keys), ends, named_rows([COLUMNS[key] for key in keys]), margin=margin)
