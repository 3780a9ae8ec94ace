"""All that is known of a benchmark's fit from runs that it had not seen, and the model that follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from estimator.fitting import intervals, pairs
from estimator.fitting.predictor import HeldOut
from estimator.parameters.model import BenchmarkModel, Predictor, Scored, Uncertainty
from estimator.scoring import personfit

REFERENCE_POINTS = 500


@dataclass(frozen=True)
class Validation:
    held: HeldOut
    uncertainties: dict[int, Uncertainty]
    """By fold, learned without it."""
    items_differ_by_fold: bool = False
    """Whether each fold chose its own items, so that only runs of one fold can be paired."""

    @cached_property
    def scored(self) -> Scored:
        return intervals.scored_by_fold(self.held, self.uncertainties)

    @cached_property
    def pairs(self) -> pairs.Pairs:
        return pairs.draw_pairs(self.held, self.scored, self.uncertainties, self.items_differ_by_fold)

    @cached_property
    def misfit_limit(self) -> float:
        responses = self.held.responses
        misfits = [
            personfit.assess(responses.scores[responses.folds == fold], predictor, responses.benchmark).misfit
            for fold, predictor in self.held.predictors.items()
        ]
        return min(float(np.quantile(np.concatenate(misfits), 0.01)), -personfit.SHUFFLED_BELOW)

    def model(self, predictor: Predictor, uncertainty: Uncertainty, runs: int) -> BenchmarkModel:
        return BenchmarkModel(predictor, uncertainty, pairs.fit_pairing(self.pairs), self.misfit_limit, runs)

    def reference(self) -> dict[str, Any]:
        """Return held-out estimates beside true scores, for runs evenly spaced by their rank.

        `estimate` is the headline one, and the other estimators have a column under their own name.
        """
        responses = self.held.responses
        ranks = np.unique(np.linspace(0, len(responses) - 1, REFERENCE_POINTS).round().astype(int))
        rows = np.argsort(responses.full, kind="stable")[ranks]
        estimates = {name: values[rows] for name, values in self.scored.values.items()}
        figures = {"full": responses.full[rows], "estimate": estimates.pop("value"), **estimates}
        return {"model": responses.models[rows].tolist()} | {
            name: column.round(4).tolist() for name, column in figures.items()
        }
