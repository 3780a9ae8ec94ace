"""Find the score vectors in lists and mappings, by laying them out as tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from estimator.errors import InputError
from estimator.notices import readable
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.vectors import cells, summaries
from estimator.readers.vectors.grids import line_of
from estimator.readers.vectors.tables import vectors_in
from estimator.readers.vectors.vector import Cell, Labels, Vector

_POSITION_KEYS = ("position", "doc_id")
MAX_FIELDS = 1000


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | Mapping)


def _table(heading: list[Any], rows: list[Any], where: str, labels: Labels) -> list[Vector]:
    lines = [
        line_of(f"{where}, entry {number}", ["NaN" if cell is None else cell for cell in row])
        for number, row in enumerate(rows, 1)
    ]
    return vectors_in([line_of(where, heading), *lines], where, labels)


def _in_list(values: list[Any], where: str, labels: Labels, depth: int) -> list[Vector]:
    if not any(map(_is_nested, values)):
        texts = line_of(where, values).cells
        return [Vector.of([Cell(f"{where}, position {at}", cell) for at, cell in enumerate(texts)], where, labels)]
    if all(isinstance(value, Mapping) for value in values):
        nested = [field for field in values[0].values() if _is_nested(field)]
        if nested and (len(values) < labels.shortest / 2 or any(len(field) in labels.counts for field in nested)):
            if len(values) > limits.MAX_RUNS * len(labels.suites[0]):
                raise limits.too_many_runs(where)
            return [vector for value in values for vector in vectors_of(value, where, labels, depth + 1)]
        heading = list(dict.fromkeys(key for record in values for key in record))
        if len(heading) > MAX_FIELDS or len(heading) * len(values) > 4 * sum(map(len, values)):
            raise IrrelevantError(f"{where}: the objects in the list have different keys. Give each the same ones.")
        return _table(heading, [[record.get(key, "") for key in heading] for record in values], where, labels)
    if len(values) == 1:
        return vectors_of(values[0], where, labels, depth + 1)
    if all(isinstance(value, list | tuple) for value in values):
        return _table([], values, where, labels)
    raise InputError(f"{where}: the list mixes scores with other lists. Give one flat list of scores.")


def _in_mapping(mapping: Mapping[Any, Any], where: str, labels: Labels, depth: int) -> list[Vector]:
    nested = {str(key): value for key, value in mapping.items() if _is_nested(value)}
    keys = [key for key in map(str, mapping) if not summaries.is_label(key)]
    if keys and all(cells.position_of(key) is not None for key in keys) and not nested:
        return _table(["position", "score"], list(mapping.items()), where, labels)
    if "columns" in nested and "data" in nested and all(isinstance(row, list) for row in nested["data"]):
        index = list(nested.get("index", range(len(nested["data"]))))  # pandas, orient="split"
        rows = [[at, *row] for at, row in zip(index, nested["data"], strict=False)]
        return _table(["index", *nested["columns"]], rows, where, labels)
    if any(key in nested for key in _POSITION_KEYS):
        columns = [list(column.values()) if isinstance(column, Mapping) else column for column in nested.values()]
        if len(set(map(len, columns))) > 1:
            raise InputError(f"{where}: the lists differ in length. Give one position for each score.")
        return _table(list(nested), list(zip(*columns, strict=True)), where, labels)

    if labelled := {key: benchmark for key in nested if (benchmark := labels.find(key))}:
        unread = tuple(key for key, value in nested.items() if key not in labelled and len(value) in labels.counts)
        return [
            replace(vector, benchmark=benchmark, unread=unread)
            for key, benchmark in labelled.items()
            for vector in vectors_of(nested[key], f"{where}, {readable(key)}", labels, depth + 1)
        ]
    inner = next((key for key in ("runs", "benchmarks", "scores") if key in nested), None)
    if inner or len(nested) == 1:
        return vectors_of(nested[inner] if inner else next(iter(nested.values())), where, labels, depth + 1)
    if nested and all(
        isinstance(of_model, Mapping) and any(labels.find(str(key)) for key in of_model) for of_model in nested.values()
    ):
        if len(nested) > limits.MAX_RUNS:
            raise limits.too_many_runs(where)
        return [
            replace(vector, model=model)
            for model, value in nested.items()
            for vector in vectors_of(value, f"{where}, {readable(model)}", labels, depth + 1)
        ]
    raise IrrelevantError(f"{where}: neither a log nor scores under a benchmark's name. {labels.advice}")


def vectors_of(value: Any, where: str, labels: Labels, depth: int = 0) -> list[Vector]:
    if depth > limits.MAX_NESTING:
        raise limits.past_limit(where, f"lists are nested past the limit of {limits.MAX_NESTING} levels")
    if not isinstance(value, Mapping):
        return _in_list(list(value) if _is_nested(value) else [value], where, labels, depth)
    vectors = _in_mapping(value, where, labels, depth)
    if isinstance(model := value.get("model"), str) and model not in ("", "null", "None"):
        vectors = [replace(vector, model=vector.model or model) for vector in vectors]
    if isinstance(label := value.get("benchmark", value.get("bench")), str):
        vectors = [replace(vector, benchmark=vector.benchmark or labels.get(label, where)) for vector in vectors]
    return vectors
