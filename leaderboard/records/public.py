"""The public part of a run as plain JSON: what a record holds, and what is sent to a hosted board."""

import re
from collections.abc import Mapping
from typing import Any

from estimator import InputError, Run
from leaderboard.records import format1, format2, format3
from leaderboard.records.format3 import FORMAT as FORMAT
from leaderboard.records.format3 import encode_run as encode_run

MAX_NAME = 120
_PATH = re.compile(r"[/~\\]|\.+[/\\]|[A-Za-z]:[/\\]")
_TOKEN = re.compile(r"\b(hf_[A-Za-z0-9]{30,}|sk-[\w-]{20,})")


def check_name(name: object) -> str:
    text = " ".join(name.split()) if isinstance(name, str) else ""
    if not text or len(text) > MAX_NAME or not text.isprintable():
        raise InputError(f"Give the model a name of 1 to {MAX_NAME} printable characters, such as OWNER/NAME.")
    if _PATH.match(text) or _TOKEN.search(text):
        raise InputError("The model's name looks like a path or a key, and would be public. Use, say, OWNER/NAME.")
    return text


def check_text(value: object, what: str, most: int = MAX_NAME) -> str | None:
    """Check a label, a note or an author. Return None for an empty one."""
    text = " ".join(value.split()) if isinstance(value, str) else value
    if text is None or text == "":
        return None
    if not isinstance(text, str) or len(text) > most or not text.isprintable():
        raise InputError(f"The {what} must be text of at most {most} printable characters. Shorten it.")
    if _TOKEN.search(text):
        raise InputError(f"The {what} seems to hold a key, and would be public. Take the key out.")
    return text


def check_has_board(run: Run) -> None:
    if titles := [answers.definition.title for answers in run.benchmarks.values() if not len(answers.scores)]:
        raise InputError(
            f"{', '.join(titles)}: a task without tiny items has no board, so this run cannot be submitted. Share a "
            "report, or make a benchmark of the task with `tinyboard shrink`."
        )


def is_encoded_run(content: Any) -> bool:
    return isinstance(content, Mapping) and "format" in content and isinstance(content.get("benchmarks"), list)


def check_format(content: Any, where: str) -> int:
    version = content.get("format") if isinstance(content, Mapping) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{where}: not a tinyboard record, since it has no `format` from 1 to {FORMAT}.")
    if version > FORMAT:
        raise InputError(f"{where}: format {version} is newer than this version reads ({FORMAT}). Upgrade tinyboard.")
    return version


def decode_run(content: Any, where: str) -> Run:
    if (version := check_format(content, where)) == format1.FORMAT:
        return format1.decode_run(content, where)
    schema = format3.run_schema(version)
    return format2.checked(schema, {name: content[name] for name in content.keys() & schema.model_fields}, where).run()
