"""The rounds: choose the next few items, ask them, and look at where the run stands."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from estimator.benchmarks import Task
from estimator.errors import InputError
from estimator.intervals import Interval
from estimator.notices import Notice
from estimator.rounds.goals import Goal, RoundStatus, Tolerance
from estimator.rounds.model_run import ModelRun
from estimator.runs import Run
from estimator.scoring.differences import Difference
from estimator.scoring.estimates import AVERAGE

# Rounds double in size, up to what fits these limits. A round is all that a crash can lose.
FIRST_ROUND_ITEMS, MAX_ROUND_ITEMS, ROUND_SECONDS = 8, 200, 60


@dataclass(frozen=True)
class Progress:
    benchmark: Task
    items: int
    figure: Interval | Difference | None
    """The latest score or difference."""
    is_average: bool
    """Whether the figure is the average over the benchmarks, since that is what is judged."""
    seconds_left: float | None
    is_saved: bool
    """Whether a round has just ended."""


@dataclass(frozen=True)
class Ending:
    """Why the rounds stopped, and where the run then stood."""

    reason: Literal["done", "limit", "broken"]
    look: RoundStatus
    counts: dict[str, int]
    """By benchmark, how far along the order all models went."""
    faults: list[tuple[str, Notice]] = field(default_factory=list)
    """What is broken about a benchmark that has no score to carry the warning, with the place."""

    @property
    def short(self) -> list[str]:
        """The benchmarks that would need more items."""
        return [key for key, count in self.look.open.items() if count > self.counts[key]]


@dataclass
class _Pace:
    """How long one benchmark's items take."""

    round_items: int = 0
    seconds_per_item: float | None = None


