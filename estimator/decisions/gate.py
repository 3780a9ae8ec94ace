"""Is the candidate good enough? Three outcomes, since 'not shown to be worse' is not 'good enough'."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from estimator.decisions.advice import evidence_sentence, next_round
from estimator.decisions.comparison import Comparison, not_compared
from estimator.deeper.verdict import Outcome, check_tolerance, outcome_of
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.scoring.estimates import AVERAGE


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
    reason: str = field(default="", compare=False)
    """The outcome in a sentence or two, with the benchmarks and the evidence that it rests on."""
    more_items: int | None = field(default=None, compare=False)
    """If it is undecided and no run is broken, about how many more items each run needs to settle it."""
    commands: tuple[str, ...] = field(default=(), compare=False)
    """The commands that list the items to run for that."""

    def to_dict(self) -> dict[str, Any]:
        broken = {key: list(codes) for key, codes in self.broken.items()}
        return vars(self) | {"broken": broken, "commands": list(self.commands)}


def overall(each_outcome: Iterable[Outcome]) -> Outcome:
    """Return the worst of the outcomes."""
    return min(each_outcome, key=("worse", "undecided", "within").index)


def _judged(comparison: Comparison) -> list[str]:
    """Return the keys of the differences that decide the outcome."""
    keys = list(comparison.differences)
    return keys[-1:] if comparison.on == AVERAGE else keys


def count_tests(comparisons: Sequence[Comparison]) -> int:
    """Return the number of intervals that could fail a candidate, over all candidates."""
    return sum(len(_judged(comparison)) for comparison in comparisons)


def _obstacles(comparison: Comparison) -> dict[str, tuple[str, ...]]:
    """Return the warning codes that keep each benchmark from passing. Only `only` can set a broken benchmark aside."""
    cards, pairing, obstacles = (comparison.baseline, comparison.candidate), comparison.pairing, {}
    for key in comparison.wanted if comparison.only else comparison.baseline.titles:
        if key in comparison.shared:
            one, other = pairing.baseline[key], pairing.candidate[key]
            codes = [*one.broken, *other.broken]
            # Under different metrics, the difference is not the models'.
            codes += [code for code in ("mc1", "metric") if (code in one.codes) != (code in other.codes)]
            codes += ["overfit"] * (
                "overfit" in one.codes + other.codes and comparison.differences[key].evidence == "tiny"
            )
        else:
            codes = [code for card in cards for code in card.broken.get(key, ())]
        if codes:
            obstacles[key] = tuple(dict.fromkeys(codes))
    return obstacles


def _check_complete(comparison: Comparison) -> None:
    left_out = comparison.baseline.run.left_out  # such a baseline is broken, which the outcome says
    if lacking := [key for key in comparison.wanted if key not in comparison.shared and key not in left_out]:
        cause = f"The gate cannot pass or fail {comparison.candidate.run.name}. {not_compared(comparison, lacking)}"
        remedy = " Run the same tasks for both, or name the benchmarks to judge with "
        raise InputError(Message(cause, remedy, Option("only"), "."))


def _reason(gate: Gate, comparison: Comparison) -> str:
    def listed(keys: Iterable[str]) -> str:
        return ", ".join(comparison.titles[key] for key in keys)

    if gate.outcome == "undecided" and gate.supported is None:
        faults = "; ".join(f"{comparison.titles[key]}: {', '.join(codes)}" for key, codes in gate.broken.items())
        return f"Undecided: a broken run never passes ({faults}). Fix it as the warnings say, and run it again."
    tolerance = f"the tolerance of {100 * gate.tolerance:g} point{'s' * (gate.tolerance != 0.01)}"
    keys = [key for key, outcome in gate.benchmarks.items() if outcome == gate.outcome]
    benchmarks = [key for key in keys if key != AVERAGE]
    concerned = f"on: {listed(benchmarks if gate.outcome == 'within' else keys)}"
    if keys == [AVERAGE] and comparison.on == AVERAGE:
        concerned = f"on the average of: {listed(comparison.averaged)}"
    evidence = evidence_sentence([comparison.differences[key] for key in benchmarks or keys])
    if gate.outcome != "undecided":
        return f"{'Within' if gate.outcome == 'within' else 'Worse than'} {tolerance} {concerned}. {evidence}"
    supported = math.ceil(1000 * (gate.supported or 0)) / 10
    reason = f"Undecided at {tolerance} {concerned}. {evidence}"
    reason += f" These data support a tolerance of {supported:g} points or more."
    for key in keys:
        change = comparison.differences[key]
        if outcome_of(change.low, change.high, gate.tolerance) == "within":
            reason += (
                f" On {comparison.titles[key]}, the candidate passes only by its gains where the baseline's reply is "
                "empty, cut off or garbled. Check the baseline's server and token limit, and run it again."
            )
    if not gate.more_items:
        return reason
    reason += f" About {gate.more_items:,} more items would settle it."
    if any(answers.prompt_checksum for answers in comparison.candidate.run.benchmarks.values()):
        return f"{reason} Ask them with `tinyboard run`."  # the harness alone would draw other examples
    return f"{reason} Run both models on the items of: {'; '.join(gate.commands)}"


def _low_without_odd_gain(comparison: Comparison, key: str) -> float:
    """Return a difference's lower bound, less the gain that an outage too small for a warning may have given."""
    return comparison.differences[key].low - comparison.pairing.odd_gain(comparison.tasks_of(key))


