"""Sort an upload's files by their content, and assemble its runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from estimator.answers.transcripts import Transcriber
from estimator.benchmarks import Benchmark, Suite
from estimator.errors import AmbiguousColumnsError, InputError
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt, first_few
from estimator.readers.assembly import grouping
from estimator.readers.assembly.claims import Choices, Logs
from estimator.readers.assembly.inspect_parts import inspect_part
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import Part
from estimator.readers.assembly.table_parts import table_parts
from estimator.readers.exports import entries
from estimator.readers.exports.cells import entries_in_sheet, heading_in
from estimator.readers.files import filenames, limits
from estimator.readers.files.jsonstream import JsonStream, first_object
from estimator.readers.files.limits import Budget, IrrelevantError, LimitError
from estimator.readers.files.sources import Origin, Source, Walker, reporting_damage
from estimator.readers.files.streams import BUFFER, Stream, after_asides, as_utf8
from estimator.readers.logs import inspect
from estimator.readers.logs.results import is_results, read_results
from estimator.readers.tables.reading import score_lists_in_file
from estimator.readers.tables.score_list import Hints, ScoreList
from estimator.readers.tables.sheets import Sheet
from estimator.readers.tables.structures import unknown_json
from estimator.runs import Run
from estimator.runs.together import seen_together

_HARNESS_KEY = re.compile(
    rb'"(doc|resps|filtered_resps|arguments|doc_hash|n-shot|configs|prompt_0)"\s*+:|"results"\s*+:\s*+\{'
)
_KEYS_OF_ROWS = {"resps", "filtered_resps", "doc_hash", "prompt_0"}
_METRICS = {"acc", "acc_norm", "exact_match"}
_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".npy", ".gz")
MAX_NOTES = 8


def is_from_harness(head: bytes, has_benchmark: bool = True) -> bool:
    """Return whether a file that starts so is lm-eval's. Bare rows of `doc_id` and score are, if `has_benchmark`."""
    if not after_asides(head).startswith((b"{", b"[")):
        return False
    first, _ = first_object(head)
    if not isinstance(first, dict):  # it is too long, or broken
        return bool(_HARNESS_KEY.search(head))
    has_doc = "doc" in first and not {"doc_id", *_METRICS}.isdisjoint(first)
    is_bare_row = "doc_id" in first and ("arguments" in first or (has_benchmark and not _METRICS.isdisjoint(first)))
    return is_results(first) or has_doc or is_bare_row or not _KEYS_OF_ROWS.isdisjoint(first)


def _is_harness_results(content: Mapping[str, Any]) -> bool:
    """Return whether JSON with `results` is lm-eval's. Other tools have that key too."""
    return "config_general" not in content and not any(isinstance(each, list) for each in content["results"].values())


