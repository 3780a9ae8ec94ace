"""Make a highlighted dot win the pointer. Plotly gives it to the nearest dot, even to one that lies underneath."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Trace = dict[str, Any]
# The plotting area on a phone, where dots lie closest together.
_WIDTH_PIXELS, _HEIGHT_PIXELS = 290, 190
# A dot this near to a higher one could take the pointer from that one's edge.
_CLEARANCE_PIXELS = 11
_PER_DOT = ("x", "y", "text", "customdata", "array", "arrayminus")


def _pixels(trace: Trace, x_axis: dict[str, Any], y_axis: dict[str, Any]) -> np.ndarray:
    """Return the dots' places in pixels as complex numbers, so that `abs` of a difference is a distance."""
    x, y = np.array(trace["x"], dtype=float), np.array(trace["y"], dtype=float)
    x = np.log10(x) if x_axis.get("type") == "log" else x
    return x * _WIDTH_PIXELS / np.ptp(x_axis["range"]) + 1j * y * _HEIGHT_PIXELS / np.ptp(y_axis["range"])


def only_dots(trace: Trace, is_kept: np.ndarray) -> Trace:
    """Return the trace with just these dots, and their error bars."""
    kept = np.flatnonzero(is_kept).tolist()
    bars = {name: only_dots(trace[name], is_kept) for name in ("error_x", "error_y") if name in trace}
    return trace | bars | {name: [trace[name][at] for at in kept] for name in _PER_DOT if name in trace}


def split_background(
    background: Trace, highlighted: Sequence[Trace], x_axis: dict[str, Any], y_axis: dict[str, Any]
) -> list[Trace]:
    """Split the background into the dots that answer the pointer, and those that are too near a highlighted one.

    Both axes must have a fixed range.
    """
    above = np.concatenate([np.empty(0), *(_pixels(trace, x_axis, y_axis) for trace in highlighted)])
    distances = np.abs(np.subtract.outer(_pixels(background, x_axis, y_axis), np.unique(above.round())))
    is_covered = (distances < _CLEARANCE_PIXELS).any(axis=1)
    if not is_covered.any():
        return [background] if background["x"] else []
    background = background | {"legendgroup": background["name"]}
    silent = {name: value for name, value in background.items() if name not in ("text", "customdata", "hovertemplate")}
    silent = only_dots(silent, is_covered) | {"hoverinfo": "skip"}
    return [silent] if is_covered.all() else [silent | {"showlegend": False}, only_dots(background, ~is_covered)]
