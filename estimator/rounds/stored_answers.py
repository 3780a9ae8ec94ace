"""A run's stored answers, and the same items asked again without saving anything."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lm_eval.models.api_models import JsonChatStr

from estimator.answers import protocol
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.readers.logs.values import first, number
from estimator.rounds.baseline import Extension
from estimator.rounds.folder import Item
from estimator.rounds.model import Model, request_of
from estimator.rounds.model_run import Ask, ModelRun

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
    for log_name, items in model_run.folder.items.items():
        name, task = loaded.get(log_name, (log_name, None))
        firsts = ((doc_id, item) for (doc_id, repeat), item in items.items() if not (repeat or item.error))
        yield from (_answer_of(Ask(item_id(name, at)), task, item, model_run.model) for at, item in firsts)
    if isinstance(model_run, Extension):
        for task in questions.benchmarks:
            yield from (StoredAnswer(Ask(name), task, score) for name, score in model_run.stored_scores(task).items())


def _replayed(model_run: ModelRun, answer: StoredAnswer) -> StoredAnswer | None:
    """Send an item's logged requests again. Without its task the reply gets no score."""
    assert answer.item
    model, requests, given = model_run.model, [], model_run.questions.prompting.gen_kwargs  # a row has no keys
    kind = "generate_until" if isinstance(answer.reply, str) else "loglikelihood"
    for prompt, rest, *_ in _requests_in(answer.item):
        rest = given | rest if isinstance(rest, dict) else rest
        requests += request_of(kind, JsonChatStr(*prompt) if isinstance(prompt, list) else prompt, rest)
    model.receipts.clear()
    with model.in_use(), suppress(NotImplementedError):  # a backend may lack this kind of request
        responses = [[response] for response in getattr(model.lm, kind)(requests)]
        if not any(receipt.error for receipt in model.receipts.values()):
            return answer._replace(reply=_reply_in(responses))
    return None


def ask_again(model_run: ModelRun, stored: Sequence[StoredAnswer]) -> list[StoredAnswer | None]:
    """Return a new answer for each, or None where its request failed. Raises ModelError if the model is gone."""
    new = {answer.ask: _replayed(model_run, answer) for answer in stored if not answer.task}
    for task in model_run.questions.benchmarks:
        asks = [answer.ask for answer in stored if answer.task is task]
        for ask, item in model_run.answers_to(task, asks)[0].items() if asks else ():
            new[ask] = None if item.error else _answer_of(ask, task, item, model_run.model)
    if outage := model_run.model.check_after_round(has_failures=None in new.values()):
        raise outage
    return [new[answer.ask] for answer in stored]
