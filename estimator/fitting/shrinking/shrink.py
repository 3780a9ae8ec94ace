"""Choose items, fit them, and measure the result with the choice made anew inside each fold."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from estimator.benchmarks import Benchmark
from estimator.errors import InputError
from estimator.fitting import accuracy, intervals, irt
from estimator.fitting.accuracy import Figures
from estimator.fitting.organisations import THIN, check_enough, folds_of
from estimator.fitting.predictor import predicted, with_papers_estimators
from estimator.fitting.responses import Responses
from estimator.fitting.shrinking.choosing import METHODS, Choice, Training
from estimator.fitting.shrinking.describing import Description
from estimator.fitting.shrinking.matrix import MOST_UNKNOWN, Matrix
from estimator.fitting.simulation import Sample
from estimator.fitting.validation import Validation
from estimator.parameters.curves import Array
from estimator.parameters.model import Predictor
from estimator.plain import checksum_of, to_plain

MIN_ITEMS = 10
RANDOM_DRAWS = 20
ENOUGH_ORGANISATIONS = 10
DEFAULT_METHOD = "tracking"
# Another method is taken only if it errs this much less, since its lead was measured on the same folds, and only if
# it is no worse than random items on models stronger than those it saw.
CLEAR_LEAD = 0.8
# Random items do as well unless the chosen ones err less than this share of their error.
BETTER_THAN_RANDOM = 0.9
Rows = NDArray[np.bool_]
Progress = Callable[[float, str], object]


class _Trials:
    """Every method's choice of items: for each fold, for the weaker half, and for all models."""

    def __init__(self, matrix: Matrix, sizes: Sequence[int], seed: int, progress: Progress | None) -> None:
        self.matrix, self.seed, truth = matrix, seed, matrix.truth
        self.folds = folds_of(matrix.organisations)
        self.strongest = truth >= np.quantile(truth, 0.7)
        self.rows: dict[int | str, Rows] = {int(fold): self.folds != fold for fold in np.unique(self.folds)}
        self.rows |= {"weaker": truth <= np.median(truth), "all": np.ones(len(truth), dtype=bool)}
        unknown = np.isnan(matrix.scores)
        self.barred = np.where(unknown.mean(axis=0) > MOST_UNKNOWN, np.inf, 0.0)
        if max(sizes) > (usable := int((self.barred == 0).sum())) - 1 or min(sizes) < MIN_ITEMS:
            raise InputError(
                f"{matrix.where}: it has {usable:,} usable items. Ask for {MIN_ITEMS} or more, and fewer than that."
            )
        self.choices: dict[tuple[int | str, int, str], Choice] = {}
        for done, (name, rows) in enumerate(self.rows.items(), 1):
            training = Training(self.filled(rows, rows), truth[rows], matrix.organisations[rows], self.barred, seed)
            self.choices |= {
                (name, size, way): choose(training, size) for size in sizes for way, choose in METHODS.items()
            }
            if progress:
                progress(done / len(self.rows), "Choosing")

    def filled(self, rows: Rows, known: Rows, items: NDArray[np.intp] | slice = slice(None)) -> Array:
        """An unknown score counts as the mean of the `known` models'."""
        scores = self.matrix.scores[:, items]
        if not np.isnan(scores).any():
            return scores[rows]
        counts = np.maximum((~np.isnan(scores[known])).sum(axis=0), 1)
        return np.where(np.isnan(scores[rows]), np.nansum(scores[known], axis=0) / counts, scores[rows])

    def _errors(self, name: int | str, tested: Rows, size: int, way: str) -> Array:
        items, headline = self.choices[name, size, way]
        return headline(self.filled(tested, self.rows[name], items)) - self.matrix.truth[tested]

    def _figures(self, errors: Array, stronger: Array) -> Figures:
        """Errors of several draws are in rows. Each fold's margin comes from the other folds."""
        margins = np.array(
            [
                *map(
                    {fold: intervals.conformal(errors[:, self.folds != fold].ravel()) for fold in set(self.folds)}.get,
                    self.folds,
                )
            ]
        )
        figures = {
            "error": np.abs(errors).mean(),
            "coverage": (np.abs(errors) <= margins).mean(),
            "width": 2 * margins.mean(),
        }
        return figures | {"stronger": np.abs(stronger).mean()}

    def compared(self, size: int) -> dict[str, Figures]:
        found = {}
        for way in METHODS:
            errors = np.empty(len(self.folds))
            for fold in set(self.folds.tolist()):
                errors[self.folds == fold] = self._errors(fold, self.folds == fold, size, way)
            found[way] = self._figures(errors[None], self._errors("weaker", self.strongest, size, way))
        rng, every = np.random.default_rng(self.seed), self.rows["all"]
        draws = (rng.choice(np.flatnonzero(self.barred == 0), size, replace=False) for _ in range(RANDOM_DRAWS))
        errors = np.array([self.filled(every, every, items).mean(axis=1) - self.matrix.truth for items in draws])
        return found | {"random": self._figures(errors, errors[:, self.strongest])}

    def predictor(self, name: int | str, size: int, way: str) -> Predictor:
        (items, headline), rows = self.choices[name, size, way], self.rows[name]
        scores, truth = self.filled(rows, rows, items), self.matrix.truth[rows]
        sample = Sample(scores, truth, np.ones(len(truth)))
        return with_papers_estimators(
            scores, irt.fit_item_curves(scores), truth, sample, len(self.matrix.ids), headline
        )

    def validation(self, benchmark: Benchmark, way: str) -> Validation:
        matrix, size = self.matrix, benchmark.count
        folds, scores = sorted(set(self.folds.tolist())), np.empty((len(self.folds), size))
        for fold in folds:
            scores[self.folds == fold] = self.filled(
                self.folds == fold, self.rows[fold], self.choices[fold, size, way][0]
            )
        sources = np.full(len(scores), "all")
        responses = Responses(benchmark, matrix.models, sources, matrix.truth, scores, makers=matrix.organisations)
        held = predicted(responses, {fold: self.predictor(fold, size, way) for fold in folds})
        uncertainties = {fold: replace(own, widening=1.0) for fold, own in intervals.by_fold(held, 0.0).items()}
        return Validation(held, uncertainties, has_own_items=True)


