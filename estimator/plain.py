"""Dataclasses to and from plain JSON values, by their annotations. Reading checks each type and runs no code."""

import dataclasses
import hashlib
import json
import types
import typing
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ARRAY = NDArray[np.float64]
DIGITS = 8


def transient(**options: Any) -> Any:
    """Declare a dataclass field that is never written or read."""
    return dataclasses.field(repr=False, compare=False, metadata={"transient": True}, **options)


def _fields(kind: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(kind) if not field.metadata.get("transient")]


def to_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in _fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | list | tuple):
        return [to_plain(entry) for entry in value]
    if isinstance(value, float):
        return None if np.isnan(value) else round(float(value), DIGITS) + 0.0
    return value.item() if isinstance(value, np.generic) else value


def checksum_of(content: Any) -> str:
    """Return a short hash of plain JSON values."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _expect(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError(f"expected {kinds[0].__name__}, found {type(value).__name__}")
    return value


def from_plain(kind: Any, value: Any) -> Any:
    """Build a `kind` from plain JSON values. Raises TypeError or ValueError where `value` does not fit it."""
    if kind is float:
        return float(_expect(value, float, int))
    if kind in (str, int, bool):
        return _expect(value, kind)
    if kind is Any:
        return value
    if kind == _ARRAY:
        return np.array(_expect(value, list), dtype=float)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        given = [field for field in _fields(kind) if field.name in _expect(value, dict)]
        return kind(**{field.name: from_plain(field.type, value[field.name]) for field in given})
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        if value is None and type(None) in arguments:
            return None
        # Of several dataclasses, the one whose first field is there.
        fitting = (
            choice for choice in arguments if dataclasses.is_dataclass(choice) and _fields(choice)[0].name in value
        )
        return from_plain(next(fitting, arguments[0]), value)
    if origin is typing.Literal:
        return arguments[arguments.index(value)]
    if origin is dict:
        return {key: from_plain(arguments[1], entry) for key, entry in _expect(value, dict).items()}
    kinds = arguments[:1] * len(_expect(value, list)) if arguments[-1] is ... else arguments
    return tuple(from_plain(entry_kind, entry) for entry_kind, entry in zip(kinds, _expect(value, list), strict=True))
