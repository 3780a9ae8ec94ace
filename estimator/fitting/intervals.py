"""Learn the width of intervals from the errors on held-out runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from estimator.benchmarks import BENCHMARKS
from estimator.parameters.curves import Array, Polyline
from estimator.scoring.differences import disagreement
from estimator.fitting.predictor import HeldOut
from estimator.fitting.responses import THIN
from estimator.parameters.model import ESTIMATORS, Scored, Uncertainty

LEVEL = 0.95
KNOTS = 25
# A knot's margin comes from the runs within this share of the calibrated range, and from at least this many.
WINDOW = 0.1
MIN_NEIGHBOURS = 120
# A few stray runs do not make a range calibrated.
STRAYS = 10
RANGE_TOLERANCE = 0.01
PAIRS_PER_KIND = 30_000
PAIR_BANDS = np.array([0, 0.005, 0.025, 0.05, 0.08, 0.12, 0.16, 0.2, 0.25, 0.3, 0.4, 0.5, 1.01])
MIN_PAIRS = 100
# Two runs that agree on all 100 items are taken to differ on this share of the others.
IDENTICAL_RUNS_DIFFER = 0.03
MIN_SHARED_MODELS = 100


def _conformal(errors: Array) -> float:
    """The size that a new error stays within with probability 95%."""
    return float(np.quantile(np.abs(errors), min(LEVEL * (1 + 1 / len(errors)), 1), method="higher"))


def _margin_curve(values: Array, errors: Array, low: float, high: float) -> Polyline:
    count = len(errors)
    if count < THIN:
        # Too few runs for a quantile: Student's t, on the upper 90% confidence bound of the error's spread.
        spread = np.sqrt((errors**2).sum() / stats.chi2.ppf(0.1, count))
        return Polyline(np.array([low, high]), np.full(2, stats.t.ppf(0.5 + LEVEL / 2, count) * spread))
    knots = np.linspace(low, high, KNOTS)
    margins = []
    for knot in knots:
        distances = np.abs(values - knot)
        reach = max(WINDOW * (high - low), np.sort(distances)[min(MIN_NEIGHBOURS, count) - 1])
        margins.append(_conformal(errors[distances <= reach]))
    return Polyline(knots, np.convolve(np.pad(margins, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid"))


def fit_uncertainty(held: HeldOut, rows: NDArray[np.bool_], fractional_margin: float) -> Uncertainty:
    full = np.sort(held.responses.full[rows])
    strays = min(STRAYS, len(full) // THIN)
    low, high = float(full[strays] - RANGE_TOLERANCE), float(full[-1 - strays] + RANGE_TOLERANCE)
    values = held.values["value"][rows]
    margins = {name: _margin_curve(values, held.errors(name)[rows], low, high) for name in ESTIMATORS}
    return Uncertainty(margins, low, high, fractional_margin)


def held_out_intervals(held: HeldOut, fractional_margin: float) -> Scored:
    """Each run's intervals, with widths learned from the other folds only."""
    responses, folds = held.responses, held.responses.folds
    margins = {name: np.empty(len(responses)) for name in ESTIMATORS}
    extrapolated = np.empty(len(responses), dtype=bool)
    for fold, predictor in held.predictors.items():
        uncertainty = fit_uncertainty(held, folds != fold, fractional_margin)
        scored = uncertainty.around(predictor, responses.scores[folds == fold], responses.benchmark)
        extrapolated[folds == fold] = scored.extrapolated
        for name in ESTIMATORS:
            margins[name][folds == fold] = scored.margins[name]
    return Scored(held.values, margins, extrapolated)


def mc2_margin(published: pd.DataFrame) -> float:
    """How far full mc2 scores stray from what full mc1 predicts: a cautious stand-in for the unmeasured mc2 error."""
    both = published[published.truthfulqa > 0].dropna(subset="truthfulqa_mc1")
    line = np.polyfit(both.truthfulqa_mc1, both.truthfulqa, 1)
    return _conformal((both.truthfulqa - np.polyval(line, both.truthfulqa_mc1)).to_numpy())


@dataclass(frozen=True)
class Pairs:
    disagreement: Array
    ratio: Array
    """The error of the difference, as a share of the unpaired margin."""
    related: NDArray[np.bool_]
    """Whether both runs come from one organisation."""
    folds: NDArray[np.int64]
    """The two runs' folds, a pair to a row."""

    def select(self, rows: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.disagreement[rows], self.ratio[rows], self.related[rows], self.folds[rows])


def draw_pairs(held: HeldOut, scored: Scored) -> Pairs:
    """Pairs of runs, from within organisations and from across them. Both runs are estimated by the same fit."""
    responses = held.responses
    folds = responses.folds if len(responses) >= THIN else np.zeros(len(responses))
    within_folds = []
    for fold in np.unique(folds):
        members = np.flatnonzero(folds == fold)
        within_folds.append(members[np.array(np.triu_indices(len(members), 1))])
    first, second = np.hstack(within_folds)
    organisations = np.unique(responses.organisations, return_inverse=True)[1]
    related = organisations[first] == organisations[second]
    rng = np.random.default_rng(0)
    chosen = np.concatenate([rng.permutation(np.flatnonzero(kind))[:PAIRS_PER_KIND] for kind in (related, ~related)])
    first, second = first[chosen], second[chosen]
    errors, margins = held.errors(), scored.margins["value"]
    return Pairs(
        disagreement(responses.scores[first], responses.scores[second]),
        np.abs(errors[first] - errors[second]) / np.hypot(margins[first], margins[second]),
        related[chosen],
        responses.folds[np.column_stack([first, second])],
    )


def fit_pairing(pairs: Pairs) -> Polyline:
    bands = np.digitize(pairs.disagreement, PAIR_BANDS)
    filled = [bands == band for band in np.unique(bands) if (bands == band).sum() >= MIN_PAIRS]
    if len(filled) < 3:
        # Too few pairs to learn a shape: assume that of sampling error, and learn only its height.
        knots = np.linspace(0, 0.3, 16)
        shape = Polyline(knots, np.sqrt(knots + IDENTICAL_RUNS_DIFFER))
        return Polyline(knots, shape.y * _conformal(pairs.ratio / shape(pairs.disagreement)))
    shares = [_conformal(pairs.ratio[band]) for band in filled]
    return Polyline(np.array([pairs.disagreement[band].mean() for band in filled]), np.maximum.accumulate(shares))


def by_model(held: Mapping[str, HeldOut], columns: Mapping[str, NDArray[np.generic]]) -> pd.DataFrame:
    """One column per benchmark, joined on the model's name."""
    series = {key: pd.Series(column, held[key].responses.models) for key, column in columns.items()}
    return pd.DataFrame({key: column[~column.index.duplicated()] for key, column in series.items()})


def fit_correlation(standardised: pd.DataFrame) -> Array:
    """Uncentred correlations of errors. A pair with too few models in common gets the largest that was measured."""
    keys = list(BENCHMARKS)
    matrix = np.full((len(keys), len(keys)), np.nan)
    for one, other in combinations(standardised.columns, 2):
        x, y = standardised[[one, other]].dropna().to_numpy(float).T
        if len(x) >= MIN_SHARED_MODELS:
            i, j = keys.index(one), keys.index(other)
            matrix[i, j] = matrix[j, i] = x @ y / np.sqrt((x @ x) * (y @ y))
    matrix = np.nan_to_num(matrix, nan=np.nanmax(matrix, initial=0.0))
    np.fill_diagonal(matrix, 1.0)
    return np.maximum(matrix, 0.0)
