"""What a user asks of `tinyboard run`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lm_eval.utils import simple_parse_args_string

from estimator.errors import InputError
from estimator.rounds.goals import Goal
from estimator.rounds.keys import public_address, without_secrets
from estimator.rounds.questions import Prompting

# Stands for an address that is not known, or may not be written.
PRIVATE_URL = "URL"


def pairs_in(text: str, flag: str) -> dict[str, Any]:
    """Read a flag's value as the harness does: NAME=VALUE pairs between commas, or a JSON object."""
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(text)
    elif all("=" in pair for pair in text.split(",") if pair.strip()):
        return {name.strip(): value for name, value in simple_parse_args_string(text).items() if name.strip()}
    raise InputError(f"Write {flag} as NAME=VALUE, with commas between them, or as a JSON object.")


def as_flag(pairs: Mapping[str, Any]) -> str | None:
    """Return what `pairs_in` reads as these pairs; None if there are none."""
    text = ",".join(f"{name}={value}" for name, value in pairs.items())
    with suppress(InputError):
        if pairs_in(text, "") == pairs:
            return text or None
    return json.dumps(pairs)


@dataclass(frozen=True)
class ModelFlags:
    """A model as the user names it. With `url`, `model` is its name on that server, and otherwise a backend."""

    url: str | None
    model: str | None
    model_args: str
    key_env: str | None
    prefix: str = "--"
    """How these flags start."""

    @property
    def arguments(self) -> dict[str, Any]:
        return pairs_in(self.model_args, f"{self.prefix}model_args")

    @property
    def public(self) -> dict[str, str]:
        """The flags without any key, by their names without the prefix."""
        arguments = as_flag(without_secrets(self.arguments))
        url = self.url and (self.url if public_address(self.url) == self.url else PRIVATE_URL)
        flags = {"url": url, "model": self.model, "model_args": arguments, "key-env": self.key_env}
        return {name: value for name, value in flags.items() if value}


@dataclass(frozen=True)
class Request:
    model: ModelFlags
    out: Path
    goal: Goal
    prompting: Prompting
    suite: Sequence[str] = ()
    tasks: Sequence[str] = ()
    metrics: Sequence[str] = ()
    seed: int | None = None
    """By default the baseline's, or else 0."""
    max_items: int | None = None
    repeats: int | None = None
    baseline: Path | None = None
    baseline_model: ModelFlags | None = None
    is_same_model: bool = False

    @property
    def order_seed(self) -> int:
        return self.seed or 0
