"""One task of one evaluation, from which runs are put together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from estimator.answers.answers import Answers
from estimator.answers.pooling import with_true_repeats
from estimator.benchmarks import Benchmark, Suite, Task
from estimator.errors import InputError
from estimator.notices import Notice
from estimator.readers.assembly import canonical
from estimator.readers.assembly.conditions import Reading, first_reply_note, totals_note, with_protocol
from estimator.readers.assembly.log import Log
from estimator.readers.files import filenames
from estimator.readers.files.limits import IncompleteError, IrrelevantError, UnansweredError
from estimator.readers.files.sources import Origin
from estimator.readers.logs.results import ResultsFile
from estimator.runs.identity import step_in


@dataclass(eq=False)
class Part:
    origin: Origin
    task: Task
    outcome: Answers | InputError
    results: ResultsFile | None = None
    model: str | None = None
    warnings: list[Notice] = field(default_factory=list)
    reading: Reading | None = None
    is_tiny_task: bool = False
    # The rest is what a table or an Inspect log says, in place of a results file.
    label: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    created: float | None = None
    attempt_of: str | None = None
    """What Inspect's retries of one task share."""
    occurrence: int = 0
    """How often the same model's task came before."""

    @property
    def is_from_table(self) -> bool:
        return isinstance(self.outcome, Answers) and self.outcome.evidence in ("vector", "table")

    @property
    def was_asked_for(self) -> bool:
        """Whether the log was made for this very benchmark, and not for another on the same questions."""
        if isinstance(self.outcome, Answers) and "chat_endpoint" in self.outcome.departures:
            return bool(self.task.chat)
        return self.is_tiny_task or bool(self.task.chat and self.results and self.results.has_chat_settings)

    @property
    def time(self) -> float | None:
        if self.created is None and (stamp := filenames.stamp_of(self.origin.path)):
            return filenames.time_of(stamp)
        return self.results.time if self.results else self.created

    @property
    def step(self) -> int | None:
        return (
            self.results.step
            if self.results
            else step_in([self.label, self.model, self.origin.path.name, self.origin.folders])
        )

    @property
    def evaluation(self) -> tuple[Any, ...]:
        """A key that the parts of one evaluation share: their results file, or else their folder and timestamp."""
        if self.results:
            return (self.results.origin,)
        path = self.origin.path
        batch = self.model or filenames.model_arguments_of(path) or filenames.stamp_of(path)
        return path.parent, batch, self.is_from_table, self.step, self.label, str(self.settings), self.occurrence

    def told_by(self, results: ResultsFile | None) -> None:
        self.results = results
        if self.reading:
            self.outcome, copies = with_true_repeats(with_protocol(self.reading, results))
            self.warnings += copies
            if results:
                self.warnings += totals_note(self.reading, results) + first_reply_note(self.reading, results)
        # Where the results name no model, the folder's name is the one that the harness made up.
        self.model = results.model if results and results.model else filenames.model_of_folder(self.origin.path)


def truncation(log: Log) -> list[Notice]:
    message = f"{log.origin} is cut off at line {log.cut_at}; the rows before it were read."
    return [Notice("truncated", message)] if log.cut_at else []


def parts_of(
    log: Log, suites: Sequence[Suite], fallback: Benchmark | None, seed: int, results: ResultsFile | None
) -> list[Part]:
    """Read a log as each benchmark whose questions it has."""
    parts = []
    for benchmark in canonical.benchmarks_in(log, suites, fallback):
        try:
            lost = (
                results.lost_logs(benchmark.parts, log.files.values())
                if results and log.task in benchmark.parts
                else ()
            )
            reading = canonical.reading_of(log, benchmark, seed, lost)
            part = Part(log.origin, benchmark, reading.answers, reading=reading)
        except (IncompleteError, IrrelevantError, UnansweredError) as error:
            part = Part(log.origin, benchmark, error.with_traceback(None))
        part.is_tiny_task = (log.task or "").lower() == benchmark.task.lower()
        logged = canonical.logged_metrics(log, benchmark) if benchmark.other_metrics else []
        if part.reading and (
            rivals := [name for name, _ in logged if name in {*benchmark.other_metrics} - {part.reading.metric}]
        ):
            message = (
                f"{log.origin} is scored by {part.reading.metric}, but {benchmark.title} does not say which metric it "
                f"was made from. If that was {' or '.join(rivals)}, the estimate is wrong: shrink "
                "again with --metric and the same --method, which gives the same items, and score these logs with the "
                "new file."
            )
            part.warnings.append(Notice("metric", message))
        if log.others(benchmark) and not canonical.is_full_task(log, benchmark):
            message = (
                f"Passed over {log.others(benchmark)} row(s) of {log.origin}: their text is not that of any of the "
                f"{benchmark.count} items."
            )
            part.warnings.append(Notice("skipped", message))
        part.warnings += truncation(log)
        parts.append(part)
    return parts


def results_for(origin: Origin, everything: Sequence[ResultsFile]) -> ResultsFile | None:
    path, stamp = origin.path, filenames.stamp_of(origin.path)
    beside = [results for results in everything if results.origin.folder == origin.folder]
    for pool in (beside, everything) if stamp else ():
        same = [results for results in pool if filenames.stamp_of(results.origin.path) == stamp]
        if same:
            return same[0] if all(other.identity == same[0].identity for other in same) else None
    candidates = [results for results in beside if not (stamp and filenames.stamp_of(results.origin.path))]
    if arguments := filenames.model_arguments_of(path):
        given = arguments.split(",")[0].split("__", 1)[1]
        candidates = [results for results in candidates if results.identity.get("name", "").replace("/", "__") == given]
    return candidates[0] if len(candidates) == 1 else None


class Joiner:
    """A benchmark in parts, such as full MMLU, is logged as a file per part. This makes one log of each run's."""

    def __init__(self, benchmarks: Sequence[Benchmark]) -> None:
        self._benchmarks = [benchmark for benchmark in benchmarks if benchmark.parts]
        self._open: dict[tuple[Any, ...], dict[str, Log]] = {}

    def _part(self, log: Log) -> tuple[Benchmark, str] | None:
        """Return the benchmark and part that the log is of.

        The task's name decides first, as benchmarks share topics.
        """
        for benchmark in self._benchmarks:
            if log.task and (part := benchmark.full_task_of(log.task)) in benchmark.parts:
                return benchmark, str(part)
        topics = log.topics
        for benchmark in self._benchmarks if len(topics) == 1 else ():
            is_named = log.task and log.task.startswith(benchmark.full_task) and not benchmark.full_task_of(log.task)
            could_be_part = benchmark in log.items or (not log.items and (is_named or not log.task))
            is_whole = log.task and benchmark.full_task_of(log.task)
            if could_be_part and not is_whole and (part := benchmark.part_of(next(iter(topics)))) in benchmark.parts:
                return benchmark, str(part)
        return None

    def add(self, log: Log) -> list[Log]:
        """Take in a log, and return the logs that are whole now."""
        if not (match := self._part(log)):
            return [log]
        (benchmark, part), path = match, log.origin.path
        kind = canonical.is_task_variant(log, benchmark), (log.task or "").lower().startswith("tiny")
        key = (benchmark.full_task, path.parent, filenames.stamp_of(path), filenames.model_arguments_of(path), kind)
        logs = self._open.setdefault(key, {})
        if logs.setdefault(part, log) is not log:
            return [log]
        return [Log.joined(list(self._open.pop(key).values()))] if len(logs) == len(benchmark.parts) else []

    def rest(self) -> list[Log]:
        return [Log.joined(list(logs.values())) for logs in self._open.values()]
