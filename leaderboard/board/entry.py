"""One run with everything that its page shows, whether it is on the board or only uploaded."""

from dataclasses import dataclass
from functools import cached_property

from estimator import AnyCalibration, Run, Scorecard
from estimator.scoring.estimates import AVERAGE
from leaderboard.board.facts import UNRANKED
from leaderboard.board.published import full_scores, original_scores
from leaderboard.records import Submission


@dataclass(frozen=True, eq=False, init=False)
class Entry(Scorecard):
    submission: Submission | None = None

    def __init__(
        self, run: Run, submission: Submission | None = None, calibration: AnyCalibration | None = None
    ) -> None:
        vars(self).update(run=run, submission=submission, calibration=calibration)

    @property
    def name(self) -> str:
        return self.run.title

    @property
    def is_calibrated(self) -> bool:
        """Whether its benchmarks have tiny items. A run of other tasks has no board."""
        return all(benchmark.items for benchmark in self.suite)

    @cached_property
    def full(self) -> dict[str, tuple[float, str]]:
        """The known full scores with their sources, and their average where every one is known."""
        full = full_scores(self.run)
        if len(full) == len(self.suite):
            sources = {source for _, source in full.values()}
            mean = sum(score for score, _ in full.values()) / len(full)
            full[AVERAGE] = mean, sources.pop() if len(sources) == 1 else "mixed"
        return full

    @cached_property
    def original(self) -> dict[str, float]:
        """For a checkpoint or a quantisation, its original's published scores, and their average if all are known."""
        scores = original_scores(self.run)
        return scores | ({AVERAGE: sum(scores.values()) / len(scores)} if len(scores) == len(self.suite) else {})

    @property
    def is_ranked(self) -> bool:
        codes = (warning.code for estimate in self.estimates.values() for warning in estimate.warnings)
        return self.average is not None and UNRANKED.isdisjoint(codes)
