"""Estimate a task's full score from the items that a run has answered."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import FORMAT_ADVICE, OTHER_FORMAT_ADVICE
from estimator.answers.placing import Scores, answers_by_id
from estimator.answers.warnings import not_random, warnings_of
from estimator.benchmarks import AnyCalibration, Benchmark, Suite, Task, get_benchmark, home_suite
from estimator.benchmarks.calibration import calibrated, calibrated_suite
from estimator.benchmarks.scores import max_missing
from estimator.deeper.order import What, task_of
from estimator.deeper.score import deep_estimate
from estimator.errors import InputError
from estimator.intervals import DeepEstimate, Interval
from estimator.messages import Message, Option
from estimator.notices import Notice, spans
from estimator.parameters.curves import Array
from estimator.parameters.model import Scored
from estimator.scoring.assessment import assess, fatal_codes

AVERAGE = "average"


@dataclass(frozen=True, kw_only=True)
class Estimate(Interval):
    """A task's full score with its 95% interval: `deep` where the run has random items, and otherwise `tiny`.

    Attributes:
        benchmark: The task's key.
        tiny: The headline estimate from the tiny items alone, if the task has any.
        deep: The estimate from all the items that count, if the run has random ones.
        raw: The plain mean of the scores that it rests on.
        irt, pirt, gpirt: The paper's three estimates from the tiny items.
        calibration: The name of the parameters that were used.
        warnings: Reasons to doubt the estimate.
        scores: The scores on the tiny items, in canonical order.
    """

    benchmark: str
    tiny: Interval | None
    deep: DeepEstimate | None
    raw: float
    irt: float | None = None
    pirt: float | None = None
    gpirt: float | None = None
    calibration: str
    warnings: tuple[Notice, ...]
    interleave: int | None
    """If the order looks wrong: the number of processes to pass to `undo_interleave`. Never applied unasked."""
    scores: Array = field(repr=False, compare=False)
    answers: Answers = field(repr=False, compare=False)
    scored: Scored | None = field(repr=False, compare=False)

    @property
    def definition(self) -> Task:
        """The task, with the very parameters that made this estimate."""
        return self.answers.definition

    @property
    def codes(self) -> list[str]:
        return [warning.code for warning in self.warnings]

    @property
    def broken(self) -> tuple[str, ...]:
        """The codes of the warnings under which it does not measure the model."""
        return fatal_codes(self.codes, self.answers)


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


def _with_format_advice(warning: Notice, result: Estimate) -> Notice:
    """Add to the warning `format` what the missed answers are worth, and what the filter wants."""
    answers, task, sentences = result.answers, result.definition, [warning.message]
    missed = next(fault.positions for fault in answers.diagnoses if fault.code == "format")
    if missed and not result.deep and isinstance(task, Benchmark):
        credited = np.where(np.isin(np.arange(task.count), missed), 1.0, result.scores)
        value = task.score(credited[None]).values["value"][0]
        sentences.append(f"With them the estimate would be {100 * value:.1f} instead of {100 * result.value:.1f}.")
    sentences.append(FORMAT_ADVICE.get(next(iter(task.filters), ""), OTHER_FORMAT_ADVICE))
    return Notice("format", " ".join(sentences))


def estimate_answers(answers: Answers, calibration: AnyCalibration | None = None) -> Estimate:
    """Estimate the full score from a run's answers to one task, with the warnings about how they were made."""
    if isinstance(task := answers.definition, Benchmark):
        task = calibrated(task, calibration)
    answers, assessed = answers.bound_to(task), assess([answers], task)
    tiny, deep, interleave = assessed.headline(0), assessed.deep.get(0), int(assessed.interleave[0]) or None
    if not (figure := deep or tiny):
        raise InputError(
            f"{task.title}: none of its items counts. Run the whole task, or what `tinyboard items` lists."
        )
    others = {name: float(column[0]) for name, column in (assessed.tiny.values if assessed.tiny else {}).items()}
    notices = {
        notice.code: notice
        for notice in (*warnings_of(answers), *not_random(answers), *(deep.warnings if deep else ()))
    }
    result = Estimate(
        figure.value,
        figure.margin,
        shift=figure.shift,
        extrapolated=figure.extrapolated,
        benchmark=task.key,
        tiny=tiny,
        deep=deep,
        raw=assessed.plain_means[0] if deep else others["raw"],
        irt=others.get("irt"),
        pirt=others.get("pirt"),
        gpirt=others.get("gpirt"),
        calibration=task.calibration_name,
        warnings=tuple(
            notices.get(code) or _notice(code, assessed.scores[0], interleave) for code in assessed.codes[0]
        ),
        interleave=interleave,
        scores=assessed.scores[0],
        answers=answers,
        scored=assessed.tiny,
    )
    advised = (
        _with_format_advice(warning, result) if warning.code == "format" else warning for warning in result.warnings
    )
    return replace(result, warnings=tuple(advised))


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
    answers = Answers.of(definition, definition.check(y), evidence="logs" if order_known else "vector")
    result = estimate_answers(replace(answers, metric=definition.full_metric))
    return replace(result, warnings=tuple(warning for warning in result.warnings if warning.code != "mc1"))


