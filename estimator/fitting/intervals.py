"""Learn the width of intervals from the errors on held-out runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import t as student_t

from estimator.fitting import priors
from estimator.fitting.bands import BANDS
from estimator.fitting.organisations import MIN_RUNS_FOR_QUANTILE, maker_of
from estimator.fitting.predictor import HeldOut, derived_results
from estimator.parameters.curves import Array, Polyline, ScoreCurve
from estimator.parameters.model import ESTIMATORS, Predictor, Scored, Uncertainty

LEVEL = 0.95
KNOTS = 25
# A knot's margin comes from the runs within this share of the calibrated range, and from at least this many.
WINDOW = 0.1
MIN_NEIGHBOURS = 120
# A few outliers do not make a range calibrated.
MAX_OUTLIERS = 10
RANGE_TOLERANCE = 0.01
MIN_MARGIN = 0.005
# One organisation's models err alike, so a few runs tell less of the errors' spread than their number says.
RUNS_PER_INDEPENDENT_RUN = 3
MIN_SHARED_MODELS = 100
FACTOR_KNOTS, FACTOR_BANDWIDTH = np.linspace(0, 1, 41), 0.05
FACTOR_STEP, MAX_FACTOR_STEPS = 0.02, 35
# A smaller band would only fit its one outlier. A band is widened once it is clearly short of 95%.
MIN_RUNS_IN_BAND, BAND_LEVEL = 30, 0.945


def conformal(errors: Array) -> float:
    """Return the conformal quantile: the size that a new error stays within with probability 95%."""
    return float(np.quantile(np.abs(errors), min(LEVEL * (1 + 1 / len(errors)), 1), method="higher"))


def _sampling_shape(values: Array) -> Array:
    shares = values.clip(0.1, 0.9)
    return np.sqrt(shares * (1 - shares))


def _margin_curve(values: Array, errors: Array, low: float, high: float) -> Polyline:
    count, knots = len(errors), np.linspace(low, high, KNOTS)
    if count < MIN_RUNS_FOR_QUANTILE:
        # Too few runs for a quantile: a normal error, whose spread varies with the score as sampling error does.
        spread = np.sqrt(np.mean((errors / _sampling_shape(values)) ** 2))
        reach = student_t.ppf((1 + LEVEL) / 2, count / RUNS_PER_INDEPENDENT_RUN) * spread
        return Polyline(knots, np.maximum(reach * _sampling_shape(knots), MIN_MARGIN))
    margins = []
    for knot in knots:
        distances = np.abs(values - knot)
        reach = max(WINDOW * (high - low), np.sort(distances)[min(MIN_NEIGHBOURS, count) - 1])
        margins.append(max(conformal(errors[distances <= reach]), MIN_MARGIN))
    return Polyline(knots, np.convolve(np.pad(margins, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid"))


def fit_uncertainty(held: HeldOut, rows: NDArray[np.bool_], fractional_margin: float) -> Uncertainty:
    """Fit the margins to the held-out errors of these rows, and find the range of scores that they cover."""
    full = np.sort(held.responses.full[rows])
    outliers = min(MAX_OUTLIERS, len(full) // MIN_RUNS_FOR_QUANTILE)
    low, high = float(full[outliers] - RANGE_TOLERANCE), float(full[-1 - outliers] + RANGE_TOLERANCE)
    values = held.values["value"][rows]
    margins = {name: _margin_curve(values, held.errors(name)[rows], low, high) for name in ESTIMATORS}
    # Steps that are fitted on few runs stay near the plain mean, which errs no more outside the range than inside.
    has_steps = isinstance(next(iter(held.predictors.values())).headline, ScoreCurve)
    return Uncertainty(
        margins, low, high, fractional_margin, widening=float(len(full) >= MIN_RUNS_FOR_QUANTILE or not has_steps)
    )


def with_published(
    uncertainty: Uncertainty, held: HeldOut, rows: NDArray[np.bool_], predictor: Predictor, published: pd.DataFrame
) -> Uncertainty:
    """Add what the joint estimate needs and, where published models go lower than the runs do, the prior."""
    responses = held.responses.select(rows)
    benchmark = responses.benchmark
    response = priors.fit_response((responses.full, held.values["value"][rows]), derived_results(responses, predictor))
    uncertainty = replace(uncertainty, signal=response.signal(), noise=response.noise())
    if uncertainty.low <= benchmark.chance:
        return uncertainty
    scores = published[benchmark.key].dropna().to_numpy(float)
    return replace(uncertainty, prior=priors.fit_prior(response, scores, benchmark.chance, uncertainty.low))


def band_factor(values: Array, full: Array, misses: Array, sources: NDArray[Any]) -> Polyline:
    """Widen the interval around each band's estimates, until the band is covered: as a whole, and in each source.

    `misses` has each run's error in units of its interval's reach on that side. The small errors of a large source
    would otherwise hide those of another.
    """
    factor, bands = np.ones(len(FACTOR_KNOTS)), np.digitize(full, BANDS[1:-1])
    in_bands = [bands == band for band in np.unique(bands)]
    groups = [*(rows & (sources == source) for source in np.unique(sources) for rows in in_bands), *in_bands]
    for rows in sorted((rows for rows in groups if rows.sum() >= MIN_RUNS_IN_BAND), key=np.count_nonzero):
        nearness = np.exp(-0.5 * ((FACTOR_KNOTS[:, None] - values[rows]) / FACTOR_BANDWIDTH) ** 2).sum(axis=1)
        for _ in range(MAX_FACTOR_STEPS):
            if np.mean(misses[rows] <= np.interp(values[rows], FACTOR_KNOTS, factor)) >= BAND_LEVEL:
                break
            factor *= 1 + FACTOR_STEP * nearness / nearness.max()
    return Polyline(FACTOR_KNOTS, factor)


def with_band_factors(uncertainty: Uncertainty, held: HeldOut, rows: NDArray[np.bool_]) -> Uncertainty:
    """Widen the intervals until they hold in every band of true scores.

    Margins are learned by the estimate, which is pulled towards where most runs lie. So they miss the rarer scores.
    """
    scored, full, factors = scored_by_fold(held, dict.fromkeys(held.predictors, uncertainty)), held.responses.full, {}
    for name, values in scored.values.items():
        errors = full - values
        misses = np.abs(errors) / (scored.margins[name] + np.sign(errors) * scored.shift(name))
        factors[name] = band_factor(values[rows], full[rows], misses[rows], held.responses.sources[rows])
    return replace(uncertainty, band_factors=factors)


def without_fold(published: pd.DataFrame, held: HeldOut, fold: int) -> pd.DataFrame:
    """Return the published scores without those of the fold's organisations."""
    makers = set(map(maker_of, held.responses.organisations[held.responses.folds == fold]))
    return published[~published.organisation.map(maker_of).isin(makers)]


