"""The response matrix: many models' scores on a benchmark's items, with their true full scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator.benchmarks import Benchmark
from estimator.benchmarks.scores import max_missing
from estimator.errors import InputError
from estimator.fitting import tables
from estimator.fitting.organisations import folds_of, organisations_of
from estimator.fitting.simulation import Counts
from estimator.notices import excerpt
from estimator.parameters.curves import Array

Columns = NDArray[np.intp]
_BY_RUN = ("models", "organisations", "sources", "full", "scores")


@dataclass(frozen=True)
class Responses:
    """A row per run and a column per item of `benchmark`. Before shrinking, that is every item of the full task."""

    benchmark: Benchmark
    models: NDArray[np.str_]
    organisations: NDArray[np.str_]
    sources: NDArray[np.str_]
    full: Array
    scores: Array
    where: str
    """The file or folder, for messages."""
    notes: tuple[str, ...] = ()
    """What was left out or assumed in reading it."""
    counts: Counts | None = None

    @classmethod
    def of(cls, benchmark: Benchmark, table: pd.DataFrame, where: object, notes: Sequence[str]) -> "Responses":
        """Build it from a table with the columns model, source and full, and one for each of the benchmark's items."""
        models, sources, full = table.model.to_numpy(str), table.source.to_numpy(str), table.full.to_numpy(float)
        scores = np.ascontiguousarray(table[benchmark.item_ids].to_numpy(float))
        return cls(benchmark, models, organisations_of(models), sources, full, scores, str(where), tuple(notes))

    def __len__(self) -> int:
        return len(self.full)

    @cached_property
    def folds(self) -> NDArray[np.int64]:
        return folds_of(self.organisations)

    def select(self, rows: NDArray[Any]) -> "Responses":
        """Return some of the runs."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_RUN})

    def with_items(self, columns: Columns) -> "Responses":
        """Return a copy of the scores on some items, which are numbered anew."""
        items = tuple(replace(self.benchmark.items[column], position=at) for at, column in enumerate(columns))
        return replace(self, benchmark=replace(self.benchmark, items=items), scores=self.scores.take(columns, axis=1))

    def columns_of(self, item_ids: Sequence[str]) -> Columns:
        columns = pd.Index(self.benchmark.item_ids).get_indexer(pd.Index(item_ids))
        if columns.min() < 0:
            raise InputError(
                f"{self.where}: the item {excerpt(item_ids[int(columns.argmin())])} is missing. Add its column."
            )
        return columns


def joined(matrices: Sequence[Responses]) -> Responses:
    """Return the runs of several matrices of the same items as one."""
    first = matrices[0]
    for other in matrices:
        if other.benchmark.item_ids != first.benchmark.item_ids:
            raise InputError(f"{other.where}: its items are not those of {first.where}. Give both the same columns.")
    columns: dict[str, Any] = {name: np.concatenate([getattr(matrix, name) for matrix in matrices]) for name in _BY_RUN}
    columns["organisations"] = organisations_of(columns["models"])
    return replace(first, notes=tuple(note for matrix in matrices for note in matrix.notes), **columns)


def with_draws(responses: Responses, seed: int) -> Responses:
    """Draw right or wrong for each score that is a mean over several samples, since a user's run is one sample."""
    scores = responses.scores
    drawn = np.where(np.isnan(scores), np.nan, np.random.default_rng(seed).random(scores.shape) < scores)
    return replace(responses, scores=drawn, full=responses.full + np.nanmean(drawn - scores, axis=1))


def read_table(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """Read the named columns of a table: the first as text, and the others as numbers."""
    table = tables.named(tables.read_cells(path), list(columns), path)
    numbers = table.iloc[:, 1:].apply(pd.to_numeric, errors="coerce")
    return pd.concat([table.iloc[:, :1].astype(str), numbers], axis=1).reset_index(drop=True)


def _read_file(benchmark: Benchmark, path: Path, skip_incomplete: bool) -> tuple[pd.DataFrame, list[str]]:
    table, notes, _ = tables.read_scores(path, benchmark.item_ids)
    scores = table[benchmark.item_ids].to_numpy(float)
    is_incomplete = np.isnan(scores).sum(axis=1) > max_missing(benchmark.count)
    for row in np.flatnonzero((is_incomplete & (not skip_incomplete)) | table.full.isna() | (table.model == "")):
        where = f"{path}, line {table.index[int(row)]}"
        benchmark.check(scores[row], where)
        raise InputError(f"{where}: a row needs a model name and, under `full`, a fraction between 0 and 1.")
    return table[~is_incomplete], notes


def read_responses(benchmark: Benchmark, paths: Sequence[Path], more: Sequence[Path] = ()) -> Responses:
    """Read scores on a benchmark's given items. A row with too many gaps is an error, but is skipped in `more`."""
    files = [_read_file(benchmark, path, path in more) for path in (*paths, *more)]
    notes = [note for _, notes_of_file in files for note in notes_of_file]
    return Responses.of(benchmark, pd.concat(table for table, _ in files), paths[0], notes)


def read_counts(benchmark: Benchmark, counts_path: Path, models_path: Path) -> Counts:
    """Read how many of some models got each item of the full benchmark right, and those models' full scores."""
    table, models = pd.read_csv(counts_path), read_table(models_path, ["model", "full"])
    shares = (table.iloc[:, -1].to_numpy(float) + 0.5) / (len(models) + 1)
    by_position = pd.Series(shares, table.position)[table.position.notna().to_numpy()]
    return Counts(by_position.reindex(range(benchmark.count)).to_numpy(float), shares, models.full.to_numpy(float))
