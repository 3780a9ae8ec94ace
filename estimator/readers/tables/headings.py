"""Read what stands above a table's scores: titles, lines such as `Model | acme/x`, headings and metric names."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from estimator.benchmarks import Benchmark
from estimator.benchmarks.benchmark import letters_and_digits
from estimator.readers.tables import cells, names
from estimator.readers.tables.names import TITLE_ROWS
from estimator.readers.tables.score_list import Hints
from estimator.readers.tables.sheets import Line

_CAPTION = re.compile(r"(model(?:[ _]name)?|benchmark|task|dataset) *+[:=|,;\t][\s|]*+([^\t]+)", re.IGNORECASE)
_METRIC_WORD = re.compile(r"acc|norm|exact|match|strict|flexible|extract|loose|inst|mc[12]|stderr|f1")
_OTHER_METRIC_WORD = re.compile(r"prompt|level|score|em|bleu|chrf|rouge[12l]?|precision|recall|pass|at|maj|quasi")


class Captions(NamedTuple):
    """What lines above the headings say of the whole table."""

    model: str | None = None
    benchmark: Benchmark | None = None


class Heading(NamedTuple):
    names: list[str]
    """One for each column, empty where there is none."""
    metrics: list[str]
    """What stands under a benchmark's name."""
    lines: list[Line]
    width: int
    """How many cells a row may have."""
    is_nested: bool = False
    """Whether a dot in a name may lead into a record."""

    def title(self, column: int) -> str:
        return f"{self.names[column]} {self.metrics[column]}".strip()


def has_score(line: Line) -> bool:
    return any(map(cells.is_value, line.cells))


def _metric_words(text: str) -> set[str]:
    return set(filter(_METRIC_WORD.fullmatch, re.findall(r"[a-z0-9]+", text.lower())))


def is_scored_by(benchmark: Benchmark, metric: str) -> bool:
    """Return whether a metric's name could be the benchmark's. A vague one, such as "score", could be any."""
    if _metric_words(metric) == {"acc"}:
        return benchmark.full_metric != "acc_norm"
    logged = "" if benchmark.rescored else benchmark.metric
    names = " ".join(["acc", benchmark.full_metric, logged, benchmark.full_task, *benchmark.filters])
    return _metric_words(metric) <= _metric_words(names)


def _heads_columns(line: Line, below: Line, sample: Line) -> bool:
    """Return whether a line of two cells is the heading of a column of names and a column of scores."""
    name = sample.cells[next(at for at, cell in enumerate(line.cells) if cell)]
    is_name = bool(name) and not cells.is_value(name) and cells.position_of(name) is None
    return has_score(below) and is_name and sum(map(bool, sample.cells)) <= 2


def take_captions(lines: list[Line], hints: Hints) -> tuple[Captions, list[Line]]:
    """Return what the captions say, and the other lines."""
    captions, others = Captions(), []
    for line, below in pairwise(lines[: TITLE_ROWS + 1]):
        match = _CAPTION.fullmatch("\t".join(filter(None, line.cells))[:500])
        key, text = (letters_and_digits(match[1]), match[2]) if match else ("", "")
        benchmark = hints.find(text)
        if not match or cells.is_value(text) or names.is_heading(text):
            others.append(line)
        elif key in names.TASKS and benchmark:
            captions = captions._replace(benchmark=benchmark)
        elif key in names.MODELS and not benchmark and not _heads_columns(line, below, lines[len(lines) // 2]):
            captions = captions._replace(model=text)
        else:
            others.append(line)
    return captions, others + lines[min(TITLE_ROWS, len(lines) - 1) :]


def _with_metrics(block: list[Line], hints: Hints) -> tuple[list[str], list[str]]:
    """Join a row of benchmarks with the rows under it. A merged cell's name also covers the columns to its right."""
    joined, metrics = list[str](), list[str]()
    for column, name in enumerate(block[0].cells):
        under = [line.cells[column] for line in block[1:] if line.cells[column]]
        if not name and joined and metrics[-1] and any(map(is_metric, under)):
            name = joined[-1]
        is_benchmark = hints.find(name) is not None
        known = [cell for cell in under if names.is_heading(cell) or cell.lower() == "metric"]
        joined.append(known[-1] if known and not is_benchmark else name)
        metrics.append(" ".join(under) if is_benchmark else "")
    return joined, metrics


def is_metric(cell: str) -> bool:
    return letters_and_digits(cell) in (*names.SCORES, *names.METRICS) or bool(_metric_words(cell))


def is_only_metric(cell: str) -> bool:
    """Return whether a heading names a metric, as `prompt_strict_acc` does, and not a model, as `old_acc` does."""
    words = re.findall(r"[a-z]+[12]?", cell.lower())
    return bool(words) and all(_METRIC_WORD.fullmatch(word) or _OTHER_METRIC_WORD.fullmatch(word) for word in words)


def split_heading(lines: list[Line], widths: Mapping[int, int], hints: Hints) -> tuple[Heading, list[Line]]:
    """Return the heading, and the lines under it that do not repeat it. `widths` are the lines' own, by number."""

    def is_known(line: Line) -> bool:  # some headings, such as "y" and "correct", could be scores too
        if names.column_named(line.cells, names.IDS) is not None:  # models may be called 500 and 1000
            return sum(map(bool, line.cells)) > 1 and not set(line.cells) & {"0", "1"}
        return all(map(cells.could_be_heading, line.cells)) and any(map(names.is_heading, line.cells))

    def benchmark_columns(line: Line) -> list[int]:
        """Return the columns that a benchmark heads and that hold scores: a title can name a benchmark too."""
        sample = lines[len(lines) // 2 :][:5]
        columns = [at for at, cell in enumerate(line.cells) if hints.find(cell)]
        return [at for at in columns if any(cells.is_value(other.cells[at]) for other in sample)]

    top = lines[:TITLE_ROWS]
    start = next((at for at, line in enumerate(lines) if has_score(line)), len(lines))
    if not any(is_known(line) or benchmark_columns(line) for line in top[: start + 1]):
        # A title may hold a number, as in "Shots | 25".
        later = (at for at, line in enumerate(top) if at > start and not has_score(line))
        first = next((at for at in later if is_known(top[at]) or benchmark_columns(top[at])), None)
        if first is not None:
            return split_heading(lines[first:], widths, hints)

    known = [at for at, line in enumerate(top[: start + 1]) if is_known(line)]
    titled = [at for at, line in enumerate(top[:start]) if any(map(hints.find, line.cells))]
    last = (known or titled or [start - 1])[-1]
    for at in reversed(titled):
        under = lines[at + 1].cells if at + 1 < len(lines) else top[at].cells
        if any(at >= last or is_metric(under[column]) for column in benchmark_columns(top[at])):
            block = lines[at : max(last + 1, start)]
            rows = [line for line in lines[at + len(block) :] if all(line.cells != other.cells for other in block)]
            return Heading(*_with_metrics(block, hints), block, len(top[at].cells)), rows
    blank = [""] * len(lines[0].cells)
    rows = [line for line in lines[last + 1 :] if last < 0 or line.cells != lines[last].cells]
    if not known and not titled and rows and rows[0].cells == ["", "0"]:  # pandas' heading for an unnamed series
        rows = rows[1:]
    if last < 0:
        return Heading(blank, blank, [], len(blank)), rows
    # R writes no heading over its row names.
    width = max(widths[lines[last].number], min((widths[line.number] for line in rows), default=0))
    return Heading(lines[last].cells, blank, [lines[last]], width if known else len(blank)), rows
