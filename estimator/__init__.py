"""Estimate full benchmark scores from the 100 tinyBenchmarks items of each, with 95% intervals."""

from estimator.benchmarks import BENCHMARKS, Benchmark
from estimator.calibration import AnyCalibration, Calibration, load_calibration
from estimator.compat import evaluate, open_calibration
from estimator.differences import Difference, compare, difference
from estimator.errors import CalibrationError, InputError, TinyboardError
from estimator.estimates import Estimate, Interval, average, estimate, estimate_many
from estimator.notices import Notice
from estimator.official import OfficialCalibration, load_official
from estimator.personfit import undo_interleave
from estimator.readers import read, read_data, read_text
from estimator.runs import Answers, Details, Run

__all__ = [
    "BENCHMARKS",
    "Answers",
    "AnyCalibration",
    "Benchmark",
    "Calibration",
    "CalibrationError",
    "Details",
    "Difference",
    "Estimate",
    "InputError",
    "Interval",
    "Notice",
    "OfficialCalibration",
    "Run",
    "TinyboardError",
    "average",
    "compare",
    "difference",
    "estimate",
    "estimate_many",
    "evaluate",
    "load_calibration",
    "load_official",
    "open_calibration",
    "read",
    "read_data",
    "read_text",
    "undo_interleave",
]
