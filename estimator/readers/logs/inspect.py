"""Logs of Inspect AI, as `.eval` or `.json`, read a sample at a time."""

import json
import math
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import orjson

from estimator.answers.samples import Exchange, Sample
from estimator.errors import InputError
from estimator.readers.files import limits
from estimator.readers.files.jsonstream import JsonStream
from estimator.readers.files.limits import Budget, past_limit
from estimator.readers.files.sources import Source
from estimator.readers.files.streams import after_asides
from estimator.readers.logs.values import as_mapping, as_mappings, number

Entries = Iterator[tuple[str, Any]]
"""The log's fields with their values. Those of `samples` and `reductions` come one by one."""

_ZSTANDARD = 93
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_HEADER_KEYS = (rb'"eval"\s*+:\s*+\{', rb'"task_id"\s*+:', rb'"model_generate_config"\s*+:|"task_attribs"\s*+:')


def is_json_log(head: bytes) -> bool:
    return after_asides(head).startswith(b"{") and all(re.search(key, head) for key in _HEADER_KEYS)


def _archive(file: IO[bytes]) -> Any:
    archive = zipfile.ZipFile(file)
    if sys.version_info < (3, 14) and any(entry.compress_type == _ZSTANDARD for entry in archive.infolist()):
        from backports.zstd import zipfile as with_zstandard

        return with_zstandard.ZipFile(file)
    return archive


def _in_archive(file: IO[bytes], where: str) -> Entries:
    archive = _archive(file)

    def member(name: str) -> Any:
        if archive.getinfo(name).file_size > limits.MAX_EXPORT_BYTES:
            raise past_limit(where, f"a sample is past the limit of {limits.MAX_EXPORT_BYTES >> 20} MB")
        try:
            content = archive.read(name)
            if sum(map(content.count, b"[{")) > limits.MAX_LINES:  # each takes far more memory than its size
                raise ValueError(f"{name} is past the limit of {limits.MAX_LINES:,} lists and objects")
            # NaN marks a sample without a score, and only Python's own parser takes it.
            return json.loads(content) if b"NaN" in content or b"Infinity" in content else orjson.loads(content)
        except Exception as error:  # each kind of compression has its own errors
            raise InputError(f"{where}: cannot read the Inspect log ({error}). Copy or write it again.") from error

    members = dict.fromkeys(archive.namelist())  # a sample that was run again is there twice, and the later counts
    yield from as_mapping(member("header.json" if "header.json" in members else "_journal/start.json")).items()
    yield from (("samples", member(name)) for name in members if re.fullmatch(r"samples/.*\.json", name, re.DOTALL))
    yield "reductions", None
    if "reductions.json" in members and isinstance(reductions := member("reductions.json"), list):
        yield from (("reductions", each) for each in reductions)


def _in_json(values: JsonStream) -> Entries:
    key = ""
    for _, value in values.members():
        if isinstance(value, str) and key != "status":
            key = value
            if key == "reductions":
                yield key, None
        else:
            yield key, value
            key = "" if key == "status" else key
    if values.cut_at:
        yield from {"status": "cut off", "results": None}.items()  # those are of more samples


def entries_in(source: Source, budget: Budget) -> Entries:
    """Yield the log's fields. A `reductions` of None comes before the others, so that a reader can stop there."""
    where = str(source.origin)
    if source.kind == "inspect" and source.file:
        return _in_archive(source.file, where)
    return _in_json(JsonStream(source.stream, where, budget))


def _as_number(value: Any) -> Any:
    """Convert a score as Inspect's `value_to_float` does. A text that it does not know stays, and is no score."""
    if not isinstance(value, str):
        return number(value) if isinstance(value, bool | int | float) else value
    return next(
        (each for each in (_GRADES.get(value), _WORDS.get(value.lower()), number(value)) if each is not None), value
    )


def scores_in(scorer: str, score: Any) -> dict[str, Any]:
    """Return a scorer's value by metric. One that gives several has them as `SCORER.KEY`."""
    value = as_mapping(score).get("value")
    if isinstance(value, float) and math.isnan(value):
        return {}
    values = {f"{scorer}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {scorer: value}
    return {name: _as_number(each) for name, each in values.items()}


def _text(content: Any) -> str:
    """Return a message's text, without its reasoning or images."""
    if isinstance(content, str):
        return content
    return "\n".join(text for part in as_mappings(content) if isinstance(text := part.get("text"), str))


def _choice(row: Mapping[str, Any]) -> Mapping[str, Any]:
    return next(iter(as_mappings(as_mapping(row.get("output")).get("choices"))), {})


def may_vary(row: Mapping[str, Any]) -> bool:
    """Return whether a sample may score otherwise even at temperature 0: its model reasons, or another grades it."""
    calls = sum(event.get("event") == "model" for event in as_mappings(row.get("events")))
    replies = sum(message.get("role") == "assistant" for message in as_mappings(row.get("messages")))
    usage = as_mapping(as_mapping(row.get("output")).get("usage"))
    parts = as_mappings(as_mapping(_choice(row).get("message")).get("content"))
    return calls > replies or bool(usage.get("reasoning_tokens")) or any("reasoning" in part for part in parts)


def sample(line: int, doc_id: int, row: Mapping[str, Any]) -> Sample:
    given, choice, scorers = row.get("input"), _choice(row), as_mapping(row.get("scores"))
    turns = [_text(turn.get("content")) for turn in as_mappings(given) if turn.get("role") == "user"]
    question = given if isinstance(given, str) else "\n".join(turns)
    metrics = {name: value for scorer, score in scorers.items() for name, value in scores_in(scorer, score).items()}
    reply, reason = _text(as_mapping(choice.get("message")).get("content")), choice.get("stop_reason")
    answer = as_mapping(next(iter(scorers.values()), None)).get("answer")
    target = next(iter(target), None) if isinstance(target := row.get("target"), list) else target
    exchange = Exchange((question,))
    is_cancelled = "CancelledError" in str(as_mapping(row.get("error")).get("message"))
    if row.get("error") and not (metrics or is_cancelled):
        exchange = Exchange((question,), reply="", finish_reason="error")
    elif choice and not (row.get("limit") or row.get("error") or reason == "tool_calls"):  # those end on no reply
        exchange = Exchange(
            (question,),
            reply=reply,
            extracted=answer if isinstance(answer, str) else None,
            target=target if isinstance(target, str) else None,
            generation={"seed": row.get("epoch")},  # each epoch is a request of its own
            finish_reason=reason if isinstance(reason, str) and reason != "unknown" else None,
            is_filtered=isinstance(answer, str) and answer.lower() != reply.strip().lower(),
        )
    return Sample(line, doc_id, {"question": question} if question else None, None, metrics, lambda _: exchange)
