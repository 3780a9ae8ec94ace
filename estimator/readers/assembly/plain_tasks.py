"""Score the logs of tasks without tiny items. The results file tells their sizes, metrics and groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from estimator.answers.chance import chance_of
from estimator.answers.diagnosis import UNANSWERED
from estimator.answers.observations import Facts
from estimator.answers.warnings import not_random
from estimator.benchmarks.task import FLEXIBLE, plain_task
from estimator.deeper.order import MAX_SIZE
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt, one_line
from estimator.parameters.curves import Array, answered_mean
from estimator.readers.assembly.columns import TinyRows, answers_of
from estimator.readers.assembly.conditions import Reading
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import Part, truncation
from estimator.readers.files.limits import IrrelevantError, UnansweredError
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
        return {metric: self._objection(metric) for metric in metrics}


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
    if sum(sizes.values()) > MAX_SIZE:
        raise IrrelevantError(
            f"{log.origin}: {one_line(name)} is past the limit of {MAX_SIZE:,} items. Give its subtasks."
        )
    weightings, chances = logged.weightings(metric), _chances(logs, metric)
    # A subtask that was not reached is taken to be like the others.
    chances = dict.fromkeys(sizes, round(float(np.mean([*chances.values()])), 4)) | chances
    task = plain_task(name, sizes, *metric, weightings.pop() if len(weightings) == 1 else None, chances)
    usable = [other for other, objection in objections.items() if not objection]
    if metric.filter != FLEXIBLE and Metric(metric.name, FLEXIBLE) in usable:
        task = replace(task, aside_filter=FLEXIBLE)
    lost = results.lost_logs(task.parts, log.files.values())
    answers = answers_of(log, task, metric.name, seed, TinyRows(), lost=lost)
    if not answers.random_count:
        shrunk = Message(" For a benchmark that `shrink` made, give its file with ", Option("suite"), ".")
        cause = Message(f"{log.origin}: [not_random] ", not_random(answers)[0].message, shrunk)
        raise IrrelevantError(Message(cause, f" On just these items, it scores {log.plain_means(usable)}."))
    if np.isnan(answers.by_item()).all():
        if causes := [fault for fault in answers.diagnoses if fault.code in UNANSWERED]:
            return Part(log.origin, task, UnansweredError(log.origin, task, causes[0]), results)
        raise IrrelevantError(f"{log.origin}: none of its items is answered. Run the task again.")
    evidence = "logs-without-text" if answers.question_marks is None else "logs"
    answers = replace(answers, evidence=evidence, metric=metric.name)  # type: ignore[arg-type]
    reading = Reading.of(
        log, answers, metric.name, log.requests, (name, *task.parts), (one_line(name),), answers.full is None
    )
    part = Part(log.origin, task, answers, warnings=truncation(log), reading=reading)
    if len(usable) > 1 and not any(str(metric) == asked for asked in users_metrics):
        chosen = f"{task.title} is scored by {one_line(str(metric))}. Its rows average {log.plain_means(usable)}."
        part.warnings.append(Notice("skipped", Message(chosen, " Choose another with ", Option("metric"), ".")))
    return part
