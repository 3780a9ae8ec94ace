"""Who made a model. One maker's models are often near-copies, so they are left out of a fit together."""

import re
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from estimator.errors import InputError
from estimator.runs.identity import step_in

FOLDS = 10
MIN_RUNS = 20
MIN_ORGANISATIONS = 5
# Below this many runs the evidence is thin: a quantile of the errors cannot be told, so a spread stands in for it.
MIN_RUNS_FOR_QUANTILE = 100
# Some sources name a family in place of its maker.
_MAKERS = {
    "gpt": "openai", "claude": "anthropic", "gemini": "google", "gemma": "google", "llama": "meta",
    "mixtral": "mistralai", "mistral": "mistralai", "mathstral": "mistralai",
}  # fmt: skip


def organisation_of(model: str) -> str:
    """The part before the slash or, without one, the name's first word."""
    if "/" in model:
        return model.split("/")[0]
    word = re.split(r"[^a-z]", model.lower())[0] or model
    return _MAKERS.get(word, word)


def organisations_of(models: Iterable[str]) -> NDArray[np.str_]:
    return np.array([organisation_of(model) for model in models])


def folds_of(organisations: NDArray[np.str_]) -> NDArray[np.int64]:
    """A fold each where they are few. Otherwise an organisation has the same one on every benchmark."""
    names, numbers = np.unique(organisations, return_inverse=True)
    if len(names) <= 2 * FOLDS:
        return numbers.astype(np.int64)
    return np.array([zlib.crc32(name.encode()) % FOLDS for name in names])[numbers]


def are_unnamed(models: NDArray[np.str_]) -> bool:
    """Whether the names only count the models, as model-0, model-1, and say nothing of makers or of training steps."""
    is_silent = all("/" not in model and step_in([model]) is None for model in models)
    return is_silent and len(set(organisations_of(models))) == 1


def check_enough(organisations: NDArray[np.str_], where: object, title: str) -> None:
    count = len(set(organisations))
    if len(organisations) < MIN_RUNS or count < MIN_ORGANISATIONS:
        raise InputError(
            f"{where}: {len(organisations)} models from {count} organisation(s) are too few to validate {title}. "
            f"It takes at least {MIN_RUNS} models from {MIN_ORGANISATIONS} organisations, named ORGANISATION/NAME: "
            "one organisation's models are near-copies, and give a flattering error."
        )
