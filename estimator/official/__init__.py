"""The tinyBenchmarks authors' calibration: their parameter file, and their estimator."""

from estimator.official.loading import load_official
from estimator.official.scoring import OfficialCalibration

__all__ = ["OfficialCalibration", "load_official"]
