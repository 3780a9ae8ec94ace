"""A run with all its figures. The page, the API, the command line and reports all show this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from estimator.benchmarks import AnyCalibration, Benchmark, Suite
from estimator.benchmarks.calibration import calibrated_suite
from estimator.benchmarks.scores import plain_scores
from estimator.intervals import DeepEstimate, Interval
from estimator.messages import IN_LIBRARY, OptionNames
from estimator.runs.concealing import without_text_ids
from estimator.runs.run import Run
from estimator.runs.stored import answers_to_dict, deeper_entries, run_facts, unpublished_facts
from estimator.scoring.assessment import is_scored_as_logged
from estimator.scoring.estimates import AVERAGE, Estimate, estimate_answers, mean_of
from estimator.scoring.joint import pooled


def figures_of(result: Estimate) -> dict[str, Any]:
    sources = {"tiny": result.tiny and result.tiny.to_dict(), "deep": result.deep and result.deep.to_dict()}
    return result.to_dict() | sources | {"raw": result.raw, "part": result.definition.portion}


def scored_metric(result: Estimate) -> str | None:
    """Return the metric of the scores that an estimate was made from; None if a vector does not tell it."""
    task, answers = result.definition, result.answers
    is_as_logged = isinstance(task, Benchmark) and is_scored_as_logged(task) and answers.logged is not None
    return task.metric if isinstance(task, Benchmark) and is_as_logged else answers.metric


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A run's estimates, their average and the joint estimates, each worked out once. `to_dict` is `score --json`."""

    run: Run
    calibration: AnyCalibration | None = None

    @cached_property
    def suite(self) -> Suite:
        return calibrated_suite(self.run.suite, self.calibration)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.run.estimates(self.calibration)

    @cached_property
    def subtasks(self) -> dict[str, dict[str, Estimate]]:
        """For each group, the estimates of its subtasks."""
        parts = {key: entry.answers.subtasks for key, entry in self.estimates.items()}
        return {
            key: {name: estimate_answers(part) for name, part in each.items()} for key, each in parts.items() if each
        }

    @cached_property
    def flexible(self) -> dict[str, Estimate]:
        """The estimates under the filter that is shown but not ranked."""
        every = (entry.answers for entry in self.estimates.values())
        return {
            each.benchmark: estimate_answers(each.under("flexible")) for each in every if "flexible" in each.columns
        }

    @cached_property
    def broken(self) -> dict[str, tuple[str, ...]]:
        """The tasks that do not measure the model, left-out ones included, with the warning codes that say why.

        A run that has any never passes a gate on them, and is never the best in a table.
        """
        codes = {key: (cause.code,) for key, cause in self.run.left_out.items()} | {
            key: entry.broken for key, entry in self.estimates.items()
        }
        return {key: codes[key] for key in self.titles if codes.get(key)}

    @cached_property
    def tiny(self) -> dict[str, Interval]:
        """The estimates from the tiny items alone, and after them their average if there is one."""
        tiny = {key: entry.tiny for key, entry in self.estimates.items() if entry.tiny}
        return tiny | ({AVERAGE: mean_of(tiny, self.suite)} if tiny and self.average else {})

    @cached_property
    def deep(self) -> dict[str, DeepEstimate]:
        """The estimates of the tasks on which the run has random items."""
        return {key: entry.deep for key, entry in self.estimates.items() if entry.deep}

    @property
    def has_more_than_tiny(self) -> bool:
        """Whether any score rests on random items or on repeats, so that its number of answers is worth showing."""
        return bool(self.deep) or any(answers.repeats > 1 for answers in self.run.benchmarks.values())

    @cached_property
    def average(self) -> Interval | None:
        """The mean over the suite, if the run has all of it."""
        return (
            mean_of({key: self.estimates[key] for key in self.suite.tasks}, self.suite)
            if self.run.has_whole_suite
            else None
        )

    @cached_property
    def joint(self) -> dict[str, Interval]:
        """The joint estimates, where the run has several benchmarks of a suite with published scores."""
        return pooled(self.estimates) if self.suite.population else {}

    @cached_property
    def scores(self) -> dict[str, Interval]:
        """The figures to show: the suite's estimates, their average if there is one, and then any other task's."""
        in_suite: dict[str, Interval] = {key: entry for key, entry in self.estimates.items() if key in self.suite.tasks}
        return in_suite | ({AVERAGE: self.average} if self.average else {}) | self.estimates

    @cached_property
    def titles(self) -> dict[str, str]:
        titles = {key: task.title for key, task in self.run.tasks.items()}
        return titles | {key: titles.get(key, key) for key in self.run.left_out} | {AVERAGE: "Average"}

    def _task_to_dict(self, key: str, option_names: OptionNames) -> dict[str, Any]:
        result, flexible = self.estimates[key], self.flexible.get(key)
        answers, metric, stored = result.answers, scored_metric(result), answers_to_dict(result.answers)
        return {
            **figures_of(result),
            **{name: getattr(result, name) for name in ("irt", "pirt", "gpirt")},
            **stored,
            **(
                {}
                if metric == answers.metric
                else {"metric": metric, "logged": None, "scores": plain_scores(result.scores)}
            ),
            "flexible": flexible and figures_of(flexible) | {"scores": stored["flexible"]},
            "subtasks": {name: figures_of(part) for name, part in self.subtasks.get(key, {}).items()},
            "joint": self.joint[key].to_dict() if key in self.joint else None,
            "protocol": answers.protocol,
            **unpublished_facts(answers),
            "interleave": result.interleave,
            "warnings": [warning.to_dict(option_names) for warning in result.warnings],
        }

    def to_dict(self, option_names: OptionNames = IN_LIBRARY) -> dict[str, Any]:
        concealed = without_text_ids(self.run)
        card = self if concealed is self.run else Scorecard(concealed, self.calibration)
        return card._run_to_dict(option_names)

    def _run_to_dict(self, option_names: OptionNames) -> dict[str, Any]:
        average = self.average and self.average.to_dict()
        return run_facts(self.run) | {
            "label": self.run.label or self.run.model,
            "suite": self.suite.key,
            "file_size": self.run.file_size,
            "warnings": [warning.to_dict(option_names) for warning in self.run.warnings],
            "average": average,
            "tiny_average": self.tiny[AVERAGE].to_dict() if AVERAGE in self.tiny else None,
            "deep_average": average if self.deep.keys() & self.suite.tasks.keys() else None,
            "benchmarks": {key: self._task_to_dict(key, option_names) for key in self.estimates},
            "deeper": deeper_entries(self.run),
        }
