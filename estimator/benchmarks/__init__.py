"""Tasks, the benchmarks among them, suites, and loading their files."""

from estimator.benchmarks.benchmark import AnyCalibration, Benchmark
from estimator.benchmarks.builtin import (
    BENCHMARKS,
    DEFAULT_SUITE,
    builtin_benchmark,
    builtin_suites,
    find_benchmark,
    get_benchmark,
    home_suite,
    load_benchmark,
    load_suite,
)
from estimator.benchmarks.suite import Suite
from estimator.benchmarks.task import Task

__all__ = [
    "BENCHMARKS",
    "DEFAULT_SUITE",
    "AnyCalibration",
    "Benchmark",
    "Suite",
    "Task",
    "builtin_benchmark",
    "builtin_suites",
    "find_benchmark",
    "get_benchmark",
    "home_suite",
    "load_benchmark",
    "load_suite",
]
