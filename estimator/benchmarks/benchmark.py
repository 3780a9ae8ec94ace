"""A benchmark: its facts, its items and its fitted parameters."""

import hashlib
import json
import re
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from numpy.typing import ArrayLike

from estimator.benchmarks.items import Item
from estimator.benchmarks.scores import checked_scores
from estimator.benchmarks.task import Task
from estimator.errors import CalibrationError
from estimator.parameters.curves import Array
from estimator.parameters.model import BenchmarkModel, Scored
from estimator.plain import checksum_of, to_plain, transient


class AnyCalibration(Protocol):
    """A protocol for what estimating needs of a calibration. Calibration and OfficialCalibration both follow it."""

    @property
    def name(self) -> str: ...

    def score(self, benchmark: str, scores: Array) -> Scored: ...


def letters_and_digits(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def bare_name(name: str) -> str:
    return letters_and_digits(name).removeprefix("tiny")


@dataclass(frozen=True, eq=False, kw_only=True)
class Benchmark(Task):
    """A few items that stand for a whole benchmark, and the parameters that turn their scores into its full score.

    `load_benchmark` reads one, and `shrink` makes one. It can be passed wherever a benchmark's name can. Two are equal
    if their facts, items and parameters are.
    """

    task: str
    """The harness task that asks just these items."""
    metric: str
    """What that task logs."""
    paper_error: float | None = None
    """Mean absolute error of gp-IRT that the paper reports on its own test models."""
    dataset: tuple[str, str | None, str] | None = None
    """Repository, configuration and split that hold the items on the Hub."""
    spellings: tuple[str, ...] = ()
    shots_in_prompt: int = 0
    """Examples that the tiny dataset has written into each prompt, which the harness does not count."""
    rescored: bool = False
    """Whether `metric` measures something else, so that `full_metric` must be derived from the log-likelihoods."""
    other_metrics: tuple[str, ...] = ()
    """Where `metric` is only a guess: of these, the first that a log has is taken in its place."""
    other_tasks: tuple[str, ...] = ()
    """Further tasks that ask the items in the standard way."""
    prompt_ends: tuple[str, ...] = ()
    """How a standard prompt can end, with a document's fields in braces."""
    text_fields: tuple[str, ...] = ("question",)
    topic_field: str | None = None
    """The field of a document that tells which of `parts` it is in."""
    key_field: str | None = None
    """The field that names a document. It finds an item that copies of the dataset word differently."""
    optional_positions: tuple[int, ...] = ()
    """Items that a run may lack and still count as complete."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    """Topics that are shown together."""
    card: dict[str, str] = field(default_factory=dict, repr=False)
    items: tuple[Item, ...] = field(default=(), repr=False)
    fitted: BenchmarkModel | None = field(default=None, repr=False)
    fit_name: str = ""
    measured: dict[str, Any] = field(default_factory=dict, repr=False)
    """Accuracy on models that the fit had not seen."""
    reference: dict[str, Any] = field(default_factory=dict, repr=False)
    """Columns `model`, `full` and `estimate` of such models. Newer files also have one for each other estimator."""
    percent_right: dict[str, str] = field(default_factory=dict, repr=False)
    """By full task, two digits for each `doc_id`: the percentage of reference models that answered it correctly."""
    checksum: str = transient(default="")
    """The checksum of the file that it was read from. It is empty for a benchmark made or changed in memory."""
    calibration: AnyCalibration | None = transient(default=None)
    """The user's calibration, which then scores in place of `fitted`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "checksum", "")  # `replace` would carry it over to other content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Benchmark) and (self is other or version_of(self) == version_of(other))

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def _content_checksum(self) -> str:
        return self.checksum or checksum_of(to_plain(self))

    @cached_property
    def digest(self) -> str:
        """A hash of the items and the metric, which names what is measured. A better calibration leaves it as it is."""
        items = [[item.question or item.id, item.choices] for item in self.items]
        return hashlib.sha256(json.dumps([self.key, self.full_metric, self.filters[:1], items]).encode()).hexdigest()[
            :16
        ]

    @property
    def count(self) -> int:
        return len(self.items)

    @property
    def item_ids(self) -> list[str]:
        """The items' names, in canonical order."""
        return [item.id for item in self.items]

    @property
    def model(self) -> BenchmarkModel:
        """The fitted parameters. Raises CalibrationError if there are none."""
        if self.fitted is None:
            raise CalibrationError(f"{self.title} has no fitted parameters. Make it with `tinyboard shrink`.")
        return self.fitted

    @property
    def calibration_name(self) -> str:
        return self.calibration.name if self.calibration else self.fit_name

    def tiny_task(self, full_task: str) -> str:
        """Return the task that asks just this benchmark's items of one of `full_tasks`."""
        return f"{self.task}_{full_task.removeprefix(f'{self.full_task}_')}" if self.parts else self.task

    @cached_property
    def _parts_by_task(self) -> dict[str, str]:
        others = dict.fromkeys((self.full_task, self.task, *self.other_tasks), self.full_task)
        parts = {name: part for part in self.full_tasks for name in (part, self.tiny_task(part))}
        return {name.lower(): part for name, part in (others | parts).items()}

    def full_task_of(self, task: str) -> str | None:
        """Return the full task that a standard task is, or is cut from. None for any other task."""
        return self._parts_by_task.get(task.lower())

    def part_of(self, topic: str) -> str:
        """Return the name of the full task that asks a topic's questions."""
        return f"{self.full_task}_{topic.replace(' ', '_')}"

    @cached_property
    def names(self) -> set[str]:
        """Every name that it is recognised by, in lower-case letters and digits."""
        return set(map(bare_name, (self.key, self.title, self.task, self.full_task, *self.spellings))) - {""}

    def check(self, scores: ArrayLike, where: str | None = None) -> Array:
        """Return the item scores as an array, or raise an InputError that starts with `where`."""
        return checked_scores(scores, where or self.title, self.count)

    def score(self, scores: Array) -> Scored:
        """Return every estimator's estimates and margins. `scores` has a run to a row."""
        if self.calibration:
            return self.calibration.score(self.key, scores)
        return self.model.score(scores, self)


def version_of(benchmark: Benchmark) -> tuple[str, str]:
    """Return what equal benchmarks share: a checksum of their facts, items and fit, and their calibration's name."""
    return benchmark._content_checksum, benchmark.calibration_name


def scored_by(benchmark: Benchmark, calibration: AnyCalibration) -> Benchmark:
    """Return a copy that `calibration` scores. Unlike `replace`, it keeps the checksum, which is slow to compute."""
    rescored = copy(benchmark)
    object.__setattr__(rescored, "calibration", calibration)
    return rescored
