"""Scores as a file gives them, before it is known which items they are of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimator.answers.transcripts import Transcriber, Transcripts, transcripts_at
from estimator.benchmarks import Benchmark, Suite, find_benchmark
from estimator.benchmarks.scores import out_of_range
from estimator.deeper.order import Positions
from estimator.deeper.repeats import ranks_of
from estimator.errors import InputError
from estimator.notices import Notice, excerpt, first_few, one_line
from estimator.parameters.curves import Array
from estimator.readers.tables import cells, summaries


@dataclass(frozen=True)
class Hints:
    """What helps to read a table: the benchmarks that a heading or a key can name, and what the user said."""

    suites: Sequence[Suite]
    benchmark: Benchmark | None = None
    """That of scores which name none."""
    id_column: str | None = None
    metrics: Sequence[str] = ()
    transcriber: Transcriber | None = None
    """Given if questions and replies are to be kept."""

    @property
    def counts(self) -> set[int]:
        """The lengths of vectors."""
        return {benchmark.count for suite in self.suites for benchmark in suite}

    @property
    def shortest(self) -> int:
        return min(self.counts)

    @property
    def known(self) -> str:
        return ", ".join(dict.fromkeys(key for suite in self.suites for key in suite.benchmarks))

    @property
    def advice(self) -> str:
        return f"Give each vector its benchmark's name, as a column heading or a JSON key: {self.known}."

    def find(self, text: str) -> Benchmark | None:
        return find_benchmark(text, self.suites) if any(map(str.isalpha, text[:80])) else None

    def get(self, text: str, where: str) -> Benchmark:
        if benchmark := self.find(text):
            return benchmark
        raise InputError(f"{where}: unknown benchmark {excerpt(text)}. Use one of {self.known}.")

    def owner_of(self, name: str) -> Benchmark | None:
        """Return the benchmark that an id such as `winogrande:12` is of."""
        task, _, doc_id = name.rpartition(":")
        every = (benchmark for suite in self.suites for benchmark in suite) if doc_id.isdecimal() else ()
        return next((each for each in every if task in each.full_tasks or task == each.full_task), None)


def is_about(count: int, expected: int) -> bool:
    """Return whether so many scores may have been meant as a vector of the expected length."""
    return abs(count - expected) <= expected / 10 + summaries.MAX_SUMMARIES


@dataclass(frozen=True, eq=False)
class ScoreList:
    """One run's scores on one task. Without ids they are a vector, in the order of a benchmark's tiny items."""

    scores: Array
    where: str
    place: Callable[[int], str]
    """Where in the file a score stands."""
    ids: Sequence[str] = ()
    id_heading: str = ""
    repeats: Sequence[str] = ()
    task: str | None = None
    """As the file names it."""
    model: str | None = None
    variant: str | None = None
    sheet: str | None = None
    metric: str = ""
    """The heading of the scores, or what stands under their benchmark's name."""
    is_under_benchmark: bool = False
    """Whether a benchmark's name heads the scores."""
    are_tiny_items: bool | None = None
    """What the table shows, however its rows are numbered; None if it does not tell."""
    summaries: tuple[str, ...] = ()
    """The places of totals and means that were left out."""
    notes: tuple[Notice, ...] = ()
    question_checksums: dict[str, str] = field(default_factory=dict)
    """Of the table's column of questions, if it has one."""
    transcripts: Transcripts | None = None

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        where: str,
        place: Callable[[int], str],
        hints: Hints,
        ids: Sequence[str] = (),
        repeats: Sequence[str] = (),
        transcripts: Transcripts | None = None,
    ) -> "ScoreList":
        """Read the scores, without the summaries at their ends."""
        values = cells.values_of(texts)
        left_out = summaries.at_ends(values, texts, hints.counts)
        is_vector = any(is_about(len(texts), count) for count in hints.counts)
        if ids and not is_vector and any(letter.isdigit() for at in left_out for letter in ids[at]):
            left_out = []  # a row with an id like q20 is an item
        start, end = (0, left_out[0]) if left_out and left_out[0] else (len(left_out), len(texts))
        for at in start + np.flatnonzero(out_of_range(values[start:end]))[:1]:
            cells.score_of(texts[at], place(int(at)))
        return cls(
            values[start:end].clip(0, 1),
            where,
            lambda at: place(start + at),
            ids[start:end],
            repeats=repeats[start:end],
            summaries=tuple(map(place, left_out)),
            transcripts=transcripts_at(transcripts, np.arange(start, end)),
        )

    def only(self, rows: Positions) -> "ScoreList":
        ids, repeats = ([each[at] for at in rows.tolist()] if each else () for each in (self.ids, self.repeats))
        chosen = replace(self, scores=self.scores[rows], ids=ids, repeats=repeats)
        return replace(
            chosen, place=lambda at: self.place(rows[at]), transcripts=transcripts_at(self.transcripts, rows)
        )

    def check_each_once(self, items: Positions, what: str) -> None:
        """Refuse two scores for one item and repeat. `items` numbers each score's, and `what` words an id."""
        numbers = {name: number for number, name in enumerate(set(self.repeats))}
        keys = items * len(numbers) + np.fromiter(map(numbers.get, self.repeats), np.intp) if numbers else items
        for at in np.flatnonzero(ranks_of(keys))[:1].tolist():
            first = self.place(int(np.argmax(keys == keys[at]))).rpartition(", ")[2]
            raise InputError(
                f"{self.place(at)}: {what.format(one_line(self.ids[at], 40))} is there twice, also at {first}. Keep "
                "one row per item, or tell the rows apart by a column `model`, `task` or `repeat`."
            )

    def by_item(self, items: Positions, count: int) -> tuple[Array, Array, Positions]:
        """Return each of so many items' first score, NaN for none; then the later scores, and their items."""
        firsts, is_later = np.full(count, np.nan), ranks_of(items) > 0
        firsts[items[~is_later]] = self.scores[~is_later]
        return firsts, self.scores[is_later], items[is_later]

    @property
    def summary_note(self) -> str:
        return f"Left out as a total or a mean: {first_few(self.summaries, 3, '; ')}."
