"""One run with everything that its page shows, whether it is on the board or only uploaded."""

from dataclasses import dataclass
from functools import cached_property

from estimator import AnyCalibration, Interval, Run, Scorecard, Suite
from estimator.scoring.estimates import AVERAGE
from leaderboard.board.facts import UNRANKED, own_task_codes
from leaderboard.board.published import full_scores, original_scores, score_limits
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
        """Whether any of its tasks has tiny items."""
        return any(answers.tiny_count for answers in self.run.benchmarks.values())

    @cached_property
    def board_scores(self) -> dict[str, Interval]:
        """Those of `scores` that its board has a column for."""
        return {key: score for key, score in self.scores.items() if key in self.tiny}

    @cached_property
    def full(self) -> dict[str, tuple[float, str]]:
        """The known full scores with their sources, and their average where every one is known."""
        full = full_scores(self.run)
        if self.average and full.keys() >= self.suite.tasks.keys():
            scores, sources = zip(*(full[key] for key in self.suite.tasks), strict=True)
            full[AVERAGE] = sum(scores) / len(scores), sources[0] if len(set(sources)) == 1 else "mixed"
        return full

    @cached_property
    def original(self) -> dict[str, float]:
        """For a checkpoint or a quantisation, its original's published scores, and their average if all are known."""
        scores = original_scores(self.run)
        return scores | ({AVERAGE: sum(scores.values()) / len(scores)} if len(scores) == len(self.suite) else {})

    @property
    def outlying(self) -> list[str]:
        """The benchmarks on which it is far above every well-known model."""
        limits = score_limits(self.run.suite)
        return [key for key, score in self.board_scores.items() if score.value > limits.get(key, 1)]

    def ranked_score(self, suite: Suite) -> Interval | None:
        """Return the score by which a suite's board ranks it, if that does."""
        estimates = [self.estimates[key] for key in suite.tasks if key in self.estimates]
        codes = [code for each in estimates for code in each.codes]
        codes += [code for each in estimates if not each.tiny for code in own_task_codes(each.answers)]
        return (self.average if suite.benchmarks else estimates[0]) if UNRANKED.isdisjoint(codes) else None
