"""The whole board at a glance. A point's `customdata` is the link that it leads to."""

import math
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from estimator import Suite
from leaderboard.board.published import published, published_suite
from leaderboard.board.scoring import margin_of, shift_of
from leaderboard.board.snapshot import Snapshot
from leaderboard.board.view import ANY, DEEP, View
from leaderboard.common.display import AVERAGE, columns
from leaderboard.common.settings import hub_page
from leaderboard.figures import style
from leaderboard.figures.style import Figure, dots, figure, points, titled

MAX_SUBMITTED, MAX_PUBLISHED, MAX_REFERENCE = 400, 600, 240
HEIGHT = 330
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?![a-z])", re.IGNORECASE)
# The published size of a quantised or merged model is often wrong by more than this factor.
SIZE_TOLERANCE = 2.0
# No published model under a billion parameters reaches this average.
TINY, TINY_AT_MOST = 0.9e9, 0.42
_SIZES = {"10M": 1e7, "100M": 1e8, "1B": 1e9, "10B": 1e10, "100B": 1e11, "1T": 1e12}
_LAYOUT = {
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 12}},
    "showlegend": True,
}


def is_plausible(name: str, parameters: float, average: float = math.nan) -> bool:
    """Return whether a size agrees with the one in the model's name or, without one, with its published average."""
    named = [
        float(size) * int(experts or 1) * (1e9 if unit in "bB" else 1e6)
        for experts, size, unit in _SIZE_IN_NAME.findall(name)
    ]
    if not 1e6 <= parameters <= 1e13 or (parameters < TINY and average > TINY_AT_MOST):
        return False
    return not named or any(size / SIZE_TOLERANCE <= parameters <= size * SIZE_TOLERANCE for size in named)


@lru_cache(64)
def _plausible_published(suite: Suite) -> np.ndarray:
    table = published(suite)
    averages = published(published_suite())[AVERAGE].reindex(table.index)
    return np.array(list(map(is_plausible, table.index, table.parameters, averages)), dtype=bool)


def _names(rows: pd.DataFrame) -> list[str]:
    labels = rows.label.fillna("").tolist()
    return [
        style.as_text(f"{model} ({label})" if label else model)
        for model, label in zip(rows.model.tolist(), labels, strict=True)
    ]


def _bars(rows: pd.DataFrame, column: str) -> dict[str, Any]:
    value, margin = rows[column].to_numpy(float), rows[margin_of(column)].to_numpy(float)
    middle = value + np.nan_to_num(rows[shift_of(column)].to_numpy(float))
    sides = {"array": np.minimum(middle + margin, 1) - value, "arrayminus": value - np.maximum(middle - margin, 0)}
    look = {"symmetric": False, "color": "rgba(42,139,203,0.55)", "thickness": 1.2, "width": 0}
    return {name: points(side) for name, side in sides.items()} | look


