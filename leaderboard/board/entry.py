"""One run with everything that its page shows, whether it is on the board or only uploaded."""

from dataclasses import dataclass
from functools import cached_property

from estimator import Estimate, Interval, Run
from leaderboard.board.published import full_scores
from leaderboard.display import UNNAMED
from leaderboard.records import Submission
from leaderboard.reports import with_average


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
        return with_average(self.estimates)

    @cached_property
    def full(self) -> dict[str, tuple[float, str]]:
        return full_scores(self.run)
