"""What all figures share."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from estimator import Interval

Figure = dict[str, Any]
"""A Plotly figure as a plain dictionary. `go.Figure` would validate it for each visitor; a test does that once."""

# Okabe and Ito's palette, which is safe for colour-blind readers, in tones that work on light and dark.
SERIES = ("#2A8BCB", "#E69F00", "#009E73", "#CC79A7", "#D55E00")
BLUE, ORANGE = SERIES[:2]
GREY, FAINT, GRID = "#8A8F98", "rgba(138,143,152,0.35)", "rgba(138,143,152,0.2)"
CLEAR = "rgba(0,0,0,0)"
HEADING_PIXELS = 26


def as_text(name: str, length: int = 60) -> str:
    """Shorten and escape a name, since Plotly reads a subset of HTML in every label."""
    return html.escape(name if len(name) <= length else name[: length - 1] + "…", quote=False)


def end_of(name: str, length: int) -> str:
    """Shorten a run's name at its start, since one model's runs differ at the end."""
    return name if len(name) <= length else f"…{name[1 - length :]}"


def thinned(count: int, most: int) -> list[int]:
    """Return at most `most` evenly spaced positions out of `count`."""
    return list(range(count)) if count <= most else [at * (count - 1) // (most - 1) for at in range(most)]


def points(fractions: Iterable[float]) -> list[float]:
    return (100 * np.fromiter(fractions, float)).round(2).tolist()


def error_bars(intervals: Sequence[Interval], colour: str) -> dict[str, Any]:
    return {
        "array": points(interval.high - interval.value for interval in intervals),
        "arrayminus": points(interval.value - interval.low for interval in intervals),
        "symmetric": False,
        "color": colour,
        "thickness": 1.6,
        "width": 4,
    }


def dots(**settings: Any) -> dict[str, Any]:
    return {"type": "scatter", "mode": "markers"} | settings


def diagonal(ends: Sequence[float]) -> dict[str, Any]:
    line = {"color": GREY, "dash": "dash", "width": 1}
    return dots(name="No error", x=list(ends), y=list(ends), mode="lines", line=line, hoverinfo="skip")


def figure(
    traces: Sequence[Any], height: int, x: dict[str, Any], y: dict[str, Any], *, heading: str = "", **layout: Any
) -> Figure:
    """Return a figure whose background is clear. The page's style sheet colours its text, so it serves both themes."""
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "fixedrange": True}
    top_left = {"xref": "container", "x": 0, "yref": "container", "y": 1, "yanchor": "top", "automargin": True}
    usual_layout = {
        "template": {},
        "title": {"text": heading, "font": {"size": 14, "weight": 600}, "pad": {"t": 6, "b": 4}} | top_left,
        "height": height + HEADING_PIXELS,
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": GREY},
        # Plotly makes room for both the title and the legend only if the top margin is too small for the title.
        "margin": {"l": 10, "r": 16, "t": 6, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},
        "xaxis": axis | x,
        "yaxis": axis | y,
    }
    return {"data": list(traces), "layout": usual_layout | layout}


def titled(title: str) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 8, "font": {"size": 13}}}


def score_axis(title: str = "Score (%)") -> dict[str, Any]:
    return titled(title) | {"range": [-2, 102]}


def named_rows(names: Sequence[str], top: float = -0.6, bottom: float = -0.4) -> dict[str, Any]:
    """Return an axis on which row 0 is at the top."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [f"{as_text(name, 28)} " for name in names]}
    return ticks | {"range": [len(names) + bottom, top], "showgrid": False}
