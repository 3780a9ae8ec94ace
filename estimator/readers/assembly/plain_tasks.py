"""Score the logs of tasks without tiny items. The results file tells their sizes, metrics and groups."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.chance import chance_of
from estimator.answers.diagnosis import UNANSWERED
from estimator.answers.observations import Facts
from estimator.benchmarks.items import item_id
from estimator.benchmarks.task import FLEXIBLE, Task, plain_task, with_listed_items
from estimator.deeper.order import MAX_SIZE
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt, one_line
from estimator.parameters.curves import Array, answered_mean
from estimator.readers.assembly.columns import TinyRows, answers_of, has_first_items, misfit, numbered_as_listed
from estimator.readers.assembly.conditions import Reading
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import Part, truncation
from estimator.readers.files.limits import IrrelevantError, UnansweredError, check_item_count
from estimator.readers.files.sources import Origin
from estimator.readers.logs.groups import Group
from estimator.readers.logs.metrics import Metric, chosen_metric
from estimator.readers.logs.results import MAX_MEAN_ERROR, ResultsFile


def _lacks_filter_names(log: Log, results: ResultsFile) -> bool:
    if len(results.filters_of(str(log.task))) < 2 or any(log.rows["filter"]):
        return False
    return len(np.unique(log.rows["doc_id"])) < len(log.rows)


def _name_filters(log: Log, results: ResultsFile) -> None:
    """Name each row's filter by its place, if that gives the results file's figures.

    Before 0.4.7 the harness named none, and logged all items under one filter after another.
    """
    names, filters = results.filters_of(str(log.task)), np.empty(len(log.rows), dtype=object)
    filters[np.argsort(log.rows["doc_id"], kind="stable")] = np.resize(np.array(names, dtype=object), len(filters))

    def fits(metric: str, name: str) -> bool:
        figure = results.raw_figure(str(log.task), metric, name)
        return figure is not None and abs(figure - answered_mean(log.scores[metric][filters == name])) < MAX_MEAN_ERROR

    has_row_for_each = (np.unique(log.rows["doc_id"], return_counts=True)[1] == len(names)).all()
    if has_row_for_each and any(all(fits(metric, name) for name in names) for metric in log.scores):
        log.rows["filter"] = [None if name == "none" else name for name in filters]


def _first_answers(log: Log, metric: Metric) -> tuple[Facts, Array]:
    rows = np.flatnonzero(log.rows["filter"] == metric.filter)
    first = np.unique(log.rows["doc_id"][rows], return_index=True)[1]
    return log.observer.facts()[rows[first]], log.scores_under(metric)[first]


def _chances(logs: Sequence[Log], metric: Metric) -> dict[str, float]:
    """Return what guessing scores on each subtask. One with too few rows to tell gets the chance of all together."""
    rows = [_first_answers(log, metric) for log in logs]
    chances = [chance_of(*own) for own in rows]
    of_all = chance_of(*map(np.concatenate, zip(*rows, strict=True))) if len(logs) > 1 and not all(chances) else 0.0
    return {str(log.task): chance or of_all for log, chance in zip(logs, chances, strict=True)}


def _objection(log: Log, metric: Metric, results: ResultsFile) -> str | None:
    """Say why a metric cannot be estimated from a sample of a task's items, if it cannot."""
    aggregation, higher_is_better = results.metric_facts(str(log.task), metric.name)
    if metric.name in log.bad_scores:
        return log.bad_scores[metric.name]
    scores = log.scores_under(metric)
    if np.isnan(scores).all():
        return "no row has a score"
    if higher_is_better is False:
        return "lower is better on it"
    figure = results.raw_figure(str(log.task), metric.name, metric.filter)
    is_the_mean = None if figure is None else abs(figure - np.nanmean(scores)) < MAX_MEAN_ERROR
    if aggregation in ("mean", "nanmean") or is_the_mean or (aggregation is None and figure is None):
        return None
    return f"it is aggregated by {excerpt(aggregation)}" if aggregation else "its result is not the mean of its rows"


@dataclass(frozen=True)
class LoggedTask:
    name: str
    logs: list[Log]
    """Its own, or a group's subtasks'."""
    results: ResultsFile

    @cached_property
    def _counts(self) -> list[dict[str, int]]:
        """Each subtask's number of items, by the logs and by the results file. They differ with --samples."""
        stated = self.results.sizes | self.results.counts
        return [stated | {str(log.task): len(set(log.rows["doc_id"].tolist())) for log in self.logs}, stated]

    def weightings(self, metric: Metric) -> set[bool]:
        """Return the values of `mean_of_parts` that fit the results file."""
        group = self.results.groups.get(self.name)
        return group.weightings(metric, self._counts) if group else {False}

    def _objection(self, metric: Metric) -> str | None:
        of_logs = next(filter(None, (_objection(log, metric, self.results) for log in self.logs)), None)
        return of_logs or (None if self.weightings(metric) else "the group's score is no mean of its subtasks'")

    @cached_property
    def objections(self) -> dict[Metric, str | None]:
        """Its metrics, each with why it cannot be estimated."""
        first = self.logs[0]
        names = sorted(first.scores, key=self.results.rank_of_metric(str(first.task)))
        metrics = (Metric(name, filter_name) for name in names for filter_name in dict.fromkeys(first.rows["filter"]))
        return {metric: self._objection(metric) for metric in metrics} | first.unread_metrics


