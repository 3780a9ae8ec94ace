"""Turn a log's rows into one benchmark's 100 scores in canonical order."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from estimator import identity, mmlu
from estimator.benchmarks import BENCHMARKS, ITEMS, MAX_MISSING, Benchmark
from estimator.curves import Array
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.readers import filenames
from estimator.readers.limits import IncompleteError, IrrelevantError
from estimator.readers.logs import METRICS, Log, Row
from estimator.readers.results import Results
from estimator.runs import Answers
from estimator.scores import check_scores, is_score

Rows = dict[tuple[int, ...], list[Row]]
STRICT, FLEXIBLE = ("strict-match", "get-answer"), "flexible-extract"
_TASKS = ", ".join(benchmark.task for benchmark in BENCHMARKS.values())


def benchmarks_in(log: Log, fallback: Benchmark | None) -> list[Benchmark]:
    found = {key for key, _ in log.items} or ({"mmlu"} if log.subjects else set())
    if found:
        return [benchmark for key, benchmark in BENCHMARKS.items() if key in found]
    named = filenames.benchmark_in_name(log.origin.path)
    if log.others or not log.textless or (log.task and not (named and _is_own_task(log.task, named))):
        raise IrrelevantError(
            f"{log.origin}: this is another task's log; none of its questions is a tinyBenchmarks item. "
            f"Use the logs of {_TASKS}."
        )
    if benchmark := named or fallback:
        return [benchmark]
    raise InputError(f"{log.origin}: the log has no question text to tell its benchmark by. Choose one (--benchmark).")


def _is_own_task(task: str, benchmark: Benchmark) -> bool:
    subject = benchmark.key == "mmlu" and task.removeprefix("mmlu_") in mmlu.SUBJECT_SIZES
    return subject or task.lower() in (benchmark.task.lower(), benchmark.full_task)


def is_task_variant(log: Log, benchmark: Benchmark) -> bool:
    """Tasks such as `gsm8k_cot` ask the same questions with another prompt."""
    task = log.task or ""
    return task.startswith(benchmark.key) and not _is_own_task(task, benchmark)


def is_full_task(log: Log, benchmark: Benchmark) -> bool:
    if log.task and _is_own_task(log.task, benchmark) and not log.task.startswith("tiny"):
        return True
    return log.others > MAX_MISSING or len({row.doc_id for row in log.textless}) > ITEMS + MAX_MISSING


def _rows_by_item(log: Log, benchmark: Benchmark, whole: bool) -> Rows:
    rows = {positions: list(found) for (key, positions), found in log.items.items() if key == benchmark.key}
    if not log.textless:
        return rows
    if whole and benchmark.key in ("mmlu", "truthfulqa"):
        raise IrrelevantError(f"{log.origin}: without question text the 100 items cannot be found. Use the whole log.")
    positions: dict[int | None, tuple[int, ...]] = {}
    for item in identity.items(benchmark.key):
        doc_id = item.full_id if whole else item.position
        positions[doc_id] = (*positions.get(doc_id, ()), item.position)
    for row in log.textless:
        if row.doc_id is None or not (whole or row.doc_id in positions):
            raise InputError(
                f"{row.where}: the row has neither question text nor a doc_id from 0 to {ITEMS - 1}. "
                "Use the file as the harness wrote it."
            )
        if row.doc_id in positions:
            rows.setdefault(positions[row.doc_id], []).append(row)
    return rows


def _metric(log: Log, benchmark: Benchmark, rows: Rows, whole: bool) -> str:
    wanted = [benchmark.metric, benchmark.full_metric]
    for name in wanted[::-1] if whole else wanted:
        if not rows or any(row.metric(name) is not None for found in rows.values() for row in found):
            return name
    raise IrrelevantError(
        f"{log.origin}: these are {benchmark.title}'s questions, but the rows have no {benchmark.metric!r}. "
        f"Use the log of {benchmark.task}."
    )


def _number(value: Any) -> float | None:
    if isinstance(value, str):  # some releases log NumPy values as text
        value = {"True": 1, "False": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}.get(value, value)
    try:
        return float(value) if isinstance(value, Real | np.bool_) else None
    except OverflowError:
        return None


def _score(row: Row, metric: str) -> float:
    value = row.metric(metric)
    score = np.nan if value is None else _number(value)
    if score is None or not (np.isnan(score) or is_score(score)):
        raise InputError(
            f"{row.where}: {metric} is {excerpt(value)}, but a score lies between 0 and 1. "
            "Use the file as the harness wrote it."
        )
    return score


def _agreed_score(rows: Iterable[Row], metric: str, position: int) -> float:
    scored = [(row, score) for row in rows if not np.isnan(score := _score(row, metric))]
    for row, score in scored[1:]:
        if score != scored[0][1]:
            raise InputError(
                f"{row.where}: item {position} has two different scores, {score:g} here and {scored[0][1]:g} in "
                f"{scored[0][0].where}. Keep each run in a file of its own."
            )
    return scored[0][1] if scored else np.nan


def _place(rows: Rows, benchmark: Benchmark, metric: str, whole: bool) -> Array:
    scores = np.full(ITEMS, np.nan)
    for positions, found in rows.items():
        if whole:
            # A full test set can hold a question twice; the item is the one at its known row.
            full_id = identity.items(benchmark.key)[positions[0]].full_id
            found = [row for row in found if row.doc_id == full_id] or found
        if (whole and len(found) == 1) or len(positions) == 1:
            scores[list(positions)] = _agreed_score(found, metric, positions[0])
            continue
        # A repeated item is asked twice with different examples, so its two rows may differ.
        own = {position: [row for row in found if row.doc_id == position] for position in positions}
        if sum(map(len, own.values())) < len(found) or (len(found) > 1 and not all(own.values())):
            ordered = sorted(found, key=lambda row: (row.doc_id or 0, np.nan_to_num(_score(row, metric), nan=2)))
            own = {positions[0]: ordered[: (len(ordered) + 1) // 2], positions[1]: ordered[(len(ordered) + 1) // 2 :]}
        for position, its_rows in own.items():
            scores[position] = _agreed_score(its_rows, metric, position)
    return scores


def _split_filters(log: Log, rows: Rows) -> tuple[Rows, Rows]:
    """GSM8K's strict and flexible rows. Before 0.4.7 rows name no filter, and an item's strict row comes first."""
    strict: Rows = {}
    flexible: Rows = {}
    for positions, found in rows.items():
        unnamed = [row for row in found if row.filter is None]
        if len(unnamed) == 2 and (unnamed[0].strict, unnamed[1].strict) == (False, True):
            unnamed.reverse()
        second = [unnamed.pop()] if len(unnamed) == 2 else []
        strict[positions] = unnamed + [row for row in found if row.filter in STRICT]
        flexible[positions] = second + [row for row in found if row.filter == FLEXIBLE]
    lone_flexible = not any(flexible.values()) and any(
        row.strict is False for found in strict.values() for row in found
    )
    if lone_flexible or not any(strict.values()):
        raise IrrelevantError(
            f"{log.origin}: the rows of the filter strict-match, which the board ranks, are not there. "
            "Use the whole log of tinyGSM8k."
        )
    return strict, flexible


def _full_score(log: Log, benchmark: Benchmark, metric: str) -> float | None:
    seen = max(log.everything.values(), key=len, default={})
    if len(seen) != benchmark.size or len({key for key, _ in log.items}) > 1:
        return None
    by_subject: dict[str | None, list[float]] = {}
    for key, metrics in seen.items():
        score = _number(metrics[METRICS.index(metric)])
        if score is None or not is_score(score):
            return None
        by_subject.setdefault(key[0], []).append(score)
    if benchmark.key == "mmlu" and set(by_subject) != set(mmlu.SUBJECT_SIZES):
        return None
    # Sorted, so that the order of the rows cannot change the last digit.
    return float(np.clip(np.mean(sorted(np.mean(sorted(scores)) for scores in by_subject.values())), 0, 1))


def _with_protocol(answers: Answers, log: Log, results: Results, metric: str, whole: bool) -> Answers:
    benchmark = BENCHMARKS[answers.benchmark]
    full_tasks = [benchmark.full_task, *(f"mmlu_{subject}" for subject in sorted(log.subjects))]
    tasks = [*full_tasks, benchmark.task] if whole else [benchmark.task, *full_tasks]
    if log.task and is_task_variant(log, benchmark):
        tasks = [log.task]
    task = next((task for task in tasks if task in results.shots), None)
    in_prompt = benchmark.shots_in_prompt if task == benchmark.task else 0
    return replace(
        answers,
        shots=results.shots[task] + in_prompt if task else None,
        chat_template=results.chat_template,
        other_prompt=answers.other_prompt or results.system_instruction,
        harness_score=results.figure(tasks[0], metric),
    )


def answers_from(log: Log, benchmark: Benchmark, results: Results | None) -> Answers:
    whole = is_full_task(log, benchmark)
    named_mc1 = not log.truthfulqa_metrics and "mc1" in log.origin.path.name
    if benchmark.key == "truthfulqa" and (log.truthfulqa_metrics == {"mc1"} or named_mc1):
        raise IrrelevantError(
            f"{log.origin}: this is TruthfulQA mc1, and the board's metric is mc2. Use the log of tinyTruthfulQA."
        )
    rows = _rows_by_item(log, benchmark, whole)
    metric = _metric(log, benchmark, rows, whole)
    flexible = None
    if benchmark.key == "gsm8k":
        rows, flexible_rows = _split_filters(log, rows)
        flexible = np.clip(_place(flexible_rows, benchmark, metric, whole), 0, 1)
    scores = _place(rows, benchmark, metric, whole)
    try:
        scores = check_scores(scores, f"{log.origin} (cut off at line {log.cut_at})" if log.cut_at else str(log.origin))
    except InputError as error:
        raise (IrrelevantError if whole else IncompleteError)(str(error)) from None

    docs = {at: doc for (key, positions), doc in log.docs.items() if key == benchmark.key for at in positions}
    split_known = len(docs) == ITEMS and all(split in ("indomain", "zeroshot") for _, split in docs.values())
    full = _full_score(log, benchmark, metric)
    answers = Answers(
        benchmark.key,
        scores,
        evidence="logs-without-text" if log.textless else "logs",
        full=full,
        full_source=None if full is None else "logs",
        flexible=flexible if flexible is not None and np.isnan(flexible).sum() <= MAX_MISSING else None,
        other_prompt=is_task_variant(log, benchmark),
        zero_shot_items=tuple(sorted(at for at in docs if docs[at][1] == "zeroshot")) if split_known else None,
        questions={at: question for at, (question, _) in docs.items()},
    )
    return _with_protocol(answers, log, results, metric, whole) if results else answers
