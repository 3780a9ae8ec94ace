"""The harness's tasks, set up so that an item has the same prompt whenever it is asked."""

import json
import random
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from lm_eval.api.samplers import FirstNSampler
from lm_eval.evaluator import evaluate
from lm_eval.models.api_models import JsonChatStr

from estimator.answers import protocol
from estimator.benchmarks import Benchmark, Suite, Task
from estimator.benchmarks.finder import positions_of
from estimator.benchmarks.items import item_id
from estimator.benchmarks.task import plain_task, task_key
from estimator.deeper.order import MAX_SIZE, has_order
from estimator.errors import InputError, ModelError
from estimator.harness.task import repeatable_grading
from estimator.plain import checksum_of
from estimator.readers.logs.invocation import DEFAULT_SEEDS
from estimator.readers.logs.metrics import chosen_metric
from estimator.rounds.choosing import Choice
from estimator.rounds.keys import without_secrets
from estimator.rounds.loading import load_tasks
from estimator.rounds.metrics import grading_code, objections_to
from estimator.rounds.model import Model, error_line
from estimator.rounds.quiet import quietly
from estimator.runs import identity

# Fewer than for most text, so that a prompt's length is overestimated.
BYTES_PER_TOKEN = 3


@dataclass(frozen=True)
class Prompting:
    """The flags that say how items are asked."""

    num_fewshot: int | None = None
    gen_kwargs: dict[str, Any] = field(default_factory=dict)
    system_instruction: str | None = None
    apply_chat_template: bool = False
    include_path: Path | None = None
    confirm_run_unsafe_code: bool = False
    question_file: Path | None = None
    grader: str | None = None
    template: str | None = None
    shots: Mapping[str, int] = field(default_factory=dict)
    """By task, a baseline's number of examples. It holds unless `num_fewshot` is given."""
    metrics: Mapping[str, str] = field(default_factory=dict)
    """By task, a baseline's metric. It holds unless the user names any."""


def _make_repeatable(task: Any) -> int:
    """Make each item's examples and grade depend on that item alone, and return the number of items."""
    # The harness would prepare all documents again, whenever it grades some.
    task.test_docs, task.validation_docs = cache(task.test_docs), cache(task.validation_docs)
    docs, doc_ids = task.eval_docs, dict[int, int]()
    context, grade = task.fewshot_context, task.process_results

    def doc_iterator(samples: Sequence[int], **_: Any) -> Iterator[tuple[int, Any]]:
        chosen = [docs[doc_id] for doc_id in samples]  # the harness would read every document, in every round
        doc_ids.update(zip(map(id, chosen), samples, strict=True))
        return enumerate(chosen)

    def fewshot_context(doc: Any, *arguments: Any, **options: Any) -> Any:
        seed = f"{DEFAULT_SEEDS['fewshot_seed']}:{task.task_name}:{doc_ids.pop(id(doc))}"
        task.set_fewshot_seed(seed)
        random.seed(seed)  # some tasks shuffle their options
        return context(doc, *arguments, **options)

    def process_results(doc: Any, results: Any) -> Any:
        with repeatable_grading():
            return grade(doc, results)

    task.doc_iterator, task.fewshot_context, task.process_results = doc_iterator, fewshot_context, process_results
    return len(docs)


def _without_limit(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in sorted(settings) if name not in protocol.TOKEN_LIMITS}


def _as_checked(part: Any) -> str:
    """Return a part of a request as checksums have it. A new key or token limit changes none."""
    if isinstance(part, dict):
        part = {name: value for name, value in _without_limit(part).items() if not identity.is_secret(name)}
    return part.prompt if isinstance(part, JsonChatStr) else str(part)


def _as_json(messages: Any, **_: Any) -> str:
    return json.dumps(messages, ensure_ascii=False)


def _harness_names(choice: Choice) -> dict[str, str]:
    """Return the task to load for each full task: the one that the user named, such as `ifeval`, if it is whole too."""
    names = {task: task for benchmark in choice.benchmarks for task in benchmark.full_tasks}
    for benchmark in choice.suite or ():
        for name in benchmark.other_tasks:
            if name in choice.tasks and not name.startswith("tiny") and benchmark.full_task in names:
                names[benchmark.full_task] = name
    return names


class _Answered:
    """Stands in for a model whose responses are known, so that the harness only grades them."""

    def __init__(self, lm: Any, responses: Mapping[int, Iterator[Any]]) -> None:
        """`responses` has, by a request's id, those of its item in turn."""
        self._lm, self._responses = lm, responses

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lm, name)

    def generate_until(self, requests: list[Any]) -> list[Any]:
        return [next(self._responses[id(request)]) for request in requests]

    loglikelihood = loglikelihood_rolling = generate_until


