"""When a run may stop, and how far it goes before it looks again. Nothing here asks a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from estimator.benchmarks import Task
from estimator.decisions.advice import advised_extents
from estimator.decisions.decision import Decision, judge
from estimator.decisions.floor import CAUSE_AT_ZERO
from estimator.decisions.pairing import MIN_RANDOM_ITEMS
from estimator.deeper.order import has_order, order_of, tiny_ids
from estimator.deeper.settling import MAX_REPEATS
from estimator.deeper.verdict import Extent
from estimator.intervals import Interval
from estimator.runs import Run
from estimator.runs.scorecard import Scorecard
from estimator.scoring.differences import Difference
from estimator.scoring.estimates import AVERAGE, Estimate

# A task without tiny items starts with this many random ones.
FIRST_RANDOM_ITEMS = 100
# Between two looks a task grows by this share of its items, and by at least this many.
GROWTH, MIN_STEP = 0.1, 25


def ids_to_ask(task: Task, seed: int) -> tuple[str, ...]:
    """Return a task's order or, if it has none, its tiny items."""
    return order_of(task, seed).ids if has_order(task) else tuple(dict.fromkeys(tiny_ids(task)))


def first_count(task: Task) -> int:
    """Return how many items a task needs before it has a score."""
    return len(set(tiny_ids(task))) or min(FIRST_RANDOM_ITEMS, task.size)


def next_look(count: int) -> int:
    """Return the number of items at which a task that has `count` is next looked at."""
    return count + max(math.ceil(GROWTH * count), MIN_STEP)


@dataclass(frozen=True)
class RoundStatus:
    """Where a run stands. Each mapping is by task."""

    figures: dict[str, Interval | Difference] = field(default_factory=dict)
    """The score or, against a baseline, the difference."""
    open: dict[str, Extent] = field(default_factory=dict)
    """The tasks that need more answers, with a guess at how many they will have had in the end."""
    broken: dict[str, tuple[str, ...]] = field(default_factory=dict)
    decision: Decision | None = None
    notes: dict[str, str] = field(default_factory=dict)
    """What the user should know before the run spends more."""


def _look_at_scores(card: Scorecard, keys: Sequence[str]) -> RoundStatus:
    """Return these tasks' scores and faults, with none of them open."""
    broken = {key: codes for key, codes in card.broken.items() if key in keys}
    scores = {key: card.estimates[key] for key in keys if key in card.estimates}
    notes = {
        key: f"No answer on {card.titles[key]} is right so far. {CAUSE_AT_ZERO}"
        for key, score in scores.items()
        if not score.raw
    }
    return RoundStatus(dict(scores), broken=broken, notes=notes)


@dataclass(frozen=True)
class Items:
    """Ask a fixed number of each task's items, by default the tiny ones, and as often as the limits allow."""

    count: int | None = None

    def first_count(self, task: Task) -> int:
        needed = first_count(task)
        return needed if task.count or not self.count else min(needed, self.count)

    def passes(self, needed: int, most: int) -> int:
        return most

    def look(self, candidate: Run, baseline: Run | None, keys: Sequence[str]) -> RoundStatus:
        card = Scorecard(candidate)
        status = _look_at_scores(card, keys)
        extents = {key: Extent(min(self.count or 0, card.run.tasks[key].size)) for key in status.figures}
        return replace(status, open=extents)


class _Sequential:
    """A goal that looks again and again, since it does not know beforehand how many items it takes."""

    def first_count(self, task: Task) -> int:
        return first_count(task)

    def passes(self, needed: int, most: int) -> int:
        """Return how often an open task's items should be asked, given the latest guess and the limit."""
        return min(needed, most)


def _extent_for(score: Estimate, variance_share: float) -> Extent:
    """Guess how far a task must go for its score's variance to fall to this share of what it is."""
    size, items = score.definition.size, score.deep.items if score.deep else score.definition.count
    if score.definition.is_question_file:
        return Extent(max(math.ceil(items / variance_share), items + 1))
    if score.answers.sampled:
        answers = math.ceil(score.answers.item_count * score.answers.repeats / variance_share)
        return Extent(min(answers, size), math.ceil(answers / size))
    # The variance of a sample without replacement goes with 1 / items - 1 / size.
    variance = max(1 / items - 1 / size, 0) * variance_share
    return Extent(min(max(round(1 / (variance + 1 / size)), items + 1), size))


@dataclass(frozen=True)
class Precision(_Sequential):
    """Go on until each 95% interval is at most this wide."""

    width: float

    def look(self, candidate: Run, baseline: Run | None, keys: Sequence[str]) -> RoundStatus:
        card, extents = Scorecard(candidate), {}
        status = _look_at_scores(card, keys)
        for key, score in status.figures.items():
            if (width := score.high - score.low) > self.width:
                extents[key] = _extent_for(card.estimates[key], (self.width / width) ** 2)
        return replace(status, open=extents)


@dataclass(frozen=True)
class Tolerance(_Sequential):
    """Go on until the gate decides."""

    tolerance: float
    on: Literal["each", "average"] = "each"
    flexible: bool = False

    def look(self, candidate: Run, baseline: Run | None, keys: Sequence[str]) -> RoundStatus:
        assert baseline
        left_out = {
            key: (run.left_out[key].code,) for run in (baseline, candidate) for key in keys if key in run.left_out
        }
        if not (keys := [key for key in keys if key not in left_out]):
            return RoundStatus(broken=dict(left_out))
        decision = judge(baseline, candidate, self.tolerance, only=keys, flexible=self.flexible, on=self.on)
        comparison, gate = decision.candidates[0]
        assert gate
        judged = [key for key in gate.counted if key != AVERAGE] or gate.counted
        undecided = [key for key in judged if gate.benchmarks[key] == "undecided" and gate.outcome == "undecided"]
        extents = {key: extent for key, (_, extent) in advised_extents(comparison, undecided, self.tolerance).items()}
        # Only random items show a model that was trained on the tiny ones, so a run that can go on asks some.
        for key in comparison.shared if gate.outcome != "worse" else ():
            if comparison.differences[key].evidence == "tiny" and key not in gate.set_aside:
                task = comparison.pairing.baseline[key].definition
                extents.setdefault(key, Extent(first_count(task) + MIN_RANDOM_ITEMS))
        figures: dict[str, Interval | Difference] = dict(comparison.differences)
        notes = {
            key: lead.explanation(self.tolerance)
            for key, lead in comparison.leads.items()
            if lead.is_nothing_to_lose(self.tolerance)
        }
        for key, (pair, extent) in advised_extents(comparison, undecided, self.tolerance, difference=0).items():
            if (extent.repeats > MAX_REPEATS or extent.items > len(pair.order)) and key not in notes:
                need = f"over {MAX_REPEATS} repeats" if extent.repeats > 1 else f"about {extent.items:,}"
                notes[key] = (
                    f"{comparison.titles[key]} has few questions for this tolerance: passing an equal model would "
                    f"likely take {need}."
                )
        return RoundStatus(figures, extents, gate.broken | left_out, None if left_out else decision, notes)


Goal = Items | Precision | Tolerance
