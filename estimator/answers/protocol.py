"""The ways in which a run can depart from a benchmark's standard protocol."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from estimator.answers.samples import Exchange
from estimator.benchmarks import Benchmark, Task
from estimator.benchmarks.items import Doc, fingerprint

Evidence = Literal["logs", "logs-without-text", "table", "vector"]
Protocol = Literal["standard", "non-standard", "unknown"]

DEPARTURES = {
    "chat_endpoint": "a chat endpoint, which applies its own template",
    "system_prompt": "a system prompt",
    "edited_prompt": "an edited prompt",
    "renamed_task": "a task of another name, whose prompt may differ",
    "sampling": "sampling (set do_sample=False,temperature=0 in --gen_kwargs)",
    "forced_sampling": "a temperature of 1, which the server or the backend forces on this model",
    "short_window": "a window too short for the examples (raise max_length, if the model allows)",
    "window_spent": "so many new tokens that the prompt no longer fits the window, and is cut (lower max_gen_toks in "
    "--gen_kwargs, or raise max_length in --model_args)",
    "token_limit": "fewer new tokens than the suite allows (max_gen_toks: 8,192 in the chat suite, and otherwise 256)",
}
# Reasoning models need room. A chat model ends its turn by itself, and a stop string could fall inside its reasoning.
CHAT_TOKEN_LIMIT, DEFAULT_TOKEN_LIMIT = 8192, 256
CHAT_GENERATION = {"max_gen_toks": CHAT_TOKEN_LIMIT, "until": []}
TOKEN_LIMITS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
USUAL_REQUEST_SEED = 1234
SAMPLING_SETTINGS = ("do_sample", "temperature", "top_p", "top_k", "min_p")
PROMPT_CHANGES = ("system_prompt", "edited_prompt", "renamed_task")
# The settings of a harness task that shape its prompt, beside `doc_to_text`, and their usual values.
PROMPT_DEFAULTS = {"target_delimiter": " ", "fewshot_delimiter": "\n\n", "gen_prefix": None}


def is_sampling(generation: Mapping[str, Any]) -> bool:
    """Return whether the settings sample. An API has no do_sample, so a temperature alone counts too.

    Without either, the harness asks for temperature 0. One that is no number leaves the choice to the server.
    """
    try:
        return float(generation.get("temperature", str(generation.get("do_sample")).lower() == "true")) != 0
    except (TypeError, ValueError, OverflowError):
        return True


def is_sampling_forced(backend: str | None, model: str | None) -> bool:
    """Return whether the harness sends temperature 1 whatever the settings say."""
    return str(backend).endswith("openai-chat-completions") and bool(re.search("5|o[134]", model or ""))


def token_limit(generation: Mapping[str, Any]) -> int | None:
    """Return the most new tokens that the settings allow, under any of the harness's names for that."""
    if not generation:
        return None
    values = (str(generation[name]) for name in TOKEN_LIMITS if name in generation)
    return min((int(value) for value in values if re.fullmatch("[0-9]{1,9}", value)), default=None)


def standard_limit(task: Task) -> int:
    """Return the task's limit of new tokens; 0 for a user's, unless it is for chat models."""
    return CHAT_TOKEN_LIMIT if task.chat else DEFAULT_TOKEN_LIMIT if task.prompts else 0


def is_below_standard(limit: int | None, task: Task) -> bool:
    return limit is not None and limit < standard_limit(task)


def ends_otherwise(exchange: Exchange, doc: Doc | None, benchmark: Benchmark) -> bool:
    """Return whether the prompt ends as no standard one does. False where the document lacks the fields to tell."""
    ends = []
    for template in benchmark.prompt_ends if doc and exchange.prompts else ():
        before, _, rest = template.partition("{")
        name, _, after = rest.partition("}")
        if doc and (not name or isinstance(doc.get(name), str)):
            ends.append(before + doc.get(name, "") + after)
    return bool(ends) and not exchange.prompts[0].endswith(tuple(ends))


def departures_in(exchange: Exchange) -> tuple[str, ...]:
    return ("chat_endpoint",) * exchange.is_chat + ("sampling",) * is_sampling(exchange.generation)


def prompt_mark(setting: Any) -> str | None:
    """Return a fingerprint of a task's template. Code has none, since its text changes between harness releases."""
    is_code = not isinstance(setting, str) or setting.lstrip().startswith(("def ", "<function", "functools"))
    return None if is_code else fingerprint(setting)


def is_edited(config: Mapping[str, Any], benchmark: Task) -> bool:
    """Return whether a task's configuration asks in another way than the standard tasks do."""
    if not benchmark.prompts:
        return False
    # A benchmark in parts describes each part's subject in its own words.
    settings = [config.get("doc_to_text"), None if benchmark.parts else config.get("description") or None]
    marks = filter(None, map(prompt_mark, settings))
    changed = (config.get(name, usual) not in (usual, None) for name, usual in PROMPT_DEFAULTS.items())
    return any(mark not in benchmark.prompts for mark in marks) or any(changed)
