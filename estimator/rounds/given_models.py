"""The models that `run_model` takes, and what it must leave as it was for a training loop."""

import copy
import random
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from lm_eval.api.model import LM
from lm_eval.api.registry import model_registry
from lm_eval.models import MODEL_MAPPING

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.rounds.model import error_line
from estimator.rounds.quiet import quietly
from estimator.rounds.request import ModelFlags, pairs_of


@contextmanager
def kept_random_states() -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized())))
        yield


@contextmanager
def _evaluating(network: Any) -> Iterator[None]:
    """Turn dropout off, and afterwards give each layer its own mode back."""
    modes = {layer: layer.training for layer in network.modules()}
    try:
        network.eval()
        yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def _in_harness(network: Any, tokenizer: Any, arguments: Mapping[str, Any]) -> Any:
    from lm_eval.models.huggingface import HFLM

    try:
        # The harness ties weights anew, which would overwrite a head that was trained apart, and sets a padding token.
        with quietly(), patch.object(network, "tie_weights", lambda: None):
            return HFLM(network, tokenizer=copy.deepcopy(tokenizer), **arguments)
    except Exception as error:
        remedy = "Check model_args." if tokenizer else "Give its tokenizer."
        raise InputError(f"The harness did not take the model ({error_line(error)}). {remedy}") from error


def _name_of(lm: Any) -> str:
    inner = getattr(lm, "model", None)
    names = (
        getattr(lm, "pretrained", None),
        getattr(inner, "name_or_path", inner),
        getattr(lm, "model_args", {}).get("model"),
    )
    return next((name for name in names if name and isinstance(name, str)), type(inner or lm).__name__)


@contextmanager
def flags_for(
    model: Any,
    model_args: str | Mapping[str, Any],
    key_env: str | None,
    name: str | None,
    tokenizer: Any,
    prefix: str = "--",
) -> Iterator[ModelFlags]:
    """Yield a model as the command would name it. A loaded one is in evaluation mode meanwhile."""
    arguments = pairs_of(model_args, f"{prefix}model_args")
    if isinstance(model, str):
        url = model if re.search(r"://|:\d", model) else None
        if not url and model not in model_registry:
            raise InputError(
                f'{excerpt(model)} is no address and no backend. Give "http://HOST:PORT/v1" or, for weights, "hf" with '
                'model_args="pretrained=NAME".'
            )
        yield ModelFlags(url, name if url else model, arguments, key_env, prefix)
        return
    network = getattr(model, "model", None) if isinstance(model, LM) else model
    if not (isinstance(model, LM) or hasattr(model, "generate")):
        raise InputError(
            f"A {type(model).__name__} cannot be asked. Give an address, a harness backend or model, or a transformers "
            "model with a language-model head, such as AutoModelForCausalLM loads."
        )
    if isinstance(model, LM) and arguments:
        raise InputError(f"A harness model has its arguments already. Leave out {prefix}model_args.")
    with ExitStack() as stack:
        if hasattr(network, "modules"):
            stack.enter_context(_evaluating(network))
        lm = model if isinstance(model, LM) else _in_harness(model, tokenizer, arguments)
        kind = type(lm).__name__
        backend = min((key for key, path in MODEL_MAPPING.items() if path.endswith(f":{kind}")), key=len, default=kind)
        yield ModelFlags(None, backend, {"pretrained": name or _name_of(lm)} | arguments, key_env, prefix, lm)