class Questions:
    """The tasks of a run. A baseline and a candidate share them, unless the user asks the candidate otherwise."""

    def __init__(
        self,
        choice: Choice,
        prompting: Prompting,
        metrics: Sequence[str],
        metadata: dict[str, Any],
        apart: Collection[str] = (),
    ) -> None:
        """Load the tasks. `apart` are the keys of tasks that earlier answers hold by themselves, and not in a group."""
        self.prompting, self.is_chat = prompting, prompting.apply_chat_template
        self.names = choice.tasks or tuple(benchmark.full_task for benchmark in choice.benchmarks)
        """What --tasks would name."""
        self.own, names = choice.own, _harness_names(choice)
        if self.own:
            with quietly():
                loaded = {"tasks": self.own.harness_tasks(self.is_chat)}
        else:
            wanted = list(names.values()) or list(choice.tasks)
            loaded = load_tasks(wanted, prompting.include_path, metadata, prompting.confirm_run_unsafe_code)
        self.tasks: dict[str, Any] = {task: loaded["tasks"][name] for task, name in names.items()} or loaded["tasks"]
        """By the name that ids have."""
        self.log_names = {name: task.task_name for name, task in self.tasks.items()}
        """The name under which each is logged. It differs only if the user ran it under another."""
        with quietly():
            self.sizes = {name: _make_repeatable(task) for name, task in self.tasks.items()}
        self.benchmarks: tuple[Task, ...] = choice.benchmarks or self._plain_tasks(loaded["groups"], metrics, apart)
        self.suite = choice.suite or Suite(self.benchmarks)
        self.is_calibrated = bool(choice.suite)
        self.is_chat |= any(benchmark.chat for benchmark in self.benchmarks)
        self.gen_kwargs = dict(protocol.CHAT_GENERATION) if any(b.chat for b in self.benchmarks) else {}
        self.gen_kwargs |= _without_limit(prompting.gen_kwargs)  # `set_token_limit` adds that
        self.chosen_shots: int | None = None
        """The number of examples, where that is not the tasks' usual one."""
        self._marks: dict[str, int] = {}
        for benchmark in self.benchmarks:
            for name in benchmark.full_tasks:
                self._set_up(name, benchmark)

    def _plain_task(
        self, name: str, subtasks: Sequence[str], metrics: Sequence[str], aggregated: Sequence[Any] = ()
    ) -> Task:
        """Return a task without tiny items. `aggregated` is a group's list of the metrics that it has a score for."""
        sizes = {task: self.sizes[task] for task in subtasks}
        if not (min(sizes.values()) > 0 and sum(sizes.values()) <= MAX_SIZE):
            raise InputError(f"{name} has {sum(sizes.values()):,} items. Choose a task with 1 to {MAX_SIZE:,}.")
        each = [objections_to(self.tasks[task]) for task in subtasks]
        shared = {
            metric: next(filter(None, (of.get(metric, "a subtask lacks it") for of in each)), None)
            for metric in each[0]
        }
        inherited = [metric for metric in map(str, shared) if metric == self.prompting.metrics.get(task_key(name))]
        wanted = metrics or inherited or [entry.metric for entry in aggregated]
        mean_of_parts = bool(aggregated) and not aggregated[0].weight_by_size
        return plain_task(name, sizes, *chosen_metric(shared, wanted, name), mean_of_parts=mean_of_parts)

    def _plain_tasks(
        self, groups: Mapping[str, Any], metrics: Sequence[str], apart: Collection[str]
    ) -> tuple[Task, ...]:
        """Return each group that has a score as one task, unless a subtask is `apart`, and the others as they are."""
        tasks, waiting = [], set(self.tasks)
        for name, group in sorted(groups.items(), key=lambda pair: -len(pair[1].get_all_tasks())):
            subtasks = [task.task_name for task in group.get_all_tasks()]
            if (
                group.has_aggregation
                and waiting >= {*subtasks}
                and not any(task_key(task) in apart for task in subtasks)
            ):
                tasks.append(self._plain_task(name, subtasks, metrics, group.aggregate_metric_list))
                waiting -= {*subtasks}
        tasks += [self._plain_task(name, [name], metrics) for name in waiting]
        return tuple(sorted(tasks, key=lambda task: task.key))

    def _has_known_rows(self, name: str, benchmark: Benchmark) -> bool:
        rows = [item.full_id or 0 for item in benchmark.items if item.task == name]
        has_other_size = has_order(benchmark) and self.sizes[name] != benchmark.full_tasks[name]
        if has_other_size or max(rows, default=0) >= self.sizes[name]:
            return False
        docs = (doc for _, doc in self.tasks[name].doc_iterator(samples=rows))
        recognised = sum(bool(positions_of(doc, benchmark)) for doc in docs)
        return not benchmark.items[0].question or recognised >= len(rows) / 2

    def _set_up(self, name: str, benchmark: Task) -> None:
        task = self.tasks[name]
        if isinstance(benchmark, Benchmark) and not self._has_known_rows(name, benchmark):
            raise InputError(
                f"{name}: its {self.sizes[name]:,} rows are not those that {benchmark.title} was made from, so the "
                "items cannot be found by doc_id. Use the dataset's usual version, or give the task another name."
            )
        usual = (task.get_config("num_fewshot") or 0) if benchmark.shots is None else benchmark.shots
        shots = self.prompting.shots.get(benchmark.key, usual)
        shots = shots if self.prompting.num_fewshot is None else self.prompting.num_fewshot
        if task.get_config("num_fewshot") != 0:  # as in the harness, a task's own 0 is final
            task.set_config("num_fewshot", shots)
            self.chosen_shots = self.chosen_shots if shots == usual else shots
        if task.OUTPUT_TYPE == "generate_until":
            task.set_config("generation_kwargs", deepcopy(self.gen_kwargs), update=True)

    @property
    def _generating(self) -> list[Any]:
        return [task for task in self.tasks.values() if task.OUTPUT_TYPE == "generate_until"]

    @property
    def needs_likelihoods(self) -> bool:
        return len(self._generating) < len(self.tasks)

    @property
    def token_limit(self) -> int | None:
        """The most new tokens that any task allows; None if none generates."""
        limits = (protocol.token_limit(task.config.generation_kwargs) for task in self._generating)
        return max((limit or protocol.DEFAULT_TOKEN_LIMIT for limit in limits), default=None)

    def set_token_limit(self, limit: int) -> None:
        """Give every task this limit, in place of the one that it has under any name."""
        for settings in (self.gen_kwargs, *(task.config.generation_kwargs for task in self._generating)):
            for name in protocol.TOKEN_LIMITS:
                settings.pop(name, None)
            settings["max_gen_toks"] = limit

    def generation(self, benchmark: Task) -> list[dict[str, Any]]:
        """Return the settings of those of its harness tasks that generate their answers."""
        tasks = (self.tasks[name] for name in benchmark.full_tasks)
        return [task.config.generation_kwargs for task in tasks if task.OUTPUT_TYPE == "generate_until"]

    def messages_for(self, question: str) -> list[dict[str, str]] | None:
        """Return a question with the run's system instruction, or None if it does not ask through a chat template."""
        turns = {"system": self.prompting.system_instruction, "user": question}
        return [{"role": role, "content": text} for role, text in turns.items() if text] if self.is_chat else None

    def shots(self, benchmark: Task) -> int:
        return self.tasks[next(iter(benchmark.full_tasks))].config.num_fewshot

    def draws_examples(self, benchmark: Task) -> bool:
        """Return whether an item's few-shot examples are drawn at random."""
        tasks = (self.tasks[name] for name in benchmark.full_tasks)
        return any(t.config.num_fewshot and not isinstance(getattr(t, "sampler", None), FirstNSampler) for t in tasks)

    def _build(self, name: str, doc_ids: list[int], chat_template: Any) -> list[list[Any]]:
        task = self.tasks[name]
        task.build_all_requests(
            samples=doc_ids,
            system_instruction=self.prompting.system_instruction,
            apply_chat_template=self.is_chat,
            fewshot_as_multiturn=self.is_chat,
            chat_template=chat_template if self.is_chat else None,
        )
        return [list(requests) for _, requests in groupby(task.instances, lambda request: request.doc_id)]

    def _build_or_refuse(self, name: str, doc_ids: list[int], chat_template: Any = _as_json) -> list[list[Any]]:
        try:
            with quietly():
                return self._build(name, doc_ids, chat_template)
        except Exception as error:
            raise InputError(
                f"The harness built no prompt for {name} ({error_line(error)}). Check the task and --num_fewshot."
            ) from error

    def requests(self, name: str, doc_ids: list[int], chat_template: Any = _as_json) -> list[tuple[Any, ...]]:
        """Return the prompt, and the ending or the settings, of each request for these items of a task."""
        return [request.args[:2] for item in self._build_or_refuse(name, doc_ids, chat_template) for request in item]

    @cached_property
    def _sample_requests(self) -> dict[str, list[tuple[Any, ...]]]:
        """By task, the requests for its first, last and longest items, before any model's chat template."""
        requests = {}
        for name, task in self.tasks.items():
            with quietly():
                longest = int(np.argmax([len(str(doc)) for doc in task.eval_docs]))
            requests[name] = self.requests(name, sorted({0, longest, self.sizes[name] - 1}))
        return requests

    @property
    def longest_prompt(self) -> int:
        """About how many tokens the longest prompt has, and rather more than fewer."""
        prompts = (str(request[0]) for requests in self._sample_requests.values() for request in requests)
        return max(len(prompt.encode("utf-8", "replace")) for prompt in prompts) // BYTES_PER_TOKEN

    @cached_property
    def checksums(self) -> dict[str, str]:
        """By benchmark, a checksum of its prompts, metric and generation settings, apart from the token limit.

        Folders and committed baselines hold it, so what goes into it can never change.
        """
        checksums = {}
        for benchmark in self.benchmarks:
            parts = (
                part for name in benchmark.full_tasks for request in self._sample_requests[name] for part in request
            )
            texts = [_as_checked(part) for part in parts]
            checksums[benchmark.key] = checksum_of([benchmark.full_metric, benchmark.filters, *texts])
        return checksums

    def _note_marks(self, name: str, doc_ids: list[int], built: list[list[Any]]) -> None:
        task = self.tasks[name]
        code = grading_code(task)
        for doc_id, requests in zip(doc_ids, built, strict=True):
            asked, doc = [_as_checked(part) for request in requests for part in request.args[:2]], requests[0].doc
            parts = [doc, str(task.doc_to_target(doc)), asked, code]
            # An image's text would hold its address in memory.
            text = json.dumps(parts, sort_keys=True, default=lambda value: type(value).__name__)
            self._marks[item_id(name, doc_id)] = zlib.crc32(text.encode())

    def marks(self, ids: Sequence[str]) -> list[int]:
        """Return a checksum of each item: of its document, its requests, its answer key and its task's own code."""
        new_ids = sorted(set(ids) - self._marks.keys())
        for name, same_task in groupby(new_ids, lambda item: item.rpartition(":")[0]):
            doc_ids = [int(item.rpartition(":")[2]) for item in same_task]
            self._note_marks(name, doc_ids, self._build_or_refuse(name, doc_ids))
        return [self._marks[item] for item in ids]

    @property
    def settings(self) -> dict[str, Any]:
        """By flag, what holds for all tasks, and so must stay the same within a folder."""
        return {
            "--grader": self.own and self.own.grader,
            "--questions": self.own and f"{self.own.task.title}, with the checksum {self.own.task.questions_digest}",
            "--prompt": self.prompting.template,
            "--suite": self.suite.key if self.is_calibrated else None,
            "--apply_chat_template": self.is_chat,
            "--system_instruction": self.prompting.system_instruction,
            "--gen_kwargs": without_secrets(_without_limit(self.prompting.gen_kwargs)),
        }

    def asks_as(self, other: "Questions") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in ("settings", "checksums", "token_limit"))

    def requests_for(self, model: Model, name: str, doc_ids: list[int]) -> list[list[Any]]:
        """Return each of these items' requests, as this model is asked them."""
        with model.in_use():
            try:
                built = self._build(name, doc_ids, getattr(model.lm, "apply_chat_template", None))
            except InputError:
                raise
            except Exception as error:
                raise ModelError(f"The harness failed on {model.name} ({model.reason(error)}).") from error
        if not self.is_chat or isinstance(built[0][0].args[0], JsonChatStr):  # no model's template is in them
            self._note_marks(name, doc_ids, built)
        return built

    def graded(self, model: Model, answered: Mapping[str, Mapping[int, tuple[list[Any], list[Any]]]]) -> dict[str, Any]:
        """Have the harness grade items, given by task and `doc_id` as their requests and responses.

        Return its results with their samples.
        """
        tasks, responses = {self.log_names[name]: self.tasks[name] for name in answered}, dict[int, Any]()
        with ExitStack() as stack:
            for name, items in answered.items():
                self.tasks[name]._instances = [request for requests, _ in items.values() for request in requests]
                stack.enter_context(patch.object(self.tasks[name], "build_all_requests", lambda **_: None))
                for place, (requests, of_item) in enumerate(items.values()):
                    in_turn = iter(of_item)
                    for request in requests:
                        request.doc_id, responses[id(request)] = place, in_turn
            try:
                with model.in_use():
                    return evaluate(
                        lm=_Answered(model.lm, responses),
                        task_dict={"tasks": tasks, "groups": {}},
                        samples={self.log_names[name]: list(items) for name, items in answered.items()},
                        bootstrap_iters=0,
                        confirm_run_unsafe_code=self.prompting.confirm_run_unsafe_code,
                    )
            except Exception as error:
                raise ModelError(f"The harness failed on {model.name} ({model.reason(error)}).") from error
