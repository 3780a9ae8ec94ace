"""Read score vectors in any of their forms, and give each its benchmark."""

import re
from dataclasses import replace

from estimator.benchmarks import BENCHMARKS, Benchmark, find_benchmark
from estimator.errors import InputError
from estimator.notices import Notice, excerpt
from estimator.readers import filenames, grids, limits, literals
from estimator.readers.grouping import Part
from estimator.readers.limits import IrrelevantError
from estimator.readers.results import public_name
from estimator.readers.sources import Origin
from estimator.readers.streams import Stream, decode
from estimator.readers.structures import vectors_of
from estimator.readers.tables import LABEL_ADVICE, Vector, vectors_in
from estimator.runs import Answers

NUMPY_MAGIC = b"\x93NUMPY"
# Not "#", which also starts a heading or a spreadsheet's #N/A.
_FENCE_OR_COMMENT = re.compile(r"^[ \t]*(```\w*[ \t]*(?=\r?$)|//[^\r\n]*)", re.MULTILINE)


def vectors_in_file(stream: Stream, where: str) -> list[Vector]:
    content = stream.read(limits.MAX_VECTOR_BYTES + 1)
    if len(content) > limits.MAX_VECTOR_BYTES:
        raise IrrelevantError(
            f"{where}: not a log, and past the limit of {limits.MAX_VECTOR_BYTES >> 20} MB for a file of scores. "
            "Give lm-eval logs, or the scores alone."
        )
    if content.startswith(NUMPY_MAGIC):
        return vectors_of(grids.numpy_value(content, where), where)
    if b"\0" in content or content.startswith(b"\x80"):
        raise IrrelevantError(
            f"{where}: a binary file of a kind that is not read (pickles never are). "
            "Give lm-eval logs, or scores as text, CSV, .xlsx or .npy."
        )
    text = _FENCE_OR_COMMENT.sub("", decode(content).rstrip("\x1a"))
    if literals.is_literal(text.strip()):
        return vectors_of(literals.parse_literal(text, where), where)
    return vectors_in(grids.text_grid(text, where), where)


def vectors_in_workbook(stream: Stream, where: str) -> list[Vector]:
    """Every sheet that has scores. A sheet named after a benchmark labels its vector."""
    vectors, without_scores = [], None
    for title, grid in grids.workbook_grids(stream.read(limits.MAX_WORKBOOK_BYTES), where).items():
        try:
            found = vectors_in(grid, f"{where}, sheet {title!r}")
        except IrrelevantError as error:
            without_scores = without_scores or error
        else:
            vectors += [replace(vector, benchmark=vector.benchmark or find_benchmark(title)) for vector in found]
    if not vectors:
        raise without_scores or IrrelevantError(f"{where}: the workbook has no sheet. Save the scores as CSV.")
    return vectors


def vector_parts(vectors: list[Vector], origin: Origin, chosen: Benchmark | None) -> list[Part]:
    parts: dict[tuple[str | None, str], Part] = {}
    for vector in vectors:
        if chosen and len(vectors) == 1 and origin.chosen and vector.benchmark not in (None, chosen):
            raise InputError(
                f"{origin}: the scores are labelled {vector.benchmark and vector.benchmark.title}, but {chosen.title} "
                "was chosen. Change the label, or choose no benchmark."
            )
        benchmark = vector.benchmark or chosen or filenames.benchmark_in_name(origin.path)
        if benchmark is None and len(vectors) == 1:
            raise InputError(
                f"{origin}: nothing says which benchmark these scores are from. "
                f"Choose one (--benchmark): {', '.join(BENCHMARKS)}."
            )
        if benchmark is None or (vector.model, benchmark.key) in parts:
            raise InputError(f"{origin}: {len(vectors)} vectors without a label each are ambiguous. {LABEL_ADVICE}")
        model = public_name(vector.model) if vector.model and vector.model.startswith(("/", "~")) else vector.model
        part = Part(origin, benchmark.key, Answers(benchmark.key, vector.scores), model=model)
        if vector.unread and not parts:
            message = (
                f"{origin}: passed over {', '.join(map(excerpt, vector.unread))}: no scores under a benchmark's name."
            )
            part.warnings.append(Notice("skipped", message))
        parts[vector.model, benchmark.key] = part
    return list(parts.values())
