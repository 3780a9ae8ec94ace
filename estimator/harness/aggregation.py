"""Aggregate item scores that arrive in any order.

The harness hands an aggregation bare numbers, rank by rank when several processes ran. So each score carries its item.
"""

import logging
import math
from collections.abc import Iterable, Sequence

import numpy as np

from estimator.answers.checks import Graded
from estimator.answers.diagnosis import UNANSWERED, Diagnosis, diagnose
from estimator.answers.observations import facts_of
from estimator.benchmarks import DEFAULT_SUITE, Benchmark, get_benchmark
from estimator.benchmarks.finder import finder_of
from estimator.benchmarks.items import Doc
from estimator.errors import InputError
from estimator.readers.logs.harness import FULL_ID, right_options
from estimator.scoring.estimates import estimate

logger = logging.getLogger(__name__)


class ItemScore(float):
    """A score that knows its item's positions. It is logged as a plain number."""

    positions: tuple[int, ...] = ()
    likelihoods: tuple[float, ...] = ()
    counted: float | None = None
    """The score under the metric that is estimated, where the task logs another."""


def tag(score: float, doc: Doc, likelihoods: Sequence[float] = (), benchmark: Benchmark | None = None) -> ItemScore:
    tagged, finder = ItemScore(score), finder_of(*([benchmark] if benchmark else DEFAULT_SUITE))
    task = benchmark.task if benchmark else None
    matches = finder.by_text_or_key(doc) or finder.by_id(task).get(doc.get(FULL_ID), [])
    tagged.likelihoods = tuple(map(float, likelihoods))
    for matched, positions in matches[:1]:
        tagged.positions = positions
        if matched.rescored and len(likelihoods) and (right := right_options({}, doc, len(likelihoods))[0]):
            tagged.counted = float(int(np.argmax(likelihoods)) in right)
    return tagged


def aggregate(benchmark: str | Benchmark, item_scores: Iterable[ItemScore]) -> float:
    """Return the headline estimate.

    With too many items missing it is NaN, since an error would cost the user the logs.
    """
    definition = get_benchmark(benchmark)
    scores, likelihoods = np.full(definition.count, np.nan), [tuple[float, ...]()] * definition.count
    for score in item_scores:
        if free := [position for position in score.positions if np.isnan(scores[position])]:
            scores[free[0]] = score if score.counted is None else score.counted
            likelihoods[free[0]] = score.likelihoods
    for code, flags in diagnose(Graded(facts_of(likelihoods), scores)).faults.items():
        if code in UNANSWERED:
            fault = Diagnosis(code, tuple(np.flatnonzero(flags).tolist()))
            logger.warning("tinyboard, %s: %s", definition.title, fault.notice.message)
    try:
        return estimate(scores, definition, order_known=True).value
    except InputError as error:
        logger.warning("tinyboard has no estimate. %s", error)
        return math.nan
