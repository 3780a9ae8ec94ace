"""A view of the board as CSV. It is made by column, so that a large one is quick. Scores are fractions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from estimator import Suite
from estimator.readers.exports.cells import MAX_CELL, SCORES_SUFFIX, answer_cells, deep_cells, source_columns
from estimator.runs.stored import run_to_dict
from estimator.scoring.estimates import AVERAGE
from leaderboard.board.export import FACTS, MORE_FACTS, WHOLE_NUMBERS, run_on
from leaderboard.board.facts import DEEP_FIGURES, ORIGINAL
from leaderboard.board.snapshot import Positions, Snapshot, bounds_of
from leaderboard.board.view import TINY, View
from leaderboard.common.display import as_cell, columns

ROWS_AT_ONCE = 2_500


def _names(suite: Suite) -> list[str]:
    figures = [f"{column}{part}" for column in columns(suite) for part in ("", "_low", "_high", "_full")]
    figures.remove(f"{AVERAGE}_full")
    names = [*FACTS, "estimator", "calibration", "rank_best", "rank_worst", *figures, "warnings", *MORE_FACTS]
    return [*names, *(key + SCORES_SUFFIX for key in suite.benchmarks), *source_columns(suite.tasks)]


def _figures(rows: pd.DataFrame, column: str) -> tuple[Any, Any, Any]:
    low, high = bounds_of(rows, column)
    return rows[column].to_numpy(float), np.maximum(low, 0), np.minimum(high, 1)


def _answer_cells(board: Snapshot, key: str) -> dict[str, str]:
    return answer_cells(run_to_dict(run_on(board, key)))


def _cells(board: Snapshot, view: View, positions: Positions, with_scores: bool) -> dict[str, Any]:
    rows, tiny = board.rows_at(view, positions), board.figures(TINY).take(positions)
    is_submitted, labels = (
        rows.id.notna().to_numpy(),
        {"estimator": view.estimator, "calibration": board.calibration_name(view.estimator)},
    )
    cells: dict[Any, Any] = dict(rows.items())
    deep = rows[DEEP_FIGURES].dropna()
    for column in columns(board.suite):
        cells |= dict(zip((column, f"{column}_low", f"{column}_high"), _figures(rows, column), strict=True))
        if column != AVERAGE:
            full = np.where(rows[f"{column}_source"].array == ORIGINAL, np.nan, rows[f"{column}_full"])
            cells[f"{column}_full"] = np.where(is_submitted, full, rows[column])
            if len(deep):
                sources = zip(("value", "low", "high"), _figures(tiny, column), strict=True)
                has_deep = rows[DEEP_FIGURES].str.contains(f'"{column}":', regex=False, na=False).to_numpy(bool)
                cells |= {f"{column} tiny {part}": np.where(has_deep, figure, np.nan) for part, figure in sources}
    more = [pd.DataFrame([deep_cells(orjson.loads(text)) for text in deep.tolist()], deep.index)]
    if with_scores:
        keys = rows.id.dropna()
        more.append(pd.DataFrame([_answer_cells(board, key) for key in keys.tolist()], keys.index))
    cells |= {name: column for frame in more for name, column in frame.reindex(rows.index).items()}
    cells |= {name: pd.Series(text, rows.index).where(is_submitted) for name, text in labels.items()}
    cells |= {name: pa.array(rows[name], from_pandas=True).cast(pa.int64(), safe=False) for name in WHOLE_NUMBERS}
    for name in ("model", "label", "note", "account", "author"):
        texts = pa.array(rows[name], from_pandas=True)
        if texts.null_count < len(texts):
            cells[name] = pa.array(list(map(as_cell, texts.to_pylist())), pa.string())
    return cells


def csv_parts(board: Snapshot, view: View, positions: Positions, with_scores: bool) -> Iterator[bytes]:
    names = _names(board.suite)
    if with_scores:  # a long record's answers may need further columns
        long = (
            key for key in board.rows_at(view, positions).id.dropna() if len(board.submissions[key].line) > MAX_CELL / 2
        )
        names = list(
            dict.fromkeys([*names, *(name for key in long for name in _answer_cells(board, key) if " +" in name)])
        )
    for start in range(0, max(len(positions), 1), ROWS_AT_ONCE):
        chunk, text = positions[start : start + ROWS_AT_ONCE], pa.BufferOutputStream()
        cells = _cells(board, view, chunk, with_scores)
        arrays = [pa.array(cells[name], from_pandas=True) if name in cells else pa.nulls(len(chunk)) for name in names]
        # Arrow quotes every text, so a spreadsheet that splits at semicolons finds no formula inside a name.
        pyarrow.csv.write_csv(pa.table(arrays, names), text, pyarrow.csv.WriteOptions(include_header=start == 0))
        yield text.getvalue().to_pybytes()
