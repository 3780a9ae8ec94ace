"""Before any item is asked: whether new answers may join stored ones."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from estimator.answers.packing import unpack_numbers
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.errors import InputError
from estimator.notices import excerpt, first_few
from estimator.readers.logs.setup import setup_of
from estimator.rounds.folder import Folder, as_json_values
from estimator.rounds.goals import ids_to_ask
from estimator.rounds.keys import public_address, without_secrets
from estimator.rounds.model import LIKELIHOOD_NOISE, PROBE_LIKELIHOOD, Model
from estimator.rounds.questions import Questions


def _other_fact(recorded: Mapping[str, Any], identity: Mapping[str, Any]) -> str | None:
    """Say which fact of a model is not the one recorded."""
    for name in dict.fromkeys([*recorded, *identity]):
        before, now = recorded.get(name), identity.get(name)
        before = public_address(before) if before and name == "server" else before
        now = None if name == "file size" and not before else now  # beside Ollama's digest, a folder may lack it
        if before != now and not (
            name == PROBE_LIKELIHOOD and before and now and abs(before - now) <= LIKELIHOOD_NOISE
        ):
            return f"its {name} was {excerpt(before, 80)}, and is now {excerpt(now, 80)}"
    return None


def recorded_settings(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a folder's settings by flag, without any key that an earlier release wrote among them."""
    return record["settings"] | {"--gen_kwargs": without_secrets(record["settings"]["--gen_kwargs"])}


def item_change(packed_marks: str, questions: Questions, benchmark: Task, seed: int) -> str | None:
    """Say which of the items behind stored marks are no longer as they were asked."""
    try:
        marks = unpack_numbers(packed_marks).tolist()
    except ValueError:
        return "items whose checksums are damaged"
    ids = ids_to_ask(benchmark, seed)[: len(marks)]
    return _of_items([item for item, then, now in zip(ids, marks, questions.marks(ids), strict=False) if then != now])


def _of_items(changed: list[str]) -> str | None:
    return f"another prompt, answer key or grading code for {first_few(changed, 3)}" if changed else None


def _logged_item_change(folder: Folder, questions: Questions, benchmark: Task) -> str | None:
    """As `item_change`, for a folder in format 1, whose rows alone tell what was asked."""
    changed = []
    for name in benchmark.full_tasks:
        task = questions.tasks[name]
        for (doc_id, _), item in folder.logged(task.task_name).items():
            row, doc = item.rows[0], task.eval_docs[doc_id]
            if (row["doc"], row["target"]) != (as_json_values(doc), str(task.doc_to_target(doc))):
                changed.append(item_id(name, doc_id))
    return _of_items(changed)


def _setup(configs: Mapping[str, Any], benchmark: Task) -> dict[str, str]:
    configs = {name: {**config, "version": None} for name, config in configs.items()}
    return setup_of(configs, benchmark.full_metric, benchmark.filters, {})


def is_graded_otherwise(setup: Mapping[str, str], tasks: Iterable[Any], benchmark: Task) -> bool:
    """Return whether a stored setup of just these harness tasks has another filter or grader than they have now."""
    now = _setup({task.task_name: as_json_values(task.dump_config()) for task in tasks}, benchmark)
    return setup.get("task") == now["task"] and any(setup.get(name) != now[name] for name in ("filter", "grader"))


def _task_change(folder: Folder, questions: Questions, benchmark: Task, seed: int) -> str | None:
    """Say how a task's stored answers were asked or graded otherwise than new ones would be."""
    tasks = [task for task in map(questions.tasks.get, benchmark.full_tasks) if task and task.task_name in folder.tasks]
    for task in tasks:
        name, size = task.task_name, len(task.eval_docs)
        if (shots := folder.results["n-shot"][name]) != task.config.num_fewshot:
            return f"asked with --num_fewshot {shots}, not {task.config.num_fewshot}"
        if (earlier_size := folder.results["n-samples"][name]["original"]) != size:
            return f"asked when {name} had {earlier_size:,} items, not {size:,}"
    if folder.record["prompts"][benchmark.key] != questions.checksums[benchmark.key]:
        return "asked with other prompts or generation settings, or scored by another --metric"
    configs = {task.task_name: folder.results["configs"][task.task_name] for task in tasks}
    if tasks and is_graded_otherwise(_setup(configs, benchmark), tasks, benchmark):
        return "graded by another filter or grader"
    marks = folder.record.get("item_marks", {}).get(benchmark.key)
    change = (
        item_change(marks, questions, benchmark, seed) if marks else _logged_item_change(folder, questions, benchmark)
    )
    return change and f"asked with {change}"


def check_same_prompts(folder: Folder, questions: Questions, seed: int) -> None:
    """Refuse to add to a folder the answers to other prompts."""
    if not (record := folder.record):
        return
    for flag, value in (questions.settings | {"--seed": seed}).items():
        if (before := recorded_settings(record).get(flag)) != value:
            then, now = ("none" if each is None else excerpt(each, 80) for each in (before, value))
            raise InputError(
                f"{folder.path}: its answers were made with another {flag} ({then}, not {now}). Give the same flags "
                "again, or choose a new folder."
            )
    for benchmark in (each for each in questions.benchmarks if each.key in record["prompts"]):
        if change := _task_change(folder, questions, benchmark, seed):
            raise InputError(
                f"{folder.path}: its {benchmark.title} was {change}. Give the same flags and task again, or choose a "
                "new folder."
            )


def check_same_model(folder: Folder, model: Model) -> None:
    """Refuse to add to a folder the answers of another model."""
    if folder.record and (fact := _other_fact(folder.record["model"], model.identity)):
        raise InputError(
            f"{folder.path}: it holds another model's answers: {fact}. Choose a new folder or, if the weights are the "
            "same and have only moved, add --same-model."
        )


def decoding_in_words(decoding: Mapping[str, Any]) -> str:
    forced = ["temperature 1"] * ("temperature" in decoding)
    forced += [f"a repeat_penalty of {penalty:g}"] if (penalty := decoding.get("repeat_penalty")) else []
    return " and ".join(forced) or "the tasks' own settings"


def check_same_decoding(where: Path, earlier: Mapping[str, Any], model: Model) -> None:
    """Refuse to join answers that a server decoded in two ways."""
    if model.sent and earlier != model.decoding:
        raise InputError(
            f"{where}: its answers were decoded with {decoding_in_words(earlier)}, but {model.name} now decodes with "
            f"{decoding_in_words(model.decoding)}. Choose a new folder."
        )
