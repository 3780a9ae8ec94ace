"""Read a file of score vectors in any of its forms."""

import re
from dataclasses import replace

from estimator.errors import InputError
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError, LimitError
from estimator.readers.files.streams import Stream
from estimator.readers.vectors import cells, grids, literals
from estimator.readers.vectors.structures import vectors_of
from estimator.readers.vectors.tables import vectors_in
from estimator.readers.vectors.vector import Labels, Vector

NUMPY_MAGIC = b"\x93NUMPY"
# Not "#", which also starts a heading or a spreadsheet's #N/A.
_FENCE_OR_COMMENT = re.compile(r"^[ \t]*+(```\w*+[ \t]*+(?=\r?$)|//[^\r\n]*)", re.MULTILINE)


def vectors_in_file(stream: Stream, where: str, labels: Labels) -> list[Vector]:
    content = stream.read(limits.MAX_VECTOR_BYTES + 1)
    if len(content) > limits.MAX_VECTOR_BYTES:
        raise IrrelevantError(
            f"{where}: not a log, and past the limit of {limits.MAX_VECTOR_BYTES >> 20} MB for a file of scores. "
            "Give lm-eval logs, or the scores alone."
        )
    if content.startswith(NUMPY_MAGIC):
        return vectors_of(grids.numpy_value(content, where), where, labels)
    if b"\0" in content or content.startswith(b"\x80"):
        raise IrrelevantError(
            f"{where}: a binary file of a kind that is not read (pickles never are). "
            "Give lm-eval logs, or scores as text, CSV, .xlsx or .npy."
        )
    text = _FENCE_OR_COMMENT.sub("", content.decode("utf-8-sig", "surrogateescape").rstrip("\x1a"))
    if literals.is_literal(text.strip()):
        return vectors_of(literals.parse_literal(text, where), where, labels)
    return vectors_in(grids.text_grid(text, where), where, labels)


def vectors_in_workbook(stream: Stream, where: str, labels: Labels) -> list[Vector]:
    """Read the vectors of every sheet that has scores. A sheet named after a benchmark labels its vector."""
    sheets = grids.workbook_grids(stream.read(limits.MAX_WORKBOOK_BYTES), where)
    values = {
        title: sum(cells.is_value(cell) for line in grid for cell in line.cells) for title, grid in sheets.items()
    }
    # A sheet with few numbers beside one with many holds notes.
    least = min(labels.shortest / 2, max(values.values(), default=0))
    vectors, notes, without_scores = [], [], None
    for title, grid in sheets.items():
        try:
            if values[title] < least and not labels.find(title):
                raise IrrelevantError(f"{where}, sheet {title!r}: it has too few numbers to be scores.")
            sheet_vectors = vectors_in(grid, f"{where}, sheet {title!r}", labels)
        except LimitError:
            raise
        except IrrelevantError as error:
            without_scores = without_scores or error
            notes += [f"sheet {title}"] if any(any(line.cells) for line in grid) else []
        else:
            vectors += [replace(v, benchmark=v.benchmark or labels.find(title), sheet=title) for v in sheet_vectors]
    if not vectors:
        raise without_scores or InputError(f"{where}: the workbook has no sheet. Save the scores as CSV.")
    return [replace(vectors[0], unread=(*vectors[0].unread, *notes)), *vectors[1:]]