def _best(compared: dict[str, Figures]) -> str:
    safe = [way for way in METHODS if compared[way]["stronger"] <= compared["random"]["stronger"]]
    best = min(safe, key=lambda way: compared[way]["error"], default=DEFAULT_METHOD)
    return best if compared[best]["error"] < CLEAR_LEAD * compared[DEFAULT_METHOD]["error"] else DEFAULT_METHOD


def _notes(matrix: Matrix, compared: dict[str, Figures], way: str, size: int) -> list[str]:
    notes, models, organisations = list(matrix.notes), len(matrix.models), len(set(matrix.organisations))
    if models < THIN or organisations < ENOUGH_ORGANISATIONS:
        notes.append(
            f"The figures rest on {models} models from {organisations} organisations, so they are rough. About {THIN} "
            f"models from {ENOUGH_ORGANISATIONS} organisations are needed to trust them."
        )
    if compared[way]["error"] > BETTER_THAN_RANDOM * compared["random"]["error"]:
        notes.append(f"At {size} items, random items do about as well as the chosen ones.")
    return notes


def _fitted(trials: _Trials, description: Description, size: int, method: str | None) -> Benchmark:
    compared = trials.compared(size)
    way = method or _best(compared)
    items = tuple(
        description.item(at, column) for at, column in enumerate(trials.choices["all", size, way][0].tolist())
    )
    benchmark = replace(description.benchmark, items=items)
    validation, every = trials.validation(benchmark, way), trials.rows["all"]
    uncertainty = replace(intervals.fit_uncertainty(validation.held, every, 0.0), widening=1.0)
    model = validation.model(trials.predictor("all", size, way), uncertainty, len(every))
    measured = accuracy.measure(validation)
    own = {name: measured["sources"][0]["value"][name] for name in ("error", "coverage", "width")}
    compared[way] |= own  # as the file's own intervals give them
    measured |= {"method": way, "methods": compared, "notes": _notes(trials.matrix, compared, way, size)}
    name = f"{benchmark.key}-{checksum_of(to_plain([benchmark.digest, model]))[:8]}"
    return replace(
        benchmark, fitted=model, fit_name=name, measured=accuracy.rounded(measured), reference=validation.reference()
    )


def shrink_to_sizes(
    matrix: Matrix,
    sizes: Sequence[int],
    name: str,
    *,
    method: str | None = None,
    seed: int = 0,
    facts: Benchmark | None = None,
    progress: Progress | None = None,
) -> list[Benchmark]:
    if method and method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose one of: {', '.join(METHODS)}.")
    check_enough(matrix.organisations, matrix.where, name)
    description = Description(matrix, name, facts)
    # One thread: sums then add up in the same order, so the same seed gives the same file.
    with threadpool_limits(1):
        trials = _Trials(matrix, sizes, seed, progress)
        return [_fitted(trials, description, size, method) for size in sizes]


def shrink_matrix(matrix: Matrix, items: int, name: str, facts: Benchmark | None = None) -> Benchmark:
    return shrink_to_sizes(matrix, [items], name, facts=facts)[0]
