"""Fit the pieces of the paper's three estimators."""

import numpy as np
from scipy.optimize import isotonic_regression, nnls
from scipy.special import softmax

from estimator.fitting.simulation import TrainingRuns
from estimator.parameters.curves import Array, ItemCurves, Polyline, sigmoid

ROUNDS = 60
# A positive floor keeps ability, and so the estimate of an incomplete run, rising with every answer.
MIN_DISCRIMINATION = 0.05
# Normal priors, as precisions: discrimination around 1, intercept around 0.
DISCRIMINATION_PRIOR = 4.0
INTERCEPT_PRIOR = 0.1
ANCHOR_PENALTY = 10.0
ABILITY_BANDS = 60


def fit_item_curves(scores: Array, rounds: int = ROUNDS) -> ItemCurves:
    """Fit the two-parameter logistic model by marginal maximum likelihood (EM), with standard normal abilities."""
    nodes = np.linspace(-6, 6, 61)
    answered = (~np.isnan(scores)).astype(float)
    right = np.nan_to_num(scores)
    share = (right.sum(axis=0) + 0.5) / (answered.sum(axis=0) + 1)
    slope, intercept = np.ones(len(share)), np.log(share / (1 - share))
    for _ in range(rounds):
        logits = np.outer(nodes, slope) + intercept
        posterior = softmax(right @ logits.T - answered @ np.logaddexp(0, logits).T - nodes**2 / 2, axis=1)
        tried, p = posterior.T @ answered, sigmoid(logits)
        residual, information = posterior.T @ right - tried * p, tried * p * (1 - p)
        by_slope = nodes @ residual - DISCRIMINATION_PRIOR * (slope - 1)
        by_intercept = residual.sum(axis=0) - INTERCEPT_PRIOR * intercept
        slope_information = nodes**2 @ information + DISCRIMINATION_PRIOR
        cross, intercept_information = nodes @ information, information.sum(axis=0) + INTERCEPT_PRIOR
        step = (by_slope - cross * by_intercept / intercept_information) / (
            slope_information - cross**2 / intercept_information
        )
        step = np.maximum(slope + np.clip(step, -0.5, 0.5), MIN_DISCRIMINATION) - slope
        slope, intercept = (
            slope + step,
            intercept + np.clip((by_intercept - cross * step) / intercept_information, -1, 1),
        )
    return ItemCurves(slope, -intercept / slope)


def fit_anchor_weights(scores: Array, full: Array) -> Array:
    """Fit non-negative item weights that sum to 1, by least squares with a pull towards equal weights."""
    items = scores.shape[1]
    pull, insistence = np.sqrt(ANCHOR_PENALTY), 1e3
    design = np.vstack([scores, pull * np.eye(items), np.full(items, insistence)])
    weights = nnls(design, np.concatenate([full, np.full(items, pull / items), [insistence]]))[0]
    return weights / weights.sum()


def fit_unseen_share(ability: Array, sample: TrainingRuns, seen: float) -> Polyline:
    """Fit the mean score on the unseen items as a rising function of ability."""
    unseen = (sample.full - seen * sample.scores.mean(axis=1)) / (1 - seen)
    _, bands = np.unique(np.round(np.arcsinh(ability) * ABILITY_BANDS / 8), return_inverse=True)
    weights = np.bincount(bands, sample.weights)
    x, y = (np.bincount(bands, sample.weights * column) / weights for column in (ability, unseen))
    return Polyline(x, np.clip(isotonic_regression(y, weights=weights).x, 0, 1))


def fit_blend(irt: Array, pirt: Array, sample: TrainingRuns) -> float:
    blends = np.linspace(0, 1, 101)
    errors = np.abs(np.outer(blends, irt) + np.outer(1 - blends, pirt) - sample.full) @ sample.weights
    return float(blends[errors.argmin()])
