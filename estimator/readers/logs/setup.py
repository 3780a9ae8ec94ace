"""What a results file says of how a task was asked and graded, as short hashes that two runs can be compared by."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from estimator.answers import protocol
from estimator.readers.logs.values import as_mapping
from estimator.runs.identity import concealed

PROMPT_SETTINGS = ("doc_to_text", "doc_to_choice", "description", "target_delimiter", "fewshot_delimiter", "gen_prefix")
CONFIG_KEYS = (
    *PROMPT_SETTINGS,
    "doc_to_target",
    "process_results",
    "metric_list",
    "filter_list",
    "generation_kwargs",
    "repeats",
    "output_type",
    "fewshot_split",
    "fewshot_config",
)
"""The parts of a task's configuration that are kept."""
_NOT_OF_GRADING = ("metric", "aggregation", "higher_is_better")


def _entries(listed: Any) -> list[Mapping[str, Any]]:
    return list(map(as_mapping, listed if isinstance(listed, list) else []))


def named_entry(config: Mapping[str, Any], list_name: str, key: str, name: str) -> Mapping[str, Any]:
    """Return the entry of a task's `metric_list` or `filter_list` that has this name."""
    return next((entry for entry in _entries(config.get(list_name)) if entry.get(key) == name), {})


def names_in(config: Mapping[str, Any], list_name: str, key: str) -> list[Any]:
    return [entry.get(key) for entry in _entries(config.get(list_name))]


def wasted_replies(config: Mapping[str, Any], filter_name: str) -> int:
    """Return how many replies to each item the task generates beyond the first, if the filter takes that alone."""
    steps = _entries(named_entry(config, "filter_list", "name", filter_name).get("filter"))
    functions = [step.get("function") for step in steps] if config.get("filter_list") else ["take_first"]
    choosing = next((name for name in functions if name in ("take_first", "majority_vote", "custom")), None)
    return repeats - 1 if choosing == "take_first" and type(repeats := config.get("repeats")) is int else 0


def _aspects(config: Mapping[str, Any], metric: str, filter_name: str, generation: Mapping[str, Any]) -> dict[str, Any]:
    """Return a task's settings by aspect, without the defaults, which only some harness releases write."""
    steps = _entries(named_entry(config, "filter_list", "name", filter_name).get("filter"))
    grading = named_entry(config, "metric_list", "metric", metric).items()
    generation = {**as_mapping(config.get("generation_kwargs")), **generation}
    unused = (
        "until",
        "do_sample",
        "seed",
        *protocol.TOKEN_LIMITS,
        *(() if protocol.is_sampling(generation) else protocol.SAMPLING_SETTINGS),
    )
    examples = as_mapping(config.get("fewshot_config"))
    return {
        "prompt": {
            name: config[name]
            for name in PROMPT_SETTINGS
            if config.get(name) not in (None, protocol.PROMPT_DEFAULTS.get(name, ""))
        },
        "target": config.get("doc_to_target"),
        "filter": [step for step in steps if step.get("function") != "take_first"],
        "grader": [
            config.get("process_results"),
            {name: x for name, x in grading if x and name not in _NOT_OF_GRADING},
        ],
        "stop_strings": str(generation.get("until") or []),
        "decoding": {
            name: str(x).lower() for name, x in generation.items() if name not in unused and name != "think_end_token"
        },
        "repeats": config.get("repeats") or 1,
        "examples": [
            config.get("fewshot_split") or examples.get("split"),
            examples.get("samples"),
            examples.get("fewshot_indices"),
        ],
    }


def setup_of(
    configs: Mapping[str, Mapping[str, Any]], metric: str, filters: Sequence[str], generation: Mapping[str, Any]
) -> dict[str, str]:
    """Return the hashes by aspect, and the version. `configs` has that of a task, or of each of its subtasks."""
    each = [_aspects(configs[name], metric, next(iter(filters), "none"), generation) for name in sorted(configs)]
    texts = {name: json.dumps([aspects[name] for aspects in each], default=str, sort_keys=True) for name in each[0]}
    # The harness logs some functions by their address in memory.
    setup = {name: concealed(re.sub(" at 0x[0-9a-fA-F]+", "", text)) for name, text in texts.items()}
    versions = sorted({str(config["version"]).removesuffix(".0") for config in configs.values()})
    version = "+".join(versions)
    if version not in ("None", "Yaml", "N/A"):  # the harness's words for a task without one
        setup["version"] = version if re.fullmatch(r"[\w.+-]{1,24}", version, re.ASCII) else concealed(version)
    return {"task": concealed(sorted(configs)), **setup}
