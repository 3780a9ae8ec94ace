"""Read a file of scores in any of its forms."""

import io
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from estimator.errors import InputError
from estimator.notices import Notice, excerpt
from estimator.readers.files import limits
from estimator.readers.files.jsonstream import JsonStream, first_object
from estimator.readers.files.limits import Budget, IrrelevantError
from estimator.readers.files.sources import Source
from estimator.readers.files.streams import BUFFER, after_asides
from estimator.readers.tables import cells, literals
from estimator.readers.tables.layout import score_lists_in
from estimator.readers.tables.score_list import Hints, ScoreList
from estimator.readers.tables.sheets import Sheet, record_sheet, sheets_in
from estimator.readers.tables.structures import is_record, score_lists_of

# Not "#", which also starts a heading or a spreadsheet's #N/A.
_FENCE_OR_COMMENT = re.compile(r"^[ \t]*+(```\w*+[ \t]*+(?=\r?$)|//[^\r\n]*)", re.MULTILINE)


def _numpy_value(content: bytes, where: str) -> Any:
    """Read an .npy file as nested lists, or a structured array as columns by name."""
    stream = io.BytesIO(content)
    try:
        version = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never opened")
        if np.prod([max(length, 1) for length in shape], dtype=float) * max(dtype.itemsize, 1) > len(content):
            raise ValueError("it is cut off")
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # the header is parsed as Python, which can fail in many ways
        raise InputError(f"{where}: cannot read the array ({error}). Save np.array(scores, dtype=float).") from error
    return {name: array[name].tolist() for name in dtype.names} if dtype.names else array.squeeze().tolist()


def _whole(source: Source) -> bytes:
    content = source.stream.read(limits.MAX_VECTOR_BYTES + 1)
    if len(content) > limits.MAX_VECTOR_BYTES:
        raise IrrelevantError(
            f"{source.origin}: it is one array or JSON value, past the limit of {limits.MAX_VECTOR_BYTES >> 20} MB for "
            "score vectors. Give a table, such as a JSON list with a record for each item."
        )
    return content


def _in_records(source: Source, hints: Hints, budget: Budget) -> list[ScoreList] | None:
    """Read JSON Lines or a JSON list of records. Return None for any other content, which is then left unread."""
    head, where = source.stream.peek(BUFFER), str(source.origin)
    first, is_alone = first_object(head)
    is_list = after_asides(head).startswith(b"[")
    if not isinstance(first, Mapping) or (is_alone and not is_list) or not is_record(first, hints):
        return None
    values = JsonStream(source.stream, where, budget)
    found = score_lists_in(record_sheet(iter(values), where, "line"), hints)
    if values.cut_at:
        raise InputError(
            f"{where}, line {values.cut_at}: the last record is cut off or broken. Mend it, or take it out."
        )
    return found


def _in_workbook(sheets: Iterable[Sheet], where: str, hints: Hints) -> list[ScoreList]:
    """Read every sheet that has scores. One with few numbers beside one with many holds notes."""
    outcomes: list[tuple[Sheet, int, list[ScoreList] | InputError]] = []
    for sheet in sheets:
        count = sum(cells.is_value(cell) for line in sheet.head for cell in line.cells)
        try:
            outcomes.append((sheet, count, score_lists_in(sheet, hints)))
        except limits.LimitError:
            raise
        except InputError as error:
            outcomes.append((sheet, count, error))
    least = min(hints.shortest, max((count for _, count, _ in outcomes), default=0)) / 2
    found, unread, first_error = list[ScoreList](), [], None
    for sheet, count, outcome in outcomes:
        if (count < least and not hints.find(sheet.name or "")) or isinstance(outcome, IrrelevantError):
            first_error = first_error or (outcome if count >= least else None)
            unread += [excerpt(f"sheet {sheet.name}")] * bool(sheet.head)
        elif isinstance(outcome, InputError):
            raise outcome
        else:
            found += outcome
    if outcomes and not found:
        raise first_error if isinstance(first_error, InputError) else InputError(f"{where}: no sheet has scores.")
    note = Notice("skipped", f"{where}: passed over {', '.join(unread)}: it holds no item scores.")
    return [replace(each, notes=(*each.notes, note)) for each in found] if unread else found


def score_lists_in_file(
    source: Source, hints: Hints, budget: Budget, is_taken: Callable[[Sheet], bool]
) -> list[ScoreList]:
    """Read a file of scores. `is_taken` is offered each sheet first, and says whether it has read that."""
    where = str(source.origin)
    if source.kind == "numpy":
        return score_lists_of(_numpy_value(_whole(source), where), where, hints)
    if source.kind == "text":
        head = source.stream.peek(BUFFER)
        if found := _in_records(source, hints, budget):
            return found
        if literals.is_literal(_FENCE_OR_COMMENT.sub("", head.decode("utf-8", "replace")).strip()):
            text = _FENCE_OR_COMMENT.sub("", _whole(source).decode("utf-8", "surrogateescape").rstrip("\x1a"))
            return score_lists_of(literals.parse_literal(text, where), where, hints)
    sheets = (sheet for sheet in sheets_in(source) if not is_taken(sheet))
    if source.kind == "workbook":
        return _in_workbook(sheets, where, hints)
    return list(chain.from_iterable(score_lists_in(sheet, hints) for sheet in sheets))
