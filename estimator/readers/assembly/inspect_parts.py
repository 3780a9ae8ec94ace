"""Read an Inspect log as a task of its own, whose items are its samples' ids."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.chance import chance_of
from estimator.answers.pooling import with_true_repeats, without_repeats
from estimator.answers.samples import Sample
from estimator.answers.transcripts import Transcriber
from estimator.benchmarks.finder import finder_of
from estimator.benchmarks.scores import out_of_range
from estimator.benchmarks.task import Task, plain_task, with_listed_items
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt, first_few, one_line
from estimator.parameters.curves import Array, answered_mean
from estimator.readers.assembly.columns import TinyRows, answers_of, numbered_as_listed
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import Part
from estimator.readers.assembly.plain_tasks import refusal_of_unanswered
from estimator.readers.files.limits import IrrelevantError, check_item_count
from estimator.readers.files.sources import Origin
from estimator.readers.logs import inspect
from estimator.readers.logs.metrics import Metric, chosen_metric
from estimator.readers.logs.results import MAX_MEAN_ERROR
from estimator.readers.logs.values import as_mapping, as_mappings, number
from estimator.runs import identity
from estimator.runs.identity import concealed

_SERVING = ("max_connections", "adaptive_connections", "cache", "cache_prompt")


class _Evaluation:
    """A log's header, and its samples as columns."""

    def __init__(self, entries: inspect.Entries, origin: Origin, transcriber: Transcriber | None) -> None:
        self.header: dict[str, Any] = {}
        self.ids: dict[str, int] = {}
        """Each sample's id, with the `doc_id` of its rows."""
        self.reduced: dict[Metric, dict[str, Any]] = {}
        """By metric and reducer, what Inspect made of each id's epochs."""
        self.limits, self.may_vary = Counter[str](), False
        self.log = Log(origin, "samples", finder_of(), transcriber)
        self.log.collect(self._samples(entries))

    def _samples(self, entries: inspect.Entries) -> Iterator[Sample]:
        for line, (key, value) in enumerate(entries):
            if key == "samples" and "id" in as_mapping(value):
                self.limits.update(str(limit.get("type")) for limit in [as_mapping(value.get("limit"))] if limit)
                self.may_vary |= inspect.may_vary(value)
                yield inspect.sample(line, self.ids.setdefault(str(value["id"]), len(self.ids)), value)
            elif key != "reductions":
                self.header[key] = value
            elif self.ids and not any(self.reducers):  # they repeat every explanation, and may be large
                break
            elif value:
                self._add_reduction(as_mapping(value))
        planned = self.spec("dataset").get("sample_ids") if self.ids else None
        for name in dict.fromkeys(map(str, planned if isinstance(planned, list) else ())):
            if name not in self.ids:  # a run that was stopped lacks its slowest samples, which are no random ones
                yield inspect.sample(0, self.ids.setdefault(name, len(self.ids)), {})

    def _add_reduction(self, reduction: Mapping[str, Any]) -> None:
        reducer, scores = reduction.get("reducer") or self.reducers[0], reduction.get("samples")
        for score in as_mappings(scores) if reducer != "mean" else ():
            for name, value in inspect.scores_in(str(reduction.get("scorer")), score).items():
                self.reduced.setdefault(Metric(name, reducer and str(reducer)), {})[str(score.get("sample_id"))] = value

    def spec(self, name: str) -> Mapping[str, Any]:
        return as_mapping(as_mapping(self.header.get("eval")).get(name))

    @property
    def reducers(self) -> list[str | None]:
        """How epochs make one score. None stands for their mean."""
        listed = self.spec("config").get("epochs_reducer")
        return [None if name == "mean" else str(name) for name in (listed if isinstance(listed, list) else ())] or [
            None
        ]

    @property
    def generation(self) -> dict[str, Any]:
        return {**self.spec("model_generate_config"), **as_mapping(as_mapping(self.header.get("plan")).get("config"))}

    def item_scores(self, metric: Metric) -> Array:
        """Return each id's score: Inspect's reduction of its epochs, or else their mean."""
        if metric.filter:
            return np.array([number(self.reduced[metric].get(name)) for name in self.ids], dtype=float)
        scores, items = self.log.scores[metric.name], self.log.rows["doc_id"]
        sums, counts = np.bincount(items, np.nan_to_num(scores)), np.bincount(items, ~np.isnan(scores))
        return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)

    def figures(self) -> dict[Metric, float | None]:
        """Return the metrics that Inspect reports, its headline first, each with its accuracy or mean if it has one."""
        results, figures = as_mapping(self.header.get("results")), dict[Metric, float | None]()
        headline, scores = as_mapping(results.get("headline")), results.get("scores")

        def is_aside(score: Mapping[str, Any]) -> bool:
            fields = {"scorer": "scorer", "score": "name", "reducer": "reducer"}
            return any(headline.get(key) not in (None, score.get(field)) for key, field in fields.items())

        for score in sorted(as_mappings(scores), key=is_aside):
            scorer, reducer = str(score.get("scorer")), score.get("reducer") or self.reducers[0]
            name = key if (key := f"{scorer}.{score.get('name')}") in self.log.scores else scorer
            means = (as_mapping(as_mapping(score.get("metrics")).get(each)) for each in ("accuracy", "mean"))
            figure = next((value for mean in means if (value := number(mean.get("value"))) is not None), None)
            metric = Metric(name, None if reducer in (None, "mean") else str(reducer))
            figures[metric] = figure if figures.get(metric) is None else figures[metric]
        return {metric: None if figure is None or np.isnan(figure) else figure for metric, figure in figures.items()}

    def other_figures(self, metric: Metric) -> list[str]:
        """Return what Inspect reports of a metric's scorer, in words."""
        scores = as_mapping(self.header.get("results")).get("scores")
        return [
            f"{one_line(name)} {value:.3g}"
            for score in as_mappings(scores)
            if metric.name in (score.get("scorer"), f"{score.get('scorer')}.{score.get('name')}")
            for name, figure in as_mapping(score.get("metrics")).items()
            if (value := number(as_mapping(figure).get("value"))) is not None and "stderr" not in name
        ]

    def objection(self, metric: Metric, figure: float | None) -> str | None:
        """Say why a metric cannot be estimated, if it cannot."""
        if metric.name in self.log.bad_scores:
            return "a sample " + self.log.bad_scores[metric.name].split(" ", 2)[2]
        scores = self.item_scores(metric)
        if np.isnan(scores).all() or out_of_range(scores).any():
            return "its samples have no scores from 0 to 1"
        means = answered_mean(scores), answered_mean(self.log.scores[metric.name])  # epochs need not be reduced
        if figure is not None and min(abs(figure - mean) for mean in means) >= MAX_MEAN_ERROR:
            return f"Inspect reports {100 * figure:.1f}, and its samples average {100 * means[0]:.1f}"
        return None


