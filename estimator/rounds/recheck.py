"""Whether a model is still the one whose answers are stored: ask some items again, and allow for the server's noise.

Two sign tests decide. An unchanged model loses as many scores as it gains. And where its new reply is not the stored
one, a third reply is as likely to be nearer to the one as to the other.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import binom

from estimator.errors import InputError
from estimator.plain import checksum_of
from estimator.rounds.model import LIKELIHOOD_NOISE, Say
from estimator.rounds.model_run import ModelRun
from estimator.rounds.stored_answers import Reply, StoredAnswer, ask_again, stored_answers

# It asks so many items at a time, for as long as they leave a doubt.
ITEMS_AT_A_TIME, MAX_ITEMS = 20, 100
# Third replies come in small calls, so that any effect of a batch shows as noise.
_THIRD_REPLIES_AT_A_TIME = 5
REFUSAL_RISK, _DOUBT_OF_SCORES = 0.002, 0.15
# With no item left to ask, this many changed replies and no sign of noise are enough.
_MIN_CHANGED_WITHOUT_NOISE = 5
AskAgain = Callable[[Sequence[StoredAnswer]], list[StoredAnswer | None]]


def _distance(one: Reply, other: Reply) -> float:
    """Return 0 for equal replies, and more the earlier texts part or the further log-likelihoods lie apart."""
    if isinstance(one, str) and isinstance(other, str):
        return 0 if one == other else 1 / (1 + len(os.path.commonprefix([one, other])))
    distance = float(np.nan_to_num(np.abs(np.subtract(one, other))).max())
    return distance if distance > LIKELIHOOD_NOISE else 0


def _chance_of(count: int, others: int) -> float:
    """Return how likely a fair coin is to fall one way at least so often."""
    return float(binom.sf(count - 1, count + others, 0.5))


@dataclass
class Evidence:
    asked: int = 0
    lost: int = 0
    gained: int = 0
    changed: int = 0
    """How many replies are new, with the third reply nearer to the new one."""
    noisy: int = 0
    """How many are new, with the third nearer to the stored one."""

    @property
    def _chance_of_scores(self) -> float:
        return 2 * _chance_of(max(self.lost, self.gained), min(self.lost, self.gained))

    @property
    def leaves_doubt(self) -> bool:
        is_one_sided = bool(self.lost) != bool(self.gained)
        return self.changed > 2 * self.noisy or is_one_sided or self._chance_of_scores < _DOUBT_OF_SCORES

    def change(self, is_final: bool) -> str | None:
        """Say what shows that the model is another, if anything does."""
        if self._chance_of_scores < REFUSAL_RISK:
            return f"{self.lost} now score lower and {self.gained} higher"
        is_without_noise = is_final and not self.noisy and self.changed >= _MIN_CHANGED_WITHOUT_NOISE
        if is_without_noise or _chance_of(self.changed, self.noisy) < REFUSAL_RISK:
            return f"{self.changed} now get another reply, which the server's own noise does not explain"
        return None

    def add(self, stored: Sequence[StoredAnswer], ask: AskAgain, compares_replies: bool) -> None:
        differing = []
        for old, new in zip(stored, ask(stored), strict=True):
            self.asked += new is not None
            if new and old.score is not None and new.score is not None and abs(old.score - new.score) > 0.01:
                self.lost, self.gained = self.lost + (new.score < old.score), self.gained + (new.score > old.score)
            if compares_replies and new and None not in (old.reply, new.reply) and _distance(old.reply, new.reply):
                differing.append((old, new))
        while differing and not self.change(is_final=False):
            pairs, differing = differing[:_THIRD_REPLIES_AT_A_TIME], differing[_THIRD_REPLIES_AT_A_TIME:]
            for (old, new), third in zip(pairs, ask([old for old, _ in pairs]), strict=True):
                to_old, to_new = (_distance(each.reply, third.reply) for each in (old, new)) if third else (0, 0)
                self.changed, self.noisy = self.changed + (to_new < to_old), self.noisy + (to_old < to_new)


def recheck(stored: Iterable[StoredAnswer], ask: AskAgain, compares_replies: bool = True) -> Evidence:
    """Ask a sample of the stored items again, until a change shows, no doubt is left, or none is left to ask."""
    # Those with a score come first, in an order that has nothing to do with their answers.
    sample = sorted(stored, key=lambda answer: (answer.score is None, checksum_of(answer.ask.id)))[:MAX_ITEMS]
    evidence = Evidence()
    for start in range(0, len(sample), ITEMS_AT_A_TIME):
        evidence.add(sample[start : start + ITEMS_AT_A_TIME], ask, compares_replies)
        if evidence.change(is_final=False) or not evidence.leaves_doubt:
            break
    return evidence


def check_same_answers(model_run: ModelRun, where: Path, is_same_model: bool, say: Say) -> None:
    """Refuse a model whose answers are no longer the stored ones. With `is_same_model`, only their scores count."""
    stored = [answer for answer in stored_answers(model_run) if answer.score is not None or not is_same_model]
    if not stored:
        return
    name = model_run.model.name
    say(f"Asking {name} some items of {where} again, to see that it is still the same model.")
    evidence = recheck(stored, partial(ask_again, model_run), compares_replies=not is_same_model)
    model_run.items_rechecked = evidence.asked
    if change := evidence.change(is_final=True):
        may_have_moved = ", or add --same-model if only the hardware or the server has changed" * ("reply" in change)
        raise InputError(
            f"{where}: it holds another model's answers: of {evidence.asked} items asked again, {change}. Serve the "
            f"earlier weights, or choose a new folder{may_have_moved}."
        )
    if not evidence.asked and not is_same_model:
        raise InputError(
            f"{where}: {name} answered none of its items again, so it may be another model. Check the server, or add "
            "--same-model."
        )
