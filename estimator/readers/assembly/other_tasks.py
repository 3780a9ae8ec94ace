"""Score the log of a task that has no tiny items, from its metric and its size in the results file."""

import zlib
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import orjson

from estimator.benchmarks.benchmark import uncalibrated
from estimator.benchmarks.items import item_id
from estimator.benchmarks.scores import is_score
from estimator.deeper.answers import is_sample, not_random, start_of_order
from estimator.deeper.order import MAX_SIZE, order_of
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import excerpt, first_few, one_line
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.files.sources import Origin
from estimator.readers.logs.results import Results
from estimator.readers.logs.run_note import RunNote
from estimator.readers.logs.values import number
from estimator.runs import Answers, diagnosis
from estimator.runs.diagnosis import Diagnosis
from estimator.runs.observations import Observation, Observer
from estimator.runs.samples import Sample

# Before 0.4.7, a row does not list its metrics: they are all its other keys.
_ROW_KEYS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
MAX_METRICS = 32
# Faults are looked for on this many rows.
MAX_OBSERVED = 2_000
# Several processes pad their shares with copies of a few rows, whose scores may differ by rounding.
MAX_PADDING_SHARE = 0.1
# How far the results file's figure may lie from the mean of the rows, if it is that mean.
MAX_MEAN_ERROR = 1e-3
_ANY_TASK = uncalibrated("task", 1, "score", None)


class Metric(NamedTuple):
    name: str
    filter: str | None

    def __str__(self) -> str:
        return f"{self.name},{self.filter}" if self.filter else self.name


@dataclass
class _Column:
    doc_ids: "array[int]" = field(default_factory=lambda: array("q"))
    scores: "array[float]" = field(default_factory=lambda: array("d"))
    fault: str | None = None
    """The first value that is no score, with its line."""


@dataclass
class TaskLog:
    """Every row's scores under every metric. Only the results file, which may come later, tells which to use."""

    origin: Origin
    task: str
    columns: dict[Metric, _Column] = field(default_factory=dict)
    question_marks: "array[int]" = field(default_factory=lambda: array("q"))
    """For each row with a document, its `doc_id` and then a checksum of that document."""
    faults: list[Diagnosis] = field(default_factory=list)
    """Their positions are `doc_id`s."""
    prompt_tokens: tuple[float, float] = (0, 0)
    """The median and the 90th percentile."""
    generates: bool = False
    token_limit: int | None = None
    cut_at: int | None = None
    note: RunNote | None = None
    _observations: dict[int, Observation] = field(default_factory=dict)

    def add(self, sample: Sample, observer: Observer) -> None:
        if sample.doc_id is None or not 0 <= sample.doc_id < MAX_SIZE:
            return
        row, listed = sample.metrics, sample.metrics.get("metrics")
        names = listed if isinstance(listed, list) else [key for key in row if key not in _ROW_KEYS]
        for name in names:
            if isinstance(name, str) and not name.endswith("_hash"):
                self._add_score(Metric(name, sample.filter), row.get(name), sample.doc_id, sample.line)
        if sample.doc:
            text = orjson.dumps(sample.doc, str, orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS)
            self.question_marks.extend((sample.doc_id, zlib.crc32(text)))
        if len(self._observations) < MAX_OBSERVED and sample.doc_id not in self._observations:
            self._observations[sample.doc_id] = observer.observe(sample, sample.doc, _ANY_TASK)

    def diagnose(self) -> None:
        """Reduce what was observed to the run's faults, so that many logs take little memory."""
        doc_ids, seen = list(self._observations), list(self._observations.values())
        self._observations = {}
        column = next((column for column in self.columns.values() if not column.fault), _Column())
        by_doc_id = dict(zip(column.doc_ids, column.scores, strict=True))
        scores = np.array([by_doc_id.get(doc_id, np.nan) for doc_id in doc_ids])
        faults = diagnosis.unanswered([entry.likelihoods for entry in seen]) + diagnosis.failed_requests(seen)
        scores[[at for fault in faults for at in fault.positions]] = np.nan
        faults += diagnosis.suspicious(seen, scores, None, has_other_items=False)
        self.faults = [Diagnosis(fault.code, tuple(sorted(doc_ids[at] for at in fault.positions))) for fault in faults]
        self.prompt_tokens = tuple(np.quantile([entry.tokens for entry in seen] or [0], [0.5, 0.9]).tolist())
        self.generates = any(entry.reply for entry in seen)
        self.token_limit = seen[0].token_limit if seen else None

    def _add_score(self, metric: Metric, value: Any, doc_id: int, line: int) -> None:
        if metric not in self.columns and len(self.columns) >= MAX_METRICS:
            return
        column, score = self.columns.setdefault(metric, _Column()), np.nan if value is None else number(value)
        if score is None or not (score != score or is_score(score)):
            column.fault = column.fault or f"line {line} has {excerpt(value)}, which is no score from 0 to 1"
        elif not column.fault:
            column.doc_ids.append(doc_id)
            column.scores.append(score)


