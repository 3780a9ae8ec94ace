"""The decision on a baseline and its candidates. The terminal, JSON, the page and reports all show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import UNANSWERED
from estimator.benchmarks import AnyCalibration
from estimator.benchmarks.task import task_key
from estimator.decisions.comparison import Comparison, not_compared
from estimator.decisions.gate import Gate, count_tests, gated, overall
from estimator.decisions.reason import Reason, finding_of, in_points
from estimator.deeper.verdict import Outcome
from estimator.errors import InputError
from estimator.messages import IN_LIBRARY, Message, Option, OptionNames
from estimator.notices import first_few, in_a_list, in_bytes
from estimator.runs import Run
from estimator.runs.scorecard import Scorecard, scored_metric
from estimator.runs.together import seen_together
from estimator.scoring.estimates import AVERAGE, Estimate

MAX_NAMED = 10


def _none_of(count: int) -> str:
    return "Neither candidate" if count == 2 else f"None of the {count} candidates"


@dataclass(frozen=True, eq=False)
class Decision:
    """The decision on a baseline and its candidates, as `judge` returns it. `to_dict` gives `compare --json`."""

    baseline: Scorecard
    candidates: tuple[tuple[Comparison, Gate | None], ...]
    """Each candidate against the baseline, with its outcome and reason if there is a tolerance."""
    metrics: dict[str, str]
    """The benchmarks judged, each with its metric and any filter, as in `exact_match,strict-match`."""
    tolerance: float | None
    tests: int
    """The number of intervals over all candidates. Bonferroni's rule widens each for it before it can fail one."""
    outcome: Outcome | None
    """The worst among the candidates; None without a tolerance, or without a candidate."""
    on: Literal["each", "average"] = "each"
    """Whether each benchmark must be within the tolerance, or their average."""

    @property
    def cards(self) -> list[Scorecard]:
        """The baseline's, and then the candidates' in the order given, each with all of its own items."""
        return [self.baseline, *(each.whole_candidate or each.candidate for each, _ in self.candidates)]

    @property
    def reasons(self) -> list[Reason]:
        """Each candidate's outcome in words or, without a tolerance, where it differs from the baseline."""
        return [gate.wording if gate else finding_of(comparison) for comparison, gate in self.candidates]

    def _with_outcome(self, outcome: Outcome) -> list[Scorecard]:
        gates = (gate for _, gate in self.candidates)
        return [card for card, gate in zip(self.cards[1:], gates, strict=True) if gate and gate.outcome == outcome]

    @property
    def passing(self) -> list[Scorecard]:
        """The candidates that are within the tolerance."""
        return self._with_outcome("within")

    @property
    def smallest(self) -> Scorecard | None:
        """Of the candidates within the tolerance whose file size is known, the smallest."""
        sized = [card for card in self.passing if card.run.file_size]
        return min(sized, key=lambda card: card.run.file_size or 0, default=None)

    @property
    def _scope(self) -> str:
        """Which tasks were judged for any candidate, as in " on ARC and MMLU"."""
        titles = [
            each.baseline.titles[key].removesuffix(f" ({each.pairing.baseline[key].definition.portion})")
            for key in self.metrics
            for each, gate in self.candidates
            if key in each.shared and not (gate and key in gate.set_aside)
        ]
        titles = list(dict.fromkeys(titles))
        named = in_a_list(titles) if len(titles) <= MAX_NAMED else f"{len(titles)} tasks"
        flexible = ", by the flexible score" * (self.candidates[0][0].flexible and bool(self.baseline.flexible))
        return f" on {'the average of ' * (self.on == AVERAGE and len(titles) > 1)}{named}{flexible}" * bool(titles)

    def _which_are_lower(self) -> str:
        count, baseline, every = len(self.candidates), self.baseline.run.title, [each for each, _ in self.candidates]
        lower = sum(any(change.verdict == "worse" for change in each.differences.values()) for each in every)
        verdict = f"{lower} of {count} candidates score{'s' * (lower == 1)} lower than {baseline} on some task."
        verdict = verdict if lower else f"{_none_of(count)} scores clearly lower than {baseline}."
        doubts = {
            "A run is broken in the comparison of": [each for each in every if each.obstacles],
            "Some tasks were not compared for": [each for each in every if len(each.shared) < len(each.wanted)],
        }
        names = {doubt: [each.candidate.run.name for each in some] for doubt, some in doubts.items() if some}
        return " ".join([verdict, *(f"{doubt} {first_few(some, MAX_NAMED, '; ')}." for doubt, some in names.items())])

    def _which_pass(self, tolerance: float) -> str:
        passing, count = self.passing, len(self.candidates)
        within = f"within {in_points(tolerance)} of {self.baseline.run.title}{self._scope}"
        if not passing:
            undecided = len(self._with_outcome("undecided"))
            verdict = f"{_none_of(count)} is {'shown to be ' * bool(undecided)}{within}"
            counts = f"{count - undecided} worse, {undecided}" if undecided < count else "each is"
            return f"{verdict}: {counts} undecided." if undecided else f"{verdict}."
        verdict = f"{len(passing)} of {count} candidates {'is' if len(passing) == 1 else 'are'} {within}"
        if not (smallest := self.smallest):
            return f"{verdict}: {first_few([card.run.name for card in passing], MAX_NAMED, '; ')}."
        size, known = smallest.run.file_size or 0, "" if all(card.run.file_size for card in passing) else " known file"
        verdict += f". The smallest{known} that passes is {smallest.run.name} ({in_bytes(size)})."
        if smaller := [
            card.run.name for card in self._with_outcome("undecided") if (card.run.file_size or size) < size
        ]:
            verdict += f" Smaller, but undecided: {first_few(smaller, MAX_NAMED, '; ')}."
        return verdict

    @property
    def verdict(self) -> str:
        """The decision in a sentence or two; an empty text without a candidate."""
        if len(self.candidates) < 2:
            return "".join(reason.verdict for reason in self.reasons)
        return self._which_are_lower() if self.tolerance is None else self._which_pass(self.tolerance)

    def judged_estimates(self, card: Scorecard) -> dict[str, Estimate]:
        """Return one of the runs' estimates under the filter that is judged."""
        is_flexible = any(comparison.flexible for comparison, _ in self.candidates)
        return card.estimates | (card.flexible if is_flexible else {})

    def to_dict(self, option_names: OptionNames = IN_LIBRARY) -> dict[str, Any]:
        candidates = [
            comparison.to_dict(option_names) | {"gate": judged and judged.to_dict()}
            for comparison, judged in self.candidates
        ]
        return {
            "calibration": self.baseline.suite.calibration_name,
            "a": self.baseline.run.model,
            "baseline": self.baseline.run.name,
            "metrics": self.metrics,
            "tolerance": self.tolerance,
            "on": self.on,
            "correction": self.outcome and {"method": "bonferroni", "tests": self.tests},
            "outcome": self.outcome,
            "verdict": self.verdict,
            "smallest": self.smallest and self.smallest.run.name,
            **(candidates[0] if candidates else {}),
            "candidates": candidates,
        }


