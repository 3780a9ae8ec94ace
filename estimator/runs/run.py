"""A run: one model's item scores on any tasks, and what is known of how they were made."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from estimator.answers.answers import NO_POSITIONS, Answers
from estimator.answers.diagnosis import Diagnosis
from estimator.benchmarks import DEFAULT_SUITE, AnyCalibration, Benchmark, Suite, Task, home_suite
from estimator.notices import Notice
from estimator.runs.identity import Details, Identity
from estimator.scoring import personfit
from estimator.scoring.estimates import Estimate, estimate_answers

UNNAMED = "Unnamed model"


@dataclass(frozen=True, eq=False)
class Run:
    """One model under one set of settings: its answers by task. `read` returns these."""

    model: str | None
    benchmarks: dict[str, Answers]
    details: Details = field(default_factory=Details)
    warnings: tuple[Notice, ...] = ()
    """About the upload, and benchmarks that are left out. The first kind names files, so it is never stored."""
    label: str | None = None
    """How it differs from the runs that it came with."""
    step: int | None = None
    settings: dict[str, str] = field(default_factory=dict)
    """Those that change answers. A value that might be private is a short hash."""
    note: str | None = None
    left_out: dict[str, Diagnosis] = field(default_factory=dict)
    """By benchmark, why too few of its items are answered."""
    read_as: Suite | None = field(default=None, repr=False)
    place: tuple[str, ...] = field(default=(), repr=False)
    """The path of one of its files, for labels. It is never stored."""
    model_path: str | None = field(default=None, repr=False)
    """The model's name as the harness was given it, folders included. It is never stored."""
    seeds: tuple[str, ...] = field(default=(), repr=False)
    """Those that its results file names. They are never stored."""
    file_size: int | None = None
    """The bytes of the model's file, where its server reported them. A board does not store it."""
    date: float | None = field(default=None, repr=False)
    """When it was run, in seconds since 1970, where its logs tell. It is never stored."""

    @cached_property
    def suite(self) -> Suite:
        """The suite that its benchmarks belong to. For a run without any, its tasks are the suite."""
        if self.read_as or not self.benchmarks:
            return self.read_as or DEFAULT_SUITE
        return home_suite(answers.definition for answers in self.benchmarks.values())

    @property
    def tasks(self) -> dict[str, Task]:
        """The suite's tasks, answered or not, and then the run's others."""
        return self.suite.tasks | {key: each.definition for key, each in self.benchmarks.items() if not each.tiny_count}

    @property
    def has_whole_suite(self) -> bool:
        """Whether it has a score on each of the suite's tasks, and not just on one of the same name."""
        is_known = bool(self.suite.benchmarks) or not self.left_out
        return is_known and all(
            key in self.benchmarks and self.benchmarks[key].is_on(task) for key, task in self.suite.tasks.items()
        )

    @property
    def identity(self) -> Identity:
        return Identity(self.model, self.details.revision, self.details.precision, self.step, self.settings)

    @property
    def order(self) -> tuple[bool, int]:
        """A key that sorts runs by training step, with those that have none last."""
        return self.step is None, self.step or 0

    @property
    def name(self) -> str:
        """The shortest text that tells it from the runs that it came with."""
        return self.label or self.model or UNNAMED

    @property
    def title(self) -> str:
        """The model and, where it adds something, the label."""
        if self.model and self.label and not self.label.startswith(self.model):
            return f"{self.model} ({self.label})"
        return self.name

    def estimates(self, calibration: AnyCalibration | None = None) -> dict[str, Estimate]:
        """Estimate each task's full score from all its items that count. The suite's tasks come first."""
        return {
            key: estimate_answers(self.benchmarks[key], calibration) for key in self.tasks if key in self.benchmarks
        }

    def with_answers(self, *changed: Answers) -> "Run":
        """Return a copy with these answers added, or in place of those on the same benchmark."""
        return replace(self, benchmarks=self.benchmarks | {answers.benchmark: answers for answers in changed})

    def within(self, suite: Suite) -> "Run":
        """Return the run without its answers to other suites' benchmarks, or to other versions of this one's."""
        answered = ((benchmark, self.benchmarks.get(benchmark.key)) for benchmark in suite)
        kept = {task.key: answers.bound_to(task) for task, answers in answered if answers and answers.is_on(task)}
        others = {key: answers for key, answers in self.benchmarks.items() if not answers.tiny_count}
        return replace(self, benchmarks=kept | others, read_as=suite if kept or not others else None)

    def undo_interleave(self, processes: int, benchmarks: list[str] | None = None) -> "Run":
        """Reorder the scores of `benchmarks`, by default all. Logs with text are in order already and stay so."""
        reordered = []
        for key, answers in self.benchmarks.items():
            is_chosen = not answers.is_order_known and (not benchmarks or key in benchmarks)
            if is_chosen and isinstance(benchmark := answers.definition, Benchmark):
                scores = personfit.undo_interleave(answers.scores, processes, benchmark)
                unordered: dict[str, Any] = {
                    "likelihoods": None,
                    "reply_marks": {},
                    "question_marks": None,
                    "likelihood_marks": None,
                    "extra_places": NO_POSITIONS,
                    "odd_rows": {},
                    "draws": None,
                    "transcripts": None,
                }
                reordered.append(replace(answers, columns={"scores": scores}, **unordered))
        return self.with_answers(*reordered)


def in_best_suite(run: Run, suites: Iterable[Suite]) -> Run:
    """Return the run within the suite that holds most of its benchmarks."""
    return max(map(run.within, suites), key=lambda fitted: len(fitted.benchmarks))
