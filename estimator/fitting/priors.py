"""Join what the answers say of a true score with where published models really land."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.optimize import isotonic_regression

from estimator.parameters.curves import Array, Polyline
from estimator.parameters.model import Prior

GRID = np.linspace(0, 1, 401)
KNOTS = np.linspace(0, 1, 101)
BANDWIDTH = 0.03
# Derived runs count as this many real ones near each score, and real weak models scatter this much more than they do.
DERIVED_RUNS, DERIVED_SPREAD = 10.0, 1.15
BLUR = 0.012
MIN_SPREAD, MIN_SLOPE = 0.01, 0.4
# Published scores crowd just above chance. Further up, their crowds are fashions, so the prior is flat from here on.
FLAT_FROM = 0.15
PRIOR_SMOOTHING = 0.015
# Below chance there are no published models, but there are broken ones: they keep this share of the flat level.
BELOW_CHANCE = 0.02
# Over these distances the estimate, and its interval, pass from the prior's to those that real runs give.
VALUE_HANDOVER, INTERVAL_HANDOVER = 0.03, 0.06
ONE_IN_FIFTY = 0.02


@dataclass(frozen=True)
class Response:
    """What the headline curve gives for a model of each true score on GRID."""

    mean: Array
    spread: Array
    density: Array
    """A row for each result on KNOTS. The curve has steps, so its results are far from normal."""

    def signal(self) -> Polyline:
        ends = self.mean[[0, -1]] + [-1, 1]
        return Polyline(KNOTS, np.interp(KNOTS, [ends[0], *self.mean, ends[1]], [-1, *GRID, 2]))

    def noise(self) -> Polyline:
        slope = gaussian_filter1d(np.gradient(self.mean, GRID), 8, mode="nearest")
        return Polyline(KNOTS, np.interp(KNOTS, self.mean, self.spread / np.maximum(slope, MIN_SLOPE)))


def _nearness(full: Array, bandwidth: float = BANDWIDTH) -> Array:
    return np.exp(-0.5 * ((GRID[:, None] - full) / bandwidth) ** 2)


def _tabulated(full: Array, results: Array, blur: float) -> Array:
    edges = [np.append(grid - grid[1] / 2, 1 + grid[1] / 2) for grid in (KNOTS, GRID)]
    return gaussian_filter(np.histogram2d(results, full, edges)[0], (blur / KNOTS[1], blur / GRID[1]), truncate=6)


def _density_of_results(real: tuple[Array, Array], derived: tuple[Array, Array], mean: Array, spread: Array) -> Array:
    """Return the density of the curve's results at each true score: a histogram blended with a normal."""
    normal = np.exp(-0.5 * ((KNOTS[:, None] - mean) / spread) ** 2) / spread * KNOTS[1] / np.sqrt(2 * np.pi)
    shape = _tabulated(*derived, BLUR)
    runs = shape.sum(axis=0)
    share = runs / (runs + 1) * DERIVED_RUNS / (DERIVED_RUNS + 1 + _nearness(real[0]).sum(axis=1))
    return share * shape / np.maximum(runs, 1e-12) + (1 - share) * normal


def fit_response(real: tuple[Array, Array], derived: tuple[Array, Array]) -> Response:
    """Fit how the curve's result depends on the true score.

    Each argument is true scores and results; real runs weigh most.
    """
    near = _nearness(derived[0])
    near *= DERIVED_RUNS / (near.sum(axis=1, keepdims=True) + 20)
    # Where there is neither kind, the nearest runs stand in.
    full, results = np.concatenate([real[0], derived[0]]), np.concatenate([real[1], derived[1]])
    weights = np.hstack([_nearness(real[0]), near]) + 1e-4 * _nearness(full, 0.15)
    weights /= weights.sum(axis=1, keepdims=True)
    bias = weights @ (results - full)
    residuals = (results - full - np.interp(full, GRID, bias)) * np.repeat(
        [1, DERIVED_SPREAD], [len(real[0]), len(derived[0])]
    )
    steps = np.maximum(np.diff(GRID + bias), MIN_SLOPE * GRID[1])
    mean = np.concatenate([[0], np.cumsum(steps)])
    mean += np.median(GRID + bias - mean)
    spread = np.maximum(np.sqrt(weights @ residuals**2), MIN_SPREAD)
    return Response(mean, spread, _density_of_results(real, derived, mean, spread))


def _density(published: Array, chance: float) -> Array:
    counts = np.histogram(published, len(GRID), (-GRID[1] / 2, 1 + GRID[1] / 2))[0]
    density = gaussian_filter1d(counts.astype(float), PRIOR_SMOOTHING / GRID[1])
    level = density[np.abs(GRID - chance - FLAT_FROM) < 0.05].mean()
    flat = np.clip((GRID - chance - FLAT_FROM) / 0.05 + 1, 0, 1)
    return np.maximum((1 - flat) * density + flat * level, BELOW_CHANCE * level)


def fit_prior(response: Response, published: Array, chance: float, known_from: float) -> Prior:
    """Fit the posterior of the true score for weak models. From `known_from` upwards, the curve's own result stands."""
    posterior = response.density * _density(published, chance) + 1e-300
    posterior /= posterior.sum(axis=1, keepdims=True)
    cumulative = posterior.cumsum(axis=1) - posterior / 2
    low, high = (np.array([np.interp(level, row, GRID) for row in cumulative]) for level in (0.025, 0.975))

    edge = max(known_from, chance + FLAT_FROM)
    of_value, share = (np.clip((edge + span - KNOTS) / span, 0, 1) for span in (VALUE_HANDOVER, INTERVAL_HANDOVER))
    value = isotonic_regression(of_value * (posterior @ GRID) + (1 - of_value) * KNOTS).x
    guesser = response.density[:, np.searchsorted(GRID, chance)]
    guessing = np.interp(ONE_IN_FIFTY, (guesser.cumsum() - guesser / 2) / guesser.sum(), KNOTS)
    # Under that, the interval reaches down to what the answers alone say.
    low = np.where(guessing + KNOTS[1] >= KNOTS, np.minimum(low, response.signal().y.clip(0, 1)), low)
    sides = (Polyline(KNOTS, np.maximum(side, MIN_SPREAD)) for side in (value - low, high - value))
    return Prior(Polyline(KNOTS, value), next(sides), next(sides), Polyline(KNOTS, share), float(guessing))
