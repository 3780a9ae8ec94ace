"""Find the scores in lists and mappings, by laying them out as tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from estimator.errors import InputError
from estimator.notices import Notice, excerpt, readable
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.tables import cells, names, summaries
from estimator.readers.tables.layout import score_lists_in
from estimator.readers.tables.score_list import Hints, ScoreList
from estimator.readers.tables.sheets import Sheet, line_of, record_sheet


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | Mapping)


def is_record(value: Mapping[Any, Any], hints: Hints) -> bool:
    """Return whether a mapping is about one item, and not a run with its vectors."""

    def holds_vector(field: Any, depth: int = 0) -> bool:
        inner = list(field.values() if isinstance(field, Mapping) else field) if _is_nested(field) else []
        is_vector = len(inner) >= hints.shortest / 2
        return is_vector or (depth < 3 and any(holds_vector(each, depth + 1) for each in inner))

    plain = [str(key) for key, field in value.items() if not _is_nested(field)]
    plain += [str(key) for field in value.values() if isinstance(field, Mapping) for key in field if key == "id"]
    has_role = names.column_named(plain, (*names.SCORES, *names.METRICS, *names.IDS, *names.COUNTERS)) is not None
    return has_role or bool(hints.id_column) or not any(map(holds_vector, value.values()))


def _table(heading: list[Any], rows: list[Any], where: str, hints: Hints) -> list[ScoreList]:
    filled = (["NaN" if cell is None else cell for cell in row] for row in rows)
    return score_lists_in(Sheet(where, "entry", enumerate(filled, 1), heading), hints)


def _in_list(values: list[Any], where: str, hints: Hints, depth: int) -> list[ScoreList]:
    if not any(map(_is_nested, values)):
        return [ScoreList.of(line_of(0, values).cells, where, lambda at: f"{where}, position {at}", hints)]
    if all(isinstance(value, Mapping) for value in values):
        if is_record(values[0], hints):
            return score_lists_in(record_sheet(enumerate(map(dict, values), 1), where, "entry"), hints)
        if len(values) > limits.MAX_RUNS * len(hints.suites[0]):
            raise limits.too_many_runs(where)
        return [vector for value in values for vector in score_lists_of(value, where, hints, depth + 1)]
    if len(values) == 1:
        return score_lists_of(values[0], where, hints, depth + 1)
    if all(isinstance(value, list | tuple) for value in values):
        return _table([], values, where, hints)
    raise InputError(f"{where}: the list mixes scores with other lists. Give one flat list of scores.")


def _records_within(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[int, str]]:
    """Yield the length and the path of each collection of records."""
    inner = list(value.values() if isinstance(value, Mapping) else value) if _is_nested(value) else []
    is_keyed = isinstance(value, Mapping) and not all(str(key)[-1:].isdigit() for key in value)
    if len(inner) > 1 and not is_keyed and all(map(_is_nested, inner)):
        yield len(inner), path
    elif isinstance(value, Mapping) and depth < 3:
        for key, field in value.items():
            yield from _records_within(field, f"{path}.{key}".lstrip("."), depth + 1)


def unknown_json(content: Mapping[Any, Any], where: str) -> IrrelevantError:
    """Return the refusal of JSON that is neither a log, nor a table, nor vectors."""
    count, path = max(_records_within(content), default=(0, ""))
    if count:
        under = f" under {excerpt(path)}" if path else ""
        return IrrelevantError(
            f"{where}: it seems to be another tool's JSON, with {count:,} records{under}. If "
            "those have an id and a score, save them alone, as a JSON list or as JSON Lines."
        )
    return IrrelevantError(
        f"{where}: it seems to hold settings or totals, and neither a log nor scores under a benchmark's name. Give "
        "the file that has a record for each item."
    )


def _in_mapping(mapping: Mapping[Any, Any], where: str, hints: Hints, depth: int) -> list[ScoreList]:
    nested = {str(key): value for key, value in mapping.items() if _is_nested(value)}
    keys = [key for key in map(str, mapping) if not summaries.is_label(key)]
    if keys and all(cells.position_of(key) is not None for key in keys) and not nested:
        return _table(["position", "score"], list(mapping.items()), where, hints)
    if "columns" in nested and "data" in nested and all(isinstance(row, list) for row in nested["data"]):
        index = list(nested.get("index", range(len(nested["data"]))))  # pandas, orient="split"
        rows = [[at, *row] for at, row in zip(index, nested["data"], strict=False)]
        return _table(["index", *nested["columns"]], rows, where, hints)
    if names.column_named(list(nested), (*names.POSITIONS, *names.IDS)) is not None:
        columns = [list(column.values()) if isinstance(column, Mapping) else column for column in nested.values()]
        if len(set(map(len, columns))) > 1:
            raise InputError(f"{where}: the lists differ in length. Give one id or position for each score.")
        return _table(list(nested), list(zip(*columns, strict=True)), where, hints)

    if labelled := {key: benchmark for key in nested if (benchmark := hints.find(key))}:
        unread = [excerpt(key) for key, value in nested.items() if key not in labelled and len(value) in hints.counts]
        note = Notice("skipped", f"{where}: passed over {', '.join(unread)}: no scores under a benchmark's name.")
        return [
            replace(vector, task=key, notes=(*vector.notes, *[note] * bool(unread)))
            for key, benchmark in labelled.items()
            for vector in score_lists_of(
                nested[key], f"{where}, {readable(key)}", replace(hints, benchmark=benchmark), depth + 1
            )
        ]
    inner = next((key for key in ("runs", "benchmarks", "scores") if key in nested), None)
    only = next(iter(nested.values())) if len(nested) == 1 else None
    if isinstance(only, list) and only and isinstance(only[0], Mapping) and not (inner or hints.metrics):
        has_scores = names.column_named(list(map(str, only[0])), (*names.SCORES, *names.METRICS)) is not None
        only = only if has_scores or not is_record(only[0], hints) else None  # it may list anything, such as tasks
    if inner or only is not None:
        return score_lists_of(nested[inner] if inner else only, where, hints, depth + 1)
    if nested and all(
        isinstance(of_model, Mapping) and any(hints.find(str(key)) for key in of_model) for of_model in nested.values()
    ):
        if len(nested) > limits.MAX_RUNS:
            raise limits.too_many_runs(where)
        return [
            replace(vector, model=model)
            for model, value in nested.items()
            for vector in score_lists_of(value, f"{where}, {readable(model)}", hints, depth + 1)
        ]
    raise unknown_json(mapping, where)


def score_lists_of(value: Any, where: str, hints: Hints, depth: int = 0) -> list[ScoreList]:
    if depth > limits.MAX_NESTING:
        raise limits.past_limit(where, f"lists are nested past the limit of {limits.MAX_NESTING} levels")
    if not isinstance(value, Mapping):
        return _in_list(list(value) if _is_nested(value) else [value], where, hints, depth)
    vectors = _in_mapping(value, where, hints, depth)
    if isinstance(model := value.get("model"), str) and model not in ("", "null", "None"):
        vectors = [replace(vector, model=vector.model or model) for vector in vectors]
    if isinstance(label := value.get("benchmark", value.get("bench")), str):
        vectors = [replace(vector, task=vector.task or label) for vector in vectors]
    return vectors
