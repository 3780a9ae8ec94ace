"""Fit all five estimators of one benchmark, and predict runs that a fit has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks import ITEMS
from estimator.parameters.curves import Array, ItemCurves
from estimator.fitting import irt
from estimator.fitting.headline import fit_headline
from estimator.fitting.responses import Responses
from estimator.fitting.simulation import augment
from estimator.benchmarks.items import items
from estimator.parameters.model import ESTIMATORS, Predictor


def _placement(responses: Responses, known: NDArray[np.intp]) -> Array:
    """A matrix that takes parameters of the items with data to all 100 positions.

    An item without data gets zero. A repeated item's two positions share their mean, so it cannot matter which of
    its two rows is which.
    """
    questions = np.array([f"{item.question}{item.choices}" for item in items(responses.benchmark.key)])
    same = (questions[known][:, None] == questions) & np.isin(np.arange(ITEMS), known)
    return same / same.sum(axis=1, keepdims=True)


def fit_predictor(responses: Responses) -> Predictor:
    benchmark = responses.benchmark
    has_data = ~np.isnan(responses.scores).all(axis=0)
    place = _placement(responses, np.flatnonzero(has_data))
    observed = responses.scores[:, has_data]
    curves = irt.fit_item_curves(observed)
    scores = np.where(np.isnan(observed), curves.probabilities(curves.ability(observed)), observed)
    sample = augment(scores, responses.full, benchmark)

    seen = ITEMS / benchmark.size
    ability = curves.ability(sample.scores)
    anchors = irt.fit_anchor_weights(scores, responses.full)
    unseen = irt.fit_unseen_share(ability, sample, seen)
    pirt = seen * sample.scores.mean(axis=1) + (1 - seen) * unseen(ability)
    headline = fit_headline(sample)
    return Predictor(
        items=ItemCurves(curves.discrimination @ place, curves.difficulty @ place),
        share_right=np.where(has_data, np.nanmean(observed, axis=0) @ place, np.nan),
        anchor_weights=anchors @ place,
        unseen_share=unseen,
        blend=irt.fit_blend(sample.scores @ anchors, pirt, sample),
        headline=replace(headline, weights=headline.weights @ place),
    )


@dataclass(frozen=True)
class HeldOut:
    """Each run as estimated by a fit that left its fold out."""

    responses: Responses
    predictors: dict[int, Predictor]
    values: dict[str, Array]

    def errors(self, estimator: str = "value") -> Array:
        return self.values[estimator] - self.responses.full


def hold_out(responses: Responses, on_fit: Callable[[], object]) -> HeldOut:
    folds = responses.folds
    values = {name: np.empty(len(responses)) for name in ESTIMATORS}
    predictors = {}
    for fold in np.unique(folds).tolist():
        predictors[fold] = fit_predictor(responses.select(folds != fold))
        for name, column in predictors[fold].predict(responses.scores[folds == fold], responses.benchmark).items():
            values[name][folds == fold] = column
        on_fit()
    return HeldOut(responses, predictors, values)
