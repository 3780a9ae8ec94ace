"""A run: one model's item scores on a suite's benchmarks, and what is known of how they were made."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from estimator.benchmarks import DEFAULT_SUITE, AnyCalibration, Suite, home_suite
from estimator.notices import Notice
from estimator.runs.answers import Answers, deeper_to_dict, is_on_benchmark
from estimator.runs.diagnosis import Diagnosis
from estimator.runs.identity import Details, Identity
from estimator.scoring import personfit
from estimator.scoring.estimates import Estimate

UNNAMED = "Unnamed model"


@dataclass(frozen=True, eq=False)
class Run:
    """One model under one set of settings: its answers by benchmark. `read` returns these."""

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

    @property
    def suite(self) -> Suite:
        if self.read_as or not self.benchmarks:
            return self.read_as or DEFAULT_SUITE
        return home_suite(answers.definition for answers in self.benchmarks.values())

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
        """Estimate each benchmark's full score. The keys are in the suite's order."""
        keys = [key for key in self.suite.benchmarks if key in self.benchmarks]
        return {key: self.benchmarks[key].estimate(calibration) for key in keys}

    def with_answers(self, *changed: Answers) -> "Run":
        """Return a copy with these answers added, or in place of those on the same benchmark."""
        return replace(self, benchmarks=self.benchmarks | {answers.benchmark: answers for answers in changed})

    def within(self, suite: Suite) -> "Run":
        """Return the run with just its answers to the suite's benchmarks.

        Another version of a benchmark does not count.
        """
        answered = ((benchmark, self.benchmarks.get(benchmark.key)) for benchmark in suite)
        kept = {
            benchmark.key: answers.bound_to(benchmark)
            for benchmark, answers in answered
            if answers and is_on_benchmark(answers, benchmark)
        }
        return replace(self, benchmarks=kept, read_as=suite)

    def undo_interleave(self, processes: int, benchmarks: list[str] | None = None) -> "Run":
        """Reorder the scores of `benchmarks`, by default all. Logs with text are in order already and stay so."""
        return self.with_answers(
            *(
                replace(
                    answers,
                    scores=personfit.undo_interleave(answers.scores, processes, answers.definition),
                    flexible=None,
                    logged=None,
                    likelihoods=None,
                    reply_marks={},
                    deeper=None,
                )
                for key, answers in self.benchmarks.items()
                if answers.evidence != "logs" and len(answers.scores) and (not benchmarks or key in benchmarks)
            )
        )

    def facts(self) -> dict[str, Any]:
        """Return as JSON values all that may leave an upload, apart from the answers."""
        return {
            "model": self.model,
            "label": self.label,
            "step": self.step,
            "note": self.note,
            **asdict(self.details),
            "settings": [{"name": name, "value": value} for name, value in sorted(self.settings.items())],
            "left_out": [{"benchmark": key, **diagnosis.to_dict()} for key, diagnosis in self.left_out.items()],
        }


def deeper_entries(run: Run) -> list[dict[str, Any]]:
    """Return the run's deeper answers as JSON values, with an entry for each benchmark that has any."""
    return list(filter(None, map(deeper_to_dict, run.benchmarks.values())))


def in_best_suite(run: Run, suites: Iterable[Suite]) -> Run:
    """Return the run within the suite that holds most of its benchmarks."""
    return max(map(run.within, suites), key=lambda fitted: len(fitted.benchmarks))
