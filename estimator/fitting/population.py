"""Fit the mixture that says how published models' scores go together."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from estimator.fitting.organisations import maker_of, organisations_of
from estimator.parameters.curves import Array
from estimator.parameters.population import Population
from estimator.scoring.joint import RIGHT_OR_WRONG

COMPONENTS = 14
ROUNDS = 80
# No component is surer of a score than this. Merges of one model would otherwise make one that is a mere point.
FLOOR = 0.008
# Each component has a twin this much wider, with this share of its weight, for a model that is unusual in one score.
TAIL_SPREAD, TAIL_SHARE = 3.0, 0.1
# And this share of models is taken to be like none that was published, so that its own answers decide.
UNLIKE_ANY, UNLIKE_SPREAD = 0.01, 0.25
# These models check the finished calibration, so no prior and no final fit sees them.
CHECK_MODELS = r"(?i)(?:.*/)?(?:gpt2|distilgpt2|pythia-(?:70|160|410)m(?:-deduped)?|gpt-neo-125m)"


def is_check_model(models: Iterable[str]) -> NDArray[np.bool_]:
    return np.array([bool(re.fullmatch(CHECK_MODELS, model)) for model in models], dtype=bool)


def usable_scores(full_scores: pd.DataFrame, withheld: Path) -> pd.DataFrame:
    """Return the published scores without the check models, and without the organisations that the file names."""
    names = withheld.read_text(encoding="utf-8").split() if withheld.is_file() else []
    table = full_scores.assign(organisation=organisations_of(full_scores.model))
    table = table.assign(truthfulqa=table.truthfulqa.where(table.truthfulqa > 0))
    return table[~table.organisation.map(maker_of).isin(set(map(maker_of, names))) & ~is_check_model(table.model)]


def _completed(published: pd.DataFrame, keys: list[str], rng: np.random.Generator) -> tuple[list[str], Array]:
    """Return the columns and the scores, with an unknown mc1 drawn from what the other scores predict."""
    column = f"truthfulqa{RIGHT_OR_WRONG}"
    scores, other = published[keys].to_numpy(float), published[column].to_numpy(float).copy()
    design, known = np.column_stack([scores, np.ones(len(scores))]), other > 0
    predicted = design @ np.linalg.lstsq(design[known], other[known], rcond=None)[0]
    other[~known] = predicted[~known] + rng.choice((other - predicted)[known], (~known).sum())
    return [*keys, column], np.column_stack([scores, other])


def fit_population(published: pd.DataFrame, keys: list[str]) -> Population:
    """Fit a Gaussian mixture by EM, starting from bands of the average.

    A prolific organisation's models weigh less each.
    """
    published = published.dropna(subset=keys)
    columns, scores = _completed(published, keys, np.random.default_rng(0))
    weights = published.groupby("organisation").model.transform("size").to_numpy(float) ** -0.3
    average = scores.mean(axis=1)
    edges = (
        np.quantile(average, np.linspace(0, 1, COMPONENTS + 1))
        + np.linspace(average.min(), average.max(), COMPONENTS + 1)
    ) / 2
    shares = np.eye(COMPONENTS)[np.digitize(average, edges[1:-1])]
    for _ in range(ROUNDS):
        held = shares * weights[:, None] + 1e-9
        sizes = held.sum(axis=0)
        means = held.T @ scores / sizes[:, None]
        offsets = scores - means[:, None]
        covariances = (offsets * held.T[..., None]).transpose(0, 2, 1) @ offsets / sizes[:, None, None]
        covariances += FLOOR**2 * np.eye(len(columns))
        distances = (offsets @ np.linalg.inv(covariances) * offsets).sum(axis=2).T
        shares = softmax(np.log(sizes) - 0.5 * (distances + np.linalg.slogdet(covariances)[1]), axis=1)
    sizes *= (1 - UNLIKE_ANY) / sizes.sum()
    return Population(
        tuple(columns),
        np.concatenate([(1 - TAIL_SHARE) * sizes, TAIL_SHARE * sizes, [UNLIKE_ANY]]),
        np.vstack([means, means, np.full(len(columns), 0.5)]),
        np.concatenate([covariances, TAIL_SPREAD**2 * covariances, [UNLIKE_SPREAD**2 * np.eye(len(columns))]]),
        trust=np.ones(len(columns)),
        widening=np.ones(len(columns)),
    )
