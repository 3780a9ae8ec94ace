"""Read response files: one row per run, with its true full score and its 100 item scores."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator.benchmarks import ITEMS, Benchmark
from estimator.parameters.curves import Array
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.benchmarks.scores import check_scores

COLUMNS = [f"q{position:02d}" for position in range(ITEMS)]
FOLDS = 10
MIN_RUNS = 20
# Below this many runs the evidence is thin: validation leaves out one run at a time, and the interval is padded.
THIN = 100


@dataclass(frozen=True)
class Responses:
    benchmark: Benchmark
    models: NDArray[np.str_]
    sources: NDArray[np.str_]
    full: Array
    scores: Array

    def __len__(self) -> int:
        return len(self.full)

    def select(self, rows: NDArray[Any]) -> "Responses":
        return Responses(self.benchmark, self.models[rows], self.sources[rows], self.full[rows], self.scores[rows])

    @property
    def organisations(self) -> NDArray[np.str_]:
        return np.array([model.split("/")[0] for model in self.models])

    @property
    def folds(self) -> NDArray[np.int64]:
        """Near-copies abound within an organisation, so it stays in one fold: the same one on every benchmark."""
        folds = np.array([zlib.crc32(name.encode()) % FOLDS for name in self.organisations])
        return folds if len(self) >= THIN else np.arange(len(self))


def read_table(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, dtype={"model": str, "source": str})
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as CSV ({error}). Check the path and the format.") from error
    if absent := [column for column in columns if column not in table]:
        raise InputError(f"{path}: the column {absent[0]!r} is missing. See docs/method.md for the format.")
    return table


def _read_file(path: Path) -> pd.DataFrame:
    table = read_table(path, ["model", "full", *COLUMNS])
    for line, (model, full, scores) in enumerate(
        zip(table.model, table.full, table[COLUMNS].to_numpy(), strict=True), 2
    ):
        check_scores(scores, f"{path}, line {line}")
        if not isinstance(model, str) or not 0 <= pd.to_numeric(full, errors="coerce") <= 1:
            raise InputError(
                f"{path}, line {line}: a row needs a model name and, under `full`, a fraction between 0 and 1; "
                f"found {excerpt(model)} and {excerpt(full)}."
            )
    sources = table["source"].fillna("own") if "source" in table else pd.Series("own", table.index, name="source")
    return pd.concat([table[["model", "full", *COLUMNS]], sources], axis=1)


def read_responses(benchmark: Benchmark, paths: Sequence[Path]) -> Responses:
    table = pd.concat([_read_file(path) for path in paths])
    responses = Responses(
        benchmark,
        table.model.to_numpy(str),
        table.source.to_numpy(str),
        table.full.to_numpy(float),
        table[COLUMNS].to_numpy(float),
    )
    if len(responses) < MIN_RUNS or len(set(responses.folds)) < FOLDS // 2:
        raise InputError(
            f"{paths[0]}: {len(responses)} runs from {len(set(responses.organisations))} organisations are too few to "
            f"fit and validate {benchmark.title}. Give at least {MIN_RUNS}, from several organisations, or add --data."
        )
    return responses
