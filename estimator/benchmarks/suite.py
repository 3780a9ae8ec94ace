"""A suite: ordered tasks, and how their errors go together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks.benchmark import Benchmark
from estimator.benchmarks.task import Task
from estimator.errors import InputError
from estimator.parameters.curves import Array
from estimator.parameters.population import Population

# Where none was measured. It is above every one that was.
ASSUMED_CORRELATION = 0.3
# Extrapolated estimates rest on the same simulated runs, so their errors are taken to go together at least this much.
EXTRAPOLATED_CORRELATION = 0.5


@dataclass(frozen=True, eq=False)
class Suite:
    """Tasks that are averaged and ranked together: `Suite([one, other])`, or `load_suite("chat")`."""

    members: Sequence[Task] = field(repr=False)
    key: str = ""
    title: str = ""
    correlations: dict[str, Array] = field(default_factory=dict, repr=False)
    """By estimator, between the members in their order."""
    population: Population | None = field(default=None, repr=False)
    """How published models' full scores go together, for the joint estimate."""
    measured: dict[str, Any] = field(default_factory=dict, repr=False)
    published: str | None = None
    """The table of published scores in the data folder. Without one, the members' reference models stand in."""
    tasks: dict[str, Task] = field(init=False, repr=False)
    benchmarks: dict[str, Benchmark] = field(init=False, repr=False)
    """The tasks that have tiny items. Iterating over a suite gives these."""

    def __post_init__(self) -> None:
        tasks = {task.key: task for task in self.members}
        if not tasks or len(tasks) < len(self.members):
            keys = ", ".join(benchmark.key for benchmark in self.members) or "none"
            raise InputError(f"A suite needs benchmarks with different names; found {keys}. Give each once.")
        object.__setattr__(self, "tasks", tasks)
        object.__setattr__(
            self, "benchmarks", {key: task for key, task in tasks.items() if isinstance(task, Benchmark)}
        )
        object.__setattr__(self, "key", self.key or "+".join(tasks))
        object.__setattr__(self, "title", self.title or ", ".join(benchmark.title for benchmark in self.members))

    def __iter__(self) -> Iterator[Benchmark]:
        return iter(self.benchmarks.values())

    def __len__(self) -> int:
        return len(self.members)

    @property
    def calibration_name(self) -> str:
        return "+".join(dict.fromkeys(task.calibration_name for task in self.members))

    def holds(self, key: str, digest: str) -> bool:
        """Return whether the suite has the benchmark of this key, with the items and metric of this digest."""
        return key in self.benchmarks and self.benchmarks[key].digest == digest

    def correlation(self, keys: Iterable[str], estimator: str = "value") -> Array:
        """Return the correlation matrix of an estimator's errors on these tasks, which need not all be members."""
        keys, members = list(keys), list(self.tasks)
        matrix = np.maximum(np.eye(len(keys)), ASSUMED_CORRELATION)
        if estimator in self.correlations:
            known, chosen = (
                np.flatnonzero([key in members for key in keys]),
                [members.index(key) for key in keys if key in members],
            )
            matrix[np.ix_(known, known)] = self.correlations[estimator][np.ix_(chosen, chosen)]
        return matrix

    def mean_interval(
        self, keys: Sequence[str], margins: Array, shifts: Array, beyond: NDArray[np.bool_], estimator: str = "value"
    ) -> tuple[Array, Array]:
        """Return the margin and shift of the mean over `keys`.

        Runs are in rows; each side of the interval is combined alone.
        """
        correlation = self.correlation(keys, estimator)
        below, above = (combined_margin(side, beyond, correlation) for side in (margins - shifts, margins + shifts))
        return (above + below) / 2, (above - below) / 2


def combined_margin(margins: Array, extrapolated: NDArray[np.bool_], correlation: Array) -> Array:
    """Return the margin of a mean of n estimates, √(mᵀRm) / n, from their margins m and their errors' correlation R."""
    beyond, raised = margins * extrapolated, np.maximum(EXTRAPOLATED_CORRELATION - correlation, 0.0)
    variance = (margins @ correlation * margins).sum(axis=1) + (beyond @ raised * beyond).sum(axis=1)
    return np.sqrt(variance) / margins.shape[1]
