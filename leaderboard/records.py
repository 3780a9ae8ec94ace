"""The two kinds of stored record, each one line of JSON and named by its content.

A record's id is checked when it is read. So whatever goes into an id of format 1 can never change.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import orjson

from estimator.errors import InputError
from estimator.runs import Run
from leaderboard.public_run import FORMAT, Fields, check_format, check_name, decode_run, encode_run


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _content_id(facts: list[Any], run: Run | None = None) -> str:
    """The time is left out, so that a retry, or the same thing submitted twice, is the same record."""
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


@dataclass(frozen=True, eq=False)
class Submission:
    id: str
    created: datetime
    account: str | None
    run: Run
    attempt: int = 0
    """How often the same account withdrew the same run before."""

    @classmethod
    def of(cls, run: Run, model: str | None, account: str | None = None, attempt: int = 0) -> "Submission":
        """Keep the public part of `run`, exactly as it will be read back."""
        public = decode_run(encode_run(replace(run, model=check_name(model))), "The run")
        return cls(_content_id(["submission", account, attempt], public), _now(), account, public, attempt)

    @property
    def model(self) -> str:
        return self.run.model or ""


@dataclass(frozen=True)
class Withdrawal:
    id: str
    created: datetime
    account: str | None
    submission: str

    @classmethod
    def of(cls, submission: str, account: str | None = None) -> "Withdrawal":
        return cls(_content_id(["withdrawal", account, submission]), _now(), account, submission)


Record = Submission | Withdrawal


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def encode(record: Record) -> bytes:
    kind = "submission" if isinstance(record, Submission) else "withdrawal"
    content: dict[str, Any] = {"format": FORMAT, "kind": kind, "id": record.id}
    content |= {"created": timestamp(record.created), "account": record.account}
    if isinstance(record, Submission):
        content |= {"attempt": record.attempt, **encode_run(record.run)}
    else:
        content["submission"] = record.submission
    return orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE)


def decode(line: bytes, where: str) -> Record:
    try:
        content = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{where}: broken JSON ({error.msg}). Restore it from the history or a backup.") from error
    check_format(content, where)
    fields = Fields(content, where)
    account = fields.word("account")
    try:
        created = datetime.fromisoformat(fields.text("created") or "").astimezone(UTC)
    except (ValueError, OverflowError):
        raise fields.refusal("created", "a time in ISO format") from None
    record: Record
    if fields.choice("kind", ("submission", "withdrawal")) == "submission":
        run, attempt = decode_run(content, where), fields.count("attempt", 10**6) or 0
        record = Submission(_content_id(["submission", account, attempt], run), created, account, run, attempt)
    else:
        record = replace(Withdrawal.of(fields.word("submission") or "", account), created=created)
    if record.id != content.get("id"):
        raise InputError(f"{where}: the content no longer matches the id. Restore it from the history or a backup.")
    return record
