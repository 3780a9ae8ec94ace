"""Measure the estimators, their intervals, the gate and the warnings on held-out runs."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator.benchmarks import Suite
from estimator.deeper.verdict import outcome_of
from estimator.fitting import intervals, pairs
from estimator.fitting.bands import BANDS, CHANGES, FALSE_PASS_TOLERANCES, FLIP_BANDS, JUST_PAST, NEAR_COPIES
from estimator.fitting.organisations import MIN_RUNS_FOR_QUANTILE
from estimator.fitting.predictor import fit_predictor, hold_out
from estimator.fitting.validation import Validation
from estimator.parameters.curves import Array
from estimator.parameters.model import Scored
from estimator.scoring import personfit
from estimator.scoring.differences import TINY_PASS_TESTS, widening

MISSING_SHARE = 0.08
TOLERANCES = (0.02, 0.05)
Figures = dict[str, Any]


def rounded(figures: Figures) -> Figures:
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 5))


def figures_of(scored: Scored, estimator: str, full: Array, rows: Any = slice(None)) -> Figures:
    values, margins, full = scored.values[estimator][rows], scored.margins[estimator][rows], full[rows]
    middles = values + scored.shift(estimator)[rows]
    return {
        "error": np.abs(values - full).mean(),
        "bias": (values - full).mean(),
        "coverage": (np.abs(middles - full) <= margins).mean(),
        "width": (np.minimum(middles + margins, 1) - np.maximum(middles - margins, 0)).mean(),
    }


def group(label: str, scored: Scored, full: Array, rows: NDArray[np.bool_]) -> Figures:
    return {"rows": label, "runs": int(rows.sum())} | {
        name: figures_of(scored, name, full, rows) for name in scored.values
    }


def by_band(scored: Scored, full: Array, rows: Any = True) -> list[Figures]:
    bands = np.where(rows, np.digitize(full, BANDS[1:-1]), -1)
    return [
        group(f"{100 * BANDS[band]:.0f}-{100 * BANDS[band + 1]:.0f}", scored, full, bands == band)
        for band in np.unique(bands[bands >= 0])
    ]


def _outcomes(middles: Array, margins: Array, tolerance: float) -> Any:
    bounds = zip((middles - widening(TINY_PASS_TESTS) * margins).tolist(), (middles + margins).tolist(), strict=True)
    return np.array([outcome_of(low, high, tolerance) for low, high in bounds])


def _gate(run_pairs: pairs.Pairs, middles: Array, margins: Array) -> list[Figures]:
    """Count the gate's outcomes at each true change. Each pair counts in both directions."""
    values, true = (np.concatenate([column, -column]) for column in (middles, run_pairs.true))
    is_near, rows = np.tile(run_pairs.disagreement <= NEAR_COPIES, 2), []
    for tolerance in TOLERANCES:
        judged, changes = (
            _outcomes(values, np.tile(margins, 2), tolerance),
            np.digitize(true / tolerance, CHANGES[1:-1]),
        )
        for change in np.unique(changes).tolist():
            for kind, in_cell in (("all", changes == change), ("near-copies", (changes == change) & is_near)):
                counts = {name: int((judged[in_cell] == name).sum()) for name in ("within", "undecided", "worse")}
                rows.append({"tolerance": tolerance, "change": change, "kind": kind, **counts})
    return rows


def _false_passes(run_pairs: pairs.Pairs, middles: Array, margins: Array, full: Array) -> list[Figures]:
    """Count the drops just past each tolerance, and those that pass: by baseline score, and by answers flipped."""
    is_drop = run_pairs.true < 0  # the stronger run of each pair is its baseline
    drops, middles = np.abs(run_pairs.true), np.where(is_drop, middles, -middles)
    groupings = {
        "score": (BANDS, np.digitize(full[run_pairs.rows].max(axis=1), BANDS[1:-1])),
        "flipped": (FLIP_BANDS, np.digitize(run_pairs.disagreement.round(9), FLIP_BANDS[1:-1], right=True)),
    }
    rows = []
    for tolerance in FALSE_PASS_TOLERANCES:
        is_just_past = (drops > tolerance) & (drops <= tolerance + JUST_PAST)
        passed = _outcomes(middles, margins, tolerance) == "within"
        for name, (edges, bands) in groupings.items():
            for band in np.unique(bands[is_just_past]).tolist():
                cell = is_just_past & (bands == band)
                counts = {"pairs": int(cell.sum()), "passed": int(passed[cell].sum())}
                rows.append({"tolerance": tolerance, "by": name, "from": edges[band], "to": edges[band + 1], **counts})
    return rows


