"""Find what went wrong in a run's samples. Each check knows one cause, and returns the samples that show it.

A check finds nothing unless so many samples show the cause that it is a fault, and no longer a weak model's habit.
Its threshold is a share, so that a long log raises no more false alarms than a short one.
`python -m benchmarks.replies` counts those.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.answers.chance import label_count
from estimator.answers.observations import Facts
from estimator.deeper.repeats import is_seen, ranks_of
from estimator.parameters.curves import Array

Flags = NDArray[np.bool_]

# An outage can be a small share of a long log. It shows as this many among so many samples in a row.
OUTAGE_SAMPLES, OUTAGE_SPAN = 40, 50
# Or it takes that share of a subtask, and at least this many samples.
MIN_SUBTASK_OUTAGE = 8
# However much a few samples weigh, they must be as many as would be a fault among this many.
MIN_WEIGHTED_TOTAL = 100
# A healthy run can have a few of these: options that tie, or a reply that speaks of an error.
MIN_STRAY_SHARE = 0.005
# Rounding explains ties on at most this share of the items.
MAX_ROUNDED_TIES_SHARE = 0.05
MIN_GAPS_OF_ONE_STEP = 3
MIN_SAME_OPTION_SHARE = 0.95
MIN_SAME_MESSAGE_SHARE, MIN_SAME_MESSAGES = 0.05, 5
MIN_EMPTY_SHARE = 0.03
MIN_NOISE_SHARE, MIN_LOOP_SHARE = 0.08, 0.3
# So many odd samples are a fault of any cause, since no outage has a higher threshold.
MIN_ANY_OUTAGE_SHARE = MIN_LOOP_SHARE
MIN_SWAPPED_SHARE, MIN_UNRELATED_SHARE = 0.08, 0.8
# A reply of fewer tokens may be a class label, such as "Positive."
MIN_SENTENCE_TOKENS = 5
MIN_OPEN_REASONING_SHARE = MIN_REASONING_GRADED_SHARE = 0.03
# A weak model rambles on to any limit, so more of its replies must end there before that is a fault.
MIN_PILE_SHARE, MIN_WEAK_PILE_SHARE, MIN_CAPABLE_ACCURACY = 0.05, 0.25, 0.3
# Replies at a limit are about equally long: their lower quartile is at least this share of the upper one.
MIN_PILE_EVENNESS, MIN_PILE_TOKENS = 0.7, 10
MIN_MISSED_SHARE, MIN_MISSED_BESIDE_FLEXIBLE_SHARE = 0.05, 0.1


@dataclass
class Graded:
    """A task's samples in the order of their log, with their scores."""

    facts: Facts
    scores: Array
    flexible: Array | None = None
    total: int = 0
    """The number of items that shares are taken of, if that is more than the samples."""
    is_about_questions: bool = False
    """Whether a sound reply is known to use its question's words."""
    wants_short_replies: bool = False
    """Whether a low token limit may be the task's own design, so that a reply which it cuts is no fault."""
    may_have_stock_replies: bool = False
    """Whether one sentence may be the model's own reply to many questions, as a help desk's is."""
    subtasks: NDArray[np.intp] | None = None
    """Each sample's subtask, by number."""
    weights: Array | None = None
    """What each sample weighs in the score, where that differs."""
    items: NDArray[np.intp] | None = None
    """Each sample's item, by number, where items have repeats."""

    def __post_init__(self) -> None:
        self.total = max(self.total, len(self.scores))
        self.unexplained = np.ones(len(self.scores), dtype=bool)
        self.suspected = np.zeros(len(self.scores), dtype=bool)
        """The samples that some check took for an outage's, even if they were too few for a warning."""

    def __getitem__(self, name: str) -> Any:
        """Return a column of the facts. A flag is false for a sample that an earlier check has explained."""
        column = self.facts[name]
        return column & self.unexplained if column.dtype == bool else column

    @property
    def copies(self) -> NDArray[np.intp]:
        """For each reply, how many items got the same text."""
        _, texts = np.unique(self["mark"], return_inverse=True)
        is_new = self.items is None or ~is_seen(self.items, texts)
        return np.bincount(texts, self["has_reply"] & is_new).astype(np.intp)[texts]

    def if_enough(self, flags: Flags, share: float, least: int = 2) -> Flags:
        """Return the flags if they are this share of the items, by number or by weight, and otherwise none."""
        is_heavy = self.weights is not None and self.weights @ flags >= share * self.weights.sum()
        total = min(self.total, MIN_WEIGHTED_TOTAL) if is_heavy else self.total
        items = flags.sum() if self.items is None else len(np.unique(self.items[flags]))
        return flags & (flags.sum() >= share * total and items >= least)

    def _is_outage(self, flags: Flags) -> bool:
        if self.subtasks is not None:
            counts, sizes = np.bincount(self.subtasks, flags), np.bincount(self.subtasks)
            if (counts >= np.maximum(sizes * OUTAGE_SAMPLES / OUTAGE_SPAN, MIN_SUBTASK_OUTAGE)).any():
                return True
        if self.items is not None:  # pass by pass, or one hard item's repeats would look like an outage
            flags = flags[np.argsort(ranks_of(self.items), kind="stable")]
        return np.convolve(flags, np.ones(OUTAGE_SPAN)).max() >= OUTAGE_SAMPLES

    def if_enough_or_outage(self, flags: Flags, share: float, least: int = 2) -> Flags:
        self.suspected |= flags
        return flags if flags.any() and self._is_outage(flags) else self.if_enough(flags, share, least)


