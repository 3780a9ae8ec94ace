"""What a user asks of `run_model` or `tinyboard run`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from lm_eval.utils import simple_parse_args_string

from estimator.deeper.verdict import check_tolerance
from estimator.errors import InputError
from estimator.readers import PathLike
from estimator.rounds.goals import Goal, Items, Precision, Tolerance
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


def pairs_of(given: str | Mapping[str, Any], flag: str) -> dict[str, Any]:
    return pairs_in(given, flag) if isinstance(given, str) else dict(given)


def as_flag(pairs: Mapping[str, Any]) -> str | None:
    """Return what `pairs_in` reads as these pairs; None if there are none."""
    text = ",".join(f"{name}={value}" for name, value in pairs.items())
    with suppress(InputError):
        if pairs_in(text, "") == pairs:
            return text or None
    return json.dumps(pairs, default=str)


@dataclass(frozen=True)
class ModelFlags:
    """A model as the user names it. With `url`, `model` is its name on that server, and otherwise a backend."""

    url: str | None
    model: str | None
    arguments: dict[str, Any]
    key_env: str | None
    prefix: str = "--"
    """How these flags start."""
    loaded: Any = None
    """The harness's model object, if the caller has one. The flags then only name it."""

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
    suite: Sequence[str]
    tasks: Sequence[str]
    metrics: Sequence[str]
    seed: int | None
    """By default the baseline's, or else 0."""
    max_items: int | None
    max_ahead: int | None
    repeats: int | None
    baseline: Path | None
    baseline_model: ModelFlags | None
    is_same_model: bool
    keeps_going: bool
    """Whether a broken run goes on."""
    step: int | None
    label: str | None

    @property
    def order_seed(self) -> int:
        return self.seed or 0


Names = str | Sequence[str] | None


def _listed(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str | Path) else list(map(str, names or ()))


def _count(flag: str, value: Any, least: int) -> int | None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least):
        raise InputError(f"{flag} must be a whole number from {least} up.")
    return None if value is None else int(value)


def _goal(
    items: int | None, precision: float | None, tolerance: float | None, on: Literal["each", "average"], flexible: bool
) -> Goal:
    if sum(target is not None for target in (items, precision, tolerance)) > 1:
        raise InputError("Give only one of --items, --precision and --baseline. --max-items caps any of them.")
    if on not in ("each", "average"):
        raise InputError('--on must be "each" or "average".')
    if tolerance is not None:
        check_tolerance(tolerance)
        return Tolerance(tolerance, on, flexible)
    if precision is None:
        return Items(_count("--items", items, 1))
    if not (isinstance(precision, Real) and 0 <= float(precision) <= 1):
        raise InputError("The precision is a fraction from 0 to 1: 0.04 is an interval of about ±2 points.")
    return Precision(precision)


def request_of(
    model: ModelFlags,
    out: PathLike,
    *,
    suite: Names = None,
    tasks: Names = None,
    questions: PathLike | None = None,
    grader: str | None = None,
    prompt: str | None = None,
    metric: Names = None,
    seed: int | None = None,
    num_fewshot: int | None = None,
    gen_kwargs: str | Mapping[str, Any] = "",
    system_instruction: str | None = None,
    apply_chat_template: bool = False,
    include_path: PathLike | None = None,
    confirm_run_unsafe_code: bool = False,
    items: int | None = None,
    precision: float | None = None,
    baseline: PathLike | None = None,
    baseline_model: ModelFlags | None = None,
    tolerance: float | None = None,
    on: Literal["each", "average"] = "each",
    flexible: bool = False,
    max_items: int | None = None,
    max_ahead: int | None = None,
    repeats: int | None = None,
    keep_going: bool = False,
    same_model: bool = False,
    step: int | None = None,
    label: str | None = None,
) -> Request:
    """Check the flags of `tinyboard run`, given by their names and with fractions for points."""
    if (baseline is None) != (tolerance is None):
        raise InputError("--baseline and --tolerance go together. Give both.")
    if baseline is not None and keep_going:
        raise InputError("A broken run never passes the gate, so --keep-going cannot go with --baseline.")
    if baseline_model and baseline is None:
        raise InputError("Name the folder for the baseline's answers with --baseline, and give --tolerance.")
    if sum(map(bool, (suite, tasks, questions))) > 1:
        raise InputError("Give only one of --suite, --tasks and --questions.")
    return Request(
        model=model,
        out=Path(out),
        goal=_goal(items, precision, tolerance, on, flexible),
        prompting=Prompting(
            _count("--num_fewshot", num_fewshot, 0),
            pairs_of(gen_kwargs, "--gen_kwargs"),
            system_instruction,
            apply_chat_template,
            None if include_path is None else Path(include_path),
            confirm_run_unsafe_code,
            None if questions is None else Path(questions),
            grader,
            prompt,
        ),
        suite=_listed(suite),
        tasks=_listed(tasks),
        metrics=_listed(metric),
        seed=seed,
        max_items=_count("--max-items", max_items, 1),
        max_ahead=_count("--max-ahead", max_ahead, 0),
        repeats=_count("--repeats", repeats, 1),
        baseline=None if baseline is None else Path(baseline),
        baseline_model=baseline_model,
        is_same_model=same_model,
        keeps_going=keep_going,
        step=_count("--step", step, 0),
        label=None if label is None else str(label),
    )
