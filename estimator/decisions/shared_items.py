"""Bring runs with different lists of items onto one list, so that they can be paired by id.

An item that a run lacks is unanswered there, so that leaving out its failures never helps it. Only a run of a task's
first items narrows the list: no score can have chosen those.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.placing import on_listed_items
from estimator.benchmarks import Task
from estimator.benchmarks.task import in_natural_order, with_listed_items
from estimator.deeper.order import Positions, places_in
from estimator.notices import Notice, excerpt, first_few
from estimator.runs import Run
from estimator.runs.concealing import has_text_ids, is_concealed, with_concealed_ids

MAX_NAMED_IDS = 5


def _ids(answers: Answers) -> Sequence[str]:
    """Return the ids of its items, unless it has only a sample of its task."""
    task = answers.definition
    return task.listed_ids or (answers.order.ids if answers.item_count >= task.size else ())


def _named(ids: Sequence[str]) -> str:
    """List a few ids after a colon, unless they may be questions: a verdict is made to be shared."""
    if has_text_ids(ids):
        return ""
    ordered = in_natural_order(ids)
    return ": " + first_few([*map(excerpt, ordered[:MAX_NAMED_IDS]), *ordered[MAX_NAMED_IDS:]], MAX_NAMED_IDS)


def count_apart(one: Task, other: Task) -> bool:
    """Return whether equally many items are numbered from 0 in one task, and from 1 in the other."""
    ends = {(task.listed_ids[0], task.listed_ids[-1]) for task in (one, other) if task.listed_ids}
    return one.size == other.size and ends == {("0", str(one.size - 1)), ("1", str(one.size))}


def _could_share_items(every: Sequence[Answers]) -> bool:
    """Return whether the answers are to one task under one metric, and differ only in their lists of items."""
    tasks = [answers.definition for answers in every]
    # A table does not say how large its task is, but the harness does.
    sizes = {task.whole_size for task in tasks if task.portion or not task.listed_ids}
    kinds = {(task.full_metric, task.filters[:1], bool(task.parts)) for task in tasks}
    is_listed = any(task.listed_ids for task in tasks)
    is_alike = len(kinds) == 1 and len(sizes) <= 1 and not any(count_apart(tasks[0], task) for task in tasks)
    return is_listed and len(set(tasks)) > 1 and is_alike and all(map(_ids, every))


def _shared_task(every: Sequence[Answers], has_baseline: bool) -> Task | None:
    """Return the task of the items that count, as far as each run of first items goes; None if there are none."""
    tasks, ids = [answers.definition for answers in every], _ids(every[0])
    if not has_baseline:
        counts = Counter(chain.from_iterable(map(_ids, every)))
        ids = [name for name, count in counts.items() if 2 * count >= len(every)]
    for limited in (task for task in tasks if task.is_first_items):
        ids = list(compress(ids, places_in(limited.listed_ids, ids) >= 0))
    whole = next((task for task in tasks if task.portion or not task.listed_ids), None)
    if not ids or (whole and (len(ids) > whole.whole_size)):
        return None
    if ids is tasks[0].listed_ids and whole in (None, tasks[0]):
        return tasks[0]
    is_first = any(task.is_first_items and task.size == len(ids) for task in tasks)
    return with_listed_items(whole or replace(tasks[0], size=len(ids)), ids, is_first)


def _notes(run: Run, answers: Answers, task: Task, own: Positions) -> list[Notice]:
    is_extra, notes = np.ones(len(ids := _ids(answers)), dtype=bool), []
    is_extra[own[own >= 0]] = False
    if lacking := list(compress(task.listed_ids, own < 0)):
        message = (
            f"{run.name} lacks {len(lacking):,} of the {task.size:,} ids in {task.title}{_named(lacking)}. They "
            "count as unanswered, which never helps a run. Add their scores, or take them out of every run."
        )
        notes.append(Notice("missing_ids", message))
    if extra := list(compress(ids, is_extra)):
        message = f"{run.name} has {len(extra):,} more ids in {task.title}, which do not count{_named(extra)}."
        notes.append(Notice("extra_ids", message))
    return notes


def on_shared_items(runs: Sequence[Run], key: str, has_baseline: bool) -> list[tuple[Run, list[Notice]]]:
    """Return each run with its answers to a task on the same items as the others', and notes on what it had otherwise.

    Those are the items of the first run if it is a baseline, and otherwise those that at least half of the runs have.
    Runs that cannot be brought together stay as they are.
    """
    are_concealed = [is_concealed(run.benchmarks[key].definition) for run in runs]
    if any(are_concealed) and not all(are_concealed):  # a board's row beside the user's own file
        runs = [run.with_answers(with_concealed_ids(run.benchmarks[key], even_numbers=True)) for run in runs]
    every, unchanged = [run.benchmarks[key] for run in runs], [(run, list[Notice]()) for run in runs]
    if not (_could_share_items(every) and (task := _shared_task(every, has_baseline))):
        return unchanged
    if names := {name: text for each in every for name, text in each.definition.item_names.items()}:
        task = replace(task, item_names=names)
    places = [np.arange(task.size) if each.is_on(task) else places_in(_ids(each), task.listed_ids) for each in every]
    if any(own.max() < 0 for own in places):
        return unchanged
    return [
        (run, [])
        if answers.is_on(task)
        else (run.with_answers(on_listed_items(answers, task, own)), _notes(run, answers, task, own))
        for run, answers, own in zip(runs, every, places, strict=True)
    ]
