"""Turn a log's rows into a task's answers: the items in order, then their repeats, and all diagnosed together."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.answers import protocol
from estimator.answers.answers import NO_POSITIONS, Answers, Marks
from estimator.answers.checks import Flags, Graded
from estimator.answers.diagnosis import UNANSWERED, Code, Diagnosis, diagnose
from estimator.answers.placing import Placement, placement
from estimator.answers.transcripts import transcripts_at
from estimator.benchmarks import Benchmark, Task
from estimator.benchmarks.items import item_id
from estimator.benchmarks.task import FLEXIBLE, STRICT
from estimator.deeper.order import Positions, has_order, order_of, places_in, tiny_ids
from estimator.parameters.curves import Array, answered_mean
from estimator.readers.assembly.log import Log
from estimator.readers.files.limits import IrrelevantError

# Several processes pad their shares with copies of a few rows, whose scores may differ by rounding.
MAX_PADDING_SHARE = 0.1
MAX_LISTED_ITEMS = 100
_NO_SCORES = np.empty(0)
_DRAW = np.dtype([("mark", "u4"), ("tokens", "u4"), ("seed", "u4")])
RowsByItem = Mapping[tuple[Any, ...], list[int]]


class TinyRows(NamedTuple):
    """A benchmark's tiny items in a log, by position."""

    rows: Positions = NO_POSITIONS
    """Each item's row, or -1."""
    scores: Array = _NO_SCORES
    flexible: Array | None = None


def filter_rows(log: Log, task: Task, names: Sequence[str]) -> Any:
    """Return which of the log's rows are of one of the task's filters."""
    if not task.count:  # its filter is one that the rows name, or the one called "none"
        return log.rows["filter"] == next(iter(names), None)
    return log.under_filter(names, has_two=not {STRICT, FLEXIBLE}.isdisjoint(names))


def _rows_by_item(log: Log, task: Task, names: Sequence[str]) -> RowsByItem:
    """Return each item's rows under a filter."""
    rows, by_item = np.flatnonzero(filter_rows(log, task, names)), dict[tuple[Any, ...], list[int]]()
    for key, row in zip(log.item_keys(rows), rows.tolist(), strict=True):
        by_item.setdefault(key, []).append(row)
    return by_item


def count_items(log: Log, task: Task) -> int:
    return len(_rows_by_item(log, task, task.filters)) + log.rows_dropped


def row_means(log: Log, task: Task, metric: str) -> dict[str, tuple[float, float]]:
    """Return by harness task the mean of its items' first rows under the task's filter, and that of all its rows."""
    is_chosen, means = filter_rows(log, task, task.filters), {}
    if metric in log.scores and not log.rows_dropped:
        for name, same_task in groupby(np.flatnonzero(is_chosen).tolist(), log.rows["task"].__getitem__):
            rows = np.fromiter(same_task, np.intp)
            first = rows[np.unique(log.rows["doc_id"][rows], return_index=True)[1]]
            means[str(name)] = answered_mean(log.scores[metric][first]), answered_mean(log.scores[metric][rows])
    return means


def is_by_likelihood(log: Log, task: Task) -> bool:
    facts = log.observer.facts()
    return not facts["has_reply"].any() and (task.is_by_likelihood or bool(facts["likelihood_mark"].any()))


def _check_copies(log: Log, scores: Array, by_item: RowsByItem) -> None:
    """Refuse a log that has many of its items twice, with other scores."""
    if sum(map(len, by_item.values())) > (1 + MAX_PADDING_SHARE) * len(by_item):
        for first, *others in by_item.values():
            if (np.abs(scores[others] - scores[first]) > 0).any():
                raise IrrelevantError(
                    f"{log.origin}: the doc_id {log.rows['doc_id'][first]} has two different scores, and "
                    "log-likelihoods are not sampled. Keep each run in a file of its own."
                )


