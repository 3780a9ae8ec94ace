"""Read one score or position as people and spreadsheets write it."""

import math
import re
import unicodedata
from functools import lru_cache

from estimator.benchmarks.scores import is_score
from estimator.errors import InputError
from estimator.notices import excerpt

_WORDS = (
    dict.fromkeys(["true", "t", "yes", "y", "correct", "right", "wahr", "vrai", "verdadero", "np.true_"], 1.0)
    | dict.fromkeys(["false", "f", "no", "n", "incorrect", "wrong", "falsch", "faux", "falso", "np.false_"], 0.0)
    | dict.fromkeys(["nan", "np.nan", "na", "n/a", "#n/a", "<na>", "null", "none"], math.nan)
)
_NUMBER = re.compile(r"([+-]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]+)(?:e[+-]?[0-9]+)?)\s*(%?)")
_HEADINGS = ("y", "n", "t", "f", "no", "correct", "right")


def value_of(cell: str) -> float | None:
    """Return the number in a cell, NaN if it says "unanswered" or is empty, None if it is other text."""
    return _value_of(cell) if len(cell) < 400 else None


@lru_cache(4096)
def _value_of(cell: str) -> float | None:
    text = unicodedata.normalize("NFKC", cell).lower().lstrip("'").replace("−", "-")
    if match := _NUMBER.fullmatch(text):
        return float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return _WORDS.get(text) if text else math.nan


def is_value(cell: str) -> bool:
    return bool(cell) and value_of(cell) is not None


def could_be_heading(cell: str) -> bool:
    return not is_value(cell) or cell.lower() in _HEADINGS


def score_of(cell: str, where: str) -> float:
    value = value_of(cell)
    if value is None:
        raise InputError(
            f"{where}: {excerpt(cell)} is not a score. Write 1 for right, 0 for wrong, NaN for unanswered."
        )
    if not (math.isnan(value) or is_score(value)):
        raise InputError(f"{where}: the score {excerpt(cell)} is not between 0 and 1. Write 1 for right, 0 for wrong.")
    return value


def position_of(cell: str) -> int | None:
    match = re.fullmatch(r"'?(?:q|item|doc|v|x)?[ _#]?([0-9]{1,9})(?:[.,]0*)?:?", cell.lower())
    return int(match[1]) if match else None
