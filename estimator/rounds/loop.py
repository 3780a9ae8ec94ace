"""The rounds: choose the next few items, ask them, and look at where the run stands."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from estimator.benchmarks import Task
from estimator.deeper.verdict import Extent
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
    task: Task
    items: int
    repeat: int
    """The pass over the items that is under way, counted from 0."""
    figure: Interval | Difference | None
    """The latest score or difference."""
    is_average: bool
    """Whether the figure is the average over the tasks, since that is what is judged."""
    seconds_left: float | None
    is_saved: bool
    """Whether a round has just ended."""
    notes: tuple[str, ...] = ()
    """Those that are new, in a run that goes on."""


@dataclass(frozen=True)
class Ending:
    """Why the rounds stopped, and where the run then stood."""

    reason: Literal["done", "limit", "broken"]
    status: RoundStatus
    reached: dict[str, Extent]
    """By task, how far along the order all models went, and how often."""
    faults: list[tuple[str, Notice]] = field(default_factory=list)
    """What is broken about a task that has no score to carry the warning, with the place."""

    @property
    def short(self) -> list[str]:
        """The tasks that would need more items or repeats."""
        pairs = ((key, needed, self.reached[key]) for key, needed in self.status.open.items())
        return [key for key, needed, had in pairs if needed.items > had.items or needed.repeats > had.repeats]


@dataclass
class _Pace:
    """How long one task's items take."""

    round_items: int = 0
    seconds_per_item: float | None = None


