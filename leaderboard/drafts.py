"""What a user may add to a run before submitting it."""

from collections.abc import Mapping
from dataclasses import replace

from estimator import BENCHMARKS, InputError, Run
from estimator.notices import excerpt
from estimator.readers.cells import value_of
from leaderboard.public_run import MAX_PARAMETERS


def _number(text: str, what: str, low: float, high: float) -> float:
    value = value_of(text.strip().removesuffix("%"))
    if value is None or not low <= value <= high:
        raise InputError(
            f"{what}: {excerpt(text)} is not a number from {low:g} to {high:g}. Mend it, or leave it empty."
        )
    return value


def with_typed_facts(run: Run, billions: str, full_percents: Mapping[str, str]) -> Run:
    """Add a size and true full scores as the user typed them. Empty text adds nothing."""
    if billions.strip():
        size = _number(billions.lower().rstrip(" b"), "Size in billions", 0.0001, MAX_PARAMETERS / 1e9)
        run = replace(run, details=replace(run.details, parameters=round(size * 1e9)))
    for key, text in full_percents.items():
        if not text.strip():
            continue
        what = f"Full score on {BENCHMARKS[key].title}"
        if key not in run.benchmarks or run.benchmarks[key].full is not None:
            cause = "the logs give it already" if key in run.benchmarks else "the run has no such benchmark"
            raise InputError(f"{what}: {cause}. Leave it empty.")
        score = _number(text, what, 0, 100)
        if 0 < score < 1 and BENCHMARKS[key].chance and "%" not in text:
            raise InputError(f"{what}: {excerpt(text)} looks like a fraction. Give percent, or add a % sign.")
        run = run.with_answers(replace(run.benchmarks[key], full=score / 100, full_source="typed"))
    return run


def combined(run: Run, addition: Run) -> Run:
    """One model's benchmarks, given in two steps. Where a benchmark repeats, the addition counts."""
    if run.model and addition.model and run.model != addition.model:
        raise InputError(
            f"The new scores are of {excerpt(addition.model)}, and the run shown is of {excerpt(run.model)}. "
            "Switch off adding, to score them as a run of their own."
        )
    named = run if run.model else addition
    return replace(named, benchmarks=run.benchmarks | addition.benchmarks, warnings=addition.warnings)
