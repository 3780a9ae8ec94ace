"""Figures of a few runs, which are told apart by a letter as well as by colour."""

from collections.abc import Mapping
from typing import Any

from estimator import Scorecard
from leaderboard.figures import style
from leaderboard.figures.style import Figure, figure, points, score_axis

_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")


def _label(letter: str, entry: Scorecard) -> str:
    return f"{letter}: {style.as_text(style.end_of(entry.run.title, 36))}"


def _titles(entry: Scorecard) -> dict[str, str]:
    """Return the titles of a run's figures. Part of a task has its own, and the average of one task none."""
    keys = [key for key in entry.scores if key in entry.estimates or len(entry.suite) > 1]
    return {key: f"{style.as_text(entry.titles[key])} " for key in keys}


def grouped_bars(entries: Mapping[str, Scorecard]) -> Figure:
    titles = {letter: _titles(entry) for letter, entry in entries.items()}
    bars = [
        {
            "type": "bar",
            "name": _label(letter, entry),
            "orientation": "h",
            "y": [*titles[letter].values()],
            "x": points(entry.scores[key].value for key in titles[letter]),
            "error_x": style.error_bars([entry.scores[key] for key in titles[letter]], style.GREY) | {"width": 2},
            "marker": {"color": colour},
            "text": letter,
            "textfont": {"color": "#000"},
            "textposition": "inside",
            "insidetextanchor": "start",
            "textangle": 0,
            "hovertemplate": "%{y}%{x:.1f}",
        }
        for (letter, entry), colour in zip(entries.items(), style.SERIES, strict=False)
    ]
    keys = dict.fromkeys(pair for of_run in titles.values() for pair in of_run.items())
    in_order = [key for entry in entries.values() for key in entry.titles]
    rows = {
        "type": "category",
        "categoryarray": [title for _, title in sorted(keys, key=lambda pair: in_order.index(pair[0]))],
        "autorange": "reversed",
    }
    height = 130 + len(keys) * (14 + 17 * len(entries))
    scores = score_axis("Estimate (%), with 95% interval")
    return figure(bars, height, scores, rows, heading="Scores side by side", barmode="group", showlegend=True)


def radar(entries: Mapping[str, Scorecard]) -> Figure | None:
    """Draw the runs over the benchmarks that all have. Return None if those are fewer than three."""
    first = next(iter(entries.values()))
    titles, *others = map(_titles, entries.values())
    keys = [key for key in first.estimates if all(other.get(key) == titles[key] for other in others)]
    if len(keys) < 3:
        return None
    closed = [*keys, keys[0]]
    outlines = [
        {
            "type": "scatterpolar",
            "name": _label(letter, entry),
            "theta": [titles[key] for key in closed],
            "r": points(entry.scores[key].value for key in closed),
            "line": {"color": colour, "dash": dash},
            "marker": {"symbol": symbol, "size": 8},
            "hovertemplate": "%{theta}: %{r:.1f}",
        }
        for (letter, entry), colour, dash, symbol in zip(entries.items(), style.SERIES, _DASHES, _SYMBOLS, strict=False)
    ]
    lines = {"gridcolor": style.FAINT, "linecolor": style.FAINT}
    polar = {
        "bgcolor": style.CLEAR,
        "radialaxis": lines | {"range": [0, 100], "tickvals": [25, 50, 75], "showline": False, "ticks": ""},
        "angularaxis": lines | {"rotation": 90, "direction": "clockwise"},
    }
    legend = {"orientation": "h", "x": 0, "y": -0.1, "yanchor": "top"}
    margin = {"l": 72, "r": 72, "t": 36 + style.HEADING_PIXELS, "b": 36}
    layout: dict[str, Any] = {"polar": polar, "legend": legend, "margin": margin, "dragmode": False}
    return figure(outlines, 400 + 20 * len(entries), {}, {}, heading="Strengths by benchmark", **layout)
