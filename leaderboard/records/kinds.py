"""The two kinds of stored record, each one line of JSON and named by its content."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import orjson

from estimator import InputError, Run
from leaderboard.records import format1, format2, format3
from leaderboard.records.bulk import checked_in_bulk
from leaderboard.records.public import check_format, check_has_board, check_name, check_text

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
    format: int = format2.FORMAT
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
        check_has_board(run)
        name, label = check_name(model), check_text(run.label, "label")
        note = check_text(run.note, "note", format2.MAX_NOTE)
        answers = dict(sorted(run.benchmarks.items()))
        named = replace(run, model=name, label=None if label == name else label, note=note, benchmarks=answers)
        draft = cls("draft", _now(), account, named, attempt, check_text(author, "author"), replaces)
        content = _content(draft)
        stored = format2.checked(format3.record_schema(content["format"]), content, "The run")
        public = replace(stored.run(), read_as=run.read_as)
        sources = ((public_answers, answers[key].source) for key, public_answers in public.benchmarks.items())
        public = public.with_answers(*(unbound.bound_to(source) for unbound, source in sources if source))
        return replace(draft, id=format2.content_id(stored), run=public, format=stored.format)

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
        return cls(format1.content_id(["withdrawal", account, submission]), _now(), account, submission)

    @property
    def writer(self) -> str | None:
        return self.account


Record = Submission | Withdrawal


def _content(record: Record) -> dict[str, Any]:
    head = {"id": record.id, "created": timestamp(record.created), "account": record.writer}
    if isinstance(record, Withdrawal):
        return {"format": format1.FORMAT, "kind": "withdrawal", **head, "submission": record.submission}
    content = {"format": record.format, "kind": "submission", **head, "attempt": record.attempt}
    if record.format == format1.FORMAT:
        return content | format1.encode_run(record.run)
    return content | {"author": record.author, "replaces": record.replaces} | format3.encode_run(record.run)


def encode(record: Record) -> bytes:
    """Write a record as one line, in the format that it was made in."""
    return orjson.dumps(_content(record), option=orjson.OPT_APPEND_NEWLINE)


def _from_format_1(content: Any, where: str) -> Record:
    fields = format1.Fields(content, where)
    account = fields.word("account")
    try:
        created = datetime.fromisoformat(fields.text("created") or "").astimezone(UTC)
    except (ValueError, OverflowError):
        raise fields.refusal("created", "a time in ISO format") from None
    if fields.choice("kind", ("submission", "withdrawal")) == "withdrawal":
        return replace(Withdrawal.of(fields.word("submission") or "", account), created=created)
    run, attempt = format1.decode_run(content, where), fields.count("attempt", 10**6) or 0
    key = format1.content_id(["submission", account, attempt], run)
    return Submission(key, created, account, run, attempt, format=format1.FORMAT)


def _submission(key: str, stored: format2.StoredSubmission, run: Run) -> Submission:
    facts = stored.account, run, stored.attempt, stored.author, stored.replaces
    return Submission(key, stored.created, *facts, format=stored.format)


def _from_schema(content: Any, where: str) -> Submission:
    stored = format2.checked(format3.record_schema(content["format"]), content, where)
    return _submission(format2.content_id(stored), stored, stored.run())


def decode(line: bytes, where: str) -> Record:
    try:
        content = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{where}: broken JSON ({error.msg}). Restore it from the history or a backup.") from error
    is_format_1 = check_format(content, where) == format1.FORMAT
    if not is_format_1:
        if checked := checked_in_bulk(content):
            stored, run = checked
            return _submission(stored.id, stored, run)
        content = orjson.loads(line)  # the bulk check has used it up
    record = (_from_format_1 if is_format_1 else _from_schema)(content, where)
    if record.id != content.get("id"):
        raise InputError(f"{where}: the content no longer matches the id. Restore it from the history or a backup.")
    return record
