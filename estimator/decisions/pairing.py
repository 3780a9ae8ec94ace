"""The one comparison: pair two runs' items, and take their difference from the deepest evidence that both have."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.question_checksums import are_other_questions
from estimator.benchmarks import Suite
from estimator.deeper.order import Order, Positions, has_order
from estimator.deeper.repeats import Repeats
from estimator.deeper.verdict import Paired, mcnemar, paired_interval
from estimator.errors import InputError
from estimator.parameters.curves import Array
from estimator.scoring.differences import MIN_ITEM_CHANGE, Difference, tiny_difference, widening
from estimator.scoring.estimates import AVERAGE, Estimate, mean_of, suite_of

# From this many random items on, they alone give a difference.
MIN_RANDOM_ITEMS = 50


def _rows_in(answers: Answers, wanted: Order) -> Positions:
    """Return the rows that start an order. Of another seed's, only a whole run has more than the tiny items."""
    order = answers.order
    count = order.tiny_count + answers.random_count
    if order.seed == wanted.seed:
        return order.rows[:count]
    return order.rows[
        [order.positions[name] for name in wanted.ids[: count if count == len(order) else order.tiny_count]]
    ]


def _by_content(shorter: Answers, longer: Answers, rows: Positions, other_rows: Positions, where: str) -> Positions:
    """Return the longer run's rows that have the questions of the shorter run's.

    The harness can log a question under another's `doc_id`, so one that is not at its id is looked for among the rest.
    """
    paired = other_rows[: len(rows)].copy()
    if are_other_questions(shorter.setup, longer.setup):
        raise InputError(
            f"{where} were asked different questions under the same ids, by the tables' column `question`. If just "
            "the wording is new, head that column `prompt`."
        )
    if shorter.question_marks is None or longer.question_marks is None:
        return paired
    wanted, logged = shorter.question_marks[rows], longer.question_marks
    is_answered = ~np.isnan(shorter.by_item()[rows] + longer.by_item()[paired])
    differing = np.flatnonzero((wanted != logged[paired]) & is_answered).tolist()
    elsewhere: dict[int, list[int]] = {}
    for row in (*paired[differing], *other_rows[len(rows) :]) if differing else ():
        elsewhere.setdefault(int(logged[row]), []).append(row)
    for position in differing:
        if not (found := elsewhere.get(int(wanted[position]))):
            raise InputError(
                f"{where} were asked different questions: {shorter.order.ids[position]} is not the same in both. Run "
                "both on the same version of the dataset, with the same sorted list for --samples."
            )
        paired[position] = found.pop(0)
    return paired


def _odd_shares(one: Answers, rows: Positions, other: Answers, other_rows: Positions) -> tuple[Array, ...]:
    """Return, for each cause, the share of each paired item's replies that are odd, in the run that has more."""
    return tuple(
        np.maximum(one.odd_shares(code)[rows], other.odd_shares(code)[other_rows])
        for code in sorted({*one.odd_rows, *other.odd_rows})
    )


def _repeats(answers: Answers, rows: Positions, other: Answers) -> Repeats | None:
    """Return a run's answers if they count as sampled.

    Greedy settings under which the other run's repeats differed prove nothing, until this run has repeats too.
    """
    decoding = answers.setup.get("decoding")
    is_alike = decoding and decoding == other.setup.get("decoding") and "forced_sampling" not in other.departures
    is_in_doubt = other.sampled and is_alike and answers.repeats == 1
    return (answers.as_sampled() if is_in_doubt else answers).repeats_of(rows)


def _paired_rows(baseline: Answers, candidate: Answers, where: str) -> tuple[Order, Positions, Positions]:
    """Return the order that two runs share, and each one's rows on its start, as far as both go."""
    is_swapped = baseline.random_count > candidate.random_count
    shorter, longer = (candidate, baseline) if is_swapped else (baseline, candidate)
    order = (shorter if shorter.random_count else longer).order
    other_rows = _rows_in(longer, order)
    rows = _rows_in(shorter, order)[: len(other_rows)]
    other_rows = _by_content(shorter, longer, rows, other_rows, where)
    return (order, other_rows, rows) if is_swapped else (order, rows, other_rows)


def pair_of(baseline: Answers, candidate: Answers, where: str) -> Paired:
    """Return both runs' scores on the start of one order, as far as both go."""
    order, before, after = _paired_rows(baseline, candidate, where)
    odd = _odd_shares(baseline, before, candidate, after)
    repeats = _repeats(baseline, before, candidate), _repeats(candidate, after, baseline)
    scores = baseline.by_item()[before], candidate.by_item()[after]
    return Paired(*scores, order, odd, repeats, baseline.definition.is_question_file)


