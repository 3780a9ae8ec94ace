"""Score many runs on one task. A single estimate and a whole board both come from here."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import BROKEN, TOLERATED
from estimator.answers.protocol import Protocol
from estimator.answers.warnings import not_random, warnings_of
from estimator.benchmarks import Benchmark, Task
from estimator.deeper.order import has_order
from estimator.deeper.score import deep_estimate, of_full_score
from estimator.intervals import DeepEstimate, Interval
from estimator.official import OfficialCalibration
from estimator.parameters.curves import Array, answered_mean, has_fractions
from estimator.parameters.model import Scored
from estimator.scoring import personfit


def is_scored_as_logged(task: Task) -> bool:
    """Return whether the task's calibration is the authors', which expects the metric that their tiny task logs."""
    return isinstance(task, Benchmark) and isinstance(task.calibration, OfficialCalibration)


def tiny_scores(runs: Sequence[Answers], task: Task) -> Array:
    """Return the scores on the tiny items that the task's calibration expects, a run to a row."""
    scores = np.array([answers.scores for answers in runs])
    for at, answers in enumerate(runs if is_scored_as_logged(task) else ()):
        if (logged := answers.logged) is not None:
            scores[at] = logged + 0 * scores[at]  # unanswered items stay so
    return scores


def fatal_codes(codes: Sequence[str], answers: Answers) -> tuple[str, ...]:
    """Return those of a run's warning codes under which its score does not measure the model."""
    fatal = [code for code in BROKEN if code in codes]
    if any(code in TOLERATED for code in fatal) and answers.is_mostly_answered:
        fatal = [code for code in fatal if code not in TOLERATED]
    return tuple(code for code in fatal if code != "unanswered" or len(fatal) == 1)  # it names no cause


@dataclass(frozen=True)
class Assessment:
    """Runs' figures on one task. Each list and array has an entry for each run."""

    scores: Array
    """On the tiny items."""
    tiny: Scored | None
    interleave: Array
    deep: dict[int, DeepEstimate]
    """For the runs that have random items."""
    plain_means: dict[int, float]
    """For those runs, the mean over all items that count."""
    protocols: list[Protocol]
    codes: list[list[str]]
    """Of the warnings."""

    def headline(self, run: int) -> Interval | None:
        if not (tiny := self.tiny):
            return None
        value, margin, shift = (
            float(of[run]) for of in (tiny.values["value"], tiny.margins["value"], tiny.shift("value"))
        )
        return Interval(value, margin, shift=shift, extrapolated=bool(tiny.extrapolated[run]))


def _conditions(runs: Sequence[Answers], task: Task, scores: Array) -> list[tuple[Protocol, list[str]]]:
    """Return each run's protocol, and its codes of `warnings_of`. Most runs are made alike, so few are worked out."""
    known: dict[Hashable, tuple[Protocol, list[str]]] = {}
    conditions, ignores_metric = [], is_scored_as_logged(task)
    for run, is_fractional in zip(runs, has_fractions(scores).tolist(), strict=True):
        faults = tuple(fault.code for fault in run.diagnoses) if run.diagnoses else ()
        kind = (
            run.evidence,
            run.metric,
            run.shots,
            run.chat_template,
            run.other_prompt,
            run.departures,
            faults,
            is_fractional,
        )
        if kind not in known:
            bound = run.bound_to(task)
            codes = (warning.code for warning in warnings_of(bound))
            known[kind] = bound.protocol, [code for code in codes if not (ignores_metric and code.endswith("metric"))]
        conditions.append(known[kind])
    return conditions


def _add_tiny_warnings(runs: Sequence[Answers], benchmark: Benchmark, result: Assessment) -> None:
    model, scores, scored = benchmark.model, result.scores, result.tiny
    assert scored
    order_known = np.array([run.is_order_known for run in runs])
    fit = personfit.assess(scores, model.predictor, benchmark)
    result.interleave[:] = np.where(order_known, 0, fit.interleave)
    warned = fit.warnings(model.misfit_limit, order_known)
    if scored.below_chance is not None:
        warned["below_chance"] = scored.below_chance
    required = np.delete(scores, benchmark.optional_positions, axis=1)
    for code, flags in (
        warned | {"extrapolated": scored.extrapolated, "missing": np.isnan(required).any(axis=1)}
    ).items():
        for at in np.flatnonzero(flags).tolist():
            # `unusual` is vague, and dropped where a cause is named.
            if code != "unusual" or not (runs[at].diagnoses or "window_spent" in runs[at].departures):
                result.codes[at].append(code)


def _add_deep(answers: Answers, result: Assessment, at: int) -> None:
    task, warnings, deep = answers.definition, not_random(answers), None
    if has_order(task) and 0 < answers.random_count <= task.size - answers.order.tiny_count:
        start = answers.start
        deep = deep_estimate(start, answers.order, result.headline(at), answers.start_repeats)
        result.plain_means[at] = answered_mean(start)
        # A fault in the random items makes the tiny ones look too good.
        is_explained = bool(answers.diagnoses and fatal_codes(result.codes[at], answers))
        warnings += [warning for warning in deep.warnings if not (is_explained and warning.code == "overfit")]
    if answers.full_source == "logs" and answers.full is not None and not (deep and deep.exact):
        # The whole log's score is known, but not its items.
        deep, warnings = of_full_score(answers.full, task.size, answers.sampled), []
        result.plain_means[at] = answers.full
    if deep:
        result.deep[at] = replace(deep, warnings=tuple(warnings)) if warnings or deep.warnings else deep
    result.codes[at] += [warning.code for warning in warnings]


def assess(runs: Sequence[Answers], task: Task) -> Assessment:
    """Estimate each run's full score from all the items that count, and find its warnings."""
    scores = tiny_scores(runs, task)
    protocols, codes = zip(*_conditions(runs, task, scores), strict=True)
    tiny = task.score(scores) if isinstance(task, Benchmark) else None
    result = Assessment(scores, tiny, np.zeros(len(runs)), {}, {}, list(protocols), list(map(list, codes)))
    if isinstance(task, Benchmark):
        _add_tiny_warnings(runs, task, result)
    for at, run in enumerate(runs):
        if run.full is not None or run.unplaced or len(run.columns["scores"]) > run.tiny_count:
            _add_deep(run.bound_to(task), result, at)
    return result
