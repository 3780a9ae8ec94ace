"""Give each score vector its benchmark."""

from collections import Counter
from collections.abc import Sequence

from estimator.answers.answers import Answers
from estimator.benchmarks import Benchmark, Suite
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt, not_utf8, one_line, readable
from estimator.readers.assembly.parts import Part
from estimator.readers.files import filenames, limits
from estimator.readers.files.sources import Origin
from estimator.readers.vectors.headings import is_scored_by
from estimator.readers.vectors.vector import Labels, Vector
from estimator.runs.identity import public_name


def _benchmark_of(vector: Vector, alone: bool, origin: Origin, chosen: Benchmark | None, labels: Labels) -> Benchmark:
    if chosen and alone and origin.chosen and vector.benchmark and vector.benchmark.key != chosen.key:
        raise InputError(
            f"{origin}: the scores are labelled {vector.benchmark.title}, but {chosen.title} was chosen. "
            "Change the label, or choose no benchmark."
        )
    if benchmark := vector.benchmark or chosen or filenames.benchmark_in_name(origin.path, labels.suites):
        return benchmark
    first = next(iter(labels.suites[0]))
    if len(labels.suites[0]) == 1 and len(vector.scores) == first.count:
        return first
    if all(benchmark.count != len(vector.scores) for suite in labels.suites for benchmark in suite):
        vector.in_order(first, labels)  # the count says more than the lack of a name
    if not alone:
        raise InputError(f"{origin}: several vectors without a label each are ambiguous. {labels.advice}")
    cause = f"{origin}: nothing says which benchmark these scores are from."
    raise InputError(
        Message(cause, " Choose one with ", Option("benchmark"), f": {', '.join(labels.suites[0].benchmarks)}.")
    )


def _notes(vector: Vector, origin: Origin, benchmark: Benchmark, suites: Sequence[Suite]) -> list[Notice]:
    notes = []
    if vector.unread:
        unread = ", ".join(map(excerpt, vector.unread))
        reason = "no scores under a benchmark's name" + (", or those of another metric" if vector.metric else "")
        notes.append(Notice("skipped", f"{origin}: passed over {unread}: {reason}."))
    if vector.summaries:
        notes.append(Notice("skipped", vector.summary_note))
    if not is_scored_by(benchmark, vector.metric):
        metric = ", ".join([benchmark.full_metric, *benchmark.filters[:1]])
        message = (
            f"{origin}: the scores of {benchmark.title} are headed {excerpt(vector.metric)}, but it is scored by "
            f"{metric}. The estimate may be several points off: give those scores, or the log."
        )
        notes.append(Notice("metric", message))
    named = None if vector.benchmark else filenames.benchmark_in_name(origin.path, suites)
    if named and named.key != benchmark.key and named.count == benchmark.count:
        message = f"{origin}: the file's name says {named.title}, but it is read as {benchmark.title}, as was chosen."
        notes.append(Notice("name", message))
    return notes


def _check_names(vectors: list[Vector], origin: Origin) -> None:
    """Refuse models whose names differ only in bytes that are not UTF-8: they would be taken for one."""
    shown = Counter(map(readable, {vector.model or "" for vector in vectors}))
    if alike := sorted(name for name, count in shown.items() if count > 1):
        raise InputError(f"{origin}: {not_utf8(alike[0])}")


def vector_parts(vectors: list[Vector], origin: Origin, chosen: Benchmark | None, labels: Labels) -> list[Part]:
    if len({(vector.sheet, vector.model) for vector in vectors}) > limits.MAX_RUNS:
        raise limits.too_many_runs(str(origin))
    _check_names(vectors, origin)
    benchmarks = [_benchmark_of(vector, len(vectors) == 1, origin, chosen, labels) for vector in vectors]
    # Sheets that repeat a benchmark are a run each; otherwise they are one run's benchmarks.
    by_sheet = len({(vector.model, b.key) for vector, b in zip(vectors, benchmarks, strict=True)}) < len(vectors)
    parts: list[Part] = []
    taken, said = set(), set[Notice]()
    for vector, benchmark in zip(vectors, benchmarks, strict=True):
        run_origin = origin.member(f"{vector.sheet}/") if by_sheet and vector.sheet else origin
        run_origin = run_origin if run_origin is origin else run_origin.member(origin.path.name)
        if (run_origin, vector.model, benchmark.key) in taken:
            raise InputError(f"{origin}: {len(vectors)} vectors without a label each are ambiguous. {labels.advice}")
        taken.add((run_origin, vector.model, benchmark.key))
        typed = readable(vector.model or "")
        model = (public_name(typed) if typed.startswith(("/", "~")) else one_line(typed)) or None
        scores = vector.in_order(benchmark, labels)
        # Another suite may ask the same items under the same name.
        namesakes = [suite.benchmarks.get(benchmark.key) for suite in labels.suites]
        for namesake in dict.fromkeys(b for b in namesakes if b and b.count == benchmark.count):
            notes = [note for note in _notes(vector, origin, benchmark, labels.suites) if note not in said]
            answers = Answers.of(namesake, scores, sampled=not namesake.is_by_likelihood)
            parts.append(Part(run_origin, namesake, answers, model=model, warnings=notes))
        said |= set(parts[-1].warnings)
    return parts
