"""Estimate a full benchmark score from 100 item scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator import personfit
from estimator.benchmarks import BENCHMARKS, ITEMS, Benchmark, get_benchmark
from estimator.calibration import AnyCalibration, embedded
from estimator.curves import Array
from estimator.errors import InputError
from estimator.model import Scored
from estimator.notices import Notice, spans
from estimator.scores import check_scores

# Extrapolated estimates rest on the same simulated runs, so their errors are taken to go together at least this much.
EXTRAPOLATED_CORRELATION = 0.5


@dataclass(frozen=True)
class Interval:
    """An estimate and the half-width of its 95% interval; `low` and `high` stop at 0 and 1."""

    value: float
    margin: float

    @property
    def low(self) -> float:
        return max(self.value - self.margin, 0.0)

    @property
    def high(self) -> float:
        return min(self.value + self.margin, 1.0)

    def to_dict(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True)
class Estimate(Interval):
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

    @property
    def extrapolated(self) -> bool:
        return any(warning.code == "extrapolated" for warning in self.warnings)


def estimate(
    y: ArrayLike, benchmark: str, calibration: AnyCalibration | None = None, *, order_known: bool = False
) -> Estimate:
    """Estimate the score on a full benchmark, with a 95% interval.

    `y` holds 100 scores in 0..1 in canonical order; up to 10 may be NaN, for unanswered. Pass `order_known` when the
    order was restored from the items' text, which rules out the warning `order`.

    The method is a monotone refinement of gp-IRT (Maia Polo et al., 2024, arXiv 2402.14992); see docs/method.md.

    >>> result = estimate([1] * 100, "arc")
    >>> result.value > 0.9, [warning.code for warning in result.warnings]
    (True, ['extrapolated'])
    """
    facts = get_benchmark(benchmark)
    scores = check_scores(y, facts.title)
    calibration = calibration or embedded()
    scored = calibration.score(facts.key, scores[None])
    pattern_warnings, interleave = _pattern_warnings(scores, facts, order_known)
    values = {name: float(column[0]) for name, column in scored.values.items()}
    return Estimate(
        **values,
        margin=float(scored.margins["value"][0]),
        benchmark=facts.key,
        calibration=calibration.name,
        warnings=(*pattern_warnings, *_coverage_warnings(scores, scored)),
        interleave=interleave,
        scores=scores,
    )


def estimate_many(rows: ArrayLike, benchmark: str, calibration: AnyCalibration | None = None) -> Scored:
    """Every estimator and its margin for many runs at once, one to a row. Patterns are not checked."""
    facts = get_benchmark(benchmark)
    scores = [check_scores(row, f"{facts.title}, row {number}") for number, row in enumerate(np.asarray(rows))]
    return (calibration or embedded()).score(facts.key, np.array(scores).reshape(-1, ITEMS))


def _coverage_warnings(scores: Array, scored: Scored) -> list[Notice]:
    warnings = []
    if scored.extrapolated[0]:
        message = "The score lies outside the range of the models used for calibration, so the interval is wider."
        warnings.append(Notice("extrapolated", message))
    missing = np.flatnonzero(np.isnan(scores)).tolist()
    if missing:
        message = (
            f"{len(missing)} of the {ITEMS} items missing (positions {spans(missing)}). "
            "The estimate allows for that, but an incomplete run is not ranked."
        )
        warnings.append(Notice("missing", message))
    return warnings


def _pattern_warnings(scores: Array, benchmark: Benchmark, order_known: bool) -> tuple[list[Notice], int | None]:
    model = embedded().benchmarks[benchmark.key]
    fit = personfit.assess(scores[None], model.predictor, benchmark)
    warnings = []
    flagged = fit.warnings(model.misfit_limit, order_known)
    interleave = None if order_known else int(fit.interleave[0]) or None
    if interleave:
        message = (
            f"The scores look out of order: they fit far better if {interleave} processes wrote them rank by rank. "
            f"If so, undo that (the button on the page, or --undo-interleave {interleave}). Nothing was reordered."
        )
        warnings.append(Notice("order", message))
    elif flagged["order"][0]:
        message = (
            "The scores may be out of order: easy and hard items are right about equally often. If so, the estimate "
            "is wrong. Check that the vector follows the dataset's row order, or use the logs instead."
        )
        warnings.append(Notice("order", message))
    if flagged["unusual"][0]:
        message = (
            "The pattern is improbable: more hard items are right, and easy ones wrong, than for 99% of reference "
            "models. That is a reason to look at the prompts, the scoring and the training data, not proof of anything."
        )
        warnings.append(Notice("unusual", message))
    return warnings, interleave


def mean_margin(
    benchmarks: Sequence[str], margins: Array, extrapolated: NDArray[np.bool_], correlation: Array
) -> Array:
    """Margin of the mean over benchmarks, √(mᵀRm) / n. Runs are in rows and benchmarks in columns."""
    chosen = [list(BENCHMARKS).index(benchmark) for benchmark in benchmarks]
    measured = correlation[np.ix_(chosen, chosen)]
    both = extrapolated[:, :, None] & extrapolated[:, None, :]
    matrices = np.where(both, np.maximum(measured, EXTRAPOLATED_CORRELATION), measured)
    return np.sqrt(np.einsum("ri,rij,rj->r", margins, matrices, margins)) / len(chosen)


def error_correlation(calibration: AnyCalibration | None, estimator: str = "value") -> Array:
    """A calibration's own error correlations. The authors publish none, so ours stand in."""
    return getattr(calibration, "correlations", embedded().correlations)[estimator]


def average(estimates: Mapping[str, Estimate], calibration: AnyCalibration | None = None) -> Interval:
    """The mean of the six estimates, with an interval that allows for their errors going together."""
    if absent := [benchmark for benchmark in BENCHMARKS if benchmark not in estimates]:
        raise InputError(f"The average needs all six benchmarks. Add {', '.join(absent)}.")
    six = [estimates[benchmark] for benchmark in BENCHMARKS]
    margins, extrapolated = np.array([[e.margin for e in six]]), np.array([[e.extrapolated for e in six]])
    margin = mean_margin(list(BENCHMARKS), margins, extrapolated, error_correlation(calibration))
    return Interval(float(np.mean([e.value for e in six])), float(margin[0]))
