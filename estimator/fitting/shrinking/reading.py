"""Read a response matrix from a table, and its questions from JSON Lines."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimator.benchmarks.items import Doc
from estimator.errors import InputError
from estimator.fitting import tables
from estimator.fitting.shrinking.logs import matrix_of_logs, rows_in
from estimator.fitting.shrinking.matrix import Matrix
from estimator.notices import excerpt, first_few, not_utf8, one_line
from estimator.readers.files import filenames
from estimator.readers.files.sources import Progress
from estimator.readers.vectors import cells, headings, summaries

_ITEM_ID = re.compile(r"[\w.-]+:\d+")
_MODEL_NAMES = ("model", "model_name", "name")
_ITEM_NAMES = ("item", "item_id", "id", "doc_id", "question_id")
_NO_ITEMS = re.compile(r"|source|full|index|unnamed: \d+|organi[sz]ation")


def _blame_encoding_or(cause: str, *names: str) -> str:
    """Say why a name is there twice: the file's encoding if one of `names` lost letters, and otherwise `cause`."""
    return next((not_utf8(name) for name in names if "\ufffd" in name), cause)


def _without_metrics(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a row of metric names under the headings."""
    first = [cell for cell in table.to_numpy()[:1, 1:].ravel() if cell]
    return table[1:] if _is_remark(first) and any(map(headings.is_metric, first)) else table


def _by_model(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A row per model, from a table with a row per item, or with a row per model and item."""
    names = [str(name).lower() for name in table.columns]
    model, item = (
        next((names.index(name) for name in own if name in names), None) for own in (_MODEL_NAMES, _ITEM_NAMES)
    )
    if model is not None and item is not None and len(names) <= 4:
        long = pd.DataFrame({"model": table.iloc[:, model], "item": table.iloc[:, item], "score": table.iloc[:, -1]})
        if (twice := long.duplicated(["model", "item"])).any():
            cause = _blame_encoding_or("this model's item is there twice. Keep one row.", *long[twice].iloc[0, :2])
            raise InputError(f"{path}, line {long.index[twice][0]}: {cause}")
        wide = long.pivot(index="model", columns="item", values="score").loc[long.model.unique(), long.item.unique()]
        return wide.fillna("").reset_index()
    # An item to a row. Not every row needs an item's id, since a few may be summaries.
    if model is None and sum(bool(_ITEM_ID.fullmatch(str(cell))) for cell in table.iloc[:, 0]) > 0.8 * len(table):
        return table.set_index(table.columns[0]).T.rename_axis("model").reset_index()
    return table


def _is_remark(column: Iterable[object]) -> bool:
    """Text, and never a number."""
    has_text = False
    for value in (cells.value_of(str(cell).strip()) for cell in column):
        if value is not None and value == value:
            return False
        has_text |= value is None
    return has_text


def _are_summaries(names: Iterable[str], rows: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Which rows of cells are totals or means, by their names or by their values."""
    is_summary = np.array([summaries.is_label(name) for name in names], dtype=bool)
    sample = rows[~is_summary][:, summaries.sample_of(rows.shape[1])]
    codes, texts = pd.factorize(sample.ravel())
    values = np.array([cells.value_of(str(text).strip()) for text in texts], dtype=float)
    is_summary[~is_summary] = summaries.among_rows(values[codes].reshape(sample.shape))
    return is_summary


def _summary_note(kind: str, names: NDArray[np.str_]) -> list[str]:
    listed = first_few([excerpt(name) for name in names.tolist()], 5)
    return [f"Left out of the {kind} as a total or a mean: {listed}."] if listed else []


def _matrix_of_table(path: Path) -> Matrix:
    table = _by_model(_without_metrics(tables.read_cells(path)), path)
    names = [str(name).lower() for name in table.columns]
    model = next((names.index(name) for name in _MODEL_NAMES if name in names), 0)
    table = table.loc[[not _NO_ITEMS.fullmatch(str(name).lower() or "?") for name in table.iloc[:, model]]]
    if table.empty:
        raise InputError(f"{path}: there is a heading, but no row. Give a row for each model.")
    grid = table.to_numpy()
    columns = np.flatnonzero(
        [at != model and not _NO_ITEMS.fullmatch(name) and not _is_remark(grid[:, at]) for at, name in enumerate(names)]
    )
    ids = np.array([one_line(str(name)) for name in table.columns[columns]], dtype=str)
    models = np.array([one_line(str(name)) for name in grid[:, model]], dtype=str)
    is_item = ~_are_summaries(ids, grid[:, columns].T)
    is_model = ~_are_summaries(models, grid[:, columns[is_item]])
    notes = (*_summary_note("items", ids[~is_item]), *_summary_note("models", models[~is_model]))
    table, items = table[is_model], pd.Index(ids[is_item])
    if items.has_duplicates:
        twice = items[items.duplicated()][0]
        cause = f"the item {excerpt(twice)} is there twice. Give each column a name of its own."
        raise InputError(f"{path}: {_blame_encoding_or(cause, twice)}")
    full = tables.fractions(table.iloc[:, [names.index("full")]], path)[:, 0] if "full" in names else None
    scores = tables.fractions(table.iloc[:, columns[is_item]], path)
    return Matrix(str(path), models[is_model], items.tolist(), scores, full, notes=notes)


def read_questions(path: Path, ids: list[str]) -> dict[str, Doc]:
    """Lines of `id` and `doc`, or a harness log."""
    docs = {}
    by_number = {name.rpartition(":")[2]: name for name in ids}
    for origin, rows in rows_in(path):
        task = filenames.task_of(PurePosixPath(origin.path.name))
        for line, row in rows:
            if not isinstance(row, dict) or not isinstance(row.get("doc"), dict):
                raise InputError(
                    f"{origin}, line {line}: it has no `doc`. Give lines of `id` and `doc`, or a harness log."
                )
            number = str(row.get("doc_id"))
            docs[str(row.get("id") or (f"{task}:{number}" if task else by_number.get(number)))] = row["doc"]
    if lacking := [name for name in ids if name not in docs]:
        raise InputError(
            f"{path}: {len(lacking)} items have no question, such as {excerpt(lacking[0])}. Give one for each column, "
            "with the column's name as its `id`."
        )
    return docs


def read_matrix(
    path: Path, questions: Path | None = None, metric: str | None = None, progress: Progress | None = None
) -> Matrix:
    """From a table, or from a folder or an archive of many models' full logs."""
    is_logs = path.is_dir() or path.name.endswith((".zip", ".tar", ".tar.gz", ".tgz"))
    matrix = (matrix_of_logs(path, metric, progress) if is_logs else _matrix_of_table(path)).tidied()
    facts = matrix.facts | ({"metric": metric} if metric else {})
    return replace(matrix, facts=facts, docs=read_questions(questions, matrix.ids) if questions else matrix.docs)
