"""Take the chosen metadata from a `results*.json`. Keys, paths and the rest of `model_args` stay behind."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from estimator.readers import filenames
from estimator.readers.sources import Origin
from estimator.runs import Details

_NAME_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine")
# Arguments that change how a model is served, but not which model it is.
_SERVING = re.compile(
    r"batch|device|parallel|memory|gpus|cache|offload|token$|key|trust_remote|concurrent|retries|timeout|seed|"
    r"max_(model_)?len|max_gen|eager|swap|^dtype$|^revision$"
)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.:@-]*)?")


@dataclass(frozen=True)
class Results:
    origin: Origin
    model: str | None
    details: Details
    identity: dict[str, Any]
    """What tells models apart. A fact that this harness version does not report is absent."""
    time: float | None
    shots: dict[str, int]
    figures: Mapping[str, Any]
    chat_template: bool
    system_instruction: bool

    def figure(self, task: str, metric: str) -> float | None:
        figures = _mapping(self.figures.get(task))
        value = figures.get(f"{metric},strict-match", figures.get(f"{metric},none"))
        return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None


def is_results(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("results"), Mapping) and "doc_id" not in value


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _word(value: Any) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(r"\w[\w.+/-]{0,79}", value, re.ASCII) else None


def _count(value: Any, most: int) -> int | None:
    return value if type(value) is int and 0 <= value <= most else None


def _arguments(model_args: Any) -> dict[str, str]:
    if isinstance(model_args, str):
        pairs = (pair.split("=", 1) for pair in model_args.split(",") if "=" in pair)
        return {key.strip(): value.strip() for key, value in pairs}
    return {str(key): str(value) for key, value in _mapping(model_args).items()}


def public_name(name: str) -> str | None:
    """A Hub name as it is; of a path or an address, only the last part."""
    if not _HUB_NAME.fullmatch(name):
        name = re.split(r"[/\\@]", re.split(r"[?#]", name)[0].rstrip("/\\"))[-1]
    return "".join(filter(str.isprintable, name)).strip()[:120] or None


def read_results(content: Mapping[str, Any], origin: Origin) -> Results:
    config = _mapping(content.get("config"))
    arguments = _arguments(config.get("model_args"))
    names = [content.get("model_name"), *map(arguments.get, _NAME_ARGUMENTS)]
    name = next((name for name in names if name and isinstance(name, str)), None)
    sha = _word(config.get("model_sha"))
    revision = _word(config.get("model_revision")) or _word(arguments.get("revision"))
    dtype = _word(str(config.get("model_dtype") or arguments.get("dtype") or "").removeprefix("torch."))
    dtype = None if dtype == "auto" else dtype
    quantised = [f"{bits}-bit" for bits in (4, 8) if arguments.get(f"load_in_{bits}bit", "").lower() == "true"]
    identity = {
        "name": name,
        "revision": revision or "main",
        "sha": sha,
        "dtype": dtype,
        "arguments": {key: value for key, value in arguments.items() if not _SERVING.search(key) and value != name},
    }

    shots = {
        task: _mapping(task_config).get("num_fewshot") for task, task_config in _mapping(content.get("configs")).items()
    }
    shots |= _mapping(content.get("n-shot"))
    stamp, date = filenames.stamp_of(origin.path), content.get("date")
    return Results(
        origin=origin,
        model=public_name(name) if name else None,
        details=Details(
            revision=sha or revision,
            precision=quantised[0] if quantised else dtype,
            parameters=_count(config.get("model_num_parameters"), 10**15) or None,
            harness_version=_word(content.get("lm_eval_version")),
        ),
        identity={key: value for key, value in identity.items() if value is not None},
        time=filenames.time_of(stamp) if stamp else date if isinstance(date, int | float) else None,
        shots={task: count for task, value in shots.items() if (count := _count(value, 1000)) is not None},
        figures=content["results"],
        chat_template=bool(content.get("chat_template") or content.get("chat_template_sha")),
        system_instruction=bool(content.get("system_instruction")),
    )
