"""Fit and measure the joint estimate, on models whose organisation is left out of every fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from estimator.fitting import accuracy
from estimator.fitting.intervals import band_factor, conformal, without_fold
from estimator.fitting.organisations import MIN_RUNS_FOR_QUANTILE
from estimator.fitting.population import fit_population
from estimator.fitting.validation import Validation
from estimator.parameters.curves import Polyline
from estimator.parameters.model import Scored
from estimator.parameters.population import Population
from estimator.scoring.joint import RIGHT_OR_WRONG, Measured, joint_many

# The runs that tune it are strong, and say nothing of weak ones, so an interval is never narrowed further.
MIN_WIDENING = 0.9
LOPSIDED_SHARE = 0.1


def _rows_of(scored: Scored, rows: np.ndarray) -> Scored:
    def cut(value: object) -> object:
        if isinstance(value, dict):
            return {name: column[rows] for name, column in value.items()}
        return value[rows] if isinstance(value, np.ndarray) else None

    return Scored(**{name: cut(value) for name, value in vars(scored).items()})  # type: ignore[arg-type]


def _held_out(validations: Mapping[str, Validation], published: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return held-out joint estimates, a row per model and benchmark.

    Only the largest source's runs count, so that all share one protocol.
    """
    largest = max((validation.held for validation in validations.values()), key=lambda held: len(held.responses))
    source, parts = pd.Series(largest.responses.sources).mode()[0], []
    for fold in largest.predictors:
        population, measured = fit_population(without_fold(published, largest, fold), keys), list[Measured]()
        names: dict[Any, Any] = {}
        facts = []
        for validation in validations.values():
            responses = validation.held.responses
            rows = np.flatnonzero((responses.folds == fold) & (responses.sources == source))
            if len(responses) >= MIN_RUNS_FOR_QUANTILE and len(rows):
                places = np.array([names.setdefault(model, len(names)) for model in responses.models[rows]])
                measured.append(
                    (responses.benchmark, places, responses.scores[rows], _rows_of(validation.scored, rows))
                )
                facts.append(
                    {"key": responses.benchmark.key, "model": responses.models[rows], "full": responses.full[rows]}
                )
        for run_facts, (*_, alone), pooled in zip(
            facts, measured, joint_many(population, measured, len(names)), strict=True
        ):
            figures = {"value": alone.values["value"], "margin": alone.margins["value"], "shift": alone.shift("value")}
            figures |= {"joint": pooled.values["joint"], "joint_margin": pooled.margins["joint"]}
            parts.append(pd.DataFrame(run_facts | figures | {"fold": fold}))
    table = pd.concat(parts, ignore_index=True)
    return table[table.groupby("model").key.transform("size") > 1]


class _Tuning(NamedTuple):
    trust: float
    """How far to move towards the joint estimate."""
    widening: float
    band_factor: Polyline

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "_Tuning":
        trusts, full = np.linspace(0, 1, 11), rows.full.to_numpy()
        values = rows.value.to_numpy() + np.outer(trusts, rows.joint - rows.value)
        best = np.abs(values - full).mean(axis=1).argmin()
        misses = np.abs(values[best] - full) / rows.joint_margin.to_numpy()
        widening = max(conformal(misses), MIN_WIDENING)
        return cls(
            float(trusts[best]), widening, band_factor(values[best], full, misses / widening, np.zeros(len(full)))
        )


def _lopsided(published: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Return for each model how badly its other scores predict its most surprising one, in standard deviations."""
    whole = published.dropna(subset=keys)
    precision = np.linalg.inv(whole[keys].cov())
    surprises = np.abs((whole[keys] - whole[keys].mean()).to_numpy() @ precision) / np.sqrt(np.diag(precision))
    return pd.Series(surprises.max(axis=1), whole.model)


def _measured(rows: pd.DataFrame, lopsided: pd.Index) -> accuracy.Figures:
    value, joint, full, margin = (rows[name].to_numpy(copy=True) for name in ("value", "joint", "full", "joint_margin"))
    for fold in set(rows.fold):
        tuning, own = _Tuning.of(rows[rows.fold != fold]), (rows.fold == fold).to_numpy()
        joint[own] = value[own] + tuning.trust * (joint - value)[own]
        margin[own] *= tuning.widening * tuning.band_factor(joint[own])
    scored = Scored(
        {"value": value, "joint": joint},
        {"value": rows.margin.to_numpy(), "joint": margin},
        np.zeros(len(rows), dtype=bool),
        {"value": rows["shift"].to_numpy()},
    )
    kinds = {"all": np.ones(len(rows), dtype=bool), "most lopsided tenth": rows.model.isin(lopsided).to_numpy()}
    groups = [accuracy.group(label, scored, full, is_member) for label, is_member in kinds.items() if is_member.any()]
    return {"groups": groups, "bands": accuracy.by_band(scored, full)}


def fit_joint(
    validations: Mapping[str, Validation], published: pd.DataFrame
) -> tuple[Population, dict[str, accuracy.Figures]]:
    """Fit the population of published scores. Also return the joint estimate's accuracy, by benchmark."""
    keys = list(validations)
    population, table = fit_population(published, keys), _held_out(validations, published, keys)
    by_key = {str(key): rows for key, rows in table.groupby("key") if len(rows) >= MIN_RUNS_FOR_QUANTILE}
    tuned = {key: _Tuning.of(rows) for key, rows in by_key.items()}
    # A benchmark without such runs gets the widest that any needed.
    untuned = 1.0, max((tuning.widening for tuning in tuned.values()), default=1.0)
    trust, widening = np.array(
        [tuned.get(column.removesuffix(RIGHT_OR_WRONG), untuned)[:2] for column in population.columns]
    ).T
    surprise = _lopsided(published, keys).loc[lambda by_model: by_model.index.isin(table.model)]
    lopsided = surprise.nlargest(round(LOPSIDED_SHARE * len(surprise))).index
    figures = {key: _measured(rows, lopsided) for key, rows in by_key.items()}
    factors = {key: tuning.band_factor for key, tuning in tuned.items()}
    return replace(population, trust=trust, widening=widening, band_factors=factors), figures
