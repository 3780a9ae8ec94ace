"""Find the score vectors in lists and mappings, by laying them out as tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from estimator.benchmarks import ITEMS, find_benchmark, get_benchmark
from estimator.errors import InputError
from estimator.readers import cells, limits
from estimator.readers.grids import line_of
from estimator.readers.limits import IrrelevantError
from estimator.readers.tables import LABEL_ADVICE, Vector, vectors_in
from estimator.scores import check_scores

_POSITION_KEYS = ("position", "doc_id")


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | Mapping)


def _table(heading: list[Any], rows: list[Any], where: str) -> list[Vector]:
    lines = [
        line_of(f"{where}, entry {number}", ["NaN" if cell is None else cell for cell in row])
        for number, row in enumerate(rows, 1)
    ]
    return vectors_in([line_of(where, heading), *lines], where)


def _in_list(values: list[Any], where: str, depth: int) -> list[Vector]:
    if not any(map(_is_nested, values)):
        texts = line_of(where, values).cells
        scores = [cells.score_of(cell, f"{where}, position {position}") for position, cell in enumerate(texts)]
        if len(scores) > ITEMS and len(scores) % ITEMS == 0:
            raise InputError(f"{where}: {len(scores)} scores without labels are ambiguous. {LABEL_ADVICE}")
        return [Vector(check_scores(scores, where))]
    if all(isinstance(value, Mapping) for value in values):
        if len(values) < ITEMS / 2 and any(_is_nested(field) for field in values[0].values()):
            return [vector for value in values for vector in vectors_of(value, where, depth + 1)]
        heading = list(dict.fromkeys(key for record in values for key in record))
        return _table(heading, [[record.get(key, "") for key in heading] for record in values], where)
    if len(values) == 1:
        return vectors_of(values[0], where, depth + 1)
    if all(isinstance(value, list | tuple) for value in values):
        return _table([], values, where)
    raise InputError(f"{where}: the list mixes scores with other lists. Give one flat list of {ITEMS} scores.")


def _in_mapping(mapping: Mapping[Any, Any], where: str, depth: int) -> list[Vector]:
    nested = {str(key): value for key, value in mapping.items() if _is_nested(value)}
    if mapping and all(cells.position_of(str(key)) is not None for key in mapping) and not nested:
        return _table(["position", "score"], list(mapping.items()), where)
    if "columns" in nested and "data" in nested and all(isinstance(row, list) for row in nested["data"]):
        index = list(nested.get("index", range(len(nested["data"]))))  # pandas, orient="split"
        rows = [[at, *row] for at, row in zip(index, nested["data"], strict=False)]
        return _table(["index", *nested["columns"]], rows, where)
    if any(key in nested for key in _POSITION_KEYS):
        columns = [list(column.values()) if isinstance(column, Mapping) else column for column in nested.values()]
        if len(set(map(len, columns))) > 1:
            raise InputError(f"{where}: the lists differ in length. Give one position for each score.")
        return _table(list(nested), list(zip(*columns, strict=True)), where)

    if labelled := {key: benchmark for key in nested if (benchmark := find_benchmark(key))}:
        unread = tuple(key for key, value in nested.items() if key not in labelled and len(value) == ITEMS)
        return [
            replace(vector, benchmark=benchmark, unread=unread)
            for key, benchmark in labelled.items()
            for vector in vectors_of(nested[key], f"{where}, {key}", depth + 1)
        ]
    inner = next((key for key in ("runs", "benchmarks", "scores") if key in nested), None)
    if inner or len(nested) == 1:
        return vectors_of(nested[inner] if inner else next(iter(nested.values())), where, depth + 1)
    if nested and all(
        isinstance(value, Mapping) and any(find_benchmark(str(key)) for key in value) for value in nested.values()
    ):
        return [
            replace(vector, model=model)
            for model, value in nested.items()
            for vector in vectors_of(value, f"{where}, {model}", depth + 1)
        ]
    raise IrrelevantError(f"{where}: neither a log nor scores under a benchmark's name. {LABEL_ADVICE}")


def vectors_of(value: Any, where: str, depth: int = 0) -> list[Vector]:
    if depth > limits.MAX_NESTING:
        raise limits.past_limit(where, f"lists are nested past the limit of {limits.MAX_NESTING} levels")
    if not isinstance(value, Mapping):
        return _in_list(list(value) if _is_nested(value) else [value], where, depth)
    vectors = _in_mapping(value, where, depth)
    if isinstance(model := value.get("model"), str) and model not in ("", "null", "None"):
        vectors = [replace(vector, model=vector.model or model) for vector in vectors]
    if isinstance(label := value.get("benchmark", value.get("bench")), str):
        vectors = [replace(vector, benchmark=vector.benchmark or get_benchmark(label)) for vector in vectors]
    return vectors
