"""Put answers that are named by their items' ids into the rows of `Answers`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import Code, Diagnosis, merged
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.benchmarks.scores import ROUNDING, max_missing
from estimator.deeper.order import Order, Positions, order_of
from estimator.errors import InputError
from estimator.notices import excerpt

Scores = Mapping[str, float | None]
"""By id, a score from 0 to 1. None or NaN is an item that was asked, but not answered."""
_SHARED_BY_SUBTASKS = ("seed", "evidence", "metric", "shots", "chat_template", "other_prompt", "departures", "setup")


class Placement(NamedTuple):
    random: Positions
    """For each random item up to the first gap, which of the given ids it is; -1 for one whose answer was lost."""
    extra: Positions
    """Which of the ids come after the gap."""
    extra_places: Positions


def placement(ids: Sequence[str], order: Order, lost_tasks: Collection[str] = ()) -> Placement:
    """Find where in the order some different ids lie. The items of `lost_tasks` were asked too, and leave no gap."""
    given = np.full(len(order), -1)
    given[[order.positions[name] for name in ids]] = np.arange(len(ids))
    is_asked = (given >= 0) | np.isin(order.tasks, list(lost_tasks)) if lost_tasks else given >= 0
    gap = order.tiny_count + int(np.append(is_asked[order.tiny_count :], False).argmin())
    after = gap + np.flatnonzero(given[gap:] >= 0)
    return Placement(given[order.tiny_count : gap], given[after], order.rows[after])


def answers_by_id(scores: Scores, task: Task, seed: int, where: str) -> Answers:
    """Check scores that a program gives by id, and return them as answers."""
    scores, order = dict(scores), order_of(task, seed)  # a pandas Series iterates over its values
    if unknown := [name for name in scores if name not in order.positions]:
        raise InputError(
            f"{where}: {excerpt(unknown[0])} is none of the {len(order):,} items. An id is the harness's leaf task and "
            f"the doc_id, such as {excerpt(order.ids[0], 80)}."
        )
    try:
        values = np.array(list(scores.values()), dtype=float).reshape(len(scores))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: each score must be one number ({error}).") from error
    if len(outside := np.flatnonzero(np.abs(values - 0.5) > 0.5 + ROUNDING)):
        raise InputError(
            f"{where}: the score of {excerpt(list(scores)[outside[0]], 80)} is {values[outside[0]]:g}. "
            "Scores lie between 0 and 1: use 1 for right and 0 for wrong."
        )
    absent = [at for at, name in enumerate(order.ids[: order.tiny_count]) if name not in scores]
    # The tiny items are no part of the random sample, so a few may be absent. More are a gap.
    if len(absent) > max_missing(order.tiny_count):
        kept = {name: scores[name] for name in order.ids[: absent[0]]}
        tiny = np.array([kept.get(name) for name in order.tiny_ids], dtype=float)
        return Answers.of(task, tiny.clip(0, 1), seed=seed, unplaced=len(scores) - len(kept))
    placed, tiny = placement(list(scores), order), np.array([scores.get(name) for name in order.tiny_ids], dtype=float)
    column = np.concatenate([tiny, values[placed.random], values[placed.extra]]).clip(0, 1)
    return Answers.of(task, column, seed=seed, extra_places=placed.extra_places)


def joined_subtasks(group: Task, parts: Sequence[Answers], left_out: Mapping[str, Diagnosis]) -> Answers:
    """Return a group's answers from its subtasks', as far as they fill its order. Those `left_out` are unanswered."""
    first = max(parts, key=lambda part: part.random_count < part.definition.size)  # a whole one fits any seed
    scores = {item_id(name, at): np.nan for name in left_out for at in range(group.parts[name])}
    faults = [(name, Diagnosis(cause.code, tuple(range(group.parts[name])))) for name, cause in left_out.items()]
    marks, odd = dict[str, int](), dict[Code, set[str]]()
    for part in parts:
        ids = part.order.ids[: part.random_count]
        scores |= zip(ids, part.start.tolist(), strict=True)
        marks |= zip(ids, () if part.question_marks is None else part.question_marks.tolist(), strict=False)
        faults += [(part.definition.full_task, fault) for fault in part.diagnoses]
        for code, rows in part.odd_rows.items():
            odd.setdefault(code, set()).update(ids[row] for row in rows if row < len(ids))
    in_group = (
        replace(fault, positions=tuple(group.first_positions[name] + at for at in fault.positions))
        for name, fault in faults
    )
    start = answers_by_id(scores, group, first.seed, group.title).start
    ids = order_of(group, first.seed).ids[: len(start)]
    has_marks = all(part.question_marks is not None for part in parts)
    likelihood_marks = [part.likelihood_marks for part in parts if part.likelihood_marks is not None]
    return Answers.of(
        group,
        start,
        **{name: getattr(first, name) for name in _SHARED_BY_SUBTASKS},
        odd_rows={code: np.flatnonzero([name in names for name in ids]) for code, names in odd.items()},
        question_marks=np.array([marks.get(name, 0) for name in ids], np.uint32) if has_marks else None,
        likelihood_marks=np.concatenate(likelihood_marks) if likelihood_marks else None,
        diagnoses=merged(in_group),
    )
