"""Where a run stands, while it goes on."""

from dataclasses import dataclass

from estimator.benchmarks import Task
from estimator.intervals import Interval
from estimator.scoring.differences import Difference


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
    seconds_left: float
    """Until the goal is expected to be met; 0 if that is unknown."""
    is_least: bool
    """Whether that time is only to the first look, before which nothing tells how many items the goal takes."""
    is_look: bool
    """Whether the figure is new."""

    @property
    def position(self) -> str:
        repeat = f", repeat {self.repeat + 1}" * bool(self.repeat)
        return f"{self.task.title}: {self.items:,} of {self.task.size:,} items{repeat}"
