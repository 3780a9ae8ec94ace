"""Estimate full benchmark scores from a few items of each, with 95% intervals.

docs/reference/library.md lists every name.
"""

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import Diagnosis
from estimator.benchmarks import BENCHMARKS, AnyCalibration, Benchmark, Suite, Task, load_benchmark, load_suite
from estimator.benchmarks.calibration import Calibration, load_calibration
from estimator.benchmarks.files import save_benchmark
from estimator.decisions.by_id import DeepDecision, decide
from estimator.decisions.comparison import Comparison
from estimator.decisions.decision import Decision, judge
from estimator.decisions.gate import Gate, gate
from estimator.decisions.likelihood import LikelihoodChange
from estimator.decisions.pairing import compare, difference
from estimator.decisions.table import Table, TableRow, tabulate
from estimator.deeper.order import item_order
from estimator.errors import CalibrationError, InputError, ModelError, TinyboardError
from estimator.fitting import shrink
from estimator.intervals import DeepEstimate, Interval
from estimator.notices import Notice
from estimator.official import OfficialCalibration, load_official
from estimator.readers import read, read_data, read_text
from estimator.running import run_model
from estimator.runs import Details, Identity, Run
from estimator.runs.scorecard import Scorecard
from estimator.runs.together import seen_together
from estimator.scoring.calibrations import evaluate, open_calibration
from estimator.scoring.differences import Difference
from estimator.scoring.estimates import Estimate, average, estimate, estimate_deep, estimate_many
from estimator.scoring.joint import joint
from estimator.scoring.personfit import undo_interleave

__version__ = "3.0.0"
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
    "ModelError",
    "Notice",
    "OfficialCalibration",
    "Run",
    "Scorecard",
    "Suite",
    "Table",
    "TableRow",
    "Task",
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
    "run_model",
    "save_benchmark",
    "seen_together",
    "shrink",
    "tabulate",
    "undo_interleave",
]