def _frontier(sizes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the models that beat every smaller one."""
    order = np.lexsort((-scores, sizes))
    return order[scores[order] > np.maximum.accumulate(np.append(-1.0, scores[order][:-1]))]


def _some(positions: np.ndarray, most: int) -> np.ndarray:
    return positions[style.thinned(len(positions), most)]


def _published_behind(board: Snapshot, view: View) -> list[dict[str, Any]]:
    table = published(board.suite)
    kept = _plausible_published(board.suite) & table[view.plot].notna().to_numpy()
    # They stay behind a search, since they are what its rows are measured against.
    kept &= board.matching(View(source="published", size=view.size))[len(board.table(DEEP)) - len(table) :]
    models, sizes, scores = (
        table.index.to_numpy()[kept],
        table.parameters.to_numpy()[kept],
        table[view.plot].to_numpy()[kept],
    )

    def trace(name: str, at: np.ndarray) -> dict[str, Any]:
        return dots(
            name=name,
            x=sizes[at].tolist(),
            y=points(scores[at]),
            text=[style.as_text(model) for model in models[at]],
            customdata=[hub_page(model) or "" for model in models[at]],
            hovertemplate="%{text}: %{y:.1f}<extra></extra>",
        )

    # Every size keeps some of its models, although most are of one size.
    bands = np.digitize(np.log10(sizes), np.arange(7, 12, 0.15))
    some = [_some(np.flatnonzero(bands == band), MAX_PUBLISHED // 20) for band in np.unique(bands)]
    cloud = trace("Published", np.concatenate([np.empty(0, dtype=int), *some])) | {
        "marker": {"color": style.FAINT, "size": 5}
    }
    line = {"color": style.ORANGE, "width": 1.5, "shape": "hv"}
    look = {"mode": "lines+markers", "line": line, "marker": {"color": style.ORANGE, "size": 5}}
    return [cloud, trace("Best for its size", _frontier(sizes, scores)) | look] if len(sizes) else []


def _submitted(board: Snapshot, view: View, *needed: str) -> np.ndarray:
    table, positions = board.table(view.estimator), board.positions(view)
    known = np.logical_and.reduce([table[name].notna().to_numpy() for name in ("id", *needed)])
    return positions[known[positions]]


def _label(name: str, shown: int, every: int) -> str:
    return name if shown == every else f"{name} ({shown:,} of {every:,})"


def score_against_size(board: Snapshot, view: View) -> Figure:
    column, every = view.plot, _submitted(board, view, view.plot, "parameters")
    wanted = ["id", "model", "label", "parameters", column, margin_of(column), shift_of(column)]
    rows = board.table(view.estimator)[wanted].take(_some(every, MAX_SUBMITTED))
    name = _label("Submitted", len(rows), len(every))
    rows = rows[np.array(list(map(is_plausible, rows.model.tolist(), rows.parameters.tolist())), dtype=bool)]
    submitted = dots(
        name=name,
        x=rows.parameters.tolist(),
        y=points(rows[column]),
        error_y=_bars(rows, column),
        marker={"color": style.BLUE, "size": 9},
        text=_names(rows),
        customdata=[f"?model={key}" for key in rows.id.tolist()],
        hovertemplate="%{text}: %{y:.1f}<extra></extra>",
    )
    behind = _behind(board, view.plot, view.size)
    x = titled("Parameters") | {"type": "log", "tickvals": list(_SIZES.values()), "ticktext": list(_SIZES)}
    return figure(
        [*behind, submitted], HEIGHT, x, titled(f"{style.as_text(columns(board.suite)[column])} (%)"), **_LAYOUT
    )


_BEHIND: dict[tuple[Suite, str, str], list[dict[str, Any]]] = {}


def _behind(board: Snapshot, column: str, size: str = ANY) -> list[dict[str, Any]]:
    """Return the published models' traces. Submissions do not change them, so they are drawn once."""
    if (board.suite, column, size) not in _BEHIND:
        _BEHIND[board.suite, column, size] = _published_behind(board, View(plot=column, size=size))
    return _BEHIND[board.suite, column, size]


@lru_cache(256)
def _reference(suite: Suite, column: str) -> dict[str, Any]:
    chosen = [benchmark for benchmark in suite if column in (AVERAGE, benchmark.key)]
    runs = [
        (
            f"{style.as_text(reference['model'][at])}, {style.as_text(benchmark.title)}",
            reference["full"][at],
            reference["estimate"][at],
        )
        for benchmark in chosen
        if (reference := benchmark.reference)
        for at in style.thinned(len(reference["model"]), MAX_REFERENCE // len(chosen))
    ]
    return dots(
        name="Models left out of the fit",
        x=points([full for _, full, _ in runs]),
        y=points([estimate for *_, estimate in runs]),
        text=[name for name, *_ in runs],
        marker={"color": style.FAINT, "size": 5},
        hovertemplate="%{text}<br>full %{x:.1f}, estimated %{y:.1f}<extra></extra>",
    )


def estimate_against_full(board: Snapshot, view: View) -> Figure:
    """Draw estimates against full scores.

    For the average, each benchmark of a row is a point, since few rows have every full score. A deeper score is no
    estimate to check against a full one, which it may be, so the headline estimate stands in for it.
    """
    view = replace(view, estimator="value") if view.estimator == DEEP else view
    titles, table = columns(board.suite), board.table(view.estimator)
    keys = [key for key in board.suite.benchmarks if view.plot in (AVERAGE, key)]
    every = {key: _submitted(board, view, key, f"{key}_full") for key in keys}
    shown = {key: _some(with_full, MAX_SUBMITTED // len(keys)) for key, with_full in every.items() if len(with_full)}
    traces = [style.diagonal([0, 100]), *([_reference(board.suite, view.plot)] if view.estimator == "value" else [])]
    for number, (key, positions) in enumerate(shown.items()):
        rows = table[["id", "model", "label", key, f"{key}_full", margin_of(key), shift_of(key)]].take(positions)
        traces.append(
            dots(
                name=_label("Submitted", sum(map(len, shown.values())), sum(map(len, every.values()))),
                legendgroup="submitted",
                showlegend=number == 0,
                x=points(rows[f"{key}_full"]),
                y=points(rows[key]),
                error_y=_bars(rows, key),
                marker={"color": style.BLUE, "size": 8},
                text=[f"{name}, {style.as_text(titles[key])}" for name in _names(rows)],
                customdata=[f"?model={row_id}" for row_id in rows.id.tolist()],
                hovertemplate="%{text}<br>full %{x:.1f}, estimated %{y:.1f}<extra></extra>",
            )
        )
    of = "" if len(keys) > 1 else f" on {style.as_text(titles[keys[0]])}"
    return figure(traces, HEIGHT, style.score_axis(f"Full score{of} (%)"), style.score_axis("Estimate (%)"), **_LAYOUT)
