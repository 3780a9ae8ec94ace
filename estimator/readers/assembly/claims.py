"""Decide what each log is: a benchmark, a task without tiny items, or nothing to score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from estimator.benchmarks import Benchmark, Suite, builtin_benchmark, builtin_suites
from estimator.benchmarks.finder import finder_of
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import excerpt, first_few, one_line
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import Joiner, Part, parts_of, results_for
from estimator.readers.assembly.plain_tasks import LoggedTask, part_of_task, tasks_in
from estimator.readers.files.limits import IrrelevantError, UnansweredError
from estimator.readers.files.sources import Origin
from estimator.readers.logs.results import ResultsFile

MAX_LISTED = 8
ResultsByLog = Mapping[Origin, ResultsFile | None]


class Choices(NamedTuple):
    """What the user says of tables, and of logs that go past the tiny items or are of other tasks."""

    seed: int = 0
    metrics: Sequence[str] = ()
    tasks: Sequence[str] = ()
    """Tasks to score by themselves, in place of all that the upload holds."""
    keep_replies: bool = False
    id_column: str | None = None


def _is_tiny_task(name: str) -> bool:
    """Return whether it is a tiny task or a variant of one. Its mean is no score of anything."""
    name = name.lower()
    return name.startswith("tiny") and any(name.startswith(b.task.lower()) for s in builtin_suites() for b in s)


@dataclass(eq=False)
class Claim:
    """The files of one task, read as benchmarks."""

    files: dict[Origin, str | None]
    """Each with the task that its name has."""
    parts: list[Part]
    error: InputError | None = None
    """Why they are of no benchmark."""

    def _has_standard_names(self, part: Part) -> bool:
        benchmark = part.task
        return isinstance(benchmark, Benchmark) and all(
            benchmark.full_task_of(task or "") for task in self.files.values()
        )

    @property
    def is_standard(self) -> bool:
        return any(map(self._has_standard_names, self.parts))

    @property
    def is_refused(self) -> bool:
        return not any(part.reading for part in self.parts)

    @property
    def is_certain(self) -> bool:
        """Whether they hold a whole benchmark under its own name."""
        return self.is_standard and any(part.reading and part.reading.answers.full is not None for part in self.parts)

    def fits(self, results: ResultsFile) -> bool:
        """Return whether they are a benchmark in full: its items and no others, asked and scored in its way."""
        return any(self._fits(part, results) for part in self.parts)

    def _fits(self, part: Part, results: ResultsFile) -> bool:
        benchmark, is_read = part.task, bool(part.reading) or isinstance(part.outcome, UnansweredError)
        assert isinstance(benchmark, Benchmark)
        sizes = {str(task): results.sizes[str(task)] for task in self.files.values()}
        is_builtin = bool(builtin_benchmark(benchmark.key, benchmark.digest))
        if benchmark.is_by_likelihood and part.reading and part.reading.generates:
            return False
        if "--limit" in results.invocation.arguments and part.reading and part.reading.lacks_tiny_items:
            return False
        if not self._has_standard_names(part):
            return is_read and sum(sizes.values()) in (benchmark.size, benchmark.count)
        usual = (benchmark.full_tasks.get(str(benchmark.full_task_of(task)), benchmark.size) for task in sizes)
        return is_read and (not is_builtin or list(usual) == list(sizes.values()))


class Logs:
    """An upload's logs and results files."""

    def __init__(self, suites: Sequence[Suite], benchmark: Benchmark | None, choices: Choices) -> None:
        self._suites, self._benchmark, self._choices = suites, benchmark, choices
        self.finder = finder_of(*dict.fromkeys(benchmark for suite in suites for benchmark in suite))
        self.results: list[ResultsFile] = []
        self._joiner = Joiner(self.finder.benchmarks)
        self._task_names: dict[Origin, str | None] = {}
        self._claims: list[Claim] = []
        self._undecided: dict[Origin, Log] = {}
        """The logs that may be tasks without tiny items. Only their results file, which may come later, can tell."""

    def add(self, log: Log) -> None:
        self._task_names[log.origin] = log.task
        if log.has_no_tiny_items or (log.task and not _is_tiny_task(log.task) and not log.is_cut_by_plugin):
            self._undecided[log.origin] = log
        if not log.has_no_tiny_items and not self._choices.tasks:
            self._read_as_benchmarks(self._joiner.add(log))

    def _read_as_benchmarks(self, logs: Iterable[Log]) -> None:
        """Reduce each log to its answers at once, so that many runs take the memory of a few."""
        for log in logs:
            results = results_for(log.origin, self.results)
            try:
                claim = Claim(log.files, parts_of(log, self._suites, self._benchmark, self._choices.seed, results))
            except IrrelevantError as error:
                claim = Claim(log.files, [], error.with_traceback(None))
            self._claims.append(claim)
            for origin in log.files if claim.is_certain else ():
                self._undecided.pop(origin, None)

    def _standing_claims(self, told: ResultsByLog) -> set[Claim]:
        """Return the claims that fit their results file, and those that can be read in no other way."""
        standing, taken = set(), set[tuple[Any, ...]]()
        for claim in sorted(self._claims, key=lambda claim: not claim.is_standard):
            results = told[next(iter(claim.files))]
            asked = {(results and results.origin, part.task.key) for part in claim.parts}
            is_second = not claim.is_standard and not taken.isdisjoint(asked)
            is_sized = results and results.sizes.keys() >= {*claim.files.values()}
            has_choice = is_sized and self._undecided.keys() >= claim.files.keys()
            if not (results and has_choice) or (claim.fits(results) and not is_second):
                standing.add(claim)
                taken |= asked
        return standing

    def _plain_tasks(self, name: str, told: ResultsByLog, benchmarks: Sequence[Origin]) -> list[LoggedTask]:
        """Return the tasks in the logs that are not of `benchmarks`: those that the user named, or else all."""
        evaluations: dict[ResultsFile, list[Log]] = {}
        for origin, log in self._undecided.items():
            if (results := told[origin]) and log.task in results.sizes and origin not in benchmarks:
                evaluations.setdefault(results, []).append(log)
        tasks, named = list[LoggedTask](), self._choices.tasks
        for results, logs in evaluations.items():
            taken = {self._task_names[origin] for origin in benchmarks if told[origin] is results}
            groups = (group for group in results.groups.values() if group.name in named or not named)
            tasks += tasks_in(logs, results, (group for group in groups if taken.isdisjoint(group.subtasks)))
        if lacking := [task for task in named if all(task != known.name for known in tasks)]:
            group_names = (group for results in evaluations for group in results.groups)
            names = dict.fromkeys([*group_names, *sorted(task.name for task in tasks)])
            others = first_few([one_line(each) for each in names if each not in lacking], MAX_LISTED) or "none"
            cause = f"{name}: it has no log of {excerpt(lacking[0])} with its results file (it has: {others})."
            raise InputError(Message(cause, " Correct or leave out ", Option("task"), "."))
        return [task for task in tasks if task.name in named or not named]

    def _outcome(self, task: LoggedTask) -> Part | InputError:
        try:
            return part_of_task(task, self._choices.metrics, self._choices.seed)
        except IrrelevantError as error:
            return error.with_traceback(None)

    def _is_of_benchmark(self, task: str) -> bool:
        return _is_tiny_task(task) or any(benchmark.full_task_of(task) for benchmark in self.finder.benchmarks)

    def _unused(self, results: ResultsFile, told: ResultsByLog, parts: Sequence[Part]) -> Iterable[InputError]:
        """Say what a results file lists that has no score here."""
        if not (logged := [task for origin, task in self._task_names.items() if told[origin] is results]):
            advice = "has totals only, and no log of its run came with it. Run lm_eval with --log_samples"
            yield InputError(f"{results.origin}: a results file {advice}, and give the whole folder.")
            return
        tasks = [part.task for part in parts if part.results is results]
        own = {name for task in tasks if not task.count for name in (task.full_task, *task.parts)}
        lost = results.lost_logs(results.sizes, [*logged, *own]) if all(logged) else ()
        # The table of scores shows which of a suite's benchmarks are absent.
        if names := [name for name in sorted(lost) if not self._is_of_benchmark(name)]:
            advice = "but no log of that came with it. Give all the files that the harness wrote."
            yield InputError(f"{results.origin}: it lists {first_few([*map(one_line, names)], MAX_LISTED)}, {advice}")
        alone = {task.full_task for task in tasks if not task.count and not task.parts}
        for group in (group for group in results.groups.values() if not alone.isdisjoint(group.subtasks)):
            start = f"the group {one_line(group.name)}: its tasks count one by one, since"
            if any(task.count for task in tasks) and any(map(self._is_of_benchmark, group.subtasks)):
                yield InputError(
                    Message(f"{start} one is a benchmark. For its score, name it with ", Option("task"), ".")
                )
            elif len(alone.intersection(group.subtasks)) > 1:
                yield InputError(
                    f"{start} its score in the results file is no mean of a metric and filter that they share."
                )

    def parts(self, name: str, passed_over: list[InputError]) -> list[Part]:
        """Return what the logs measured. What cannot be used is added to `passed_over`."""
        self._read_as_benchmarks(self._joiner.rest())
        told = {origin: results_for(origin, self.results) for origin in self._task_names}
        standing = self._standing_claims(told)
        tasks = self._plain_tasks(name, told, [origin for claim in standing for origin in claim.files])
        outcomes = {log.origin: outcome for task in tasks for outcome in [self._outcome(task)] for log in task.logs}
        found: list[Part | InputError] = []
        for claim in self._claims:
            # Where neither reading works, a standard task is refused as the benchmark that it is named for.
            is_read = any(isinstance(outcomes.get(origin), Part) for origin in claim.files)
            if claim in standing or (claim.is_standard and claim.is_refused and not is_read):
                found += [claim.error] if claim.error else claim.parts
                for origin in claim.files:
                    outcomes.pop(origin, None)
        found += dict.fromkeys(outcomes.values())
        parts = [part for part in found if isinstance(part, Part)]
        for part in parts:
            part.told_by(told[part.origin])
        passed_over += [error for error in found if isinstance(error, InputError)]
        for results in () if self._choices.tasks else self.results:
            passed_over += self._unused(results, told, parts)
        return parts
