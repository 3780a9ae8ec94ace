"""The verdict on two runs that a program gives as scores by id."""

from dataclasses import dataclass

from estimator.answers.placing import Scores, answers_by_id
from estimator.answers.warnings import not_random
from estimator.decisions.floor import Lead
from estimator.decisions.pairing import pair_of
from estimator.deeper.order import What, task_of
from estimator.deeper.score import deep_estimate
from estimator.deeper.settling import extents_to_settle
from estimator.deeper.verdict import HIGH_RISK, Outcome, check_tolerance, mcnemar, outcome_of, paired_interval
from estimator.notices import Notice


@dataclass(frozen=True)
class DeepDecision:
    """Whether a candidate is within a tolerance of its baseline, as `decide` returns it.

    Attributes:
        outcome: "within", "worse" or "undecided".
        value: The candidate's full score minus the baseline's, as estimated from the paired items.
        low, high: Bounds on that difference, which hold at every look together 95% of the time.
        items: The number of paired items.
        more_items: If undecided, about how many more items of the order would settle it. Otherwise 0.
        more_repeats: Likewise, how many more sampled answers to every item.
        warnings: `not_random`, if either run has items that do not count; `nothing_to_lose`, if it is
            undecided because the baseline is within the tolerance of zero or of chance.
    """

    outcome: Outcome
    value: float
    low: float
    high: float
    items: int
    more_items: int
    warnings: tuple[Notice, ...]
    more_repeats: int = 0


def decide(
    baseline: Scores, candidate: Scores, what: What, tolerance: float, seed: int = 0, *, sampled: bool = True
) -> DeepDecision:
    """Decide from paired items whether a candidate's full score is within a tolerance of its baseline's.

    The bounds are a confidence sequence by betting, for sampling without replacement (Waudby-Smith and Ramdas, JRSS B
    2024). So a drop past the tolerance passes at most 5% of the time, however often one looks and whenever one stops.
    It needs no calibration, and on whole logs it is exact, unless their answers are sampled.

    Args:
        baseline: By id, a score from 0 to 1, or NaN for an unanswered item. Items after the first gap do not count.
            A list holds an item's repeats.
        candidate: The same for the run to judge. The two are paired as far as both go.
        what: A Benchmark or its name. For tasks without tiny items, their sizes as `{task: count}`.
        tolerance: The drop that is accepted, as a fraction.
        seed: The seed of the order that both runs followed.
        sampled: Give False for scores from greedy decoding or log-likelihoods. A built-in multiple-choice benchmark
            is known not to sample, and lists always count as sampled.

    Returns:
        The outcome, and the difference with its bounds.

    Raises:
        InputError: An id is unknown, a score is not from 0 to 1, or the tolerance is no fraction.

    Examples:
        >>> scores = dict.fromkeys(item_order({"my_task": 5000})[:300], 1)
        >>> [decide(scores, scores, {"my_task": 5000}, drop, sampled=False).outcome for drop in (0.005, 0.02)]
        ['undecided', 'within']
    """
    check_tolerance(tolerance)
    task = task_of(what)
    runs = {"baseline": baseline, "candidate": candidate}
    sides = [answers_by_id(scores, task, seed, name, sampled) for name, scores in runs.items()]
    pair = pair_of(sides[0], sides[1], task.title)
    value, low, high = paired_interval([pair])
    warnings = dict.fromkeys(warning for side in sides for warning in not_random(side))
    score = deep_estimate(sides[0].start, sides[0].order, None, sides[0].start_repeats)
    lead = Lead(task, score, score.items, score.items == score.size, score.sampled)
    outcome = outcome_of(-1 if lead.could_be_luck else low, high, tolerance)
    if lead.is_nothing_to_lose(tolerance) and not (outcome == "worse" and mcnemar(pair.weighted_changes) < HIGH_RISK):
        cause = Notice("nothing_to_lose", lead.explanation(tolerance))
        return DeepDecision("undecided", value, low, high, pair.items, 0, (*warnings, cause))
    had = pair.extent
    needed = extents_to_settle([pair], value, tolerance)[0] if outcome == "undecided" else had
    more_items, more_repeats = needed.items - had.items, max(needed.repeats - had.repeats, 0)
    return DeepDecision(outcome, value, low, high, pair.items, more_items, tuple(warnings), more_repeats)
