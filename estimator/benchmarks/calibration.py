"""Other parameters for the default suite: the user's own, or the authors'."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from estimator.benchmarks.benchmark import AnyCalibration, Benchmark
from estimator.benchmarks.builtin import BENCHMARKS, DEFAULT_SUITE
from estimator.benchmarks.suite import Suite
from estimator.errors import CalibrationError
from estimator.parameters.curves import Array
from estimator.parameters.model import BenchmarkModel, Scored
from estimator.parameters.population import Population
from estimator.plain import from_plain, to_plain

FORMAT = 1


@dataclass(frozen=True)
class Calibration:
    """Parameters for each benchmark of the default suite, as `tinyboard calibrate` writes them."""

    name: str
    benchmarks: dict[str, BenchmarkModel]
    correlations: dict[str, Array]
    """By estimator, how its errors on the benchmarks go together."""
    population: Population | None = None

    def score(self, benchmark: str, scores: Array) -> Scored:
        model = self.benchmarks[benchmark]
        return model.uncertainty.around(model.predictor, scores, BENCHMARKS[benchmark])


def dump_calibration(
    benchmarks: dict[str, BenchmarkModel], correlations: dict[str, Array], population: Population | None = None
) -> dict[str, Any]:
    """The file's content. The name is a hash of the parameters, so it changes whenever an estimate could."""
    parameters = to_plain({"benchmarks": benchmarks, "correlations": correlations, "population": population})
    digest = hashlib.sha256(json.dumps(parameters).encode()).hexdigest()
    return {"format": FORMAT, "name": f"tinyboard-{digest[:8]}", **parameters}


def load_calibration(path: str | Path) -> Calibration:
    """Read a `calibration.json` that `tinyboard calibrate` wrote."""
    remedy = "Build it again with `tinyboard calibrate`."
    try:
        content = json.loads(Path(path).read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"format {content['format']}, where this version reads {FORMAT}")
        calibration: Calibration = from_plain(Calibration, content)
        for key, benchmark in BENCHMARKS.items():
            if not np.isfinite(calibration.score(key, np.ones((1, benchmark.count))).margins["value"]).all():
                raise ValueError(f"{key} has parameters that are not numbers")
    except OSError as error:
        raise CalibrationError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise CalibrationError(f"{path}: not a tinyboard calibration ({error!r}). {remedy}") from error
    return calibration


@cache
def embedded() -> Calibration:
    """The calibration that ships with tinyboard."""
    models = {key: benchmark.model for key, benchmark in BENCHMARKS.items()}
    return Calibration(DEFAULT_SUITE.calibration_name, models, DEFAULT_SUITE.correlations, DEFAULT_SUITE.population)


def calibrated(benchmark: Benchmark, calibration: AnyCalibration | None) -> Benchmark:
    """The authors publish nothing on pairs or patterns, so under their calibration ours stay for those."""
    if calibration is None or calibration is embedded() or calibration is benchmark.calibration:
        return benchmark
    if not DEFAULT_SUITE.holds(benchmark.key, benchmark.digest):
        raise CalibrationError(
            f"The calibration {calibration.name} is for the default suite, and {benchmark.title} brings its own "
            "parameters. Leave the calibration out."
        )
    fitted = calibration.benchmarks[benchmark.key] if isinstance(calibration, Calibration) else benchmark.fitted
    return replace(benchmark, fitted=fitted, calibration=calibration)


def calibrated_suite(suite: Suite, calibration: AnyCalibration | None) -> Suite:
    if calibration is None or calibration is embedded():
        return suite
    members = [calibrated(benchmark, calibration) for benchmark in suite]
    if not isinstance(calibration, Calibration):
        return replace(suite, members=members, population=None)
    whole = replace(DEFAULT_SUITE, correlations=calibration.correlations)
    correlations = {name: whole.correlation(suite.benchmarks, name) for name in calibration.correlations}
    return replace(suite, members=members, correlations=correlations, population=calibration.population)
