"""One benchmark's fitted parameters, and the five estimators that they define."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from estimator.parameters.curves import Array, ItemCurves, Polyline, ScoreCurve, TwoLines, has_fractions

ESTIMATORS = {"value": "Headline estimate", "raw": "Plain mean", "irt": "IRT", "pirt": "p-IRT", "gpirt": "gp-IRT"}

Z_95 = 1.96
# Beyond the calibrated range, the sampling error of a coin flip per item is phased in over this distance.
PHASE_IN = 0.08
# An unanswered item counts as its expected score. It is never taken to be surer than this.
SUREST = 0.9


class Facts(Protocol):
    """What the estimators need to know of a benchmark."""

    @property
    def size(self) -> int: ...

    @property
    def fractional(self) -> bool: ...


@dataclass(frozen=True)
class Scored:
    """Many runs on one benchmark: by estimator, the estimates and the half-widths of their 95% intervals."""

    values: dict[str, Array]
    margins: dict[str, Array]
    extrapolated: NDArray[np.bool_]
    shifts: dict[str, Array] = field(default_factory=dict)
    """How far an interval's middle lies above its estimate, for the estimators whose intervals are asymmetric."""

    signal: Array | None = None
    """What the answers alone say of the true score, without any prior, and its standard deviation."""
    noise: Array | None = None
    below_chance: NDArray[np.bool_] | None = None

    def shift(self, estimator: str) -> Array:
        return self.shifts.get(estimator, np.zeros(len(self.extrapolated)))


@dataclass(frozen=True, eq=False)
class Predictor:
    """The parameters of the five estimators."""

    items: ItemCurves
    share_right: Array
    """Of the calibration runs; NaN for an item without data."""
    anchor_weights: Array
    unseen_share: Polyline
    """Mean score on the rest of the benchmark, by ability."""
    blend: float
    """The paper's λ."""
    headline: ScoreCurve | TwoLines

    def fill(self, scores: Array) -> tuple[Array, Array]:
        """Return the abilities, and the scores with each unanswered item at its expected value."""
        ability = self.items.ability(scores)
        missing = np.isnan(scores)
        return ability, np.where(missing, self.items.probabilities(ability), scores) if missing.any() else scores

    def predict(self, scores: Array, benchmark: Facts) -> dict[str, Array]:
        ability, filled = self.fill(scores)
        raw = np.nanmean(scores, axis=1)
        seen = scores.shape[1] / benchmark.size
        irt = np.clip(filled @ self.anchor_weights, 0.0, 1.0)
        pirt = seen * raw + (1 - seen) * self.unseen_share(ability)
        gpirt = self.blend * irt + (1 - self.blend) * pirt
        return {"value": self.headline(filled), "raw": raw, "irt": irt, "pirt": pirt, "gpirt": gpirt}


@dataclass(frozen=True)
class Prior:
    """What published scores add for a weak model. Each line is a function of the headline curve's own result."""

    value: Polyline
    """It rises, so a better answer still never lowers the estimate."""
    below: Polyline
    above: Polyline
    share: Polyline
    """From 1, where these distances make the interval, to 0, where the errors of real runs do."""
    below_chance: float
    """A model that guesses lands under this one time in fifty."""


@dataclass(frozen=True)
class Uncertainty:
    """What the width of an interval depends on."""

    margins: dict[str, Polyline]
    """By estimator, the half-width at each result of the headline curve."""
    low: float
    high: float
    """`low` to `high` is the calibrated range."""
    fractional_margin: float
    """Added for mc2 scores, which the calibration runs do not have."""
    prior: Prior | None = None
    signal: Polyline | None = None
    noise: Polyline | None = None
    widening: float = 1.0
    """How much of the coin flips' error is added beyond the calibrated range."""
    band_factors: dict[str, Polyline] = field(default_factory=dict)
    """By estimator, how much wider the interval must be at each estimate, to hold in every band of true scores."""

    def _unseen_variance(self, predictor: Predictor, scores: Array) -> Array:
        """Return the squared margin for what the calibration runs do not show: partial credit, and unanswered items."""
        variance = np.where(has_fractions(scores), self.fractional_margin**2, 0.0)
        missing = np.isnan(scores) & ~np.isnan(predictor.share_right)
        if missing.any():
            filled = predictor.fill(scores)[1]
            chances = filled.clip(1 - SUREST, SUREST)
            variance += Z_95**2 * (predictor.headline.influence(filled) ** 2 * chances * (1 - chances) * missing).sum(1)
        return variance

    def around(self, predictor: Predictor, scores: Array, benchmark: Facts) -> Scored:
        """Estimate many runs with `predictor`, and put intervals around the estimates."""
        scored = self._before_band_factors(predictor, scores, benchmark)
        factors = {name: factor(scored.values[name]) for name, factor in self.band_factors.items()}
        margins, shifts = (
            {name: column * factors.get(name, 1.0) for name, column in columns.items()}
            for columns in (scored.margins, scored.shifts)
        )
        return replace(scored, margins=margins, shifts=shifts)

    def _before_band_factors(self, predictor: Predictor, scores: Array, benchmark: Facts) -> Scored:
        values = predictor.predict(scores, benchmark)
        value = values["value"]
        fitted_margins = {name: margin(value) for name, margin in self.margins.items()}
        under, over = self.low - value if self.low > 0 else -np.ones(len(value)), value - self.high
        # Estimates near an edge are pulled inwards, so widening starts as soon as the interval crosses it.
        coin_flips = self.widening * Z_95 * 0.5 / scores.shape[1] ** 0.5
        weak, strong = (
            (coin_flips * np.clip((gap + fitted_margins["value"]) / PHASE_IN, 0, 1)) ** 2 for gap in (under, over)
        )
        unseen = self._unseen_variance(predictor, scores)
        margins = {
            name: np.sqrt(margin**2 + np.maximum(weak, strong) + unseen) for name, margin in fitted_margins.items()
        }
        scored = Scored(values, margins, np.maximum(under, over) > 0)
        if self.signal and self.noise:
            noise = np.sqrt(self.noise(value) ** 2 + (strong + unseen) / Z_95**2)
            scored = replace(scored, signal=self.signal(value), noise=noise)
        if not self.prior:
            return scored
        prior, share = self.prior, self.prior.share(value)
        below, above = (
            np.sqrt((share * side(value) + (1 - share) * fitted_margins["value"]) ** 2 + strong + unseen)
            for side in (prior.below, prior.above)
        )
        return replace(
            scored,
            values=values | {"value": prior.value(value)},
            margins=margins | {"value": (above + below) / 2},
            shifts={"value": (above - below) / 2},
            below_chance=value < prior.below_chance,
        )


@dataclass(frozen=True)
class BenchmarkModel:
    """All of a benchmark's fitted parameters."""

    predictor: Predictor
    uncertainty: Uncertainty
    pairing: Polyline
    """Margin of a difference as a share of the unpaired margin, by the share of answers that differ."""
    misfit_limit: float
    """The person-fit statistic that 1% of the calibration runs fall below."""
    runs: int

    def score(self, scores: Array, benchmark: Facts) -> Scored:
        """Return every estimator's estimates and margins for many runs, one to a row."""
        return self.uncertainty.around(self.predictor, scores, benchmark)