def nan(run: Graded) -> Flags:
    return run["is_nan"]


def ties(run: Graded) -> Flags:
    """Find items whose options all tie, unless rounding to 16 bits explains that. Such a tie counts as an answer."""
    tied, others = run["is_tied"], run.facts[(run["options"] > 1) & run.unexplained & ~run["is_tied"]]
    if tied.any() and len(others):
        least_gap = others["least_gap"].min()
        # Where only the logits were rounded, it shows in the gaps between options: many are just one step wide.
        if others["fits_16_bits"].all() or (others["least_gap"] < 1.001 * least_gap).sum() >= MIN_GAPS_OF_ONE_STEP:
            steps = 1.001 * np.fmax(least_gap, others["rounding_step"])
            by_rounding = 1.5 * (others["spread"] <= 2 * steps).sum()
        else:
            by_rounding = min(others["equal_pairs"].sum(), MAX_ROUNDED_TIES_SHARE * (len(others) + tied.sum()) - 1)
        if (tied & ~run["is_impossible"]).sum() <= by_rounding:
            tied &= run["is_impossible"]
    return run.if_enough_or_outage(tied, MIN_STRAY_SHARE, least=1)


def _repeated_message(run: Graded) -> Flags:
    """Find one message that stands in for many replies."""
    if run.may_have_stock_replies:
        return np.zeros_like(run["has_reply"])
    is_answer, copies = run["has_reply"] & (~run["could_be_error"] | run["is_noise"]), run.copies
    could_be = run["has_reply"] & ~np.isin(run["mark"], run["mark"][is_answer])
    message = could_be & (run["mark"] == run["mark"][np.argmax(copies * could_be)])
    # Where the other replies repeat too, the task is answered with a few labels.
    others = run["has_reply"] & ~message
    labels = others & (copies > 1) & (run["could_be_error"] | (run["tokens"] < MIN_SENTENCE_TOKENS))
    message &= (2 * labels.sum() <= others.sum()) & (copies > 1)
    return run.if_enough_or_outage(message, MIN_SAME_MESSAGE_SHARE, MIN_SAME_MESSAGES)


def failed(run: Graded) -> Flags:
    """Find requests without a reply: by the server's word, by an error's wording, or as one message for many."""
    mentions = run["mentions_error"]
    worded = run.if_enough_or_outage(mentions, MIN_STRAY_SHARE, least=1) | (mentions & (run.copies > 1))
    return run["is_error"] | worded | _repeated_message(run)


def one_option(run: Graded) -> Flags:
    """Find the same choice on nearly every item: one option, or one reply where the targets are a few labels."""
    asked, choices = (run["options"] > 1) & run.unexplained, run["choice"]
    if label_count(run.facts, run.scores):
        asked, choices = run["has_reply"], np.unique(run["mark"], return_inverse=True)[1]
        if not run["has_target"][choices == np.bincount(choices).argmax()].any():
            asked = np.zeros_like(asked)  # the commonest reply is no label, and another check names it
    favoured = asked & (choices == np.bincount(choices[asked], minlength=1).argmax())
    # Where the first option is always the true one, choosing it is no fault.
    is_earned = run.scores[asked].sum() > 0.8 * asked.sum()
    return run.if_enough(favoured & (favoured.sum() >= MIN_SAME_OPTION_SHARE * asked.sum() and not is_earned), 0.5)


def _hit_limit(run: Graded) -> Flags:
    return run["hit_limit"] & ~(run["has_low_limit"] & run.wants_short_replies)