def _later_rows(by_item: RowsByItem, chosen: Positions) -> tuple[Positions, Positions]:
    """Return the other rows of the chosen rows' items, and for each which of the chosen it repeats."""
    siblings = {row: rows for rows in by_item.values() if len(rows) > 1 for row in rows}
    taken = set(chosen.tolist())
    pairs = [
        (row, at) for at, first in enumerate(chosen.tolist()) for row in siblings.get(first, ()) if row not in taken
    ]
    rows, numbers = np.array(pairs, np.intp).reshape(-1, 2).T
    return rows, numbers


def _flexible_scores(log: Log, task: Task, scores: Array, by_item: RowsByItem) -> Array | None:
    """Return for each row the score of its reply under the filter that is shown aside, if every item has that."""
    aside = _rows_by_item(log, task, [task.aside_filter]) if task.aside_filter else {}
    if not aside or not aside.keys() >= by_item.keys():
        return None
    pairs = [pair for key, rows in by_item.items() for pair in zip(rows, aside[key], strict=False)]
    flexible, (rows, aside_rows) = np.full(len(scores), np.nan), np.array(pairs, np.intp).reshape(-1, 2).T
    flexible[rows] = scores[aside_rows]
    return flexible


def _part_of(task: Task, logged_task: str | None, topic: str | None) -> str:
    """Return the harness task of a row, from its file's name or its topic."""
    if not task.parts or not isinstance(task, Benchmark):
        return str(logged_task) if task.parts else task.full_task
    named = task.full_task_of(logged_task or "")
    return str(named) if named in task.parts else task.part_of(topic or "")


def _trusted_ids(ids: list[str], rows: Positions, task: Task, tiny: TinyRows, seed: int) -> list[str] | None:
    """Return the rows' true ids, or None if they cannot be known.

    The tiny items were found by their text, so they show whether `doc_id` can be trusted. In a whole log, wrong ids
    change no score: the tiny items get theirs, and the rows that had those get the ones that become free.
    """
    if not has_order(task) or len(set(ids)) < len(ids) or not order_of(task, seed).positions.keys() >= set(ids):
        return None
    logged = dict(zip(rows.tolist(), ids, strict=True))
    pairs = ((logged.get(row, name), name) for row, name in zip(tiny.rows.tolist(), tiny_ids(task), strict=True))
    if not (true_ids := {logged_id: true_id for logged_id, true_id in pairs if logged_id != true_id}):
        return ids
    displaced, free = set(true_ids.values()) - set(true_ids), set(true_ids) - set(true_ids.values())
    new_ids = dict(zip(sorted(displaced), sorted(free), strict=False)) | true_ids
    return [new_ids.get(name, name) for name in ids] if len(ids) == task.size else None


def _full_score(task: Task, parts: Sequence[str], scores: Array) -> float | None:
    if len(scores) != task.size or task.portion or task.is_question_file or np.isnan(scores).any():
        return None
    _, groups = np.unique(parts if task.mean_of_parts else np.zeros(len(scores)), return_inverse=True)
    if task.mean_of_parts and groups.max() + 1 != len(task.parts):
        return None
    # Sorted, so that the order of the rows cannot change the last digit.
    return float(np.mean(sorted(np.sort(scores[groups == group]).mean() for group in range(groups.max() + 1))))


class _Items(NamedTuple):
    """Each item of a log once."""

    rows: Positions
    parts: list[str]
    """Their harness tasks."""
    doc_ids: list[int]
    is_other: Flags
    """Whether each is no tiny item."""

    @classmethod
    def of(cls, task: Task, by_item: RowsByItem, tiny: Positions) -> "_Items":
        rows = np.fromiter((each[0] for each in by_item.values()), np.intp)
        names = {key: _part_of(task, *key) for key in {key[:2] for key in by_item}}
        return cls(rows, [names[key[:2]] for key in by_item], [key[2] for key in by_item], ~np.isin(rows, tiny))


