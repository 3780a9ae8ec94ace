"""Compare the methods of choosing items, with each other and with random items, on models that they have not seen."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from estimator.errors import InputError
from estimator.fitting.accuracy import Figures, figures_of
from estimator.fitting.intervals import conformal
from estimator.fitting.organisations import MIN_RUNS_FOR_QUANTILE
from estimator.fitting.responses import Responses
from estimator.fitting.shrinking.choosing import METHODS, Training
from estimator.fitting.validation import Validation
from estimator.parameters.curves import Array

MIN_ITEMS = 10
ENOUGH_ORGANISATIONS = 10
# Sets of random items. Each fold draws its own, so it needs fewer than the single test on stronger models.
DRAWS_PER_FOLD, DRAWS_ON_STRONGER = 5, 20
INNER_FOLDS = 3
DEFAULT_METHOD, RIVAL_METHOD = "stratified", "predictive"
# Random items with the same fit as the chosen ones, and with none.
RANDOM, RANDOM_MEAN = "random", "random_mean"
# The rival replaces the default only if its error is under this share of the default's.
CLEAR_LEAD = 0.9
# Random items do about as well unless the chosen ones' error is under this share of theirs.
BETTER_THAN_RANDOM = 0.9
Rows = NDArray[np.bool_]
OnStep = Callable[[], object]


def check_request(responses: Responses, count: int, method: str | None) -> None:
    """Refuse an unknown method, or a number of items that the matrix cannot give."""
    if method and method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose one of: {', '.join(METHODS)}.")
    usable = int((Training(responses, 0).penalties == 0).sum())
    if not MIN_ITEMS <= count < usable:
        raise InputError(
            f"{responses.where}: it has {usable:,} usable items. Ask for {MIN_ITEMS} or more, and fewer than that."
        )


def _errors(
    responses: Responses, trained_on: Rows, tested_on: Rows, methods: Iterable[str], count: int, seed: int, draws: int
) -> dict[str, Array]:
    """Return each method's errors: a column per tested run, and a row per draw of items."""
    training, tested = Training(responses.select(trained_on), seed), responses.select(tested_on)
    rng = np.random.default_rng([seed, int(tested_on.argmax())])  # other draws for each fold
    random_items = np.argsort(rng.random((draws, len(training.penalties))) + training.penalties)[:, :count]
    errors = {}
    for method in methods:
        estimates = []
        for columns in [training.choose(method, count)] if method in METHODS else random_items:
            scores = training.filled(tested.scores, columns)
            estimates.append(scores.mean(axis=1) if method == RANDOM_MEAN else training.lines(columns)(scores))
        errors[method] = np.array(estimates) - tested.full
    return errors


def _cross_validated_errors(
    responses: Responses,
    folds: NDArray[np.int64],
    methods: Iterable[str],
    count: int,
    seed: int,
    on_step: OnStep = lambda: None,
) -> dict[str, Array]:
    errors = {method: np.empty((1 if method in METHODS else DRAWS_PER_FOLD, len(responses))) for method in methods}
    for fold in np.unique(folds):
        of_fold = _errors(responses, folds != fold, folds == fold, errors, count, seed, DRAWS_PER_FOLD)
        for method, errors_of_fold in of_fold.items():
            errors[method][:, folds == fold] = errors_of_fold
        on_step()
    return errors


def _error_on_stronger_models(responses: Responses, methods: Iterable[str], count: int, seed: int) -> dict[str, float]:
    """Return each method's mean absolute error on the top 30% of models, when it sees only the weaker half."""
    weaker, strongest = responses.full <= np.median(responses.full), responses.full >= np.quantile(responses.full, 0.7)
    errors = _errors(responses, weaker, strongest, methods, count, seed, DRAWS_ON_STRONGER)
    return {method: float(np.abs(errors[method]).mean()) for method in errors}


def best_method(responses: Responses, count: int, seed: int) -> str:
    """Return the default method, unless its rival holds up on stronger models and is clearly better on the others."""
    on_stronger = _error_on_stronger_models(responses, [RIVAL_METHOD, RANDOM_MEAN], count, seed)
    if on_stronger[RIVAL_METHOD] > on_stronger[RANDOM_MEAN]:
        return DEFAULT_METHOD
    folds = np.unique(responses.folds, return_inverse=True)[1].astype(np.int64) % INNER_FOLDS
    errors = _cross_validated_errors(responses, folds, [RIVAL_METHOD, DEFAULT_METHOD], count, seed)
    has_clear_lead = np.abs(errors[RIVAL_METHOD]).mean() < CLEAR_LEAD * np.abs(errors[DEFAULT_METHOD]).mean()
    return RIVAL_METHOD if has_clear_lead else DEFAULT_METHOD


def _figures(errors: Array, folds: NDArray[np.int64]) -> Figures:
    """Return error, coverage and width. Each fold's margin comes from the other folds' errors."""
    margin_of_fold = {fold: conformal(errors[:, folds != fold].ravel()) for fold in set(folds)}
    margins = np.array([margin_of_fold[fold] for fold in folds])
    return {"error": np.abs(errors).mean(), "coverage": (np.abs(errors) <= margins).mean(), "width": 2 * margins.mean()}


def _notes(responses: Responses, count: int, error: float, random_error: float) -> list[str]:
    notes, organisations = list(responses.notes), len(set(responses.organisations))
    if len(responses) < MIN_RUNS_FOR_QUANTILE or organisations < ENOUGH_ORGANISATIONS:
        notes.append(
            f"The figures rest on {len(responses)} models from {organisations} organisations, so they are rough. About "
            f"{MIN_RUNS_FOR_QUANTILE} models from {ENOUGH_ORGANISATIONS} organisations are needed to trust them."
        )
    if error > BETTER_THAN_RANDOM * random_error:
        notes.append(f"At {count} items, random items with the same fit do about as well as the chosen ones.")
    return notes


def report(responses: Responses, validation: Validation, method: str, seed: int, on_step: OnStep) -> Figures:
    """Return the method that is used, every method's figures, and the warnings.

    The figures of `method` are the benchmark's own. If it was picked automatically, they include that pick's mistakes.
    """
    count, methods = validation.held.responses.benchmark.count, [*METHODS, RANDOM, RANDOM_MEAN]
    others = [name for name in methods if name != method]
    errors = _cross_validated_errors(responses, responses.folds, others, count, seed, on_step)
    figures = {name: _figures(errors[name], responses.folds) for name in others}
    validated = figures_of(validation.scored, "value", responses.full)
    figures[method] = {name: validated[name] for name in ("error", "coverage", "width")}
    on_stronger = _error_on_stronger_models(responses, methods, count, seed)
    on_step()
    return {
        "method": method,
        "methods": {name: figures[name] | {"stronger": on_stronger[name]} for name in methods},
        "notes": _notes(responses, count, figures[method]["error"], figures[RANDOM]["error"]),
    }
