"""Which of a task's metrics counts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from estimator.benchmarks import Task
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import excerpt, first_few
from estimator.readers.files.limits import IrrelevantError


class Metric(NamedTuple):
    name: str
    filter: str | None = None

    @classmethod
    def of(cls, task: Task) -> "Metric":
        """Return the metric that a task is scored by."""
        return cls(task.full_metric, *task.filters[:1])

    def __str__(self) -> str:
        return f"{self.name},{self.filter}" if self.filter else self.name

    def is_called(self, name: str) -> bool:
        return name in (self.name, f"{self.name},{self.filter or 'none'}")


def first_of(metrics: Sequence[Metric], wanted: Sequence[str]) -> Metric | None:
    """Return the first metric of the first name that has any. Without names, return the first of all."""
    named = (metric for name in wanted for metric in metrics if metric.is_called(name))
    return next(named if wanted else iter(metrics), None)


def chosen_metric(objections: Mapping[Metric, str | None], wanted: Sequence[str], where: str) -> Metric:
    """Return the metric to score a task by. `objections` has each of its metrics, with why it cannot be estimated."""
    usable = [metric for metric, objection in objections.items() if not objection]
    if metric := first_of(usable, wanted):
        return metric
    refused = [metric for metric in objections if not wanted or first_of([metric], wanted)]
    reasons = first_few([f"{excerpt(str(metric), 80)}: {objections[metric]}" for metric in refused], 6, "; ")
    cause = f"cannot estimate {reasons}." if refused else f"it has no metric {excerpt(' or '.join(wanted))}."
    if not usable:
        remedy = "A task needs a mean of per-item scores from 0 to 1, with higher as better, as accuracy is."
        raise (InputError if wanted else IrrelevantError)(f"{where}: {cause} {remedy}")
    choices = first_few([excerpt(str(metric), 80) for metric in usable], 12)
    raise InputError(Message(f"{where}: {cause} Choose another with ", Option("metric"), f": {choices}."))
