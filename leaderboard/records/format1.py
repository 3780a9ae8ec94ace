"""Format 1, frozen. It has its own constants, so that no change to a benchmark can alter how a record reads.

A record's id is checked when it is read, so what goes into one can never change.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from estimator.benchmarks.scores import plain_scores
from estimator.errors import InputError
from estimator.parameters.curves import Array
from estimator.runs import Answers, Details, Run

FORMAT = 1
ITEMS = 100
MAX_MISSING = 10
ROUNDING = 1e-4
MAX_NAME = 120
MAX_PARAMETERS = 10**15
EVIDENCE = ("logs", "logs-without-text", "vector")
# Each benchmark's digest, the metric kept from the log of its tiny task, and that from the log of its full task.
BENCHMARKS = {
    "arc": ("821817477f487a19", "acc_norm", "acc_norm"),
    "gsm8k": ("7453fa05e07ab6ac", "exact_match", "exact_match"),
    "hellaswag": ("41f44a41fa0b596d", "acc_norm", "acc_norm"),
    "mmlu": ("5356044eb0a40cbc", "acc", "acc"),
    "truthfulqa": ("6b7b7f2fe2d1cc1b", "acc", "acc"),
    "winogrande": ("a2fb2f262ecf35e4", "acc_norm", "acc"),
}


def content_id(facts: list[Any], run: Run | None = None) -> str:
    """Hash a record's content into its id.

    The time is left out, so that a retry, or the same thing submitted twice, is the same record.
    """
    vectors = []
    if run:
        details = run.details
        facts = [*facts, run.model, details.revision, details.precision, details.parameters, details.harness_version]
        for key, answers in run.benchmarks.items():
            facts += [key, answers.evidence, answers.shots, answers.chat_template, answers.other_prompt, answers.full]
            facts += [answers.full_source, answers.harness_score, answers.zero_shot_items, answers.flexible is None]
            vectors += [answers.scores] if answers.flexible is None else [answers.scores, answers.flexible]
    scores = np.concatenate([[], *vectors])
    numbers = np.where(np.isnan(scores), -1.0, np.abs(scores)).astype("<f8")
    return hashlib.sha256(json.dumps(facts).encode() + numbers.tobytes()).hexdigest()[:24]


def _short_scores(scores: Array) -> list[float | None]:
    return [int(score) if score in (0, 1) else score for score in plain_scores(scores)]


def _encode_answers(answers: Answers) -> dict[str, Any]:
    return {
        "benchmark": answers.benchmark,
        "evidence": answers.evidence,
        "shots": answers.shots,
        "chat_template": answers.chat_template,
        "other_prompt": answers.other_prompt,
        "full": answers.full,
        "full_source": answers.full_source,
        "harness_score": answers.harness_score,
        "scores": _short_scores(answers.scores),
        "flexible": None if answers.flexible is None else _short_scores(answers.flexible),
        "zero_shot_items": None if answers.zero_shot_items is None else list(answers.zero_shot_items),
    }


def encode_run(run: Run) -> dict[str, Any]:
    benchmarks = [_encode_answers(run.benchmarks[key]) for key in BENCHMARKS if key in run.benchmarks]
    return {"format": FORMAT, "model": run.model, **asdict(run.details), "benchmarks": benchmarks}


class Fields:
    """Typed access to a JSON object. A field that is null or absent reads as None."""

    def __init__(self, content: Any, where: str) -> None:
        if not isinstance(content, Mapping):
            raise InputError(f"{where}: expected a JSON object. docs/hosting.md describes the format.")
        self._content, self._where = content, where

    def refusal(self, name: str, wanted: str) -> InputError:
        return InputError(f"{self._where}: `{name}` must be {wanted}. docs/hosting.md describes the format.")

    def text(self, name: str) -> str | None:
        value = self._content.get(name)
        if value is not None and not (isinstance(value, str) and len(value) <= MAX_NAME):
            raise self.refusal(name, f"text of at most {MAX_NAME} characters")
        return value

    def word(self, name: str) -> str | None:
        value = self.text(name)
        if value is not None and not re.fullmatch(r"\w[\w.+/-]*", value, re.ASCII):
            raise self.refusal(name, "one word")
        return value

    def choice(self, name: str, choices: tuple[Any, ...]) -> Any:
        value = self._content.get(name)
        if value not in choices:
            raise self.refusal(name, f"one of {', '.join(map(str, choices))}")
        return choices[choices.index(value)]

    def count(self, name: str, most: int) -> int | None:
        value = self._content.get(name)
        if value is not None and not (type(value) is int and 0 <= value <= most):
            raise self.refusal(name, f"a whole number from 0 to {most:,}")
        return value

    def fraction(self, name: str) -> float | None:
        value = self._content.get(name)
        if value is not None and not (type(value) in (int, float) and 0 <= value <= 1):
            raise self.refusal(name, "a fraction from 0 to 1")
        return None if value is None else float(value)

    def scores(self, name: str) -> Array | None:
        value = self._content.get(name)
        if value is None:
            return None
        wanted = f"a list of {ITEMS} scores from 0 to 1, at most {MAX_MISSING} of them null"
        try:
            scores = np.array(value, dtype=float).reshape(ITEMS)
        except (TypeError, ValueError, OverflowError):
            raise self.refusal(name, wanted) from None
        if (np.abs(scores - 0.5) > 0.5 + ROUNDING).any() or np.isnan(scores).sum() > MAX_MISSING:
            raise self.refusal(name, wanted)
        return scores.clip(0.0, 1.0)

    def positions(self, name: str) -> tuple[int, ...] | None:
        value = self._content.get(name)
        if value is not None and not (type(value) is list and all(type(at) is int and 0 <= at < ITEMS for at in value)):
            raise self.refusal(name, f"a list of positions from 0 to {ITEMS - 1}")
        return None if value is None else tuple(sorted(set(value)))


def _decode_answers(content: Any, where: str) -> Answers:
    fields = Fields(content, where)
    scores, full = fields.scores("scores"), fields.fraction("full")
    if scores is None:
        raise fields.refusal("scores", f"a list of {ITEMS} scores")
    key, evidence = fields.choice("benchmark", tuple(BENCHMARKS)), fields.choice("evidence", EVIDENCE)
    digest, tiny_metric, full_metric = BENCHMARKS[key]
    return Answers(
        benchmark=key,
        digest=digest,
        metric=None if evidence == "vector" else full_metric if content.get("full_source") == "logs" else tiny_metric,
        scores=scores,
        evidence=evidence,
        full=full,
        full_source=fields.choice("full_source", (None,) if full is None else ("logs", "typed")),
        flexible=fields.scores("flexible"),
        shots=fields.count("shots", 10_000),
        chat_template=fields.choice("chat_template", (None, False, True)),
        other_prompt=bool(fields.choice("other_prompt", (None, False, True))),
        harness_score=fields.fraction("harness_score"),
        zero_shot_items=fields.positions("zero_shot_items"),
    )


def decode_run(content: Any, where: str) -> Run:
    fields = Fields(content, where)
    entries = content["benchmarks"] if isinstance(content.get("benchmarks"), list) else []
    decoded = [_decode_answers(entry, f"{where}, benchmark {number}") for number, entry in enumerate(entries, 1)]
    benchmarks = {answers.benchmark: answers for answers in decoded}
    if not decoded or len(benchmarks) < len(decoded):
        raise fields.refusal("benchmarks", "a list of one to six different benchmarks")
    details = Details(
        revision=fields.word("revision"),
        precision=fields.word("precision"),
        parameters=fields.count("parameters", MAX_PARAMETERS),
        harness_version=fields.word("harness_version"),
    )
    return Run(fields.text("model"), {key: benchmarks[key] for key in BENCHMARKS if key in benchmarks}, details)