def _task(evaluation: _Evaluation, metric: Metric) -> Task:
    log, config, dataset = evaluation.log, evaluation.spec("config"), evaluation.spec("dataset")
    name = str(evaluation.header["eval"].get("task")).rpartition("/")[2]
    check_item_count(len(evaluation.ids), log.origin, one_line(name))
    size = dataset["samples"] if type(dataset.get("samples")) is int else 0
    first = np.unique(log.rows["doc_id"], return_index=True)[1]
    chance = chance_of(log.observer.facts()[first], log.scores[metric.name][first]) * (not metric.filter)
    # The best of 8 tries is another metric than the best of 2. Only the pass rates allow for their number.
    is_by_epochs = metric.filter and not metric.filter.startswith("pass_")
    reducer = f"{metric.filter}_of_{config.get('epochs')}" if is_by_epochs else metric.filter
    whole = plain_task(name, {name: max(size, len(evaluation.ids))}, metric.name, reducer, chances={name: chance})
    is_chosen = dataset.get("shuffled") or config.get("sample_shuffle") or config.get("sample_id")
    return with_listed_items(whole, evaluation.ids, type(config.get("limit")) is int and not is_chosen)


def _argument(name: str, value: object) -> str:
    """Write a task's argument for a label. Only a short word is shown, since any other value may be private."""
    is_shown = re.fullmatch(r"[a-z-]{1,12}", str(value)) and not identity.is_secret(name)
    public_name, public_value = identity.public_setting(name, value)
    return f"{public_name}={value if is_shown else public_value}"


def _setup(evaluation: _Evaluation, task: Task) -> dict[str, str]:
    """Return how the task was asked and graded, as hashes that two runs can be compared by."""
    spec, generation = evaluation.header["eval"], evaluation.generation
    scorers = as_mappings(spec.get("scorers"))
    aspects = {
        "task": task.full_task,
        "prompt": [as_mapping(evaluation.header.get("plan")).get("steps"), spec.get("task_args") or None],
        "grader": [each.get("options") for each in scorers if each.get("name") == task.full_metric.partition(".")[0]],
        "decoding": [generation.get(name) for name in ("temperature", "top_p", "top_k", "system_message")],
    }
    shown = {"version": spec.get("task_version"), "token_limit": generation.get("max_tokens") or "the model's"}
    given = list(evaluation.spec("task_args_passed").items())[: identity.MAX_SETTINGS]
    shown |= {"arguments": ", ".join(_argument(*pair) for pair in given)} if given else {}
    hashes = {name: concealed(json.dumps(aspect, sort_keys=True, default=str)) for name, aspect in aspects.items()}
    return hashes | {name: one_line(str(value), 60) for name, value in shown.items()}


def _answers(evaluation: _Evaluation, metric: Metric) -> Answers:
    task, ids, log = _task(evaluation, metric), list(evaluation.ids), evaluation.log
    log.rows["task"], log.rows["filter"] = task.full_task, next(iter(task.filters), None)
    numbered = numbered_as_listed(log, task, [ids[at] for at in log.rows["doc_id"].tolist()])
    answers, generation = answers_of(numbered, task, metric.name, 0, TinyRows()), evaluation.generation
    if metric.filter:  # the replies were diagnosed by their own scores
        scores = evaluation.item_scores(metric)[[evaluation.ids[name] for name in task.listed_ids]].clip(0, 1)
        scores[np.isnan(answers.by_item())] = np.nan
        answers = replace(without_repeats(answers), columns={"scores": scores}, full=None, full_source=None)
        answers = replace(answers, transcripts=None)  # no one reply has that score
    if answers.draws is not None and (generation.get("seed") is not None or generation.get("cache")):
        answers.draws["seed"] = 1  # every epoch then sent the same request
    answers = replace(answers, evidence="logs", metric=metric.name, setup=_setup(evaluation, task))
    is_greedy = generation.get("temperature") == 0 and not (evaluation.may_vary or metric.filter)
    return answers if is_greedy else answers.as_sampled()