class Upload:
    def __init__(self, suites: Sequence[Suite], benchmark: Benchmark | None, choices: Choices) -> None:
        self._choices = choices
        self.budget = Budget()
        self._transcriber = Transcriber() if choices.keep_replies else None
        self.hints = Hints(suites, benchmark, choices.id_column, choices.metrics, self._transcriber)
        self._suites, self._benchmark, self._logs = suites, benchmark, Logs(suites, benchmark, choices)
        self._parts: list[Part] = []
        self._whole_runs: list[Run] = []
        self._passed_over: list[InputError] = []

    def add(self, source: Source) -> None:
        origin = source.origin
        named = self._benchmark or filenames.benchmark_in_name(origin.path, self._suites)
        with reporting_damage(origin):
            source = replace(source, stream=as_utf8(source.stream)) if source.kind == "text" else source
            head = source.stream.peek(BUFFER) if source.kind == "text" else b""
            has_benchmark = bool(filenames.task_of(origin.path) or (named and not self._choices.id_column))
            if source.kind == "inspect" or inspect.is_json_log(head):
                self._add_inspect_log(source)
            elif entries.is_export(head):
                self.add_export(entries.entries_in(source.stream, str(origin)), origin)
            elif is_from_harness(head, has_benchmark):
                self._add_harness_file(origin, source.stream)
            else:
                self._add_scores(
                    source, named, is_empty=source.kind == "text" and not head.strip() and len(head) < BUFFER // 4
                )

    def _add_inspect_log(self, source: Source) -> None:
        try:
            content = inspect.entries_in(source, self.budget)
            self._parts.append(inspect_part(content, source.origin, self._choices.metrics, self._transcriber))
        except IrrelevantError as error:
            self._passed_over.append(error)

    def _add_if_export(self, sheet: Sheet, origin: Origin) -> bool:
        if heading := heading_in(sheet):
            self.add_export(entries_in_sheet(sheet, heading), origin)
        return bool(heading)

    def _add_scores(self, source: Source, named: Benchmark | None, is_empty: bool) -> None:
        # A folder holds all sorts of files: one that fails is an error only if it was meant to be scored.
        origin = source.origin
        meant = bool(filenames.task_of(origin.path) or filenames.benchmark_in_name(origin.path, self._suites))
        is_log_by_name = meant and origin.path.suffix == ".jsonl"
        try:
            if is_empty:
                raise InputError(f"{origin}: the file is empty. Run the task again, or leave the file out.")
            hints = replace(self.hints, benchmark=named)
            found = score_lists_in_file(source, hints, self.budget, lambda sheet: self._add_if_export(sheet, origin))
            self.add_scores(found, origin)
        except LimitError:
            raise
        except InputError as error:
            is_irrelevant = isinstance(error, IrrelevantError) and not is_log_by_name
            if (origin.chosen or meant) and not is_irrelevant:
                raise
            is_data = origin.chosen or origin.path.suffix.lower() in _DATA_SUFFIXES
            self._passed_over.append(error if is_data else InputError(f"{origin}: not a log or a table of scores."))

    def add_scores(self, found: list[ScoreList], origin: Origin) -> None:
        self._parts += table_parts(found, origin, self.hints, self._choices.seed)

    def add_export(self, content: Sequence[Any], origin: Origin) -> None:
        """Add the runs in a file that tinyboard wrote."""
        try:
            self._whole_runs += entries.runs_of(content, origin, self._suites)
        except IrrelevantError as error:
            self._passed_over.append(error)

    def _add_harness_file(self, origin: Origin, stream: Stream) -> None:
        values = JsonStream(stream, str(origin), self.budget)
        rows = iter(values)
        first = next(rows, None)
        if first and is_results(first[1]):
            self.add_evaluation(first[1], origin)
            return
        log = Log(origin, filenames.task_of(origin.path), self._logs.finder, self._transcriber)
        log.read(chain([first] if first else [], rows))
        log.cut_at = values.cut_at
        self._logs.add(log)

    def add_evaluation(self, content: Mapping[str, Any], origin: Origin) -> None:
        """Add a results file, and its samples too if it is what `simple_evaluate` returned."""
        samples = content.get("samples")
        if not _is_harness_results(content) or (isinstance(samples, list) and samples):
            self._passed_over.append(unknown_json(content, str(origin)))
        elif not isinstance(samples, Mapping) or not samples:
            self._logs.results.append(read_results(content, origin))
        else:
            self._logs.results.append(read_results(content, origin.member("results")))
            for task, rows in samples.items():
                log = Log(origin.member(str(task)), str(task), self._logs.finder, self._transcriber)
                log.read(enumerate(rows if isinstance(rows, list) else [rows], 1))
                self._logs.add(log)

    def _chosen_parts(self, name: str) -> list[Part]:
        """Return all parts, or those of the tasks that the user named."""
        if not (named := {task.lower() for task in self._choices.tasks}):
            return [*self._parts, *self._logs.parts(name, self._passed_over)]
        chosen = [part for part in self._parts if named & {part.task.key.lower(), part.task.full_task.lower()}]
        if self._logs.results or not self._parts:
            return chosen or self._logs.parts(name, self._passed_over)
        if not chosen:
            known = first_few([excerpt(key) for key in dict.fromkeys(part.task.key for part in self._parts)], MAX_NOTES)
            cause = f"{name}: it has no task {excerpt(self._choices.tasks[0])} (it has: {known})."
            raise InputError(Message(cause, " Correct or leave out ", Option("task"), "."))
        return chosen

    def _notes(self, runs: list[Run], litter: Sequence[Origin]) -> list[Notice]:
        notes: list[str] = [Message("Passed over ", error) for error in self._passed_over[:MAX_NOTES]]
        if len(self._passed_over) > MAX_NOTES:
            notes.append(f"Passed over {len(self._passed_over) - MAX_NOTES} more files.")
        if litter:
            notes.append(f"Passed over {len(litter)} macOS or Windows system files, such as {litter[0]}.")
        shared = [Notice("skipped", note) for note in notes]
        every = (answers for run in runs for answers in run.benchmarks.values())
        if self._choices.metrics and not self._parts and all(answers.tiny_count for answers in every):
            unused = Message("A benchmark with tiny items keeps its own metric, whatever ", Option("metric"), " says.")
            shared.append(Notice("skipped", unused))
        if sum(run.model is None for run in runs) > 1:
            message = "Nothing names these runs' models, so they are kept apart. A results file can name one."
            shared.append(Notice("separate", message))
        return shared

    def _refusal(self, name: str, archives: Sequence[Origin]) -> InputError:
        """Say why nothing can be scored: in a line for each file, and in just one for all that an archive holds."""
        errors = self._passed_over
        if ambiguous := [error for error in errors if isinstance(error, AmbiguousColumnsError)]:
            return ambiguous[0]
        for archive in archives:
            if len(inside := [error for error in errors if str(error).startswith(f"{archive}/")]) > 1:
                # Logs are judged last, and say most.
                summary = Message(
                    f"{archive}: an archive in which none of {len(inside):,} files can be scored, such as ", inside[-1]
                )
                errors = [*(error for error in errors if error not in inside), InputError(summary)]
        lines = [piece for error in errors[-MAX_NOTES:] for piece in ("\n", error)]
        nothing = f"{name}: there is no log or score vector in it. Give a harness's logs, or a table of item scores."
        return InputError(Message(*lines[1:]) or nothing)

    def runs(self, name: str, walker: Walker | None = None) -> list[Run]:
        if len(self._logs.results) > limits.MAX_FILES * 10:
            raise limits.too_many_runs(name)
        self._passed_over += walker.refusals if walker else []
        runs = grouping.runs_from(self._chosen_parts(name), self._suites, self._passed_over)
        if len(runs) + len(self._whole_runs) > limits.MAX_RUNS:
            raise limits.too_many_runs(name)
        if not runs and not self._whole_runs:
            raise self._refusal(name, walker.archives if walker else ())
        notes = self._notes(runs, walker.litter if walker else ())
        runs += self._whole_runs
        # A table's order is its author's, whose first run is the baseline.
        if all(run.step is not None for run in runs) and len({run.place for run in runs}) > 1:
            runs.sort(key=lambda run: run.order)
        return seen_together([replace(run, warnings=(*run.warnings, *notes)) for run in runs])
