"""The whole board at a glance. A point's `customdata` is the link that it leads to."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from estimator import Suite
from estimator.parameters.curves import Array
from estimator.scoring.estimates import AVERAGE
from leaderboard.board.by_size import BySize
from leaderboard.board.facts import IS_FLAGGED, ORIGINAL, PLAUSIBLE_SIZE
from leaderboard.board.published import published, published_sizes
from leaderboard.board.snapshot import Positions, Snapshot, bounds_of
from leaderboard.board.view import ANY, BEST, SIZES, TINY, View, is_of_size
from leaderboard.common.display import columns
from leaderboard.common.settings import hub_page
from leaderboard.figures import style
from leaderboard.figures.layers import Trace, only_dots, split_background
from leaderboard.figures.style import Figure, dots, figure, points, titled

MAX_SUBMITTED, MAX_PUBLISHED, MAX_REFERENCE = 400, 600, 240
MAX_LEADERS = 10
HEIGHT = 305
# By the most powers of ten that a size axis spans, its ticks within each power. More could not be read on a phone.
_TICKS = {1.0: (1, 1.5, 2, 3, 4, 5, 7), 2.2: (1, 2, 3, 5), math.inf: (1, 3)}
_MIN_POWERS_SPANNED = 0.4
_USUAL_SIZES = 1e8, 1e11
_HIGHLIGHTED, _BACKGROUND = {"color": style.BLUE, "size": 9}, {"color": style.FAINT, "size": 5}
_LEGEND = {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 12}, "traceorder": "normal"}


def _some(positions: Positions, most: int) -> Positions:
    return positions[style.thinned(len(positions), most)]


def _label(name: str, shown: int, every: int) -> str:
    return name if shown == every else f"{name} ({shown:,} of {every:,})"


def _numbers(table: pd.DataFrame, column: str, positions: Positions) -> Array:
    return table[column].to_numpy(float)[positions]


@lru_cache(64)
def _published_names(suite: Suite) -> list[tuple[str, str]]:
    return [(style.as_text(model), hub_page(model) or "") for model in published(suite).index.tolist()]


def _names(board: Snapshot, positions: Positions) -> Trace:
    """Return the rows' names and links."""
    table, of_published = board.table(BEST), _published_names(board.suite)
    first_published = len(table) - len(of_published)
    submitted = positions[positions < first_published]
    texts = (table[name].array.take(submitted).to_numpy(object, na_value="") for name in ("id", "model", "label"))
    of_submitted = {
        at: (style.as_text(f"{model} ({label})" if label else model), f"?model={key}")
        for at, key, model, label in zip(submitted.tolist(), *texts, strict=True)
    }
    pairs = [of_submitted.get(at) or of_published[at - first_published] for at in positions.tolist()]
    return {"text": [name for name, _ in pairs], "customdata": [link for _, link in pairs]}


def _solid_and_hollow(trace: Trace, table: pd.DataFrame, drawn: Positions, every: Positions) -> list[Trace]:
    """Split a trace of the `drawn` submissions, so that the legend explains the hollow dots of flagged ones."""
    is_flagged, parts = table[IS_FLAGGED].to_numpy(bool), []
    for flag, name, symbol in ((False, trace["name"], "circle"), (True, "With a warning", "circle-open")):
        if (is_kept := is_flagged[drawn] == flag).any():
            label = _label(name, is_kept.sum(), (is_flagged[every] == flag).sum())
            parts.append(only_dots(trace, is_kept) | {"name": label, "marker": _HIGHLIGHTED | {"symbol": symbol}})
    return parts


def _scores(table: pd.DataFrame, rows: Mapping[str, Positions], suffix: str = "") -> list[float]:
    """Return the rows' scores in points, one column after another."""
    return points(np.concatenate([_numbers(table, column + suffix, at) for column, at in rows.items()]))


def _bars(table: pd.DataFrame, rows: Mapping[str, Positions]) -> dict[str, Any]:
    """Return the error bars of `_scores`."""
    above, below = [], []
    for column, positions in rows.items():
        value, (low, high) = _numbers(table, column, positions), bounds_of(table, column)
        above += points(np.minimum(high[positions], 1) - value)
        below += points(value - np.maximum(low[positions], 0))
    look = {"symmetric": False, "color": "rgba(42,139,203,0.55)", "thickness": 1.2, "width": 0}
    return {"array": above, "arrayminus": below} | look


def _joined(rows: Mapping[str, Positions]) -> Positions:
    return np.concatenate(list(rows.values()))


def _board_figure(heading: str, traces: Sequence[Trace], x: dict[str, Any], y: dict[str, Any]) -> Figure:
    in_the_middle = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 0.5, "showarrow": False}
    is_empty = not any(trace["mode"] == "markers" for trace in traces)
    notes = [in_the_middle | {"text": "No model to draw in this view"}] * is_empty
    return figure(traces, HEIGHT, x, y, heading=heading, legend=_LEGEND, showlegend=True, annotations=notes)


def _of_size(view: View) -> str:
    return "" if view.size == ANY else f", {view.size_in_words}"


