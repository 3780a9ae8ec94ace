"""Check a stored submission's item scores as arrays, which a large board needs to start in time.

The schema spends most of its time on each single score, and on settings that nearly all records share. So here it
checks each benchmark's settings once, and a record without its scores. What this does not accept is left to the schema.
"""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import Field

from estimator import Answers, Run
from estimator.runs.answers import copy_with
from leaderboard.records import format2, format3

_VECTORS, _FIGURES = ("scores", "logged", "flexible"), ("full", "harness_score")
_CheckedBenchmarks = Annotated[list[Any], Field(min_length=1, max_length=format2.MAX_BENCHMARKS)]


class _Format2(format2.StoredSubmission):
    benchmarks: _CheckedBenchmarks


class _Format3(format3.StoredSubmission):
    benchmarks: _CheckedBenchmarks


_SCHEMAS: dict[int, tuple[type[format2.StoredSubmission], type[format2.Measured]]] = {
    format2.FORMAT: (_Format2, format2.Measured),
    format3.FORMAT: (_Format3, format3.Measured),
}


def _take_numbers(entry: dict[str, Any]) -> dict[str, Any]:
    """Remove and return a benchmark's numbers. A vector leaves its length in its place, and a single figure 0."""
    numbers: dict[str, Any] = {}
    for name in _VECTORS:
        if (scores := entry[name]) is not None:
            numbers[name], entry[name] = np.fromiter(scores, float, len(scores)), len(scores)
    for name in _FIGURES:
        if (figure := entry[name]) is not None:
            numbers[name], entry[name] = float(figure), 0
    return numbers


@lru_cache(1024)
def _checked_settings(entry_without_numbers: bytes, version: int) -> Answers:
    """Return the answers of a benchmark that has these settings, and scores of 0."""
    entry = orjson.loads(entry_without_numbers)
    zeros = {name: [0] * entry[name] for name in _VECTORS if entry[name] is not None}
    return _SCHEMAS[version][1].model_validate(entry | zeros).answers()


def _are_fractions(numbers: list[dict[str, Any]]) -> bool:
    joined = np.concatenate([number for of_benchmark in numbers for number in of_benchmark.values()], axis=None)
    return bool(joined.min() >= 0 and joined.max() <= 1)


def checked_in_bulk(content: dict[str, Any]) -> tuple[format2.StoredSubmission, Run] | None:
    """Return a record's fields and its run, if it is just as tinyboard wrote it and has no unanswered item.

    `content` is changed, and cannot be used afterwards.
    """
    try:
        version, measured, numbers = content["format"], [], []
        for entry in content["benchmarks"]:
            numbers.append(taken := _take_numbers(entry))
            measured.append(copy_with(_checked_settings(orjson.dumps(entry), version), taken))
            entry.update(taken)
        stored = _SCHEMAS[version][0].model_validate(content | {"benchmarks": measured})
        del content["id"], content["created"]
        is_sound = _are_fractions(numbers) and format2.id_of(content) == stored.id
    except (LookupError, TypeError, ValueError):
        return None
    return (stored, stored.run(measured)) if is_sound else None