def _weighted_mean(parts: Sequence[tuple[float, Difference]]) -> Difference:
    """Return the mean of independent differences, each with its share."""
    if len(parts) == 1:
        return parts[0][1]
    below = math.hypot(*(share * (part.value - part.low) for share, part in parts))
    above = math.hypot(*(share * (part.high - part.value) for share, part in parts))
    value, items = sum(share * part.value for share, part in parts), sum(part.items for _, part in parts)
    kinds = {part.evidence for _, part in parts}
    evidence = (
        "mixed"
        if "tiny" in kinds
        else next((kind for kind in ("part", "questions", "sampled") if kind in kinds), "deeper")
    )
    evidence = kinds.pop() if len(kinds) == 1 else evidence
    return Difference.between(value - below, value, value + above, evidence=evidence, items=items)


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two runs' estimates on the same tasks, by key."""

    baseline: Mapping[str, Estimate]
    candidate: Mapping[str, Estimate]
    suite: Suite
    names: str = "the two runs"

    @cached_property
    def pairs(self) -> dict[str, Paired]:
        """The paired scores on each task that has an order."""
        pairs = {}
        for key, estimate in self.baseline.items():
            task, where = estimate.definition, f"{estimate.definition.title}: {self.names}"
            if has_order(task):
                pairs[key] = pair_of(estimate.answers, self.candidate[key].answers, where)
                if not task.count and not pairs[key].random_count:
                    raise InputError(f"{where} follow the orders of different seeds. Run both with the same seed.")
        return pairs

    def rows(self, key: str) -> tuple[Positions, Positions]:
        """Return the rows that each run has a task's paired items in."""
        return _paired_rows(self.baseline[key].answers, self.candidate[key].answers, self.names)[1:]

    def scores(self, key: str) -> tuple[float, float]:
        """Return both runs' scores on a task by the items that they share, so that the two give its difference."""
        if key in self.deeper:
            return self.pairs[key].scores
        one, other = (
            each if key in self.unpaired else each.tiny or each for each in (self.baseline[key], self.candidate[key])
        )
        return one.value, other.value

    def _is_overfit(self, key: str) -> bool:
        return any("overfit" in side[key].codes for side in (self.baseline, self.candidate))

    def _tiny(self, keys: Sequence[str]) -> Difference:
        return tiny_difference({key: self.baseline[key] for key in keys}, self.candidate, self.suite)

    def _takes_over(self, key: str, pair: Paired) -> bool:
        """Return whether the random items take over from the tiny ones.

        A handful would leave a far wider interval than the tiny items do, so they do only if they contradict those.
        """
        tiny_count = pair.order.tiny_count
        if not tiny_count or pair.random_count >= min(MIN_RANDOM_ITEMS, len(pair.order) - tiny_count):
            return True
        tiny = self._tiny([key])
        return self._is_overfit(key) or not tiny.low <= pair.value <= tiny.high

    @cached_property
    def deeper(self) -> list[str]:
        """The tasks whose difference rests on paired random items."""
        return [key for key, pair in self.pairs.items() if pair.random_count and self._takes_over(key, pair)]

    @cached_property
    def unpaired(self) -> list[str]:
        """The tasks whose difference is that of the two scores: both are exact, or the tiny items flatter one."""
        others = (key for key in self.baseline if key not in self.deeper)
        return [key for key in others if self._are_exact([key]) or self._is_overfit(key)]

    def _are_exact(self, keys: Sequence[str]) -> bool:
        return all((deep := side[key].deep) and deep.exact for side in (self.baseline, self.candidate) for key in keys)

    def _of_deeper(self, keys: Sequence[str], tests: float) -> Difference:
        pairs = [self.pairs[key] for key in keys]
        value, low, high = paired_interval(pairs, tests)
        is_whole = all(pair.items == len(pair.order) for pair in pairs)
        evidence = "sampled" if pairs[0].is_sampled else "exact" if is_whole else "deeper"
        evidence = "questions" if any(pair.is_question_file for pair in pairs) else evidence
        evidence = "part" if any(self.baseline[key].definition.portion for key in keys) else evidence
        return Difference.between(low, value, high, evidence=evidence, items=sum(pair.items for pair in pairs))

    def _of_scores(self, keys: Sequence[str], tests: float) -> Difference:
        one, other = (mean_of({key: side[key] for key in keys}, self.suite) for side in (self.baseline, self.candidate))
        bounds = (round(figure, 12) for figure in (other.low - one.high, other.value - one.value, other.high - one.low))
        if self._are_exact(keys):
            size = sum(self.baseline[key].definition.size for key in keys)
            return Difference.between(*bounds, evidence="exact", items=size)
        change = Difference.between(*bounds, items=self._tiny(keys).items)
        return replace(change, margin=widening(tests) * change.margin)

    def _of_tiny(self, keys: Sequence[str], tests: float) -> Difference:
        change = self._tiny(keys)
        return replace(change, margin=widening(tests) * change.margin)

    def mean_difference(self, keys: Sequence[str], tests: float = 1) -> Difference:
        """Return the difference in the mean over these tasks, with its interval widened for the number of tests."""
        deeper, unpaired = ([key for key in keys if key in kind] for kind in (self.deeper, self.unpaired))
        tiny = [key for key in keys if key not in deeper + unpaired]
        sampled, fixed = ([key for key in deeper if self.pairs[key].is_sampled == kind] for kind in (True, False))
        kinds = (
            (tiny, self._of_tiny),
            (unpaired, self._of_scores),
            (fixed, self._of_deeper),
            (sampled, self._of_deeper),
        )
        return _weighted_mean([(len(some) / len(keys), of(some, tests)) for some, of in kinds if some])

    def _weighted_changes(self, key: str) -> Array:
        if key in self.deeper:
            return self.pairs[key].weighted_changes
        # Only the full scores were kept, so the answers are taken to be unrelated.
        one, other, size = self.baseline[key].value, self.candidate[key].value, self.baseline[key].definition.size
        return np.repeat([-1 / size, 1 / size], [round(size * one * (1 - other)), round(size * other * (1 - one))])

    def is_loss_beyond_chance(self, keys: Sequence[str], risk: float) -> bool:
        """Return whether a clear drop is more than random flips give. Tiny and sampled intervals allow for those."""
        if any(self.pairs[key].is_sampled if key in self.deeper else not self._are_exact([key]) for key in keys):
            return True
        return mcnemar(np.concatenate([self._weighted_changes(key) for key in keys])) < risk

    def _odd_changes(self, key: str) -> list[float]:
        """Return, for each cause, the part of a task's difference that comes from items with an odd reply."""
        if key in self.deeper:
            return self.pairs[key].odd_changes
        one, other = self.baseline[key], self.candidate[key]
        changes, rows = other.scores - one.scores, np.arange(len(one.scores))
        odd = _odd_shares(one.answers, rows, other.answers, rows)
        return [float(np.nansum(changes.clip(-shares, shares))) / len(rows) for shares in odd]

    def odd_gain(self, keys: Sequence[str]) -> float:
        """Return what the mean over these tasks gains on odd replies. A loss offsets only a gain of the same cause."""
        return sum(change for key in keys for change in self._odd_changes(key) if change > 0) / len(keys)

    def difference(self, key: str) -> Difference:
        """Return the difference on one task, with the items on which either run scores higher."""
        changes = self.candidate[key].scores - self.baseline[key].scores
        gained, lost = (tuple(np.flatnonzero(side > MIN_ITEM_CHANGE).tolist()) for side in (changes, -changes))
        change = replace(self.mean_difference([key]), gained=gained, lost=lost)
        if key not in self.deeper:
            return change
        ids, changes = self.pairs[key].order.ids, self.pairs[key].changes
        names = self.candidate[key].definition.item_names or self.baseline[key].definition.item_names
        gained_ids, lost_ids = (
            tuple(names.get(ids[at], ids[at]) for at in np.flatnonzero(side > MIN_ITEM_CHANGE))
            for side in (changes, -changes)
        )
        return replace(change, gained_ids=gained_ids, lost_ids=lost_ids)


