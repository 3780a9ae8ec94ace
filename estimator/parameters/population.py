"""Where published models' full scores lie together: a mixture of normal distributions."""

from dataclasses import dataclass, field

import numpy as np

from estimator.parameters.curves import Array, Polyline

# Bounds the memory of the arrays, which hold a covariance for each run and component.
RUNS_AT_ONCE = 250


@dataclass(frozen=True)
class Population:
    columns: tuple[str, ...]
    weights: Array
    means: Array
    covariances: Array
    trust: Array
    """By column, how far to go from the separate estimate towards the pooled one."""
    widening: Array
    """By column, what a standard deviation is multiplied by to cover 95% of left-out models."""
    band_factors: dict[str, Polyline] = field(default_factory=dict)
    """By benchmark, how much wider still the interval must be at each estimate, to hold in every band of scores."""

    def given(self, signals: Array, noises: Array) -> tuple[Array, Array]:
        """Return each true score's posterior mean and standard deviation. A signal of NaN is no measurement."""
        parts = [
            self._given(signals[at : at + RUNS_AT_ONCE], noises[at : at + RUNS_AT_ONCE])
            for at in range(0, len(signals), RUNS_AT_ONCE)
        ]
        return np.vstack([mean for mean, _ in parts]), np.vstack([spread for _, spread in parts])

    def _given(self, signals: Array, noises: Array) -> tuple[Array, Array]:
        """Apply one Kalman update per column, in every component at once. Runs are on the last axis, for speed."""
        runs = len(signals)
        means = np.repeat(self.means.T[..., None], runs, axis=2)
        covariances = np.repeat(self.covariances.transpose(1, 2, 0)[..., None], runs, axis=3)
        evidence = np.repeat(np.log(self.weights)[:, None], runs, axis=1)
        for column in np.flatnonzero(~np.isnan(signals).all(axis=0)):
            known = ~np.isnan(signals[:, column])
            variance = covariances[column, column] + np.nan_to_num(noises[:, column], nan=1.0) ** 2
            surprise = np.nan_to_num(signals[:, column]) - means[column]
            gain = covariances[column] * (known / variance)
            evidence -= 0.5 * known * (surprise**2 / variance + np.log(variance))
            means += gain * surprise
            covariances -= gain[:, None] * covariances[column]
        shares = np.exp(evidence - evidence.max(axis=0))
        shares /= shares.sum(axis=0)
        mean = (shares * means).sum(axis=1)
        variances = np.einsum("iikr->ikr", covariances) + (means - mean[:, None]) ** 2
        return mean.T, np.sqrt((shares * variances).sum(axis=1)).T
