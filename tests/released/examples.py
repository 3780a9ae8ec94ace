"""Estimates and differences of fixed answers, using only names that every release since 9b8c36d has."""

from pathlib import Path

import numpy as np

import estimator


def estimates_and_differences():
    """Return figures for each built-in benchmark, and for a benchmark's file that release 9b8c36d wrote."""
    chat = estimator.load_suite("chat").benchmarks
    benchmarks = estimator.BENCHMARKS | {key: chat[key] for key in ("ifeval", "mmlu_pro")}
    figures = {}
    for key, benchmark in (
        benchmarks | {"file": estimator.load_benchmark(Path(__file__).parent / "benchmark.json")}
    ).items():
        weak, strong = (estimator.estimate(np.arange(benchmark.count) % 10 < right, benchmark) for right in (3, 7))
        change = estimator.difference(weak, strong)
        difference = {name: getattr(change, name) for name in ("value", "low", "high", "verdict")}
        figures[key] = {"weak": weak.to_dict(), "strong": strong.to_dict(), "difference": difference}
    return figures
