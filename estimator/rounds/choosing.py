"""From the names that a user gives to the benchmarks that a run asks."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from estimator.benchmarks import Benchmark, Suite, Task, builtin_suites, load_suite
from estimator.benchmarks.builtin import SUITES, find_benchmark
from estimator.errors import InputError
from estimator.question_files.graders import GRADERS
from estimator.question_files.reading import read_question_file
from estimator.question_files.tasks import OwnQuestions


class Choice(NamedTuple):
    """Some of a suite's benchmarks or, without a suite, harness tasks that are each scored by itself."""

    suite: Suite | None
    benchmarks: tuple[Task, ...] = ()
    tasks: tuple[str, ...] = ()
    """The names as the user gave them."""
    own: OwnQuestions | None = None
    """The question file whose task is the only one of `benchmarks`."""


def _builtin_suites(prefer_chat: bool) -> list[Suite]:
    return sorted(builtin_suites(), key=lambda suite: bool(suite.members[0].chat) != prefer_chat)


def choose_suite(names: Sequence[str], prefer_chat: bool) -> Choice:
    """Return what --suite names; by default the built-in suite that fits the model."""
    suites = _builtin_suites(prefer_chat)
    if names and not any(name.lower() in SUITES or Path(name).is_file() for name in names):
        for suite in suites:
            if all(members := [find_benchmark(name, [suite]) for name in names]):
                return Choice(suite, tuple(dict.fromkeys(filter(None, members))))
    suite = load_suite(names) if names else suites[0]
    return Choice(suite, tuple(suite))


def choose_questions(path: Path, grader: str | None, template: str | None) -> Choice:
    """Return the task of a question file."""
    if grader not in GRADERS:
        raise InputError(f"Say how a reply to {path} is graded, with --grader and one of: {', '.join(GRADERS)}.")
    own = OwnQuestions(read_question_file(path, has_template=template is not None), grader, template)
    return Choice(None, (own.task,), own=own)


def _is_named(benchmark: Benchmark, name: str) -> bool:
    """Return whether a task's name means the whole benchmark. `mmlu_anatomy` and `gsm8k_cot` are tasks of their own."""
    return name.lower() == benchmark.key or benchmark.full_task_of(name) == benchmark.full_task


def choose_tasks(names: Sequence[str], prefer_chat: bool) -> Choice:
    """Return what --tasks names: benchmarks if one suite has them all, and otherwise plain tasks."""
    tasks = tuple(dict.fromkeys(task.strip() for name in names for task in name.split(",") if task.strip()))
    if not tasks:
        raise InputError("--tasks is empty. Name a task, or leave the flag out.")
    if tasks == ("tinyBenchmarks",):
        return choose_suite([], prefer_chat=False)
    for suite in _builtin_suites(prefer_chat):
        if all(any(_is_named(benchmark, task) for benchmark in suite) for task in tasks):
            return Choice(suite, tuple(b for b in suite if any(_is_named(b, task) for task in tasks)), tasks)
    return Choice(None, (), tasks)
