"""Name what went wrong in a run. A diagnosis holds counts and positions, never text."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, get_args

import numpy as np

from estimator.notices import Notice, spans
from estimator.parameters.curves import Array
from estimator.runs.observations import Observation

Code = Literal["nan", "ties", "one_option", "empty", "cut_off", "format", "identical"]
# Warnings under which an estimate does not measure the model.
BROKEN = (*get_args(Code), "order")
Seen = Sequence[Observation | None]

# Shares of a benchmark's items from which a pattern is a fault, and no longer a weak model's habit.
MIN_EMPTY_SHARE = MIN_CUT_OFF_SHARE = 0.03
MIN_UNFINISHED_SHARE = MIN_MISFORMATTED_SHARE = 0.1
MIN_SAME_OPTION_SHARE = 0.95
# Rounding explains ties on at most this share of the items.
MAX_ROUNDED_TIES_SHARE = 0.05
# A model with this accuracy on its finished replies was making progress in the unfinished ones too.
MIN_CAPABLE_ACCURACY = 0.3

_MESSAGES: dict[Code, str] = {
    "nan": "{count} items have NaN log-likelihoods (positions {positions}), so they count as unanswered. The usual "
    "cause is an overflow in float16: run again with dtype=bfloat16 or dtype=float32 in --model_args.",
    "ties": "{count} items have the same log-likelihood for every option (positions {positions}), so they count as "
    "unanswered. The server probably does not return the prompt's log-probabilities: use one that does, or --model hf.",
    "one_option": "The same option was chosen for {count} items, so the score says little about the model. Likely "
    "causes are a broken quantisation, a wrong tokenizer or a missing BOS token: try add_bos_token=True in "
    "--model_args.",
    "empty": "{count} replies are empty, and count as wrong. A stop string probably matched at once, or the server "
    "failed or kept the text as reasoning: check `until` and raise max_gen_toks in --gen_kwargs.",
    "cut_off": "{count} replies are cut off inside their reasoning, so the score is too low. Raise the limit, as with "
    "--gen_kwargs max_gen_toks=8192.",
    "format": "{count} replies give the right answer in another format than the strict filter wants, and count as "
    "wrong. A flexible filter takes the last number instead, and is shown where there is one. For a chat model, "
    "--apply_chat_template with --fewshot_as_multiturn teaches the format.",
    "identical": "{count} items have exactly the log-likelihoods of another model's run, so one of the two did not "
    "measure its own model. The cause is a shared --use_cache, or a server that kept the old model: use a new cache, "
    "or restart the server.",
}


@dataclass(frozen=True)
class Diagnosis:
    """A fault found in a run's samples: its warning code, and the positions of the items that show it, if known."""

    code: Code
    positions: tuple[int, ...]

    @property
    def count(self) -> int:
        return len(self.positions)

    @property
    def notice(self) -> Notice:
        message = _MESSAGES[self.code].format(count=self.count or "some", positions=spans(self.positions) or "unknown")
        return Notice(self.code, message[0].upper() + message[1:])

    def leaving_out(self, title: str) -> Notice:
        """Return the warning that the benchmark of this title is left out for this fault."""
        return Notice(self.code, f"{title} is left out, since too few of its items are answered. {self.notice.message}")

    def to_dict(self) -> dict[str, object]:
        return {"code": self.code, "count": self.count, "positions": list(self.positions)}


def _ties(asked: dict[int, tuple[float, ...]]) -> list[int]:
    """Return the items whose options all tie, unless rounding to 16 bits explains that.

    Such a tie counts as an answer.
    """
    tied = [position for position, values in asked.items() if len(set(values)) == 1]
    others = [values for values in asked.values() if len(set(values)) > 1]
    if not tied or not others:
        return tied
    gaps = [abs(one - other) for values in others for one, other in combinations(values, 2)]
    finite = np.array([value for values in others for value in values if abs(value) < 6e4])
    if (finite.astype(np.float16) == finite).all():
        step = min(filter(None, gaps))
        by_rounding = 1.5 * sum(max(values) - min(values) <= 2 * step for values in others)
    else:
        by_rounding = min(gaps.count(0), MAX_ROUNDED_TIES_SHARE * len(asked) - 1)
    # Options whose probabilities add up to more than 1, or to 0, are no model's.
    impossible = [at for at in tied if not -math.inf < asked[at][0] <= -math.log(len(asked[at]))]
    return tied if len(tied) - len(impossible) > by_rounding else impossible


def unanswered(likelihoods: Sequence[tuple[float, ...]]) -> list[Diagnosis]:
    """Find the items with NaN or tied log-likelihoods, whose logged score is an accident of the options' order."""
    asked = {at: values for at, values in enumerate(likelihoods) if len(values) > 1}
    broken = [at for at, values in asked.items() if any(value != value or value == math.inf for value in values)]
    ties = _ties({at: values for at, values in asked.items() if at not in broken})
    positions_by_code: dict[Code, list[int]] = {"nan": broken, "ties": ties}
    return [Diagnosis(code, tuple(positions)) for code, positions in positions_by_code.items() if positions]


def _one_option(seen: Seen, scores: Array) -> list[int]:
    answered = {at: entry.likelihoods for at, entry in enumerate(seen) if entry and not np.isnan(scores[at])}
    chosen = {at: values.index(max(values)) for at, values in answered.items() if len(values) > 1}
    if not chosen:
        return []
    ((favourite, count),) = Counter(chosen.values()).most_common(1)
    # Where the first option is always the true one, choosing it is no fault.
    earned = scores[list(chosen)].mean() > 0.8
    is_fault = count >= MIN_SAME_OPTION_SHARE * max(len(chosen), len(seen) / 2) and not earned
    return [at for at, option in chosen.items() if option == favourite] if is_fault else []


def _cut_off(kinds: dict[int, str], scores: Array) -> list[int]:
    certain = [at for at, kind in kinds.items() if kind == "reasoning"]
    likely = [at for at, kind in kinds.items() if kind == "unfinished" and scores[at] == 0]
    finished = [scores[at] for at, kind in kinds.items() if kind not in ("reasoning", "unfinished", "empty")]
    is_accurate = np.nansum(finished) >= MIN_CAPABLE_ACCURACY * len(finished)
    is_capable = is_accurate and len(likely) >= MIN_UNFINISHED_SHARE * len(scores)
    return sorted(certain + likely) if is_capable or "reasoned" in kinds.values() else certain


def suspicious(seen: Seen, scores: Array, flexible: Array | None, has_answer: bool) -> list[Diagnosis]:
    """Find patterns that leave the score as it is, but show that it does not measure the model.

    Without `has_answer` a reply is judged as a whole, and may end anywhere.
    """
    kinds: dict[int, str] = {at: entry.reply for at, entry in enumerate(seen) if entry and entry.reply}
    cut = _cut_off(kinds if has_answer else {at: kind for at, kind in kinds.items() if kind != "unfinished"}, scores)
    misformatted = {at for at, kind in kinds.items() if kind == "misformatted" and scores[at] == 0}
    if flexible is not None:
        misformatted |= set(np.flatnonzero(flexible > scores).tolist())
    patterns: list[tuple[Code, list[int], float]] = [
        ("one_option", _one_option(seen, scores), 0.5),
        ("empty", [at for at, kind in kinds.items() if kind == "empty"], MIN_EMPTY_SHARE),
        ("cut_off", cut, MIN_CUT_OFF_SHARE),
        ("format", sorted(misformatted - set(cut)), MIN_MISFORMATTED_SHARE),
    ]
    return [Diagnosis(code, tuple(at)) for code, at, share in patterns if len(at) >= max(share * len(scores), 2)]
