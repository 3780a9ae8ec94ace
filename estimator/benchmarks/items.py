"""Recognise a benchmark's items by their text, without holding the text."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Doc = Mapping[str, Any]
QUESTION_FIELDS = ("question", "ctx", "sentence", "prompt")
_HASHER, _LOWER_CASE = hashlib.blake2b(digest_size=8), bytes(range(256)).lower()


@dataclass(frozen=True)
class Item:
    position: int
    question: str | None
    """Fingerprint of the question. Without one, the item is found by its task and `full_id`."""
    choices: str | None
    """Fingerprint of the choices, where a full test set can repeat a question."""
    full_id: int | None
    """The item's `doc_id` in a log of the full task."""
    topic: str | None
    """A subject or a source."""
    id: str = ""
    """The item's column in the matrix that it was chosen from."""
    task: str = ""
    """The full task that asks it."""
    gist: str | None = None
    """Fingerprint of the item as a prompt shows it, for logs that have only prompts."""
    key: str | None = None
    """Fingerprint of the dataset's own name for the item, which stays when its question is reworded."""


def item_id(task: str, doc_id: int) -> str:
    return f"{task}:{doc_id}"


def fingerprint(text: str) -> str:
    """Hash text so that case, white space and Unicode form make no difference."""
    if not text.isascii():
        text = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    hasher = _HASHER.copy()  # quicker than a new one, and this runs for every row of a log
    hasher.update(text.encode("utf-8", "replace").translate(_LOWER_CASE, b" \t\n\r\f\v"))
    return hasher.hexdigest()


def text_of(doc: Doc, fields: Sequence[str]) -> str | None:
    """Return the text of these fields, a line each, or None if any has no text."""
    text = doc.get(fields[0])
    if not isinstance(text, str):
        return None
    if len(fields) == 1:
        return text
    rest = text_of(doc, fields[1:])
    return None if rest is None else f"{text}\n{rest}"


def key_of_doc(doc: Doc, field: str | None) -> str | None:
    """Return the fingerprint of the field that names a document, if it has that field."""
    key = doc.get(field or "")
    return fingerprint(str(key)) if isinstance(key, str | int) else None


def question_of(doc: Doc) -> str | None:
    for field in QUESTION_FIELDS:
        if isinstance(text := doc.get(field), str) and text:
            return text
    return None


def options_of(doc: Doc) -> list[str] | None:
    """Return the answer options. HellaSwag's `choices` are derived by the harness, so `endings` come first."""
    choices = doc.get("endings") or doc.get("choices") or doc.get("options")
    if isinstance(choices, dict):
        choices = choices.get("text")
    if "option1" in doc:
        choices = [doc["option1"], doc.get("option2")]
    return list(map(str, choices)) if isinstance(choices, list) else None


def choices_of(doc: Doc) -> str | None:
    options = options_of(doc)
    return None if options is None else fingerprint("|".join(options))


def gist(texts: Iterable[str]) -> str:
    """Hash the letters and digits alone, since prompts drop tags such as [header] and change punctuation."""
    return fingerprint(re.sub(r"\[[^\[\]]{0,200}\]|[\W_]", "", "".join(texts)))


def gist_of(doc: Doc) -> str:
    """Hash the question with its options, or with the first option where that completes the question."""
    question, options = question_of(doc) or "", options_of(doc) or []
    if "option1" in doc:
        return gist([question.replace("_", options[0])])
    return gist([question, *(options[:1] if "endings" in doc else options)])
