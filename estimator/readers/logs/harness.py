"""Rows of `lm_eval --log_samples`, from release 0.4.0 on."""

import re
from collections.abc import Mapping
from typing import Any

from estimator.answers.samples import Exchange, Sample
from estimator.benchmarks.task import FLEXIBLE, STRICT
from estimator.readers.logs.values import first, number, whole_number

# tinyboard's own tasks renumber their rows, so each document carries its number in the full task.
FULL_ID = "tinyboard_doc_id"
# They also give a process without items a copy of one, whose document has this key.
PADDING = "tinyboard_padding"
# The document of a question from a user's file has this key.
QUESTION_NUMBER = "tinyboard_question"
_STRICT_ANSWER = re.compile(r"#### (-?[0-9.,]+)")
_ROW_KEYS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
_NO_ANSWER = "[invalid]"
# A named tuple's own constructor is written in Python, which is slow beside parsing a small row.
_new_tuple = tuple.__new__


def sample(line: int, row: Mapping[str, Any]) -> Sample:
    doc, doc_id, name = row.get("doc"), row.get("doc_id"), row.get("filter")
    if type(doc) is not dict:
        doc = None
    elif FULL_ID in doc:
        doc_id = doc[FULL_ID]
    if type(doc_id) is not int:
        doc_id = whole_number(doc_id)
    name = name if name != "none" and type(name) is str else None
    return _new_tuple(Sample, (line, doc_id, doc, name, row, exchange, None, likelihoods))


def has_score_lists(row: Mapping[str, Any]) -> bool:
    """Return whether a row has several replies, and a list of their scores under some metric."""
    count = len(_replies(row))
    return count > 1 and any(len(_listed(row.get(name))) == count for name in metrics_in(row))


def split_by_reply(row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return a row for each reply, with its own score from each such list."""
    replies = _replies(row)

    def own(value: Any, at: int) -> Any:
        return value[at] if isinstance(value, list) and len(value) == len(replies) else value

    extracted = next(iter(_listed(row.get("filtered_resps"))), None)
    return [
        {**row, **{name: own(row.get(name), at) for name in metrics_in(row)}}
        | {"resps": [[reply]], "filtered_resps": [own(extracted, at)]}
        for at, reply in enumerate(replies)
    ] or [row]


def _replies(row: Mapping[str, Any]) -> list[str]:
    """Return the generated replies to a row's first request. The harness's `repeats` makes several."""
    return [reply for reply in _listed(next(iter(_listed(row.get("resps"))), None)) if isinstance(reply, str)]


def _listed(value: Any) -> list[Any]:
    if type(value) is list:
        return value
    if type(value) is dict:
        return [*value.values()]
    return list(value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ())


def right_options(row: Mapping[str, Any], doc: Mapping[str, Any], count: int) -> tuple[tuple[int, ...], str | None]:
    """Return the true options, and which of TruthfulQA's metrics the number of options points to, if one."""
    labels = {
        metric: _listed(targets.get("labels"))
        for metric, field in (("mc2", "mc2_targets"), ("mc1", "mc1_targets"))
        if field in doc and isinstance(targets := doc[field], Mapping)
    }
    if labels:
        fitting = [metric for metric, option_labels in labels.items() if len(option_labels) == count]
        true = [at for at, label in enumerate(labels[fitting[0]]) if label == 1] if fitting else []
        return tuple(true), fitting[0] if len(fitting) == 1 else None
    is_blank = "option1" in doc  # the target is then the text after the blank, and the answer counts from 1
    right = whole_number(doc.get("answer") if is_blank else row.get("target"))
    return ((right - is_blank,) if right is not None and 0 <= right - is_blank < count else ()), None


def metrics_in(row: Mapping[str, Any]) -> list[str]:
    """Return the names of a row's metrics. Before 0.4.7 it does not list them: they are all its other keys."""
    listed = row.get("metrics")
    names = listed if isinstance(listed, list) else [key for key in row if key not in _ROW_KEYS]
    return [name for name in names if isinstance(name, str) and not name.endswith("_hash")]


def likelihoods(row: Mapping[str, Any]) -> tuple[float, ...]:
    """Return the options' log-likelihoods where the row has them in the usual form, and otherwise none."""
    try:
        options = row["resps"]
        return tuple([float(option[0][0]) for option in options]) if type(options[1][0]) is list else ()
    except (LookupError, TypeError, ValueError, OverflowError):
        return ()


def exchange(row: Mapping[str, Any]) -> Exchange:
    requests = [pair for request in _listed(row.get("arguments")) if len(pair := _listed(request)) >= 2]
    prompts = tuple(text for pair in requests if isinstance(text := first(pair[0]), str))
    is_chat = bool(prompts) and prompts[0].startswith('[{"role"')
    doc = row["doc"] if isinstance(row.get("doc"), Mapping) else {}
    responses = _listed(row.get("resps") or row.get("filtered_resps"))
    pairs = [
        _listed(entry[0] if isinstance(entry[0], list | tuple) else entry) for entry in map(_listed, responses) if entry
    ]
    values = [number(pair[0]) if pair[0] is not None else float("nan") for pair in pairs if len(pair) == 2]
    # A lone log-likelihood, as in LAMBADA, is told from two generated replies by the flag that follows it.
    is_likelihood = len(values) > 1 or (values and str(pairs[0][-1]) in ("True", "False"))
    if is_likelihood and len(values) == len(responses) and None not in values:
        right, variant = right_options(row, doc, len(values))
        endings = tuple(pair[1] for pair in requests if isinstance(pair[1], str))
        return Exchange(
            prompts,
            endings,
            tuple(value for value in values if value is not None),
            right,
            is_chat=is_chat,
            variant=variant,
        )

    reply, extracted = first(row.get("resps")), first(row.get("filtered_resps"))
    generation = requests[0][1] if requests and isinstance(requests[0][1], Mapping) else {}
    if reply is None and (generation or "finish_reason" in row) and "resps" in row:
        reply = ""  # a server answered with null
    if not isinstance(reply, str):
        variant = right_options(row, doc, len(_listed(row.get("filtered_resps")) or requests))[1]
        return Exchange(prompts, generation=generation, is_chat=is_chat, variant=variant)
    # Before 0.4.7 rows name no filter, but what was extracted shows it.
    strict = match[1] if (match := _STRICT_ANSWER.search(reply)) else _NO_ANSWER
    return Exchange(
        prompts,
        reply=reply,
        extracted=extracted if isinstance(extracted, str) and extracted != _NO_ANSWER else None,
        target=row["target"] if isinstance(row.get("target"), str) else None,
        generation=generation,
        is_chat=is_chat,
        variant=(STRICT if extracted == strict else FLEXIBLE) if isinstance(extracted, str) else None,
        is_filtered=isinstance(extracted, str) and extracted != reply and bool(reply),
        has_other_replies=any(other != reply for other in _replies(row)),
        finish_reason=reason if isinstance(reason := row.get("finish_reason"), str) else None,
        own_score=number(row.get(next(iter(metrics_in(row)), ""))) if QUESTION_NUMBER in doc else None,
    )
