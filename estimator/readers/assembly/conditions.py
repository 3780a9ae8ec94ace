"""How a task was asked: what its log shows of that, and what the results file adds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimator.answers import protocol
from estimator.answers.answers import Answers
from estimator.answers.invocation import WITHOUT_RESULTS_FILE
from estimator.answers.observations import Request, seed_mark
from estimator.answers.question_checksums import QUESTIONS_CHECKSUM
from estimator.benchmarks import Benchmark
from estimator.notices import Notice, first_few, one_line
from estimator.readers.assembly.columns import is_by_likelihood, row_means
from estimator.readers.assembly.log import Log
from estimator.readers.logs.invocation import for_benchmark
from estimator.readers.logs.results import MAX_MEAN_ERROR, ResultsFile
from estimator.readers.logs.setup import setup_of, wasted_replies

_BY_LIKELIHOOD = ("multiple_choice", "loglikelihood", "loglikelihood_rolling")


@dataclass(frozen=True)
class Reading:
    """Answers as the log alone gives them. The results file may come later, and tells the protocol."""

    answers: Answers
    metric: str
    tasks: tuple[str, ...]
    """The names under which a results file may list it, the likeliest first."""
    median_prompt_tokens: float
    p90_prompt_tokens: float
    generates: bool
    shows_reasoning: bool
    is_by_likelihood: bool
    has_settings: bool
    """Whether the rows hold the settings that their replies were generated with."""
    has_other_replies: bool
    """Whether any row has several replies that differ."""
    token_limit: int | None
    """The most new tokens that a request allowed, where the log says."""
    tasks_run: tuple[str, ...]
    """What --tasks named for it; empty where the files do not tell."""
    is_partial: bool
    """Whether it holds only some questions of a full task."""
    row_means: dict[str, tuple[float, float]]
    """By harness task, the mean of its rows as they were logged, without repeats and with them."""

    @property
    def lacks_tiny_items(self) -> bool:
        """Whether it is no random sample, and some tiny items were not asked either."""
        return bool(self.answers.ignored and np.isnan(self.answers.scores).any())

    @classmethod
    def of(
        cls,
        log: Log,
        answers: Answers,
        metric: str,
        requests: Sequence[Request],
        tasks: tuple[str, ...],
        tasks_run: tuple[str, ...],
        is_partial: bool,
    ) -> "Reading":
        shown = [name for request in requests for name in request.departures]
        usual = {name for name in {*shown} if shown.count(name) > len(requests) / 2}
        usual |= {*shown} & {"sampling"}  # a group samples if any subtask does
        departures = (*(name for name in protocol.DEPARTURES if name in usual), *answers.departures)
        median, p90 = np.quantile([request.tokens for request in requests] or [0], [0.5, 0.9]).tolist()
        facts = log.observer.facts()
        return cls(
            replace(answers, departures=departures),
            metric,
            tasks,
            median,
            p90,
            generates=bool(facts["has_reply"].any()),
            shows_reasoning=bool(facts["has_reasoning"].any()),
            is_by_likelihood=is_by_likelihood(log, answers.definition),
            has_settings=bool(facts["has_settings"].any()),
            has_other_replies=bool(facts["has_other_replies"].any()),
            token_limit=requests[0].token_limit if requests else None,
            tasks_run=tasks_run,
            is_partial=is_partial,
            row_means=row_means(log, answers.definition, metric),
        )


def totals_note(reading: Reading, results: ResultsFile) -> list[Notice]:
    """Return a note if the results file has a figure that should be the mean of some rows, and is not."""
    task, mismatches = reading.answers.definition, []
    for name, (mean, mean_with_repeats) in reading.row_means.items():
        figure = results.figure(name, reading.metric, task.filters)
        # A tiny task's figure is an estimate of the full score.
        is_a_mean = results.metric_facts(name, reading.metric)[0] == "mean" and not (
            task.count and name.startswith("tiny")
        )
        if (
            is_a_mean
            and figure is not None
            and min(abs(figure - mean), abs(figure - mean_with_repeats)) >= MAX_MEAN_ERROR
        ):
            mismatches.append(f"{100 * figure:.1f} for {one_line(name)}, whose rows average {100 * mean:.1f}")
    message = (
        f"The results file disagrees with its logs: {results.origin} has {first_few(mismatches, 3, '; ')}. The rows "
        "count. If a log was not graded again on purpose, check that both files are whole and of the same run."
    )
    return [Notice("totals", message)] if mismatches else []


def first_reply_note(reading: Reading, results: ResultsFile) -> list[Notice]:
    """Return a note if the task generates several replies to each item, and grades only the first."""
    task, config = reading.answers.definition, _config(reading, results)
    wasted = wasted_replies(config, next(iter(task.filters), "none")) if reading.generates else 0
    message = (
        f"{task.title} generates {wasted + 1} replies to each item, but its filter grades only the first, so the "
        "others add nothing to this score. Set the task's `repeats` to 1, and use `tinyboard run --repeats`."
    )
    return [Notice("first_reply", message)] * (wasted > 0)


def _config(reading: Reading, results: ResultsFile | None) -> Mapping[str, Any]:
    """Return the configuration of the task, or of its first subtask."""
    configs = results.configs if results else {}
    return next((configs[task] for task in reading.tasks if task in configs), {})


def _sampling(reading: Reading, results: ResultsFile | None, generation: Mapping[str, Any]) -> tuple[bool, set[str]]:
    """Return whether the answers count as sampled, and how that departs from the task's protocol, if it does."""
    config, backend = _config(reading, results), results.settings.get("backend", "") if results else ""
    if reading.is_by_likelihood or (not reading.generates and config.get("output_type") in _BY_LIKELIHOOD):
        return False, set()
    if results and results.is_sampling_forced:
        return True, {"forced_sampling"}
    # Unlike a server, transformers ignores the temperature where do_sample is off.
    is_switched_off = backend.startswith("hf") and str(generation.get("do_sample")).lower() == "false"
    if not is_switched_off and ("sampling" in reading.answers.departures or protocol.is_sampling(generation)):
        # No standard benchmark samples. Any other task may ask for it, unless the command line did.
        given = results.generation if results else {}
        own = {name: value for name, value in generation.items() if name not in given}
        is_departure = reading.answers.definition.prompts or (
            protocol.is_sampling(given) and not protocol.is_sampling(own)
        )
        return True, {"sampling"} if is_departure else set()
    has_settings = reading.has_settings or config.get("generation_kwargs") or "temperature" in generation
    return reading.has_other_replies or not has_settings, set()


