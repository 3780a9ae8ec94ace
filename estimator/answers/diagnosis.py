"""Name what went wrong in a run. A diagnosis holds counts and positions, never text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from estimator.answers import checks
from estimator.answers.checks import Flags, Graded
from estimator.benchmarks import Task
from estimator.notices import Notice, excerpt, first_few, one_line, spans

Code = Literal[
    "nan", "ties", "one_option", "empty", "cut_off", "format", "identical",
    "failed", "garbage", "swapped", "reasoning_graded", "no_log", "too_long",
]  # fmt: skip
# Warnings under which an estimate does not measure the model.
BROKEN = (*(code for code in get_args(Code) if code != "too_long"), "order", "unanswered")
# Of those, the ones that a run may have on a few items. Many may well be the long, hard ones.
TOLERATED = ("failed", "no_log", "unanswered")
# Faults whose items count as unanswered.
UNANSWERED = ("nan", "ties", "failed", "no_log")
MAX_LISTED_SPANS = 40

_MESSAGES: dict[Code, str] = {
    "nan": "{count} items have NaN log-likelihoods ({items}), so they count as unanswered. The usual "
    "cause is an overflow in float16: run again with dtype=bfloat16 or dtype=float32 in --model_args.",
    "ties": "{count} items have the same log-likelihood for every option ({items}), so they count as "
    "unanswered. The server probably does not return the prompt's log-probabilities: use one that does, or --model hf.",
    "one_option": "The same option was chosen for {count} items, so the score says little about the model. Likely "
    "causes are a broken quantisation, a wrong tokenizer or a missing BOS token: try add_bos_token=True in "
    "--model_args.",
    "empty": "{count} replies are empty, and count as wrong. A stop string probably matched at once, or the server "
    "failed or kept the text as reasoning: check `until` and raise max_gen_toks in --gen_kwargs.",
    "cut_off": "{count} replies are cut off before their end, so the score is too low. Raise the limit, as with "
    "--gen_kwargs max_gen_toks=8192 or more, and give the server a window that holds it.",
    "too_long": "{count} replies run on to the token limit, under which the baseline had room. That is this model's "
    "own doing, as with the loops of a damaged quantisation, so they count as they were graded.",
    "format": "{count} replies give the right answer, but {filter} missed it, and they count as wrong.",
    "failed": "The server or a proxy failed or filtered {replies}, and an item without one counts as unanswered. See "
    "its log, lower num_concurrent or raise timeout in --model_args, and run again. With lm_eval, leave out the old "
    "--use_cache.",
    "garbage": "{count} replies are degenerate, such as one character or word over and over, so the score says little "
    "about the model. Likely causes are a broken quantisation, an overflow in float16, or a wrong tokenizer or chat "
    "template: read a few replies, and try the model at a higher precision.",
    "swapped": "{count} replies belong to other questions than their own, so the score says nothing about the model. "
    "The server, a proxy or a cache mixed up requests: run again with num_concurrent=1 in --model_args, and without "
    "--use_cache.",
    "reasoning_graded": "{count} replies were graded with their reasoning in them, so the score is too low. Give the "
    "marker that ends the reasoning in --model_args, as in think_end_token='</think>', or turn on the server's "
    "reasoning parser.",
    "no_log": "The results file lists {tasks}, but there is no log of that, so its items count as unanswered. Give "
    "all the files that the harness wrote.",
    "identical": "{count} items have exactly the answers of another model's run, down to the log-likelihoods, so one "
    "of the two did not measure its own model. The cause is a shared --use_cache, a server that kept the old model, or "
    "a quantisation or adapter that was not applied: use a new cache, restart the server, or check --model_args.",
}
_ASK_FOR_FORMAT = "To ask for that, use --system_instruction; the run is then no longer standard."
# By the name of the filter that is ranked, what it wants and how to get that.
FORMAT_ADVICE = {
    "strict-match": "A strict filter wants one form of answer, such as “#### 18” in GSM8K. A flexible one takes the "
    "last number instead, and is shown where there is one. For a chat model, --apply_chat_template with "
    "--fewshot_as_multiturn teaches the format.",
    "flexible-extract": "The filter takes the last number as it is written, so it misses 18.00 for 18, and an answer "
    f"that another number follows. The reply should end with the bare number. {_ASK_FOR_FORMAT}",
    "custom-extract": "The filter takes the letter of the first “the answer is (X)”, so it misses a bold or boxed "
    f"letter. The reply should use just those words. {_ASK_FOR_FORMAT}",
}
OTHER_FORMAT_ADVICE = f"The reply should have the form that the task's filter wants. {_ASK_FOR_FORMAT}"


def _listed(positions: Sequence[int]) -> str:
    return first_few(spans(positions).split(", "), MAX_LISTED_SPANS)


@dataclass(frozen=True)
class Diagnosis:
    """A fault found in a run's samples: its warning code, and the positions of the items that show it, if known.

    A tiny item has its canonical position. Any other has its `doc_id`, counted on from the last tiny item and from the
    subtasks that come before its own by name. A listed item has its place in the list.
    """

    code: Code
    positions: tuple[int, ...]
    unlisted: int = 0
    """How many more items show it."""

    @property
    def count(self) -> int:
        return len(self.positions) + self.unlisted

    def doc_ids(self, task: Task) -> dict[str, list[int]]:
        """Return by harness task the items that are not tiny ones."""
        positions = np.array(self.positions, dtype=int)
        shifted = ((name, positions - first) for name, first in task.first_positions.items())
        doc_ids = {name: ids[(ids >= 0) & (ids < task.full_tasks[name])].tolist() for name, ids in shifted}
        return {name: ids for name, ids in doc_ids.items() if ids}

    def notice_on(self, task: Task | None) -> Notice:
        """Return the warning. Given the task, it names the items by their `doc_id` where they have no tiny position."""
        doc_ids = {one_line(name): ids for name, ids in self.doc_ids(task).items()} if task else {}
        tiny = [at for at in self.positions if not task or at < task.count]
        items = [f"positions {_listed(tiny)}"] * bool(tiny) + [
            f"{name}:{_listed(ids)}" for name, ids in doc_ids.items()
        ]
        if task and task.listed_ids:
            items = [excerpt(name) for at in self.positions for name in task.listed_ids[at : at + 1]]
        message = _MESSAGES[self.code].format(
            count=self.count or "some",
            replies="1 reply" if self.count == 1 else f"{self.count or 'some'} replies",
            items=first_few(items, 3, "; ") or "positions unknown",
            filter=f"the filter {one_line(task.filters[0])}" if task and task.filters else "the harness's filter",
            tasks=first_few(list(doc_ids), 6) or "a subtask",
        )
        return Notice(self.code, message[0].upper() + message[1:])

    @property
    def notice(self) -> Notice:
        return self.notice_on(None)

    def leaving_out(self, title: str) -> Notice:
        """Return the warning that the task of this title is left out for this fault."""
        return Notice(self.code, f"{title} is left out, since too few of its items are answered. {self.notice.message}")

    def to_dict(self) -> dict[str, object]:
        return {"code": self.code, "count": self.count, "positions": list(self.positions)}


def merged(diagnoses: Iterable[Diagnosis]) -> tuple[Diagnosis, ...]:
    """Return one diagnosis for each code, with the items of all that have it."""
    by_code: dict[Code, Diagnosis] = {}
    for fault in diagnoses:
        earlier = by_code.get(fault.code, Diagnosis(fault.code, ()))
        by_code[fault.code] = Diagnosis(
            fault.code, earlier.positions + fault.positions, earlier.unlisted + fault.unlisted
        )
    return tuple(by_code.values())


# In this order. A sample that one check explains is kept from those after it.
OPTION_CHECKS: dict[Code, Callable[[Graded], Flags]] = {"nan": checks.nan, "ties": checks.ties}
REPLY_CHECKS: dict[Code, Callable[[Graded], Flags]] = {
    "empty": checks.empty,
    "garbage": checks.garbage,
    "swapped": checks.swapped,
    "cut_off": checks.cut_off,
    "reasoning_graded": checks.reasoning_graded,
}


class Flagged(NamedTuple):
    faults: dict[Code, Flags]
    odd: dict[Code, Flags]
    """The samples that look like an outage's, but are too few for a warning."""


def diagnose(run: Graded) -> Flagged:
    """Return each fault of a task's samples, with the samples that show it. Unanswered ones lose their scores."""
    has_replies, found = run["has_reply"].any(), Flagged({}, {})

    def apply(chosen: dict[Code, Callable[[Graded], Flags]]) -> None:
        for code, check in chosen.items():
            was_suspected = run.suspected.copy()
            if (flags := check(run)).any():
                found.faults[code], run.unexplained = flags, run.unexplained & ~flags
                for scores in (run.scores, run.flexible):
                    if code in UNANSWERED and scores is not None:
                        scores[flags] = np.nan
            elif (odd := run.suspected & ~was_suspected).any():
                found.odd[code] = odd

    apply(OPTION_CHECKS | ({"failed": checks.failed} if has_replies else {}))
    run.unexplained &= ~np.isnan(run.scores)
    apply({"one_option": checks.one_option, **(REPLY_CHECKS if has_replies else {}), "format": checks.missed_by_filter})
    return found
