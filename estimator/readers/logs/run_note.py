"""What `tinyboard run` adds to its logs and its results file, so that its folder is read without any flag."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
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


class QuestionFileNote(NamedTuple):
    """What the results file says of a question file."""

    task: str
    path: str
    digest: str
    prompts: str | None
    """With a template, a short hash of the prompts that it gave."""
    context: str | None
    """A checksum of the further cells that the template shows."""
    names: str
    """By id, what the file calls each question. It is one text of JSON, since the file is written again and again."""

    @property
    def item_names(self) -> dict[str, str]:
        with suppress(ValueError, AttributeError, RecursionError):
            return {name: one_line(str(text)) for name, text in json.loads(self.names).items()}
        return {}


def question_file_in(record: Mapping[str, Any]) -> QuestionFileNote | None:
    if not isinstance(note := record.get("question_file"), Mapping):
        return None
    task, path, digest, prompts, context, names = (str(note.get(name) or "") for name in QuestionFileNote._fields)
    is_whole = re.fullmatch("[0-9a-f]{16}(#[0-9a-f]{6})?([0-9a-f]{16})?", digest + prompts + context)
    return QuestionFileNote(task, path, digest, prompts or None, context or None, names) if is_whole else None


def results_in(path: Path) -> tuple[Path, dict[str, Any]] | None:
    """Return the results file that `tinyboard run` wrote in a folder, and its content."""
    for file in sorted(path.glob("results_*.json")):
        with suppress(OSError, ValueError, AttributeError):
            if isinstance((content := json.loads(file.read_bytes())).get(KEY), dict):
                return file, content
    return None


def record_in(path: Path) -> dict[str, Any] | None:
    """Return what `tinyboard run` recorded in a folder of its own, and None for any other path."""
    return results[1][KEY] if (results := results_in(path)) else None


def note_in(row: Mapping[str, Any]) -> RunNote | None:
    note = row.get(KEY)
    if not (isinstance(note, Mapping) and type(note.get("seed")) is int and isinstance(note.get("prompts"), str)):
        return None
    metric = note.get("metric")
    return RunNote(note["seed"], one_line(note["prompts"]), metric if isinstance(metric, str) else None)