def estimate_deep(scores: Scores, what: What, seed: int = 0, *, sampled: bool = True) -> DeepEstimate:
    """Estimate a full score from the start of `item_order`, with a 95% interval.

    The random items give a regression estimate, with item difficulty as a control variate where it is known (Särndal,
    Swensson and Wretman, 1992). For a benchmark, that is averaged with the tiny items' estimate by their precision.
    The interval closes on the exact score, unless the answers are sampled. docs/method.md has the details.

    Args:
        scores: By id, a score from 0 to 1, or NaN for an unanswered item. Items after the first gap do not count.
            A list holds an item's repeats.
        what: A Benchmark or its name. For tasks without tiny items, their sizes as `{task: count}`.
        seed: The seed of the order that the run followed.
        sampled: Give False for scores from greedy decoding or log-likelihoods. A built-in multiple-choice benchmark
            is known not to sample, and lists always count as sampled.

    Returns:
        The estimate, with its interval, the number of items that it rests on, and warnings. Its value is NaN if no
        item counts, which the warning `not_random` then explains.

    Raises:
        InputError: An id is unknown, a score is not from 0 to 1, or there are too few items.

    Examples:
        >>> ids = item_order({"my_task": 1000})
        >>> scores = {name: at % 2 for at, name in enumerate(ids[:400])}
        >>> result = estimate_deep(scores, {"my_task": 1000}, sampled=False)
        >>> round(result.value, 2), round(result.low, 2), round(result.high, 2), result.items
        (0.5, 0.46, 0.54, 400)
    """
    answers = answers_by_id(scores, task_of(what), seed, "scores", sampled)
    has_tiny_estimate = answers.tiny_count and np.isnan(answers.scores).sum() <= max_missing(answers.tiny_count)
    tiny = estimate_answers(answers).tiny if has_tiny_estimate else None
    result = deep_estimate(answers.start, answers.order, tiny, answers.start_repeats)
    if np.isnan(result.value) and not answers.ignored:
        raise InputError(
            f"scores: {result.items} answered items are too few for an estimate. Give at least the first "
            f"{max(answers.order.tiny_count, 1)} of `item_order`."
        )
    return replace(result, warnings=(*not_random(answers), *result.warnings))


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
    tasks = [entry.definition for entry in estimates.values()]
    used = [task.calibration for task in tasks if isinstance(task, Benchmark)]
    if len({calibration and calibration.name for calibration in used}) > 1:
        raise InputError("These estimates were made under different calibrations. Make them all under one.")
    return calibrated_suite(suite or home_suite(tasks), next(iter(used), None))


def mean_of(estimates: Mapping[str, Interval], suite: Suite) -> Interval:
    """Return the mean over some tasks. The suite tells how their errors go together."""
    figures = np.array([[[e.value, e.margin, e.shift, e.extrapolated] for e in estimates.values()]])
    values, margins, shifts, beyond = figures.transpose(2, 0, 1)
    margin, shift = suite.mean_interval(list(estimates), margins, shifts, beyond > 0)
    return Interval(float(values.mean()), float(margin[0]), shift=float(shift[0]))


def average(estimates: Mapping[str, Estimate], *, suite: Suite | None = None) -> Interval:
    """Average a whole suite's estimates, with a 95% interval.

    The margin is √(mᵀRm) / n, for the n margins m and the measured correlation R of their errors.

    Args:
        estimates: An estimate for each benchmark of the suite, by key.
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
    suite = suite_of(estimates, suite)
    if absent := [key for key in suite.tasks if key not in estimates]:
        raise InputError(f"The average needs all {len(suite)} benchmarks. Add {', '.join(absent)}.")
    return mean_of({key: estimates[key] for key in suite.tasks}, suite)
