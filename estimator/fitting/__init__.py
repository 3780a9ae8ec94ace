"""Make benchmarks and measure their accuracy. Unlike scoring, this needs pandas and SciPy."""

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
    """Make a tiny benchmark from many models' results on a whole one. docs/method.md explains the methods.

    Args:
        source: A table with a row per model and a column per item, or a folder of many models' full logs.
        items: How many items to choose.
        name: The new benchmark's name.
        questions: JSON Lines of `id` and `doc`, or a log. With it, items are found in logs by their text.
        metric: The key under which lm-eval logs the scores that `source` holds, such as "acc_norm".
        method: "stratified", "predictive", "tracking" or "clustering". By default, cross-validation decides between the
            first two.
        seed: For the methods that draw, and for the random items that the choice is compared with.

    Returns:
        The benchmark, for `save_benchmark`. Its `measured` holds the cross-validated accuracy, and warnings as "notes".

    Raises:
        InputError: The source cannot be read, or has fewer than 20 models from 5 organisations.

    Examples:
        >>> import numpy as np, pandas as pd
        >>> right = np.random.default_rng(0).random((20, 60)) < np.linspace(0.2, 0.8, 20)[:, None]
        >>> models = pd.Index([f"lab{at % 5}/model-{at}" for at in range(20)], name="model")
        >>> pd.DataFrame(right.astype(int), models).to_csv("results.csv")
        >>> shrink("results.csv", 20, "my_task", metric="acc").count
        20
    """
    from estimator.fitting.pipeline import Recipe, make_benchmark
    from estimator.fitting.shrinking import read_matrix

    responses = read_matrix(Path(source), Path(questions) if questions else None, metric, name=name)
    return make_benchmark(responses, Recipe(count=items, method=method, seed=seed))[0]
