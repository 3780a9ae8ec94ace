"""The joint estimate: each benchmark's score in the light of the model's others."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks import Benchmark
from estimator.intervals import Interval
from estimator.parameters.curves import Array, has_fractions
from estimator.parameters.model import Z_95, Scored
from estimator.parameters.population import Population
from estimator.scoring.estimates import Estimate, suite_of

ASSUMPTION = "The joint estimate assumes that this model's scores go together as those of published models do."
# The population knows a benchmark with partial credit twice: as it is, and scored right or wrong.
RIGHT_OR_WRONG = "_mc1"
Measured = tuple[Benchmark, NDArray[np.intp], Array, Scored]
"""A benchmark, the rows of the runs that have it, their item scores, and their separate estimates."""


def joint_many(population: Population, measured: list[Measured], runs: int) -> list[Scored]:
    """Return the joint estimates for each entry of `measured`. A run with one benchmark keeps its separate estimate."""
    signals, noises = np.full((2, runs, len(population.columns)), np.nan)
    places = []
    for benchmark, rows, scores, scored in measured:
        columns = np.full(len(rows), population.columns.index(benchmark.key))
        if benchmark.key + RIGHT_OR_WRONG in population.columns:
            columns[~has_fractions(scores)] = population.columns.index(benchmark.key + RIGHT_OR_WRONG)
        places.append((rows, columns))
        if scored.signal is not None and scored.noise is not None:
            # A run below chance is broken. It says nothing of the others, and they must not talk it up.
            is_sound = np.ones(len(rows), dtype=bool) if scored.below_chance is None else ~scored.below_chance
            signals[rows, columns], noises[rows, columns] = np.where(is_sound, scored.signal, np.nan), scored.noise
    means, spreads = population.given(signals, noises)
    is_pooled = ~np.isnan(signals) & ((~np.isnan(signals)).sum(axis=1, keepdims=True) > 1)
    margins = Z_95 * spreads * population.widening
    results = []
    for place, (benchmark, *_, scored) in zip(places, measured, strict=True):
        separate, factor = scored.values["value"], population.band_factors.get(benchmark.key)
        values = separate + is_pooled[place] * population.trust[place[1]] * (means[place].clip(0, 1) - separate)
        pooled_margins = margins[place] * (factor(values) if factor else 1)
        results.append(
            replace(
                scored,
                values={"joint": values},
                margins={"joint": np.where(is_pooled[place], pooled_margins, scored.margins["value"])},
                shifts={"joint": np.where(is_pooled[place], 0.0, scored.shift("value"))},
            )
        )
    return results


def pooled(estimates: Mapping[str, Estimate]) -> dict[str, Interval]:
    """Return the joint estimates, or nothing unless at least two benchmarks have a population to draw on."""
    first, measured = np.zeros(1, dtype=np.intp), dict[str, Measured]()
    for key, entry in estimates.items():
        if isinstance(benchmark := entry.definition, Benchmark) and entry.scored and suite_of({key: entry}).population:
            measured[key] = benchmark, first, entry.scores[None], entry.scored
    population = suite_of({key: estimates[key] for key in measured}).population if len(measured) > 1 else None
    if population is None:
        return {}
    return {
        key: Interval(
            float(scored.values["joint"][0]), float(scored.margins["joint"][0]), shift=float(scored.shift("joint")[0])
        )
        for key, scored in zip(measured, joint_many(population, list(measured.values()), 1), strict=True)
    }


def joint(estimates: Mapping[str, Estimate]) -> dict[str, Interval]:
    """Estimate each benchmark again, using the model's other benchmarks as further evidence.

    This is the posterior mean under a Gaussian mixture that was fitted to published scores. It assumes that the model's
    scores are correlated as published models' are; answers that contradict that win.

    Args:
        estimates: One model's estimates, by key.

    Returns:
        An interval for each key. A lone benchmark, or one whose suite has no published scores, keeps its own.

    Examples:
        >>> estimates = {"mmlu": estimate([1, 0] * 50, "mmlu"), "gsm8k": estimate([1, 1, 0, 1] * 25, "gsm8k")}
        >>> joint(estimates)["mmlu"].value > estimates["mmlu"].value
        True
    """
    return {key: Interval(e.value, e.margin, shift=e.shift) for key, e in estimates.items()} | pooled(estimates)
