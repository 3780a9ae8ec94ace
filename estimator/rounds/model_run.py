"""One model with the folder that it fills."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
from lm_eval.loggers.evaluation_tracker import GeneralConfigTracker
from lm_eval.loggers.utils import add_tokenizer_info
from lm_eval.utils import handle_non_serializable, sanitize_list

from estimator.benchmarks import Benchmark
from estimator.errors import InputError, ModelError
from estimator.notices import first_few
from estimator.readers import read
from estimator.readers.logs import harness, run_note
from estimator.readers.logs.invocation import DEFAULT_SEEDS
from estimator.rounds.folder import FORMAT, REQUEST_ERROR, Folder, Item, Row
from estimator.rounds.goals import ids_to_ask
from estimator.rounds.model import END_OF_REASONING, NOT_SENT, Model, Receipt
from estimator.rounds.questions import Questions
from estimator.rounds.quiet import quietly
from estimator.runs import Run, diagnosis, replies
from estimator.runs.observations import Observer

# In one run of the command, an item is in at most this many rounds.
MAX_ASKS = 3
# With more items than this that always fail, the cause must be mended before a result means much.
MAX_GIVEN_UP, MAX_GIVEN_UP_SHARE = 10, 0.02
# More items can only add to the count behind these warnings, so a benchmark's first few can already settle them.
_EARLY_CODES = ("nan", "empty", "garbage")


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=handle_non_serializable))


def _as_logged(sample: dict[str, Any]) -> Row:
    """Return a sample in the form of the harness's log files."""
    arguments = {
        f"gen_args_{number}": {f"arg_{at}": part for at, part in enumerate(request)}
        for number, request in enumerate(sample["arguments"])
    }
    texts = {name: sanitize_list(sample[name]) for name in ("resps", "filtered_resps")}
    return _plain(sample | texts | {"arguments": arguments, "target": str(sample["target"])})


