"""Whether a log that has a benchmark's questions is that benchmark. It may also be a task of its own."""

from dataclasses import dataclass

from estimator.benchmarks import Benchmark, builtin_benchmark, builtin_suites
from estimator.errors import InputError
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import Part
from estimator.readers.files.limits import UnansweredError
from estimator.readers.files.sources import Origin
from estimator.readers.logs.results import ResultsFile


def could_be_plain_task(log: Log) -> bool:
    """Return whether the log names a task that is no tiny one. A tiny task's mean is no score of anything."""
    name = (log.task or "").lower()
    is_tiny = name.startswith("tiny") and any(name.startswith(b.task.lower()) for s in builtin_suites() for b in s)
    return bool(name) and not is_tiny and not log.is_cut_by_plugin


@dataclass
class Claim:
    """The files of one task, read as benchmarks."""

    files: dict[Origin, str | None]
    """Each with the task that its name has."""
    parts: list[Part]
    error: InputError | None = None
    """Why they are of no benchmark."""
    stands: bool = True

    def _has_standard_names(self, part: Part) -> bool:
        benchmark = part.benchmark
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
        benchmark, is_read = part.benchmark, bool(part.reading) or isinstance(part.outcome, UnansweredError)
        assert isinstance(benchmark, Benchmark)
        sizes = {str(task): results.sizes[str(task)] for task in self.files.values()}
        is_builtin = bool(builtin_benchmark(benchmark.key, benchmark.digest))
        if is_builtin and part.reading and part.reading.generates and not (benchmark.filters or benchmark.chat):
            return False
        if not self._has_standard_names(part):
            return is_read and sum(sizes.values()) in (benchmark.size, benchmark.count)
        usual = (benchmark.full_tasks.get(str(benchmark.full_task_of(task)), benchmark.size) for task in sizes)
        return is_read and (not is_builtin or list(usual) == list(sizes.values()))
