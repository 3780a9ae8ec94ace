"""Figures of the calibration itself."""

import numpy as np

from estimator import Answers, Benchmark
from estimator.benchmarks import get_benchmark
from leaderboard.figures import style
from leaderboard.figures.style import Figure, dots, figure, points, score_axis


def estimate_against_truth(benchmark: str | Benchmark) -> Figure:
    runs = get_benchmark(benchmark).reference
    every = [*runs["full"], *runs["estimate"]]
    ends = points([min(every) - 0.02, max(every) + 0.02])
    models = dots(
        name="Reference models, left out of the fit",
        x=points(runs["full"]),
        y=points(runs["estimate"]),
        marker={"color": style.BLUE, "size": 6, "opacity": 0.6},
        text=[style.as_text(name) for name in runs["model"]],
        hovertemplate="%{text}<br>true %{x:.1f}, estimated %{y:.1f}<extra></extra>",
    )
    x, y = (score_axis(title) | {"range": ends} for title in ("True full score (%)", "Estimate (%)"))
    return figure([models, style.diagonal(ends)], 440, x, y, heading="Estimate against full score")


def response_curve(benchmark: str | Benchmark, position: int, answers: Answers | None = None) -> Figure | None:
    """Draw an item's chance of a right answer against ability. Return None for an item without calibration data."""
    predictor = get_benchmark(benchmark).model.predictor
    if np.isnan(predictor.share_right[position]):
        return None
    run_ability = predictor.items.ability(answers.scores[None]).tolist() if answers else []
    abilities = np.linspace(min([-4, *run_ability]) - 0.5, max([4, *run_ability]) + 0.5, 81)
    traces = [
        dots(
            name=f"Item {position}",
            x=abilities.round(2).tolist(),
            y=points(predictor.items.probabilities(abilities)[:, position]),
            mode="lines",
            line={"color": style.BLUE, "width": 3},
            hovertemplate="Ability %{x:.1f}: %{y:.0f}%<extra></extra>",
        )
    ]
    if run_ability:
        line = {"color": style.ORANGE, "dash": "dash"}
        traces.append(dots(name="This run’s ability", x=run_ability * 2, y=[0, 100], mode="lines", line=line))
    ability = style.titled("Ability (0 is the typical reference model)")
    chance = score_axis("Chance of a right answer (%)")
    return figure(traces, 300, ability, chance, heading=f"Who answers item {position} correctly", showlegend=True)
