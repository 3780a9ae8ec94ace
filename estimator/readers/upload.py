"""Sort an upload's files by their content, and assemble its runs."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from estimator.benchmarks import Benchmark
from estimator.errors import InputError
from estimator.notices import Notice
from estimator.readers import filenames, grouping, limits, vectors
from estimator.readers.grouping import Part
from estimator.readers.jsonstream import JsonStream
from estimator.readers.limits import Budget, IrrelevantError, LimitError
from estimator.readers.logs import Log
from estimator.readers.results import Results, is_results, read_results
from estimator.readers.sources import Origin, Source, reporting_damage
from estimator.readers.streams import BUFFER, Stream, after_asides, as_utf8
from estimator.readers.tables import Vector
from estimator.runs import Run

_HARNESS_KEY = re.compile(rb'"(doc|resps|filtered_resps|arguments|doc_hash|n-shot|configs)"\s*:|"results"\s*:\s*\{')
_METRIC_KEY = re.compile(rb'"(acc|acc_norm|exact_match)"\s*:\s*[^\s\[{]')
_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".xlsx", ".npy", ".gz")
MAX_NOTES = 8


def _is_from_harness(head: bytes) -> bool:
    if not after_asides(head).startswith((b"{", b"[")):
        return False
    return bool(_HARNESS_KEY.search(head) or (b'"doc_id"' in head and _METRIC_KEY.search(head)))


class Upload:
    def __init__(self, benchmark: Benchmark | None) -> None:
        self.budget = Budget()
        self._benchmark = benchmark
        self._logs: list[Log] = []
        self._results: list[Results] = []
        self._parts: list[Part] = []
        self._passed_over: list[InputError] = []

    def add(self, source: Source) -> None:
        origin = source.origin
        with reporting_damage(origin):
            is_numpy = source.stream.peek(8).startswith(vectors.NUMPY_MAGIC)
            stream = source.stream if source.is_workbook or is_numpy else as_utf8(source.stream)
            head = stream.peek(BUFFER)
            if _is_from_harness(head):
                self._add_harness_file(origin, stream)
                return
            # A folder holds all sorts of files: one that fails is an error only if it was meant to be scored.
            meant = bool(filenames.task_of(origin.path) or filenames.benchmark_in_name(origin.path))
            is_log_by_name = meant and origin.path.suffix == ".jsonl"
            try:
                if not head.strip() and len(head) < BUFFER // 2:
                    raise InputError(f"{origin}: the file is empty. Run the task again, or leave the file out.")
                read = vectors.vectors_in_workbook if source.is_workbook else vectors.vectors_in_file
                self.add_vectors(read(stream, str(origin)), origin)
            except LimitError:
                raise
            except InputError as error:
                is_irrelevant = isinstance(error, IrrelevantError) and not is_log_by_name
                if (origin.chosen or meant) and not is_irrelevant:
                    raise
                is_data = origin.chosen or origin.path.suffix.lower() in _DATA_SUFFIXES
                self._passed_over.append(error if is_data else InputError(f"{origin}: not a log or a score vector."))

    def add_vectors(self, found: list[Vector], origin: Origin) -> None:
        self._parts += vectors.vector_parts(found, origin, self._benchmark)

    def _add_harness_file(self, origin: Origin, stream: Stream) -> None:
        log = Log(origin, filenames.task_of(origin.path))
        values = JsonStream(stream, str(origin), self.budget)
        for count, (line, value) in enumerate(values):
            if count == 0 and is_results(value):
                self.add_evaluation(value, origin)
                return
            log.add(line, value)
        log.cut_at = values.cut_at
        if not (log.items or log.subjects or log.textless):
            log.everything.clear()  # another task's: only its name is still needed
        self._logs.append(log)

    def add_evaluation(self, content: Mapping[str, Any], origin: Origin) -> None:
        """A results file, which holds the samples too if it is what `simple_evaluate` returned."""
        samples = content.get("samples")
        if not isinstance(samples, Mapping) or not samples:
            self._results.append(read_results(content, origin))
            return
        self._results.append(read_results(content, origin.member("results")))
        for task, rows in samples.items():
            log = Log(origin.member(str(task)), str(task))
            for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
                log.add(number, row)
            self._logs.append(log)

    def runs(self, name: str, litter: list[Origin] | None = None) -> list[Run]:
        parts, unused = list(self._parts), list(self._results)
        for log in grouping.join_mmlu_subjects(self._logs):
            results = grouping.results_for(log, self._results)
            unused = [entry for entry in unused if entry is not results]
            try:
                parts += grouping.parts_of(log, results, self._benchmark)
            except IrrelevantError as error:
                self._passed_over.append(error)
        if len(parts) > 6 * limits.MAX_RUNS:
            raise limits.past_limit(name, f"the upload is past the limit of {limits.MAX_RUNS} runs")
        runs = grouping.runs_from(parts, self._passed_over)
        for entry in unused:
            advice = "has totals only, and no log of its run came with it. Run lm_eval with --log_samples"
            self._passed_over.append(InputError(f"{entry.origin}: a results file {advice}, and give the whole folder."))
        if not runs:
            nothing = (
                f"{name}: there is no log or score vector in it. Give the folder that lm_eval --output_path wrote."
            )
            raise InputError("\n".join(map(str, self._passed_over[-MAX_NOTES:])) or nothing)

        notes = [f"Passed over {error}" for error in self._passed_over[:MAX_NOTES]]
        if len(self._passed_over) > MAX_NOTES:
            notes.append(f"Passed over {len(self._passed_over) - MAX_NOTES} more files.")
        if litter:
            notes.append(f"Passed over {len(litter)} macOS or Windows system files, such as {litter[0]}.")
        shared = [Notice("skipped", note) for note in notes]
        if sum(run.model is None for run in runs) > 1:
            message = "Nothing shows that these runs are one model's, so they are kept apart. Add their results files."
            shared.append(Notice("separate", message))
        return [replace(run, warnings=(*run.warnings, *shared)) for run in runs]
