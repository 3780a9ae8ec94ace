"""Names of earlier releases that rested on there being one suite. They answer for the default one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.benchmarks import BENCHMARKS, DEFAULT_SUITE, ITEMS, AnyCalibration
from estimator.benchmarks.calibration import calibrated_suite
from estimator.benchmarks.finder import finder_of
from estimator.benchmarks.items import Doc, Item
from estimator.benchmarks.scores import checked_scores
from estimator.benchmarks.suite import combined_margin
from estimator.parameters.curves import Array

_MMLU = BENCHMARKS["mmlu"]
GROUPS = {
    group: {topic: _MMLU.parts[_MMLU.part_of(topic)] for topic in topics} for group, topics in _MMLU.groups.items()
}
SUBJECT_SIZES = dict(sorted(pair for subjects in GROUPS.values() for pair in subjects.items()))
SUBJECT_GROUPS = {subject: group for group, subjects in GROUPS.items() for subject in subjects}


def first_row(subject: str) -> int:
    return sum(size for name, size in SUBJECT_SIZES.items() if name < subject)


def items(benchmark: str) -> tuple[Item, ...]:
    return BENCHMARKS[benchmark].items


def identify(doc: Doc, question: str) -> tuple[str, tuple[int, ...]] | None:
    asked = {**doc, **{benchmark.text_fields[0]: question for benchmark in DEFAULT_SUITE}}
    matches = finder_of(*DEFAULT_SUITE).by_text(asked)[1]
    return next(((benchmark.key, positions) for benchmark, positions in matches), None)


def check_scores(values: ArrayLike, where: str) -> Array:
    return checked_scores(values, where, ITEMS)


def error_correlation(calibration: AnyCalibration | None, estimator: str = "value") -> Array:
    return calibrated_suite(DEFAULT_SUITE, calibration).correlation(BENCHMARKS, estimator)


def mean_margin(
    benchmarks: Sequence[str], margins: Array, extrapolated: NDArray[np.bool_], correlation: Array
) -> Array:
    chosen = [list(BENCHMARKS).index(benchmark) for benchmark in benchmarks]
    return combined_margin(margins, extrapolated, correlation[np.ix_(chosen, chosen)])
