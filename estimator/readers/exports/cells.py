"""The cells in which a CSV file of tinyboard's holds its runs' answers, and the way back."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from estimator.answers.diagnosis import Code
from estimator.errors import InputError
from estimator.readers.files import limits
from estimator.readers.tables import cells, names
from estimator.readers.tables.sheets import Line, Sheet

SCORES_SUFFIX = "_scores"
# No benchmark's key has a space, so no other column can be named as these are.
DEEPER_COLUMN, FACTS_COLUMN = "deeper answers", "run facts"
# Excel keeps this many characters of a cell. A longer text goes on in the columns "NAME +1", "NAME +2" and so on.
MAX_CELL = 32_767
# It stands at both sides of a cut, so that no piece is taken for a formula or a number, or loses its spaces.
_CUT = "~"
_PIECE = 32_000
_DEEP_PARTS = ("value", "low", "high", "items")
_BOUND_HEADINGS = ("averagelow", "meanlow", "rankbest")
_IN_OTHER_CELLS = ("model", "label", "benchmarks", "deeper", "scores")


def source_columns(keys: Iterable[str]) -> list[str]:
    """Return the columns for the two sources of these tasks' figures, for all deeper answers, and for the facts."""
    keys = list(keys)
    deep = [f"{key} deep {part}" for key in keys for part in _DEEP_PARTS]
    return [*deep, DEEPER_COLUMN, *(f"{key} tiny {part}" for key in keys for part in _DEEP_PARTS[:3]), FACTS_COLUMN]


def deep_cells(estimates: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {f"{key} deep {part}": deep[part] for key, deep in estimates.items() for part in _DEEP_PARTS}


def _in_pieces(name: str, text: str) -> dict[str, str]:
    pieces = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
    return {
        name + f" +{at}" * (at > 0): _CUT * (at > 0) + piece + _CUT * (at < len(pieces) - 1)
        for at, piece in enumerate(pieces)
    }


def answer_cells(stored: Mapping[str, Any]) -> dict[str, str]:
    """Return the cells that hold a run as `run_to_dict` gives it. A benchmark's is its digest, a colon, its scores."""
    texts = {DEEPER_COLUMN: json.dumps(stored["deeper"], separators=(",", ":"))} if stored["deeper"] else {}
    for answers in (answers for answers in stored["benchmarks"] if answers["scores"]):
        scores = ("NaN" if score is None else str(score) for score in answers["scores"])
        texts[answers["benchmark"] + SCORES_SUFFIX] = f"{answers['digest']}:{' '.join(scores)}"

    def facts(entry: Mapping[str, Any]) -> dict[str, Any]:
        return {name: fact for name, fact in entry.items() if name not in _IN_OTHER_CELLS and fact is not None}

    tasks = list(map(facts, stored["benchmarks"]))
    texts[FACTS_COLUMN] = json.dumps(facts(stored) | {"benchmarks": tasks}, separators=(",", ":"))
    return {column: piece for name, text in texts.items() for column, piece in _in_pieces(name, text).items()}


def heading_in(sheet: Sheet) -> Line | None:
    """Return the sheet's heading, if it is that of a CSV file that tinyboard wrote."""
    for line in sheet.head[: names.TITLE_ROWS]:
        if all(names.columns_named(line.cells, each) for each in (["calibration"], ["model"], _BOUND_HEADINGS)):
            return line
    return None


def _whole_text(row: Mapping[str, str], name: str, where: str) -> str:
    pieces = [row.get(name, "")]
    while pieces[-1].endswith(_CUT) and row.get(f"{name} +{len(pieces)}"):
        pieces.append(row[f"{name} +{len(pieces)}"][1:])
    if pieces[-1].endswith(_CUT):
        raise InputError(f"{where}: the column '{name} +{len(pieces)}' is missing. Keep all columns of the file.")
    if len(pieces[0]) == MAX_CELL:
        raise InputError(
            f"{where}: a spreadsheet cut the cell under '{name}' off at {MAX_CELL:,} characters. Use the file as "
            "tinyboard wrote it, or export it again."
        )
    return "".join([*(piece[:-1] for piece in pieces[:-1]), pieces[-1]])


def _json_in(row: Mapping[str, str], name: str, where: str) -> Any:
    try:
        return json.loads(_whole_text(row, name, where) or "null")
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{where}: the cell under '{name}' was cut or changed ({error}). Use the file as tinyboard wrote it."
        ) from error


def _facts_in_warnings(row: Mapping[str, str], keys: Iterable[str]) -> dict[str, Any]:
    """Return what a row without facts tells: a broken run stays broken, though not on which items."""
    tasks: dict[str, Any] = {key: {"benchmark": key, "diagnoses": []} for key in keys}
    left_out: list[dict[str, Any]] = []
    for key, _, code in (warning.partition(":") for warning in row.get("warnings", "").split()):
        if code in get_args(Code):
            (tasks[key]["diagnoses"] if key in tasks else left_out).append(
                {"benchmark": key, "code": code, "positions": []}
            )
    return {"benchmarks": [*tasks.values()], "left_out": left_out, "step": cells.position_of(row.get("step", ""))}


def _entry(row: Mapping[str, str], where: str) -> dict[str, Any]:
    deeper = _json_in(row, DEEPER_COLUMN, where)
    keys = [name.removesuffix(SCORES_SUFFIX) for name in row if name.endswith(SCORES_SUFFIX) and row[name]]
    entry = _json_in(row, FACTS_COLUMN, where) or _facts_in_warnings(row, keys)
    for task in entry["benchmarks"]:
        digest, _, scores = _whole_text(row, task["benchmark"].lower() + SCORES_SUFFIX, where).rpartition(":")
        task |= {
            "digest": digest or task.get("digest"),
            "scores": [cells.score_of(score, where) for score in scores.split()],
        }
    # The apostrophe kept a spreadsheet from running the name.
    texts = {name: re.sub(r"^'(?=\s*[=+@-])", "", row.get(name, "")) or None for name in ("model", "label")}
    return entry | texts | {"deeper": deeper}


def entries_in_sheet(sheet: Sheet, heading: Line) -> list[Any]:
    columns, entries = [cell.lower() for cell in heading.cells], []
    # Tasks' names are part of the headings, so reworded ones cannot be put back.
    if not any("_" in columns[at] for at in names.columns_named(columns, _BOUND_HEADINGS)):
        raise InputError(
            f"{sheet.place(heading.number)}: a table of tinyboard's whose headings were changed. Use the file as "
            "tinyboard wrote it."
        )
    for number, row in sheet.lines():
        cells_by_name = dict(zip(columns, row, strict=False))
        is_run = number > heading.number and row != heading.cells
        if is_run and any(cell for name, cell in cells_by_name.items() if name.endswith((SCORES_SUFFIX, FACTS_COLUMN))):
            try:
                entries.append(_entry(cells_by_name, sheet.place(number)))
            except (LookupError, TypeError, AttributeError) as error:
                raise InputError(f"{sheet.place(number)}: damaged. Use the file as tinyboard wrote it.") from error
        if len(entries) > limits.MAX_RUNS:
            raise limits.too_many_runs(sheet.where)
    return entries
