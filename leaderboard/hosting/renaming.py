"""Find the row that has a run's answers under another name, so that it can be renamed and need not be doubled."""

import heapq
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

from leaderboard.hosting.planning import Seen
from leaderboard.records import Submission
from leaderboard.records.duplicates import is_same_run, more_answers
from leaderboard.records.facts import facts_of, is_in_form
from leaderboard.records.kinds import same_account
from leaderboard.stores import Contents

# Each is read and compared whenever the name is typed in. On a board without accounts, all rows have one owner.
RECENT_ROWS = 100


@lru_cache(2)
def _recent_rows(contents: Contents, account: str | None, digests: frozenset[str]) -> list[Submission]:
    """Return the account's newest rows that have any of these tasks."""
    sharing = (ids for tags, ids in contents.rows_by_tags.items() if any(digest in tags for digest in digests))
    own = (contents.heads[key] for ids in sharing for key in ids if same_account(contents.owner(key), account))
    return [contents.rows[head.id] for head in heapq.nlargest(RECENT_ROWS, own, key=attrgetter("created"))]


def row_under_another_name(draft: Submission, contents: Contents) -> Submission | None:
    """Return a row of the same account and author that is this run in all but its model's name."""
    digests = frozenset(answers.digest for answers in draft.run.benchmarks.values())
    for row in _recent_rows(contents, draft.account, digests):
        is_anothers = row.author and draft.author and row.author != draft.author
        if row.model != draft.model and not is_anothers and is_same_run(replace(draft.run, model=row.model), row.run):
            return row
    return None


def tie_to(row: Submission, draft: Submission) -> Seen:
    """Return what makes a draft an amendment of a row: of its name, what else is typed, and answers that go further.

    The row keeps whatever the draft leaves empty.
    """
    facts, stored = facts_of(draft), facts_of(row)
    given = {*filter(is_in_form, facts), *more_answers(draft.run, facts, row.run)}
    return Seen(row.id, facts | {name: stored.get(name) for name in given})
