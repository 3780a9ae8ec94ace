"""Is the candidate good enough? Three outcomes, since 'not shown to be worse' is not 'good enough'."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from estimator.decisions.advice import next_round
from estimator.decisions.comparison import Comparison, not_compared
from estimator.decisions.conditions import baseline_had_room
from estimator.decisions.floor import Lead
from estimator.decisions.reason import Reason, reason_for
from estimator.deeper.verdict import HIGH_RISK, Outcome, check_tolerance, outcome_of
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.scoring.estimates import AVERAGE


@dataclass(frozen=True)
class Gate:
    """Whether a candidate is shown to be within a tolerance of its baseline, shown to be worse, or neither."""

    outcome: Outcome
    tolerance: float
    supported: float | None
    """The smallest tolerance that these data would pass; None if none would, as for a broken run."""
    benchmarks: dict[str, Outcome]
    broken: dict[str, tuple[str, ...]]
    """By benchmark, the warning codes of either run that keep it from passing."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """The tasks that do not count, since the baseline has nothing to lose there, each with the likely cause."""
    counted: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The keys of `benchmarks` that make the outcome: all but those set aside, and an average that holds any."""
    wording: Reason = field(default=Reason(), compare=False, repr=False)
    """The parts of `reason`."""
    more_items: int | None = field(default=None, compare=False)
    """If it is undecided and no run is broken, about how many more items each run needs to settle it."""
    more_repeats: int | None = field(default=None, compare=False)
    """Likewise, about how many more times each run must answer every item of a sampled task."""
    commands: tuple[str, ...] = field(default=(), compare=False)
    """The commands that list the items to run."""

    @property
    def reason(self) -> str:
        """The outcome in words: the verdict, what it rests on, and what to do next."""
        return str(self.wording)

    def to_dict(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "wording"}
        lists = {"counted": list(self.counted), "commands": list(self.commands)}
        return facts | lists | {"reason": self.reason, "broken": {key: list(each) for key, each in self.broken.items()}}


def overall(each_outcome: Iterable[Outcome]) -> Outcome:
    """Return the worst of the outcomes."""
    return min(each_outcome, key=("worse", "undecided", "within").index)


def _judged(comparison: Comparison) -> list[str]:
    """Return the keys of the differences that can fail a candidate."""
    keys = [key for key in comparison.differences if key not in comparison.not_averaged]
    return keys[-1:] if comparison.on == AVERAGE else keys


def count_tests(comparisons: Sequence[Comparison]) -> int:
    """Return the number of intervals that could fail a candidate, over all candidates."""
    return sum(len(_judged(comparison)) for comparison in comparisons)


def _check_complete(comparison: Comparison) -> None:
    left_out = comparison.baseline.run.left_out  # such a baseline is broken, which the outcome says
    if lacking := [key for key in comparison.wanted if key not in comparison.shared and key not in left_out]:
        cause = f"The gate cannot pass or fail {comparison.candidate.run.name}. {not_compared(comparison, lacking)}"
        remedy = " Run the same tasks for both, or name the benchmarks to judge with "
        one, other = comparison.baseline.estimates, comparison.candidate.estimates
        has_other_metric = any(key in other and not one[key].definition.count for key in lacking if key in one)
        by_metric = (" Both may have another metric: name it with ", Option("metric"), ".") if has_other_metric else ()
        raise InputError(Message(cause, remedy, Option("only"), ".", *by_metric))


def _outcome(comparison: Comparison, key: str, tolerance: float, tests: int) -> Outcome:
    low, high = comparison.passing_low(key), comparison.differences[key].high
    if tests > 1 and outcome_of(low, high, tolerance) == "worse":
        high = comparison.pairing.mean_difference(comparison.tasks_of(key), tests).high
    return outcome_of(low, high, tolerance)


def _set_aside(comparison: Comparison, tolerance: float, tests: int) -> dict[str, str]:
    """Return the tasks on which the baseline has nothing to lose, each with the explanation."""
    broken, leads, outcomes = comparison.obstacles, comparison.leads, {}
    for key in (key for key, lead in leads.items() if lead.is_nothing_to_lose(tolerance) and key not in broken):
        outcome = _outcome(comparison, key, tolerance, tests)
        # Two guessers differ by chance, but a drop beyond that counts.
        if outcome != "worse" or not comparison.pairing.is_loss_beyond_chance([key], HIGH_RISK):
            outcomes[key] = outcome
    # Where other tasks could pass the candidate, a baseline that only seems to be at chance must not hide a drop.
    return {
        key: leads[key].explanation(tolerance)
        for key, outcome in outcomes.items()
        if len(outcomes) == len(leads) or outcome == "within" or not leads[key].could_grow_past(tolerance)
    }


