"""Learn the interval of a difference from real pairs of runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.fitting.intervals import conformal
from estimator.fitting.organisations import MIN_RUNS_FOR_QUANTILE
from estimator.fitting.predictor import HeldOut
from estimator.parameters.curves import Array, Polyline
from estimator.parameters.model import Scored, Uncertainty
from estimator.scoring.differences import disagreement, flip_margin, paired_margin, spanning
from estimator.scoring.sampling import SampledChange, sampled_change

PAIRS_PER_KIND = 30_000
PAIR_BANDS = np.array([0, 0.005, 0.025, 0.05, 0.08, 0.12, 0.16, 0.2, 0.25, 0.3, 0.4, 0.5, 1.01])
MIN_PAIRS_PER_BAND, MIN_PAIRS_PER_KIND = 100, 20
# Two runs that agree on every item asked still differ on some others. This share of the unpaired margin always stays.
MIN_SHARE = 0.15
# With few pairs the shape is assumed: that of sampling error, where identical runs differ on this share of the others.
IDENTICAL_RUNS_DIFFER = 0.03


@dataclass(frozen=True)
class Pairs:
    disagreement: Array
    ratio: Array
    """The error of the difference that its flips leave unexplained, as a share of the unpaired margin."""
    related: NDArray[np.bool_]
    """Whether both runs come from one organisation."""
    folds: NDArray[np.int64]
    """The two runs' folds, a pair to a row."""
    flips: Array
    unpaired: Array
    estimated: Array
    true: Array
    rows: NDArray[np.intp]
    sampled: Array
    """The fields of a SampledChange, a pair to a row."""

    def select(self, rows: NDArray[Any]) -> "Pairs":
        return Pairs(**{name: column[rows] for name, column in vars(self).items()})

    def margins(self, pairing: Polyline) -> Array:
        return paired_margin(self.flips, pairing(self.disagreement), self.unpaired)


def pairs_of(held: HeldOut, scored: Scored, uncertainties: dict[int, Uncertainty], rows: NDArray[np.intp]) -> Pairs:
    """Return the held-out difference of each pair of runs, with its truth. `rows` has a pair in each row."""
    responses, (first, second) = held.responses, rows.T
    folds, scores = responses.folds[rows], responses.scores
    flips, sampled = np.empty(len(rows)), np.empty((len(rows), len(SampledChange._fields)))
    for fold, predictor in held.predictors.items():
        in_fold = folds[:, 0] == fold
        both = scores[first[in_fold]], scores[second[in_fold]]
        flips[in_fold] = flip_margin(*both, predictor, uncertainties[fold].prior)
        sampled[in_fold] = np.column_stack(sampled_change(*both, scored.values["value"][rows[in_fold]], predictor))
    estimated, true = (column[second] - column[first] for column in (scored.values["value"], responses.full))
    unpaired = np.hypot(*scored.margins["value"][rows].T)
    ratio = np.sqrt(np.maximum((estimated - true) ** 2 - flips**2, 0)) / unpaired
    related = responses.organisations[first] == responses.organisations[second]
    differing = disagreement(scores[first], scores[second])
    return Pairs(differing, ratio, related, folds, flips, unpaired, estimated, true, rows, sampled)


def draw_pairs(held: HeldOut, scored: Scored, uncertainties: dict[int, Uncertainty], by_fold: bool = False) -> Pairs:
    """Draw pairs of runs, within organisations and across them. Where runs are many, both are from the same fold."""
    responses = held.responses
    folds = responses.folds if len(responses) >= MIN_RUNS_FOR_QUANTILE or by_fold else np.zeros(len(responses))
    members = (np.flatnonzero(folds == fold) for fold in np.unique(folds))
    rows = np.hstack([fold_rows[np.array(np.triu_indices(len(fold_rows), 1))] for fold_rows in members]).T
    organisations = np.unique(responses.organisations, return_inverse=True)[1]
    related, rng = organisations[rows[:, 0]] == organisations[rows[:, 1]], np.random.default_rng(0)
    chosen = np.concatenate([rng.permutation(np.flatnonzero(kind))[:PAIRS_PER_KIND] for kind in (related, ~related)])
    return pairs_of(held, scored, uncertainties, rows[chosen])


def _covering(ratios: Array, related: NDArray[np.bool_], least: int) -> float:
    """Return the conformal quantile that covers both the pairs within organisations and those across them."""
    kinds = [ratios[kind] for kind in (related, ~related) if kind.sum() >= least]
    return max(map(conformal, kinds or [ratios]))


def fit_pairing(pairs: Pairs) -> Polyline:
    """Fit the share of the unpaired margin that a difference needs, by the share of answers that differ."""
    bands = np.digitize(pairs.disagreement, PAIR_BANDS)
    filled = [bands == band for band in np.unique(bands) if (bands == band).sum() >= MIN_PAIRS_PER_BAND]
    if len(filled) < 3 or len(pairs.ratio) < 50 * MIN_PAIRS_PER_BAND:
        knots = np.linspace(0, 0.3, 16)
        shape = Polyline(knots, np.sqrt(knots + IDENTICAL_RUNS_DIFFER))
        height = (
            _covering(pairs.ratio / shape(pairs.disagreement), pairs.related, MIN_PAIRS_PER_KIND)
            if len(pairs.ratio) >= MIN_PAIRS_PER_KIND
            else 2.0
        )
        return Polyline(knots, np.maximum(shape.y * height, MIN_SHARE))
    shares = [max(conformal(pairs.ratio[band]), MIN_SHARE) for band in filled]
    return Polyline(np.array([pairs.disagreement[band].mean() for band in filled]), np.maximum.accumulate(shares))


def held_out_differences(pairs: Pairs) -> tuple[Array, Array]:
    """Return the middle and the half-width of each pair's interval, learned without either run's fold."""
    margins = np.empty(len(pairs.ratio))
    for folds in np.unique(pairs.folds, axis=0):
        tested = (pairs.folds == folds).all(axis=1)
        pairing = fit_pairing(pairs.select(np.flatnonzero(~np.isin(pairs.folds, folds).any(axis=1))))
        margins[tested] = pairs.select(tested).margins(pairing)
    return spanning(pairs.estimated, margins, SampledChange(*pairs.sampled.T))
