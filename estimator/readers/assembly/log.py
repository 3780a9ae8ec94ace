"""Collect a log's samples as columns. Only the rows that may be tiny items keep more than a few numbers."""

import sys
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from estimator.answers import protocol
from estimator.answers.observations import Observer, Request
from estimator.answers.samples import Exchange, Sample
from estimator.answers.transcripts import Transcriber, Transcript
from estimator.benchmarks import Benchmark
from estimator.benchmarks.finder import Finder, Match, finder_of
from estimator.benchmarks.items import Doc, options_of, question_of, text_of
from estimator.benchmarks.scores import ROUNDING
from estimator.benchmarks.task import FLEXIBLE, STRICT
from estimator.errors import InputError
from estimator.notices import excerpt, first_few, one_line
from estimator.parameters.curves import Array, answered_mean
from estimator.readers.files.sources import Origin
from estimator.readers.logs import format_of
from estimator.readers.logs.harness import FULL_ID, PADDING, has_score_lists, metrics_in, split_by_reply
from estimator.readers.logs.metrics import Metric
from estimator.readers.logs.run_note import RunNote, note_in
from estimator.readers.logs.values import number

MAX_METRICS = 32
_BLOCK_ROWS = 2_000
# An item's rows: each filter's, a repeat's, and what several processes added. More than that are mere copies.
_USUAL_ROWS, _MAX_ROWS = 4, 32
_MAX_REWORDED = 100
# How a task was asked is read from this many rows of each of its files.
_MAX_REQUESTS = 30
# Interned options outlast their upload, so they must be small.
_MAX_INTERNED_CHARACTERS = 2_000
# So much of each question is kept, for the list of items. Questions that share a passage differ at their end.
QUESTION_START, QUESTION_END = 100, 200
_MAX_QUESTIONS = 50_000
_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS
_TEXTS = ("task", "topic", "filter", "variant", "question", "transcript")
_COLUMNS = np.dtype([("doc_id", "i4"), ("question_mark", "u4"), ("doc_mark", "u4"), *((name, "O") for name in _TEXTS)])


class Row(NamedTuple):
    """A row that is a tiny item or, without text, may be one."""

    index_in_log: int
    where: str
    doc_id: int | None
    filter: str | None
    metrics: dict[str, Any]
    """Unchecked."""
    request: Request


class Text(NamedTuple):
    question: str
    options: tuple[str, ...]
    split_type: Any


Rows = dict[tuple[int, ...], list[Row]]


@lru_cache(2_000)
def _interned(options: tuple[str, ...]) -> tuple[str, ...]:
    """Return the equal options of an earlier run, if there was one."""
    return options


def _text(doc: Doc, endings: Sequence[str], benchmark: Benchmark) -> Text:
    """Return an item's question and options, as objects that all runs which ask it share."""
    question = text_of(doc, benchmark.text_fields) or question_of(doc) or ""
    options = tuple(options_of(doc) or map(str.strip, endings))
    is_short = sum(map(len, options)) + len(options) <= _MAX_INTERNED_CHARACTERS
    return Text(sys.intern(question), _interned(options) if is_short else options, doc.get("split_type"))


def _has_text(doc: Doc | None) -> bool:
    return any(isinstance(text, str) and " " in text.strip() for text in (doc or {}).values())


def _start_and_end(question: str) -> str:
    is_long = len(question) > QUESTION_START + QUESTION_END
    return sys.intern(f"{question[:QUESTION_START]} … {question[-QUESTION_END:]}" if is_long else question)


def _as_numbers(values: Sequence[Any]) -> Array:
    """Return logged values as numbers: NaN for none, and infinity for anything else that is no number."""
    if {float, type(None)}.issuperset(map(type, values)):
        return np.array(values, dtype=float)
    return np.array([np.nan if x is None else np.inf if (found := number(x)) is None else found for x in values])


