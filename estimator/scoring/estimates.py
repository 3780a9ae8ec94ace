"""Estimate a full benchmark score from the scores on its few items."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from estimator.benchmarks import AnyCalibration, Benchmark, Suite, get_benchmark, home_suite
from estimator.benchmarks.calibration import calibrated, calibrated_suite
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import Notice, spans
from estimator.parameters.curves import Array
from estimator.parameters.model import Scored
from estimator.plain import transient
from estimator.scoring import personfit
from estimator.scoring.personfit import Flags

AVERAGE = "average"


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval, from `low` to `high`, which stop at 0 and 1.

    Attributes:
        value: The estimate, as a fraction.
        margin: Half the interval's width.
        shift: How far the interval's middle lies above the estimate.
    """

    value: float
    margin: float
    shift: float = field(default=0.0, kw_only=True)

    @property
    def low(self) -> float:
        return max(self.value + self.shift - self.margin, 0.0)

    @property
    def high(self) -> float:
        return min(self.value + self.shift + self.margin, 1.0)

    def to_dict(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True, kw_only=True)
class DeepEstimate(Interval):
    """A full score from the start of the order, with its 95% interval, as `estimate_deep` returns it.

    Attributes:
        items: How many answered items it rests on.
        size: How many items the full benchmark has.
        seed: The seed of the order.
        warnings: `overfit`, `not_random` or `unanswered`, where they apply.
    """

    items: int
    size: int
    seed: int
    warnings: tuple[Notice, ...]

    @property
    def low(self) -> float:
        return 0.0 if np.isnan(self.value) else super().low

    @property
    def high(self) -> float:
        return 1.0 if np.isnan(self.value) else super().high

    @property
    def exact(self) -> bool:
        """Whether every item is answered, so that this is the full score itself."""
        return self.items == self.size

    def to_dict(self) -> dict[str, float]:
        return super().to_dict() | {"items": self.items, "seed": self.seed}


@dataclass(frozen=True)
class Estimate(Interval):
    """One benchmark's headline estimate with its interval, as `estimate` returns it.

    Attributes:
        benchmark: The benchmark's key.
        raw: The plain mean of the item scores.
        irt, pirt, gpirt: The paper's three estimates.
        calibration: The name of the parameters that were used.
        warnings: Reasons to doubt the estimate.
        scores: The item scores, in canonical order.
        deep: The estimate from a run that went on past the tiny items, where `Run.estimates` had one.
    """

    benchmark: str
    raw: float
    irt: float
    pirt: float
    gpirt: float
    calibration: str
    warnings: tuple[Notice, ...]
    interleave: int | None
    """If the order looks wrong: the number of processes to pass to `undo_interleave`. Never applied unasked."""
    scores: Array = field(repr=False, compare=False)
    source: Benchmark | None = transient(default=None)
    scored: Scored | None = transient(default=None)
    deep: DeepEstimate | None = field(default=None, kw_only=True)

    @property
    def definition(self) -> Benchmark:
        """The benchmark, with the very parameters that made this estimate."""
        return self.source or get_benchmark(self.benchmark)

    @property
    def extrapolated(self) -> bool:
        """Whether the score lies outside the range of the calibration's models."""
        return any(warning.code == "extrapolated" for warning in self.warnings)


@dataclass(frozen=True)
class Assessed:
    """Many runs on one benchmark. A single estimate and a whole board both come from this."""

    scored: Scored
    warned: dict[str, Flags]
    """By warning code, the runs that get it."""
    interleave: Array


def assess(scores: Array, benchmark: Benchmark, order_known: Flags) -> Assessed:
    """Score many runs, and find the warnings that each gets."""
    scored, model = benchmark.score(scores), benchmark.model
    fit = personfit.assess(scores, model.predictor, benchmark)
    warned = fit.warnings(model.misfit_limit, order_known)
    if scored.below_chance is not None:
        warned["below_chance"] = scored.below_chance
    required = np.delete(scores, benchmark.optional_positions, axis=1)
    warned |= {"extrapolated": scored.extrapolated, "missing": np.isnan(required).sum(axis=1) > 0}
    return Assessed(scored, warned, np.where(order_known, 0, fit.interleave))


_MESSAGES = {
    "order": "The scores may be out of order: easy and hard items are right about equally often. If so, the estimate "
    "is wrong. Check that the vector follows the dataset's row order, or use the logs instead.",
    "unusual": "The pattern is improbable: more hard items are right, and easy ones wrong, than for 99% of reference "
    "models. That is a reason to look at the prompts, the scoring and the training data, not proof of anything.",
    "below_chance": "Fewer answers are right than random guessing gets in 49 runs out of 50. Published models do not "
    "score below chance, so the estimate is pulled up towards chance, and is too high if this run is broken. Check the "
    "prompts and the scoring.",
    "extrapolated": "The score lies outside the range of the calibration's models, so the interval may not hold.",
    "missing": "{missing} of the {count} items are missing (positions {positions}). The estimate allows for that, but "
    "an incomplete run is not ranked.",
}


def _notice(code: str, scores: Array, processes: int | None) -> Notice:
    if code == "order" and processes:
        cause = f"The scores look out of order: they fit far better if {processes} processes wrote them rank by rank."
        undo = Option("undo_interleave", processes)
        return Notice(code, Message(cause, " If so, undo that with ", undo, ". Nothing was reordered."))
    missing = np.flatnonzero(np.isnan(scores)).tolist()
    return Notice(code, _MESSAGES[code].format(missing=len(missing), count=len(scores), positions=spans(missing)))


