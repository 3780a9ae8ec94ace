"""Keep what matters of each sample of a log, in bounded memory."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from estimator.benchmarks import Benchmark
from estimator.benchmarks.finder import Finder, Match
from estimator.benchmarks.items import Doc, options_of, question_of, text_of
from estimator.errors import InputError
from estimator.readers.assembly.other_tasks import TaskLog
from estimator.readers.files.sources import Origin
from estimator.readers.logs import format_of
from estimator.readers.logs.harness import FLEXIBLE, FULL_ID, PADDING, is_failed_request
from estimator.readers.logs.run_note import RunNote, note_in
from estimator.runs.graded import GradedReply, graded_reply
from estimator.runs.observations import Observation, Observer
from estimator.runs.samples import Sample

# An item's rows: each filter's, a repeat's, and what several processes added. More than that are mere copies.
_USUAL_ROWS, _MAX_ROWS = 4, 32
_MAX_FILTERS = 8
_MAX_REWORDED = 100
# Interned options outlast their upload, so they must be small.
_MAX_INTERNED_CHARACTERS = 2_000
# So much of each deeper question is kept, for the list of items. Questions that share a passage differ at their end.
QUESTION_START, QUESTION_END = 100, 200


class Row(NamedTuple):
    where: str
    doc_id: int | None
    filter: str | None
    metrics: dict[str, Any]
    """Unchecked."""
    seen: Observation | None = None
    graded: GradedReply | None = None


class Text(NamedTuple):
    question: str
    options: tuple[str, ...]
    split_type: Any


Rows = dict[tuple[int, ...], list[Row]]
Tally = dict[tuple[Any, ...], tuple[Any, ...]]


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


def _start_and_end(question: str) -> str:
    is_long = len(question) > QUESTION_START + QUESTION_END
    return sys.intern(f"{question[:QUESTION_START]} … {question[-QUESTION_END:]}" if is_long else question)


@dataclass
class Log:
    origin: Origin
    task: str | None
    """As the file's name has it."""
    finder: Finder
    items: dict[Benchmark, Rows] = field(default_factory=dict)
    texts: dict[Benchmark, dict[tuple[int, ...], Text]] = field(default_factory=dict)
    textless: list[Row] = field(default_factory=list)
    tallies: dict[str | None, Tally] = field(default_factory=dict)
    """By filter, each question's metrics and then its text, under its topic, `doc_id`, fingerprint and task."""
    rows: int = 0
    is_unscored: bool = False
    cut_at: int | None = None
    note: RunNote | None = None
    keep_replies: bool = False

    def __post_init__(self) -> None:
        benchmarks = self.finder.benchmarks
        self.metrics = tuple(
            dict.fromkeys(name for b in benchmarks for name in (b.metric, b.full_metric, *b.other_metrics))
        )
        self._largest = max(benchmark.size for benchmark in benchmarks)
        self._by_id = self.finder.by_id(self.task)
        self._is_found_by_id = any(
            self.task and b.full_task_of(self.task) and not b.items[0].question for b in benchmarks
        )
        self._matched: dict[Benchmark, int] = {}
        self._observer = Observer()
        self._reworded: dict[tuple[Match, str | None], Sample] = {}
        is_unknown = self.task and not any(benchmark.full_task_of(self.task) for benchmark in benchmarks)
        self.by_itself = TaskLog(self.origin, self.task) if self.task and is_unknown else None

    def others(self, benchmark: Benchmark) -> int:
        """Return how many rows with text are none of its items."""
        return self.rows - self._matched.get(benchmark, 0)

    @property
    def is_only_by_itself(self) -> bool:
        """Whether `tinyboard run` asked it without tiny items, so that any among its questions are there by chance."""
        return bool(self.task and self.note and self.note.metric)

    @property
    def question_count(self) -> int:
        """How many different questions it holds, under the filter that has the most."""
        return max(map(len, self.tallies.values()), default=0)

    @property
    def topics(self) -> set[str]:
        return {key[0] for tally in self.tallies.values() for key in tally if key[0]}

    def tally_of(self, benchmark: Benchmark) -> Tally:
        """Return the questions under the filter that the benchmark is ranked by."""
        tallies = [tally for name, tally in self.tallies.items() if name in benchmark.filters or not benchmark.filters]
        if not tallies and FLEXIBLE not in benchmark.filters:
            tallies = [self.tallies.get(None, {})]
        return max(tallies, key=len, default={})

    def read(self, rows: Iterable[tuple[int, Any]]) -> None:
        as_sample = None
        for line, row in rows:
            if not isinstance(row, dict):
                raise InputError(
                    f"{self.origin}, line {line}: not a row of a log. Use the file as the harness wrote it."
                )
            if as_sample is None:
                as_sample, self.is_unscored = format_of(row), "bypass" in row or row.get("metrics") == []
                self.note = note_in(row)
                if self.is_only_by_itself:
                    self.by_itself = TaskLog(self.origin, str(self.task), note=self.note)
            self.add(as_sample(line, row))
        # A key alone finds an item only if most of the others were found by their text.
        known = {benchmark for benchmark, rows in self.items.items() if len(rows) > benchmark.count / 2}
        while self._reworded:
            ((benchmark, positions), _), sample = self._reworded.popitem()
            if benchmark in known:
                self._keep(sample, benchmark, positions)
        self._observer = Observer()  # so that what it remembers is freed

    def add(self, sample: Sample) -> None:
        _, doc_id, doc, name, logged, _, mark = sample
        if doc and PADDING in doc:
            return
        if self.by_itself:
            if doc and FULL_ID in doc:  # the plug-in cut this task, so its size is not the full one's
                self.by_itself = None
            else:
                self.by_itself.add(sample, self._observer)
                if self.by_itself.note:
                    return
        matches: Sequence[Match] = ()
        if mark:
            matches = self.finder.by_gist(mark, self._topic_in_task())
        elif doc:
            mark, matches = self.finder.by_text(doc)
            if mark and not self.finder.key_fields.isdisjoint(doc):
                key, matches_by_key = self.finder.by_key(doc)
                mark = key or mark  # so that two wordings of a question count as one
                if not matches and len(self._reworded) < _MAX_REWORDED:
                    self._reworded |= {(match, name): sample for match in matches_by_key}
        if self._is_found_by_id:
            matches = [*matches, *self._by_id.get(doc_id, ())]
        elif not mark:
            if doc and any(isinstance(text, str) and " " in text.strip() for text in doc.values()):
                self.rows += 1  # it has text, but in another task's fields
                return
            if len(self.textless) <= self._largest:
                self.textless.append(self._row(sample, self.finder.benchmarks[0], None))
            self.rows -= 1
        self.rows += 1
        tally = self.tallies.get(name)
        if tally is None and len(self.tallies) < _MAX_FILTERS:
            tally = self.tallies[name] = {}
        if tally is not None and len(tally) <= self._largest:
            topic = self._topic_in_task() if sample.gist else self.finder.topic_of(doc or {})
            question = _start_and_end(text) if doc and (text := question_of(doc)) else None
            scores = {} if is_failed_request(logged) else logged
            # Where rows name no filter, the strict one comes first.
            tally.setdefault((topic, doc_id, mark, self.task), (*map(scores.get, self.metrics), question))
        for benchmark, positions in matches:
            self._keep(sample, benchmark, positions)

    def _topic_in_task(self) -> str | None:
        for benchmark in self.finder.benchmarks:
            if benchmark.topic_field and self.task in benchmark.parts:
                return str(self.task).removeprefix(f"{benchmark.full_task}_")
        return None

    def _row(self, sample: Sample, benchmark: Benchmark, doc: Doc | None) -> Row:
        metrics = {name: value for name in self.metrics if (value := sample.metrics.get(name)) is not None}
        seen, exchange = self._observer.observe(sample, doc, benchmark), self._observer.exchange(sample)
        graded = graded_reply(exchange, bool(sample.filter or benchmark.filters)) if self.keep_replies and doc else None
        return Row(f"{self.origin}, line {sample.line}", sample.doc_id, sample.filter, metrics, seen, graded)

    def _keep(self, sample: Sample, benchmark: Benchmark, positions: tuple[int, ...]) -> None:
        self._matched[benchmark] = self._matched.get(benchmark, 0) + 1
        rows = self.items.setdefault(benchmark, {}).setdefault(positions, [])
        if len(rows) < _MAX_ROWS:
            row = self._row(sample, benchmark, sample.doc)
            if len(rows) < _USUAL_ROWS or all(kept[2:4] != row[2:4] for kept in rows):
                rows.append(row)
            if sample.doc and positions not in (texts := self.texts.setdefault(benchmark, {})):
                texts[positions] = _text(sample.doc, self._observer.exchange(sample).endings, benchmark)

    def absorb(self, other: "Log") -> None:
        """Take in another part's file of the same run."""
        for benchmark, rows_by_item in other.items.items():
            self._matched[benchmark] = self._matched.get(benchmark, 0) + other._matched[benchmark]
            self.texts.setdefault(benchmark, {}).update(other.texts.get(benchmark, {}))
            for positions, rows in rows_by_item.items():
                self.items.setdefault(benchmark, {}).setdefault(positions, []).extend(rows)
        for name, tally in other.tallies.items():
            parted = {(key[0] or other.task, *key[1:]): metrics for key, metrics in tally.items()}
            self.tallies.setdefault(name, {}).update(parted)
        self.rows += other.rows
        self.cut_at = self.cut_at or other.cut_at
