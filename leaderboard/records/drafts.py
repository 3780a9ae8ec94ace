"""What a user may add to a run before submitting it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from estimator import InputError, Run, Suite
from estimator.benchmarks import get_benchmark
from estimator.notices import excerpt, first_few
from estimator.readers.files.filenames import stamp_of
from estimator.readers.tables.cells import value_of
from estimator.runs.identity import without_step
from estimator.runs.together import MAX_LABEL
from leaderboard.records.duplicates import answers_agree, extent

MIN_SIZE, MAX_SIZE = 10**5, 10**15
_UNITS = {"k": 1e3, "m": 1e6, "million": 1e6, "": 1e9, "b": 1e9, "bn": 1e9, "billion": 1e9, "t": 1e12, "trillion": 1e12}
# In 1,500M the comma may mark thousands or decimals, so that is not read.
_SIZE = re.compile(r"(?![1-9]\d{0,2},\d{3}\s*[km])(\d*[.,]?\d+(?:e[-+]?\d+)?)\s*([a-z]*)")


def _number(text: str, what: str, low: float, high: float) -> float:
    value = value_of(text.strip().removesuffix("%"))
    if value is None or not low <= value <= high:
        raise InputError(
            f"{what}: {excerpt(text)} is not a number from {low:g} to {high:g}. Correct it, or leave it empty."
        )
    return value


def tolerance_in(points: str) -> float | None:
    return _number(points, "Tolerance", 0, 100) / 100 if points.strip() else None


def seed_in(text: str | None) -> int:
    digits = (text or "").strip() or "0"
    if not (digits.isdecimal() and len(digits) < 20):
        raise InputError(f"Seed: {excerpt(text)} is not a whole number. Correct it, or leave it empty.")
    return int(digits)


def _size_in(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().lower()[:100])
    size = float(match[1].replace(",", ".")) * _UNITS.get(match[2], 0) if match else 0
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"Size: cannot read {excerpt(text)}. Write it like 7B or 360M, or leave it empty.")
    return round(size)


def with_size(run: Run, text: str) -> Run:
    """Set the size as the user typed it: 360M, 7B, or a bare number of billions. Empty text takes it away."""
    return replace(run, details=replace(run.details, parameters=_size_in(text) if text.strip() else None))


def with_full_score(run: Run, key: str, percent: str) -> Run:
    """Set a true full score as the user typed it. Empty text takes a typed one away."""
    benchmark, answers = run.suite.benchmarks.get(key), run.benchmarks.get(key)
    if not percent.strip():
        is_typed = answers and answers.full_source == "typed"
        return run.with_answers(replace(answers, full=None, full_source=None)) if answers and is_typed else run
    what = f"Full score on {benchmark.title if benchmark else excerpt(key)}"
    if not benchmark or not answers or answers.full_source == "logs":
        cause = "the logs give it already" if answers else "the run has no such benchmark"
        raise InputError(f"{what}: {cause}. Leave it empty.")
    score = _number(percent, what, 0, 100)
    if 0 < score <= 1 and "%" not in percent:
        raise InputError(
            f"{what}: {excerpt(percent)} may be a fraction or percent. Write {100 * score:g}% or {score:g}%."
        )
    return run.with_answers(replace(answers, full=score / 100, full_source="typed"))


def label_without_name(run: Run) -> str | None:
    """Return the label less the model's name, with which it starts when an upload holds several models."""
    name = (run.model or "")[:MAX_LABEL]
    if not name or not run.label or run.label in (name, run.model):
        return None if name else run.label
    return run.label.removeprefix(f"{name}, ")


def _place_without_step(run: Run) -> list[str]:
    """Return the path of a run's file without any step, and without a name that the harness gave the file."""
    is_harness_file = run.place and stamp_of(PurePosixPath(run.place[-1]))
    return [without_step(part) for part in (run.place[:-1] if is_harness_file else run.place)]


