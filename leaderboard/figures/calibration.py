"""Figures of the calibration itself."""

from functools import cache

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from estimator import Answers
from estimator.benchmarks.calibration import embedded
from estimator.resources import DATA
from leaderboard.figures import style
from leaderboard.figures.style import figure, points, score_axis


@cache
def _reference() -> pd.DataFrame:
    return pd.read_csv(DATA / "reference.csv")


def estimate_against_truth(benchmark: str) -> go.Figure:
    runs = _reference()[_reference().benchmark == benchmark]
    ends = points([min(runs.full.min(), runs.estimate.min()) - 0.02, max(runs.full.max(), runs.estimate.max()) + 0.02])
    exact = go.Scatter(
        name="No error", x=ends, y=ends, mode="lines", line={"color": style.GREY, "dash": "dash", "width": 1}
    )
    models = go.Scatter(
        name="Reference models, left out of the fit",
        x=points(runs.full),
        y=points(runs.estimate),
        mode="markers",
        marker={"color": style.BLUE, "size": 6, "opacity": 0.6},
        text=[style.as_text(name) for name in runs.model],
        hovertemplate="%{text}<br>true %{x:.1f}, estimated %{y:.1f}<extra></extra>",
    )
    x, y = (score_axis(title) | {"range": ends} for title in ("True full score (%)", "Estimate (%)"))
    return figure([models, exact], 440, x, y)


def response_curve(benchmark: str, position: int, answers: Answers | None = None) -> go.Figure | None:
    """None for an item without calibration data."""
    predictor = embedded().benchmarks[benchmark].predictor
    if np.isnan(predictor.share_right[position]):
        return None
    own = predictor.items.ability(answers.scores[None]).tolist() if answers else []
    abilities = np.linspace(min([-4, *own]) - 0.5, max([4, *own]) + 0.5, 81)
    traces = [
        go.Scatter(
            name=f"Item {position}",
            x=abilities.round(2).tolist(),
            y=points(predictor.items.probabilities(abilities)[:, position]),
            mode="lines",
            line={"color": style.BLUE, "width": 3},
            hovertemplate="Ability %{x:.1f}: %{y:.0f}%<extra></extra>",
        )
    ]
    if own:
        line = {"color": style.ORANGE, "dash": "dash"}
        traces.append(go.Scatter(name="This run’s ability", x=own * 2, y=[0, 100], mode="lines", line=line))
    ability = {"title": {"text": "Ability (0 is the typical reference model)", "standoff": 8}}
    return figure(traces, 300, ability, score_axis("Chance of a right answer (%)"), showlegend=True)
