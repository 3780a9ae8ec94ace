"""Benchmarks and suites, and loading their files."""

from estimator.benchmarks.benchmark import AnyCalibration, Benchmark
from estimator.benchmarks.builtin import (
    BENCHMARKS,
    DEFAULT_SUITE,
    builtin_suites,
    find_benchmark,
    get_benchmark,
    home_suite,
    load_benchmark,
    load_suite,
)
from estimator.benchmarks.scores import max_missing
from estimator.benchmarks.suite import Suite

# Released names. They hold for the default suite alone, so nothing in tinyboard reads them.
ITEMS = BENCHMARKS["arc"].count
MAX_MISSING = max_missing(ITEMS)

__all__ = [
    "BENCHMARKS",
    "DEFAULT_SUITE",
    "ITEMS",
    "MAX_MISSING",
    "AnyCalibration",
    "Benchmark",
    "Suite",
    "builtin_suites",
    "find_benchmark",
    "get_benchmark",
    "home_suite",
    "load_benchmark",
    "load_suite",
]
