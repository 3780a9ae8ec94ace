"""Bring runs with different lists of items onto one list, so that they can be paired by id.

An item that a run lacks is unanswered there, so that leaving out its failures never helps it. Only a run of a task's
first items narrows the list: no score can have chosen those.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import Diagnosis
from estimator.benchmarks import Task
from estimator.benchmarks.task import in_natural_order, with_listed_items
from estimator.notices import Notice, excerpt, first_few
from estimator.runs import Run

MAX_NAMED_IDS = 5


def _ids(answers: Answers) -> Sequence[str]:
    """Return the ids of its items, unless it has only a sample of its task."""
    task = answers.definition
    return task.listed_ids or (answers.order.ids if answers.item_count >= task.size else ())


def _named(ids: set[str]) -> str:
    return first_few([excerpt(name) for name in in_natural_order(ids)], MAX_NAMED_IDS)


def _could_share_items(every: Sequence[Answers]) -> bool:
    """Return whether the answers are to one task under one metric, and differ only in their lists of items."""
    tasks = [answers.definition for answers in every]
    # A table does not say how large its task is, but the harness does.
    sizes = {task.whole_size for task in tasks if task.portion or not task.listed_ids}
    kinds = {(task.full_metric, task.filters[:1], bool(task.parts)) for task in tasks}
    is_listed = any(task.listed_ids for task in tasks)
    return is_listed and len(set(tasks)) > 1 and len(kinds) == 1 and len(sizes) <= 1 and all(map(_ids, every))


def _on_task(answers: Answers, task: Task) -> Answers:
    """Return the answers to the task's listed items. Those that were not asked are unanswered."""
    if answers.definition.listed_ids == task.listed_ids:
        return answers.bound_to(task)
    order = answers.order
    own = np.array([order.positions.get(name, -1) for name in task.listed_ids])
    asked = np.flatnonzero(own >= 0)
    rows, numbers = answers.rows_of(order.rows[own[asked]])
    chosen = np.append(np.where(own >= 0, order.rows[own], -1), rows[len(asked) :])
    marks, row_count = answers.question_marks, len(answers.places)
    columns = {
        name: np.append(each, np.nan)[chosen] for name, each in answers.columns.items() if len(each) == row_count
    }
    return Answers.of(
        task,
        columns["scores"],
        flexible=columns.get("flexible"),
        extra_places=asked[numbers[len(asked) :]],
        odd_rows={code: np.flatnonzero(np.isin(chosen, each)) for code, each in answers.odd_rows.items()},
        # A benchmark's marks are of its questions' text, and any other task's of its whole documents.
        question_marks=None
        if marks is None or answers.tiny_count
        else np.append(marks, np.uint32(0))[chosen[: len(own)]],
        diagnoses=tuple(Diagnosis(fault.code, (), fault.count) for fault in answers.diagnoses),
        **{
            name: getattr(answers, name)
            for name in ("sampled", "evidence", "metric", "shots", "chat_template", "departures", "setup")
        },
    )


def _shared_task(every: Sequence[Answers], wanted: set[str]) -> Task | None:
    """Return the task of the wanted ids, as far as each run of first items goes. None if a run has none of them."""
    tasks = [answers.definition for answers in every]
    limited = [task for task in tasks if task.is_first_items]
    ids = wanted.intersection(*(task.listed_ids for task in limited))
    if any(ids.isdisjoint(_ids(answers)) for answers in every):
        return None
    if whole := next((task for task in tasks if task.portion or not task.listed_ids), None):
        is_first = any(len(ids) == task.size for task in limited)
        return with_listed_items(whole, ids, is_first) if len(ids) <= whole.whole_size else None
    return with_listed_items(replace(tasks[0], size=len(ids)), ids)


def _notes(run: Run, answers: Answers, task: Task) -> list[Notice]:
    own, judged, notes = set(_ids(answers)), set(task.listed_ids), []
    if lacking := judged - own:
        message = (
            f"{run.name} lacks {len(lacking):,} of the {len(judged):,} ids of {task.title}: {_named(lacking)}. They "
            "count as unanswered, which never helps a run. Add their scores, or take them out of every run."
        )
        notes.append(Notice("missing_ids", message))
    if extra := own - judged:
        message = f"{len(extra):,} ids of {run.name} are not among those of {task.title}, and do not count"
        notes.append(Notice("extra_ids", f"{message}: {_named(extra)}."))
    return notes


def on_shared_items(runs: Sequence[Run], key: str, has_baseline: bool) -> list[tuple[Run, list[Notice]]]:
    """Return each run with its answers to a task on the same items as the others', and notes on what it had otherwise.

    Those are the items of the first run if it is a baseline, and otherwise those that at least half of the runs have.
    Runs that cannot be brought together stay as they are.
    """
    every = [run.benchmarks[key] for run in runs]
    if _could_share_items(every):
        counts = Counter(chain.from_iterable(map(_ids, every[:1] if has_baseline else every)))
        wanted = {name for name, count in counts.items() if has_baseline or 2 * count >= len(runs)}
        if task := _shared_task(every, wanted):
            return [
                (run.with_answers(_on_task(answers, task)), _notes(run, answers, task))
                for run, answers in zip(runs, every, strict=True)
            ]
    return [(run, []) for run in runs]
