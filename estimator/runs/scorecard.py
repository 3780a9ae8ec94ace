"""A run with all its figures. The page, the API, the command line and reports all show this."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from estimator.benchmarks import AnyCalibration, Suite
from estimator.benchmarks.calibration import calibrated_suite
from estimator.benchmarks.scores import max_missing, plain_scores
from estimator.messages import IN_LIBRARY, OptionNames
from estimator.parameters.model import ESTIMATORS
from estimator.runs.answers import Answers, estimate_of, with_deep
from estimator.runs.diagnosis import BROKEN
from estimator.runs.run import Run, deeper_entries
from estimator.scoring.estimates import AVERAGE, DeepEstimate, Estimate, Interval, mean_of
from estimator.scoring.joint import pooled


def flexible_estimate(answers: Answers, calibration: AnyCalibration | None = None) -> Estimate | None:
    """Return the estimate under the filter that is shown but not ranked, if the answers have it."""
    if answers.flexible is None:
        return None
    tiny, deeper = estimate_of(answers, answers.flexible, calibration, order_known=True), answers.deeper
    if deeper is None or deeper.flexible is None:
        return tiny
    return with_deep(tiny, Answers.of(answers.definition, tiny.scores, deeper=replace(deeper, scores=deeper.flexible)))


def _figures(result: Estimate) -> dict[str, Any]:
    return {**result.to_dict(), "deep": result.deep and result.deep.to_dict()}


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A run's estimates, their average and the joint estimates, each worked out once. `to_dict` is `score --json`."""

    run: Run
    calibration: AnyCalibration | None = None

    @cached_property
    def suite(self) -> Suite:
        return calibrated_suite(self.run.suite, self.calibration)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.run.estimates(self.calibration)

    @cached_property
    def broken(self) -> dict[str, tuple[str, ...]]:
        """The benchmarks that do not measure the model, left-out ones included, with the warning codes that say why.

        A run that has any never passes a gate on them, and is never the best in a table.
        """
        warned = {key: {warning.code for warning in entry.warnings} for key, entry in self.estimates.items()}
        for key, entry in self.estimates.items():
            # A few failed requests are like any missing items. Many may well be the long, hard ones.
            if np.isnan(entry.scores).sum() <= max_missing(len(entry.scores)):
                warned[key].discard("failed")
        codes = {key: {cause.code} for key, cause in self.run.left_out.items()} | warned
        faults = {key: tuple(code for code in BROKEN if code in codes.get(key, ())) for key in self.suite.benchmarks}
        return {key: fatal_codes for key, fatal_codes in faults.items() if fatal_codes}

    @cached_property
    def flexible(self) -> dict[str, Estimate]:
        estimates = {key: flexible_estimate(self.run.benchmarks[key], self.calibration) for key in self.estimates}
        return {key: entry for key, entry in estimates.items() if entry}

    @cached_property
    def average(self) -> Interval | None:
        return mean_of(self.estimates, self.suite) if len(self.estimates) == len(self.suite) else None

    @cached_property
    def joint(self) -> dict[str, Interval]:
        """The joint estimates, where the run has several benchmarks of a suite with published scores."""
        return pooled(self.estimates) if self.suite.population else {}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The tiny items' estimates, and after them their average if there is one."""
        return {**self.estimates, **({AVERAGE: self.average} if self.average else {})}

    @cached_property
    def deep(self) -> dict[str, DeepEstimate]:
        """The estimates of the benchmarks on which the run went on past the tiny items."""
        return {key: entry.deep for key, entry in self.estimates.items() if entry.deep}

    @cached_property
    def scores(self) -> dict[str, Interval]:
        """The figures to show: `intervals`, but with the deeper estimate wherever there is one."""
        scores: dict[str, Interval] = {**self.estimates, **self.deep}
        return scores | ({AVERAGE: mean_of(scores, self.suite)} if self.average else {})

    @cached_property
    def titles(self) -> dict[str, str]:
        return {key: benchmark.title for key, benchmark in self.suite.benchmarks.items()} | {AVERAGE: "Average"}

    def _benchmark(self, key: str, option_names: OptionNames) -> dict[str, Any]:
        answers, result, flexible = self.run.benchmarks[key], self.estimates[key], self.flexible.get(key)
        aside = flexible and _figures(flexible) | {"raw": flexible.raw, "scores": plain_scores(flexible.scores)}
        facts = answers.to_dict() | {"scores": plain_scores(result.scores), "flexible": aside}
        if answers.scores_under(self.calibration) is not answers.scores:
            facts |= {"metric": answers.definition.metric, "logged": None}
        return {
            **_figures(result),
            **{name: None if math.isnan(figure := getattr(result, name)) else figure for name in ESTIMATORS},
            **facts,
            "joint": self.joint[key].to_dict() if key in self.joint else None,
            "protocol": answers.protocol,
            "prompt_checksum": answers.prompt_checksum,
            "interleave": result.interleave,
            "warnings": [warning.to_dict(option_names) for warning in result.warnings],
        }

    def to_dict(self, option_names: OptionNames = IN_LIBRARY) -> dict[str, Any]:
        return self.run.facts() | {
            "label": self.run.label or self.run.model,
            "suite": self.suite.key,
            "warnings": [warning.to_dict(option_names) for warning in self.run.warnings],
            "average": self.average and self.average.to_dict(),
            "deep_average": self.scores[AVERAGE].to_dict() if self.average and self.deep else None,
            "benchmarks": {key: self._benchmark(key, option_names) for key in self.estimates},
            "deeper": deeper_entries(self.run),
        }
