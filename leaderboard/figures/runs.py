"""Figures of many runs of one model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from estimator import Interval, Table
from leaderboard.board.export import interval_in, plain_rows
from leaderboard.common.display import interval_text, percent
from leaderboard.figures import style
from leaderboard.figures.style import Figure, dots, figure, points, titled

_BAND = "rgba(42,139,203,0.18)"


class _Point(NamedTuple):
    name: str
    step: int | None
    interval: Interval
    is_marked: bool
    link: str | None = None


def _curve(x: Sequence[Any], intervals: Sequence[Interval], names: Sequence[str], joined: bool) -> list[dict[str, Any]]:
    estimates = dots(
        name="Estimate",
        x=list(x),
        y=points(interval.value for interval in intervals),
        marker={"color": style.BLUE, "size": 8},
        text=[
            f"{style.as_text(name)}: {percent(at.value)} ({interval_text(at)})"
            for name, at in zip(names, intervals, strict=True)
        ],
        hoverinfo="text",
    )
    if not joined:
        return [estimates | {"name": "Estimate, 95% interval", "error_y": style.error_bars(intervals, style.BLUE)}]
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
    return [band, estimates | {"mode": "lines+markers", "line": {"color": style.BLUE}}]


def _marked(name: str, x: Sequence[Any], intervals: Sequence[Interval]) -> dict[str, Any]:
    marker = {"symbol": "circle-open", "size": 16, "color": style.ORANGE, "line": {"width": 2}}
    return dots(
        name=name, x=list(x), y=points(interval.value for interval in intervals), marker=marker, hoverinfo="skip"
    )


def _named_ticks(names: Sequence[str], most: int) -> dict[str, Any]:
    shown = style.thinned(len(names), most)
    ticks = {
        "tickvals": shown,
        "ticktext": [style.as_text(style.end_of(names[at], 24)) for at in shown],
        "showgrid": False,
    }
    return ticks | {"range": [-0.5, len(names) - 0.5], "ticklabeloverflow": "allow"}


def _has_curve(steps: Sequence[int | None]) -> bool:
    """Return whether several runs have a training step, and no two the same."""
    known = [step for step in steps if step is not None]
    return len(set(known)) == len(known) > 1


def _traces(x: Sequence[Any], runs: Sequence[_Point], mark: str, joined: bool) -> list[dict[str, Any]]:
    traces = _curve(x, [run.interval for run in runs], [run.name for run in runs], joined)
    if any(run.link for run in runs):
        traces[-1]["customdata"] = [run.link for run in runs]
    marked = [at for at, run in enumerate(runs) if run.is_marked]
    return [*traces, _marked(mark, [x[at] for at in marked], [runs[at].interval for at in marked])]


def _training_curve(runs: Sequence[_Point], mark: str, height: int, y_axis: dict[str, Any]) -> Figure:
    """Draw scores over training steps. Runs without a step, such as `final`, stand beside on an axis of their own."""
    stepped = sorted((run for run in runs if run.step is not None), key=lambda run: run.step or 0)
    traces = _traces([run.step for run in stepped], stepped, mark, joined=True)
    steps, heading = titled("Training step"), "Score over training"
    if not (loose := [run for run in runs if run.step is None]):
        return figure(traces, height, steps, y_axis, heading=heading)
    dots_beside, marks_beside = (trace | {"xaxis": "x2"} for trace in _traces(range(len(loose)), loose, mark, False))
    traces += [dots_beside | {"showlegend": False}, marks_beside | {"showlegend": not traces[-1]["x"]}]
    beside = _named_ticks([run.name for run in loose], 6) | titled("No step")
    beside |= {"domain": [0.8, 1], "anchor": "y", "zeroline": False, "automargin": True, "fixedrange": True}
    return figure(traces, height, steps | {"domain": [0, 0.76]}, y_axis, heading=heading, xaxis2=beside)


def _side_by_side(runs: Sequence[_Point], mark: str, height: int, y_axis: dict[str, Any]) -> Figure:
    traces = _traces(range(len(runs)), runs, mark, joined=False)
    return figure(traces, height, _named_ticks([run.name for run in runs], 20), y_axis, heading="Score of each run")


def over_steps(table: Table) -> Figure:
    """Draw the runs over their training steps, or side by side if they have no distinct steps."""
    runs = [_Point(row.card.run.name, row.card.run.step, row.mean, row.best) for row in table.rows if row.mean]
    title = table.titles[table.ranked_by[0]] if len(table.ranked_by) == 1 else "Mean"
    mark, y_axis = "Best, or as good", titled(f"{style.as_text(title)} (%)")
    if _has_curve([run.step for run in runs]):
        return _training_curve(runs, mark, 340, y_axis)
    return _side_by_side(runs, mark, 340, y_axis)


def history(rows: pd.DataFrame, column: str, title: str, shown_id: str) -> Figure | None:
    """Draw a model's rows on the board, over steps or else over time. Return None for a single row."""
    scored = [(row, interval) for row in plain_rows(rows) if (interval := interval_in(row, column))]
    if len(scored) < 2:
        return None
    runs = [
        _Point(row["label"] or row["model"], row["step"], interval, row["id"] == shown_id, f"?model={row['id']}")
        for row, interval in scored
    ]
    mark, y_axis = "This run", titled(f"{style.as_text(title)} (%)")
    if _has_curve([run.step for run in runs]):
        return _training_curve(runs, mark, 300, y_axis)
    times = [row["created"] for row, _ in scored]
    if len(set(times)) < len(times):  # runs that were submitted together would hide each other
        return _side_by_side(runs, mark, 300, y_axis)
    traces = _traces(times, runs, mark, joined=False)
    return figure(traces, 300, titled("Submitted"), y_axis, heading="This model’s runs over time")
