"""Which of some runs is the baseline, where the user has not said."""

import math
import re
from collections.abc import Sequence

from estimator.runs import Run
from estimator.runs.identical import quantisation_in

# Of a run that names no precision, and of AWQ, GPTQ and the like, which name none either.
USUAL_BITS, USUAL_QUANTISED_BITS = 16, 4


def _bits(run: Run) -> int:
    """Return the precision of a run's weights, as its name, folder or settings tell it."""
    settings = [
        f"{name} {value}" for name, value in run.identity.weight_settings.items() if value not in ("false", "none")
    ]
    texts = [run.model or "", run.label or "", run.details.precision or "", *settings, *run.place[-3:]]
    words = quantisation_in([re.sub("b?float", "fp", text) for text in texts])
    found = ((word, re.search(r"\d+", word)) for word in words)
    bits = [int(number[0]) if number and not word.startswith("exl") else USUAL_QUANTISED_BITS for word, number in found]
    return min(bits, default=USUAL_BITS)


def likely_baseline(runs: Sequence[Run]) -> int:
    """Return the index of the original among its quantised or adapted copies; then of the earlier step or date."""

    def rank(at: int) -> tuple[object, ...]:
        run = runs[at]
        return -min(_bits(run), USUAL_BITS), "adapter" in run.settings, run.order, -_bits(run), run.date or math.inf

    return min(range(len(runs)), key=rank)


def baseline_first(runs: Sequence[Run]) -> list[int]:
    """Return the indices of one upload's runs: the likely baseline, and the others by step. A table keeps its order."""
    if len({run.place for run in runs}) == 1:
        return list(range(len(runs)))
    first = likely_baseline(runs)
    return sorted(range(len(runs)), key=lambda at: (at != first, runs[at].order))
