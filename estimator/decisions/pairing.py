"""Pair two runs' items, and take their difference from the deepest evidence that both have."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from estimator.benchmarks import Suite
from estimator.deeper.answers import DeeperAnswers, is_sample
from estimator.deeper.order import Order, order_of, tiny_positions
from estimator.deeper.verdict import Paired, paired_interval
from estimator.errors import InputError
from estimator.runs import Answers
from estimator.scoring.differences import FLIP, Difference, difference, mean_difference, widening
from estimator.scoring.estimates import Estimate, mean_of

# From this many random items on, they alone give a difference.
MIN_RANDOM_ITEMS = 50


def _under_seed(answers: DeeperAnswers, order: Order, wanted: Order) -> DeeperAnswers | None:
    """Return the answers in another seed's order. Only a whole run has the start of every order."""
    if order.seed == wanted.seed:
        return answers
    if len(answers.scores) < len(order):
        return None
    return replace(answers.at(np.array([order.positions[name] for name in wanted.ids])), seed=wanted.seed)


def _by_content(shorter: DeeperAnswers, longer: DeeperAnswers, order: Order, where: str) -> DeeperAnswers:
    """Return the longer run's answers, each at the place where the shorter run has the same question.

    The harness can log a question under another's `doc_id`, so one that is not at its id is looked for among the rest.
    """
    wanted, logged, shared = shorter.question_marks, longer.question_marks, len(shorter.scores)
    if wanted is None or logged is None:
        return longer
    differing = np.flatnonzero((wanted != logged[:shared]) & ~np.isnan(shorter.scores + longer.scores[:shared]))
    if not len(differing):
        return longer
    elsewhere: dict[int, list[int]] = {}
    for position in (*differing.tolist(), *range(shared, len(logged))):
        elsewhere.setdefault(int(logged[position]), []).append(position)
    positions = np.arange(shared)
    for position in differing.tolist():
        if not (places := elsewhere.get(int(wanted[position]))):
            raise InputError(
                f"{where} were asked different questions: {order.ids[position]} is not the same in both. Run both on "
                "the same version of the dataset, with the same sorted list for --samples."
            )
        positions[position] = places.pop(0)
    return longer.at(positions)


def deeper_pair(baseline: Answers, candidate: Answers, flexible: bool, where: str) -> Paired | None:
    """Return both runs' scores on the start of one order, or None unless they share random items."""
    benchmark, sides = baseline.definition, (baseline.deeper, candidate.deeper)
    if sides[0] is None or sides[1] is None:
        return None
    orders = [order_of(benchmark, side.seed) for side in sides if side]
    order = orders[len(sides[0].scores) > len(sides[1].scores)]
    one, other = _under_seed(sides[0], orders[0], order), _under_seed(sides[1], orders[1], order)
    if one is None or other is None or not (is_sample(one, order) and is_sample(other, order)):
        return None
    if len(one.scores) > len(other.scores):
        one = _by_content(other, one, order, where)
    else:
        other = _by_content(one, other, order, where)
    if not (flexible and benchmark.aside_filter):
        return Paired.of(one.scores, other.scores, order)
    return None if one.flexible is None or other.flexible is None else Paired.of(one.flexible, other.flexible, order)


def exact_pair(baseline: Estimate, candidate: Estimate) -> Paired | None:
    """Return a stand-in for two whole runs of which only the scores were kept: each item has its run's score."""
    one, other = baseline.deep, candidate.deep
    if not (one and other and one.exact and other.exact):
        return None
    order = order_of(baseline.definition.full_tasks, 0)
    return Paired(np.full(len(order), one.value), np.full(len(order), other.value), order)


def tiny_pair(baseline: Estimate, candidate: Estimate, seed: int) -> Paired:
    """Return both runs' scores on the tiny items, as the start of the order."""
    order, positions = order_of(baseline.definition, seed), tiny_positions(baseline.definition)
    return Paired(baseline.scores[positions], candidate.scores[positions], order)


