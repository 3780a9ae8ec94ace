"""Put answers that are named by their items' ids into the rows of `Answers`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import Code, Diagnosis, merged
from estimator.answers.question_checksums import QUESTIONS_CHECKSUM
from estimator.answers.transcripts import as_transcripts, transcripts_at
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.benchmarks.scores import ROUNDING, max_missing
from estimator.deeper.order import Order, Positions, order_of
from estimator.deeper.repeats import ranks_of
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array

Scores = Mapping[str, float | Sequence[float | None] | None]
"""By id, a score from 0 to 1, or a list of its repeats' scores. None or NaN was asked, but not answered."""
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


def _firsts_and_lists(scores: Scores, where: str) -> tuple[Array, dict[str, Array]]:
    """Check the scores. Return each item's first one and, by id, those that were given as lists."""
    try:
        others = {name: np.array(each, float) for name, each in scores.items() if not isinstance(each, float | int)}
        if misshapen := [name for name, each in others.items() if each.ndim > 1 or not each.size]:
            raise ValueError(f"see {excerpt(misshapen[0], 80)}")
        firsts = np.array([others[name].flat[0] if name in others else each for name, each in scores.items()], float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: each score must be one number, or a list of them ({error}).") from error
    lists = {name: each for name, each in others.items() if each.ndim}
    values = np.concatenate([firsts, *lists.values()])
    if len(outside := np.flatnonzero(np.abs(values - 0.5) > 0.5 + ROUNDING)):
        names = [*scores, *(name for name, each in lists.items() for _ in each)]
        raise InputError(
            f"{where}: the score of {excerpt(names[outside[0]], 80)} is {values[outside[0]]:g}. Scores lie between 0 "
            "and 1: use 1 for right and 0 for wrong."
        )
    return firsts, lists


def answers_by_id(scores: Scores, task: Task, seed: int, where: str, sampled: bool = True) -> Answers:
    """Check scores that a program gives by id, and return them as answers. Lists are repeats, and always sampled."""
    scores, order = dict(scores), order_of(task, seed)  # a pandas Series iterates over its values
    if unknown := [name for name in scores if name not in order.positions]:
        raise InputError(
            f"{where}: {excerpt(unknown[0])} is none of the {len(order):,} items. An id is the harness's leaf task and "
            f"the doc_id, such as {excerpt(order.ids[0], 80)}."
        )
    values, lists = _firsts_and_lists(scores, where)
    firsts = dict(zip(scores, values.tolist(), strict=True))
    sampled = bool(lists) or (sampled and not task.is_by_likelihood)
    absent = [at for at, name in enumerate(order.ids[: order.tiny_count]) if name not in scores]
    # The tiny items are no part of the random sample, so a few may be absent. More are a gap.
    if len(absent) > max_missing(order.tiny_count):
        kept = {name: firsts[name] for name in order.ids[: absent[0]]}
        tiny = np.array([kept.get(name) for name in order.tiny_ids], dtype=float)
        return Answers.of(task, tiny.clip(0, 1), seed=seed, sampled=sampled, unplaced=len(scores) - len(kept))
    placed, tiny = placement(list(scores), order), np.array([firsts.get(name) for name in order.tiny_ids], dtype=float)
    later = [each[1:] for each in lists.values()]
    later_places = order.rows[[order.positions[name] for name in lists]].repeat([len(each) for each in later])
    column = np.concatenate([tiny, values[placed.random], values[placed.extra], *later]).clip(0, 1)
    places = np.append(placed.extra_places, later_places)
    return Answers.of(task, column, seed=seed, extra_places=places, sampled=sampled)


def on_listed_items(answers: Answers, task: Task, own: Positions) -> Answers:
    """Return the answers to the task's listed items. `own` has each one's place in their order, or -1."""
    order, asked = answers.order, np.flatnonzero(own >= 0)
    rows, numbers = answers.rows_of(order.rows[own[asked]])
    chosen = np.append(np.where(own >= 0, order.rows[own], -1), rows[len(asked) :])
    marks, row_count = answers.question_marks, len(answers.places)
    has_same_items = len(asked) == len(own) == len(order)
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
        transcripts=transcripts_at(answers.transcripts, chosen),
        diagnoses=tuple(Diagnosis(fault.code, (), fault.count) for fault in answers.diagnoses),
        setup={name: value for name, value in answers.setup.items() if has_same_items or name != QUESTIONS_CHECKSUM},
        **{
            name: getattr(answers, name)
            for name in ("sampled", "evidence", "metric", "shots", "chat_template", "departures")
        },
    )


def _rows_by_answer(answers: Answers) -> dict[tuple[str, int], int]:
    """Return the rows that count, first answers first, by their item's id and their repeat."""
    ids, (rows, numbers) = answers.order.ids, answers.rows_of(answers.start_rows)
    keys = zip((ids[number] for number in numbers.tolist()), ranks_of(numbers).tolist(), strict=True)
    return dict(zip(keys, rows.tolist(), strict=True))


def joined_subtasks(group: Task, parts: Sequence[Answers], left_out: Mapping[str, Diagnosis]) -> Answers:
    """Return a group's answers from its subtasks', as far as they fill its order. Those `left_out` are unanswered."""
    first = max(parts, key=lambda part: part.random_count < part.definition.size)  # a whole one fits any seed
    scores = {item_id(name, at): [np.nan] for name in left_out for at in range(group.parts[name])}
    faults = [(name, Diagnosis(cause.code, tuple(range(group.parts[name])))) for name, cause in left_out.items()]
    marks, odd, transcripts = dict[str, int](), dict[Code, set[tuple[str, int]]](), dict[tuple[str, int], Any]()
    for part in parts:
        ids, by_answer = part.order.ids[: part.random_count], _rows_by_answer(part)
        for (name, _), row in by_answer.items():
            scores.setdefault(name, []).append(part.columns["scores"][row])
        if part.transcripts is not None:
            transcripts |= {key: part.transcripts[row] for key, row in by_answer.items()}
        marks |= zip(ids, () if part.question_marks is None else part.question_marks.tolist(), strict=False)
        faults += [(part.definition.full_task, fault) for fault in part.diagnoses]
        for code, odd_rows in part.odd_rows.items():
            odd.setdefault(code, set()).update(compress(by_answer, np.isin([*by_answer.values()], odd_rows)))
    in_group = (
        replace(fault, positions=tuple(group.first_positions[name] + at for at in fault.positions))
        for name, fault in faults
    )
    whole = answers_by_id(scores, group, first.seed, group.title)
    ids, by_answer = whole.order.ids[: whole.random_count], _rows_by_answer(whole)
    rows = np.fromiter(by_answer.values(), np.intp)
    has_marks = all(part.question_marks is not None for part in parts)
    likelihood_marks = [part.likelihood_marks for part in parts if part.likelihood_marks is not None]
    return Answers.of(
        group,
        whole.columns["scores"][rows],
        extra_places=whole.places[rows[len(ids) :]],
        sampled=any(part.sampled for part in parts),
        **{name: getattr(first, name) for name in _SHARED_BY_SUBTASKS},
        odd_rows={code: np.flatnonzero([key in keys for key in by_answer]) for code, keys in odd.items()},
        question_marks=np.array([marks.get(name, 0) for name in ids], np.uint32) if has_marks else None,
        likelihood_marks=np.concatenate(likelihood_marks) if likelihood_marks else None,
        transcripts=as_transcripts(list(map(transcripts.get, by_answer))) if transcripts else None,
        diagnoses=merged(in_group),
    )