class Log:
    """The samples of one file or, once joined, of all the files of a task."""

    def __init__(
        self, origin: Origin, task: str | None, finder: Finder, transcriber: Transcriber | None = None
    ) -> None:
        """Start an empty log. `task` is as the file's name has it. Replies are kept only with a `transcriber`."""
        self.origin, self.task, self.finder, self.transcriber = origin, task, finder, transcriber
        self.files = {origin: task}
        self.rows: NDArray[np.void] = np.empty(0, _COLUMNS)
        self.scores: dict[str, Array] = {}
        """By metric, NaN where a row has no score from 0 to 1."""
        self.bad_scores: dict[str, str] = {}
        """By metric, the first value that is no score, with its line."""
        self.unread_metrics: dict[Metric, str] = {}
        """The metrics that are too many, each with why it cannot be used."""
        self.observer, self.requests = Observer(), list[Request]()
        self.items: dict[Benchmark, Rows] = {}
        self.texts: dict[Benchmark, dict[tuple[int, ...], Text]] = {}
        self.textless: list[Row] = []
        self.rows_with_text = self.rows_dropped = 0
        self.is_unscored = self.is_cut_by_plugin = False
        self.cut_at: int | None = None
        self.note: RunNote | None = None
        self._matched: dict[Benchmark, int] = {}

    def others(self, benchmark: Benchmark) -> int:
        """Return how many rows with text are none of its items."""
        return self.rows_with_text - self._matched.get(benchmark, 0)

    @property
    def has_no_tiny_items(self) -> bool:
        """Whether `tinyboard run` asked it without tiny items, so that any among its questions are there by chance."""
        return bool(self.task and self.note and self.note.metric)

    @property
    def topics(self) -> set[str]:
        return set(self.rows["topic"].tolist()) - {None}

    def item_keys(self, rows: Any = slice(None)) -> list[tuple[Any, ...]]:
        """Return what the rows of one item have in common."""
        chosen = self.rows[rows]
        return list(zip(*(chosen[name].tolist() for name in ("task", "topic", "doc_id", "question_mark")), strict=True))

    def under_filter(self, names: Sequence[str | None], has_two: bool = False) -> NDArray[np.bool_]:
        """Return which rows are of a filter. One that names none is of the only filter, unless the task `has_two`.

        Before 0.4.7 rows name no filter. An item's strict row then comes first, unless its content says otherwise.
        """
        filters, unnamed = self.rows["filter"].tolist(), dict[Any, list[int]]()
        for at, key in enumerate(self.item_keys() if has_two and None in filters else ()):
            if filters[at] is None:
                unnamed.setdefault(key, []).append(at)
        for rows in unnamed.values():
            shown = self.rows["variant"][rows].tolist()
            shown = [STRICT, FLEXIBLE] if len(rows) == 2 and shown != [FLEXIBLE, STRICT] else shown
            for at, name in zip(rows, shown, strict=True):
                filters[at] = name or STRICT
        return np.array([not names or name is None or name in names for name in filters], dtype=bool)

    def scores_under(self, metric: Metric) -> Array:
        """Return the scores of the rows that name this metric's filter."""
        return self.scores.get(metric.name, np.full(len(self.rows), np.nan))[self.rows["filter"] == metric.filter]

    def plain_means(self, metrics: Sequence[Metric]) -> str:
        """Say what the rows average under each metric."""
        means = [f"{100 * answered_mean(self.scores_under(each)):.1f} by {one_line(str(each))}" for each in metrics]
        return first_few(means, 6, "; ")

    def read(self, rows: Iterable[tuple[int, Any]], on_sample: Callable[[Sample], object] | None = None) -> None:
        collector = None
        for line, row in rows:
            if not isinstance(row, dict):
                raise InputError(
                    f"{self.origin}, line {line}: not a row of a log. Use the file as the harness wrote it."
                )
            if collector is None:
                as_sample, self.is_unscored = format_of(row), "bypass" in row or row.get("metrics") == []
                self.note = note_in(row)
                collector, is_split = _Collector(self), has_score_lists(row)
            for each in split_by_reply(row) if is_split else (row,):
                collector.add(sample := as_sample(line, each))
                if on_sample:
                    on_sample(sample)
        (collector or _Collector(self)).close()

    def collect(self, samples: Iterable[Sample]) -> None:
        collector = _Collector(self)
        for sample in samples:
            collector.add(sample)
        collector.close()

    @classmethod
    def joined(cls, logs: Sequence["Log"]) -> "Log":
        """Return one log of the files of a task's parts."""
        if len(logs) == 1:
            return logs[0]
        whole, start = cls(logs[0].origin, logs[0].task, logs[0].finder, logs[0].transcriber), 0
        for log in logs:
            for benchmark, rows_by_item in log.items.items():
                whole._matched[benchmark] = whole._matched.get(benchmark, 0) + log._matched[benchmark]
                whole.texts.setdefault(benchmark, {}).update(log.texts.get(benchmark, {}))
                for positions, rows in rows_by_item.items():
                    moved = (row._replace(index_in_log=start + row.index_in_log) for row in rows)
                    whole.items.setdefault(benchmark, {}).setdefault(positions, []).extend(moved)
            whole.observer.extend(log.observer)
            whole.files, whole.bad_scores = whole.files | log.files, log.bad_scores | whole.bad_scores
            whole.requests += log.requests
            whole.rows_with_text += log.rows_with_text
            whole.rows_dropped += log.rows_dropped
            whole.cut_at, start = whole.cut_at or log.cut_at, start + len(log.rows)
        whole.rows, whole.scores = (
            np.concatenate([log.rows for log in logs]),
            _joined_scores([(len(log.rows), log.scores) for log in logs]),
        )
        whole.textless, whole.is_unscored, whole.note = logs[0].textless, logs[0].is_unscored, logs[0].note
        return whole