def is_same_model(one: Run, other: Run) -> bool:
    """Return whether two runs of an upload are known to be of one model, perhaps at different training steps."""
    if not (one.model or other.model):
        is_another_part = one.step != other.step or one.suite.key != other.suite.key
        return is_another_part and _place_without_step(one) == _place_without_step(other)

    def model_of(run: Run) -> object:
        stem = without_step(run.model or "").strip("-_./ ")
        # A name such as checkpoint-500 says nothing of the model, so its size and its folder must.
        return stem or (run.details.parameters, [without_step(part) for part in run.place[:-1]])

    # Every training run has a folder `final`, so the folders above it count too.
    paths = {without_step(run.model_path).strip("-_./ ") for run in (one, other) if run.model_path}
    return bool(one.model and other.model) and len(paths) < 2 and model_of(one) == model_of(other)


def renamed(run: Run, model: str | None) -> Run:
    """Return the run under another name. The name that it had does not stay behind in its label."""
    return replace(run, model=model, label=label_without_name(run)) if model and model != run.model else run


def amended(
    stored: Run, suite: Suite, texts: Mapping[str, str], billions: str | None, full_percents: Mapping[str, str]
) -> Run:
    """Return a stored run with another `model`, `label`, `note`, size or full scores. Empty text takes a fact away."""
    run = stored.within(suite)
    for name, text in full_percents.items():
        run = with_full_score(run, get_benchmark(name, [suite]).key, text)
    if billions is not None:
        run = with_size(run, billions)
    changes: dict[str, Any] = {name: text.strip() or None for name, text in texts.items()}
    # Benchmarks of other suites stay as they are.
    return replace(run, benchmarks=stored.benchmarks | run.benchmarks, **changes)


class UnconfirmedJoinError(InputError):
    """Joining two runs would replace answers, or may mix two models."""


def _model_facts(run: Run) -> dict[str, object]:
    """Return what a run states of its model and settings. Its logs' silence on quantisation means that it has none."""
    stated = {"step": run.step, "revision": run.details.revision, "precision": run.details.precision}
    weights = run.identity.weight_settings if run.model_path else None
    facts = stated | {"size": run.details.parameters, "model path": run.model_path} | run.settings
    return {name: value for name, value in (facts | {"weights": weights}).items() if value is not None}


def _doubt(run: Run, addition: Run, typed_name: str) -> str | None:
    """Return why an input should not be added to a run without asking."""
    name = typed_name or run.model
    if name and addition.model and addition.model not in (name, run.model):
        return f"they are of {excerpt(addition.model, 80)}"
    old, new = _model_facts(run), _model_facts(addition)
    if differing := [fact for fact, value in new.items() if old.get(fact, value) != value]:
        return f"the two differ in {first_few(differing, 4)}"
    shared = ((answers, run.benchmarks[key]) for key, answers in addition.benchmarks.items() if key in run.benchmarks)
    replaced = [answers.definition.title for answers, before in shared if not answers_agree(answers, before)]
    return f"they would replace its answers on {first_few(replaced, 6)}" if replaced else None


def combined(run: Run, addition: Run, typed_name: str = "", is_confirmed: bool = False) -> Run:
    """Join one model's tasks that were given in two steps. Of answers that agree, those that go further are kept.

    Raises UnconfirmedJoinError if the two may be of different models, or disagree on a task, unless `is_confirmed`.
    """

    def refusal(cause: str) -> str:
        name = excerpt(typed_name or run.name, 80)
        return f"The new scores were not added to {name}, since {cause}. They are a run of their own."

    if len(addition.within(run.suite).benchmarks) < len(addition.benchmarks):
        raise InputError(refusal("they are of another suite"))
    if not is_confirmed and (doubt := _doubt(run, addition, typed_name)):
        raise UnconfirmedJoinError(refusal(doubt))
    answers = dict(run.benchmarks)
    for key, new in addition.benchmarks.items():
        if key not in answers or extent(new) >= extent(answers[key]) or not answers_agree(new, answers[key]):
            answers[key] = new
    left_out = {key: cause for key, cause in (run.left_out | addition.left_out).items() if key not in answers}
    named = addition if addition.model and not run.model else run
    return replace(named, benchmarks=answers, warnings=addition.warnings, left_out=left_out)
