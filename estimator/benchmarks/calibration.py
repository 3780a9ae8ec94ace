"""Calibrations: other fitted parameters for the default suite.

Public functions take a `calibration`, and turn it into a Benchmark or a Suite here. All else works on those.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from estimator.benchmarks.benchmark import AnyCalibration, Benchmark, scored_by
from estimator.benchmarks.builtin import DEFAULT_SUITE
from estimator.benchmarks.suite import Suite
from estimator.errors import CalibrationError
from estimator.parameters.curves import Array
from estimator.parameters.model import BenchmarkModel, Scored
from estimator.parameters.population import Population
from estimator.plain import from_plain, to_plain

FORMAT = 1


@dataclass(frozen=True)
class Calibration:
    """The fitted parameters of the default suite, as `tinyboard calibrate` writes them.

    Attributes:
        name: Names the parameters in every output.
        benchmarks: Each benchmark's parameters, by its key.
        correlations: For each estimator, the correlations of its errors between the benchmarks.
        population: The distribution of published models' scores, which the joint estimate needs.
    """

    name: str
    benchmarks: dict[str, BenchmarkModel]
    correlations: dict[str, Array]
    population: Population | None = None

    @cached_property
    def _suite(self) -> Suite:
        members = [
            replace(b, fitted=self.benchmarks.get(b.key), fit_name=self.name, calibration=self) for b in DEFAULT_SUITE
        ]
        return replace(DEFAULT_SUITE, members=members, correlations=self.correlations, population=self.population)

    def score(self, benchmark: str, scores: Array) -> Scored:
        """Return every estimator's estimates and margins on the benchmark of this key. `scores` has a run to a row."""
        member = self._suite.benchmarks[benchmark]
        return member.model.score(scores, member)


def dump_calibration(suite: Suite) -> dict[str, Any]:
    """Return the content of a suite's `calibration.json`. Its name is a hash of the parameters."""
    models = {benchmark.key: benchmark.model for benchmark in suite}
    parameters = to_plain({"benchmarks": models, "correlations": suite.correlations, "population": suite.population})
    digest = hashlib.sha256(json.dumps(parameters).encode()).hexdigest()
    return {"format": FORMAT, "name": f"tinyboard-{digest[:8]}", **parameters}


def load_calibration(path: str | Path) -> Calibration:
    """Read a calibration that `tinyboard calibrate` wrote.

    Args:
        path: Its `calibration.json`.

    Returns:
        The calibration, for any function that takes one.

    Raises:
        CalibrationError: The file is missing or damaged.

    Examples:
        >>> load_calibration("absent.json")
        Traceback (most recent call last):
        estimator.errors.CalibrationError: absent.json: cannot be read (No such file or directory). Check the path.
    """
    remedy = "Build it again with `tinyboard calibrate`."
    try:
        content = json.loads(Path(path).read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"format {content['format']}, where this version reads {FORMAT}")
        calibration: Calibration = from_plain(Calibration, content)
        for benchmark in calibration._suite:
            if not np.isfinite(benchmark.score(np.ones((1, benchmark.count))).margins["value"]).all():
                raise ValueError(f"{benchmark.key} has parameters that are not numbers")
    except OSError as error:
        raise CalibrationError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise CalibrationError(f"{path}: not a tinyboard calibration ({error!r}). {remedy}") from error
    return calibration


@cache
def embedded() -> Calibration:
    """Return the calibration that ships with tinyboard. Passing it is the same as passing none."""
    models = {benchmark.key: benchmark.model for benchmark in DEFAULT_SUITE}
    return Calibration(DEFAULT_SUITE.calibration_name, models, DEFAULT_SUITE.correlations, DEFAULT_SUITE.population)


def calibrated(benchmark: Benchmark, calibration: AnyCalibration | None) -> Benchmark:
    """Return the benchmark with the calibration's parameters.

    The authors publish no parameters for differences or person fit, so under their calibration ours stay for those.
    """
    if calibration is None or calibration is embedded() or calibration is benchmark.calibration:
        return benchmark
    if not DEFAULT_SUITE.holds(benchmark.key, benchmark.digest):
        raise CalibrationError(
            f"The calibration {calibration.name} is for the default suite, and {benchmark.title} has its own "
            "parameters. Leave the calibration out."
        )
    if isinstance(calibration, Calibration):
        return calibration._suite.benchmarks[benchmark.key]
    return scored_by(benchmark, calibration)


def calibrated_suite(suite: Suite, calibration: AnyCalibration | None) -> Suite:
    """Return the suite with the calibration's parameters."""
    if calibration is None or calibration is embedded() or not suite.benchmarks:
        return suite
    members = [calibrated(benchmark, calibration) for benchmark in suite]
    if not isinstance(calibration, Calibration):
        return replace(suite, members=members, population=None)
    correlations = {name: calibration._suite.correlation(suite.benchmarks, name) for name in calibration.correlations}
    return replace(suite, members=members, correlations=correlations, population=calibration.population)
