"""Scores as a file gives them, before their benchmark says how many there must be."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimator.benchmarks import Benchmark, Suite, find_benchmark
from estimator.errors import InputError
from estimator.notices import excerpt, first_few
from estimator.parameters.curves import Array
from estimator.readers.vectors import cells, summaries


class Labels:
    """The benchmarks that a heading or a key can name."""

    def __init__(self, suites: Sequence[Suite]) -> None:
        self.suites = suites
        self.counts = {benchmark.count for suite in suites for benchmark in suite}
        self.shortest = min(self.counts)
        self.known = ", ".join(dict.fromkeys(key for suite in suites for key in suite.benchmarks))
        self.advice = f"Give each vector its benchmark's name, as a column heading or a JSON key: {self.known}."

    def find(self, text: str) -> Benchmark | None:
        return find_benchmark(text, self.suites) if any(map(str.isalpha, text[:80])) else None

    def get(self, text: str, where: str) -> Benchmark:
        if benchmark := self.find(text):
            return benchmark
        raise InputError(f"{where}: unknown benchmark {excerpt(text)}. Use one of {self.known}.")


class Cell(NamedTuple):
    """A cell that should hold a score."""

    where: str
    text: str
    position: str | None = None


@dataclass(frozen=True)
class Vector:
    scores: Sequence[float]
    where: str
    positions: Sequence[tuple[str, str]] = ()
    """For each score, its place in the file and the text that numbers it."""
    may_have_gaps: bool = False
    """Whether the numbers are said to be positions, and so no mere count of rows."""
    benchmark: Benchmark | None = None
    model: str | None = None
    sheet: str | None = None
    unread: tuple[str, ...] = ()
    """Headings of columns that have scores but name no benchmark, or the reverse."""
    metric: str = ""
    """What stands under the benchmark's name."""
    summaries: tuple[str, ...] = ()
    """The places of totals and means that were left out."""

    @classmethod
    def of(cls, entries: Sequence[Cell], where: str, labels: Labels, count: int | None = None) -> "Vector":
        """Read the scores, without the summaries at their ends and without empty cells after the first `count`."""
        left_out = summaries.at_ends([entry.text for entry in entries], labels.counts)
        places = tuple(entries[at].where for at in left_out)
        if left_out:
            entries = entries[: left_out[0]] if left_out[0] else entries[len(left_out) :]
        if count and not any(entry.text for entry in entries[count:]):
            entries = entries[:count]
        return cls(
            [cells.score_of(entry.text, entry.where) for entry in entries],
            where,
            [(entry.where, entry.position) for entry in entries if entry.position is not None],
            summaries=places,
        )

    @property
    def summary_note(self) -> str:
        return f"Left out as a total or a mean: {first_few(self.summaries, 3, '; ')}."

    def in_order(self, benchmark: Benchmark, labels: Labels) -> Array:
        """Return the scores in the benchmark's order.

        Positions count from 0, or from 1 if they reach the number of items.
        """
        try:
            return self._in_order(benchmark, labels)
        except InputError as error:
            if not self.summaries:
                raise
            raise InputError(f"{error} {self.summary_note}") from None

    def _in_order(self, benchmark: Benchmark, labels: Labels) -> Array:
        count, scores, where = benchmark.count, self.scores, self.where
        if not self.positions or (len(scores) != count and not self.may_have_gaps):
            if len(scores) > count and len(scores) % count == 0:
                raise InputError(f"{where}: {len(scores)} scores without labels are ambiguous. {labels.advice}")
            if len(scores) == count + 1 and scores[0] == 0:
                raise InputError(
                    f"{where}: found {count + 1} scores, expected {count}. If the first, 0, is a heading, remove it."
                )
            return benchmark.check(scores, where)
        numbers = [cells.position_of(text) for _, text in self.positions]
        base = int(count in numbers and 0 not in numbers)
        ordered, taken = np.full(count, np.nan), set()
        for (place, text), position, score in zip(self.positions, numbers, scores, strict=True):
            if position is None or not 0 <= position - base < count:
                raise InputError(
                    f"{place}: {excerpt(text)} is not a position. Number the items 0 to {count - 1}, or 1 to {count}."
                )
            if position in taken:
                raise InputError(f"{place}: position {position} is there twice. Keep one row per item.")
            taken.add(position)
            ordered[position - base] = score
        if not {0, count} & taken:
            raise InputError(f"{where}: the positions could count from 0 or from 1. Add a row for each missing item.")
        return benchmark.check(ordered, where)
