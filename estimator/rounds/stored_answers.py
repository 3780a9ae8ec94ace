"""A run's stored answers, and the same items asked again without saving anything."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lm_eval.models.api_models import JsonChatStr

from estimator.answers import protocol
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.readers.logs.values import first, number
from estimator.rounds.asking import Ask, graded, jobs_for
from estimator.rounds.baseline import Extension
from estimator.rounds.folder import Item
from estimator.rounds.model import Job, Model, request_of
from estimator.rounds.model_run import ModelRun

CHARACTERS_PER_TOKEN = 4
Reply = Any
"""A text, or a log-likelihood for each option. None where it is unknown, or cannot be drawn again."""


class StoredAnswer(NamedTuple):
    """An item's answer in the first pass."""

    ask: Ask
    task: Task | None
    """None for a task that is in the folder, but not in this run."""
    score: float | None
    item: Item | None = None
    reply: Reply = None
    tokens: float = 0
    """About how many were generated, with any reasoning that the reply leaves out."""


def _reply_in(responses: list[Any]) -> Reply:
    """Return the reply in a row's `resps`."""
    is_text = isinstance(responses[0][0], str)
    return responses[0][0] if is_text else [float(first(option)) for option in responses]


def _requests_in(item: Item) -> list[list[Any]]:
    return [[*request.values()] for request in item.rows[0]["arguments"].values()]


def _answer_of(ask: Ask, task: Task | None, item: Item, model: Model) -> StoredAnswer:
    settings = _requests_in(item)[0][1]
    # One seed for a whole round gives other replies in another round.
    is_repeatable = model.takes_request_seeds or not (isinstance(settings, dict) and protocol.is_sampling(settings))
    score = number(item.logged(task.full_metric, task.filters)) if task else None
    reply = _reply_in(item.rows[0]["resps"])
    tokens = (item.completion_tokens or len(reply) / CHARACTERS_PER_TOKEN) if isinstance(reply, str) else 0
    return StoredAnswer(ask, task, score, item, reply if is_repeatable else None, tokens)


def stored_answers(model_run: ModelRun) -> Iterator[StoredAnswer]:
    """Yield those in the folder and, of a baseline that it goes on from, the scores."""
    questions = model_run.questions
    loaded = {
        questions.tasks[name].task_name: (name, task) for task in questions.benchmarks for name in task.full_tasks
    }
    for log_name in model_run.folder.tasks:
        items = model_run.folder.answers(log_name)
        name, task = loaded.get(log_name, (log_name, None))
        firsts = ((doc_id, item) for (doc_id, repeat), item in items.items() if not (repeat or item.error))
        yield from (_answer_of(Ask(item_id(name, at)), task, item, model_run.model) for at, item in firsts)
    if isinstance(model_run, Extension):
        for task in questions.benchmarks:
            yield from (StoredAnswer(Ask(name), task, score) for name, score in model_run.stored_scores(task).items())


def _job_from_log(model_run: ModelRun, answer: StoredAnswer) -> Job:
    """Return an item's logged requests. Without its task the reply gets no score."""
    assert answer.item
    requests, given = [], model_run.questions.prompting.gen_kwargs  # a row has no keys
    kind = "generate_until" if isinstance(answer.reply, str) else "loglikelihood"
    for prompt, rest, *_ in _requests_in(answer.item):
        rest = given | rest if isinstance(rest, dict) else rest
        requests += request_of(kind, JsonChatStr(*prompt) if isinstance(prompt, list) else prompt, rest)
    return Job(requests)


def ask_again(model_run: ModelRun, stored: Sequence[StoredAnswer]) -> list[StoredAnswer | None]:
    """Return a new answer for each, or None where its request failed. Raises ModelError if the model is gone."""
    model, questions, seed = model_run.model, model_run.questions, model_run.seed
    from_log = {_job_from_log(model_run, answer): answer for answer in stored if not answer.task}
    by_task = {
        task: jobs_for(model, questions, seed, task, [answer.ask for answer in stored if answer.task is task])
        for task in questions.benchmarks
    }
    model.answer([*from_log, *(job for jobs in by_task.values() for job in jobs)])
    new = {
        answer.ask: answer._replace(reply=_reply_in([[response] for _, response in sorted(job.responses.items())]))
        for job, answer in from_log.items()
        if not job.receipt.error
    }
    for task, jobs in by_task.items():
        items = graded(model, questions, seed, task, jobs)[0] if jobs else {}
        new |= {ask: _answer_of(ask, task, item, model) for ask, item in items.items() if not item.error}
    return [new.get(answer.ask) for answer in stored]
