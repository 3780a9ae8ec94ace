"""The two kinds of stored record, each one line of JSON and named by its content."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import orjson

from estimator import InputError, Run
from leaderboard.records.checking import checked_submission, format_1_id
from leaderboard.records.public import check_format, check_name, check_text, encode_run, public_answers
from leaderboard.records.schema import MAX_NOTE, StoredSubmission, StoredWithdrawal, checked

# Stands for whoever holds the store's folder or token, and so needs no account. No account can have this name.
OPERATOR = "the board's operator"


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def same_account(one: str | None, other: str | None) -> bool:
    return (one or "").lower() == (other or "").lower()


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True, eq=False)
class Submission:
    id: str
    created: datetime
    account: str | None
    """Whose row it is."""
    run: Run
    attempt: int = 0
    """How often the same account withdrew the same run before."""
    author: str | None = None
    """Typed in on a board without sign-in, so nobody checked it."""
    replaces: str | None = None
    line: bytes = field(default=b"", repr=False)
    """The record as it is stored, in the format that it was made in."""
    amended_by: str | None = None
    """Who wrote this version, if not the row's owner: an account, or OPERATOR."""

    @classmethod
    def of(
        cls,
        run: Run,
        model: str | None,
        account: str | None = None,
        attempt: int = 0,
        *,
        author: str | None = None,
        replaces: str | None = None,
    ) -> "Submission":
        """Keep the public part of `run`, exactly as it will be read back."""
        name, label = check_name(model), check_text(run.label, "label")
        note = check_text(run.note, "note", MAX_NOTE)
        answers = dict(sorted(public_answers(run).items()))
        named = replace(run, model=name, label=None if label == name else label, note=note, benchmarks=answers)
        head = {
            "kind": "submission",
            "id": "draft",
            "created": timestamp(_now()),
            "account": account,
            "attempt": attempt,
        }
        public = encode_run(named)
        content = {
            "format": public["format"],
            **head,
            "author": check_text(author, "author"),
            "replaces": replaces,
            **public,
        }
        draft = _submission(orjson.dumps(content), "The run")
        bound = (draft.run.benchmarks[key].bound_to(each.source) for key, each in answers.items() if each.source)
        kept = replace(draft.run.with_answers(*bound), read_as=run.read_as)
        return replace(draft, run=kept, line=orjson.dumps(content | {"id": draft.id}))

    @property
    def model(self) -> str:
        return self.run.model or ""

    @property
    def writer(self) -> str | None:
        """The account that the record is stored under."""
        return None if self.amended_by == OPERATOR else self.amended_by or self.account

    def owned_by(self, owner: str | None) -> "Submission":
        """Return this version as part of `owner`'s row. A stored amendment names only the account that wrote it."""
        if same_account(owner, self.account):
            return self
        return replace(self, account=owner, amended_by=self.writer or OPERATOR)


@dataclass(frozen=True)
class Withdrawal:
    """It has not changed since format 1, and is still written so."""

    id: str
    created: datetime
    account: str | None
    submission: str

    @classmethod
    def of(cls, submission: str, account: str | None = None) -> "Withdrawal":
        return cls(format_1_id(["withdrawal", account, submission]), _now(), account, submission)

    @property
    def writer(self) -> str | None:
        return self.account


Record = Submission | Withdrawal


def encode(record: Record) -> bytes:
    """Write a record as one line."""
    head = {"id": record.id, "created": timestamp(record.created), "account": record.writer}
    if isinstance(record, Withdrawal):
        content = {"format": 1, "kind": "withdrawal", **head, "submission": record.submission}
    else:
        content = orjson.loads(record.line) | head
    return orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE)


def _submission(line: bytes, where: str, content: Any = None) -> Submission:
    """Return the submission in a line, under its true id. `content` is the line's, if it has been parsed."""
    try:
        facts, run, key = checked_submission(content or orjson.loads(line))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        checked(StoredSubmission, orjson.loads(line), where)  # its message names the field
        raise InputError(f"{where}: damaged ({error}). docs/reference/records.md describes the format.") from None
    return Submission(key, facts.created, facts.account, run, facts.attempt, facts.author, facts.replaces, line)


def decode(line: bytes, where: str) -> Record:
    try:
        content = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{where}: broken JSON ({error.msg}). Restore it from the history or a backup.") from error
    check_format(content, where)
    stated_id = content.get("id")
    record: Record
    if content.get("kind") == "withdrawal":
        facts = checked(StoredWithdrawal, content, where)
        record = replace(Withdrawal.of(facts.submission, facts.account), created=facts.created)
    else:
        record = _submission(line, where, content)
    if record.id != stated_id:
        raise InputError(f"{where}: the content no longer matches the id. Restore it from the history or a backup.")
    return record
