"""Work out the records that a submission or an amendment adds, given the board's contents. Nothing here writes."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

from leaderboard.common.errors import RefusedError
from leaderboard.records import Submission
from leaderboard.records.drafts import label_without_name
from leaderboard.records.duplicates import is_same_run, more_answers
from leaderboard.records.facts import Facts, changes, facts_of, in_words, is_typed, run_of, value_in_words
from leaderboard.records.kinds import same_account
from leaderboard.stores import Contents

# Under another of these, the same scores are another run, or another person's.
_TELLING_APART = ("label", "author")


@dataclass(frozen=True)
class Receipt:
    submission: Submission
    is_new: bool
    """Whether the request stored what it is for: submitting a new row, or amending a new version."""
    amended: tuple[str, ...] = ()
    """The facts that changed in a row that was there already."""

    @property
    def is_stored(self) -> bool:
        return self.is_new or bool(self.amended)

    def to_dict(self) -> dict[str, Any]:
        stored = self.submission
        facts = {"id": stored.id, "model": stored.model, "label": stored.run.label, "account": stored.account}
        return facts | {"new": self.is_new, "amended": list(self.amended)}


@dataclass(frozen=True)
class Seen:
    """The facts that a user's form held when it last showed or saved a version of a row."""

    version: str
    facts: Facts


class EditConflictError(RefusedError):
    """Someone else changed a fact that this amendment changes too."""

    def __init__(self, row: Submission, seen: Seen, theirs: Facts) -> None:
        values = "; ".join(f"its {in_words([name])} is now {value_in_words(name, theirs[name])}" for name in theirs)
        super().__init__(
            f"Not saved: this row was amended in the meantime, and {values}. "
            f"Look at it as it is now (id {row.id}) before you change that."
        )
        self.seen, self.theirs = seen, theirs


def last_stored(seen: Sequence[Seen], contents: Contents) -> Seen | None:
    """Return the last of a form's saves, or tries to save, that reached the board."""
    return next((state for state in reversed(seen) if state.version in contents.heads), None)


def _with_changes(row: Submission, wanted: Facts, account: str | None) -> Receipt:
    facts = facts_of(row)
    amended = changes(facts, facts | wanted)
    if not amended:
        return Receipt(row, is_new=False)
    facts = {name: value for name, value in (facts | amended).items() if value is not None}
    version = Submission.of(run_of(facts), facts["model"], account, author=facts.get("author"), replaces=row.id)
    return Receipt(version.owned_by(row.account), is_new=False, amended=tuple(amended))


def amendment(row: Submission, seen: Seen, draft: Submission, account: str | None) -> Receipt:
    """Apply to `row` what the user changed since `seen`, and keep what others have changed."""
    wanted, theirs = changes(seen.facts, facts_of(draft)), changes(seen.facts, facts_of(row))
    if conflicts := {name: theirs[name] for name in wanted if theirs.get(name, wanted[name]) != wanted[name]}:
        raise EditConflictError(row, seen, conflicts)
    return _with_changes(row, wanted, account)


def versions_named(model: str, account: str | None, contents: Contents) -> list[Submission]:
    """Return every stored version, of any of the account's rows, that has this model's name."""
    keys = (head.id for head in contents.of_model(model) if same_account(contents.owner(head.id), account))
    return [version for version in map(contents.version, keys) if version]


def _rows_of_run(draft: Submission, namesakes: Sequence[Submission], contents: Contents) -> dict[str, Facts]:
    """Return, for each row of this run by its latest id, what the draft adds.

    That is each typed fact that none of the row's versions had, and answers that go further.
    """
    rows, facts = {}, facts_of(draft)
    typed = {name: value for name, value in facts.items() if is_typed(name)}
    for key in {contents.latest(stored.id) for stored in namesakes if is_same_run(draft.run, stored.run)}:
        versions = contents.history(key)
        if not is_same_run(draft.run, replace(versions[-1].run, model=draft.model)):
            continue
        history = list(map(facts_of, versions))
        additions = {name: value for name, value in typed.items() if all(old.get(name) != value for old in history)}
        if label_without_name(draft.run) in (label_without_name(version.run) for version in versions):
            additions.pop("label", None)
        if not any(name in additions and name in history[-1] for name in _TELLING_APART):
            rows[key] = additions | more_answers(draft.run, facts, versions[-1].run)
    return rows


def submission(
    draft: Submission, namesakes: Sequence[Submission], contents: Contents, taken: Container[str]
) -> Receipt:
    """Add a row, or add to the run's row what it lacks. The rows in `taken` are those of other runs of the request."""
    rows = _rows_of_run(draft, namesakes, contents)
    for key in sorted(rows, key=lambda key: (len(rows[key]), key)):
        if (row := contents.row(key)) and not (rows[key] and key in taken):
            return _with_changes(row, rows[key], draft.account)
    for key, additions in rows.items() if draft.account else ():
        by_another = any(not same_account(head.account, draft.account) for head in contents.withdrawals.get(key, ()))
        if by_another and set(additions) <= set(_TELLING_APART):
            raise RefusedError("An admin withdrew this submission, so it cannot be submitted again.")
    while draft.id in contents.heads:
        draft = Submission.of(draft.run, draft.model, draft.account, draft.attempt + 1, author=draft.author)
    return Receipt(draft, is_new=True)
