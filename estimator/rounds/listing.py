"""What a server says of the model that it serves."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from estimator.errors import InputError
from estimator.notices import excerpt, first_few
from estimator.readers.logs.values import as_mapping, as_mappings
from estimator.rounds.server import ITEM_PATIENCE_SECONDS, RequestError, Server

_WINDOW_FIELDS = ("max_model_len", "context_length", "max_context_length", "context_window", "max_input_tokens")
# How many requests go at first. Ollama's models are the "library"'s.
USUAL_CONCURRENCY, _CONCURRENCY_BY_OWNER = 8, {"vllm": 32, "sglang": 32, "library": 4}
# Started without --parallel, llama.cpp has this many slots in one window. Nothing else that it reports shows that.
_SLOTS_THAT_SHARE = 4
# Before this version, a model that names no penalty gets this one.
_OLLAMA_NEUTRAL_FROM, _OLLAMAS_OLD_PENALTY = (0, 32, 10), 1.1


@dataclass(frozen=True)
class Listing:
    name: str
    other_names: tuple[str, ...] = ()
    """The names that the server lists, if this is none of them."""
    window: int | None = None
    reply_cap: int | None = None
    slots: int | None = None
    """How many requests it works on at once, if it tells."""
    first_concurrency: int = USUAL_CONCURRENCY
    may_share_hardware: bool = False
    """Whether it is llama.cpp or Ollama, which often run two models on one machine."""
    weights: dict[str, Any] = field(default_factory=dict)
    """Facts that differ between two files that are served under one name."""
    penalties: dict[str, float] = field(default_factory=dict)
    """Those that the server applies whatever a request says."""


def choices_of(names: tuple[str, ...]) -> str:
    return first_few([excerpt(name, 80) for name in names], 8)


def _first_count(*values: Any) -> int | None:
    return next((value for value in values if type(value) is int and value > 0), None)


def _by_name(listed: Any, key: str) -> dict[str, Mapping[str, Any]]:
    return {str(entry[key]): entry for entry in as_mappings(listed) if entry.get(key)}


def _entry(models: Mapping[str, Mapping[str, Any]], name: str) -> Mapping[str, Any]:
    """Return a model's entry. Ollama lists it with a tag, Gemini with a prefix, and a router without its policy."""
    aliases = {alias: entry for entry in models.values() for alias in entry.get("aliases") or ()}
    forms = (name, f"{name}:latest", f"models/{name}", re.sub(":(cheapest|fastest|preferred)$", "", name))
    return next(filter(None, map((aliases | dict(models)).get, forms)), {})


def _ollamas_penalties(server: Server, name: str) -> dict[str, float]:
    parameters = str(server.optional("/api/show", {"model": name}).get("parameters"))
    given = re.search(r"^repeat_penalty +(\d+\.?\d*)", parameters, re.MULTILINE)
    version = tuple(map(int, re.findall(r"\d{1,4}", str(server.optional("/api/version").get("version")))))
    usual = _OLLAMAS_OLD_PENALTY if any(version) and version < _OLLAMA_NEUTRAL_FROM else 1
    penalty = float(given[1]) if given else usual
    return {"repeat_penalty": penalty} if penalty != 1 else {}


def _ollamas_window(server: Server, model: Mapping[str, Any]) -> int | None:
    """Return the window of a loaded model. Models with the same weights run under the name that was loaded first."""

    def kind_of(entry: Mapping[str, Any]) -> list[Any]:
        return [*map(as_mapping(entry.get("details")).get, ("family", "parameter_size", "quantization_level"))]

    loaded = _by_name(server.optional("/api/ps").get("models"), "name")
    alike = [each for each in loaded.values() if kind_of(each) == kind_of(model)]
    candidates = [loaded[model["name"]]] if model["name"] in loaded else alike
    return min(filter(None, (_first_count(each.get("context_length")) for each in candidates)), default=None)


def listing_of(server: Server, name: str | None, is_recheck: bool = False, is_loaded: bool = False) -> Listing:
    """Return what the server says of the model of this name, or of its only one.

    A recheck waits for no rate limit. Ollama's window and penalties are read only once the model is loaded.
    """
    failure, patience = "", 0 if is_recheck else ITEM_PATIENCE_SECONDS
    try:
        models = _by_name(server.send("models", patience=patience).get("data"), "id")
    except RequestError as error:
        # A key may be good for requests alone, which the first of them will show.
        if error.status is None or (not name and (error.is_unauthorised or error.status == 429)):
            raise
        models, failure = {}, f" ({error})"
    if not name and len(models) != 1:
        cause = f"serves several models ({choices_of((*models,))})" if models else "lists no model, or is loading it"
        remedy = f"Check the address, or name the model with {server.flag_prefix}model."
        raise InputError(f"{server.root} {cause}{failure}. {remedy}")
    name = name or next(iter(models))
    entry = _entry(models, name)
    meta, window = as_mapping(entry.get("meta")), _first_count(*map(entry.get, _WINDOW_FIELDS))
    of_llama_cpp = server.optional("/props", patience=patience) if meta else {}
    tags = {} if meta or window else server.optional("/api/tags", patience=patience)
    of_ollama = _entry(_by_name(tags.get("models"), "name"), name)
    penalties = {}
    if of_ollama and is_loaded:
        window, penalties = _ollamas_window(server, of_ollama), _ollamas_penalties(server, name)
    slots = _first_count(of_llama_cpp.get("total_slots"))
    slot_window = as_mapping(of_llama_cpp.get("default_generation_settings")).get("n_ctx")
    weights = {
        "source": entry.get("root"),
        "digest": entry.get("digest") or of_ollama.get("digest"),
        "file size": meta.get("size") or of_ollama.get("size"),
        "file": of_llama_cpp.get("model_path"),
    }
    usual_concurrency = _CONCURRENCY_BY_OWNER.get(str(entry.get("owned_by")), USUAL_CONCURRENCY)
    router_cap = as_mapping(entry.get("top_provider")).get("max_completion_tokens")
    return Listing(
        name,
        other_names=() if entry else (*models,),
        window=_first_count(slot_window, meta.get("n_ctx"), window),
        reply_cap=_first_count(entry.get("max_output_tokens"), entry.get("max_completion_tokens"), router_cap),
        slots=slots,
        first_concurrency=1 if slots == _SLOTS_THAT_SHARE else slots or usual_concurrency,
        may_share_hardware=bool(meta or of_ollama),
        weights={fact: value for fact, value in weights.items() if value},
        penalties=penalties,
    )
