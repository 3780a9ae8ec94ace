"""Is the candidate good enough? Three outcomes, since 'not shown to be worse' is not 'good enough'."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from estimator.decisions.comparison import Comparison
from estimator.errors import InputError
from estimator.notices import ONLY_CONTROL
from estimator.parameters.curves import Array
from estimator.runs.diagnosis import Code
from estimator.scoring.differences import widening
from estimator.scoring.estimates import AVERAGE

Outcome = Literal["within", "worse", "undecided"]
# Warnings under which an estimate does not measure the model.
BROKEN = (*get_args(Code), "order")


@dataclass(frozen=True)
class Gate:
    """Whether a candidate is shown to be within a tolerance of its baseline, shown to be worse, or neither."""

    outcome: Outcome
    tolerance: float
    supported: float | None
    """The smallest tolerance that these data would pass; None for a broken run, which never passes."""
    benchmarks: dict[str, Outcome]
    broken: dict[str, tuple[str, ...]]
    """By benchmark, the warning codes of either run that keep it from passing."""

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"broken": {key: list(codes) for key, codes in self.broken.items()}}


def outcomes(middles: Array, margins: Array, tolerance: float, tests: int = 1) -> Any:
    """Return the outcome of each interval, given by its middle and half-width.

    Passing needs every benchmark within, so many tests make it no easier. Failing needs just one: there, the interval
    is widened for their number.
    """
    is_worse = middles + widening(tests) * margins < -tolerance
    return np.where(is_worse, "worse", np.where(middles - margins >= -tolerance, "within", "undecided"))


def overall(found: Iterable[Outcome]) -> Outcome:
    return min(found, key=("worse", "undecided", "within").index)


def _broken(comparison: Comparison) -> dict[str, tuple[str, ...]]:
    found = {}
    for key in comparison.shared:
        both = comparison.baseline, comparison.candidate
        codes = [{warning.code for warning in card.estimates[key].warnings} for card in both]
        own = [code for code in BROKEN if code in codes[0] | codes[1]]
        if comparison.flexible and key in comparison.baseline.flexible:
            own = [code for code in own if code != "format"]
        # Under different metrics, the difference is not the models'.
        if own := own + [code for code in ("mc1", "metric") if code in codes[0] ^ codes[1]]:
            found[key] = tuple(own)
    return found


def _check_complete(comparison: Comparison) -> None:
    for card in (comparison.baseline, comparison.candidate):
        if lacking := [
            key
            for key in comparison.wanted
            if key not in comparison.shared and (card is comparison.candidate or key not in card.estimates)
        ]:
            causes = [f" ({cause.code})" if (cause := card.run.left_out.get(key)) else "" for key in lacking]
            names = ", ".join(
                comparison.baseline.titles[key] + cause for key, cause in zip(lacking, causes, strict=True)
            )
            raise InputError(
                f"{card.run.name} lacks {names}, so the gate cannot pass or fail it. Run the missing tasks, or name "
                f"the benchmarks to judge with {ONLY_CONTROL}."
            )


def gate(comparisons: Comparison | Sequence[Comparison], tolerance: float) -> list[Gate]:
    """Judge each candidate against its baseline. `tolerance` is the drop that is accepted, as a fraction."""
    every = [comparisons] if isinstance(comparisons, Comparison) else comparisons
    if not 0 <= tolerance <= 1:
        raise InputError(f"The tolerance is {100 * tolerance:g} points. Give the drop that you accept, from 0 to 100.")
    for comparison in every:
        _check_complete(comparison)
    gates, tests = [], sum(len(comparison.differences) for comparison in every)
    for comparison in every:
        differences, broken = comparison.differences, _broken(comparison)
        values, margins = np.array([(own.value + own.shift, own.margin) for own in differences.values()]).T
        found: dict[str, Outcome] = dict(
            zip(differences, outcomes(values, margins, tolerance, tests).tolist(), strict=True)
        )
        found |= {key: "undecided" for key in broken if found[key] == "within"}
        if broken and found.get(AVERAGE) == "within":
            found[AVERAGE] = "undecided"
        supported = None if broken else max(float((margins - values).max()), 0.0)
        gates.append(Gate(overall(found.values()), tolerance, supported, found, broken))
    return gates
