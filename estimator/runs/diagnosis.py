"""Name what went wrong in a run. A diagnosis holds counts and positions, never text."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, get_args

import numpy as np

from estimator.notices import Notice, spans
from estimator.parameters.curves import Array
from estimator.runs import reply_checks
from estimator.runs.observations import Observation
from estimator.runs.replies import Reply
from estimator.runs.reply_checks import Graded

Code = Literal[
    "nan", "ties", "one_option", "empty", "cut_off", "format", "identical",
    "failed", "garbage", "swapped", "reasoning_graded",
]  # fmt: skip
# Warnings under which an estimate does not measure the model. `Scorecard.broken` lets a few failed requests pass.
BROKEN = (*get_args(Code), "order")
# Faults whose items count as unanswered.
UNANSWERED = ("nan", "ties", "failed")
Seen = Sequence[Observation | None]

MIN_SAME_OPTION_SHARE = 0.95
# Rounding explains ties on at most this share of the items.
MAX_ROUNDED_TIES_SHARE = 0.05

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
    "cut_off": "{count} replies are cut off before their end, so the score is too low. Raise the limit, as with "
    "--gen_kwargs max_gen_toks=8192 or more, and give the server a window that holds it.",
    "format": "{count} replies give the right answer, but the harness's filter missed it, and they count as wrong.",
    "failed": "{count} replies are an error message, so those items count as unanswered. The server or a proxy failed: "
    "see its log, lower num_concurrent or raise timeout in --model_args, and run again without the old --use_cache.",
    "garbage": "{count} replies are degenerate, such as one character or word over and over, so the score says little "
    "about the model. Likely causes are a broken quantisation, an overflow in float16, or a wrong tokenizer or chat "
    "template: read a few replies, and try the model at a higher precision.",
    "swapped": "{count} replies belong to other questions than their own, so the score says nothing about the model. "
    "The server, a proxy or a cache mixed up requests: run again with num_concurrent=1 in --model_args, and without "
    "--use_cache.",
    "reasoning_graded": "{count} replies were graded with their reasoning in them, so the score is too low. Give the "
    "marker that ends the reasoning in --model_args, as in think_end_token='</think>', or turn on the server's "
    "reasoning parser.",
    "identical": "{count} items have exactly the log-likelihoods of another model's run, so one of the two did not "
    "measure its own model. The cause is a shared --use_cache, or a server that kept the old model: use a new cache, "
    "or restart the server.",
}
_ASK_FOR_FORMAT = "To ask for that, use --system_instruction; the run is then no longer standard."
# By the name of the filter that is ranked, what it wants and how to get that.
FORMAT_ADVICE = {
    "strict-match": "The strict filter wants its own form of answer, in GSM8K “#### 18”. A flexible filter takes the "
    "last number instead, and is shown where there is one. For a chat model, --apply_chat_template with "
    "--fewshot_as_multiturn teaches the format.",
    "flexible-extract": "The filter takes the last number as it is written, so it misses 18.00 for 18, and an answer "
    f"that another number follows. The reply should end with the bare number. {_ASK_FOR_FORMAT}",
    "custom-extract": "The filter takes the letter of the first “the answer is (X)”, so it misses a bold or boxed "
    f"letter. The reply should use just those words. {_ASK_FOR_FORMAT}",
}
OTHER_FORMAT_ADVICE = f"The reply should have the form that the task's filter wants. {_ASK_FOR_FORMAT}"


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
    is_fault = count >= MIN_SAME_OPTION_SHARE * len(chosen) and count >= max(len(seen) / 2, 2) and not earned
    return [at for at, option in chosen.items() if option == favourite] if is_fault else []


def replies_of(seen: Seen) -> dict[int, Reply]:
    """Return the generated replies by position."""
    return {at: entry.reply for at, entry in enumerate(seen) if entry and entry.reply}


def failed_requests(seen: Seen) -> list[Diagnosis]:
    """Find the items that got an error message for a reply, and so were not answered."""
    positions = reply_checks.failed(replies_of(seen))
    return [Diagnosis("failed", tuple(positions))] if positions else []


# In this order. A reply that one check explains is kept from those after it.
REPLY_CHECKS: dict[Code, Callable[[Graded], list[int]]] = {
    "empty": reply_checks.empty,
    "garbage": reply_checks.garbage,
    "swapped": reply_checks.swapped,
    "cut_off": reply_checks.cut_off,
    "reasoning_graded": reply_checks.reasoning_graded,
    "format": reply_checks.missed_by_filter,
}


def suspicious(seen: Seen, scores: Array, flexible: Array | None, has_other_items: bool) -> list[Diagnosis]:
    """Find patterns that leave the score as it is, but show that it does not measure the model.

    `has_other_items` says that the run asked more questions than those seen.
    """
    positions_by_code: dict[Code, list[int]] = {"one_option": _one_option(seen, scores)}
    run = Graded(replies_of(seen), scores, flexible, has_other_items).without(np.flatnonzero(np.isnan(scores)).tolist())
    for code, check in REPLY_CHECKS.items():
        positions_by_code[code] = check(run)
        run = run.without(positions_by_code[code])
    return [Diagnosis(code, tuple(positions)) for code, positions in positions_by_code.items() if positions]
