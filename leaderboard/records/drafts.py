"""What a user may add to a run before submitting it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from estimator import InputError, Run, Suite
from estimator.benchmarks import get_benchmark
from estimator.notices import excerpt
from estimator.readers.vectors.cells import value_of

MAX_BILLIONS = 10**6


def _number(text: str, what: str, low: float, high: float) -> float:
    value = value_of(text.strip().removesuffix("%"))
    if value is None or not low <= value <= high:
        raise InputError(
            f"{what}: {excerpt(text)} is not a number from {low:g} to {high:g}. Mend it, or leave it empty."
        )
    return value


def tolerance_in(points: str) -> float | None:
    return _number(points, "Tolerance", 0, 100) / 100 if points.strip() else None


def with_typed_facts(run: Run, billions: str, full_percents: Mapping[str, str]) -> Run:
    """Add a size and true full scores as the user typed them. Empty text adds nothing."""
    if billions.strip():
        size = _number(billions.lower().rstrip(" b"), "Size in billions", 0.0001, MAX_BILLIONS)
        run = replace(run, details=replace(run.details, parameters=round(size * 1e9)))
    for key, text in full_percents.items():
        if not text.strip():
            continue
        benchmark = run.suite.benchmarks.get(key)
        what = f"Full score on {benchmark.title if benchmark else excerpt(key)}"
        if not benchmark or key not in run.benchmarks or run.benchmarks[key].full_source == "logs":
            cause = "the logs give it already" if key in run.benchmarks else "the run has no such benchmark"
            raise InputError(f"{what}: {cause}. Leave it empty.")
        score = _number(text, what, 0, 100)
        if 0 < score < 1 and benchmark.chance and "%" not in text:
            raise InputError(f"{what}: {excerpt(text)} looks like a fraction. Give percent, or add a % sign.")
        run = run.with_answers(replace(run.benchmarks[key], full=score / 100, full_source="typed"))
    return run


def amended(
    stored: Run, suite: Suite, texts: Mapping[str, str], billions: str, full_percents: Mapping[str, str]
) -> Run:
    """A stored run with another `model`, `label` or `note`, and typed facts. An empty full score is taken back."""
    run = stored.within(suite)
    typed = {get_benchmark(name, [suite]).key: text for name, text in full_percents.items()}
    cleared = (own for key, own in run.benchmarks.items() if own.full_source == "typed" and key in typed)
    run = with_typed_facts(
        run.with_answers(*(replace(own, full=None, full_source=None) for own in cleared)), billions, typed
    )
    changes: dict[str, Any] = {name: text.strip() or None for name, text in texts.items()}
    # Benchmarks of other suites stay as they are.
    return replace(run, benchmarks=stored.benchmarks | run.benchmarks, **changes)


def combined(run: Run, addition: Run) -> Run:
    """One model's benchmarks, given in two steps. Where a benchmark repeats, the addition counts."""
    if run.model and addition.model and run.model != addition.model:
        raise InputError(
            f"The new scores are of {excerpt(addition.model)}, and the run shown is of {excerpt(run.model)}. "
            "Switch off adding, to score them as a run of their own."
        )
    if len(addition.within(run.suite).benchmarks) < len(addition.benchmarks):
        raise InputError(
            "The new scores are of another suite than the run shown. Switch off adding, to score them as a run of "
            "their own."
        )
    named = run if run.model else addition
    answers = run.benchmarks | addition.benchmarks
    left_out = {key: cause for key, cause in (run.left_out | addition.left_out).items() if key not in answers}
    return replace(named, benchmarks=answers, warnings=addition.warnings, left_out=left_out)
