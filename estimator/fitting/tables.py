"""Read a table of many models' results, as users save it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator.errors import InputError
from estimator.notices import excerpt, first_few, not_utf8, one_line, readable
from estimator.parameters.curves import Array
from estimator.readers.files.limits import Budget
from estimator.readers.files.sources import Origin, Walker, reporting_damage
from estimator.readers.tables import cells, headings, summaries
from estimator.readers.tables.sheets import sheets_in

RUN_COLUMNS = ("model", "source", "full")
# The harness's metrics for an item. Of several in a log, the first of these is taken.
METRICS = ("prompt_level_strict_acc", "exact_match", "acc_norm", "acc")
_ITEM_ID = re.compile(r"[\w.-]+:\d+")
_MODEL_NAMES = ("model", "model_name", "name")
_ITEM_NAMES = ("item", "item_id", "id", "doc_id", "question_id")
_NO_ITEMS = re.compile(r"|source|full|index|unnamed: \d+|organi[sz]ation")


def read_cells(path: Path) -> pd.DataFrame:
    """Read text cells under their headings, indexed by line. Titles, empty rows and empty columns are dropped."""
    origin, text_of = (
        Origin(PurePosixPath(path.as_posix())),
        lru_cache(2**16, typed=True)(lambda cell: readable(cells.text_of(cell))),
    )
    numbers, rows, walker = list[int](), list[list[str]](), Walker(Budget())
    with reporting_damage(origin):
        for sheet in islice(chain.from_iterable(map(sheets_in, walker.walk([(path, origin)]))), 1):
            for number, row in chain([(0, sheet.heading)] * bool(sheet.heading), sheet.head, sheet.rest):
                numbers.append(number)
                rows.append(list(map(text_of, row)))
    if walker.refusals:
        raise walker.refusals[0]
    if not rows:
        raise InputError(f"{path}: cannot be read as a table (it is empty). Check the path, and save it as CSV.")
    grid = np.full((len(rows), max(map(len, rows))), "", dtype=object)
    for line, row in zip(grid, rows, strict=True):
        line[: len(row)] = row
    is_filled = grid != ""
    # The heading is the first row with about as many filled cells as the others have.
    start = int(np.argmax(2 * is_filled.sum(axis=1) > is_filled.any(axis=0).sum()))
    columns = np.flatnonzero(is_filled[start:].any(axis=0))
    is_kept = is_filled[:, columns[1:]].any(axis=1) & (grid != grid[start]).any(axis=1)
    kept = start + np.flatnonzero(is_kept[start:])
    heading = grid[start, columns].tolist()
    return pd.DataFrame(grid[np.ix_(kept, columns)], np.array(numbers)[kept], heading, dtype=object)


def named(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    """Return the columns of these names, in any letter case."""
    places = {str(name).lower(): at for at, name in enumerate(table.columns)}
    if absent := [name for name in names if name.lower() not in places]:
        raise InputError(
            f"{path}: the column {absent[0]!r} is missing. See docs/reference/benchmarks.md for the format."
        )
    return table.iloc[:, [places[name.lower()] for name in names]].set_axis(names, axis=1)


def fractions(table: pd.DataFrame, path: Path) -> Array:
    """Return every cell as a number from 0 to 1; NaN for an empty one."""
    codes, texts = pd.factorize(table.to_numpy().ravel())
    values = [cells.value_of(str(text).strip()) for text in texts]
    for code, value in enumerate(values):
        if value is None or value < 0 or value > 1.0001:
            row, column = divmod(int(np.argmax(codes == code)), table.shape[1])
            raise InputError(
                f"{path}, line {table.index[row]}: {excerpt(texts[code])} under {excerpt(table.columns[column])} is "
                "not a fraction between 0 and 1. Write 1 for right, 0 for wrong, and nothing for unknown."
            )
    return np.array(values, dtype=float).clip(0, 1)[codes].reshape(table.shape)


def _cause_of_repeat(cause: str, *names: str) -> str:
    """Say why a name is there twice: the file's encoding if one of `names` lost letters, and otherwise `cause`."""
    return next((not_utf8(name) for name in names if "\ufffd" in name), cause)


def _is_remark(column: Iterable[object]) -> bool:
    """Return whether the cells hold text, and never a number."""
    has_text = False
    for value in (cells.value_of(str(cell).strip()) for cell in column):
        if value is not None and value == value:
            return False
        has_text |= value is None
    return has_text


