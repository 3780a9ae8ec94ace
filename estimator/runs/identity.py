"""Tell runs apart by facts that may be public: no key, no private path, no prompt."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from estimator.notices import one_line

NAME_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine", "model_name", "model_path")
# Any token is one, unless it is the tokenizer's.
_SECRET = (
    r"^(?!.*(bos|eos|eot|pad|unk|sep|cls|mask|start|end|stop|prefix|image|think|per)_token$).*token$"
    r"|key|secret|passw|pwd|header|auth|credential|cookie|bearer|signature"
)
# Arguments that change how a model is served, but not what it answers; and secrets.
_SERVING = re.compile(
    r"batch|device|parallel|memory|gpus|cache_dir|use_cache|caching|offload|trust_remote|concurrent|retries|timeout|"
    r"seed|eager|swap|verify|download|log_|^max_num_|^dtype$|^revision$|^[tdpe]p_(size|plan)$|mem_fraction|"
    rf"logits_cache|radix_cache|cert|executor|cuda_graph|chunked_prefill|tqdm|workers|{_SECRET}"
)
_SYNONYMS = {
    "window": ("max_length", "max_model_len", "n_ctx", "context_length", "max_seq_len"),
    "adapter": ("peft", "lora_local_path", "delta", "lora_path"),
    "server": ("base_url",),
}
_NAMED = ("adapter", "base", "gguf_file", "tokenizer", "autogptq", "subfolder")
# Arguments whose value is a model's name or path.
MODEL_ARGUMENTS = (*NAME_ARGUMENTS, *_SYNONYMS["adapter"], "tokenizer")
_SHOWN = re.compile(r"quant|dtype|cache_type|precision|attn_impl|backend|format|effort|_mode$")
_PLAIN_VALUE = re.compile(r"true|false|none|-?\d{1,9}(\.\d{1,9})?", re.IGNORECASE)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.:@-]*)?")
_CACHED = re.compile(r"models--([\w.-]+?)(?:--([\w.-]+))?[/\\]snapshots[/\\](\w+)")
_STEP = re.compile(r"(?<![a-z])(?:checkpoint|ckpt|chkpt|steps?|iter(?:ation)?)[-_= ]?(\d{1,12})(k(?![a-z]))?", re.I)
# Settings under which the weights are other weights.
WEIGHT_SETTINGS = re.compile(r"adapter|base|gguf|quant|load_in|gptq|awq|subfolder")
MAX_SETTINGS = 40


@dataclass(frozen=True)
class Details:
    """What the harness reports of the model and of itself."""

    revision: str | None = None
    precision: str | None = None
    parameters: int | None = None
    harness_version: str | None = None


@dataclass(frozen=True)
class Identity:
    """Two runs are of the same thing only if all of this is the same."""

    model: str | None
    revision: str | None = None
    precision: str | None = None
    step: int | None = None
    settings: Mapping[str, str] = field(default_factory=dict)

    @property
    def weight_settings(self) -> dict[str, str]:
        return {name: value for name, value in self.settings.items() if WEIGHT_SETTINGS.search(name)}


def concealed(value: object) -> str:
    """Return a short hash, which tells values apart without showing them."""
    return "#" + hashlib.sha256(str(value).encode("utf-8", "replace")).hexdigest()[:6]


def cached_revision(name: str) -> str | None:
    return match[3][:40] if (match := _CACHED.search(name[:2000])) else None


def public_name(name: str) -> str | None:
    """Return a model's name without private parts: a Hub name whole, and of a path only the last part."""
    if match := _CACHED.search(name[:2000]):
        return one_line("/".join(filter(None, match.groups()[:2])))
    if not _HUB_NAME.fullmatch(name):
        name = re.split(r"[/\\@]", re.split(r"[?#]", name)[0].rstrip("/\\"))[-1]
    return one_line(name) or None


def step_in(texts: Iterable[str | None]) -> int | None:
    """Return the first training step that the texts name, as checkpoint-500, global_step500 or step-5k."""
    for text in texts:
        if steps := _STEP.findall(text or ""):
            digits, thousands = steps[-1]
            return int(digits) * (1000 if thousands else 1)
    return None


def without_step(text: str) -> str:
    return _STEP.sub("", text)


def public_setting(name: str, value: object) -> tuple[str, str]:
    """Return a setting's name and value.

    The value is hashed unless it is a number, a switch, or known to be harmless.
    """
    text = str(value)
    name = re.sub(r"[^a-z0-9_]", "_", name.lower()[:40]) or "_"
    if _PLAIN_VALUE.fullmatch(text):
        return name, text.lower()
    if name in _NAMED:
        return name, public_name(text) or concealed(text)
    return name, text if _SHOWN.search(name) and re.fullmatch(r"[\w.-]{1,24}", text, re.ASCII) else concealed(text)


def is_secret(argument: str) -> bool:
    return bool(re.search(_SECRET, argument.lower()))


def is_needed_to_reproduce(argument: str) -> bool:
    return argument in ("dtype", "seed", "trust_remote_code") or not _SERVING.search(argument.lower())


def answer_changing(arguments: Mapping[str, str], name: str | None) -> dict[str, str]:
    """Return those of the model's arguments that can change its answers, unknown ones included."""
    renamed = {synonym: setting for setting, synonyms in _SYNONYMS.items() for synonym in synonyms}
    renamed |= {"pretrained": "base", "model": "base"}
    kept = {key: value for key, value in arguments.items() if not _SERVING.search(key.lower())}
    return {
        renamed.get(key, key): value
        for key, value in kept.items()
        if value != name or key in _SYNONYMS["adapter"]  # an adapter's run is named after the adapter
    }
