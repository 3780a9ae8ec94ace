"""tinyboard's own calibration, and its JSON file."""

import dataclasses
import hashlib
import json
import typing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from estimator.benchmarks import BENCHMARKS, ITEMS
from estimator.curves import Array
from estimator.errors import CalibrationError
from estimator.model import BenchmarkModel, Scored
from estimator.resources import DATA

FORMAT = 1


class AnyCalibration(Protocol):
    """What estimating needs; the authors' calibration offers it too."""

    @property
    def name(self) -> str: ...

    def score(self, benchmark: str, scores: Array) -> Scored: ...


@dataclass(frozen=True)
class Calibration:
    name: str
    benchmarks: dict[str, BenchmarkModel]
    correlations: dict[str, Array]
    """By estimator, how its errors on the six benchmarks go together."""

    def score(self, benchmark: str, scores: Array) -> Scored:
        model = self.benchmarks[benchmark]
        return model.uncertainty.around(model.predictor, scores, BENCHMARKS[benchmark])


def _to_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _to_plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray):
        return [_to_plain(entry) for entry in value]
    if isinstance(value, float):
        return None if np.isnan(value) else round(float(value), 8)
    return value


def _from_plain(kind: Any, value: Any) -> Any:
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{field.name: _from_plain(field.type, value[field.name]) for field in dataclasses.fields(kind)})
    if typing.get_origin(kind) is dict:
        return {key: _from_plain(typing.get_args(kind)[1], entry) for key, entry in value.items()}
    return np.array(value, dtype=float) if kind == Array else kind(value)


def dump_calibration(benchmarks: dict[str, BenchmarkModel], correlations: dict[str, Array]) -> dict[str, Any]:
    """The file's content. The name is a hash of the parameters, so it changes whenever an estimate could."""
    parameters = _to_plain({"benchmarks": benchmarks, "correlations": correlations})
    digest = hashlib.sha256(json.dumps(parameters).encode()).hexdigest()
    return {"format": FORMAT, "name": f"tinyboard-{digest[:8]}", **parameters}


def load_calibration(path: str | Path) -> Calibration:
    """Read a `calibration.json` that `tinyboard calibrate` wrote."""
    remedy = "Build it again with `tinyboard calibrate`."
    try:
        content = json.loads(Path(path).read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"format {content['format']}, where this version reads {FORMAT}")
        calibration: Calibration = _from_plain(Calibration, content)
        for benchmark in BENCHMARKS:
            if not np.isfinite(calibration.score(benchmark, np.ones((1, ITEMS))).margins["value"]).all():
                raise ValueError(f"{benchmark} has parameters that are not numbers")
    except OSError as error:
        raise CalibrationError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise CalibrationError(f"{path}: not a tinyboard calibration ({error!r}). {remedy}") from error
    return calibration


@cache
def embedded() -> Calibration:
    """The calibration that ships with tinyboard."""
    return load_calibration(DATA / "calibration.json")