def empty(run: Graded) -> Flags:
    return run.if_enough_or_outage(run["is_empty"] & ~_hit_limit(run), MIN_EMPTY_SHARE)


def garbage(run: Graded) -> Flags:
    """Find degenerate output: noise, or loops. A weak model's loops are about its question, and seldom of one word."""
    loops = run["repeats_a_word"] | (run["is_looping"] & run["is_off_topic"] & ~run["has_reasoning"])
    return run.if_enough_or_outage(run["is_noise"] | loops, MIN_LOOP_SHARE) | run.if_enough(
        run["is_noise"], MIN_NOISE_SHARE
    )


def swapped(run: Graded) -> Flags:
    """Find replies that belong to other questions."""
    is_judged = run.copies <= 2
    # A reply's true question may be out of sight. Then all that shows is finished text on another subject.
    unrelated = run["is_unrelated"] & is_judged & ~run["is_looping"] & run.is_about_questions
    misplaced = run.if_enough_or_outage(run["is_misplaced"] & is_judged, MIN_SWAPPED_SHARE)
    return run.if_enough(unrelated, MIN_UNRELATED_SHARE) | misplaced


def _piled_at_a_limit(run: Graded, candidates: Flags, unfinished: Flags) -> Flags:
    """Return the longest of the candidates, if those stop in mid-sentence at about one length."""
    tokens, pile = run["tokens"].astype(int), np.zeros(len(candidates), dtype=bool)
    longest_first = np.flatnonzero(candidates)[np.lexsort((~unfinished[candidates], -tokens[candidates]))]
    # The pile ends where, counting from the longest reply, the unfinished ones most outnumber the finished.
    lead = np.cumsum([0, *np.where(unfinished[longest_first], 1, -1).tolist()])
    pile[longest_first[: lead.argmax()]] = True
    if not (pile := pile & unfinished).any():
        return pile
    shorter, longer = np.quantile(tokens[pile], [0.25, 0.75])
    return pile & (shorter >= max(MIN_PILE_EVENNESS * longer, MIN_PILE_TOKENS))


def cut_off(run: Graded) -> Flags:
    """Find replies that a token limit cut: by their finish reason or, where the log has none, by their text."""
    at_limit, is_right = _hit_limit(run), (run.scores > 0) | run["states_true_answer"]
    by_text = run["has_reply"] & ~run["has_finish_reason"] & ~(run["has_low_limit"] & run.wants_short_replies)
    unfinished = at_limit | (by_text & ~run["is_finished"] & ~run["is_empty"] & (run["is_graded_whole"] | ~is_right))
    # An empty reply at the limit was all reasoning, which the server took out. If no reply has a closing marker, the
    # harness removed the reasoning, so a missing marker proves nothing.
    is_open = run["opens_reasoning"] | (run["prompt_opens_reasoning"] & (run["closes_reasoning"].any() | unfinished))
    inside = (at_limit & (run["is_empty"] | run["opens_reasoning"])) | (by_text & is_open)
    # More room would not help a loop, unless the model reasons and may find its way out.
    needs_room = ~run["is_looping"] | run["has_reasoning"]
    cut = (at_limit & needs_room) | _piled_at_a_limit(run, by_text & needs_room, unfinished)
    finished = run.scores[run["has_reply"] & ~unfinished]
    share = MIN_PILE_SHARE if finished.sum() >= MIN_CAPABLE_ACCURACY * len(finished) else MIN_WEAK_PILE_SHARE
    return run.if_enough_or_outage(inside, MIN_OPEN_REASONING_SHARE) | run.if_enough_or_outage(cut, share)


def _is_right_but_counts_as_wrong(run: Graded) -> Flags:
    """Where a row has other replies, they may have outvoted the first."""
    return run["states_true_answer"] & (run.scores == 0) & ~run["has_other_replies"]


def reasoning_graded(run: Graded) -> Flags:
    """Find replies whose reasoning the harness graded: with the rest, or by taking a letter from it."""
    is_misread = run["is_other_letter_graded"] & _is_right_but_counts_as_wrong(run)
    affected = run["closes_reasoning"] & (run["is_graded_whole"] | is_misread)
    return run.if_enough_or_outage(affected, MIN_REASONING_GRADED_SHARE)


def missed_by_filter(run: Graded) -> Flags:
    """Find right answers that count as wrong."""
    missed = _is_right_but_counts_as_wrong(run)
    if run.flexible is None:
        return run.if_enough(missed, MIN_MISSED_SHARE)
    return run.if_enough(missed | ((run.flexible > run.scores) & run.unexplained), MIN_MISSED_BESIDE_FLEXIBLE_SHARE)
