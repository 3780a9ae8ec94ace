"""Keep the models busy, and look at where the run stands whenever a further stretch of the order has arrived.

The open tasks are looked at together, after set numbers of items, and only once every item up to there has arrived. So
neither a result nor the number of items behind it depends on which replies were slow.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from estimator.benchmarks import Task
from estimator.deeper.verdict import Extent
from estimator.errors import InputError, TinyboardError
from estimator.notices import Notice
from estimator.rounds.asking import Ask
from estimator.rounds.goals import Goal, Items, RoundStatus, Tolerance, next_look
from estimator.rounds.model import POLL_SECONDS, Say
from estimator.rounds.model_run import ModelRun
from estimator.rounds.progress import Progress
from estimator.runs import Run
from estimator.scoring.estimates import AVERAGE

Fault = tuple[str, Notice]
"""What is broken about a task that has no score to carry the warning, with the place."""


@dataclass(frozen=True)
class Ending:
    """Why the rounds stopped, and where the run then stood."""

    reason: Literal["done", "limit", "broken"]
    status: RoundStatus
    reached: dict[str, Extent]
    """By task, how far along the order all models went, and how often."""
    faults: list[Fault] = field(default_factory=list)

    @property
    def short(self) -> list[str]:
        """The tasks that would need more items or repeats."""
        pairs = ((key, needed, self.reached[key]) for key, needed in self.status.open.items())
        return [key for key, needed, had in pairs if needed.items > had.items or needed.repeats > had.repeats]


class Rounds:
    def __init__(
        self,
        model_runs: Sequence[ModelRun],
        baseline: Callable[[], Run] | None,
        goal: Goal,
        limits: Mapping[str, Extent],
        say: Say,
        show: Callable[[Progress], object],
        stop_if_broken: bool = True,
        max_ahead: int | None = None,
        take_turns: bool = False,
    ) -> None:
        """Set up the rounds.

        Args:
            model_runs: The models to ask, with the candidate last.
            baseline: Returns the baseline's answers so far.
            goal: Says which tasks are still open.
            limits: By task, the most items to ask, and the most passes over them.
            say: Called with what the user should know before the run spends more.
            show: Called with the progress, whenever answers have arrived and after each look.
            stop_if_broken: Whether a broken run ends at once.
            max_ahead: How many items a server may be asked beyond the next looks. By default its model says.
            take_turns: Whether a model is asked only while the other is idle.
        """
        self._model_runs, self._baseline, self._goal, self._limits = model_runs, baseline, goal, limits
        self._say, self._show, self._stop_if_broken, self._max_ahead = say, show, stop_if_broken, max_ahead
        self._take_turns = take_turns
        self._tasks = model_runs[-1].questions.benchmarks
        self._first = {task.key: min(goal.first_count(task), limits[task.key].items) for task in self._tasks}
        self._reached = {task.key: self._extent(task) for task in self._tasks}
        """By task, how far it was at its last look."""
        self._status = RoundStatus()
        self._scored: list[str] = []
        """The tasks that have had their first items."""
        self._noted: set[str] = set()
        self.look_seconds = 0.0

    def _reach(self, task: Task, repeat: int = 0) -> int:
        return min(model_run.reach(task, repeat) for model_run in self._model_runs)

    def _extent(self, task: Task) -> Extent:
        """Return how far along the order all models' logs are, and how many whole passes over those items they hold."""
        items, repeats = self._reach(task), 1
        while items and self._reach(task, repeats) >= items:
            repeats += 1
        return Extent(items, repeats)

    def _has_retries(self, task: Task) -> bool:
        return any(model_run.has_retries(task) for model_run in self._model_runs)

    def _is_scored(self, task: Task) -> bool:
        has_first = self._reached[task.key].items >= self._first[task.key]
        return task.key in self._scored or (has_first and not self._has_retries(task))

    def _is_candidate(self, model_run: ModelRun) -> bool:
        return bool(self._baseline) and model_run is self._model_runs[-1]

    def _look(self, changed: Sequence[Task]) -> list[Fault]:
        """Look again after these tasks' logs have grown."""
        self._scored = [task.key for task in self._tasks if self._is_scored(task)]
        if any(task.key in self._scored for task in changed):
            start = time.monotonic()
            try:
                runs = self._model_runs[-1].run(), self._baseline() if self._baseline else None
            except InputError as error:  # too few items are answered for any score
                return [("", Notice("unreadable", str(error)))]
            self._status = self._goal.look(*runs, self._scored)
            self.look_seconds += time.monotonic() - start
        return []

    def _early_faults(self, changed: Sequence[Task]) -> list[Fault]:
        return [
            (f"{model_run.folder.path}, {task.title}", fault.notice)
            for task in changed
            if self._stop_if_broken and task.key not in self._scored
            for model_run in self._model_runs
            for fault in model_run.early_faults(task, self._first[task.key], self._is_candidate(model_run))
        ]

    def _most_items(self, key: str) -> int:
        """Return how far along its order a task may go."""
        most = self._limits[key].items
        most = min(self._goal.count or 0, most) if isinstance(self._goal, Items) else most
        return max(most, self._first[key], self._reached[key].items)

    def _wanted_passes(self, key: str) -> int:
        return self._goal.passes(self._status.open.get(key, Extent(0)).repeats, self._limits[key].repeats)

    def _target(self, key: str) -> Extent | None:
        """Return where a task is next looked at, if it is open. Further items come before repeats."""
        items, repeats = self._reached[key]
        if key not in self._scored:
            return Extent(self._first[key])
        if key not in self._status.open:
            return None
        if items < self._most_items(key):
            return Extent(min(next_look(items), self._most_items(key)))
        return Extent(items, repeats + 1) if repeats < self._wanted_passes(key) else None

    def _targets(self) -> list[tuple[Task, Extent]]:
        """Return the open tasks, with those first that have no score yet."""
        tasks = sorted(self._tasks, key=lambda task: task.key in self._scored)
        return [(task, target) for task in tasks if (target := self._target(task.key))]

    def _is_certain(self, key: str) -> bool:
        """Return whether all of a task's further items are needed, whatever the looks show short of a fault."""
        return isinstance(self._goal, Items) and key in self._scored

    def _needed(self, key: str, target: Extent) -> int:
        """Return how far along its order a task is sure to go in the pass that is under way."""
        return self._most_items(key) if self._is_certain(key) else target.items

    def _beyond(self, model_run: ModelRun, task: Task, target: Extent, count: int) -> Iterator[Ask]:
        """Yield what is still to be asked of the `count` answers that would follow the needed ones."""
        key, start = task.key, self._needed(task.key, target)
        passes = self._limits[key].repeats if model_run.is_sampled(task) else self._wanted_passes(key)
        for repeat in range(target.repeats - 1, passes):
            positions = range(start, self._most_items(key))[:count]
            yield from model_run.to_ask(task, positions, repeat)
            start, count = 0, count - len(positions)

    def _wanted(self, model_run: ModelRun, targets: Sequence[tuple[Task, Extent]]) -> Iterator[tuple[Task, Ask]]:
        """Yield the items to ask: first those that are needed, and then a bounded number beyond them."""
        for task, target in targets:
            positions = range(self._needed(task.key, target))
            yield from ((task, ask) for ask in model_run.to_ask(task, positions, target.repeats - 1))
        if model_run.model.works_in_rounds:
            return
        needed = sum(target.answers for _, target in targets)
        ahead = model_run.model.most_ahead(needed) if self._max_ahead is None else self._max_ahead
        for task, target in targets:
            yield from ((task, ask) for ask in self._beyond(model_run, task, target, ahead // len(targets)))

    def _feed(self, targets: Sequence[tuple[Task, Extent]]) -> None:
        for model_run in self._model_runs:
            model_run.withdraw(self._first.keys() - {task.key for task, _ in targets})
        for model_run in reversed(self._model_runs):  # the candidate first, since it is likelier to be broken
            if not (self._take_turns and any(other.is_busy for other in self._model_runs if other is not model_run)):
                model_run.submit(self._wanted(model_run, targets))

    def _arrived(self, task: Task, target: Extent) -> int:
        """Return how far along the order the needed answers of all models have arrived."""
        reaches = (model_run.arrived_reach(task, target.repeats - 1) for model_run in self._model_runs)
        return min(*reaches, self._needed(task.key, target))

    def _log_and_save(self) -> list[Task]:
        """Log the answers that are in turn, and return the tasks that have reached their next look."""
        open_tasks, reached = [(task, target, self._arrived(task, target)) for task, target in self._targets()], []
        is_look = all(task.key in self._scored and count >= target.items for task, target, count in open_tasks)
        for task, target, count in open_tasks:
            if is_look or task.key not in self._scored or (self._is_certain(task.key) and target.repeats == 1):
                for model_run in self._model_runs:
                    model_run.log(task, count, target.repeats - 1)
                if count >= target.items and not self._has_retries(task):
                    self._reached[task.key] = self._extent(task)
                    reached.append(task)
        for model_run in self._model_runs:
            model_run.save()
        return reached

    def _take(self, waits: bool) -> list[Task]:
        """Grade the answers that are due, and return their tasks."""
        try:
            while not (due := [model_run for model_run in self._model_runs if model_run.model.is_due]) and waits:
                time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:  # anywhere else, it may leave the answers in memory half changed
            self._break_off()
            raise
        try:
            return list({task.key: task for model_run in due for task in model_run.take()}.values())
        except TinyboardError:
            self._break_off()
            raise

    def _break_off(self) -> None:
        for model_run in self._model_runs:
            model_run.finish()
        self._log_and_save()

    def _seconds_left(self, model_run: ModelRun) -> float | None:
        """Return how long a model needs for the answers that the tasks are expected to take."""
        paces = {task.key: pace for task in self._tasks if (pace := model_run.seconds_per_item(task))}
        seconds = 0.0
        for task, target in self._targets() if paces else ():
            key, guess = task.key, self._status.open.get(task.key, target)
            guess = Extent(self._most_items(key)) if isinstance(self._goal, Items) else guess
            items = min(max(guess.items, target.items), self._most_items(key))
            passes = range(max(self._wanted_passes(key), target.repeats))
            left = sum(max(items - model_run.arrived_count(task, repeat), 0) for repeat in passes)
            seconds += left * paces.get(key, sum(paces.values()) / len(paces))
        return seconds if paces else None

    def _report(self, task: Task, is_look: bool) -> None:
        items, repeats = self._reached[task.key]
        if not is_look and (target := self._target(task.key)):
            repeats = target.repeats
            items = min(self._model_runs[-1].arrived_count(task, repeats - 1), target.items)
        each = [seconds for model_run in self._model_runs if (seconds := self._seconds_left(model_run))]
        take_turns = self._take_turns or all(model_run.model.works_in_rounds for model_run in self._model_runs)
        seconds = sum(each) if take_turns else max(each, default=0)
        is_least = not isinstance(self._goal, Items) and len(self._scored) < len(self._tasks)
        is_average = isinstance(self._goal, Tolerance) and self._goal.on == AVERAGE and AVERAGE in self._status.figures
        figure = self._status.figures.get(AVERAGE if is_average else task.key)
        for key, note in self._status.notes.items():
            if key not in self._noted and self._targets():
                self._noted.add(key)
                self._say(note)
        self._show(Progress(task, items, repeats - 1, figure, is_average, seconds, is_least, is_look))

    def _ask(self) -> list[Fault]:
        """Ask until no task is open, or the run is broken."""
        for model_run in self._model_runs:
            model_run.save()  # mends a log that a crash cut short
        faults = self._look(self._tasks) or self._early_faults(self._tasks)
        reached, has_examples = list(self._tasks), False
        while not faults and not (self._stop_if_broken and self._status.broken) and (targets := self._targets()):
            self._feed(targets)
            # Answers that waited for their turn may reach a further look, so after one it does not wait.
            arrived = self._take(waits=not reached)
            if not has_examples and (examples := self._model_runs[-1].graded_examples()):
                self._say(examples)
                has_examples = True
            if reached := self._log_and_save():
                self._feed(targets)  # work for the time of the look
            faults = self._look(reached) or self._early_faults(arrived)
            for task in reached or arrived[:1]:
                self._report(task, is_look=bool(reached))
        return faults

    def run(self) -> Ending:
        """Ask until the goal is met, the limits are reached, or the run is broken."""
        faults = self._ask()
        for model_run in self._model_runs:
            model_run.finish()
        status, reached = self._status, {task.key: self._extent(task) for task in self._tasks}
        outcome = status.decision.outcome if status.decision else "undecided"
        if not faults and not (self._stop_if_broken and status.broken):
            ending = Ending("done", status, reached)
            return replace(ending, reason="limit") if ending.short and outcome == "undecided" else ending
        if outcome == "worse":
            return Ending("done", status, reached, faults)
        if faults:
            status = replace(status, decision=None)  # it covers only the tasks before the broken one
        return Ending("broken", status, reached, faults)
