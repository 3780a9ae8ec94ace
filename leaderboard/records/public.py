"""The public part of a run as plain JSON: what a record holds, and what is sent to a hosted board."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from estimator import Answers, InputError, Run
from estimator.runs.concealing import with_concealed_ids
from estimator.runs.stored import run_to_dict
from leaderboard.records.schema import FORMAT, PublicRun, checked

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


def public_answers(run: Run) -> dict[str, Answers]:
    """Return a run's answers by task, without any id that may be the user's own text."""
    return {key: with_concealed_ids(answers) for key, answers in run.benchmarks.items()}


def encode_run(run: Run) -> dict[str, Any]:
    return {"format": FORMAT, **run_to_dict(replace(run, benchmarks=public_answers(run)))}


def is_encoded_run(content: Any) -> bool:
    return isinstance(content, Mapping) and "format" in content and isinstance(content.get("benchmarks"), list)


def check_format(content: Any, where: str) -> int:
    version = content.get("format") if isinstance(content, Mapping) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{where}: not a tinyboard record, since it has no `format` from 1 to {FORMAT}.")
    if version > FORMAT:
        raise InputError(f"{where}: format {version} is newer than this version reads ({FORMAT}). Upgrade tinyboard.")
    return version


def check_encoded_run(content: Any, where: str) -> None:
    """Refuse what `encode_run` could not have written, naming the field. Fields that are no run's are let through."""
    check_format(content, where)
    checked(PublicRun, {name: content[name] for name in content.keys() & PublicRun.model_fields}, where)
