"""Figures of many runs of one model."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from estimator import Interval, Table
from leaderboard.board.export import interval_in, plain_rows
from leaderboard.common.display import bounds, percent
from leaderboard.figures import style
from leaderboard.figures.style import dots, figure, points, titled

_BAND = "rgba(42,139,203,0.18)"


def _curve(x: Sequence[Any], intervals: Sequence[Interval], names: Sequence[str], joined: bool) -> list[dict[str, Any]]:
    own = dots(
        name="Estimate",
        x=list(x),
        y=points(interval.value for interval in intervals),
        marker={"color": style.BLUE, "size": 8},
        text=[
            f"{style.as_text(name)}: {percent(at.value)} ({bounds(at)})"
            for name, at in zip(names, intervals, strict=True)
        ],
        hoverinfo="text",
    )
    if not joined:
        return [own | {"name": "Estimate, 95% interval", "error_y": style.error_bars(intervals, style.BLUE)}]
    outline = points([*(at.high for at in intervals), *(at.low for at in reversed(intervals))])
    band = dots(
        name="95% interval",
        x=[*x, *reversed(x)],
        y=outline,
        mode="none",
        fill="toself",
        fillcolor=_BAND,
        hoverinfo="skip",
    )
    return [band, own | {"mode": "lines+markers", "line": {"color": style.BLUE}}]


def _marked(name: str, x: Sequence[Any], intervals: Sequence[Interval]) -> dict[str, Any]:
    marker = {"symbol": "circle-open", "size": 16, "color": style.ORANGE, "line": {"width": 2}}
    return dots(
        name=name, x=list(x), y=points(interval.value for interval in intervals), marker=marker, hoverinfo="skip"
    )


def over_steps(table: Table) -> go.Figure:
    """Over training steps, with a band, where each run has its own; else the runs side by side."""
    rows = [(row, row.mean) for row in table.rows if row.mean]
    steps = [row.card.run.step for row, _ in rows]
    joined = len(set(steps) - {None}) == len(rows) > 1
    names = [row.card.run.name for row, _ in rows]
    x: list[Any] = steps if joined else list(range(len(rows)))
    best = [at for at, (row, _) in enumerate(rows) if row.best]
    traces = _curve(x, [mean for _, mean in rows], names, joined)
    traces.append(_marked("Best, or as good", [x[at] for at in best], [rows[at][1] for at in best]))
    shown = style.thinned(len(rows), 20)
    ticks = {"tickvals": shown, "ticktext": [style.as_text(names[at], 24) for at in shown], "showgrid": False}
    side_by_side = ticks | {"range": [-0.5, len(rows) - 0.5]}
    title = table.titles[table.ranked_by[0]] if len(table.ranked_by) == 1 else "Mean"
    return figure(
        traces, 340, titled("Training step") if joined else side_by_side, titled(f"{style.as_text(title)} (%)")
    )


def history(rows: pd.DataFrame, column: str, title: str, own: str) -> go.Figure | None:
    """A model's rows on the board, over steps or else over time. None for a single one."""
    found = [(row, interval) for row in plain_rows(rows) if (interval := interval_in(row, column))]
    if len(found) < 2:
        return None
    steps = [row["step"] for row, _ in found]
    by_step = len(set(steps) - {None}) == len(found)
    x, intervals = steps if by_step else [row["created"] for row, _ in found], [interval for _, interval in found]
    traces = _curve(x, intervals, [row["label"] or row["model"] for row, _ in found], by_step)
    traces[-1]["customdata"] = [f"?model={row['id']}" for row, _ in found]
    this = [at for at, (row, _) in enumerate(found) if row["id"] == own]
    traces.append(_marked("This run", [x[at] for at in this], [intervals[at] for at in this]))
    return figure(
        traces, 300, titled("Training step" if by_step else "Submitted"), titled(f"{style.as_text(title)} (%)")
    )