def _length_departures(reading: Reading, results: ResultsFile | None, generation: Mapping[str, Any]) -> dict[str, Any]:
    """Return whether the window or the limit of new tokens was too small, by the name of the departure."""
    benchmark = reading.answers.definition
    limit = (reading.token_limit or protocol.token_limit(generation)) if reading.generates else None
    if not results:
        return {"token_limit": protocol.is_below_standard(limit, benchmark)}
    # A full task's own limit is that of its published scores, so it is standard too.
    is_task_default = limit and protocol.token_limit(results.generation) is None
    if reading.generates and results.is_chat_endpoint:
        limit = limit or protocol.DEFAULT_TOKEN_LIMIT
    # A model's own window cuts its longest prompts in published scores too, so only a chosen one must hold those.
    needed = reading.p90_prompt_tokens if results.is_window_chosen else reading.median_prompt_tokens
    window = results.window if results.window and not results.is_chat_endpoint else math.inf
    return {
        "token_limit": not is_task_default and protocol.is_below_standard(limit, benchmark),
        "short_window": needed > window,
        "window_spent": limit and needed <= window < needed + limit,
    }


def _setup(reading: Reading, results: ResultsFile | None, generation: Mapping[str, Any]) -> dict[str, str]:
    task, setup = reading.answers.definition, {}
    names = [name for name in reading.tasks if results and name in results.configs]
    # A run's folder describes only the subtasks that it has reached.
    is_described = names and (names[0] not in task.parts or len(names) >= len(task.parts))
    if results and is_described:
        configs = {name: results.configs[name] for name in names}
        setup = setup_of(configs, reading.metric, task.filters, results.generation)
    if reading.generates:
        limit = reading.token_limit or protocol.token_limit(generation)
        setup |= {"token_limit": str(limit or protocol.DEFAULT_TOKEN_LIMIT)} if limit or results else {}
    if task.is_question_file and results and results.question_file and results.question_file.context:
        setup[QUESTIONS_CHECKSUM] = results.question_file.context
    return setup | ({"reasoning": "true"} if reading.shows_reasoning else {})


def with_protocol(reading: Reading, results: ResultsFile | None) -> Answers:
    """Return the answers with what the results file says of shots, template, sampling and other departures."""
    answers, benchmark = reading.answers, reading.answers.definition
    departed, generation = set(answers.departures), {}
    if results:
        task = next((task for task in reading.tasks if task in results.shots), None)
        config = _config(reading, results)
        of_task = config.get("generation_kwargs")
        generation = (of_task if isinstance(of_task, dict) else {}) | results.generation
        told = {
            "chat_endpoint": results.is_chat_endpoint,
            "system_prompt": results.system_instruction,
        }
        departed |= {name for name, applies in told.items() if applies}
        is_tiny = isinstance(benchmark, Benchmark) and str(task).lower() == benchmark.task.lower()
        in_prompt = benchmark.shots_in_prompt if isinstance(benchmark, Benchmark) and is_tiny else 0
        answers = replace(
            answers,
            shots=results.shots[task] + in_prompt if task else None,
            chat_template=results.chat_template,
            item_marks=results.item_marks.get(benchmark.key),
            harness_score=results.figure(reading.tasks[0], reading.metric, benchmark.filters),
        )
    if results and results.request_seed and answers.draws is not None:
        draws = answers.draws.copy()
        draws["seed"][draws["seed"] == 0] = seed_mark(results.request_seed)
        answers = replace(answers, draws=draws)
    departed |= {name for name, applies in _length_departures(reading, results, generation).items() if applies}
    is_sampled, by_sampling = _sampling(reading, results, generation)
    answers = answers.as_sampled() if is_sampled else answers
    departed = (departed - {"sampling"}) | by_sampling
    if "chat_endpoint" in departed:
        answers = replace(answers, chat_template=True)
    if answers.chat_template:
        departed.discard("edited_prompt")  # a template changes how every prompt ends
    if results and protocol.is_edited(config, benchmark):
        departed.add("edited_prompt")
    departures = tuple(name for name in protocol.DEPARTURES if name in departed)
    other_prompt, setup = bool(departed & set(protocol.PROMPT_CHANGES)), _setup(reading, results, generation)
    answers = replace(answers, departures=departures, other_prompt=other_prompt, setup=setup)
    # An old log's name does not tell its task, but its results file does.
    listed = tuple(task for task in reading.tasks[:1] if results and task in results.shots and not benchmark.parts)
    shared = results.invocation if results else WITHOUT_RESULTS_FILE
    return replace(answers, invocation=for_benchmark(shared, answers, reading.tasks_run or listed, reading.is_partial))