def _with_receipt(row: Row, receipt: Receipt) -> Row:
    error = receipt.error
    if not error and harness.is_failed_request(row) and replies.describe(harness.exchange(row), "", False).is_error:
        error = "the reply is an error message"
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
        self.items_asked = 0
        self._asks: Counter[str] = Counter()
        self._run: Run | None = None
        if marker := folder.results.get("config", {}).get("model_args", {}).get(END_OF_REASONING):
            model.arguments.setdefault(END_OF_REASONING, marker)

    @property
    def introduction(self) -> str:
        """A line on what will be asked of the model, and how."""
        model, limit = self.model, self.questions.token_limit
        facts = [f"a window of {model.window:,} tokens"] if model.window else []
        facts += [f"replies of up to {limit:,} tokens"] if limit else []
        facts += [f"{model.concurrency} requests at a time"] if model.concurrency > 1 else []
        facts += [f"going on from {count:,} items"] if (count := self.folder.cost.items) else []
        titles = first_few([benchmark.title for benchmark in self.questions.benchmarks], 6)
        return f"Asking {model.name} for {self.folder.path}: {'; '.join([titles, *facts])}."

    def _log_name(self, task: str) -> str:
        """Return the name under which an id's task is logged. It differs only if the user ran it under another."""
        return self.questions.tasks[task].task_name

    def item(self, name: str) -> Item | None:
        task, _, doc_id = name.rpartition(":")
        return self.folder.items.get(self._log_name(task), {}).get(int(doc_id))

    def ids(self, benchmark: Benchmark) -> tuple[str, ...]:
        return ids_to_ask(benchmark, self.seed)

    def has(self, benchmark: Benchmark, position: int, name: str) -> bool:
        return self.item(name) is not None

    def reach(self, benchmark: Benchmark) -> int:
        """Return how far along the order every item has been asked."""
        ids = self.ids(benchmark)
        return next((at for at, name in enumerate(ids) if not self.has(benchmark, at, name)), len(ids))

    def failed(self, benchmark: Benchmark) -> dict[str, str]:
        """Return by id why each unanswered item failed."""
        logs = {name: self.folder.items.get(self._log_name(name), {}) for name in benchmark.full_tasks}
        return {f"{name}:{at}": item.error for name, log in logs.items() for at, item in log.items() if item.error}

    def to_ask_again(self, benchmark: Benchmark) -> list[str]:
        """Return the failed items that get another chance, with those that had the fewest first."""
        return sorted(
            (name for name in self.failed(benchmark) if self._asks[name] < MAX_ASKS), key=self._asks.__getitem__
        )

    def to_ask(self, benchmark: Benchmark, count: int) -> list[str]:
        """Return the items among the order's first `count` that were never asked."""
        return [name for at, name in enumerate(self.ids(benchmark)[:count]) if not self.has(benchmark, at, name)]

    def ask(self, benchmark: Benchmark, ids: Sequence[str]) -> None:
        """Ask one round, and save its answers. Raises ModelError, after saving, if the model cannot go on."""
        places = {name: (task, int(doc_id)) for name in ids for task, _, doc_id in [name.rpartition(":")]}
        doc_ids: dict[str, list[int]] = {}
        for task, doc_id in places.values():
            doc_ids.setdefault(task, []).append(doc_id)
        start = time.monotonic()
        output = self.questions.evaluate(self.model, doc_ids)
        self.model_seconds += time.monotonic() - start
        items = {
            name: self._item(benchmark, output, task, doc_ids[task], doc_id) for name, (task, doc_id) in places.items()
        }
        self._asks.update(name for name, item in items.items() if item.error != NOT_SENT)
        outage = self.model.check_after_round(any(item.error for item in items.values()))
        while outage and items and items[last := next(reversed(items))].error:
            del items[last]  # a failure is logged only to keep later answers from lying past a gap
        self.items_asked += sum(not item.error for item in items.values())
        changed_logs = list(dict.fromkeys(self._log_name(places[name][0]) for name in items))
        for name, item in items.items():
            task, doc_id = places[name]
            self.folder.items.setdefault(self._log_name(task), {})[doc_id] = item
        if items:
            self.folder.save(self._results(output, changed_logs), changed_logs)
            self._run = None
        if outage:
            raise outage
        given_up = [error for name, error in self.failed(benchmark).items() if self._asks[name] >= MAX_ASKS]
        if len(given_up) > max(MAX_GIVEN_UP, MAX_GIVEN_UP_SHARE * self.reach(benchmark)):
            cause = Counter(given_up).most_common(1)[0][0]
            raise ModelError(f"{len(given_up)} items of {benchmark.title} fail however often they are asked ({cause}).")

    def _item(self, benchmark: Benchmark, output: dict[str, Any], task: str, asked: list[int], doc_id: int) -> Item:
        task = self._log_name(task)
        receipt = self.model.receipts.get((task, asked.index(doc_id)), Receipt())
        metric = None if benchmark.items else ",".join([benchmark.metric, *(benchmark.filters or ["none"])])
        note = {run_note.KEY: run_note.RunNote(self.seed, self.questions.checksums[benchmark.key], metric)._asdict()}
        samples = (sample for sample in output["samples"][task] if sample["doc_id"] == doc_id)
        return Item.of([_with_receipt(_as_logged(sample), receipt) | note for sample in samples])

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

    def _results(self, output: dict[str, Any], names: list[str]) -> dict[str, Any]:
        """Return the results file's content, as the harness would write it for one run of these tasks' items."""
        model, questions = self.model, self.questions
        results = {name: value for name, value in output.items() if name != "samples"}
        for task in (task for task in questions.tasks.values() if task.task_name in names):
            results["results"][task.task_name] = {"alias": task.task_name} | self._figures(task)
            results["n-samples"][task.task_name]["effective"] = len(self.folder.items[task.task_name])
        tracker = GeneralConfigTracker()
        with quietly():
            template = model.lm.chat_template(True) if questions.is_chat else None
            instruction = questions.prompting.system_instruction
            tracker.log_experiment_args(model.backend, model.arguments, instruction, template, questions.is_chat)
            add_tokenizer_info(results, model.lm)
        config = {"model": model.backend, "model_args": model.arguments, **model.details}
        record = {
            "format": FORMAT,
            "model": model.identity,
            "settings": questions.settings | {"--seed": self.seed},
            "tasks": list(dict.fromkeys([*self.folder.record.get("tasks", ()), *questions.names])),
            "prompts": self.folder.record.get("prompts", {}) | questions.checksums,
            "flags": self.flags,
        }
        results |= {"config": config | {"gen_kwargs": questions.gen_kwargs, **DEFAULT_SEEDS}, "date": time.time()}
        results |= {"lm_eval_version": version("lm_eval"), **asdict(tracker), "model_name": model.name}
        return _plain(results | {run_note.KEY: record})

    def run(self) -> Run:
        """Read the folder, as any other command would."""
        if self._run is None:
            runs = read(self.folder.files, suite=self.questions.suite if self.questions.is_calibrated else None)
            if len(runs) > 1:
                raise InputError(f"{self.folder.path}: its logs read as {len(runs)} runs. Choose a new folder.")
            self._run = runs[0]
        return self._run

    def early_faults(self, benchmark: Benchmark, count: int) -> list[diagnosis.Diagnosis]:
        """Return the faults that the order's first `count` items will show, whatever the rest of them answer."""
        seen, scores = [], np.full(count, np.nan)
        for at, name in enumerate(self.ids(benchmark)[:count]):
            item = self.item(name)
            rows = item.rows if item and not item.error else []
            row = next((row for row in rows if row["filter"] in benchmark.filters or not benchmark.filters), None)
            seen.append(Observer().observe(harness.sample(at, row), row["doc"], benchmark) if row else None)
            scores[at] = 0 if row else np.nan  # as for a weak model, which is given the most slack
        faults = diagnosis.unanswered([entry.likelihoods if entry else () for entry in seen])
        faults += diagnosis.suspicious(seen, scores, None, has_other_items=True)
        has_finish_reasons = all(reply.hit_limit is not None for reply in diagnosis.replies_of(seen).values())
        return [
            fault for fault in faults if fault.code in _EARLY_CODES or (fault.code == "cut_off" and has_finish_reasons)
        ]
