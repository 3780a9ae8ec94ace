"""What `tinyboard run` adds to each row of a log, so that its folder is read without any flag."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from estimator.notices import one_line

KEY = "tinyboard"


class RunNote(NamedTuple):
    seed: int
    """Of the order that the items were asked in."""
    prompts: str
    """A checksum of how the benchmark's items are asked."""
    metric: str | None
    """For a task that was asked without tiny items, the metric to score it by, as `NAME,FILTER`."""


def note_in(row: Mapping[str, Any]) -> RunNote | None:
    note = row.get(KEY)
    if not (isinstance(note, Mapping) and type(note.get("seed")) is int and isinstance(note.get("prompts"), str)):
        return None
    metric = note.get("metric")
    return RunNote(note["seed"], one_line(note["prompts"]), metric if isinstance(metric, str) else None)
