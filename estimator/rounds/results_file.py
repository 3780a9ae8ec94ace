"""The content of a folder's results file: what the harness would write for the logged items, and tinyboard's record."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
from lm_eval.loggers.evaluation_tracker import GeneralConfigTracker
from lm_eval.loggers.utils import add_tokenizer_info

from estimator.answers.packing import pack_numbers
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.readers.logs import run_note
from estimator.readers.logs.invocation import DEFAULT_SEEDS
from estimator.rounds.folder import FORMAT, Folder, as_json_values
from estimator.rounds.goals import ids_to_ask
from estimator.rounds.keys import without_secrets
from estimator.rounds.model import Model
from estimator.rounds.questions import Questions
from estimator.rounds.quiet import quietly

_BY_TASK = ("results", "configs", "versions", "n-shot", "higher_is_better", "n-samples", "group_subtasks")
# The parts of a task's configuration that take arguments.
_MAY_HOLD_KEYS = ("generation_kwargs", "dataset_kwargs", "metadata")
_HARNESS_VERSION = version("lm_eval")


class ResultsFile:
    def __init__(self, model: Model, questions: Questions, folder: Folder, seed: int, notes: Mapping[str, Any]) -> None:
        """`notes` go into the record as they are."""
        self._model, self._questions, self._folder, self._seed, self._notes = model, questions, folder, seed, notes
        self._content = folder.results | {name: dict(folder.results.get(name, {})) for name in _BY_TASK}
        self._question_file = questions.own and questions.own.note._asdict()

    def add(self, output: Mapping[str, Any]) -> None:
        """Take what the harness said of the tasks that it has just graded."""
        for config in output["configs"].values():
            config |= {name: without_secrets(config[name]) for name in _MAY_HOLD_KEYS if config.get(name)}
        self._content |= {
            name: self._content[name] | value if name in _BY_TASK else value for name, value in output.items()
        }

    def _figures(self, task: Any) -> dict[str, Any]:
        """Return the task's own aggregates over its logged items."""
        values: dict[tuple[str, str], list[Any]] = {}
        for item in self._folder.logged(task.task_name).values():
            for key, value in item.scores.items():
                values.setdefault(key, []).append(value)
        functions, figures = task.aggregation(), {}
        for (metric, filter_name), scores in values.items():
            with quietly(), suppress(Exception):  # a figure that no score rests on is not worth losing answers for
                figures[f"{metric},{filter_name}"] = functions[metric](scores)
        return figures

    def _item_marks(self, task: Task) -> str:
        """Return a task's packed marks, as far along its order as any item was answered."""
        ids, log_names = ids_to_ask(task, self._seed), self._questions.log_names
        asked = {item_id(name, at) for name in task.full_tasks for at, _ in self._folder.answers(log_names[name])}
        count = next(at + 1 for at in reversed(range(len(ids))) if ids[at] in asked)
        return pack_numbers(np.array(self._questions.marks(ids[:count])))

    def _record(self, changed: Iterable[Task]) -> dict[str, Any]:
        model, questions, earlier = self._model, self._questions, self._folder.record
        groups = [task for task in questions.benchmarks if task.parts and not task.count]
        return {
            "format": FORMAT,
            "model": model.identity,
            "settings": questions.settings | {"--seed": self._seed},
            "tasks": list(dict.fromkeys([*earlier.get("tasks", ()), *questions.names])),
            "prompts": earlier.get("prompts", {}) | questions.checksums,
            "mean_of_subtasks": earlier.get("mean_of_subtasks", {})
            | {group.full_task: group.mean_of_parts for group in groups},
            "item_marks": earlier.get("item_marks", {}) | {task.key: self._item_marks(task) for task in changed},
            **self._notes,
            "include_path": (folder := questions.prompting.include_path) and str(folder.resolve()),
            "question_file": self._question_file,
            "reply_cap": model.reply_cap,
            "sent": model.sent or earlier.get("sent", {}),
            "decoding": model.decoding if model.sent else earlier.get("decoding", {}),
        }

    def content(self, changed: Iterable[Task]) -> dict[str, Any]:
        """Return the content, after these tasks got answers."""
        model, questions, folder, results = self._model, self._questions, self._folder, self._content
        for task in (name for each in changed for name in each.full_tasks):
            if (name := questions.log_names[task]) in results["configs"]:
                results["results"][name] = {"alias": name} | self._figures(questions.tasks[task])
                results["n-samples"][name] = {"original": questions.sizes[task], "effective": folder.item_count(name)}
        for group in (task for task in questions.benchmarks if task.parts and not task.count):
            results["group_subtasks"][group.full_task] = list(group.parts)
            for name, size in group.parts.items():
                results["n-samples"][name] = {"original": size, "effective": folder.item_count(name)}
        tracker = GeneralConfigTracker()
        with quietly():
            template = model.lm.chat_template(True) if questions.is_chat else None
            instruction = questions.prompting.system_instruction
            tracker.log_experiment_args(model.backend, model.arguments, instruction, template, questions.is_chat)
            add_tokenizer_info(results, model.lm)
        record, config = self._record(changed), {"model": model.backend, "model_args": model.arguments, **model.details}
        config["gen_kwargs"] = without_secrets(questions.gen_kwargs) | record["decoding"]
        results |= {"config": config | DEFAULT_SEEDS, "date": time.time()}
        results |= {"lm_eval_version": _HARNESS_VERSION, **asdict(tracker), "model_name": model.name}
        return as_json_values(results | {run_note.KEY: record})
