"""One model with the folder that it fills."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from lm_eval.loggers.evaluation_tracker import GeneralConfigTracker
from lm_eval.loggers.utils import add_tokenizer_info
from lm_eval.utils import sanitize_list

from estimator.answers import diagnosis, protocol, replies
from estimator.answers.checks import Graded
from estimator.answers.observations import Observer
from estimator.answers.packing import pack_numbers
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.errors import InputError, ModelError
from estimator.notices import first_few
from estimator.parameters.curves import Array
from estimator.plain import checksum_of
from estimator.readers import read
from estimator.readers.logs import harness, run_note
from estimator.readers.logs.invocation import DEFAULT_SEEDS
from estimator.rounds.folder import FORMAT, REPEAT, REQUEST_ERROR, Cost, Folder, Item, Row, as_json_values
from estimator.rounds.goals import ids_to_ask
from estimator.rounds.keys import without_secrets
from estimator.rounds.metrics import check_scores
from estimator.rounds.model import END_OF_REASONING, NOT_SENT, SEED_RANGE, Model, Receipt
from estimator.rounds.questions import Questions
from estimator.rounds.quiet import quietly
from estimator.runs import Run

# In one run of the command, an item is in at most this many rounds.
MAX_ASKS = 3
# With more items than this that always fail, the cause must be mended before a result means much.
MAX_GIVEN_UP, MAX_GIVEN_UP_SHARE = 10, 0.02
# More items can only add to the count behind these warnings, so a benchmark's first few can already settle them.
_EARLY_CODES = ("nan", "empty", "garbage", "cut_off")
# The parts of a task's configuration that take arguments.
_MAY_HOLD_KEYS = ("generation_kwargs", "dataset_kwargs", "metadata")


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


class ModelRun:
    def __init__(self, model: Model, questions: Questions, folder: Folder, seed: int, flags: dict[str, str]) -> None:
        """Join a model to its folder. `flags` are those that would ask this model again, and are recorded."""
        self.model, self.questions, self.folder, self.seed, self.flags = model, questions, folder, seed, flags
        self.model_seconds = 0.0
        """The time spent in the harness, asking and grading."""
        self.items_asked = self.items_rechecked = 0
        self._asks: Counter[Ask] = Counter()
        self._run: Run | None = None
        if marker := folder.results.get("config", {}).get("model_args", {}).get(END_OF_REASONING):
            model.arguments.setdefault(END_OF_REASONING, marker)
        model.reply_cap = model.reply_cap or folder.record.get("reply_cap")

    @property
    def introduction(self) -> str:
        """A line on what will be asked of the model, and how."""
        model, limit = self.model, self.questions.token_limit
        facts = [f"a window of {model.window:,} tokens"] if model.window else []
        if limit:
            facts += [f"replies of up to {model.as_sent({'max_gen_toks': limit})['max_gen_toks']:,} tokens"]
            facts += [] if self.questions.is_chat else ["no chat template"]
        facts += [f"up to {model.concurrency} requests at a time"] if model.concurrency > 1 else []
        facts += [f"going on from {count:,} items"] if (count := self.cost.items) else []
        titles = first_few([benchmark.title for benchmark in self.questions.benchmarks], 6)
        return f"Asking {model.name} for {self.folder.path}: {'; '.join([titles, *facts])}."

    @property
    def cost(self) -> Cost:
        """What the answers to this run's tasks took. The folder may hold others too."""
        return self.folder.cost_of([task.task_name for task in self.questions.tasks.values()])

    def _log_name(self, task: str) -> str:
        """Return the name under which an id's task is logged. It differs only if the user ran it under another."""
        return self.questions.tasks[task].task_name

    def _log(self, task: str) -> dict[tuple[int, int], Item]:
        return self.folder.items.get(self._log_name(task), {})

    def item(self, ask: Ask) -> Item | None:
        return self._log(ask.task).get((ask.doc_id, ask.repeat))

    def ids(self, benchmark: Task) -> tuple[str, ...]:
        return ids_to_ask(benchmark, self.seed)

    def has(self, benchmark: Task, position: int, ask: Ask) -> bool:
        return self.item(ask) is not None

    def reach(self, benchmark: Task, repeat: int = 0) -> int:
        """Return how far along the order every item has been asked in this pass."""
        ids = self.ids(benchmark)
        return next((at for at, name in enumerate(ids) if not self.has(benchmark, at, Ask(name, repeat))), len(ids))

    def failed(self, benchmark: Task) -> dict[Ask, str]:
        """Return why each request without an answer failed."""
        return {
            Ask(item_id(name, doc_id), repeat): item.error
            for name in benchmark.full_tasks
            for (doc_id, repeat), item in self._log(name).items()
            if item.error
        }

    def to_ask_again(self, benchmark: Task) -> list[Ask]:
        """Return the failed items that get another chance, with those that had the fewest first."""
        return sorted((ask for ask in self.failed(benchmark) if self._asks[ask] < MAX_ASKS), key=self._asks.__getitem__)

    def to_ask(self, benchmark: Task, count: int, repeat: int = 0) -> list[Ask]:
        """Return the items among the order's first `count` that were not yet asked in this pass."""
        asks = (Ask(name, repeat) for name in self.ids(benchmark)[:count])
        return [ask for at, ask in enumerate(asks) if not self.has(benchmark, at, ask)]

    def _seeds(self, benchmark: Task, asks: Sequence[Ask]) -> dict[Ask, int]:
        """Return a seed for each answer of one pass. Greedy ones that are asked for the first time need none."""
        settings, model = self.questions.generation(benchmark), self.model
        is_forced = protocol.is_sampling_forced(model.backend, model.name)
        samples = is_forced or any(protocol.is_sampling(model.as_sent(each)) for each in settings)
        if not (settings and (asks[0].repeat or samples)):
            return {}
        given = [settings[0].get("seed"), model.arguments.get("seed"), self.seed]
        sources = asks if model.takes_request_seeds else [asks[0]] * len(asks)
        return {
            ask: int(checksum_of([*given, *source]), 16) % SEED_RANGE for ask, source in zip(asks, sources, strict=True)
        }

    def ask(self, benchmark: Task, asks: Sequence[Ask]) -> None:
        """Ask one round, and save its answers. Raises ModelError, after saving, if the model cannot go on."""
        for repeat in dict.fromkeys(ask.repeat for ask in asks):  # the harness takes an item once in each call
            self._ask_once(benchmark, [ask for ask in asks if ask.repeat == repeat])

    def answers_to(self, benchmark: Task, asks: Sequence[Ask]) -> tuple[dict[Ask, Item], dict[str, Any]]:
        """Ask items of one pass, and return their answers and the harness's results. Nothing is saved."""
        doc_ids, places = dict[str, list[int]](), dict[Ask, tuple[str, int]]()
        for ask in asks:
            doc_ids.setdefault(ask.task, []).append(ask.doc_id)
            places[ask] = self._log_name(ask.task), len(doc_ids[ask.task]) - 1
        seeds = self._seeds(benchmark, asks)
        output = self.questions.evaluate(self.model, doc_ids, {places[ask]: seed for ask, seed in seeds.items()})
        return {ask: self._item(benchmark, output, ask, places[ask], seeds.get(ask)) for ask in asks}, output

    def _item_marks(self, benchmark: Task) -> dict[str, str]:
        """Return the folder's packed marks by task, with this one's as far along its order as any item was asked."""
        ids, recorded = self.ids(benchmark), self.folder.record.get("item_marks", {})
        asked = {item_id(name, doc_id) for name in benchmark.full_tasks for doc_id, _ in self._log(name)}
        count = next(at + 1 for at in reversed(range(len(ids))) if ids[at] in asked)
        return recorded | {benchmark.key: pack_numbers(np.array(self.questions.marks(ids[:count])))}

    def _ask_once(self, benchmark: Task, asks: Sequence[Ask]) -> None:
        start = time.monotonic()
        items, output = self.answers_to(benchmark, asks)
        self.model_seconds += time.monotonic() - start
        if not benchmark.count:
            check_scores(benchmark, items.values(), is_first_round=not any(map(self._log, benchmark.full_tasks)))
        self._asks.update(ask for ask, item in items.items() if item.error != NOT_SENT)
        outage = self.model.check_after_round(any(item.error for item in items.values()))
        while outage and items and items[last := next(reversed(items))].error:
            del items[last]  # a failure is logged only to keep later answers from lying past a gap
        self.items_asked += sum(not item.error for item in items.values())
        changed_logs = list(dict.fromkeys(self._log_name(ask.task) for ask in items))
        for ask, item in items.items():
            self.folder.items.setdefault(self._log_name(ask.task), {})[ask.doc_id, ask.repeat] = item
        if items:
            self.folder.save(self._results(benchmark, output, changed_logs), changed_logs)
            self._run = None
        if outage:
            raise outage
        given_up = [error for ask, error in self.failed(benchmark).items() if self._asks[ask] >= MAX_ASKS]
        logged = sum(len(self._log(name)) for name in benchmark.full_tasks)
        if len(given_up) > max(MAX_GIVEN_UP, MAX_GIVEN_UP_SHARE * logged):
            cause = Counter(given_up).most_common(1)[0][0]
            raise ModelError(
                f"{len(given_up)} requests for {benchmark.title} fail however often they are sent ({cause})."
            )

    def _item(
        self, benchmark: Task, output: dict[str, Any], ask: Ask, place: tuple[str, int], seed: int | None
    ) -> Item:
        receipt = self.model.receipts.get(place, Receipt())
        metric = None if benchmark.count else ",".join([benchmark.full_metric, *(benchmark.filters or ["none"])])
        note: Row = {
            run_note.KEY: run_note.RunNote(self.seed, self.questions.checksums[benchmark.key], metric)._asdict()
        }
        note |= {REPEAT: ask.repeat} if ask.repeat else {}
        samples = (sample for sample in output["samples"][place[0]] if sample["doc_id"] == ask.doc_id)
        return Item.of([_with_receipt(_as_logged(sample, self.model, seed), receipt) | note for sample in samples])

    def _figures(self, task: Any) -> dict[str, Any]:
        """Return the task's own aggregates over all items in the folder."""
        values: dict[tuple[str, str], list[Any]] = {}
        for item in self.folder.items[task.task_name].values():
            for key, value in item.scores.items():
                values.setdefault(key, []).append(value)
        functions, figures = task.aggregation(), {}
        for (metric, filter_name), scores in values.items():
            with quietly(), suppress(Exception):  # a figure that no score rests on is not worth a round's answers
                figures[f"{metric},{filter_name}"] = functions[metric](scores)
        return figures

    def _results(self, benchmark: Task, output: dict[str, Any], names: list[str]) -> dict[str, Any]:
        """Return the results file's content, as the harness would write it for one run of these tasks' items."""
        model, questions = self.model, self.questions
        results = {name: value for name, value in output.items() if name != "samples"}
        for task in (task for task in questions.tasks.values() if task.task_name in names):
            results["results"][task.task_name] = {"alias": task.task_name} | self._figures(task)
            results["n-samples"][task.task_name]["effective"] = self.folder.item_count(task.task_name)
        groups = [task for task in questions.benchmarks if task.parts and not task.count]
        for name, size in (pair for group in groups for pair in group.parts.items()):
            results["n-samples"][name] = {"original": size, "effective": self.folder.item_count(name)}
        results["group_subtasks"] = self.folder.results.get("group_subtasks", {}) | {
            group.full_task: list(group.parts) for group in groups
        }
        for config in results["configs"].values():
            config |= {name: without_secrets(config[name]) for name in _MAY_HOLD_KEYS if config.get(name)}
        tracker = GeneralConfigTracker()
        with quietly():
            template = model.lm.chat_template(True) if questions.is_chat else None
            instruction = questions.prompting.system_instruction
            tracker.log_experiment_args(model.backend, model.arguments, instruction, template, questions.is_chat)
            add_tokenizer_info(results, model.lm)
        config = {"model": model.backend, "model_args": model.arguments, **model.details}
        record: dict[str, Any] = {
            "format": FORMAT,
            "model": model.identity,
            "settings": questions.settings | {"--seed": self.seed},
            "tasks": list(dict.fromkeys([*self.folder.record.get("tasks", ()), *questions.names])),
            "prompts": self.folder.record.get("prompts", {}) | questions.checksums,
            "mean_of_subtasks": self.folder.record.get("mean_of_subtasks", {})
            | {group.full_task: group.mean_of_parts for group in groups},
            "item_marks": self._item_marks(benchmark),
            "flags": self.flags,
            "include_path": (folder := questions.prompting.include_path) and str(folder.resolve()),
            "reply_cap": model.reply_cap,
            "sent": model.sent or self.folder.record.get("sent", {}),
            "decoding": model.decoding if model.sent else self.folder.record.get("decoding", {}),
        }
        config["gen_kwargs"] = without_secrets(questions.gen_kwargs) | record["decoding"]
        results |= {"config": config | DEFAULT_SEEDS, "date": time.time()}
        results |= {"lm_eval_version": version("lm_eval"), **asdict(tracker), "model_name": model.name}
        return as_json_values(results | {run_note.KEY: record})

    def run(self) -> Run:
        """Read the folder, as any other command would."""
        if self._run is None:
            runs = read(self.folder.files, suite=self.questions.suite if self.questions.is_calibrated else None)
            if len(runs) > 1:
                raise InputError(f"{self.folder.path}: its logs read as {len(runs)} runs. Choose a new folder.")
            self._run = runs[0]
        return self._run

    def diagnosed(
        self,
        task: Task,
        asks: Sequence[Ask],
        scores: Array,
        flexible: Array | None,
        total: int,
        is_candidate: bool = False,
    ) -> diagnosis.Flagged:
        """Return the faults and the odd rows of items that are not read from the folder, as shares of `total` items.

        A candidate has its baseline's token limit, so its replies that run on to that are for the gate to judge.
        """
        observer = Observer()
        for ask in asks:
            rows = item.rows if (item := self.item(ask)) and not item.error else []
            observer.add(
                harness.sample(0, next((row for row in rows if row["filter"] in task.filters or not task.filters), {}))
            )
        observer.end_block()
        run = Graded(observer.facts(), scores, flexible, total, wants_short_replies=not protocol.standard_limit(task))
        run.items = np.unique([ask.id for ask in asks], return_inverse=True)[1]
        found = diagnosis.diagnose(run)
        # By the text alone, a token limit shows only among all the replies.
        if is_candidate or (len(asks) < total and (run.facts["has_finish_reason"] != run.facts["has_reply"]).any()):
            found.faults.pop("cut_off", None)
        if is_candidate and "garbage" in found.faults and run.facts["hit_limit"][found.faults["garbage"]].mean() > 0.5:
            del found.faults["garbage"]
        return found

    def early_faults(self, task: Task, count: int, is_candidate: bool) -> list[diagnosis.Diagnosis]:
        """Return the faults that the order's first `count` items will show, whatever the rest of them answer."""
        asks = list(filter(self.item, map(Ask, self.ids(task)[:count])))
        # Scores of 0, as for a weak model, which is given the most slack.
        faults, _ = self.diagnosed(task, asks, np.zeros(len(asks)), None, count, is_candidate)
        return [
            diagnosis.Diagnosis(code, tuple(np.flatnonzero(flags).tolist()))
            for code, flags in faults.items()
            if code in _EARLY_CODES
        ]
