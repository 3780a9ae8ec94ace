"""Take the answers beyond a benchmark's tiny items from a log of its full task."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from estimator.benchmarks import Benchmark
from estimator.benchmarks.items import item_id
from estimator.benchmarks.scores import is_score
from estimator.deeper.answers import DeeperAnswers, start_of_order
from estimator.deeper.order import Order, has_order, order_of, tiny_ids
from estimator.readers.assembly.log import Log, Tally
from estimator.readers.assembly.ordering import Placed
from estimator.readers.logs.values import number


class _Answer(NamedTuple):
    score: float
    mark: str | None
    question: str | None


def _task_of(benchmark: Benchmark, topic: str | None, task: str | None) -> str:
    if not benchmark.parts:
        return benchmark.full_task
    named = benchmark.full_task_of(task or "")
    return str(named) if named in benchmark.parts else benchmark.part_of(topic or "")


def _by_id(tally: Tally, log: Log, benchmark: Benchmark, metric: str) -> dict[str, _Answer]:
    """Return a filter's rows by their logged id. A row without a usable score is unanswered."""
    column, answers = log.metrics.index(metric), {}
    for (topic, doc_id, mark, task), (*metrics, question) in tally.items():
        score = number(metrics[column])
        name = item_id(_task_of(benchmark, topic, task), -1 if doc_id is None else doc_id)
        answers[name] = _Answer(score if score is not None and is_score(score) else np.nan, mark, question)
    return answers


def _misplaced(placed: Placed, benchmark: Benchmark) -> dict[str, str]:
    """Return the true id of each tiny item that is logged under another."""
    pairs = zip(placed, benchmark.items, tiny_ids(benchmark), strict=True)
    logged = ((item_id(item.task, row.doc_id), name) for row, item, name in pairs if row and row.doc_id is not None)
    return {logged_id: true_id for logged_id, true_id in logged if logged_id != true_id}


def _renumbered(answers: Mapping[str, _Answer], true_ids: Mapping[str, str]) -> dict[str, _Answer]:
    """Give the tiny items their true ids, and the rows that had those the ids that become free."""
    displaced, free = set(true_ids.values()) - set(true_ids), set(true_ids) - set(true_ids.values())
    new_ids = dict(zip(sorted(displaced), sorted(free), strict=False)) | dict(true_ids)
    return {new_ids.get(name, name): answer for name, answer in answers.items()}


def _start(answers: Mapping[str, _Answer], order: Order, log: Log) -> DeeperAnswers:
    return start_of_order({name: answer.score for name, answer in answers.items()}, order, str(log.origin))


def deeper_answers(log: Log, benchmark: Benchmark, metric: str, placed: Placed, seed: int) -> DeeperAnswers | None:
    """Return the log's answers on the start of the order, or None if it holds only tiny items.

    `placed` has the tiny items' rows. They were found by their text, so they show whether `doc_id` can be trusted.
    """
    tally = log.tally_of(benchmark)
    if not has_order(benchmark) or len(tally) <= len({id(row) for row in placed if row}):
        return None
    order, true_ids = order_of(benchmark, seed), _misplaced(placed, benchmark)
    # In a whole log, wrong ids change no score. One with more rows than the task has is of no use.
    answers = _renumbered(_by_id(tally, log, benchmark, metric), true_ids) if len(tally) <= len(order) else {}
    is_whole = len(answers) == len(order)
    if len(answers) < len(tally) or not answers.keys() <= order.positions.keys() or (true_ids and not is_whole):
        return DeeperAnswers(np.empty(0), seed, ignored=max(len(tally) - order.tiny_count, 1))

    deeper = _start(answers, order, log)
    if len(deeper.scores) <= order.tiny_count and not deeper.ignored:
        return None
    rows = [answers.get(name, _Answer(np.nan, None, None)) for name in order.ids[: len(deeper.scores)]]
    if any(row.question for row in rows):
        marks = np.array([zlib.crc32((row.mark or "").encode()) for row in rows], dtype=np.uint32)
        deeper = replace(deeper, question_marks=marks, questions=tuple(row.question or "" for row in rows))
    if benchmark.aside_filter in log.tallies and benchmark.aside_filter:
        aside = _renumbered(_by_id(log.tallies[benchmark.aside_filter], log, benchmark, metric), true_ids)
        if aside.keys() == answers.keys():
            deeper = replace(deeper, flexible=_start(aside, order, log).scores)
    return deeper
