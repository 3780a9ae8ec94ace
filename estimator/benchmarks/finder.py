"""Find which items of which benchmarks a document is."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from estimator.benchmarks.benchmark import Benchmark
from estimator.benchmarks.items import Doc, Item, choices_of, fingerprint, key_of_doc, text_of

Match = tuple[Benchmark, tuple[int, ...]]
"""A benchmark and the item's positions in it: two for a question that it asks twice."""
_Candidates = dict[str, list[tuple[Benchmark, Item]]]


def _matches(candidates: Iterable[tuple[Benchmark, Item]]) -> list[Match]:
    positions: dict[Benchmark, tuple[int, ...]] = {}
    for benchmark, item in candidates:
        positions[benchmark] = (*positions.get(benchmark, ()), item.position)
    return list(positions.items())


class Finder:
    """An index of some benchmarks' items, by their question's fingerprint."""

    def __init__(self, benchmarks: Sequence[Benchmark]) -> None:
        self.benchmarks = benchmarks
        self._by_text: dict[tuple[str, ...], _Candidates] = {}
        self._by_gist: _Candidates = {}
        self._by_key: dict[str, _Candidates] = {}
        for benchmark in benchmarks:
            for item in benchmark.items:
                if item.question:
                    index = self._by_text.setdefault(benchmark.text_fields, {})
                    index.setdefault(item.question, []).append((benchmark, item))
                if item.gist:
                    self._by_gist.setdefault(item.gist, []).append((benchmark, item))
                if item.key and benchmark.key_field:
                    self._by_key.setdefault(benchmark.key_field, {}).setdefault(item.key, []).append((benchmark, item))
        self._indexes = [(fields[0], fields, index) for fields, index in self._by_text.items()]
        self.key_fields = self._by_key.keys()
        self._topic_fields = list(dict.fromkeys(b.topic_field for b in benchmarks if b.topic_field))

    def topic_of(self, doc: Doc) -> str | None:
        for field in self._topic_fields:
            if isinstance(topic := doc.get(field), str):
                return topic
        return None

    def by_text(self, doc: Doc) -> tuple[str | None, list[Match]]:
        """Return the fingerprint of the document's question, if it has one, and the items that it matches."""
        mark, matches = None, []
        for first, fields, index in self._indexes:
            if first in doc and (text := text_of(doc, fields)):
                mark = fingerprint(text)
                if mark in index:
                    matches += self._fitting(index[mark], choices_of(doc), self.topic_of(doc))
        return mark, matches

    def by_key(self, doc: Doc) -> tuple[str | None, list[Match]]:
        """Return the fingerprint of the document's key, if it has one, and the items that have that key.

        Translations keep the keys, so a match counts only among documents that are known to be the benchmark's.
        """
        for field in self.key_fields:
            if key := key_of_doc(doc, field):
                return key, _matches(self._by_key[field].get(key, []))
        return None, []

    def by_text_or_key(self, doc: Doc) -> list[Match]:
        """Return the items of a document that is known to be from a benchmark's dataset."""
        return self.by_text(doc)[1] or self.by_key(doc)[1]

    def by_gist(self, gist: str, topic: str | None) -> list[Match]:
        return self._fitting(self._by_gist.get(gist, []), None, topic)

    def by_id(self, task: str | None) -> dict[int | None, list[Match]]:
        """Return a task's items that have no fingerprint, by `doc_id`."""
        by_doc_id: dict[int | None, list[Match]] = {}
        for benchmark in self.benchmarks:
            if task and (part := benchmark.full_task_of(task)):
                for item in benchmark.items:
                    if not item.question and item.task == part:
                        by_doc_id.setdefault(item.full_id, []).append((benchmark, (item.position,)))
        return by_doc_id

    @staticmethod
    def _fitting(candidates: list[tuple[Benchmark, Item]], choices: str | None, topic: str | None) -> list[Match]:
        return _matches(
            (benchmark, item)
            for benchmark, item in candidates
            if (choices is None or item.choices in (None, choices))
            and (not topic or not benchmark.topic_field or item.topic == topic)
        )


@lru_cache(16)
def finder_of(*benchmarks: Benchmark) -> Finder:
    return Finder(benchmarks)


def positions_of(doc: Doc, benchmark: Benchmark) -> tuple[int, ...]:
    """Return the positions of a document that is known to be from the benchmark's dataset."""
    return next((positions for _, positions in finder_of(benchmark).by_text_or_key(doc)), ())


def rows_of_items(docs: Iterable[Doc], benchmark: Benchmark, task: str) -> list[int]:
    """Return the rows of a full task that are the benchmark's items.

    They are found by text or key, in case the dataset changed.
    """
    items = [item for item in benchmark.items if item.task == task]
    if not items[0].question:
        return sorted(item.full_id for item in items if item.full_id is not None)
    row_by_position: dict[int, int] = {}
    for row, doc in enumerate(docs):
        for position in positions_of(doc, benchmark):
            # A test set can hold a question twice; the item is the one at its known row.
            if position not in row_by_position or row == benchmark.items[position].full_id:
                row_by_position[position] = row
    return sorted(set(row_by_position.values()))