def _notes(evaluation: _Evaluation, answers: Answers, metric: Metric) -> list[Notice]:
    origin, status, notes = evaluation.log.origin, evaluation.header.get("status"), []
    if status != "success":
        reducer = "" if metric.filter or not any(evaluation.reducers) else " Its epochs count by their mean."
        message = (
            f"{origin}: the run did not finish ({excerpt(status or 'started')}). The samples that it lacks count as "
            f"unanswered.{reducer} Finish it with `inspect eval-retry`."
        )
        notes.append(Notice("truncated", message))
    if evaluation.limits:
        kinds = ", ".join(f"{count:,} the {one_line(kind)} limit" for kind, count in evaluation.limits.most_common(5))
        message = f"{answers.definition.title}: samples hit a limit ({kinds}), and count as Inspect scored them."
        notes.append(Notice("limit", message))
    if any(fault.code in ("cut_off", "empty", "failed") for fault in answers.diagnoses):
        message = (
            "The warnings name lm-eval's flags. In Inspect, --max-tokens sets the token limit, `inspect view` shows a "
            "sample's error, and --retry-on-error asks it again."
        )
        notes.append(Notice("inspect", message))
    if others := evaluation.other_figures(metric) if answers.harness_score is None else []:
        message = f"{answers.definition.title}: this is the samples' mean. Inspect reports {first_few(others, 4)}."
        notes.append(Notice("inspect", message))
    return notes


def _run_facts(evaluation: _Evaluation) -> dict[str, Any]:
    spec = evaluation.header["eval"]
    provider, _, model = str(spec.get("model")).partition("/")
    given = {**evaluation.spec("model_args"), **evaluation.spec("model_generate_config")}
    given |= {"base_url": spec["model_base_url"]} if spec.get("model_base_url") else {}
    arguments = {name: str(value) for name, value in given.items() if value is not None and name not in _SERVING}
    settings = list(identity.answer_changing(arguments, None).items())[: identity.MAX_SETTINGS]
    try:
        created = datetime.fromisoformat(spec["created"]).timestamp()
    except (LookupError, TypeError, ValueError, OverflowError):
        created = None
    return {
        "model": one_line("/".join(filter(None, [provider, identity.public_name(model)]))) or None,
        "settings": dict(identity.public_setting(*pair) for pair in settings),
        "created": created,
        "attempt_of": str(spec.get("task_id")),
    }


def inspect_part(
    entries: inspect.Entries, origin: Origin, wanted: Sequence[str], transcriber: Transcriber | None
) -> Part:
    """Return a log's answers, under one of the wanted metrics or else under Inspect's first usable one."""
    evaluation = _Evaluation(entries, origin, transcriber)
    if not isinstance(evaluation.header.get("eval"), dict):
        raise IrrelevantError(f"{origin}: it lists Inspect logs, but is none. Give the logs themselves.")
    if not evaluation.log.scores:
        cause = "has no scores. Add them with `inspect score`, or run it again without errors"
        cause = cause if evaluation.ids else "has no samples. Run it again to the end, without --no-log-samples"
        raise IrrelevantError(f"{origin}: the Inspect log {cause}.")
    figures, logged = evaluation.figures(), evaluation.log.scores
    every = (Metric(name, reducer) for name in logged for reducer in (*evaluation.reducers, None))
    metrics = [
        each for each in (*figures, *every) if each.name in logged and (each in evaluation.reduced or not each.filter)
    ]
    objections = {each: evaluation.objection(each, figures.get(each)) for each in metrics}
    wanted = [name.removesuffix(",mean") + ",none" * name.endswith(",mean") for name in wanted]
    metric = chosen_metric(objections | evaluation.log.unread_metrics, wanted, str(origin))
    answers, copies = with_true_repeats(_answers(evaluation, metric))
    answers = replace(answers, harness_score=figures.get(metric))
    notes = _notes(evaluation, answers, metric) + copies
    if len(objections) > 1 and not wanted:
        means = [
            f"{one_line(str(each))}: {objection or format(100 * answered_mean(evaluation.item_scores(each)), '.1f')}"
            for each, objection in objections.items()
        ]
        chosen = f"{answers.definition.title} is scored by {one_line(str(metric))}. It has {first_few(means, 6, '; ')}."
        notes.append(Notice("skipped", Message(chosen, " Choose another with ", Option("metric"), ".")))
    outcome = refusal_of_unanswered(origin, answers) or answers
    return Part(origin, answers.definition, outcome, warnings=notes, **_run_facts(evaluation))
