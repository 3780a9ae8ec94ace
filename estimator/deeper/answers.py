"""A run's scores on the start of the order, which is the only part of its answers that is a random sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks.scores import ROUNDING, max_missing
from estimator.deeper.order import Order
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt
from estimator.parameters.curves import Array

Scores = Mapping[str, float | None]
"""By id, a score from 0 to 1. None or NaN is an item that was asked, but not answered."""
MIN_SAMPLED_BEFORE_A_GAP = 10


@dataclass(frozen=True, eq=False)
class DeeperAnswers:
    """Item scores in the order of `seed`, tiny items first, up to the first item that was not asked."""

    scores: Array = field(repr=False)
    """NaN for an item that was asked, but not answered."""
    seed: int = 0
    ignored: int = 0
    """How many more items were asked, after the first gap."""
    flexible: Array | None = field(default=None, repr=False)
    """The same items' scores under the filter that is shown but not ranked."""
    question_marks: NDArray[np.uint32] | None = field(default=None, repr=False)
    """A checksum of each item's question, by which two runs are paired."""
    questions: tuple[str, ...] = field(default=(), repr=False)
    """The start of each question, from the user's own log. It is never stored."""

    @property
    def answered(self) -> int:
        return int((~np.isnan(self.scores)).sum())

    def at(self, positions: NDArray[np.intp]) -> "DeeperAnswers":
        """Return the answers at these positions, in that order."""
        flexible = None if self.flexible is None else self.flexible[positions]
        marks = None if self.question_marks is None else self.question_marks[positions]
        questions = tuple(self.questions[position] for position in positions) if self.questions else ()
        return replace(
            self, scores=self.scores[positions], flexible=flexible, question_marks=marks, questions=questions
        )


def _checked(scores: Scores, order: Order, where: str) -> Array:
    """Return the mapping's values as an array, or say which id or score is wrong."""
    if unknown := [name for name in scores if name not in order.positions]:
        raise InputError(
            f"{where}: {excerpt(unknown[0])} is none of the {len(order):,} items. An id is the harness's leaf task and "
            f"the doc_id, such as {excerpt(order.ids[0], 80)}."
        )
    try:
        values = np.array(list(scores.values()), dtype=float).reshape(len(scores))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: each score must be one number ({error}).") from error
    if len(outside := np.flatnonzero(np.abs(values - 0.5) > 0.5 + ROUNDING)):
        raise InputError(
            f"{where}: the score of {excerpt(list(scores)[outside[0]], 80)} is {values[outside[0]]:g}. "
            "Scores lie between 0 and 1: use 1 for right and 0 for wrong."
        )
    return values.clip(0, 1)


def start_of_order(scores: Scores, order: Order, where: str) -> DeeperAnswers:
    """Keep the scores up to the first gap in the order.

    The tiny items are no part of the random sample, so a tenth of them may be absent, and then count as unanswered.
    """
    scores = dict(scores)  # a pandas Series iterates over its values
    values, positions = _checked(scores, order, where), [order.positions[name] for name in scores]
    in_order, is_asked = np.full(len(order), np.nan), np.zeros(len(order) + 1, dtype=bool)
    in_order[positions], is_asked[positions] = values, True
    has_tiny_items = (~is_asked[: order.tiny_count]).sum() <= max_missing(order.tiny_count)
    start = order.tiny_count if has_tiny_items else 0
    gap = start + int(is_asked[start:].argmin())
    return DeeperAnswers(in_order[:gap], order.seed, int(is_asked[gap:].sum()))


def is_sample(answers: DeeperAnswers, order: Order) -> bool:
    """Return whether the answers hold random items, beyond the few that any list shares with the order by chance."""
    return len(answers.scores) - order.tiny_count >= (MIN_SAMPLED_BEFORE_A_GAP if answers.ignored else 1)


def not_random(answers: DeeperAnswers) -> list[Notice]:
    """Return the warning about items after the first gap, if there are any."""
    if not answers.ignored:
        return []
    message = Message(
        f"{answers.ignored:,} of the items asked are no random sample, and do not count: they come after a gap in the "
        f"order of seed {answers.seed}, as with --limit or a hand-picked list. Run the whole task, or pass what "
        "`tinyboard items … --count N` prints to --samples. If that was done with another seed, give it with ",
        Option("seed"),
        ".",
    )
    return [Notice("not_random", message)]
