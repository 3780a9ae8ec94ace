"""Who made a model. One maker's models are often near-copies, so they are left out of a fit together."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from estimator.errors import InputError
from estimator.runs.identity import step_in

FOLDS = 10
MIN_RUNS = 20
MIN_ORGANISATIONS = 5
# Below this many runs the evidence is thin: a quantile of the errors cannot be told, so a spread stands in for it.
MIN_RUNS_FOR_QUANTILE = 100
# Sources name one maker in several ways, or name a family of models in its place.
_OTHER_NAMES = {
    "01ai": "01 yi",
    "anthropic": "claude haiku opus sonnet",
    "deepseekai": "deepseek",
    "eleutherai": "pythia",
    "google": "gemini gemma",
    "metallama": "llama meta",
    "microsoft": "phi",
    "mistralai": "mathstral mistral mistralcommunity mixtral",
    "mosaicml": "mpt",
    "openai": "gpt openaicommunity",
    "stabilityai": "stablelm",
    "tiiuae": "falcon",
}
_MAKERS = {name: maker for maker, names in _OTHER_NAMES.items() for name in names.split()}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name.lower()) or [name]


@cache
def maker_of(organisation: str) -> str:
    """Return the same text for all spellings of an organisation: meta-llama, Meta_Llama and meta."""
    bare = "".join(_words(organisation))
    return _MAKERS.get(bare, bare)


def _named_organisation(model: str) -> str | None:
    """Return the part before a slash, or before the two underscores that stand for one in a folder's name."""
    return match[1] if (match := re.match(r"(.+?)/", model) or re.match(r"(.+?)__", model)) else None


def organisations_of(models: Iterable[str]) -> NDArray[np.str_]:
    """Return each model's organisation, in its commonest spelling.

    A name without one gets the longest that it starts with among the other models', or else its first word.
    """
    named = [(model, _named_organisation(model)) for model in models]
    spellings: dict[str, str] = {}
    for organisation, _ in Counter(sorted(name for _, name in named if name)).most_common():
        spellings.setdefault(maker_of(organisation), organisation)

    def inferred(model: str) -> str:
        words = _words(model)
        starts = [maker_of("".join(words[:length])) for length in range(len(words), 0, -1)]
        return next((spellings[start] for start in starts if start in spellings), starts[-1])

    return np.array([spellings[maker_of(name)] if name else inferred(model) for model, name in named], dtype=str)


def folds_of(organisations: NDArray[np.str_]) -> NDArray[np.int64]:
    """Return each run's fold.

    A few organisations get one each; many get theirs by a hash, the same on every benchmark.
    """
    names, numbers = np.unique(organisations, return_inverse=True)
    if len(names) <= 2 * FOLDS:
        return numbers.astype(np.int64)
    return np.array([zlib.crc32(name.encode()) % FOLDS for name in names])[numbers]


def are_unnamed(models: NDArray[np.str_]) -> bool:
    """Return whether the names only count the models, as model-0, and tell no maker or training step."""
    is_silent = all(not _named_organisation(model) and step_in([model]) is None for model in models)
    return is_silent and len(set(organisations_of(models))) == 1


def check_enough(organisations: NDArray[np.str_], where: object, title: str) -> None:
    count = len(set(organisations))
    if len(organisations) < MIN_RUNS or count < MIN_ORGANISATIONS:
        raise InputError(
            f"{where}: {len(organisations)} models from {count} organisation(s) are too few to validate {title}. "
            f"It takes at least {MIN_RUNS} models from {MIN_ORGANISATIONS} organisations, named ORGANISATION/NAME: "
            "one organisation's models are near-copies, and give a flattering error."
        )