def _is_own_garbage(comparison: Comparison, key: str, codes: tuple[str, ...]) -> bool:
    """Return whether the only fault is degenerate replies of the candidate, which are then why it is worse."""
    runs = comparison.baseline.run, comparison.candidate.run
    return codes == ("garbage",) and key not in comparison.baseline.broken and baseline_had_room(*runs, key)


def _supported(comparison: Comparison, deciding: Sequence[str], leads: Sequence[Lead]) -> float | None:
    """Return the smallest tolerance that would pass. It may set more tasks aside, and so change an average."""
    tolerance = max([0.0, *(-comparison.passing_low(key) for key in deciding)])
    stay = [lead.can_carry_a_pass(tolerance) for lead in leads]
    return tolerance if any(stay) and (comparison.on != AVERAGE or all(stay)) else None


def _gate(comparison: Comparison, tolerance: float, tests: int, set_aside: dict[str, str]) -> Gate:
    # Beside the tasks, their average only adds a chance to fail, and would do so by the noise of those set aside.
    counted = [key for key in _judged(comparison) if set_aside.keys().isdisjoint(comparison.tasks_of(key))]
    by_key, broken = {key: _outcome(comparison, key, tolerance, tests) for key in counted}, comparison.obstacles
    if "worse" in by_key.values():
        broken = {key: codes for key, codes in broken.items() if not _is_own_garbage(comparison, key, codes)}
    # If every benchmark is within the tolerance, so is their mean, whatever its own interval says.
    deciding = [key for key in counted if key != AVERAGE] or counted
    if AVERAGE in by_key and all(by_key[key] == "within" for key in deciding):
        by_key[AVERAGE] = "within"
    leads = [comparison.leads[task] for key in deciding for task in comparison.tasks_of(key)]
    is_empty = not any(lead.can_carry_a_pass(tolerance) for lead in leads)
    held_back = counted if is_empty else [AVERAGE] * bool(broken and AVERAGE in by_key)
    by_key |= {key: "undecided" for key in (*broken, *held_back) if by_key.get(key) != "worse"}
    judged = Gate(
        overall(by_key.values()) if by_key else "undecided",
        tolerance,
        None if broken else _supported(comparison, deciding, leads),
        {key: by_key.get(key, "undecided") for key in (*_judged(comparison), *by_key, *set_aside)},
        broken,
        set_aside,
        tuple(by_key),
    )
    undecided = [key for key in deciding if by_key[key] == "undecided"]
    if judged.outcome == "undecided" and undecided and not broken:
        more_items, more_repeats, commands = next_round(comparison, undecided, tolerance)
        judged = replace(judged, more_items=more_items, more_repeats=more_repeats, commands=commands)
    return replace(judged, wording=reason_for(judged, comparison))


def gated(comparisons: Sequence[Comparison], tolerance: float) -> list[tuple[Comparison, Gate]]:
    """Return each gate with the comparison that it rests on, whose average lacks the tasks that were set aside."""
    check_tolerance(tolerance)
    for comparison in comparisons:
        _check_complete(comparison)
    tests, judged = count_tests(comparisons), []
    for comparison in comparisons:
        if (set_aside := _set_aside(comparison, tolerance, tests)) and comparison.on == AVERAGE:
            comparison = replace(comparison, not_averaged=tuple(set_aside))
        judged.append((comparison, _gate(comparison, tolerance, tests, set_aside)))
    return judged


def gate(comparisons: Comparison | Sequence[Comparison], tolerance: float) -> list[Gate]:
    """Decide whether each candidate is within a tolerance of its baseline: a non-inferiority test.

    A candidate is "within" if every difference's lower bound lies above −tolerance, and "worse" if any interval lies
    below it after Bonferroni's correction for the number of intervals. Otherwise it is "undecided". Where both runs
    have deeper items, the interval is that of `decide`; a pass on the tiny items takes their 97.5% interval.

    A broken run never passes, and neither does a candidate that needs its gains on the baseline's empty, cut or garbled
    replies. A task is set aside if the baseline is within the tolerance of zero or of chance there.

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
    return [
        judged for _, judged in gated([comparisons] if isinstance(comparisons, Comparison) else comparisons, tolerance)
    ]