def _diagnosed(
    log: Log, task: Task, scores: Array, flexible: Array | None, tiny: Positions, items: _Items, repeats: RowsByItem
) -> tuple[list[Diagnosis], dict[Code, Positions]]:
    """Diagnose every answer to the tiny and the other items, and take the scores off unanswered ones.

    Also return the odd rows.
    """
    firsts, is_other = np.union1d(tiny[tiny >= 0], items.rows), items.is_other
    later, repeated = _later_rows(repeats, firsts)
    rows, numbers = np.append(firsts, later), np.append(np.arange(len(firsts)), repeated)
    rows, numbers = np.sort(rows), numbers[np.argsort(rows)]
    run = Graded(
        log.observer.facts()[rows],
        scores[rows],
        None if flexible is None else flexible[rows],
        total=task.count,
        is_about_questions=bool(task.count and is_other.any()),
        wants_short_replies=not protocol.standard_limit(task),
        may_have_stock_replies=task.is_question_file,
        items=numbers if len(later) else None,
    )
    if task.parts and is_other.any() and np.array_equal(firsts, items.rows):
        names, subtasks = np.unique(items.parts, return_inverse=True)
        run.subtasks = subtasks[numbers]
        if task.mean_of_parts:
            run.weights = 1 / np.array([task.parts.get(name, task.size) for name in names])[run.subtasks]
    diagnoses, found = [], diagnose(run)
    for code, flags in found.faults.items():
        flagged = firsts[numbers[flags]]
        others = np.flatnonzero(np.isin(items.rows, flagged) & is_other).tolist()
        # A board holds its rows in memory, and a whole broken run would list thousands of items for nothing.
        listed = others[:MAX_LISTED_ITEMS] if task.count and code not in UNANSWERED else others
        starts = (task.first_positions.get(items.parts[at], task.count) + max(items.doc_ids[at], 0) for at in listed)
        positions = (*np.flatnonzero(np.isin(tiny, flagged)).tolist(), *sorted(starts))
        diagnoses.append(Diagnosis(code, positions, len(others) - len(listed) + len(flagged) - len(set(flagged))))
    scores[rows] = run.scores
    if flexible is not None:
        flexible[rows] = run.flexible
    return diagnoses, {code: rows[flags] for code, flags in found.odd.items()}


def _likelihood_marks(log: Log, rows: Positions, question_marks: Marks) -> Marks | None:
    """Return each row's mark. Values that come twice in one run may come from any model, so they get none."""
    marks = np.append(log.observer.facts()["likelihood_mark"], np.uint32(0))[rows]
    _, inverse, counts = np.unique(marks, return_inverse=True, return_counts=True)
    return (marks ^ question_marks) * ((counts[inverse] == 1) & (marks > 0)) if marks.any() else None


def _draws(log: Log, rows: Positions) -> NDArray[np.void] | None:
    facts = log.observer.facts()
    return facts[list(_DRAW.names or ())][rows].astype(_DRAW) if facts["has_reply"].any() else None


def _no_log(task: Task, lost: Collection[str]) -> Diagnosis:
    spans = (range(start := task.first_positions[name], start + task.parts[name]) for name in sorted(lost))
    return Diagnosis("no_log", tuple(chain.from_iterable(spans)))


def misfit(log: Log, task: Task) -> IrrelevantError:
    return IrrelevantError(
        f"{log.origin}: its doc_ids do not fit the results file, which gives the task {task.size:,} items. Give "
        "the log with the results file of its own run."
    )


def numbered_as_listed(log: Log, task: Task, ids: Sequence[str]) -> Log:
    """Return the log with each row's place among its task's listed items as its `doc_id`. `ids` are the rows'."""
    numbered = copy(log)
    starts = [task.first_positions[name] for name in log.rows["task"].tolist()]
    numbered.rows = log.rows.copy()
    numbered.rows["doc_id"] = places_in(task.listed_ids, ids) - starts
    return numbered


