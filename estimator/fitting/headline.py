"""Fit the headline estimate's curve."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from estimator.fitting.simulation import TrainingRuns
from estimator.parameters.curves import Array, ScoreCurve, sigmoid

STEPS = 8
ITERATIONS = 400
# Penalties pull the log-weights towards the plain mean. They do not grow with the data, so 23 runs barely move them.
SHARED_PENALTY = 5.0
STEP_PENALTY = 5.0
TYPICAL_SLOPE = 10.0
# The loss is the absolute error in points, rounded off within about this distance of zero.
ROUNDING = 0.7
# Log-slopes, centres and log-heights move the loss far more than one weight does; these even out the step sizes.
_SCALES = np.array([[0.3], [0.1], [0.3]])


def _unpack(parameters: Array, items: int) -> tuple[Array, Array, ScoreCurve]:
    shared, per_step, shape = np.split(parameters, [items, items * (STEPS + 1)])
    per_step = per_step.reshape(STEPS, items)
    log_slopes, centres, log_heights = shape.reshape(3, STEPS) * _SCALES
    curve = ScoreCurve(softmax(shared + per_step, axis=1), np.exp(log_slopes), centres, np.exp(log_heights))
    return shared, per_step, curve


def loss_and_gradient(parameters: Array, sample: TrainingRuns) -> tuple[float, Array]:
    shared, per_step, curve = _unpack(parameters, sample.scores.shape[1])
    offsets = sample.scores @ curve.weights.T - curve.centres
    steps, at_zero = sigmoid(curve.slopes * offsets), sigmoid(-curve.slopes * curve.centres)
    errors = 100 * ((steps - at_zero) @ curve.heights - sample.full)
    losses = np.hypot(errors, ROUNDING)
    steepness = np.log(curve.slopes / TYPICAL_SLOPE)
    penalty = SHARED_PENALTY * shared @ shared + STEP_PENALTY * (per_step**2).sum() + steepness @ steepness

    by_value = 100 * sample.weights * errors / losses
    by_logit = by_value[:, None] * steps * (1 - steps) * curve.heights
    by_zero_logit = by_value.sum() * at_zero * (1 - at_zero) * curve.heights
    by_weight = (by_logit * curve.slopes).T @ sample.scores
    by_log_weight = curve.weights * (by_weight - (by_weight * curve.weights).sum(axis=1, keepdims=True))
    by_shape = _SCALES * [
        curve.slopes * ((by_logit * offsets).sum(axis=0) + by_zero_logit * curve.centres) + 2 * steepness,
        curve.slopes * (by_zero_logit - by_logit.sum(axis=0)),
        curve.heights * (by_value @ (steps - at_zero)),
    ]
    gradient = np.concatenate(
        [
            by_log_weight.sum(axis=0) + 2 * SHARED_PENALTY * shared,
            (by_log_weight + 2 * STEP_PENALTY * per_step).ravel(),
            by_shape.ravel(),
        ]
    )
    total = sample.weights.sum()
    return (sample.weights @ losses + penalty) / total, gradient / total


def plain_mean_start(items: int) -> Array:
    """Return the fit's starting point: equal weights and evenly spaced steps, which give nearly the plain mean."""
    shape = [np.full(STEPS, np.log(TYPICAL_SLOPE)), np.linspace(0.05, 0.95, STEPS), np.full(STEPS, np.log(1.1 / STEPS))]
    return np.concatenate([np.zeros(items * (STEPS + 1)), (shape / _SCALES).ravel()])


def fit_headline(sample: TrainingRuns) -> ScoreCurve:
    """Fit the steps by L-BFGS, minimising the absolute error with a pull towards the plain mean."""
    items = sample.scores.shape[1]
    options = {"maxiter": ITERATIONS, "ftol": 1e-12, "gtol": 1e-9}
    result = minimize(loss_and_gradient, plain_mean_start(items), (sample,), "L-BFGS-B", jac=True, options=options)
    return _unpack(result.x, items)[2]