def by_fold(held: HeldOut, fractional_margin: float, published: pd.DataFrame | None = None) -> dict[int, Uncertainty]:
    """Fit the margins and the prior once for each fold, leaving that fold out."""
    uncertainties = {}
    for fold, predictor in held.predictors.items():
        rows = held.responses.folds != fold
        uncertainties[fold] = fit_uncertainty(held, rows, fractional_margin)
        if published is not None:
            uncertainties[fold] = with_published(
                uncertainties[fold], held, rows, predictor, without_fold(published, held, fold)
            )
        uncertainties[fold] = with_band_factors(uncertainties[fold], held, rows)
    return uncertainties


def gathered(parts: Sequence[Scored], places: NDArray[np.intp]) -> Scored:
    """Join several results into one. `places` gives the row of each run of the parts, taken in order."""
    order = np.argsort(places)

    def joined(name: str) -> object:
        values = [getattr(part, name) for part in parts]
        if isinstance(values[0], dict):
            return {key: np.concatenate([entry[key] for entry in values])[order] for key in values[0]}
        return None if any(entry is None for entry in values) else np.concatenate(values)[order]

    parts = [replace(part, shifts={"value": part.shift("value")}) for part in parts]
    return Scored(**{name: joined(name) for name in vars(parts[0])})  # type: ignore[arg-type]


def scored_by_fold(held: HeldOut, uncertainties: Mapping[int, Uncertainty], scores: Array | None = None) -> Scored:
    """Score each run, or `scores` in its place, with the fit that left its fold out."""
    responses = held.responses
    scores, folds = responses.scores if scores is None else scores, responses.folds
    parts = [
        uncertainty.around(held.predictors[fold], scores[folds == fold], responses.benchmark)
        for fold, uncertainty in uncertainties.items()
    ]
    return gathered(parts, np.concatenate([np.flatnonzero(folds == fold) for fold in uncertainties]))


def mc2_margin(published: pd.DataFrame) -> float:
    """Return how far full mc2 scores deviate from what full mc1 predicts: a cautious stand-in for the error on mc2."""
    both = published[published.truthfulqa > 0].dropna(subset="truthfulqa_mc1")
    line = np.polyfit(both.truthfulqa_mc1, both.truthfulqa, 1)
    return conformal((both.truthfulqa - np.polyval(line, both.truthfulqa_mc1)).to_numpy())


def by_model(held: Mapping[str, HeldOut], columns: Mapping[str, NDArray[np.generic]]) -> pd.DataFrame:
    """Return a table with a column per benchmark, joined on the model's name."""
    series = {key: pd.Series(column, held[key].responses.models) for key, column in columns.items()}
    return pd.DataFrame({key: column[~column.index.duplicated()] for key, column in series.items()})


def fit_correlation(standardised: pd.DataFrame) -> Array:
    """Return the errors' uncentred correlations.

    A pair with too few models in common gets the largest that was measured.
    """
    keys = list(standardised.columns)
    matrix = np.full((len(keys), len(keys)), np.nan)
    for one, other in combinations(standardised.columns, 2):
        x, y = standardised[[one, other]].dropna().to_numpy(float).T
        if len(x) >= MIN_SHARED_MODELS:
            i, j = keys.index(one), keys.index(other)
            matrix[i, j] = matrix[j, i] = x @ y / np.sqrt((x @ x) * (y @ y))
    matrix = np.nan_to_num(matrix, nan=np.nanmax(matrix, initial=0.0))
    np.fill_diagonal(matrix, 1.0)
    return np.maximum(matrix, 0.0)
