"""Rebuild the harness's command line from a results file, without keys, addresses, paths or prompts."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from estimator.answers.answers import Answers
from estimator.answers.invocation import Invocation
from estimator.benchmarks import Benchmark
from estimator.runs import identity

DEFAULT_SEEDS = {"random_seed": 0, "numpy_seed": 1234, "torch_seed": 1234, "fewshot_seed": 1234}
# From this release on, a chat template turns --fewshot_as_multiturn on unless it is told not to.
_MULTITURN_BY_DEFAULT = (0, 4, 10)
_FOLDER = "FOLDER"


def _with_pairs(invocation: Invocation, flag: str, given: Mapping[str, str], revision: str | None = None) -> Invocation:
    """Add `flag` with those of the name=value pairs that can change answers."""
    pairs, placeholders = [], []
    for name, value in list(given.items())[: identity.MAX_SETTINGS]:
        if not identity.is_needed_to_reproduce(name):
            continue
        public_key, shown = identity.public_setting(name, value)
        if name in identity.MODEL_ARGUMENTS and (model := identity.public_name(value)):
            is_local = model != value and not identity.cached_revision(value)
            shown = f"{_FOLDER}/{model}" if is_local else model
            placeholders += [_FOLDER] * is_local
        elif shown == identity.concealed(value):
            shown = public_key.upper()
            placeholders.append(shown)
        pairs.append(f"{public_key}={shown}")
    if revision:
        pairs.append(f"revision={revision}")
    if not pairs:
        return invocation
    return replace(invocation.with_flag(flag, ",".join(pairs)), placeholders=(*invocation.placeholders, *placeholders))


def _multiturn(content: Mapping[str, Any]) -> tuple[str, ...]:
    if content.get("fewshot_as_multiturn"):
        return ("--fewshot_as_multiturn",)
    release = tuple(map(int, re.findall(r"\d{1,4}", str(content.get("lm_eval_version"))[:40])))
    return ("--fewshot_as_multiturn", "false") if release >= _MULTITURN_BY_DEFAULT else ()


def invocation_of(
    content: Mapping[str, Any],
    config: Mapping[str, Any],
    *,
    backend: str,
    model_args: Mapping[str, str],
    gen_kwargs: Mapping[str, str],
    revision: str | None,
    has_template: bool,
) -> Invocation:
    """Return what all the tasks of an evaluation share. `revision` is the commit or branch that was loaded."""
    invocation = Invocation()
    invocation = invocation.with_flag("--model", backend) if backend else invocation.with_unknown("--model")
    invocation = _with_pairs(invocation, "--model_args", model_args, revision)
    if "--model_args" not in invocation.arguments:
        invocation = invocation.with_unknown("--model_args")
    invocation = _with_pairs(invocation, "--gen_kwargs", gen_kwargs)
    if has_template:
        flags = ("--apply_chat_template", *_multiturn(content))
        invocation = replace(invocation, arguments=invocation.arguments + flags)
    if content.get("system_instruction") or content.get("system_instruction_sha"):
        invocation = invocation.with_unknown("--system_instruction")
    seeds = [seed if type(seed := config.get(name, usual)) is int else None for name, usual in DEFAULT_SEEDS.items()]
    if seeds != list(DEFAULT_SEEDS.values()):
        invocation = invocation.with_flag("--seed", ",".join(map(str, seeds)))
    if type(limit := config.get("limit")) in (int, float):
        invocation = invocation.with_flag("--limit", limit)
    return invocation


def for_benchmark(invocation: Invocation, answers: Answers, tasks: tuple[str, ...], is_partial: bool) -> Invocation:
    """Add one benchmark's tasks and their arguments. `is_partial` says that only part of a full task was asked."""
    benchmark, is_tiny, shots_in_prompt = answers.definition, False, 0
    if isinstance(benchmark, Benchmark):
        borrowed = (task for task in benchmark.other_tasks if task.startswith("tiny"))
        is_tiny = bool(tasks) and set(tasks) <= {benchmark.task, *borrowed, *map(benchmark.tiny_task, benchmark.parts)}
        shots_in_prompt = benchmark.shots_in_prompt * is_tiny
    if answers.shots is not None and not (is_tiny and answers.shots == benchmark.shots):
        invocation = invocation.with_flag("--num_fewshot", answers.shots - shots_in_prompt)
    if is_partial and "--limit" not in invocation.arguments:
        invocation = invocation.with_unknown("--samples")
    if is_edited := "edited_prompt" in answers.departures:
        invocation = invocation.with_unknown("--include_path")
    if not tasks:
        return replace(invocation, tasks=("TASK",), placeholders=(*invocation.placeholders, "TASK"))
    return replace(invocation, tasks=tasks, uses_plugin=is_tiny and not is_edited)
