"""How hard each item of a whole benchmark is. Deeper runs use this as a control variate, and nothing else does."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from estimator.benchmarks import Benchmark
from estimator.deeper.order import has_order
from estimator.errors import InputError
from estimator.fitting.responses import Responses
from estimator.parameters.curves import Array

Place = tuple[str, int | None]
"""An item's task and `doc_id`."""


def with_difficulty(benchmark: Benchmark, places: Sequence[Place], share_right: Array) -> Benchmark:
    """Return the benchmark with each item's share of right answers. An item without one gets the mean."""
    mean, known = float(np.nanmean(share_right)), dict(zip(places, share_right.tolist(), strict=True))
    percent_right = {}
    for task, size in benchmark.full_tasks.items():
        shares = np.nan_to_num([known.get((task, doc_id), mean) for doc_id in range(size)], nan=mean)
        percent_right[task] = "".join(f"{min(int(100 * share), 99):02d}" for share in shares)
    return replace(benchmark, percent_right=percent_right if has_order(benchmark) else {})


def places_in(responses: Responses) -> list[Place]:
    """Return the place of each row of the full test set, which a matrix of the whole benchmark has as its columns."""
    benchmark = responses.benchmark
    if benchmark.count == benchmark.size:
        return [(item.task, item.full_id) for item in benchmark.items]
    return [(task, doc_id) for task, size in benchmark.full_tasks.items() for doc_id in range(size)]


def _shares_in(path: Path) -> "pd.Series[float]":
    """Read the share of right answers by row, from a response matrix, a table of counts or an item bank."""
    table = pd.read_csv(path)
    if "model" in table:
        return table.drop(columns="model").mean().rename(lambda name: int(name.rpartition(":")[2]))
    if "parent_row" in table:
        return table.set_index("parent_row").iloc[:, -1] / int(table.columns[-1].removeprefix("right_of_"))
    return table.set_index("row").p


def read_shares(paths: Sequence[Path], size: int) -> Array:
    """Return each row's share of right answers, as the mean over the files that know it."""
    columns = []
    for path in paths:
        try:
            columns.append(_shares_in(path).reindex(range(size)))
        except (OSError, KeyError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{path}: cannot be read ({error!r}). See docs/architecture.md for the format.") from error
    return pd.concat(columns, axis=1).mean(axis=1).to_numpy(float)
