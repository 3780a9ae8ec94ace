"""Check a submission's content, and hash it into its id. An id is checked on reading, so its recipe can never change.

The schema is slow on each single score, and nearly all records share their settings. So it sees each combination of
settings once, and the scores are checked as arrays.
"""

import hashlib
import json
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from estimator import Run
from estimator.runs.stored import run_from
from leaderboard.records.schema import MAX_TASKS, Measured, SubmissionFacts

_VECTORS, _FIGURES = ("scores", "logged", "flexible"), ("full", "harness_score")


@lru_cache(1024)
def _check_settings(entry_with_placeholders: bytes) -> None:
    entry = orjson.loads(entry_with_placeholders)
    Measured.model_validate(entry | {name: [0] * entry[name] for name in _VECTORS if entry.get(name) is not None})


def _as_arrays(entry: dict[str, Any]) -> dict[str, Any]:
    """Check a task's settings, and turn its numbers into floats and arrays of floats. Return those."""
    numbers: dict[str, Any] = {}
    # Replace scores with placeholders, so that validation can be cached.
    for name in _VECTORS:
        if (scores := entry.get(name)) is not None:
            numbers[name], entry[name] = np.fromiter(scores, float, len(scores)), len(scores)
    for name in _FIGURES:
        if (figure := entry.get(name)) is not None:
            numbers[name], entry[name] = float(figure), 0
    lists_items = entry.get("diagnoses") or entry.get("odd_rows")  # then no other record has the same entry
    (_check_settings.__wrapped__ if lists_items else _check_settings)(orjson.dumps(entry))
    entry.update(numbers)
    return numbers


def checked_submission(content: dict[str, Any]) -> tuple[SubmissionFacts, Run, str]:
    """Return a submission's facts, its run and its true id. `content` is used up.

    Raises LookupError, TypeError or ValueError if it is damaged.
    """
    entries = content.pop("benchmarks")
    facts = SubmissionFacts.model_validate(content)
    numbers = np.concatenate([each for entry in entries for each in _as_arrays(entry).values()], axis=None)
    if len(numbers) and not (numbers.min() >= 0 and numbers.max() <= 1):  # some are unanswered, or no scores
        for entry in entries:
            Measured.model_validate(orjson.loads(orjson.dumps(entry, option=orjson.OPT_SERIALIZE_NUMPY)))
    content["benchmarks"] = entries
    run, with_deeper = run_from(content), {entry.benchmark for entry in facts.deeper}
    if not len(run.benchmarks) == len(entries) <= MAX_TASKS or len(with_deeper & run.benchmarks.keys()) < len(
        facts.deeper
    ):
        raise ValueError("each task may be once in `benchmarks`, and then once in `deeper`")
    if facts.format == 1:
        return facts, run, format_1_id(["submission", facts.account, facts.attempt], run)
    # The time is left out, so that a retry, or the same thing submitted twice, is the same record.
    del content["id"], content["created"]
    text = orjson.dumps(content, option=orjson.OPT_SORT_KEYS | orjson.OPT_SERIALIZE_NUMPY)
    return facts, run, hashlib.sha256(text).hexdigest()[:24]


def format_1_id(facts: list[Any], run: Run | None = None) -> str:
    vectors = []
    if run:
        details = run.details
        facts = [*facts, run.model, details.revision, details.precision, details.parameters, details.harness_version]
        for key, answers in sorted(run.benchmarks.items()):
            facts += [key, answers.evidence, answers.shots, answers.chat_template, answers.other_prompt, answers.full]
            facts += [answers.full_source, answers.harness_score, answers.zero_shot_items, answers.flexible is None]
            vectors += [answers.scores] if answers.flexible is None else [answers.scores, answers.flexible]
    scores = np.concatenate([[], *vectors])
    numbers = np.where(np.isnan(scores), -1.0, np.abs(scores)).astype("<f8")
    return hashlib.sha256(json.dumps(facts).encode() + numbers.tobytes()).hexdigest()[:24]
