"""Response files: one row per run, with its true full score and its item scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator.benchmarks import DEFAULT_SUITE, Benchmark
from estimator.benchmarks.scores import most_missing
from estimator.errors import InputError
from estimator.fitting import tables
from estimator.fitting.organisations import THIN as THIN
from estimator.fitting.organisations import check_enough, folds_of, organisations_of
from estimator.fitting.simulation import Counts
from estimator.parameters.curves import Array

COLUMNS = DEFAULT_SUITE.members[0].item_ids


@dataclass(frozen=True)
class Responses:
    benchmark: Benchmark
    models: NDArray[np.str_]
    sources: NDArray[np.str_]
    full: Array
    scores: Array
    counts: Counts | None = None
    makers: NDArray[np.str_] | None = None
    """Where the names do not tell the organisations."""

    def __len__(self) -> int:
        return len(self.full)

    def select(self, rows: NDArray[Any]) -> "Responses":
        columns = {name: getattr(self, name)[rows] for name in ("models", "sources", "full", "scores")}
        return replace(self, makers=self.organisations[rows], **columns)

    @cached_property
    def organisations(self) -> NDArray[np.str_]:
        return organisations_of(self.models) if self.makers is None else self.makers

    @cached_property
    def folds(self) -> NDArray[np.int64]:
        return folds_of(self.organisations)


def read_table(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """The first column as text and the others as numbers."""
    table = tables.named(tables.read_cells(path), list(columns), path)
    numbers = table.iloc[:, 1:].apply(pd.to_numeric, errors="coerce")
    return pd.concat([table.iloc[:, :1].astype(str), numbers], axis=1).reset_index(drop=True)


def _read_file(benchmark: Benchmark, path: Path, skip_short: bool) -> Responses:
    table = tables.read_cells(path)
    own = tables.named(table, ["model", "full", *benchmark.item_ids], path)
    numbers, models = tables.fractions(own.iloc[:, 1:], path), np.char.strip(own.model.to_numpy(str))
    has_source = "source" in map(str.lower, table.columns)
    sources = tables.named(table, ["source"], path).source.to_numpy(str) if has_source else np.full(len(own), "")
    responses = Responses(benchmark, models, np.where(sources == "", "own", sources), numbers[:, 0], numbers[:, 1:])
    is_short = np.isnan(responses.scores).sum(axis=1) > most_missing(benchmark.count)
    for at in np.flatnonzero((is_short & (not skip_short)) | np.isnan(responses.full) | (models == "")):
        where = f"{path}, line {table.index[int(at)]}"
        benchmark.check(responses.scores[at], where)
        raise InputError(f"{where}: a row needs a model name and, under `full`, a fraction between 0 and 1.")
    return responses.select(~is_short)


def read_responses(benchmark: Benchmark, paths: Sequence[Path], more: Sequence[Path] = ()) -> Responses:
    """Rows of `more` that lack too many items are passed over; in `paths` they are an error."""
    parts = [_read_file(benchmark, path, path in more) for path in (*paths, *more)]
    columns = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("models", "sources", "full", "scores")
    )
    responses = Responses(benchmark, *columns)  # type: ignore[arg-type]
    check_enough(responses.organisations, paths[0], benchmark.title)
    return responses


def read_counts(benchmark: Benchmark, folder: Path) -> Counts | None:
    """How many of some models got each item of the full benchmark right, where the folder has that."""
    path = folder / f"{benchmark.key}.counts.csv"
    if not path.is_file():
        return None
    table, models = pd.read_csv(path), read_table(folder / f"{benchmark.key}.models.csv", ["model", "full"])
    shares = (table.iloc[:, -1].to_numpy(float) + 0.5) / (len(models) + 1)
    own = pd.Series(shares, table.position).loc[lambda by_position: by_position.index.notna()]
    return Counts(own.reindex(range(benchmark.count)).to_numpy(float), shares, models.full.to_numpy(float))
