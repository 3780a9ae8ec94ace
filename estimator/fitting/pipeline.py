"""Make a benchmark from a response matrix: choose its items unless they are given, fit them, and validate the fit.

Built-in benchmarks and users' own all come this way. Every step, the choice of items and of the method included, is
repeated inside each fold, so no figure rests on a model that shaped it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from estimator.benchmarks import Benchmark
from estimator.fitting import accuracy, intervals
from estimator.fitting.difficulty import places_in, with_difficulty
from estimator.fitting.organisations import check_enough
from estimator.fitting.population import is_check_model
from estimator.fitting.predictor import fit_predictor, held_out_under
from estimator.fitting.responses import Columns, Responses
from estimator.fitting.shrinking import comparing
from estimator.fitting.shrinking.choosing import Training
from estimator.fitting.shrinking.comparing import OnStep
from estimator.fitting.validation import Validation
from estimator.parameters.model import Predictor
from estimator.plain import checksum_of, to_plain


@dataclass(frozen=True)
class Recipe:
    """How a benchmark is made. data/facts.toml has one for each that is built in."""

    curve: Literal["steps", "lines"] = "lines"
    """The form of the headline estimate. Lines need scores on the whole benchmark; steps need only the items'."""
    count: int | None = None
    """How many items to choose. None if they are given, and were chosen without these models."""
    method: str | None = None
    """How to choose them. None lets cross-validation decide."""
    seed: int = 0
    without_check_models: bool = False
    """Whether the final fit leaves out the small models that it is checked on."""
    caveat: str | None = None
    """What the accuracy page says of its figures."""


def count_steps(responses: Responses, recipe: Recipe) -> int:
    """Return how often `make_benchmark` will call `on_step`."""
    return (len(set(responses.folds)) + 1) * (2 if recipe.count else 1)


def _choose_and_fit(
    responses: Responses, recipe: Recipe, columns: Columns | None
) -> tuple[Columns, Predictor, str | None]:
    """Return the items' columns, their fit, and the method that chose them. Given `columns` are kept."""
    training, method = Training(responses, recipe.seed), None
    if recipe.count:
        method = recipe.method or comparing.best_method(responses, recipe.count, recipe.seed)
        columns = training.choose(method, recipe.count) if columns is None else columns
    if columns is None:
        columns = np.arange(responses.benchmark.count)
    predictor = training.fit(columns) if recipe.curve == "lines" else fit_predictor(responses.with_items(columns))
    return columns, predictor, method


def _validate(
    responses: Responses,
    recipe: Recipe,
    given_columns: Columns | None,
    published: pd.DataFrame | None,
    fractional_margin: float,
    on_step: OnStep,
) -> Validation:
    """Estimate each fold's runs with items and parameters that come from the other folds."""
    kept_columns = None if recipe.count else given_columns
    # Each fold's runs are scored on the items that were chosen for that fold.
    count = recipe.count or responses.benchmark.count
    tested = responses.with_items(np.arange(count) if kept_columns is None else kept_columns)
    predictors = {}
    for fold in np.unique(responses.folds).tolist():
        in_fold = responses.folds == fold
        columns, predictors[fold], _ = _choose_and_fit(responses.select(~in_fold), recipe, kept_columns)
        tested.scores[in_fold] = responses.scores[np.ix_(in_fold, columns)]
        on_step()
    held = held_out_under(predictors, tested)
    return Validation(held, intervals.by_fold(held, fractional_margin, published), recipe.count is not None)


def make_benchmark(
    responses: Responses,
    recipe: Recipe,
    *,
    item_ids: Sequence[str] = (),
    published: pd.DataFrame | None = None,
    fractional_margin: float = 0.0,
    on_step: OnStep = lambda: None,
) -> tuple[Benchmark, Validation]:
    """Return the fitted benchmark, with its accuracy in `measured`, and the held-out estimates behind that.

    `item_ids` are items that must stay. If the recipe is what chose them, validation chooses anew in each fold.
    `published` full scores give a prior for weak models. `fractional_margin` is added for runs with partial credit.
    """
    check_enough(responses.organisations, responses.where, responses.benchmark.title)
    if recipe.count is not None:
        comparing.check_request(responses, recipe.count, recipe.method)
    is_used = ~is_check_model(responses.models) if recipe.without_check_models else np.ones(len(responses), dtype=bool)
    # One thread: sums then add up in the same order on every run, and these small products are faster for it.
    with threadpool_limits(1):
        given_columns = responses.columns_of(item_ids) if item_ids else None
        validation = _validate(responses, recipe, given_columns, published, fractional_margin, on_step)
        columns, predictor, method = _choose_and_fit(responses.select(is_used), recipe, given_columns)
        uncertainty = intervals.fit_uncertainty(validation.held, is_used, fractional_margin)
        if published is not None:
            uncertainty = intervals.with_published(uncertainty, validation.held, is_used, predictor, published)
        uncertainty = intervals.with_band_factors(uncertainty, validation.held, is_used)
        on_step()
        model = validation.model(predictor, uncertainty, int(is_used.sum()))
        measured = accuracy.measure(validation) | ({"caveat": recipe.caveat} if recipe.caveat else {})
        if recipe.count and method:
            measured |= comparing.report(responses, validation, method, recipe.seed, on_step)
            if recipe.method is None:
                measured["automatic"] = True
    benchmark = responses.with_items(columns).benchmark
    if recipe.count:  # the matrix then holds the whole benchmark
        share_right = pd.DataFrame(responses.scores).mean().to_numpy()  # np.nanmean warns of an item without data
        benchmark = with_difficulty(benchmark, places_in(responses), share_right)
    fit_name = f"{benchmark.key}-{checksum_of(to_plain([benchmark.digest, model]))[:8]}"
    measured, reference = accuracy.rounded(measured), validation.reference()
    return replace(benchmark, fitted=model, fit_name=fit_name, measured=measured, reference=reference), validation
