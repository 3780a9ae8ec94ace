"""Build and measure calibrations and benchmarks. Unlike scoring, this needs pandas and SciPy."""

import os
from pathlib import Path

from estimator.benchmarks import Benchmark


def shrink(
    source: str | os.PathLike[str],
    items: int,
    name: str,
    *,
    questions: str | os.PathLike[str] | None = None,
    metric: str | None = None,
    method: str | None = None,
    seed: int = 0,
) -> Benchmark:
    """Make a benchmark of `items` items from a response matrix, or from a folder of many models' full logs.

    Its `measured` holds the cross-validated accuracy, and `save_benchmark` writes its file.
    """
    from estimator.fitting.shrinking import read_matrix
    from estimator.fitting.shrinking.shrink import shrink_to_sizes

    matrix = read_matrix(Path(source), Path(questions) if questions else None, metric)
    return shrink_to_sizes(matrix, [items], name, method=method, seed=seed)[0]
