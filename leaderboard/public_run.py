"""The public part of a run as plain JSON: what a record holds, and what is sent to a hosted board.

Only the fields named here can leave the user's upload. Reading checks each, since it may come from anyone.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

from estimator.benchmarks import BENCHMARKS, ITEMS
from estimator.curves import Array
from estimator.errors import InputError
from estimator.runs import Answers, Details, Evidence, Run
from estimator.scores import check_scores, plain_scores

FORMAT = 1
MAX_NAME = 120
MAX_PARAMETERS = 10**15
_PATH = re.compile(r"[/~\\]|\.+[/\\]|[A-Za-z]:[/\\]")
_TOKEN = re.compile(r"\b(hf_[A-Za-z0-9]{30,}|sk-[\w-]{20,})")


def check_name(name: object) -> str:
    text = " ".join(name.split()) if isinstance(name, str) else ""
    if not text or len(text) > MAX_NAME or not text.isprintable():
        raise InputError(f"Give the model a name of 1 to {MAX_NAME} printable characters, such as OWNER/NAME.")
    if _PATH.match(text) or _TOKEN.search(text):
        raise InputError("The model's name looks like a path or a key, and would be public. Use, say, OWNER/NAME.")
    return text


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


def is_encoded_run(content: Any) -> bool:
    return isinstance(content, Mapping) and "format" in content and isinstance(content.get("benchmarks"), list)


def check_format(content: Any, where: str) -> None:
    version = content.get("format") if isinstance(content, Mapping) else None
    if type(version) is int and version > FORMAT:
        raise InputError(f"{where}: format {version} is newer than this version reads ({FORMAT}). Upgrade tinyboard.")
    if version != FORMAT:
        raise InputError(f"{where}: not a tinyboard record, since it has no `format` of {FORMAT}.")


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
        return None if value is None else check_scores(value, f"{self._where}, `{name}`")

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
    return Answers(
        benchmark=fields.choice("benchmark", tuple(BENCHMARKS)),
        scores=scores,
        evidence=fields.choice("evidence", get_args(Evidence)),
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
    check_format(content, where)
    fields = Fields(content, where)
    entries = content["benchmarks"] if is_encoded_run(content) else []
    found = [_decode_answers(entry, f"{where}, benchmark {number}") for number, entry in enumerate(entries, 1)]
    benchmarks = {answers.benchmark: answers for answers in found}
    if not found or len(benchmarks) < len(found):
        raise fields.refusal("benchmarks", "a list of one to six different benchmarks")
    details = Details(
        revision=fields.word("revision"),
        precision=fields.word("precision"),
        parameters=fields.count("parameters", MAX_PARAMETERS),
        harness_version=fields.word("harness_version"),
    )
    return Run(fields.text("model"), {key: benchmarks[key] for key in BENCHMARKS if key in benchmarks}, details)
