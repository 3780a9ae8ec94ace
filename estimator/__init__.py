"""Estimate full benchmark scores from a few items of each, with 95% intervals. docs/library.md lists every name."""

from estimator.benchmarks import BENCHMARKS, AnyCalibration, Benchmark, Suite, load_benchmark, load_suite
from estimator.benchmarks.calibration import Calibration, load_calibration
from estimator.benchmarks.files import save_benchmark
from estimator.decisions.comparison import Comparison
from estimator.decisions.decision import Decision, judge
from estimator.decisions.gate import Gate, gate
from estimator.decisions.likelihood import LikelihoodChange
from estimator.decisions.table import Table, TableRow, tabulate
from estimator.deeper.order import item_order
from estimator.deeper.score import estimate_deep
from estimator.deeper.verdict import DeepDecision, decide
from estimator.errors import CalibrationError, InputError, TinyboardError
from estimator.fitting import shrink
from estimator.notices import Notice
from estimator.official import OfficialCalibration, load_official
from estimator.readers import read, read_data, read_text
from estimator.runs import Answers, Details, Identity, Run
from estimator.runs.diagnosis import Diagnosis
from estimator.runs.scorecard import Scorecard
from estimator.runs.together import seen_together
from estimator.scoring.calibrations import evaluate, open_calibration
from estimator.scoring.differences import Difference, compare, difference
from estimator.scoring.estimates import DeepEstimate, Estimate, Interval, average, estimate, estimate_many
from estimator.scoring.joint import joint
from estimator.scoring.personfit import undo_interleave

__version__ = "2.1.0"
__all__ = [
    "BENCHMARKS",
    "Answers",
    "AnyCalibration",
    "Benchmark",
    "Calibration",
    "CalibrationError",
    "Comparison",
    "Decision",
    "DeepDecision",
    "DeepEstimate",
    "Details",
    "Diagnosis",
    "Difference",
    "Estimate",
    "Gate",
    "Identity",
    "InputError",
    "Interval",
    "LikelihoodChange",
    "Notice",
    "OfficialCalibration",
    "Run",
    "Scorecard",
    "Suite",
    "Table",
    "TableRow",
    "TinyboardError",
    "average",
    "compare",
    "decide",
    "difference",
    "estimate",
    "estimate_deep",
    "estimate_many",
    "evaluate",
    "gate",
    "item_order",
    "joint",
    "judge",
    "load_benchmark",
    "load_calibration",
    "load_official",
    "load_suite",
    "open_calibration",
    "read",
    "read_data",
    "read_text",
    "save_benchmark",
    "seen_together",
    "shrink",
    "tabulate",
    "undo_interleave",
]
