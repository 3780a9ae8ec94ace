"""From an item to its requests, and from their responses to its rows in a log."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from lm_eval.utils import sanitize_list

from estimator.answers import protocol, replies
from estimator.benchmarks import Task
from estimator.plain import checksum_of
from estimator.readers.logs import harness, run_note
from estimator.rounds.folder import REPEAT, REQUEST_ERROR, Item, Row, as_json_values
from estimator.rounds.keys import without_secrets
from estimator.rounds.model import SEED_RANGE, Job, Model, Receipt, with_seeds
from estimator.rounds.questions import Questions


class Ask(NamedTuple):
    """An item by its id, and the pass over the items that it is asked in, counted from 0."""

    id: str
    repeat: int = 0

    def __str__(self) -> str:
        return f"{self.id} (repeat {self.repeat + 1})" if self.repeat else self.id

    @property
    def task(self) -> str:
        return self.id.rpartition(":")[0]

    @property
    def doc_id(self) -> int:
        return int(self.id.rpartition(":")[2])


def _as_logged(sample: dict[str, Any], model: Model, seed: int | None) -> Row:
    """Return a sample in the form of the harness's log files, with the settings and the seed that were sent."""
    seeded = {} if seed is None else {"seed": seed}
    arguments = {
        f"gen_args_{number}": {
            f"arg_{at}": without_secrets(model.as_sent(part | seeded)) if type(part) is dict else part
            for at, part in enumerate(request)
        }
        for number, request in enumerate(sample["arguments"])
    }
    texts = {name: sanitize_list(sample[name]) for name in ("resps", "filtered_resps")}
    return as_json_values(sample | texts | {"arguments": arguments, "target": str(sample["target"])})


def _with_receipt(row: Row, receipt: Receipt) -> Row:
    error, exchange = receipt.error, harness.exchange(row)
    if not error and exchange.reply and len(exchange.reply) <= replies.MAX_ERROR_LENGTH:
        reply, _ = replies.describe(exchange, "", False)
        error = "the reply is an error message" if reply.is_error or reply.mentions_error else None
    if error:
        message = f"ERROR: {error}"
        return (
            row
            | dict.fromkeys(row["metrics"])
            | {"resps": [[message]], "filtered_resps": [message], REQUEST_ERROR: error}
        )
    usage = {name: count for name, count in asdict(receipt).items() if name.endswith("_tokens") and count is not None}
    told = {"finish_reason": receipt.finish_reason, "usage": usage}
    return row | {name: value for name, value in told.items() if value}


@dataclass(eq=False, kw_only=True)
class ItemJob(Job):
    task: Task
    ask: Ask
    built: list[Any]
    """The requests as the harness made them."""


def is_sampled(model: Model, questions: Questions, task: Task) -> bool:
    """Return whether the settings have this model draw its answers to a task."""
    is_forced = protocol.is_sampling_forced(model.backend, model.name)
    return any(is_forced or protocol.is_sampling(model.as_sent(each)) for each in questions.generation(task))


def jobs_for(model: Model, questions: Questions, order_seed: int, task: Task, asks: Sequence[Ask]) -> list[ItemJob]:
    """Return a job for each item of one pass. Greedy answers that are asked for the first time get no seed."""
    built: dict[Ask, list[Any]] = {}
    for name in dict.fromkeys(ask.task for ask in asks):
        same_task = [ask for ask in asks if ask.task == name]
        built |= dict(
            zip(same_task, questions.requests_for(model, name, [ask.doc_id for ask in same_task]), strict=True)
        )
    settings, samples, jobs = questions.generation(task), is_sampled(model, questions, task), []
    for ask in asks:
        requests, seed = [request for request in built[ask] for _ in range(request.repeats)], None
        if settings and (ask.repeat or samples):
            source = [settings[0].get("seed"), model.arguments.get("seed"), order_seed]
            seed = int(checksum_of([*source, *(ask if model.takes_request_seeds else asks[0])]), 16) % SEED_RANGE
            is_seeded = model.takes_request_seeds and requests[0].request_type == "generate_until"
            requests = with_seeds(requests, seed) if is_seeded else requests
        jobs.append(ItemJob(requests, seed, task=task, ask=ask, built=built[ask]))
    return jobs


def graded(
    model: Model, questions: Questions, order_seed: int, task: Task, jobs: Sequence[ItemJob]
) -> tuple[dict[Ask, Item], dict[str, Any]]:
    """Grade jobs of one pass, and return their answers and the harness's results."""
    answered: dict[str, dict[int, tuple[list[Any], list[Any]]]] = {}
    for job in jobs:
        responses = [response for _, response in sorted(job.responses.items())]
        answered.setdefault(job.ask.task, {})[job.ask.doc_id] = job.built, responses
    output, samples = questions.graded(model, answered), dict[tuple[str, int], list[Any]]()
    for name, of_task in output.pop("samples").items():
        for sample in of_task:
            samples.setdefault((name, sample["doc_id"]), []).append(sample)
    metric = None if task.count else ",".join([task.full_metric, *(task.filters or ["none"])])
    note: Row = {run_note.KEY: run_note.RunNote(order_seed, questions.checksums[task.key], metric)._asdict()}
    items = {}
    for job in jobs:
        notes = note | ({REPEAT: job.ask.repeat} if job.ask.repeat else {})
        of_item = samples[questions.log_names[job.ask.task], job.ask.doc_id]
        rows = [_with_receipt(_as_logged(sample, model, job.seed), job.receipt) | notes for sample in of_item]
        items[job.ask] = Item.of(rows)
    return items, output
