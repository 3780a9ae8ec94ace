"""Whether a model is still the one whose answers are stored: ask some items again, and allow for the server's noise.

Two sign tests decide. An unchanged model loses as many scores as it gains. And where its new reply is not the stored
one, a third reply is as likely to be nearer to the one as to the other. A server's prompt cache breaks the second
rule, since it rounds otherwise than the first pass did and then does so every time. So replies must also part sooner
than rounding explains.
"""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import binom, poisson

from estimator.errors import InputError
from estimator.plain import checksum_of
from estimator.rounds.model import LIKELIHOOD_NOISE, Say
from estimator.rounds.model_run import ModelRun
from estimator.rounds.stored_answers import CHARACTERS_PER_TOKEN, StoredAnswer, ask_again, stored_answers

# It asks so many items at a time, for as long as they leave a doubt.
ITEMS_AT_A_TIME, MAX_ITEMS = 20, 100
# Third replies come in small calls, so that any effect of a batch shows as noise.
_THIRD_REPLIES_AT_A_TIME = 5
REFUSAL_RISK, _DOUBT_OF_SCORES = 0.002, 0.15
# With no item left to ask, this many changes are enough if none goes the other way.
# Under a gate, fewer are if they amount to its tolerance.
_MIN_ONE_SIDED, _MIN_PAST_TOLERANCE = 5, 3
# The chance that rounding changes a token. llama.cpp's cache gave under 0.001 in f16, and bfloat16 rounds more.
_ROUNDING_PER_TOKEN, _ROUNDING_RISK = 0.01, 0.05
_MIN_CHARACTERS_PER_TOKEN = 2.5
_SCORE_NOISE, _TOLERATED_FAILURES = 0.01, 0.1
AskAgain = Callable[[Sequence[StoredAnswer]], list[StoredAnswer | None]]


def _distance(one: StoredAnswer, other: StoredAnswer) -> float:
    """Return 0 for equal answers, and more the earlier texts part or the further log-likelihoods lie apart.

    Scores stand in for replies that are not known.
    """
    if isinstance(one.reply, str):
        return 0 if one.reply == other.reply else 1 / (1 + len(os.path.commonprefix([one.reply, other.reply])))
    first, second = (each.reply or each.score or 0 for each in (one, other))
    distance = float(np.nan_to_num(np.abs(np.subtract(first, second))).max())
    return distance if distance > LIKELIHOOD_NOISE else 0


def _tokens_before_parting(old: StoredAnswer, new: StoredAnswer) -> float:
    """Return about how many tokens two replies had in common. Any that are not shown count, since they come first."""
    if not isinstance(old.reply, str):
        return new.tokens
    unshown = max(old.tokens - len(old.reply) / _MIN_CHARACTERS_PER_TOKEN, 0)
    return unshown + len(os.path.commonprefix([old.reply, new.reply])) / CHARACTERS_PER_TOKEN


def _chance_of(count: int, others: int) -> float:
    """Return how likely a fair coin is to fall one way at least so often."""
    return float(binom.sf(count - 1, count + others, 0.5))