def difference(first: Estimate, second: Estimate) -> Difference:
    """Compare two estimates of one task item by item, on the deepest evidence that both have.

    It is the difference that `judge` rests on. docs/method.md explains its intervals.

    Args:
        first: The baseline's estimate.
        second: The candidate's.

    Returns:
        The second minus the first, with a 95% interval and the items that flipped.

    Raises:
        InputError: The estimates are of different tasks or calibrations.

    Examples:
        >>> change = difference(estimate([1] * 60 + [0] * 40, "gsm8k"), estimate([1] * 58 + [0] * 42, "gsm8k"))
        >>> change.lost, change.verdict
        ((58, 59), 'unclear')
    """
    return compare({first.benchmark: first}, {first.benchmark: second})[first.benchmark]


def compare(
    first: Mapping[str, Estimate], second: Mapping[str, Estimate], *, suite: Suite | None = None
) -> dict[str, Difference]:
    """Apply `difference` to each task that two runs share.

    Args:
        first: The baseline's estimates by key, as `Run.estimates` returns them.
        second: The candidate's.
        suite: As for `average`.

    Returns:
        The differences by key, and under "average" that of the mean if the runs share a whole suite.

    Examples:
        >>> before, after = ({"gsm8k": estimate(scores, "gsm8k")} for scores in ([1, 0] * 50, [1] * 100))
        >>> compare(before, after)["gsm8k"].verdict
        'better'
    """
    suite = suite_of(first, suite)
    shared = {key: first[key] for key in (*suite.tasks, *first) if key in first and key in second}
    if any(estimate.definition != second[key].definition for key, estimate in shared.items()):
        raise InputError(
            "Only estimates of the same benchmark under the same calibration, or of the same task, can be compared. "
            "For runs whose ids differ, use `judge`."
        )
    pairing = Pairing(shared, second, suite)
    differences = {key: pairing.difference(key) for key in shared}
    is_whole = len(suite) > 1 and suite.tasks.keys() <= shared.keys()
    return differences | ({AVERAGE: pairing.mean_difference(list(suite.tasks))} if is_whole else {})
