"""What the board says beside a row's figures: how many items they rest on, and what casts doubt on them."""

from estimator import Suite
from estimator.notices import questions_asked
from leaderboard.board.export import Row, deep_in, warnings_in
from leaderboard.board.facts import IS_FLAGGED, OUTLYING, OUTWEIGHED, UNCHECKED
from leaderboard.board.view import ON_ALL_ITEMS
from leaderboard.common.display import DOUBTS, UNCHECKED_QUESTIONS, counted

_TAGS = {code: (text, "") for code, text in DOUBTS.items()} | {
    OUTLYING: (
        "outlying score",
        "On some benchmark it is far above every well-known model, as after training on its questions.",
    ),
    UNCHECKED: ("questions not checked", UNCHECKED_QUESTIONS),
}


def tags_of(row: Row, estimator: str) -> list[tuple[str, str]]:
    """Return the warnings that doubt the row's figures under an estimator, each as a few words and an explanation."""
    if not row["id"]:
        return [_TAGS[OUTLYING]] if row[IS_FLAGGED] else []
    outweighed = (row[OUTWEIGHED] or "").split() if estimator in ON_ALL_ITEMS else []
    codes = (code for key, code in warnings_in(row) if f"{key}:{code}" not in outweighed)
    return [_TAGS[code] for code in dict.fromkeys(codes) if code in _TAGS]


def item_counts(row: Row, suite: Suite, estimator: str) -> dict[str, int]:
    """Return the number of items behind each of a submission's scores, by task."""
    tiny = {benchmark.key: benchmark.count for benchmark in suite if row[benchmark.key] is not None}
    deep = deep_in(row) if estimator in ON_ALL_ITEMS else {}
    return tiny | {key: figures["items"] for key, figures in deep.items()}


def rests_on(row: Row, suite: Suite, estimator: str) -> str:
    """Say how many items a submission's scores rest on, as in "100 items each"."""
    counts, codes = item_counts(row, suite, estimator), {code for _, code in warnings_in(row)}
    if not counts:
        return ""
    fewest, most, each = min(counts.values()), max(counts.values()), " each" * (len(counts) > 1)
    if not suite.benchmarks:
        task = suite.members[0]
        return questions_asked(most, task.whole_size, None if task.listed_ids or "unanswered" in codes else most)
    if all(count == suite.tasks[key].size for key, count in counts.items()):
        return "all items"
    start = "up to " if "missing" in codes else f"{fewest:,} to " if fewest < most else ""
    return f"{start}{counted(most, 'item')}{each}"