def _pairs(validation: Validation) -> Figures:
    run_pairs = validation.pairs
    middles, margins = pairs.held_out_differences(run_pairs)
    covered = np.abs(middles - run_pairs.true) <= margins
    kinds = {"across": covered[~run_pairs.related], "within": covered[run_pairs.related]}
    coverage = {kind: {"pairs": len(hits), "coverage": hits.mean()} for kind, hits in kinds.items() if len(hits)}
    false_passes = _false_passes(run_pairs, middles, margins, validation.held.responses.full)
    return {"pairs": coverage, "gate": _gate(run_pairs, middles, margins), "false_passes": false_passes}


def _warning_rates(validation: Validation) -> Figures:
    responses, rng, limit = validation.held.responses, np.random.default_rng(0), validation.misfit_limit
    by_fold = []
    for fold, predictor in validation.held.predictors.items():
        scores = responses.scores[responses.folds == fold]
        real, shuffled, interleaved = (
            personfit.assess(rows, predictor, responses.benchmark)
            for rows in (scores, rng.permuted(scores, axis=1), scores[:, personfit.written_order(8, scores.shape[1])])
        )
        by_fold.append(
            {
                "order_real": real.warnings(limit)["order"],
                "order_shuffled": shuffled.warnings(limit)["order"],
                "interleave_found": interleaved.interleave == 8,
                "unusual_real": real.warnings(limit)["unusual"],
            }
        )
    return {name: np.concatenate([flags[name] for flags in by_fold]).mean() for name in by_fold[0]}


def _with_missing(validation: Validation) -> Figures:
    responses, rng = validation.held.responses, np.random.default_rng(0)
    count = round(MISSING_SHARE * responses.scores.shape[1])
    scores = np.where(rng.random(responses.scores.shape).argsort(axis=1) < count, np.nan, responses.scores)
    scored = intervals.scored_by_fold(validation.held, validation.uncertainties, scores)
    weakest = responses.full <= np.quantile(responses.full, 0.2)
    figures = {
        "all": figures_of(scored, "value", responses.full),
        "weakest": figures_of(scored, "value", responses.full, weakest),
    }
    return {"items": count, **figures}


def measure(validation: Validation) -> Figures:
    """Return every accuracy figure of one benchmark, from its held-out estimates."""
    full, sources, scored = validation.held.responses.full, validation.held.responses.sources, validation.scored
    by_source = {source: sources == source for source in np.unique(sources).tolist()}
    if len(full) < MIN_RUNS_FOR_QUANTILE:
        by_source = {"all": np.ones(len(full), dtype=bool)}
    return {
        "organisations": len(set(validation.held.responses.organisations)),
        "sources": [group(label, scored, full, rows) for label, rows in by_source.items()],
        "bands": by_band(scored, full),
        "missing": _with_missing(validation),
        "warnings": _warning_rates(validation),
        **_pairs(validation),
    }


def measure_average(validations: Mapping[str, Validation], suite: Suite) -> Figures | None:
    """Measure the average's interval, over the benchmarks that have enough runs and the models that have them all."""
    held = {
        key: validation.held
        for key, validation in validations.items()
        if len(validation.held.responses) >= MIN_RUNS_FOR_QUANTILE
    }

    def table(columns: Mapping[str, Any]) -> pd.DataFrame:
        return intervals.by_model(held, {key: columns[key] for key in held}).dropna()

    scored = {key: validations[key].scored for key in held}
    errors = table({key: estimates.values["value"] - held[key].responses.full for key, estimates in scored.items()})
    if len(held) < 2 or len(errors) < MIN_RUNS_FOR_QUANTILE:
        return None
    margin, shift = suite.mean_interval(
        list(held),
        table({key: estimates.margins["value"] for key, estimates in scored.items()}).to_numpy(float),
        table({key: estimates.shift("value") for key, estimates in scored.items()}).to_numpy(float),
        table({key: estimates.extrapolated for key, estimates in scored.items()}).to_numpy(bool),
    )
    error = errors.to_numpy(float).mean(axis=1)
    return {
        "benchmarks": list(held),
        "runs": len(errors),
        "error": np.abs(error).mean(),
        "coverage": (np.abs(error + shift) <= margin).mean(),
        "width": 2 * margin.mean(),
    }


def measure_extrapolation(validation: Validation, cut: float, published: pd.DataFrame) -> Figures | None:
    """Hide every run below `cut` from the fit, and those models from the prior, then estimate those runs."""
    responses = validation.held.responses
    weak, strong = responses.select(responses.full < cut), responses.select(responses.full >= cut)
    if len(weak) < 20 or len(strong) < MIN_RUNS_FOR_QUANTILE:
        return None
    held, every, predictor = hold_out(strong), np.ones(len(strong), dtype=bool), fit_predictor(strong)
    others = published[~published.model.isin(weak.models)]
    uncertainty = intervals.with_published(intervals.fit_uncertainty(held, every, 0.0), held, every, predictor, others)
    scored = intervals.with_band_factors(uncertainty, held, every).around(predictor, weak.scores, responses.benchmark)
    return {"cut": cut, "runs": len(weak), **figures_of(scored, "value", weak.full)}
