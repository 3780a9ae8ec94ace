"""Recognise the 600 items by their text, without holding the text."""

import hashlib
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from estimator.benchmarks import BENCHMARKS
from estimator.resources import DATA

Doc = Mapping[str, Any]


@dataclass(frozen=True)
class Item:
    position: int
    question: str
    """Fingerprint of the question."""
    choices: str | None
    """Fingerprint of the choices, where a full test set can repeat a question."""
    full_id: int | None
    """The item's `doc_id` in a log of the full task."""
    topic: str | None
    """MMLU's subject, or HellaSwag's source."""


def fingerprint(text: str) -> str:
    """Hash text so that case, white space and Unicode form make no difference."""
    if not text.isascii():
        text = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    bare = text.encode("utf-8", "replace").lower().translate(None, b" \t\n\r\f\v")
    return hashlib.blake2b(bare, digest_size=8).hexdigest()


def question_of(doc: Doc) -> str | None:
    text = doc.get("question") or doc.get("ctx") or doc.get("sentence")
    return text if isinstance(text, str) else None


def choices_of(doc: Doc) -> str | None:
    """Fingerprint of an item's choices. HellaSwag's `choices` are derived by the harness, so `endings` come first."""
    choices = doc.get("endings") or doc.get("choices")
    if isinstance(choices, dict):
        choices = choices.get("text")
    if "option1" in doc:
        choices = [doc["option1"], doc.get("option2")]
    return fingerprint("|".join(map(str, choices))) if isinstance(choices, list) else None


@cache
def items(benchmark: str) -> tuple[Item, ...]:
    """A benchmark's 100 items in canonical order."""
    rows = json.loads((DATA / "items.json").read_bytes())[benchmark]
    return tuple(Item(position, **row) for position, row in enumerate(rows))


@cache
def _by_question() -> dict[str, list[tuple[str, Item]]]:
    index: dict[str, list[tuple[str, Item]]] = {}
    for benchmark in BENCHMARKS:
        for item in items(benchmark):
            index.setdefault(item.question, []).append((benchmark, item))
    return index


def identify(doc: Doc, question: str) -> tuple[str, tuple[int, ...]] | None:
    """The benchmark and the positions of a document: two for a repeated item, None for any other question."""
    candidates = _by_question().get(fingerprint(question))
    if candidates is None:
        return None
    choices, subject = choices_of(doc), doc.get("subject")
    matches = [
        (benchmark, item.position)
        for benchmark, item in candidates
        if (choices is None or item.choices in (None, choices)) and (not subject or item.topic in (None, subject))
    ]
    return (matches[0][0], tuple(position for _, position in matches)) if matches else None
