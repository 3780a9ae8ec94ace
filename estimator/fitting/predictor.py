"""Fit all five estimators of one benchmark, and predict runs that a fit has not seen."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from estimator.fitting import irt
from estimator.fitting.headline import fit_headline
from estimator.fitting.responses import Responses
from estimator.fitting.simulation import TrainingRuns, augment, weak_runs
from estimator.parameters.curves import Array, ItemCurves, ScoreCurve, TwoLines
from estimator.parameters.model import ESTIMATORS, Predictor


def _placement(responses: Responses, known: NDArray[np.intp]) -> Array:
    """Return a matrix that maps the parameters of the items with data to all positions.

    An item without data gets zero. A repeated item's two positions share their mean, so it cannot matter which of
    its two rows is which.
    """
    questions = np.array([f"{item.question}{item.choices}" for item in responses.benchmark.items])
    same = (questions[known][:, None] == questions) & np.isin(np.arange(len(questions)), known)
    return same / same.sum(axis=1, keepdims=True)


def at_all_positions(fitted: Predictor, place: Array) -> Predictor:
    """Return a fit on the items with data as one on all items. `place` has a row for each of the former."""
    curves, headline = fitted.items, fitted.headline
    if isinstance(headline, TwoLines):
        within, beyond = (replace(line, weights=line.weights @ place) for line in (headline.within, headline.beyond))
        headline = replace(headline, within=within, beyond=beyond)
    else:
        headline = replace(headline, weights=headline.weights @ place)
    return replace(
        fitted,
        items=ItemCurves(curves.discrimination @ place, curves.difficulty @ place),
        share_right=np.where(place.any(axis=0), fitted.share_right @ place, np.nan),
        anchor_weights=fitted.anchor_weights @ place,
        headline=headline,
    )


def with_papers_estimators(
    observed: Array, curves: ItemCurves, full: Array, sample: TrainingRuns, size: int, headline: ScoreCurve | TwoLines
) -> Predictor:
    """Fit IRT, p-IRT and gp-IRT, and return them with `headline`.

    `sample` starts with the real runs, their gaps filled.
    """
    seen, ability = observed.shape[1] / max(size, observed.shape[1] + 1), curves.ability(sample.scores)
    anchors = irt.fit_anchor_weights(sample.scores[: len(full)], full)
    unseen = irt.fit_unseen_share(ability, sample, seen)
    pirt = seen * sample.scores.mean(axis=1) + (1 - seen) * unseen(ability)
    blend = irt.fit_blend(sample.scores @ anchors, pirt, sample)
    return Predictor(curves, np.nanmean(observed, axis=0), anchors, unseen, blend, headline)


def fit_predictor(responses: Responses) -> Predictor:
    """Fit every estimator, with a sum of logistic steps as the headline estimate."""
    benchmark = responses.benchmark
    has_data = ~np.isnan(responses.scores).all(axis=0)
    place = _placement(responses, np.flatnonzero(has_data))
    observed = responses.scores[:, has_data]
    curves = irt.fit_item_curves(observed)
    scores = np.where(np.isnan(observed), curves.probabilities(curves.ability(observed)), observed)
    sample = augment(
        scores, responses.full, benchmark, responses.counts and responses.counts.select(np.asarray(has_data))
    )
    headline = fit_headline(sample)
    fitted = with_papers_estimators(observed, curves, responses.full, sample, benchmark.size, headline)
    return at_all_positions(fitted, place)


def derived_results(responses: Responses, predictor: Predictor) -> tuple[Array, Array]:
    """Return the true scores of synthetic weak runs, and the headline curve's results for them."""
    runs = weak_runs(predictor.fill(responses.scores)[1], responses.full, responses.benchmark, responses.counts)
    return runs.full, predictor.headline(runs.scores)


@dataclass(frozen=True)
class HeldOut:
    """Each run as estimated by a fit that left its fold out."""

    responses: Responses
    predictors: dict[int, Predictor]
    values: dict[str, Array]

    def errors(self, estimator: str = "value") -> Array:
        return self.values[estimator] - self.responses.full


def held_out_under(predictors: dict[int, Predictor], responses: Responses) -> HeldOut:
    """Estimate each run with its fold's predictor."""
    values = {name: np.empty(len(responses)) for name in ESTIMATORS}
    for fold, predictor in predictors.items():
        rows = responses.folds == fold
        for name, column in predictor.predict(responses.scores[rows], responses.benchmark).items():
            values[name][rows] = column
    return HeldOut(responses, predictors, values)


def hold_out(responses: Responses) -> HeldOut:
    """Estimate each run with a fit that leaves its fold out."""
    folds = responses.folds
    return held_out_under(
        {fold: fit_predictor(responses.select(folds != fold)) for fold in np.unique(folds).tolist()}, responses
    )