def _outcome(comparison: Comparison, key: str, tolerance: float, tests: int) -> Outcome:
    low, high = _low_without_odd_gain(comparison, key), comparison.differences[key].high
    if tests > 1 and outcome_of(low, high, tolerance) == "worse":
        high = comparison.pairing.mean_difference(comparison.tasks_of(key), tests).high
    return outcome_of(low, high, tolerance)


def _gate(comparison: Comparison, tolerance: float, tests: int) -> Gate:
    broken, keys = _obstacles(comparison), _judged(comparison)
    by_key = {key: _outcome(comparison, key, tolerance, tests) for key in keys}
    # If every benchmark is within the tolerance, so is their mean, whatever its own interval says.
    deciding = [key for key in keys if key != AVERAGE] or keys
    if AVERAGE in by_key and all(by_key[key] == "within" for key in deciding):
        by_key[AVERAGE] = "within"
    held_back = [*broken, AVERAGE] if broken and AVERAGE in by_key else broken
    by_key |= {key: "undecided" for key in held_back if by_key.get(key) != "worse"}
    supported = None if broken else max(0.0, *(-_low_without_odd_gain(comparison, key) for key in deciding))
    judged = Gate(overall(by_key.values()), tolerance, supported, by_key, broken)
    if judged.outcome == "undecided" and not broken:
        more_items, commands = next_round(
            comparison, [key for key in deciding if by_key[key] == "undecided"], tolerance
        )
        judged = replace(judged, more_items=more_items, commands=commands)
    return replace(judged, reason=_reason(judged, comparison))


def gate(comparisons: Comparison | Sequence[Comparison], tolerance: float) -> list[Gate]:
    """Decide whether each candidate is within a tolerance of its baseline: a non-inferiority test.

    A candidate is "within" if every difference's 95% interval lies above −tolerance, and "worse" if any lies below it
    after Bonferroni's correction for the number of intervals. Otherwise it is "undecided". A broken run never passes,
    and neither does a candidate that needs its gains on the baseline's empty, cut or garbled replies. Where both runs
    have deeper items, the interval is that of `decide`.

    Args:
        comparisons: One comparison, or one for each candidate.
        tolerance: The drop that is accepted, as a fraction.

    Returns:
        A Gate for each comparison.

    Raises:
        InputError: The tolerance is no fraction, or a candidate lacks a benchmark.

    Examples:
        >>> card = Scorecard(read_data([1] * 100, "gsm8k")[0])
        >>> [gate(Comparison(card, card), tolerance)[0].outcome for tolerance in (0.01, 0.1)]
        ['undecided', 'within']
    """
    if isinstance(comparisons, Comparison):
        comparisons = [comparisons]
    check_tolerance(tolerance)
    for comparison in comparisons:
        _check_complete(comparison)
    tests = count_tests(comparisons)
    return [_gate(comparison, tolerance, tests) for comparison in comparisons]