def _size_axis(sizes: Sequence[float], size: str) -> dict[str, Any]:
    """Return an axis for these sizes or, if there are none, for the range of the size filter."""
    band = np.clip(_USUAL_SIZES if size == ANY else SIZES[size][1:], *_USUAL_SIZES)
    low, high = np.log10([min(sizes), max(sizes)] if sizes else band)
    padding = max(0.04 * (high - low), (_MIN_POWERS_SPANNED - (high - low)) / 2)
    factors = next(factors for powers, factors in _TICKS.items() if high - low <= powers)
    units = {"M": 1e6, "B": 1e9, "T": 1e12}
    ticks = {
        f"{factor * power:g}{letter}": factor * power * unit
        for letter, unit in units.items()
        for power in (1, 10, 100)
        for factor in factors
    }
    look = {"type": "log", "tickvals": list(ticks.values()), "ticktext": list(ticks), "tickfont": {"size": 11}}
    return titled("Parameters") | look | {"range": [float(low - padding), float(high + padding)]}


def _score_axis(title: str, highlighted: Trace, *others: Trace) -> dict[str, Any]:
    """Return an axis that holds every dot, and the intervals of the highlighted ones."""
    values, bars = np.array(highlighted["y"]), highlighted["error_y"]
    scores = np.concatenate([values + bars["array"], values - bars["arrayminus"], *(trace["y"] for trace in others)])
    return titled(title) | {"range": [float(scores.min()) - 3, float(scores.max()) + 3] if len(scores) else [0, 100]}