def has_first_items(log: Log) -> bool:
    """Return whether each of the log's tasks has the items from `doc_id` 0 on without a gap, as `--limit` gives."""
    by_task = (np.unique(log.rows["doc_id"][log.rows["task"] == name]) for name in set(log.files.values()))
    return all(np.array_equal(doc_ids, np.arange(len(doc_ids))) for doc_ids in by_task)


def answers_of(
    log: Log, task: Task, metric: str, seed: int, tiny: TinyRows, *, only_tiny: bool = False, lost: Collection[str] = ()
) -> Answers:
    """Return the log's scores and faults. `lost` are parts of the task that were run, but whose logs are not there.

    If the task lists its items, the rows must be numbered by that list: see `numbered_as_listed`.
    """
    by_item = _rows_by_item(log, task, task.filters)
    items = _Items.of(task, {} if only_tiny else by_item, tiny.rows)
    rows, parts, doc_ids, is_other = items
    # One more entry stands at -1, for an item without a row.
    scores, repeats = np.append(log.scores.get(metric, np.full(len(log.rows), np.nan)), np.nan), by_item
    if is_by_likelihood(log, task):
        repeats = {}
        _check_copies(log, scores, {} if task.count else by_item)
    flexible = None if task.count and tiny.flexible is None else _flexible_scores(log, task, scores, by_item)
    has_flexible_rows = flexible is not None
    if tiny.flexible is not None:
        flexible = np.full(len(scores), np.nan) if flexible is None else flexible
        flexible[tiny.rows], flexible[-1] = tiny.flexible, np.nan
    scores[tiny.rows] = tiny.scores
    diagnoses, odd = _diagnosed(log, task, scores, flexible, tiny.rows, items, repeats)

    other_count, ids = int(is_other.sum()), None
    if task.listed_ids:
        ids = [task.listed_ids[task.first_positions[part] + at] for part, at in zip(parts, doc_ids, strict=True)]
        seed = 0
    elif other_count and not log.rows_dropped:
        ids = _trusted_ids(list(map(item_id, parts, doc_ids)), rows, task, tiny, seed)
    if ids is None and not task.count:
        raise misfit(log, task)
    placed = placement(ids, order_of(task, seed), lost) if ids else Placement(NO_POSITIONS, NO_POSITIONS, NO_POSITIONS)
    chosen = np.concatenate([tiny.rows, np.append(rows, -1)[np.append(placed.random, placed.extra)]])
    full = None if log.rows_dropped else _full_score(task, parts, scores[rows])
    later, repeated = _later_rows(repeats, chosen)
    places = np.append(np.arange(len(chosen) - len(placed.extra)), placed.extra_places)
    chosen = np.append(chosen, later)
    marks = np.append(log.rows["question_mark" if task.count else "doc_mark"], np.uint32(0))[chosen]
    questions = np.append(log.rows["question"], "")[chosen[task.count : task.count + len(placed.random)]].tolist()
    return Answers.of(
        task,
        scores[chosen],
        flexible=None if flexible is None else flexible[chosen if has_flexible_rows else tiny.rows],
        seed=seed if other_count else 0,
        extra_places=np.append(placed.extra_places, places[repeated]),
        unplaced=0 if ids or full is not None or not has_order(task) else other_count + log.rows_dropped,
        odd_rows={code: np.flatnonzero(np.isin(chosen, each)) for code, each in odd.items()},
        question_marks=marks if ids and marks.any() else None,
        likelihood_marks=_likelihood_marks(log, chosen, marks),
        draws=_draws(log, chosen),
        transcripts=transcripts_at(log.rows["transcript"], chosen) if log.transcriber else None,
        random_questions=tuple(question or "" for question in questions) if any(questions) else (),
        full=full,
        full_source=None if full is None else "logs",
        diagnoses=(*diagnoses, *([_no_log(task, lost)] if lost and ids else [])),
        prompt_checksum=log.note.prompts if log.note else None,
    )