def takes_over(pair: Paired, baseline: Estimate, candidate: Estimate) -> bool:
    """Return whether the deeper items take over from the tiny ones.

    A handful would leave a far wider interval than the tiny items do, so they take over only if they contradict those.
    """
    order, count = pair.order, len(pair.changes)
    if not order.tiny_count or count >= min(order.tiny_count + MIN_RANDOM_ITEMS, len(order)):
        return True
    tiny = difference(baseline, candidate)
    return is_overfit(baseline) or is_overfit(candidate) or not tiny.low <= pair.value <= tiny.high


def is_overfit(estimate: Estimate) -> bool:
    return any(warning.code == "overfit" for warning in estimate.warnings)


def _of_deeper(pairs: list[Paired], tests: int) -> Difference:
    value, low, high = paired_interval(pairs, tests)
    is_exact = all(pair.items == len(pair.order) for pair in pairs)
    return Difference(
        value,
        (high - low) / 2,
        shift=(high + low) / 2 - value,
        evidence="exact" if is_exact else "deeper",
        items=sum(pair.items for pair in pairs),
    )


def _of_tiny(first: Mapping[str, Estimate], second: Mapping[str, Estimate], suite: Suite, tests: int) -> Difference:
    if any(map(is_overfit, second.values())):  # its tiny items flatter it, so its deeper score stands in, unpaired
        one, other = (mean_of({key: e.deep or e for key, e in side.items()}, suite) for side in (first, second))
        change = Difference(other.value - one.value, math.hypot(one.margin, other.margin))
        change = replace(change, shift=other.shift - one.shift)
    elif len(first) == 1:
        (key,) = first
        change = difference(first[key], second[key])
    else:
        change = mean_difference(first, second, suite)
    items = sum(int((~np.isnan(first[key].scores + second[key].scores)).sum()) for key in first)
    return replace(change, margin=widening(tests) * change.margin, items=items)


def _mixed(tiny: Difference, deeper: Difference, tiny_share: float) -> Difference:
    """Return the weighted mean of two independent differences."""
    parts = ((tiny_share, tiny), (1 - tiny_share, deeper))
    below = math.hypot(*(share * (part.value - part.low) for share, part in parts))
    above = math.hypot(*(share * (part.high - part.value) for share, part in parts))
    value, items = sum(share * part.value for share, part in parts), tiny.items + deeper.items
    return Difference(value, (above + below) / 2, shift=(above - below) / 2, evidence="mixed", items=items)


def paired_difference(
    first: Mapping[str, Estimate], second: Mapping[str, Estimate], pairs: Mapping[str, Paired], suite: Suite, tests: int
) -> Difference:
    """Return the difference in the mean over the benchmarks of `first`, with its interval widened for `tests`.

    A benchmark in `pairs` counts by those deeper items, and any other by its tiny ones.
    """
    tiny_keys, deeper = [key for key in first if key not in pairs], [pairs[key] for key in first if key in pairs]
    if not tiny_keys:
        return _of_deeper(deeper, tests)
    tiny = _of_tiny({key: first[key] for key in tiny_keys}, {key: second[key] for key in tiny_keys}, suite, tests)
    return _mixed(tiny, _of_deeper(deeper, tests), len(tiny_keys) / len(first)) if deeper else tiny


def with_flips(change: Difference, first: Estimate, second: Estimate, pair: Paired | None) -> Difference:
    """Return one benchmark's difference with the items that only one run has right."""
    tiny_changes = second.scores - first.scores
    gained, lost = (tuple(np.flatnonzero(side > FLIP).tolist()) for side in (tiny_changes, -tiny_changes))
    if pair is None:
        return replace(change, gained=gained, lost=lost)
    gained_ids, lost_ids = (
        tuple(pair.order.ids[at] for at in np.flatnonzero(side > FLIP)) for side in (pair.changes, -pair.changes)
    )
    return replace(change, gained=gained, lost=lost, gained_ids=gained_ids, lost_ids=lost_ids)
