"""One run with everything that its page shows, whether it is on the board or only uploaded."""

from dataclasses import dataclass
from functools import cached_property

import estimator
from estimator import BENCHMARKS, Estimate, Interval, Run
from leaderboard.board.published import full_scores
from leaderboard.display import AVERAGE, UNNAMED
from leaderboard.records import Submission


@dataclass(frozen=True, eq=False)
class Entry:
    run: Run
    submission: Submission | None = None

    @property
    def name(self) -> str:
        return self.run.model or UNNAMED

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.run.estimates()

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The estimates, and after them the average if there are six."""
        complete = len(self.estimates) == len(BENCHMARKS)
        return {**self.estimates, **({AVERAGE: estimator.average(self.estimates)} if complete else {})}

    @cached_property
    def full(self) -> dict[str, tuple[float, str]]:
        return full_scores(self.run)
