"""Deeper answers as a few JSON values. Stored records hold them, so this form can never change."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from estimator.deeper.answers import DeeperAnswers
from estimator.deeper.order import MAX_SIZE, check_seed
from estimator.parameters.curves import Array

BITS, FLOATS = "bits", "float64"


def _packed(scores: Array) -> dict[str, Any]:
    """Return the scores in base64: a bit each if all are 0 or 1, and otherwise as little-endian floats."""
    filled = np.nan_to_num(scores) + 0.0
    is_binary = bool(np.isin(filled, (0, 1)).all())
    content = np.packbits(filled > 0) if is_binary else filled.astype("<f8")
    return {
        "encoding": BITS if is_binary else FLOATS,
        "data": base64.b64encode(content.tobytes()).decode(),
        "unanswered": np.flatnonzero(np.isnan(scores)).tolist(),
    }


def _unpacked(packed: Mapping[str, Any], items: int) -> Array:
    content = base64.b64decode(packed["data"], validate=True)
    if len(content) != {BITS: (items + 7) // 8, FLOATS: 8 * items}[packed["encoding"]]:
        raise ValueError(f"the data do not hold {items} scores")
    is_binary = packed["encoding"] == BITS
    scores = np.unpackbits(np.frombuffer(content, np.uint8))[:items] if is_binary else np.frombuffer(content, "<f8")
    if not ((scores >= 0) & (scores <= 1)).all() or not all(0 <= at < items for at in packed["unanswered"]):
        raise ValueError("a score is not from 0 to 1, or an unanswered item is none of the items")
    unpacked = scores.astype(float)
    unpacked[list(packed["unanswered"])] = np.nan
    return unpacked


def pack(answers: DeeperAnswers) -> dict[str, Any]:
    return {
        "seed": answers.seed,
        "items": len(answers.scores),
        "ignored": answers.ignored,
        "scores": _packed(answers.scores),
        "flexible": None if answers.flexible is None else _packed(answers.flexible),
    }


def pack_marks(answers: DeeperAnswers) -> str | None:
    marks = answers.question_marks
    return None if marks is None else base64.b64encode(marks.astype("<u4").tobytes()).decode()


def unpack(packed: Mapping[str, Any]) -> DeeperAnswers:
    """Read what `pack` and `pack_marks` wrote. Raises LookupError, TypeError or ValueError if it is damaged."""
    items, ignored, marks = packed["items"], packed["ignored"], packed.get("question_marks")
    if not all(type(count) is int and 0 <= count <= MAX_SIZE for count in (items, ignored)):
        raise ValueError("`items` and `ignored` must be counts")
    return DeeperAnswers(
        _unpacked(packed["scores"], items),
        check_seed(packed["seed"]),
        ignored,
        _unpacked(packed["flexible"], items) if packed.get("flexible") else None,
        np.frombuffer(base64.b64decode(marks, validate=True), "<u4").reshape(items) if marks else None,
    )