class Rounds:
    def __init__(
        self,
        sides: Sequence[ModelRun],
        baseline: Callable[[], Run] | None,
        goal: Goal,
        limits: Mapping[str, int],
        show: Callable[[Progress], object],
        stop_if_broken: bool = True,
    ) -> None:
        """Set up the rounds.

        Args:
            sides: The models to ask, with the candidate last.
            baseline: Returns the baseline's answers so far.
            goal: Says which benchmarks are still open.
            limits: By benchmark, the most items to ask.
            show: Called with the progress, after each answer and each round.
            stop_if_broken: Whether a broken run ends at once.
        """
        self._sides, self._baseline, self._goal, self._limits = sides, baseline, goal, limits
        self._show, self._stop_if_broken = show, stop_if_broken
        self._benchmarks = sides[-1].questions.benchmarks
        self._paces = {benchmark.key: _Pace() for benchmark in self._benchmarks}
        self._first = {b.key: min(goal.first_count(b), limits[b.key]) for b in self._benchmarks}
        self._counts = {benchmark.key: self._reach(benchmark) for benchmark in self._benchmarks}
        self._look = RoundStatus()
        self._scored: list[str] = []
        """The benchmarks that have had their first items."""

    def _reach(self, benchmark: Task) -> int:
        return min(side.reach(benchmark) for side in self._sides)

    def _has_retries(self, benchmark: Task) -> bool:
        return any(side.to_ask_again(benchmark) for side in self._sides)

    def _is_scored(self, benchmark: Task) -> bool:
        has_first = self._counts[benchmark.key] >= self._first[benchmark.key]
        return benchmark.key in self._scored or (has_first and not self._has_retries(benchmark))

    def _look_again(self, changed: Sequence[Task]) -> list[tuple[str, Notice]]:
        """Look again after these benchmarks got answers. Return the faults of those that have no score yet."""
        self._scored = [benchmark.key for benchmark in self._benchmarks if self._is_scored(benchmark)]
        if any(benchmark.key in self._scored for benchmark in changed):
            try:
                runs = self._sides[-1].run(), self._baseline() if self._baseline else None
            except InputError as error:  # too few items are answered for any score
                return [("", Notice("unreadable", str(error)))]
            self._look = self._goal.look(*runs, self._scored)
        return [
            (f"{side.folder.path}, {benchmark.title}", fault.notice)
            for benchmark in changed
            if self._stop_if_broken and benchmark.key not in self._scored
            for side in self._sides
            for fault in side.early_faults(benchmark, self._first[benchmark.key])
        ]

    def _wanted_count(self, key: str) -> int:
        """Return how far along its order a benchmark should go before the next look."""
        count = self._counts[key]
        if key not in self._scored:
            return self._first[key]
        return min(self._goal.next_count(count), self._limits[key]) if key in self._look.open else count

    def _next_benchmark(self) -> Task | None:
        """Return the first benchmark without a score, or else the open one with the fewest random items."""
        waiting = [
            b for b in self._benchmarks if self._wanted_count(b.key) > self._counts[b.key] or self._has_retries(b)
        ]
        unscored = [benchmark for benchmark in waiting if benchmark.key not in self._scored]
        return min(unscored[:1] or waiting, key=lambda b: self._counts[b.key] - self._first[b.key], default=None)

    def _round_items(self, pace: _Pace) -> int:
        in_flight = max(side.model.concurrency for side in self._sides)
        if not pace.seconds_per_item:
            return max(FIRST_ROUND_ITEMS, in_flight)
        return max(min(2 * pace.round_items, int(ROUND_SECONDS / pace.seconds_per_item), MAX_ROUND_ITEMS), in_flight)

    def _report(self, benchmark: Task, items: int, is_saved: bool) -> None:
        known = [pace.seconds_per_item for pace in self._paces.values() if pace.seconds_per_item]
        seconds = 0.0
        for key, pace in self._paces.items() if known else ():
            expected = min(max(self._look.open.get(key, 0), self._wanted_count(key)), self._limits[key])
            left = expected - (items if key == benchmark.key else self._counts[key])
            seconds += max(left, 0) * (pace.seconds_per_item or sum(known) / len(known))
        is_average = isinstance(self._goal, Tolerance) and self._goal.on == AVERAGE and AVERAGE in self._look.figures
        figure = self._look.figures.get(AVERAGE if is_average else benchmark.key)
        self._show(Progress(benchmark, items, figure, is_average, seconds if known else None, is_saved))

    def _ask(self, benchmark: Task) -> None:
        pace, start, started = self._paces[benchmark.key], self._counts[benchmark.key], time.monotonic()
        pace.round_items = self._round_items(pace)
        end = max(min(self._wanted_count(benchmark.key), start + pace.round_items), start)
        rounds = [
            (side, side.to_ask(benchmark, end) + side.to_ask_again(benchmark)[: pace.round_items])
            for side in self._sides
        ]
        rounds = [(side, ids) for side, ids in rounds if ids]
        for number, (side, ids) in enumerate(rounds):

            def on_answer(share: float, sides_done: int = number) -> None:
                self._report(benchmark, start + int((end - start) * (sides_done + share) / len(rounds)), False)

            side.model.on_answer = on_answer
            on_answer(0)
            side.ask(benchmark, ids)
        pace.seconds_per_item = (time.monotonic() - started) / max(len(ids) for _, ids in rounds)
        self._counts[benchmark.key] = self._reach(benchmark)

    def run(self) -> Ending:
        """Ask until the goal is met, the limits are reached, or the run is broken."""
        faults = self._look_again(self._benchmarks)
        while not faults and not (self._stop_if_broken and self._look.broken):
            if not (benchmark := self._next_benchmark()):
                ending, decision = Ending("done", self._look, self._counts), self._look.decision
                is_decided = decision and decision.outcome != "undecided"
                return replace(ending, reason="limit") if ending.short and not is_decided else ending
            self._ask(benchmark)
            faults = self._look_again([benchmark])
            self._report(benchmark, self._counts[benchmark.key], True)
        look = self._look
        if faults and look.decision and look.decision.outcome != "worse":
            look = replace(look, decision=None)  # it covers only the benchmarks before the broken one
        return Ending("broken", look, self._counts, faults)
