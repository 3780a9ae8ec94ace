"""Read what stands above a table's scores: titles, lines such as `Model | acme/x`, headings and metric names."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from estimator.benchmarks import Benchmark
from estimator.benchmarks.benchmark import letters_and_digits
from estimator.readers.vectors import cells
from estimator.readers.vectors.grids import Line
from estimator.readers.vectors.vector import Labels

# A column under one of the first names says which item a row is; the others may be a mere row count.
POSITION_NAMES = ("position", "pos", "docid")
INDEX_NAMES = ("index", "idx", "id", "item", "itemid", "questionid", "row", "no", "nr", "number", "unnamed0")
SCORE_NAMES = ("score", "scores", "correct", "iscorrect", "acc", "accnorm", "exactmatch", "accuracy", "value", "y")
BENCHMARK_NAMES = ("benchmark", "task", "dataset")
MODEL_NAMES = ("model", "modelname")
_HEADINGS = {*POSITION_NAMES, *INDEX_NAMES, *SCORE_NAMES, *BENCHMARK_NAMES, *MODEL_NAMES}
TITLE_ROWS = 20
_CAPTION = re.compile(r"(model(?:[ _]name)?|benchmark|task|dataset) *+[:=|,;\t][\s|]*+([^\t]+)", re.IGNORECASE)
_METRIC_WORD = re.compile(r"acc|norm|exact|match|strict|flexible|extract|loose|inst|mc[12]|stderr|f1")


class Captions(NamedTuple):
    """What lines above the headings say of the whole table."""

    model: str | None = None
    benchmark: Benchmark | None = None


class Heading(NamedTuple):
    names: list[str]
    """One for each column, empty where there is none."""
    metrics: list[str]
    """What stands under a benchmark's name."""

    def column(self, names: Sequence[str]) -> int | None:
        return column_named(self.names, names)


def column_named(heading: Sequence[str], names: Sequence[str]) -> int | None:
    bare_names = [letters_and_digits(cell) for cell in heading]
    return next((bare_names.index(name) for name in names if name in bare_names), None)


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


def take_captions(lines: list[Line], labels: Labels) -> tuple[Captions, list[Line]]:
    """Return what the captions say, and the other lines."""
    captions, others = Captions(), []
    for line, below in pairwise(lines[: TITLE_ROWS + 1]):
        match = _CAPTION.fullmatch("\t".join(filter(None, line.cells))[:500])
        key, text = (letters_and_digits(match[1]), match[2]) if match else ("", "")
        benchmark = labels.find(text)
        if not match or cells.is_value(text) or letters_and_digits(text) in _HEADINGS:
            others.append(line)
        elif key in BENCHMARK_NAMES and benchmark:
            captions = captions._replace(benchmark=benchmark)
        elif key in MODEL_NAMES and not benchmark and not _heads_columns(line, below, lines[len(lines) // 2]):
            captions = captions._replace(model=text)
        else:
            others.append(line)
    return captions, others + lines[min(TITLE_ROWS, len(lines) - 1) :]


def _with_metrics(upper: list[str], below: list[Line], labels: Labels) -> Heading:
    """Join a row of benchmarks with the rows under it. A merged cell's name also covers the columns to its right."""
    names, metrics = list[str](), list[str]()
    for column, name in enumerate(upper):
        under = [line.cells[column] for line in below if line.cells[column]]
        if not name and names and metrics[-1] and any(map(is_metric, under)):
            name = names[-1]
        is_benchmark = labels.find(name) is not None
        known = [cell for cell in under if letters_and_digits(cell) in {*_HEADINGS, "metric"}]
        names.append(known[-1] if known and not is_benchmark else name)
        metrics.append(" ".join(under) if is_benchmark else "")
    return Heading(names, metrics)


def is_metric(cell: str) -> bool:
    return letters_and_digits(cell) in SCORE_NAMES or bool(_metric_words(cell))


def split_heading(lines: list[Line], labels: Labels) -> tuple[Heading, list[Line]]:
    """Return the heading, and the lines under it that do not repeat it."""

    def is_known(line: Line) -> bool:  # some headings, such as "y" and "correct", could be scores too
        return all(map(cells.could_be_heading, line.cells)) and any(
            letters_and_digits(cell) in _HEADINGS for cell in line.cells
        )

    def benchmark_columns(line: Line) -> list[int]:
        """Return the columns that a benchmark heads and that hold scores: a title can name a benchmark too."""
        sample = lines[len(lines) // 2 :][:5]
        columns = [at for at, cell in enumerate(line.cells) if labels.find(cell)]
        return [at for at in columns if any(cells.is_value(other.cells[at]) for other in sample)]

    top = lines[:TITLE_ROWS]
    start = next((at for at, line in enumerate(lines) if has_score(line)), len(lines))
    if not any(is_known(line) or benchmark_columns(line) for line in top[: start + 1]):
        # A title may hold a number, as in "Shots | 25".
        later = (at for at, line in enumerate(top) if at > start and not has_score(line))
        first = next((at for at in later if is_known(top[at]) or benchmark_columns(top[at])), None)
        if first is not None:
            return split_heading(lines[first:], labels)

    known = [at for at, line in enumerate(top[: start + 1]) if is_known(line)]
    titled = [at for at, line in enumerate(top[:start]) if any(map(labels.find, line.cells))]
    last = (known or titled or [start - 1])[-1]
    for at in reversed(titled):
        under = lines[at + 1].cells if at + 1 < len(lines) else top[at].cells
        if any(at >= last or is_metric(under[column]) for column in benchmark_columns(top[at])):
            block = lines[at : max(last + 1, start)]
            rows = [line for line in lines[at + len(block) :] if all(line.cells != other.cells for other in block)]
            return _with_metrics(top[at].cells, block[1:], labels), rows
    blank = [""] * len(lines[0].cells)
    rows = [line for line in lines[last + 1 :] if last < 0 or line.cells != lines[last].cells]
    if not known and not titled and rows and rows[0].cells == ["", "0"]:  # pandas' heading for an unnamed series
        rows = rows[1:]
    return Heading(lines[last].cells if last >= 0 else blank, blank), rows