def _objection(log: TaskLog, metric: Metric, results: Results) -> str | None:
    """Say why a metric cannot be estimated from a sample of items, if it cannot."""
    column, (aggregation, higher_is_better) = log.columns[metric], results.metric_facts(log.task, metric.name)
    if column.fault:
        return column.fault
    if np.isnan(column.scores).all():
        return "no row has a score"
    if higher_is_better is False:
        return "lower is better on it"
    figure = results.raw_figure(log.task, metric.name, metric.filter)
    is_the_mean = None if figure is None else abs(figure - np.nanmean(column.scores)) < MAX_MEAN_ERROR
    if aggregation in ("mean", "nanmean") or is_the_mean or (aggregation is None and figure is None):
        return None
    return f"it is aggregated by {excerpt(aggregation)}" if aggregation else "its result is not the mean of its rows"


def _chosen_metric(log: TaskLog, results: Results, wanted: Sequence[str]) -> Metric:
    named = [metric for metric in log.columns if {metric.name, str(metric), f"{metric},none"} & {*wanted}]
    objections = {metric: _objection(log, metric, results) for metric in (named if wanted else log.columns)}
    usable = [metric for metric, objection in objections.items() if not objection]
    if len(usable) == 1:
        return usable[0]
    if not log.columns:
        raise IrrelevantError(f"{log.origin}: the rows have no scores. Run the task again without --predict_only.")
    if usable or not objections:
        choices = first_few([excerpt(str(metric), 80) for metric in usable or log.columns], 12)
        cause = "has several metrics" if usable else f"has no metric {excerpt(' or '.join(wanted))}"
        start = f"{log.origin}: {one_line(log.task)} {cause}. Choose one with "
        raise InputError(Message(start, Option("metric"), f": {choices}."))
    reasons = first_few(
        [f"{excerpt(str(metric), 80)}: {objection}" for metric, objection in objections.items()], 6, "; "
    )
    raise (InputError if wanted else IrrelevantError)(
        f"{log.origin}: a sample of items can estimate only a mean of per-item scores from 0 to 1, with higher as "
        f"better, and this is none ({reasons}). Use such a metric, as accuracy is."
    )


def _scores_by_doc_id(log: TaskLog, metric: Metric, size: int) -> dict[int, float]:
    column, scores = log.columns[metric], dict[int, float]()
    if max(column.doc_ids) >= size:
        raise InputError(
            f"{log.origin}: it has the doc_id {max(column.doc_ids)}, but the results file gives the task {size:,} "
            "items. Give the log with the results file of its own run."
        )
    rows = zip(column.doc_ids, column.scores, strict=True)
    conflicts = [doc_id for doc_id, score in rows if abs(scores.setdefault(doc_id, score) - score) > 0]
    if conflicts and len(column.doc_ids) > (1 + MAX_PADDING_SHARE) * len(scores):
        raise InputError(
            f"{log.origin}: the doc_id {conflicts[0]} has two different scores. Keep each run in a file of its own."
        )
    return scores


def answers_of(log: TaskLog, results: Results | None, metrics: Sequence[str], seed: int) -> Answers:
    """Return the log's answers on the start of the order, under one of `metrics` or else its only usable one."""
    size = results and results.sizes.get(log.task)
    if not results or not size:
        raise IrrelevantError(
            f"{log.origin}: to score {one_line(log.task)} by itself, tinyboard needs its size, from `n-samples` in "
            "the results file. Give the whole folder that a recent lm_eval wrote."
        )
    if log.note:
        seed, metrics = log.note.seed, metrics or [str(log.note.metric)]
    metric = _chosen_metric(log, results, metrics)
    benchmark, scores = uncalibrated(log.task, size, *metric), _scores_by_doc_id(log, metric, size)
    faults, order = log.faults, order_of(benchmark, seed)
    unanswered = {doc_id for fault in faults if fault.code in diagnosis.UNANSWERED for doc_id in fault.positions}
    scores |= dict.fromkeys(unanswered & scores.keys(), np.nan)
    doc_ids = {item_id(log.task, doc_id): doc_id for doc_id in scores}
    deeper = start_of_order({name: scores[doc_id] for name, doc_id in doc_ids.items()}, order, str(log.origin))
    if not is_sample(deeper, order):
        shrunk = Message(" For a benchmark that `shrink` made, give its file with ", Option("suite"), ".")
        raise IrrelevantError(Message(f"{log.origin}: [not_random] ", not_random(deeper)[0].message, shrunk))
    if not deeper.answered:
        cause = f"[{faults[0].code}] {faults[0].notice.message}" if faults else "Run the task again."
        raise IrrelevantError(f"{log.origin}: none of its items is answered. {cause}")
    if log.question_marks:
        by_doc_id = dict(zip(log.question_marks[::2], log.question_marks[1::2], strict=True))
        marks = [by_doc_id.get(doc_ids[name], 0) for name in order.ids[: len(deeper.scores)]]
        deeper = replace(deeper, question_marks=np.array(marks, dtype=np.uint32))
    full = float(np.mean(np.sort(deeper.scores))) if deeper.answered == size else None
    return Answers.of(
        benchmark,
        np.empty(0),
        evidence="logs" if log.question_marks else "logs-without-text",
        full=full,
        full_source=None if full is None else "logs",
        metric=metric.name,
        diagnoses=tuple(faults),
        deeper=deeper,
        prompt_checksum=log.note.prompts if log.note else None,
    )
