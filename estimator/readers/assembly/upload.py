"""Sort an upload's files by their content, and assemble its runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from estimator.benchmarks import Benchmark, Suite
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import Notice
from estimator.readers.assembly import grouping
from estimator.readers.assembly.claims import Choices, Logs
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import Part
from estimator.readers.assembly.vector_parts import vector_parts
from estimator.readers.files import filenames, limits
from estimator.readers.files.jsonstream import JsonStream
from estimator.readers.files.limits import Budget, IrrelevantError, LimitError
from estimator.readers.files.sources import Origin, Source, reporting_damage
from estimator.readers.files.streams import BUFFER, Stream, after_asides, as_utf8
from estimator.readers.logs.results import is_results, read_results
from estimator.readers.vectors import exports, reading
from estimator.readers.vectors.vector import Labels, Vector
from estimator.runs import Run
from estimator.runs.together import seen_together

_HARNESS_KEY = re.compile(
    rb'"(doc|resps|filtered_resps|arguments|doc_hash|n-shot|configs|prompt_0)"\s*+:|"results"\s*+:\s*+\{'
)
_METRIC_KEY = re.compile(rb'"(acc|acc_norm|exact_match)"\s*+:\s*+[^\s\[{]')
_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".xlsx", ".npy", ".gz")
MAX_NOTES = 8


def is_from_harness(head: bytes) -> bool:
    if not after_asides(head).startswith((b"{", b"[")):
        return False
    return bool(_HARNESS_KEY.search(head) or (b'"doc_id"' in head and _METRIC_KEY.search(head)))


class Upload:
    def __init__(self, suites: Sequence[Suite], benchmark: Benchmark | None, choices: Choices) -> None:
        self._choices = choices
        self.budget = Budget()
        self.labels = Labels(suites)
        self._suites, self._benchmark, self._logs = suites, benchmark, Logs(suites, benchmark, choices)
        self._parts: list[Part] = []
        self._whole_runs: list[Run] = []
        self._passed_over: list[InputError] = []

    def add(self, source: Source) -> None:
        origin = source.origin
        with reporting_damage(origin):
            is_numpy = source.stream.peek(8).startswith(reading.NUMPY_MAGIC)
            stream = source.stream if source.is_workbook or is_numpy else as_utf8(source.stream)
            head = stream.peek(BUFFER)
            if exports.is_export(head):
                self.add_export(exports.entries_in(stream, str(origin)), origin)
            elif is_from_harness(head):
                self._add_harness_file(origin, stream)
            else:
                self._add_scores(origin, stream, source.is_workbook)

    def _add_scores(self, origin: Origin, stream: Stream, is_workbook: bool) -> None:
        # A folder holds all sorts of files: one that fails is an error only if it was meant to be scored.
        meant = bool(filenames.task_of(origin.path) or filenames.benchmark_in_name(origin.path, self._suites))
        is_log_by_name = meant and origin.path.suffix == ".jsonl"
        try:
            if not (head := stream.peek(BUFFER)).strip() and len(head) < BUFFER // 4:
                raise InputError(f"{origin}: the file is empty. Run the task again, or leave the file out.")
            read = reading.vectors_in_workbook if is_workbook else reading.vectors_in_file
            self.add_vectors(read(stream, str(origin), self.labels), origin)
        except LimitError:
            raise
        except InputError as error:
            is_irrelevant = isinstance(error, IrrelevantError) and not is_log_by_name
            if (origin.chosen or meant) and not is_irrelevant:
                raise
            is_data = origin.chosen or origin.path.suffix.lower() in _DATA_SUFFIXES
            self._passed_over.append(error if is_data else InputError(f"{origin}: not a log or a score vector."))

    def add_vectors(self, vectors: list[Vector], origin: Origin) -> None:
        self._parts += vector_parts(vectors, origin, self._benchmark, self.labels)

    def add_export(self, entries: Sequence[Any], origin: Origin) -> None:
        """Add the runs in a file that tinyboard wrote."""
        try:
            self._whole_runs += exports.runs_of(entries, origin, self._suites)
        except IrrelevantError as error:
            self._passed_over.append(error)

    def _add_harness_file(self, origin: Origin, stream: Stream) -> None:
        values = JsonStream(stream, str(origin), self.budget)
        rows = iter(values)
        first = next(rows, None)
        if first and is_results(first[1]):
            self.add_evaluation(first[1], origin)
            return
        log = Log(origin, filenames.task_of(origin.path), self._logs.finder, keep_replies=self._choices.keep_replies)
        log.read(chain([first] if first else [], rows))
        log.cut_at = values.cut_at
        self._logs.add(log)

    def add_evaluation(self, content: Mapping[str, Any], origin: Origin) -> None:
        """Add a results file, and its samples too if it is what `simple_evaluate` returned."""
        samples = content.get("samples")
        if not isinstance(samples, Mapping) or not samples:
            self._logs.results.append(read_results(content, origin))
            return
        self._logs.results.append(read_results(content, origin.member("results")))
        for task, rows in samples.items():
            log = Log(origin.member(str(task)), str(task), self._logs.finder)
            log.read(enumerate(rows if isinstance(rows, list) else [rows], 1))
            self._logs.add(log)

    def _notes(self, runs: list[Run], litter: Sequence[Origin]) -> list[Notice]:
        notes: list[str] = [Message("Passed over ", error) for error in self._passed_over[:MAX_NOTES]]
        if len(self._passed_over) > MAX_NOTES:
            notes.append(f"Passed over {len(self._passed_over) - MAX_NOTES} more files.")
        if litter:
            notes.append(f"Passed over {len(litter)} macOS or Windows system files, such as {litter[0]}.")
        shared = [Notice("skipped", note) for note in notes]
        if self._choices.metrics and all(answers.tiny_count for run in runs for answers in run.benchmarks.values()):
            unused = Message("A benchmark with tiny items keeps its own metric, whatever ", Option("metric"), " says.")
            shared.append(Notice("skipped", unused))
        if sum(run.model is None for run in runs) > 1:
            message = "Nothing names these runs' models, so they are kept apart. A results file can name one."
            shared.append(Notice("separate", message))
        return shared

    def runs(self, name: str, litter: Sequence[Origin] = ()) -> list[Run]:
        if len(self._logs.results) > limits.MAX_FILES * 10:
            raise limits.too_many_runs(name)
        parts = [*([] if self._choices.tasks else self._parts), *self._logs.parts(name, self._passed_over)]
        runs = grouping.runs_from(parts, self._suites, self._passed_over)
        if len(runs) + len(self._whole_runs) > limits.MAX_RUNS:
            raise limits.too_many_runs(name)
        if not runs and not self._whole_runs:
            nothing = (
                f"{name}: there is no log or score vector in it. Give the folder that lm_eval --output_path wrote."
            )
            lines = [piece for error in self._passed_over[-MAX_NOTES:] for piece in ("\n", error)]
            raise InputError(Message(*lines[1:]) or nothing)
        notes = self._notes(runs, litter)
        runs += self._whole_runs
        if all(run.step is not None for run in runs):
            runs.sort(key=lambda run: run.order)
        return seen_together([replace(run, warnings=(*run.warnings, *notes)) for run in runs])
