"""Whether a baseline has anything to lose. Against one at zero or at chance, even a ruined candidate would pass."""

import math
from typing import NamedTuple

from estimator.benchmarks import Task
from estimator.deeper.verdict import DIGITS
from estimator.parameters.model import Z_95
from estimator.scoring.estimates import Estimate

# A guesser's score lies more standard deviations than this above chance one time in twenty.
LUCKY_Z = 1.645
# A baseline that leads by more than this is not at zero or at chance, however large the tolerance is.
MAX_TELLING_LEAD = 0.05
CAUSE_AT_ZERO = (
    "Usually the task's target or filter does not fit the form of the replies, so read a few beside their targets. "
    "Otherwise the task is too hard for this model."
)
CAUSE_AT_CHANCE = "The task is too hard for this model, or its prompt or tokenizer is wrong."


class Lead(NamedTuple):
    """A baseline's score on a task, beside what guessing gets."""

    task: Task
    score: float
    items: int
    is_whole: bool

    @classmethod
    def of(cls, baseline: Estimate) -> "Lead":
        task, deep = baseline.definition, baseline.deep
        is_whole = bool(deep and deep.exact) or baseline.answers.reach >= task.size
        return cls(task, baseline.value, deep.items if deep else task.count, is_whole)

    @property
    def value(self) -> float:
        return round(self.score - self.task.chance, DIGITS)

    def _guessers_spread(self, items: int) -> float:
        return math.sqrt(self.task.chance * (1 - self.task.chance) / max(items, 1))

    @property
    def could_be_luck(self) -> bool:
        return self.value <= LUCKY_Z * self._guessers_spread(self.items)

    def is_nothing_to_lose(self, tolerance: float) -> bool:
        """Return whether a guesser would pass: the lead is within the tolerance, or all items leave it in doubt."""
        return self.value <= tolerance or (self.is_whole and self.could_be_luck)

    @property
    def gap_between_guessers(self) -> float:
        """How far two guessers' full scores lie apart, at most, 95% of the time."""
        return Z_95 * math.sqrt(2) * self._guessers_spread(self.task.size)

    @property
    def explanation(self) -> str:
        """Why there is nothing to lose, with the likely cause."""
        task, rests_on = self.task, "" if self.is_whole else f" by {self.items:,} of its {self.task.size:,} items"
        floor = f", where guessing gets {100 * task.chance:.1f}" if task.chance else ""
        is_at_zero = self.score <= task.chance / 2 or not task.chance
        cause = CAUSE_AT_ZERO if is_at_zero else CAUSE_AT_CHANCE
        cause = cause if self.could_be_luck or self.value <= MAX_TELLING_LEAD else "A smaller tolerance would judge it."
        return (
            f"The baseline scores {100 * self.score:.1f} on {task.title}{rests_on}{floor}, so it has nothing to lose "
            f"at this tolerance. {cause}"
        )
