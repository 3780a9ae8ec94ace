"""One benchmark's fitted parameters, and the five estimators that they define."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from estimator.parameters.curves import Array, ItemCurves, Polyline, ScoreCurve, has_fractions

ESTIMATORS = {"value": "Headline estimate", "raw": "Plain mean", "irt": "IRT", "pirt": "p-IRT", "gpirt": "gp-IRT"}

Z_95 = 1.96
# Beyond the calibrated range, the sampling error of a coin flip per item is phased in over this distance.
PHASE_IN = 0.08
# Unanswered items need not be a random sample, so each also widens the interval by this share.
WIDENING_PER_MISSING = 0.03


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

    def shift(self, estimator: str) -> Array:
        return self.shifts.get(estimator, np.zeros(len(self.extrapolated)))


@dataclass(frozen=True, eq=False)
class Predictor:
    items: ItemCurves
    share_right: Array
    """Of the calibration runs; NaN for an item without data."""
    anchor_weights: Array
    unseen_share: Polyline
    """Mean score on the rest of the benchmark, by ability."""
    blend: float
    """The paper's λ."""
    headline: ScoreCurve

    def fill(self, scores: Array) -> tuple[Array, Array]:
        """Abilities, and the scores with each unanswered item at its expected value."""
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
class Uncertainty:
    margins: dict[str, Polyline]
    """By estimator, the half-width at each headline estimate."""
    low: float
    high: float
    """`low` to `high` is the calibrated range."""
    fractional_margin: float
    """Added for mc2 scores, which the calibration runs do not have."""

    def around(self, predictor: Predictor, scores: Array, benchmark: Facts) -> Scored:
        values = predictor.predict(scores, benchmark)
        value = values["value"]
        beyond = np.maximum(self.low - value if self.low > 0 else -1.0, value - self.high)
        # Estimates near an edge are pulled inwards, so widening starts as soon as the interval crosses it.
        overhang = beyond + self.margins["value"](value)
        variance = (Z_95 * 0.5 / scores.shape[1] ** 0.5 * np.clip(overhang / PHASE_IN, 0.0, 1.0)) ** 2
        variance += self.fractional_margin**2 * has_fractions(scores)
        missing = np.isnan(scores) & ~np.isnan(predictor.share_right)
        if missing.any():
            influence = predictor.headline.influence(predictor.fill(scores)[1])
            variance += (Z_95 * 0.5) ** 2 * (influence**2 * missing).sum(axis=1)
        widening = 1 + WIDENING_PER_MISSING * missing.sum(axis=1)
        margins = {name: widening * np.sqrt(margin(value) ** 2 + variance) for name, margin in self.margins.items()}
        return Scored(values, margins, beyond > 0)


@dataclass(frozen=True)
class BenchmarkModel:
    predictor: Predictor
    uncertainty: Uncertainty
    pairing: Polyline
    """Margin of a difference as a share of the unpaired margin, by the share of answers that differ."""
    misfit_limit: float
    """The person-fit statistic that 1% of the calibration runs fall below."""
    runs: int
