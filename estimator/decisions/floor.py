"""Whether a baseline has anything to lose. Against one at zero or at chance, even a ruined candidate would pass."""

import math
from typing import NamedTuple

from estimator.benchmarks import Task
from estimator.deeper.verdict import DIGITS
from estimator.intervals import Interval
from estimator.scoring.estimates import Estimate

# A guesser's score lies more standard deviations than this above chance one time in twenty.
LUCKY_Z = 1.645
# A baseline that leads by more than this is not at zero or at chance, however large the tolerance is.
MAX_LEAD_NEAR_CHANCE = 0.05
CAUSE_AT_ZERO = (
    "Usually the task's target or filter does not fit the form of the replies, so read a few beside their targets. "
    "Otherwise the task is too hard for this model."
)
CAUSE_AT_CHANCE = "The task is too hard for this model, or its prompt or tokenizer is wrong."


class Lead(NamedTuple):
    """A baseline's score on a task, beside what guessing gets."""

    task: Task
    score: Interval
    items: int
    is_whole: bool
    is_sampled: bool = False

    @classmethod
    def of(cls, baseline: Estimate, candidate: Estimate) -> "Lead":
        # A baseline that was stored without its task's chance level leaves that to the candidate's log.
        task, deep = (baseline if baseline.definition.chance else candidate).definition, baseline.deep
        is_whole = bool(deep and deep.items == deep.size) or baseline.answers.reach >= task.size
        return cls(task, baseline, deep.items if deep else task.count, is_whole, baseline.answers.sampled)

    @property
    def value(self) -> float:
        return round(self.score.value - self.task.chance, DIGITS)

    @property
    def could_be_luck(self) -> bool:
        return self.value <= LUCKY_Z * math.sqrt(self.task.chance * (1 - self.task.chance) / max(self.items, 1))

    def is_nothing_to_lose(self, tolerance: float) -> bool:
        """Return whether a guesser would pass: the lead is within the tolerance, or all items leave it in doubt."""
        return self.value <= tolerance or (self.is_whole and self.could_be_luck)

    def can_carry_a_pass(self, tolerance: float) -> bool:
        """Return whether a pass on this task would mean something: the lead is no luck, and exceeds the tolerance."""
        return not self.could_be_luck and self.value > tolerance

    def could_grow_past(self, tolerance: float) -> bool:
        """Return whether more answers could still show a lead beyond the tolerance."""
        return (self.is_sampled or not self.is_whole) and self.score.high - self.task.chance > tolerance

    def explanation(self, tolerance: float) -> str:
        """Say why there is nothing to lose, and the likely cause."""
        task, rests_on = self.task, "" if self.is_whole else f" by {self.items:,} of its {self.task.size:,} questions"
        floor = f", where guessing gets {100 * task.chance:.1f}" if task.chance else ""
        finding = "has nothing to lose at this tolerance" if self.value <= tolerance else "may just be guessing"
        cause = CAUSE_AT_CHANCE if self.score.value > task.chance / 2 > 0 else CAUSE_AT_ZERO
        if self.value > MAX_LEAD_NEAR_CHANCE and not self.could_be_luck:
            cause = "A smaller tolerance would judge it."
        elif self.could_grow_past(tolerance):
            more = "repeats" if self.is_whole else "questions"
            cause += f" More {more} may yet show a score of up to {100 * self.score.high:.1f}."
        score = f"{100 * self.score.value:.1f} on {task.title}{rests_on}{floor}"
        return f"The baseline scores {score}, so it {finding}. {cause}"
