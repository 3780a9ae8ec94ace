"""Columns of scores and of whole numbers as a few JSON values. Stored runs hold them, so this can never change."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.parameters.curves import Array

BITS, FLOATS = "bits", "float64"


def pack_scores(scores: Array) -> dict[str, Any]:
    """Return the scores in base64: a bit each if all are 0 or 1, and otherwise as little-endian floats."""
    filled = np.nan_to_num(scores) + 0.0
    is_binary = bool(((filled == 0) | (filled == 1)).all())
    content = np.packbits(filled > 0) if is_binary else filled.astype("<f8")
    return {
        "encoding": BITS if is_binary else FLOATS,
        "data": base64.b64encode(content.tobytes()).decode(),
        "unanswered": np.flatnonzero(np.isnan(scores)).tolist(),
    }


def unpack_scores(packed: Mapping[str, Any], items: int) -> Array:
    """Read what `pack_scores` wrote. Raises LookupError, TypeError or ValueError if it is damaged."""
    content, is_binary = base64.b64decode(packed["data"], validate=True), packed["encoding"] == BITS
    if len(content) != {BITS: (items + 7) // 8, FLOATS: 8 * items}[packed["encoding"]]:
        raise ValueError(f"the data do not hold {items} scores")
    scores = np.unpackbits(np.frombuffer(content, np.uint8))[:items] if is_binary else np.frombuffer(content, "<f8")
    are_scores = is_binary or ((scores >= 0) & (scores <= 1)).all()
    if not are_scores or not all(0 <= at < items for at in packed["unanswered"]):
        raise ValueError("a score is not from 0 to 1, or an unanswered item is none of the items")
    unpacked = scores.astype(float)
    if packed["unanswered"]:
        unpacked[list(packed["unanswered"])] = np.nan
    return unpacked


def pack_numbers(numbers: NDArray[Any]) -> str:
    """Return whole numbers in base64, as four little-endian bytes each."""
    return base64.b64encode(numbers.astype("<u4").tobytes()).decode()


def unpack_numbers(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(base64.b64decode(text, validate=True), "<u4")