@dataclass
class Tally:
    """What the items that were asked again have shown so far."""

    tolerated: float = math.inf
    """How many of the stored items a gate would let the model lose."""
    asked: int = 0
    failed: int = 0
    """How many more got no answer in two tries."""
    lost: int = 0
    gained: int = 0
    changed: int = 0
    """How many replies are new, with the third reply nearer to the new one."""
    noisy: int = 0
    """How many are new, with the third nearer to the stored one."""
    new_replies: int = 0
    expected_by_rounding: float = 0
    """How many new replies rounding alone might give."""

    @property
    def _chance_of_scores(self) -> float:
        return 2 * _chance_of(max(self.lost, self.gained), min(self.lost, self.gained))

    @property
    def leaves_doubt(self) -> bool:
        is_one_sided = bool(self.lost) != bool(self.gained)
        may_have_changed = self.changed > 2 * self.noisy and self.new_replies > self.expected_by_rounding
        return may_have_changed or is_one_sided or self._chance_of_scores < _DOUBT_OF_SCORES

    @property
    def has_many_failures(self) -> bool:
        return self.failed > min(max(_TOLERATED_FAILURES * (self.asked + self.failed), 1), self.asked)

    def change(self, is_final: bool) -> str | None:
        """Say what shows that the model is another, if anything does."""

        def is_one_sided(count: int, others: int) -> bool:
            return is_final and not others and count >= min(max(self.tolerated, _MIN_PAST_TOLERANCE), _MIN_ONE_SIDED)

        if self._chance_of_scores < REFUSAL_RISK or is_one_sided(*sorted((self.lost, self.gained), reverse=True)):
            return f"{self.lost} now score lower and {self.gained} higher"
        is_steady = _chance_of(self.changed, self.noisy) < REFUSAL_RISK or is_one_sided(self.changed, self.noisy)
        if is_steady and poisson.sf(self.new_replies - 1, self.expected_by_rounding) < _ROUNDING_RISK:
            return f"{self.new_replies} now get another reply, which the server's own noise does not explain"
        return None

    def add(self, stored: Sequence[StoredAnswer], ask: AskAgain, compares_replies: bool) -> None:
        answered = _answered(stored, ask)
        answered += _answered([old for old in stored if old.ask not in {new.ask for _, new in answered}], ask)
        self.asked, self.failed = self.asked + len(answered), self.failed + len(stored) - len(answered)
        moves = [(new.score or 0) - (old.score or 0) for old, new in answered]
        self.lost += sum(move < -_SCORE_NOISE for move in moves)
        self.gained += sum(move > _SCORE_NOISE for move in moves)
        differing = {old.ask: (old, new) for old, new in answered if compares_replies and _distance(old, new)}
        self.new_replies += len(differing)
        self.expected_by_rounding += _ROUNDING_PER_TOKEN * sum(_tokens_before_parting(*pair) for pair in answered)
        olds = [old for old, _ in differing.values()] if self.new_replies > self.expected_by_rounding else []
        for start in range(0, len(olds), _THIRD_REPLIES_AT_A_TIME):
            if self.change(is_final=False):
                return
            for old, third in _answered(olds[start : start + _THIRD_REPLIES_AT_A_TIME], ask):
                to_old, to_new = (_distance(each, third) for each in differing[old.ask])
                self.changed, self.noisy = self.changed + (to_new < to_old), self.noisy + (to_old < to_new)


def _answered(stored: Sequence[StoredAnswer], ask: AskAgain) -> list[tuple[StoredAnswer, StoredAnswer]]:
    """Ask again, and return each stored answer that got a new one with that. Where it has no reply, nor has the new."""
    pairs = zip(stored, ask(stored), strict=True) if stored else ()
    return [(old, new._replace(reply=None) if old.reply is None else new) for old, new in pairs if new]


def recheck(
    stored: Iterable[StoredAnswer], ask: AskAgain, compares_replies: bool = True, tolerance: float | None = None
) -> Tally:
    """Ask a sample of the stored items again, until a change shows, no doubt is left, or none is left to ask.

    With a gate's `tolerance`, it asks enough for a drop of that size to show 95% of the time, and in doubt all.
    """
    least, most = (0, MAX_ITEMS) if tolerance is None else (3 / tolerance if tolerance else math.inf, None)
    # Those with a score come first, in an order that has nothing to do with their answers.
    sample = sorted(stored, key=lambda answer: (answer.score is None, checksum_of(answer.ask.id)))[:most]
    tally = Tally() if tolerance is None else Tally(tolerated=tolerance * len(sample))
    for start in range(0, len(sample), ITEMS_AT_A_TIME):
        tally.add(sample[start : start + ITEMS_AT_A_TIME], ask, compares_replies)
        if tally.change(is_final=False) or tally.has_many_failures or (tally.asked >= least and not tally.leaves_doubt):
            break
    return tally


def check_same_answers(
    model_run: ModelRun, where: Path, is_same_model: bool, tolerance: float | None, say: Say
) -> None:
    """Refuse a model whose answers are no longer the stored ones. With `is_same_model`, only their scores count."""
    stored = [each for each in stored_answers(model_run) if each.task or not (is_same_model or each.reply is None)]
    if not stored:
        return
    name = model_run.model.name
    say(f"Asking {name} some items of {where} again, to see that it is still the same model.")
    tally = recheck(stored, partial(ask_again, model_run), not is_same_model, tolerance)
    model_run.items_rechecked = tally.asked
    if change := tally.change(is_final=True):
        may_have_moved = ", or add --same-model if only the hardware or the server has changed" * ("reply" in change)
        raise InputError(
            f"{where}: it holds another model's answers: of {tally.asked} items asked again, {change}. Serve the "
            f"earlier weights, or choose a new folder{may_have_moved}."
        )
    if tally.has_many_failures:
        raise InputError(
            f"{where}: {tally.failed} of {tally.failed + tally.asked} items that it has answers to now get "
            f"none from {name}, which may be another model. Check the server, or choose a new folder."
        )