def _joined_scores(blocks: Sequence[tuple[int, dict[str, Array]]]) -> dict[str, Array]:
    """Join blocks of rows, each given by its length and its scores."""
    names = dict.fromkeys(name for _, scores in blocks for name in scores)
    return {
        name: np.concatenate([scores.get(name, np.full(rows, np.nan)) for rows, scores in blocks]) for name in names
    }


class _Collector:
    """Fills a log, a block of rows at a time."""

    def __init__(self, log: Log) -> None:
        self._log, self._finder = log, finder_of() if log.has_no_tiny_items else log.finder
        benchmarks = self._finder.benchmarks
        own = [benchmark for benchmark in benchmarks if log.task and benchmark.full_task_of(log.task)]
        self._is_found_by_id = any(not benchmark.items[0].question for benchmark in own)
        self._by_id, self._topic_in_task = log.finder.by_id(log.task), _topic_in_task(log)
        self._largest = max((benchmark.size for benchmark in benchmarks), default=0)
        # A log without a name can only be of a benchmark, so rows far beyond its size are of no use.
        self._room = sys.maxsize if log.task else self._largest + self._largest // 4
        self._known_metrics = {name for b in benchmarks for name in (b.metric, b.full_metric, *b.other_metrics)}
        self._metrics: list[str] = []
        self._keys_seen: set[str] = set()
        self._count = 0
        self._block: list[tuple[Any, ...]] = []
        self._values: list[tuple[Any, ...]] = []
        self._rows: list[NDArray[np.void]] = []
        self._scores: list[tuple[int, dict[str, Array]]] = []
        self._reworded: dict[tuple[Match, str | None], tuple[Sample, int]] = {}

    def _find_by_key(self, sample: Sample, doc: Doc, is_found: bool) -> str | None:
        """Return the fingerprint of the document's key. If only that finds its item, the sample waits for the end."""
        key, matches = self._finder.by_key(doc)
        if not is_found and len(self._reworded) < _MAX_REWORDED and self._count < self._room:
            self._reworded |= {(match, sample.filter): (sample, self._count) for match in matches}
        return key

    def add(self, sample: Sample) -> None:
        log, finder, doc, mark = self._log, self._finder, sample.doc, sample.gist
        matches: Sequence[Match] = ()
        if mark:
            matches = finder.by_gist(mark, self._topic_in_task)
        elif doc:
            if PADDING in doc:
                return
            mark, matches = finder.by_text(doc)
            if mark and not finder.key_fields.isdisjoint(doc):  # two wordings of a question count as one
                mark = self._find_by_key(sample, doc, bool(matches)) or mark
        if self._is_found_by_id:
            matches = [*matches, *self._by_id.get(sample.doc_id, ())]
        if has_text := mark or self._is_found_by_id or _has_text(doc):
            log.rows_with_text += 1
        if not matches and self._count >= self._room:
            log.rows_dropped += 1
            return
        is_textless = not has_text and len(log.textless) < self._largest
        if matches or is_textless or len(log.requests) < _MAX_REQUESTS:
            exchange = log.observer.add(sample, whole := sample.exchange())
            self._keep_details(sample, whole, matches, is_textless)
        else:
            exchange = log.observer.add(sample)
        self._append(sample, mark, exchange and exchange.variant, self._transcript(sample, exchange, matches))

    def _transcript(self, sample: Sample, exchange: Exchange | None, matches: Sequence[Match]) -> Transcript | None:
        if not (transcriber := self._log.transcriber) or not (matches or transcriber.has_room):
            return None
        exchange = exchange or sample.exchange()
        is_filtered = bool(sample.filter) or exchange.is_filtered or any(benchmark.filters for benchmark, _ in matches)
        return transcriber.of_sample(sample, exchange, is_filtered, is_tiny=bool(matches))

    def _keep_details(self, sample: Sample, exchange: Exchange, matches: Sequence[Match], is_textless: bool) -> None:
        if not matches and len(self._log.requests) < _MAX_REQUESTS:
            self._log.requests.append(Request.of(exchange))
        if is_textless:
            self._log.textless.append(self._row(sample, self._count, exchange, None))
        for match in matches:
            self._keep(sample, self._count, exchange, match)

    def _note_metrics(self, logged: Mapping[str, Any]) -> None:
        self._end_block()
        self._keys_seen.update(logged if len(self._keys_seen) < 100 * MAX_METRICS else ())
        listed = metrics_in(logged)
        named = [*listed[:MAX_METRICS], *(name for name in logged if name in self._known_metrics)]
        self._metrics = list(dict.fromkeys([*self._metrics, *named]))[: 2 * MAX_METRICS]
        unread = (Metric(name) for name in listed[: 100 * MAX_METRICS] if name not in self._metrics)
        self._log.unread_metrics = dict.fromkeys(unread, f"it is past the limit of {MAX_METRICS} metrics for a task")

    def _append(self, sample: Sample, mark: str | None, variant: str | None, transcript: Transcript | None) -> None:
        log, doc, doc_id, logged, filter_name = self._log, sample.doc, sample.doc_id, sample.metrics, sample.filter
        if not self._keys_seen.issuperset(logged):
            self._note_metrics(logged)
        topic, question, doc_mark = self._topic_in_task if sample.gist else None, None, 0
        if doc:
            log.is_cut_by_plugin |= FULL_ID in doc
            topic = self._finder.topic_of(doc)
            question = question_of(doc) if self._count < _MAX_QUESTIONS else None
            if log.task:  # only a log with a name can be a task of its own, which is paired by this
                doc_mark = zlib.crc32(orjson.dumps(doc, str, _SORTED))
        self._block.append(
            (
                doc_id if doc_id is not None and 0 <= doc_id < 2**31 else -1,
                zlib.crc32(mark.encode()) if mark else 0,
                doc_mark,
                log.task,
                topic and sys.intern(topic),
                filter_name and sys.intern(filter_name),
                variant,
                question and _start_and_end(question),
                transcript,
            )
        )
        self._values.append((sample.line, *map(logged.get, self._metrics)))
        self._count += 1
        if len(self._block) >= _BLOCK_ROWS:
            self._end_block()

    def _end_block(self) -> None:
        if not self._block:
            return
        (lines, *columns), scores = zip(*self._values, strict=True), {}
        for name, values in zip(self._metrics, columns, strict=True):
            numbers = _as_numbers(values)
            if len(bad := np.flatnonzero(np.abs(numbers - 0.5) > 0.5 + ROUNDING)):
                fault = f"line {lines[bad[0]]} has {excerpt(values[bad[0]])}, which is no score from 0 to 1"
                self._log.bad_scores.setdefault(name, fault)
                numbers[bad] = np.nan
            scores[name] = numbers.clip(0, 1)
        self._rows.append(np.array(self._block, _COLUMNS))
        self._scores.append((len(self._block), scores))
        self._log.observer.end_block()
        self._block, self._values = [], []

    def _row(self, sample: Sample, index: int, exchange: Exchange, benchmark: Benchmark | None) -> Row:
        metrics = {name: value for name in self._known_metrics if (value := sample.metrics.get(name)) is not None}
        request = Request.of(exchange, bool(benchmark and protocol.ends_otherwise(exchange, sample.doc, benchmark)))
        return Row(index, f"{self._log.origin}, line {sample.line}", sample.doc_id, sample.filter, metrics, request)

    def _keep(self, sample: Sample, index: int, exchange: Exchange, match: Match) -> None:
        log, (benchmark, positions) = self._log, match
        log._matched[benchmark] = log._matched.get(benchmark, 0) + 1
        rows = log.items.setdefault(benchmark, {}).setdefault(positions, [])
        if len(rows) < _MAX_ROWS:
            row = self._row(sample, index, exchange, benchmark)
            if len(rows) < _USUAL_ROWS or all(
                (kept.filter, kept.metrics) != (row.filter, row.metrics) for kept in rows
            ):
                rows.append(row)
            if sample.doc and positions not in (texts := log.texts.setdefault(benchmark, {})):
                texts[positions] = _text(sample.doc, exchange.endings, benchmark)

    def close(self) -> None:
        log = self._log
        # A key alone finds an item only if most of the others were found by their text.
        known = {benchmark for benchmark, rows in log.items.items() if len(rows) > benchmark.count / 2}
        for (match, _), (sample, index) in self._reworded.items():
            if match[0] in known:
                self._keep(sample, index, sample.exchange(), match)
        self._end_block()
        log.observer.end_file()
        log.rows, log.scores = np.concatenate([log.rows, *self._rows]), _joined_scores(self._scores)


def _topic_in_task(log: Log) -> str | None:
    parted = (benchmark for benchmark in log.finder.benchmarks if benchmark.topic_field and log.task in benchmark.parts)
    return next((str(log.task).removeprefix(f"{benchmark.full_task}_") for benchmark in parted), None)
