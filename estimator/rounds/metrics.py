"""How a loaded task grades: which of its metrics a run can estimate, and with what code."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import lm_eval

from estimator.benchmarks import Task
from estimator.errors import InputError
from estimator.notices import excerpt, first_few
from estimator.plain import checksum_of
from estimator.readers.logs.metrics import Metric
from estimator.readers.logs.values import number
from estimator.rounds.folder import Item
from estimator.rounds.quiet import quietly

_MADE_UP_REPLY = "pass"


def _renamed_metrics(task: Any) -> set[str]:
    """Return the declared metrics that are logged under other names, as HumanEval's pass_at_k is under pass@1.

    The harness learns those names only as it grades, so this has it grade a made-up reply.
    """
    functions = {entry["metric"].__name__ for entry in task.config.metric_list or () if callable(entry["metric"])}
    if functions and task.OUTPUT_TYPE == "generate_until":
        with quietly(), suppress(Exception):  # a grader may need a real reply; the first round then shows its names
            task.build_all_requests(samples=[0])
            (request,) = task.instances
            request.resps = [_MADE_UP_REPLY] * request.repeats
            task.apply_filters()
            return functions - {*task.process_results(request.doc, [*request.filtered_resps.values()][:1])}
    return set()


def objections_to(task: Any) -> dict[Metric, str | None]:
    """Return a harness task's metrics, each with why a sample of items cannot estimate it."""
    renamed = _renamed_metrics(task)
    directions, objections = task.higher_is_better(), dict[Metric, str | None]()
    for name, function in task.aggregation().items():
        objection = "lower is better on it" if directions.get(name) is False else None
        if getattr(function, "__name__", "") not in ("mean", "nanmean"):
            objection = "it is not a mean of per-item scores"
        objections |= {Metric(name, None if each.name == "none" else each.name): objection for each in task._filters}
    return {metric: objection for metric, objection in objections.items() if metric.name not in renamed}


def _files_of(setting: Any) -> set[Path]:
    if isinstance(setting, dict | list):
        return set().union(*map(_files_of, setting.values() if isinstance(setting, dict) else setting))
    return {Path(setting.__code__.co_filename)} if hasattr(setting, "__code__") else set()


def grading_code(task: Any) -> str:
    """Return a checksum of the user's own files that a task grades with. The harness logs no function's helpers."""
    files = _files_of([task.config.process_results, task.config.metric_list, task.config.filter_list])
    own = (file for file in files if file.is_file() and not file.is_relative_to(Path(lm_eval.__file__).parent))
    return checksum_of(sorted(file.read_text("utf-8") for file in own))


def check_scores(task: Task, items: Iterable[Item], is_first_round: bool) -> None:
    """Refuse a task whose answers show that its metric is no score from 0 to 1."""
    answered = [item for item in items if not item.error]
    values = [value for item in answered if (value := item.logged(task.full_metric, task.filters)) is not None]
    others = sorted({metric for item in answered for metric, _ in item.scores} - {task.full_metric})
    cannot = f"{task.title}: cannot estimate '{task.full_metric}'"
    remedy = "Have the task give a score from 0 to 1 for each item under that name"
    remedy += f", or choose another with --metric. It logs {first_few(others, 6)}." if others else "."
    if answered and not values and is_first_round:
        raise InputError(f"{cannot}: no item is graded by it. {remedy}")
    for value in values:
        if (score := number(value)) is None or not (0 <= score <= 1 + 1e-6 or math.isnan(score)):
            raise InputError(f"{cannot}: an item has {excerpt(value)}. {remedy}")