def _without_metric_row(table: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """Drop a row of metric names under the headings. Also return the metric, if the row names one of the harness's."""
    first_row = [cell for cell in table.to_numpy()[:1, 1:].ravel() if cell]
    if not (_is_remark(first_row) and any(map(headings.is_metric, first_row))):
        return table, None
    metrics = {cell.lower().partition(",")[0].strip() for cell in first_row} & set(METRICS)
    return table[1:], metrics.pop() if len(metrics) == 1 else None


def _column_named(table: pd.DataFrame, names: Iterable[str]) -> int | None:
    lowered = [str(name).lower() for name in table.columns]
    return next((lowered.index(name) for name in names if name in lowered), None)


def _by_model(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return a row per model, also from a table with a row per item, or with a row per model and item."""
    model, item = _column_named(table, _MODEL_NAMES), _column_named(table, _ITEM_NAMES)
    if model is not None and item is not None and len(table.columns) <= 4:
        long = pd.DataFrame({"model": table.iloc[:, model], "item": table.iloc[:, item], "score": table.iloc[:, -1]})
        if (twice := long.duplicated(["model", "item"])).any():
            cause = _cause_of_repeat("this model's item is there twice. Keep one row.", *long[twice].iloc[0, :2])
            raise InputError(f"{path}, line {long.index[twice][0]}: {cause}")
        wide = long.pivot(index="model", columns="item", values="score").loc[long.model.unique(), long.item.unique()]
        return wide.fillna("").reset_index()
    # An item to a row. Not every row needs an item's id, since a few may be summaries.
    if model is None and sum(bool(_ITEM_ID.fullmatch(str(cell))) for cell in table.iloc[:, 0]) > 0.8 * len(table):
        return table.set_index(table.columns[0]).T.rename_axis("model").reset_index()
    return table


def _are_summaries(names: Iterable[str], rows: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Return which rows of cells are totals or means, going by their names and their values."""
    is_summary = np.array([summaries.is_label(name) for name in names], dtype=bool)
    sample = rows[~is_summary][:, summaries.sample_of(rows.shape[1])]
    codes, texts = pd.factorize(sample.ravel())
    values = np.array([cells.value_of(str(text).strip()) for text in texts], dtype=float)
    is_summary[~is_summary] = summaries.among_rows(values[codes].reshape(sample.shape))
    return is_summary


def _summary_note(kind: str, names: NDArray[np.str_]) -> list[str]:
    listed = first_few([excerpt(name) for name in names.tolist()], 5)
    return [f"Left out of the {kind} as a total or a mean: {listed}."] if listed else []


def _item_columns(table: pd.DataFrame, model_column: int, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns that hold items, and a note on any summaries among them."""
    grid, names = table.to_numpy(), np.array([one_line(str(name)) for name in table.columns], dtype=str)
    columns = np.flatnonzero(
        [
            at != model_column
            and not _NO_ITEMS.fullmatch(name.lower())
            and name != "model"
            and not _is_remark(grid[:, at])
            for at, name in enumerate(names)
        ]
    )
    is_item = ~_are_summaries(names[columns], grid[:, columns].T)
    item_ids = pd.Index(names[columns[is_item]])
    if item_ids.has_duplicates:
        twice = item_ids[item_ids.duplicated()][0]
        cause = f"the item {excerpt(twice)} is there twice. Give each column a name of its own."
        raise InputError(f"{path}: {_cause_of_repeat(cause, twice)}")
    return table.iloc[:, columns[is_item]].set_axis(item_ids, axis=1), _summary_note("items", names[columns[~is_item]])


def read_scores(path: Path, item_ids: list[str] | None = None) -> tuple[pd.DataFrame, list[str], str | None]:
    """Read a response matrix. Return its table, notes on what was left out, and its metric if it names one.

    The table has RUN_COLUMNS and then the items: those of `item_ids`, or else all. Only then may `full` be absent.
    """
    table, metric = _without_metric_row(read_cells(path))
    table = _by_model(table, path)
    model_column = _column_named(table, _MODEL_NAMES) or 0
    table = table.loc[[not _NO_ITEMS.fullmatch(str(name).lower() or "?") for name in table.iloc[:, model_column]]]
    if table.empty:
        raise InputError(f"{path}: there is a heading, but no row. Give a row for each model.")
    items, notes = (named(table, item_ids, path), []) if item_ids else _item_columns(table, model_column, path)
    models = np.array([one_line(str(name)) for name in table.iloc[:, model_column]], dtype=str)
    is_model = ~_are_summaries(models, items.to_numpy())
    table, items = table[is_model], items[is_model]

    runs = pd.DataFrame({"model": models[is_model], "source": "own"}, table.index)
    if _column_named(table, ["source"]) is not None:
        runs["source"] = [source or "own" for source in named(table, ["source"], path).source]
    if item_ids or _column_named(table, ["full"]) is not None:
        runs["full"] = fractions(named(table, ["full"], path), path)[:, 0]
    scores = pd.DataFrame(fractions(items, path), items.index, items.columns)
    return pd.concat([runs, scores], axis=1), notes + _summary_note("models", models[~is_model]), metric