def score_against_size(board: Snapshot, view: View, rows: BySize) -> Figure:
    table, title = board.table(view.estimator), style.as_text(columns(board.suite)[view.plot], 24)

    def trace(name: str, positions: Positions, **look: Any) -> Trace:
        x, y = _numbers(table, PLAUSIBLE_SIZE, positions).tolist(), points(_numbers(table, view.plot, positions))
        hover = "%{text}: %{y:.1f}<extra></extra>"
        return dots(name=name, x=x, y=y, hovertemplate=hover, **_names(board, positions), **look)

    on_frontier = rows.frontier[np.isin(rows.frontier, rows.submitted, kind="table")]
    drawn = np.union1d(_some(rows.submitted, MAX_SUBMITTED), on_frontier)
    submitted = trace("Submitted", drawn, error_y=_bars(table, {view.plot: drawn}))
    frontier = trace("Best for its size", rows.frontier, marker={"color": style.ORANGE, "size": 6})
    # Every size keeps some of its models, although most are of one size.
    bands = np.digitize(np.log10(_numbers(table, PLAUSIBLE_SIZE, rows.published)), np.arange(7, 12, 0.15))
    some = [_some(rows.published[bands == band], MAX_PUBLISHED // 20) for band in np.unique(bands)]
    cloud = trace("Published", np.concatenate([np.empty(0, dtype=int), *some]), marker=_BACKGROUND)

    x = _size_axis([*cloud["x"], *frontier["x"], *submitted["x"]], view.size)
    y = _score_axis(f"{title} (%)", submitted, frontier, cloud)
    line = {"color": style.ORANGE, "width": 1.5, "shape": "hv"}
    steps = dots(name=frontier["name"], x=frontier["x"], y=frontier["y"], mode="lines", line=line, hoverinfo="skip")
    traces = [
        *split_background(cloud, [frontier, submitted], x, y),
        *([steps | {"legendgroup": steps["name"]}] if steps["x"] else []),
        *(
            part | {"legendgroup": steps["name"], "showlegend": False}
            for part in split_background(frontier, [submitted], x, y)
        ),
        *_solid_and_hollow(submitted, table, drawn, rows.submitted),
    ]
    return _board_figure(f"{title} by size{_of_size(view)}", traces, x, y)


def _submitted_with(board: Snapshot, view: View, *needed: str) -> Positions:
    table, positions = board.table(view.estimator), board.positions(view)
    is_kept = board.of_source("submitted")[positions]
    for column in needed:
        is_kept &= ~np.isnan(_numbers(table, column, positions))
    return positions[is_kept]


def scores_by_benchmark(board: Snapshot, view: View) -> Figure:
    """Draw a strip of scores for each benchmark. It needs no sizes, and no model has to have every benchmark."""
    table, titles = board.table(view.estimator), columns(board.suite)
    keys = [
        key for key in titles if key != AVERAGE or len(titles) == 1 or (len(board.suite) > 1 and table[key].count())
    ]
    is_published = board.matching(View(source="published", size=view.size))

    def strips(name: str, every: dict[str, Positions], most: int, offset: float) -> tuple[Trace, dict[str, Positions]]:
        drawn = {key: _some(positions, max(most // len(keys), 2)) for key, positions in every.items()}
        y = [row + offset for row, positions in enumerate(drawn.values()) for _ in positions]
        names, hover = _names(board, _joined(drawn)), "%{text}: %{x:.1f}<extra></extra>"
        return dots(name=name, x=_scores(table, drawn), y=y, hovertemplate=hover, **names), drawn

    with_score = {key: np.flatnonzero(is_published & table[key].notna().to_numpy()) for key in keys}
    cloud, _ = strips("Published", with_score, MAX_PUBLISHED, 0)
    cloud |= {"name": _label(cloud["name"], len(cloud["x"]), len(_joined(with_score))), "marker": _BACKGROUND}
    every = {key: _submitted_with(board, view, key) for key in keys}
    submitted, drawn = strips("Submitted", every, MAX_SUBMITTED, -0.3)
    submitted["error_x"] = _bars(table, drawn)
    x, y = style.score_axis(), style.named_rows([titles[key] for key in keys])
    traces = [
        *split_background(cloud, [submitted], x, y),
        *_solid_and_hollow(submitted, table, _joined(drawn), _joined(every)),
    ]
    return _board_figure(f"{'Scores by benchmark' if len(titles) > 1 else 'All scores'}{_of_size(view)}", traces, x, y)


def leaders(board: Snapshot, view: View) -> Figure:
    """Draw the view's best rows with their intervals, which show whose lead is real."""
    table, every = board.table(view.estimator), _submitted_with(board, view, AVERAGE)
    positions = every[:MAX_LEADERS]
    names = _names(board, positions)
    trace = dots(
        name="Score, 95% interval",
        x=points(_numbers(table, AVERAGE, positions)),
        y=list(range(len(positions))),
        error_x=_bars(table, {AVERAGE: positions}),
        hovertemplate="%{text}: %{x:.1f}<extra></extra>",
        **names,
    )
    # One model's rows differ at the end of their names, or only by their ids, as under two prompts.
    named = (
        html.unescape(text) + f" · {key[:6]}" * (names["text"].count(text) > 1)
        for text, key in zip(names["text"], table["id"].iloc[positions], strict=True)
    )
    return _board_figure(
        f"The best rows{_of_size(view)}",
        _solid_and_hollow(trace, table, positions, every),
        titled("Score (%)"),
        style.named_rows([style.end_of(text, 28) for text in named]),
    )


@lru_cache(256)
def _reference(suite: Suite, column: str, estimator: str, size: str) -> Trace:
    """Return the held-out estimates of the models that calibrated the suite."""
    chosen = [benchmark for benchmark in suite if column in (AVERAGE, benchmark.key) and benchmark.reference]
    is_measured = all(estimator in benchmark.reference for benchmark in chosen)
    names, full, estimates = [], [], []
    for benchmark in chosen:
        reference = benchmark.reference
        of_size = np.flatnonzero(is_of_size(published_sizes(reference["model"]), size))
        for at in _some(of_size, max(MAX_REFERENCE // len(chosen), 2)).tolist():
            names.append(f"{style.as_text(reference['model'][at])}, {style.as_text(benchmark.title)}")
            full.append(reference["full"][at])
            estimates.append(reference[estimator if is_measured else "estimate"][at])
    name = "Left out of the fit" + ("" if is_measured or estimator == TINY else " (headline estimate)")
    hover = "%{text}<br>full %{x:.1f}, estimated %{y:.1f}<extra></extra>"
    return dots(name=name, x=points(full), y=points(estimates), text=names, marker=_BACKGROUND, hovertemplate=hover)


def estimate_against_full(board: Snapshot, view: View) -> Figure:
    """Draw estimates against full scores. The full score of a checkpoint's or a quantisation's original is not its own.

    For the average, each benchmark of a row is a point, since few rows have every full score. A deeper score is no
    estimate to check against a full one, which it may be, so the headline estimate stands in for it.
    """
    view = replace(view, estimator=TINY) if view.estimator == BEST else view
    titles, table = columns(board.suite), board.table(view.estimator)
    keys = [key for key in board.suite.benchmarks if view.plot in (AVERAGE, key)]
    with_full = {key: _submitted_with(board, view, key, f"{key}_full") for key in keys}
    every = {key: rows[table[f"{key}_source"].array.take(rows) != ORIGINAL] for key, rows in with_full.items()}
    drawn = {key: _some(rows, max(MAX_SUBMITTED // len(keys), 2)) for key, rows in every.items()}
    reference, names = _reference(board.suite, view.plot, view.estimator, view.size), _names(board, _joined(drawn))
    benchmarks = [style.as_text(titles[key]) for key, positions in drawn.items() for _ in positions]
    submitted = dots(
        name="Submitted",
        x=_scores(table, drawn, "_full"),
        y=_scores(table, drawn),
        error_y=_bars(table, drawn),
        text=[f"{name}, {benchmark}" for name, benchmark in zip(names["text"], benchmarks, strict=True)],
        customdata=names["customdata"],
        hovertemplate=reference["hovertemplate"],
    )
    of = "" if len(keys) > 1 else f" on {style.as_text(titles[keys[0]])}"
    x, y = style.score_axis(f"Full score{of} (%)"), style.score_axis("Estimate (%)")
    traces = [
        style.diagonal([0, 100]),
        *split_background(reference, [submitted], x, y),
        *_solid_and_hollow(submitted, table, _joined(drawn), _joined(every)),
    ]
    return _board_figure(f"Estimate against full score{_of_size(view)}", traces, x, y)
