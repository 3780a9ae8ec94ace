"""A candidate takes over from its baseline whatever the user does not say about how items are asked."""

import json
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from estimator.benchmarks import load_suite
from estimator.benchmarks.task import task_key
from estimator.errors import InputError
from estimator.notices import one_line
from estimator.question_files.reading import name_of
from estimator.readers import read
from estimator.readers.logs.metrics import Metric
from estimator.readers.logs.run_note import question_file_in, record_in
from estimator.rounds.baseline import decoding_of
from estimator.rounds.checks import recorded_settings
from estimator.rounds.keys import HIDDEN, without_secrets
from estimator.rounds.questions import Prompting, Questions
from estimator.rounds.request import Request, as_flag, pairs_in
from estimator.runs import Run

# Those of a stored run's settings that came from --gen_kwargs.
_GENERATION = re.compile("do_sample|temperature|top_[pk]|min_p|seed|(frequency|presence|repetition)_penalty|.*effort")


def _settings_of(run: Run) -> dict[str, Any]:
    """Return by flag what a run tells of itself. It keeps only a hash of any text."""
    given = (
        f"{name}={value}"
        for name, value in run.settings.items()
        if _GENERATION.fullmatch(name) and name not in decoding_of(run) and not value.startswith("#")
    )
    return {
        "--seed": max((answers.seed for answers in run.benchmarks.values()), default=0),
        "--apply_chat_template": any(answers.chat_template for answers in run.benchmarks.values()),
        "--gen_kwargs": pairs_in(",".join(given), "--gen_kwargs"),
    }


def _stored_run(request: Request, baseline: Path) -> Run | None:
    """Return the baseline if it reads as one run. Whatever is wrong with it is told later."""
    with suppress(InputError):
        has_files = any(Path(name).is_file() for name in request.suite)
        suite = load_suite(request.suite) if has_files else None
        runs = read(baseline, suite=suite, seed=request.order_seed, metric=request.metrics)
        return runs[0] if len(runs) == 1 else None
    return None


def _with_question_file(request: Request, baseline: Run, record: dict[str, Any]) -> Prompting:
    """Return the prompting with the baseline's question file, grader and template, unless other tasks are named."""
    given, task = request.prompting, next((task for task in baseline.tasks.values() if task.is_question_file), None)
    if not task or request.tasks or request.suite:
        return given
    file = given.question_file or ((note := question_file_in(record)) and Path(note.path))
    if not (file and (given.question_file or file.is_file())):
        raise InputError(
            f"{request.baseline}: it is a run of the questions {task.title}. Give their file with --questions."
        )
    if (key := task_key(name_of(file))) != task.key:
        raise InputError(
            f"{file}: its name makes it the task {key}, and the baseline's is {task.key}. If it has the same "
            "questions, give it the name that it had."
        )
    template = record.get("settings", {}).get("--prompt") if given.template is None else given.template
    return replace(given, question_file=file, grader=given.grader or task.full_metric, template=template)


def with_inherited(request: Request) -> Request:
    """Return the request with the baseline's settings for those that it lacks, but never its consent to run code."""
    if not request.baseline or not (run := _stored_run(request, request.baseline)):
        return request
    record = record_in(request.baseline)
    given = _with_question_file(request, run, record or {})
    settings = recorded_settings(record) if record else _settings_of(run)
    gen_kwargs = settings["--gen_kwargs"] | given.gen_kwargs
    if hidden := [name for name, value in gen_kwargs.items() if HIDDEN in json.dumps(value)]:
        raise InputError(
            f"{request.baseline}: the baseline's --gen_kwargs had {hidden[0]}, which was not written, since it may "
            "hold a key. Give it again."
        )
    instruction = settings.get("--system_instruction") if given.system_instruction is None else given.system_instruction
    tasks_folder = Path(record["include_path"]) if record and record.get("include_path") else None
    prompting = replace(
        given,
        shots={key: answers.shots for key, answers in run.benchmarks.items() if answers.shots is not None},
        metrics={key: str(Metric.of(task)) for key, task in run.tasks.items()},
        gen_kwargs=gen_kwargs,
        system_instruction=instruction or None,
        apply_chat_template=given.apply_chat_template or settings["--apply_chat_template"],
        include_path=given.include_path or (tasks_folder if tasks_folder and tasks_folder.is_dir() else None),
    )
    return replace(request, prompting=prompting, seed=settings["--seed"] if request.seed is None else request.seed)


def as_baseline_was_asked(given: Request) -> Request:
    """Return the request with the baseline's way of asking in place of the user's."""
    pairs = given.prompting.gen_kwargs.items()
    keys = {name: value for name, value in pairs if without_secrets({name: value}) != {name: value}}  # never recorded
    untold: dict[str, Any] = dict.fromkeys(("num_fewshot", "system_instruction", "template"))
    prompting = replace(given.prompting, gen_kwargs=keys, apply_chat_template=False, **untold)
    return with_inherited(replace(given, prompting=prompting))


def asking_flags(request: Request, prompting: Prompting, shots: int | None) -> dict[str, Any]:
    """Return, by name and without keys, the flags that ask as this run does."""
    return {
        "questions": prompting.question_file,
        "grader": prompting.grader,
        "prompt": prompting.template,
        "seed": request.seed or None,
        "num_fewshot": shots,
        "gen_kwargs": as_flag(without_secrets(prompting.gen_kwargs)),
        "system_instruction": prompting.system_instruction,
        "include_path": prompting.include_path,
    }


def inherited_note(given: Request, request: Request, questions: Questions) -> str | None:
    """Say which flags the candidate has taken over."""
    typed = asking_flags(given, given.prompting, given.prompting.num_fewshot)
    used = asking_flags(request, request.prompting, questions.chosen_shots)
    flags = {name: value for name, value in used.items() if value not in (None, typed[name])}
    words = shlex.join(word for name, value in flags.items() for word in (f"--{name}", one_line(str(value))))
    return f"As in {request.baseline}: {words}" if words else None