class Rounds:
    def __init__(
        self,
        model_runs: Sequence[ModelRun],
        baseline: Callable[[], Run] | None,
        goal: Goal,
        limits: Mapping[str, Extent],
        show: Callable[[Progress], object],
        stop_if_broken: bool = True,
    ) -> None:
        """Set up the rounds.

        Args:
            model_runs: The models to ask, with the candidate last.
            baseline: Returns the baseline's answers so far.
            goal: Says which tasks are still open.
            limits: By task, the most items to ask, and the most passes over them.
            show: Called with the progress, after each answer and each round.
            stop_if_broken: Whether a broken run ends at once.
        """
        self._model_runs, self._baseline, self._goal, self._limits = model_runs, baseline, goal, limits
        self._show, self._stop_if_broken = show, stop_if_broken
        self._tasks = model_runs[-1].questions.benchmarks
        self._paces = {task.key: _Pace() for task in self._tasks}
        self._first = {task.key: min(goal.first_count(task), limits[task.key].items) for task in self._tasks}
        self._reached = {task.key: self._extent(task) for task in self._tasks}
        self._status = RoundStatus()
        self._scored: list[str] = []
        """The tasks that have had their first items."""
        self._noted: set[str] = set()

    def _reach(self, task: Task, repeat: int = 0) -> int:
        return min(model_run.reach(task, repeat) for model_run in self._model_runs)

    def _extent(self, task: Task) -> Extent:
        """Return how far along the order all models are, and how many whole passes they made over those items."""
        items, repeats = self._reach(task), 1
        while items and self._reach(task, repeats) >= items:
            repeats += 1
        return Extent(items, repeats)

    def _has_retries(self, task: Task) -> bool:
        return any(model_run.to_ask_again(task) for model_run in self._model_runs)

    def _is_scored(self, task: Task) -> bool:
        has_first = self._reached[task.key].items >= self._first[task.key]
        return task.key in self._scored or (has_first and not self._has_retries(task))

    def _is_candidate(self, model_run: ModelRun) -> bool:
        return bool(self._baseline) and model_run is self._model_runs[-1]

    def _look_again(self, changed: Sequence[Task]) -> list[tuple[str, Notice]]:
        """Look again after these tasks got answers. Return the faults of those that have no score yet."""
        self._scored = [task.key for task in self._tasks if self._is_scored(task)]
        if any(task.key in self._scored for task in changed):
            try:
                runs = self._model_runs[-1].run(), self._baseline() if self._baseline else None
            except InputError as error:  # too few items are answered for any score
                return [("", Notice("unreadable", str(error)))]
            self._status = self._goal.look(*runs, self._scored)
        return [
            (f"{model_run.folder.path}, {task.title}", fault.notice)
            for task in changed
            if self._stop_if_broken and task.key not in self._scored
            for model_run in self._model_runs
            for fault in model_run.early_faults(task, self._first[task.key], self._is_candidate(model_run))
        ]

    def _wanted_count(self, key: str) -> int:
        """Return how far along its order a task should go before the next look."""
        count = self._reached[key].items
        if key not in self._scored:
            return self._first[key]
        return min(self._goal.next_count(count), self._limits[key].items) if key in self._status.open else count

    def _wanted_passes(self, key: str) -> int:
        needed = self._status.open.get(key)
        return self._goal.passes(needed.repeats, self._limits[key].repeats) if needed else 1

    def _next_pass(self, key: str) -> int | None:
        """Return the pass that a task should go on with, if any. Further items come before repeats."""
        reached = self._reached[key]
        if self._wanted_count(key) > reached.items:
            return 0
        return reached.repeats if self._wanted_passes(key) > reached.repeats else None

    def _next_task(self) -> Task | None:
        """Return the first task without a score, or else the open one with the fewest random items or repeats."""
        waiting = [task for task in self._tasks if self._next_pass(task.key) is not None or self._has_retries(task)]
        unscored = [task for task in waiting if task.key not in self._scored]
        return min(
            unscored[:1] or waiting,
            key=lambda task: self._reached[task.key].answers - self._first[task.key],
            default=None,
        )

    def _round_items(self, pace: _Pace) -> int:
        in_flight = max(model_run.model.concurrency for model_run in self._model_runs)
        if not pace.seconds_per_item:
            return max(FIRST_ROUND_ITEMS, in_flight)
        return max(min(2 * pace.round_items, int(ROUND_SECONDS / pace.seconds_per_item), MAX_ROUND_ITEMS), in_flight)

    def _answers_left(self, key: str, done: int) -> int:
        limit, needed = self._limits[key], self._status.open.get(key, Extent(0))
        items = max(min(max(needed.items, self._wanted_count(key)), limit.items), self._reached[key].items)
        return max(items * self._wanted_passes(key) - done, 0)

    def _report(self, task: Task, items: int, repeat: int, is_saved: bool) -> None:
        known = [pace.seconds_per_item for pace in self._paces.values() if pace.seconds_per_item]
        seconds = 0.0
        for key, pace in self._paces.items() if known else ():
            reached = self._reached[key]
            left = self._answers_left(key, repeat * reached.items + items if key == task.key else reached.answers)
            seconds += left * (pace.seconds_per_item or sum(known) / len(known))
        is_average = isinstance(self._goal, Tolerance) and self._goal.on == AVERAGE and AVERAGE in self._status.figures
        figure = self._status.figures.get(AVERAGE if is_average else task.key)
        notes = {key: note for key, note in self._status.notes.items() if key not in self._noted and self._next_task()}
        self._noted.update(notes)
        self._show(
            Progress(task, items, repeat, figure, is_average, seconds if known else None, is_saved, (*notes.values(),))
        )

    def _ask(self, task: Task, repeat: int) -> None:
        pace, start, started = self._paces[task.key], self._reach(task, repeat), time.monotonic()
        pace.round_items = self._round_items(pace)
        wanted = self._reached[task.key].items if repeat else self._wanted_count(task.key)
        end = max(min(wanted, start + pace.round_items), start)
        rounds = [
            (model_run, model_run.to_ask(task, end, repeat) + model_run.to_ask_again(task)[: pace.round_items])
            for model_run in self._model_runs
        ]
        rounds = [(model_run, asks) for model_run, asks in rounds if asks]
        for number, (model_run, asks) in enumerate(rounds):

            def on_answer(share: float, models_done: int = number) -> None:
                self._report(task, start + int((end - start) * (models_done + share) / len(rounds)), repeat, False)

            model_run.model.on_answer = on_answer
            on_answer(0)
            model_run.ask(task, asks)
        pace.seconds_per_item = (time.monotonic() - started) / max(len(asks) for _, asks in rounds)
        self._reached[task.key] = self._extent(task)

    def run(self) -> Ending:
        """Ask until the goal is met, the limits are reached, or the run is broken."""
        faults = self._look_again(self._tasks)
        while not faults and not (self._stop_if_broken and self._status.broken):
            if not (task := self._next_task()):
                ending, decision = Ending("done", self._status, self._reached), self._status.decision
                is_decided = decision and decision.outcome != "undecided"
                return replace(ending, reason="limit") if ending.short and not is_decided else ending
            self._ask(task, repeat := self._next_pass(task.key) or 0)
            # The bets on repeats are fair only at the end of a pass.
            if repeat < self._reached[task.key].repeats:
                faults = self._look_again([task])
            self._report(task, self._reach(task, repeat), repeat, True)
        status = self._status
        if status.decision and status.decision.outcome == "worse":
            return Ending("done", status, self._reached, faults)
        if faults:
            status = replace(status, decision=None)  # it covers only the tasks before the broken one
        return Ending("broken", status, self._reached, faults)
