"""Which sizes and scores can be believed. The others must not pass for the best at their size."""

import math
import re

import pandas as pd

_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?![a-z])", re.IGNORECASE)
MIN_PARAMETERS, MAX_PARAMETERS = 1e6, 1e13
# Against the size in the name. Experts share weights, and a name may leave out the embeddings. A model that is packed
# into 4 bits reports about half of its parameters, or fewer.
MIN_SIZE_RATIO, MAX_SIZE_RATIO = 2 / 3, 2.0
# On a built-in suite, a model under these sizes does not reach this average. Submitted ones are newer, and stronger.
MAX_SMALL_AVERAGE, SMALL_IF_PUBLISHED, SMALL_IF_SUBMITTED = 0.42, 9e8, 1e8
# A score is outlying if it beats every well-known model's by more than this.
OUTLYING_LEAD = 0.05


def is_plausible(name: str, parameters: float, average: float = math.nan, small: float = SMALL_IF_SUBMITTED) -> bool:
    """Return whether a size agrees with any in the model's name, and with its average on a built-in suite."""
    if not MIN_PARAMETERS <= parameters <= MAX_PARAMETERS or (parameters < small and average > MAX_SMALL_AVERAGE):
        return False
    named = [
        float(size) * float(experts or 1) * (1e9 if unit in "bB" else 1e6)
        for experts, size, unit in _SIZE_IN_NAME.findall(name)
    ]
    return not named or any(MIN_SIZE_RATIO * size <= parameters <= MAX_SIZE_RATIO * size for size in named)


def score_limit(well_known: "pd.Series[float]") -> float:
    """Return the score above which a model is far ahead of every well-known one, as after training on the questions."""
    return float(well_known.max()) + OUTLYING_LEAD