def estimate(
    y: ArrayLike, benchmark: str | Benchmark, calibration: AnyCalibration | None = None, *, order_known: bool = False
) -> Estimate:
    """Estimate the score on a full benchmark from the scores on its few items, with a 95% interval.

    The estimate is a monotone function of the item scores, fitted on models whose full scores are known. It refines
    gp-IRT (Maia Polo et al., 2024, arXiv 2402.14992). The interval is a conformal one, from the errors on held-out
    models. docs/method.md has the details.

    Args:
        y: A score from 0 to 1 for each item, in canonical order. Up to a tenth may be NaN, for unanswered.
        benchmark: A name such as "arc", or a Benchmark.
        calibration: Parameters to use in place of the embedded ones.
        order_known: Whether the order was restored from the items' text, which rules out the warning `order`.

    Returns:
        The estimate with its interval and warnings, and the paper's three estimates.

    Raises:
        InputError: The benchmark is unknown, or the scores do not fit it.

    Examples:
        >>> result = estimate([1] * 100, "arc")
        >>> result.value > 0.9, [warning.code for warning in result.warnings]
        (True, ['extrapolated'])
    """
    definition = calibrated(get_benchmark(benchmark), calibration)
    return estimate_checked(definition.check(y), definition, order_known)


def estimate_checked(scores: Array, definition: Benchmark, order_known: bool) -> Estimate:
    """Do the work of `estimate`, on scores that were checked and a benchmark that has its calibration."""
    assessed = assess(scores[None], definition, np.array([order_known]))
    interleave = int(assessed.interleave[0]) or None
    return Estimate(
        **{name: float(column[0]) for name, column in assessed.scored.values.items()},
        margin=float(assessed.scored.margins["value"][0]),
        shift=float(assessed.scored.shift("value")[0]),
        benchmark=definition.key,
        calibration=definition.calibration_name,
        warnings=tuple(_notice(code, scores, interleave) for code, flags in assessed.warned.items() if flags[0]),
        interleave=interleave,
        scores=scores,
        source=definition,
        scored=assessed.scored,
        deep=None,
    )


def estimate_many(rows: ArrayLike, benchmark: str | Benchmark, calibration: AnyCalibration | None = None) -> Scored:
    """Estimate many runs at once, as `estimate` does, but without warnings.

    Args:
        rows: The item scores, a run to a row.
        benchmark: A name such as "arc", or a Benchmark.
        calibration: Parameters to use in place of the embedded ones.

    Returns:
        By estimator, an array of estimates in `values` and of half-widths in `margins`. "value" is the headline.

    Examples:
        >>> estimate_many([[0] * 100, [1, 0] * 50], "gsm8k").values["raw"].tolist()
        [0.0, 0.5]
    """
    definition = calibrated(get_benchmark(benchmark), calibration)
    scores = [definition.check(row, f"{definition.title}, row {at}") for at, row in enumerate(np.asarray(rows))]
    return definition.score(np.array(scores).reshape(-1, definition.count))


def suite_of(estimates: Mapping[str, Estimate], suite: Suite | None = None) -> Suite:
    """Return the estimates' suite, under the calibration that made them."""
    definitions = [entry.definition for entry in estimates.values()]
    calibrations = {definition.calibration and definition.calibration.name for definition in definitions}
    if len(calibrations) > 1:
        raise InputError("These estimates were made under different calibrations. Make them all under one.")
    return calibrated_suite(suite or home_suite(definitions), definitions[0].calibration if definitions else None)


def mean_of(estimates: Mapping[str, Interval], suite: Suite) -> Interval:
    """Return the mean over some or all of a suite's benchmarks."""
    figures = np.array(
        [[[e.value, e.margin, e.shift, isinstance(e, Estimate) and e.extrapolated] for e in estimates.values()]]
    )
    values, margins, shifts, beyond = figures.transpose(2, 0, 1)
    margin, shift = suite.mean_interval(list(estimates), margins, shifts, beyond > 0)
    return Interval(float(values.mean()), float(margin[0]), shift=float(shift[0]))


def average(
    estimates: Mapping[str, Estimate], calibration: AnyCalibration | None = None, *, suite: Suite | None = None
) -> Interval:
    """Average a whole suite's estimates, with a 95% interval.

    The margin is √(mᵀRm) / n, for the n margins m and the measured correlation R of their errors.

    Args:
        estimates: An estimate for each benchmark of the suite, by key.
        calibration: Rarely needed: the estimates know theirs.
        suite: Needed only if the estimates are of built-in benchmarks, but not of a whole built-in suite.

    Returns:
        The mean and its interval.

    Raises:
        InputError: A benchmark is missing.

    Examples:
        >>> estimates = {key: estimate([1, 0] * 50, key) for key in BENCHMARKS}
        >>> average(estimates).margin < estimates["mmlu"].margin
        True
    """
    suite = calibrated_suite(suite_of(estimates, suite), calibration)
    if absent := [key for key in suite.benchmarks if key not in estimates]:
        raise InputError(f"The average needs all {len(suite)} benchmarks. Add {', '.join(absent)}.")
    return mean_of({key: estimates[key] for key in suite.benchmarks}, suite)
