"""Measure the estimators, their intervals and the warnings on held-out runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.scoring import personfit
from estimator.parameters.curves import Array
from estimator.scoring.estimates import mean_margin
from estimator.fitting import intervals
from estimator.fitting.predictor import HeldOut, fit_predictor, hold_out
from estimator.fitting.responses import THIN
from estimator.parameters.model import ESTIMATORS, Scored

BANDS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 1.0)
Figures = dict[str, Any]


def _figures(values: Array, margins: Array, full: Array) -> Figures:
    errors = values - full
    return {
        "error": np.abs(errors).mean(),
        "bias": errors.mean(),
        "coverage": (np.abs(errors) <= margins).mean(),
        "width": (np.minimum(values + margins, 1) - np.maximum(values - margins, 0)).mean(),
    }


def _group(label: str, scored: Scored, full: Array, rows: NDArray[np.bool_]) -> Figures:
    by_estimator = {
        name: _figures(scored.values[name][rows], scored.margins[name][rows], full[rows]) for name in ESTIMATORS
    }
    return {"rows": label, "runs": int(rows.sum()), **by_estimator}


def _pair_coverage(held: HeldOut, scored: Scored) -> Figures:
    """Each pair is checked against widths learned without either run's fold."""
    pairs = intervals.draw_pairs(held, scored)
    covered = np.empty(len(pairs.ratio), dtype=bool)
    for folds in np.unique(pairs.folds, axis=0):
        pairing = intervals.fit_pairing(pairs.select(np.logical_not(np.isin(pairs.folds, folds).any(axis=1))))
        tested = (pairs.folds == folds).all(axis=1)
        covered[tested] = pairs.ratio[tested] <= pairing(pairs.disagreement[tested])
    kinds = {"across": covered[~pairs.related], "within": covered[pairs.related]}
    return {kind: {"pairs": len(hits), "coverage": hits.mean()} for kind, hits in kinds.items() if len(hits)}


def _warning_rates(held: HeldOut, misfit_limit: float) -> Figures:
    responses, rng = held.responses, np.random.default_rng(0)
    by_fold = []
    for fold, predictor in held.predictors.items():
        scores = responses.scores[responses.folds == fold]
        real, shuffled, interleaved = (
            personfit.assess(rows, predictor, responses.benchmark)
            for rows in (scores, rng.permuted(scores, axis=1), scores[:, personfit.written_order(8)])
        )
        by_fold.append(
            {
                "order_real": real.warnings(misfit_limit)["order"],
                "order_shuffled": shuffled.warnings(misfit_limit)["order"],
                "interleave_found": interleaved.interleave == 8,
                "unusual_real": real.warnings(misfit_limit)["unusual"],
            }
        )
    return {name: np.concatenate([flags[name] for flags in by_fold]).mean() for name in by_fold[0]}


def measure(held: HeldOut, scored: Scored, misfit_limit: float) -> Figures:
    full, sources = held.responses.full, held.responses.sources
    by_source = {source: sources == source for source in np.unique(sources).tolist()}
    if len(full) < THIN:
        by_source = {"all, leave-one-out": np.ones(len(full), dtype=bool)}
    bands = np.digitize(full, BANDS[1:-1])
    return {
        "sources": [_group(label, scored, full, rows) for label, rows in by_source.items()],
        "bands": [
            _group(f"{100 * BANDS[band]:.0f}-{100 * BANDS[band + 1]:.0f}", scored, full, bands == band)
            for band in np.unique(bands)
        ],
        "pairs": _pair_coverage(held, scored),
        "warnings": _warning_rates(held, misfit_limit),
    }


def measure_average(held: Mapping[str, HeldOut], scored: Mapping[str, Scored], correlation: Array) -> Figures | None:
    """The interval of the mean over the benchmarks that have enough runs, on the models that have them all."""
    keys = [key for key in held if len(held[key].responses) >= THIN]
    errors = intervals.by_model(held, {key: held[key].errors() for key in keys}).dropna()
    if len(keys) < 2 or len(errors) < THIN:
        return None
    margins = intervals.by_model(held, {key: scored[key].margins["value"] for key in keys}).loc[errors.index]
    beyond = intervals.by_model(held, {key: scored[key].extrapolated for key in keys}).loc[errors.index]
    margin = mean_margin(keys, margins.to_numpy(float), beyond.to_numpy(bool), correlation)
    error = np.abs(errors.to_numpy(float).mean(axis=1))
    return {
        "benchmarks": keys,
        "runs": len(errors),
        "error": error.mean(),
        "coverage": (error <= margin).mean(),
        "width": 2 * margin.mean(),
    }


def measure_extrapolation(held: HeldOut, cut: float) -> Figures | None:
    """Hide every run below `cut` from the fit and from the intervals, then estimate those runs."""
    responses = held.responses
    weak, strong = responses.select(responses.full < cut), responses.select(responses.full >= cut)
    if len(weak) < 20 or len(strong) < THIN:
        return None
    uncertainty = intervals.fit_uncertainty(hold_out(strong, lambda: None), np.ones(len(strong), dtype=bool), 0.0)
    scored = uncertainty.around(fit_predictor(strong), weak.scores, responses.benchmark)
    return {"cut": cut, "runs": len(weak), **_figures(scored.values["value"], scored.margins["value"], weak.full)}
