"""The CSV of a view that is too large to carry item scores. It has the cells of a small one, but is made by column."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from estimator.readers.vectors.exports import deep_cells
from estimator.scoring.estimates import AVERAGE
from leaderboard.board.export import WHOLE_NUMBERS, csv_columns, exported_rows
from leaderboard.board.facts import DEEP_FIGURES, ORIGINAL
from leaderboard.board.snapshot import Positions, Snapshot, bounds_of
from leaderboard.board.view import View
from leaderboard.common.display import as_cell, columns

ROWS_AT_ONCE = 2_500


def _figure_cells(board: Snapshot, rows: pd.DataFrame, is_submitted: NDArray[np.bool_]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for column in columns(board.suite):
        low, high = bounds_of(rows, column)
        cells |= {column: rows[column], f"{column}_low": np.maximum(low, 0), f"{column}_high": np.minimum(high, 1)}
        if column != AVERAGE:
            full = np.where(rows[f"{column}_source"].array == ORIGINAL, np.nan, rows[f"{column}_full"])
            cells[f"{column}_full"] = np.where(is_submitted, full, rows[column])
    return cells


def _deep_cells(rows: pd.DataFrame) -> dict[Any, Any]:
    texts = rows[DEEP_FIGURES].dropna()
    entries = ({key: {"deep": deep} for key, deep in orjson.loads(text).items()} for text in texts.tolist())
    cells = pd.DataFrame([deep_cells({"benchmarks": entry}) for entry in entries], texts.index)
    return dict(cells.reindex(rows.index).items())


def _cells(board: Snapshot, view: View, positions: Positions) -> dict[str, Any]:
    rows, estimator = exported_rows(board, view, positions)
    is_submitted = rows.id.notna().to_numpy()
    labels = {"estimator": estimator, "calibration": board.calibration_name(estimator)}
    cells: dict[Any, Any] = dict(rows.items()) | _figure_cells(board, rows, is_submitted) | _deep_cells(rows)
    cells |= {name: pd.Series(text, rows.index).where(is_submitted) for name, text in labels.items()}
    cells |= {name: pa.array(rows[name], from_pandas=True).cast(pa.int64(), safe=False) for name in WHOLE_NUMBERS}
    for name in ("model", "label", "note", "account", "author"):
        texts = pa.array(rows[name], from_pandas=True)
        if texts.null_count < len(texts):
            cells[name] = pa.array(list(map(as_cell, texts.to_pylist())), pa.string())
    return cells


def large_csv_parts(board: Snapshot, view: View, positions: Positions) -> Iterator[bytes]:
    for start in range(0, len(positions), ROWS_AT_ONCE):
        chunk, text = positions[start : start + ROWS_AT_ONCE], pa.BufferOutputStream()
        cells, names = _cells(board, view, chunk), csv_columns(board.suite)
        arrays = [pa.array(cells[name], from_pandas=True) if name in cells else pa.nulls(len(chunk)) for name in names]
        # Every text is quoted, as in the smaller files.
        pyarrow.csv.write_csv(pa.table(arrays, names), text, pyarrow.csv.WriteOptions(include_header=start == 0))
        yield text.getvalue().to_pybytes()
