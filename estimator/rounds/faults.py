"""The faults of answers that are not read from a folder."""

from collections.abc import Mapping

import numpy as np

from estimator.answers import diagnosis, protocol
from estimator.answers.checks import Graded
from estimator.answers.observations import Observer
from estimator.benchmarks import Task
from estimator.parameters.curves import Array
from estimator.readers.logs import harness
from estimator.rounds.asking import Ask
from estimator.rounds.folder import Item

# More items can only add to the count behind these warnings, so a benchmark's first few can already settle them.
_EARLY_CODES = ("nan", "empty", "garbage", "cut_off")


def diagnosed(
    task: Task,
    items: Mapping[Ask, Item | None],
    scores: Array,
    flexible: Array | None,
    total: int,
    is_candidate: bool = False,
) -> diagnosis.Flagged:
    """Return the faults and the odd rows of these items, as shares of `total` items.

    A candidate has its baseline's token limit, so its replies that run on to that are for the gate to judge.
    """
    observer = Observer()
    for item in items.values():
        rows = item.rows if item and not item.error else []
        observer.add(
            harness.sample(0, next((row for row in rows if row["filter"] in task.filters or not task.filters), {}))
        )
    observer.end_block()
    run = Graded(observer.facts(), scores, flexible, total, wants_short_replies=not protocol.standard_limit(task))
    run.may_have_stock_replies = task.is_question_file
    run.items = np.unique([ask.id for ask in items], return_inverse=True)[1]
    found = diagnosis.diagnose(run)
    # By the text alone, a token limit shows only among all the replies.
    if is_candidate or (len(items) < total and (run.facts["has_finish_reason"] != run.facts["has_reply"]).any()):
        found.faults.pop("cut_off", None)
    if is_candidate and "garbage" in found.faults and run.facts["hit_limit"][found.faults["garbage"]].mean() > 0.5:
        del found.faults["garbage"]
    return found


def early_faults(task: Task, items: Mapping[Ask, Item], total: int, is_candidate: bool) -> list[diagnosis.Diagnosis]:
    """Return the faults that `total` items will show, whatever those that are not among these answer."""
    # Scores of 0, as for a weak model, which is given the most slack.
    faults, _ = diagnosed(task, items, np.zeros(len(items)), None, total, is_candidate)
    return [
        diagnosis.Diagnosis(code, tuple(np.flatnonzero(flags).tolist()))
        for code, flags in faults.items()
        if code in _EARLY_CODES
    ]