def metric_name(estimate: Estimate, flexible: bool = False) -> str:
    """Return the metric and any filter that an estimate is of, as in `exact_match,strict-match`."""
    task = estimate.definition
    filters = (task.aside_filter,) if flexible and task.aside_filter else task.filters[:1]
    return ",".join([scored_metric(estimate) or task.full_metric, *filters])


def _with_subtasks(run: Run, names: Sequence[str]) -> Run:
    """Return the run with those of its groups' subtasks that are named, as tasks of their own."""
    wanted, parts, left_out = set(map(task_key, names)), list[Answers](), dict(run.left_out)
    for group in (answers for answers in run.benchmarks.values() if not answers.tiny_count):
        if not (keys := [key for key in map(task_key, group.definition.parts) if key in wanted]):
            continue
        answered, cause = group.subtasks, next((fault for fault in group.diagnoses if fault.code in UNANSWERED), None)
        parts += [answered[key] for key in keys if key in answered]
        left_out |= {key: cause for key in keys if cause and key not in answered}
    return replace(run.with_answers(*parts), left_out=left_out)


def _check_suites(baseline: Scorecard, candidate: Scorecard) -> None:
    comparison = Comparison(baseline, candidate)
    if comparison.suites_differ and not comparison.shared:
        in_both = [key for key in baseline.estimates if key in candidate.estimates]
        cause = not_compared(comparison, in_both)
        raise InputError(Message(cause, " Run the tasks of one suite for both models", Option("same_suite"), "."))


def judge(
    baseline: Run,
    candidates: Run | Sequence[Run],
    tolerance: float | None = None,
    *,
    only: Iterable[str] | None = None,
    flexible: bool = False,
    calibration: AnyCalibration | None = None,
    on: Literal["each", "average"] = "each",
) -> Decision:
    """Compare each candidate with the baseline, and decide by `gate` whether it is within the tolerance.

    The runs first go through `seen_together`, so a candidate that is `identical` to another model counts as broken.

    Args:
        baseline: The run to measure against.
        candidates: One run, or several.
        tolerance: The drop that is accepted, as a fraction. Without it, there are differences but no outcome.
        only: The tasks or subtasks to judge; by default all of the baseline's.
        flexible: Whether to judge a task by its flexible score, if it has one.
        calibration: Parameters to use in place of the embedded ones.
        on: Whether "each" benchmark must be within the tolerance, or only their "average".

    Returns:
        The decision, with each candidate's differences and outcome.

    Raises:
        InputError: The runs are of different suites or questions or, given a tolerance, a candidate lacks a benchmark.

    Examples:
        >>> (run,) = read_data([1, 1, 1, 0] * 25, "gsm8k")
        >>> judge(run, run, tolerance=0.02).outcome
        'undecided'
    """
    runs = seen_together([baseline, *([candidates] if isinstance(candidates, Run) else candidates)])
    chosen = (only,) if isinstance(only, str) else tuple(only or ())
    # A baseline may have only some subtasks of a candidate's group.
    names = chosen or [each.definition.full_task for each in runs[0].benchmarks.values() if not each.tiny_count]
    first, *others = (Scorecard(_with_subtasks(run, names), calibration) for run in runs)
    for other in others:
        _check_suites(first, other)
    comparisons = [Comparison(first, other, chosen, flexible, on) for other in others]
    with_gates = [] if tolerance is None else gated(comparisons, tolerance)
    judged = [key for key in first.estimates if any(key in comparison.shared for comparison in comparisons)]
    return Decision(
        baseline=first,
        candidates=tuple(with_gates or ((comparison, None) for comparison in comparisons)),
        metrics={key: metric_name(first.estimates[key], flexible) for key in judged},
        tolerance=tolerance,
        tests=count_tests(comparisons),
        outcome=overall(entry.outcome for _, entry in with_gates) if with_gates else None,
        on=on,
    )