def tasks_in(logs: Sequence[Log], results: ResultsFile, groups: Iterable[Group]) -> Iterator[LoggedTask]:
    """Yield each task of one evaluation: those of the `groups` that can be scored, and then each other log."""
    waiting = list(logs)
    for log in logs:
        if _lacks_filter_names(log, results):
            _name_filters(log, results)
    for group in groups:
        task = LoggedTask(group.name, [log for log in waiting if log.task in group.subtasks], results)
        has_each_once = task.logs and len({log.task for log in task.logs}) == len(task.logs)
        if has_each_once and results.sizes.keys() >= {*group.subtasks} and not all(task.objections.values()):
            waiting = [log for log in waiting if log not in task.logs]
            yield task
    yield from (LoggedTask(str(log.task), [log], results) for log in waiting)


def _as_part(log: Log, task: Task, lost: Collection[str]) -> Answers:
    """Return the answers to just the log's items, as part of the task."""
    names, doc_ids = log.rows["task"].tolist(), log.rows["doc_id"].tolist()
    if not all(0 <= doc_id < task.full_tasks[name] for name, doc_id in zip(names, doc_ids, strict=True)):
        raise misfit(log, task)
    ids = list(map(item_id, names, doc_ids))
    check_item_count(len(set(ids)), log.origin, task.title)
    part = with_listed_items(task, set(ids), has_first_items(log) and not lost)
    return answers_of(numbered_as_listed(log, part, ids), part, task.full_metric, 0, TinyRows())


def _answers(log: Log, task: Task, seed: int, lost: Collection[str]) -> Answers:
    """Return the answers to the task if the log has a random sample of it, and otherwise to part of it."""
    if task.size > MAX_SIZE:  # it has no order
        return _as_part(log, task, lost)
    answers = answers_of(log, task, task.full_metric, seed, TinyRows(), lost=lost)
    is_sample = answers.random_count and not (answers.ignored and has_first_items(log))
    return answers if is_sample else _as_part(log, task, lost)


def refusal_of_unanswered(origin: Origin, answers: Answers) -> InputError | None:
    """Return why the answers cannot be scored, if no item is answered."""
    if not np.isnan(answers.by_item()).all():
        return None
    if causes := [fault for fault in answers.diagnoses if fault.code in UNANSWERED]:
        return UnansweredError(origin, answers.definition, causes[0])
    return IrrelevantError(f"{origin}: none of its items is answered. Run the task again.")


def other_metrics_note(log: Log, task: Task, usable: Sequence[Metric], users_metrics: Sequence[str]) -> list[Notice]:
    """Return a note on what the other metrics give, unless the user named the task's in full."""
    metric = str(Metric.of(task))
    if len(usable) < 2 or metric in users_metrics:
        return []
    chosen = f"{task.title} is scored by {one_line(metric)}. Its rows average {log.plain_means(usable)}."
    return [Notice("skipped", Message(chosen, " Choose another with ", Option("metric"), "."))]


def part_of_task(logged: LoggedTask, users_metrics: Sequence[str], seed: int) -> Part:
    """Return a task's answers, under one of the chosen metrics or else its first usable one."""
    name, logs, results = logged.name, logged.logs, logged.results
    log, group = Log.joined(logs), results.groups.get(name)
    if not log.scores:
        raise IrrelevantError(f"{log.origin}: the rows have no scores. Run the task again without --predict_only.")
    if unnamed := next((each for each in logs if _lacks_filter_names(each, results)), None):
        raise IrrelevantError(
            f"{unnamed.origin}: the task has several filters, but the rows do not name theirs, and their order does "
            "not give the results file's figures. Use the log as the harness wrote it, or run the task again with "
            "lm-eval 0.4.7 or later."
        )
    wanted = users_metrics
    if log.note:
        seed, wanted = log.note.seed, users_metrics or ([log.note.metric] if log.note.metric else [])
    objections = logged.objections
    if group:  # the metrics that the harness aggregates come first
        objections = dict(sorted(objections.items(), key=lambda pair: results.raw_figure(name, *pair[0]) is None))
    metric = chosen_metric(objections, wanted, f"{log.origin}, {one_line(name)}")
    sizes = {task: results.sizes[task] for task in (group.subtasks if group else [name])}
    weightings, chances = logged.weightings(metric), _chances(logs, metric)
    # A subtask that was not reached is taken to be like the others.
    chances = dict.fromkeys(sizes, round(float(np.mean([*chances.values()])), 4)) | chances
    task = plain_task(name, sizes, *metric, weightings.pop() if len(weightings) == 1 else None, chances)
    if (file := results.question_file) and file.task == name:
        task = replace(task, questions_digest=file.digest, item_names=file.item_names)
    usable = [other for other, objection in objections.items() if not objection]
    if metric.filter != FLEXIBLE and Metric(metric.name, FLEXIBLE) in usable:
        task = replace(task, aside_filter=FLEXIBLE)
    answers = _answers(log, task, seed, results.lost_logs(task.parts, log.files.values()))
    if unanswered := refusal_of_unanswered(log.origin, answers):
        return Part(log.origin, answers.definition, unanswered, results)
    evidence = "logs-without-text" if answers.question_marks is None else "logs"
    answers = replace(answers, evidence=evidence, metric=metric.name)  # type: ignore[arg-type]
    reading = Reading.of(
        log, answers, metric.name, log.requests, (name, *task.parts), (one_line(name),), answers.full is None
    )
    warnings = truncation(log) + other_metrics_note(log, task, usable, users_metrics)
    return Part(log.origin, answers.definition, answers, warnings=warnings, reading=reading)
