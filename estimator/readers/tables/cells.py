"""Read one score or position as people and spreadsheets write it."""

import math
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from estimator.benchmarks.scores import is_score
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array

_WORDS = (
    dict.fromkeys(["true", "t", "yes", "y", "correct", "right", "wahr", "vrai", "verdadero", "np.true_"], 1.0)
    | dict.fromkeys(["pass", "passed"], 1.0)
    | dict.fromkeys(["fail", "failed"], 0.0)
    | dict.fromkeys(["false", "f", "no", "n", "incorrect", "wrong", "falsch", "faux", "falso", "np.false_"], 0.0)
    | dict.fromkeys(["nan", "np.nan", "na", "n/a", "#n/a", "<na>", "null", "none"], math.nan)
)
_NUMBER = re.compile(r"([+-]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]+)(?:e[+-]?[0-9]+)?)\s*(%?)")
_HEADINGS = ("y", "n", "t", "f", "no", "correct", "right", "pass", "passed")
# The last three are a no-break space in a file that is not UTF-8, and the mark with which DOS ended a file.
BLANKS = " \t\r\n\xa0\u200b\ufeff\ufffd\udca0\x1a"
_NON_UTF8_BYTE = re.compile("^[\udc80-\udcff]|[\udc80-\udcff]$")


def text_of(value: object) -> str:
    """Return a cell as text, without the blanks around it."""
    text = "" if value is None else str(value).strip(BLANKS)
    if text.isascii():
        return text
    # Beside a score, a byte that is not UTF-8 is some kind of space. In a name, it is a letter.
    bare = _NON_UTF8_BYTE.sub("", text).strip()
    return bare if is_value(bare) else text


def value_of(cell: str) -> float | None:
    """Return the number in a cell, NaN if it says "unanswered" or is empty, None if it is other text."""
    if len(cell) >= 400:
        return None
    return float(cell) if cell.replace(".", "", 1).isdecimal() else _value_of(cell)


def values_of(texts: Collection[str]) -> Array:
    """Return each cell's number: NaN for an unanswered item, and infinity for other text."""
    values = {text: math.inf if (value := value_of(text)) is None else value for text in set(texts)}
    return np.fromiter(map(values.__getitem__, texts), float, len(texts))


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
        raise InputError(
            f"{where}: the score {excerpt(cell)} is not between 0 and 1. Write 1 for right and 0 for wrong, or divide "
            "the scores by the highest possible."
        )
    return value


def position_of(cell: str) -> int | None:
    match = re.fullmatch(r"'?(?:(?:q|question|item|doc|v|x)-?)?[ _#]?([0-9]{1,9})(?:[.,]0*)?:?", cell.lower())
    return int(match[1]) if match else None
