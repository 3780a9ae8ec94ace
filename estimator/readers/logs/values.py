"""Values as harness releases have logged them: as numbers, as text, and wrapped in lists."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np


def first(value: Any) -> Any:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value


def as_mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def as_mappings(value: Any) -> list[Mapping[str, Any]]:
    return list(map(as_mapping, value)) if isinstance(value, list) else []


def number(value: Any) -> float | None:
    if type(value) is float:
        return value
    try:
        if isinstance(value, str):
            return float({"True": "1", "False": "0"}.get(value, value))
        return float(value) if isinstance(value, Real | np.bool_) else None
    except (OverflowError, ValueError):
        return None


def whole_number(value: Any) -> int | None:
    if type(value) is int:
        return value
    text = str(value).removesuffix(".0")
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None
