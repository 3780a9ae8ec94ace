"""Find what went wrong in a run's generated replies. Each check knows one cause, and returns the items that show it.

A check returns nothing unless so many items show the cause that it is a fault, and no longer a weak model's habit.
`python -m benchmarks.replies` counts their false alarms.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from estimator.parameters.curves import Array
from estimator.runs.replies import Reply

MIN_SAME_MESSAGE_SHARE, MIN_SAME_MESSAGES = 0.05, 5
MIN_EMPTY_SHARE = 0.03
MIN_NOISE_SHARE, MIN_LOOP_SHARE = 0.08, 0.3
MIN_SWAPPED_SHARE, MIN_UNRELATED_SHARE = 0.08, 0.8
# A reply belongs to the question of whose rare words it has this share, if that is several times its own question's.
MIN_OVERLAP, OVERLAP_LEAD = 0.3, 3
MAX_UNRELATED_OVERLAP = 0.1
# A word is rare if at most this many questions have it.
MAX_QUESTIONS_OF_RARE_WORD = 5
# With fewer words, a reply or a question says too little to be matched.
MIN_WORDS = 5
# A reply of fewer tokens may be a class label, such as "Positive."
MIN_SENTENCE_TOKENS = 5
MIN_OPEN_REASONING_SHARE = MIN_REASONING_GRADED_SHARE = 0.03
# A weak model rambles on to any limit, so more of its replies must end there before that is a fault.
MIN_PILE_SHARE, MIN_WEAK_PILE_SHARE, MIN_CAPABLE_ACCURACY = 0.05, 0.25, 0.3
# Replies at a limit are about equally long: their lower quartile is at least this share of the upper one.
MIN_PILE_EVENNESS, MIN_PILE_TOKENS = 0.7, 10
MIN_MISSED_SHARE, MIN_MISSED_BESIDE_FLEXIBLE_SHARE = 0.05, 0.1


@dataclass(frozen=True)
class Graded:
    """A benchmark's scores, and its replies by position, apart from those that an earlier check has explained."""

    replies: Mapping[int, Reply]
    scores: Array
    flexible: Array | None = None
    has_other_items: bool = False
    """Whether the run asked questions that are not among these."""
    explained: frozenset[int] = frozenset()

    def without(self, positions: Iterable[int]) -> "Graded":
        explained = self.explained.union(positions)
        replies = {at: reply for at, reply in self.replies.items() if at not in explained}
        return replace(self, replies=replies, explained=explained)

    def if_enough(self, positions: Iterable[int], share: float) -> list[int]:
        """Return the positions if they are this share of the items, and at least two. Otherwise return none."""
        listed = sorted(positions)
        return listed if len(listed) >= max(share * len(self.scores), 2) else []


def _repeated_message(replies: Mapping[int, Reply]) -> int | None:
    """Return the checksum of one message that stands in for many replies, if there is one."""
    copies = Counter(reply.mark for reply in replies.values())
    answers = {reply.mark for reply in replies.values() if not reply.could_be_error or reply.is_noise}
    message = next((mark for mark, _ in copies.most_common() if mark not in answers), None)
    if message is None or copies[message] < max(MIN_SAME_MESSAGE_SHARE * len(replies), MIN_SAME_MESSAGES):
        return None
    # Where the other replies repeat too, the task is answered with a few labels.
    others = [reply for reply in replies.values() if reply.mark != message]
    labels = sum(
        copies[reply.mark] > 1 and (reply.could_be_error or reply.tokens < MIN_SENTENCE_TOKENS) for reply in others
    )
    return None if 2 * labels > len(others) else message


def failed(replies: Mapping[int, Reply]) -> list[int]:
    """Find error messages in place of replies: by their wording, or as one message that answers many questions."""
    message = _repeated_message(replies)
    return [at for at, reply in replies.items() if reply.is_error or reply.mark == message]


def empty(run: Graded) -> list[int]:
    blank = (at for at, reply in run.replies.items() if reply.is_empty and not reply.hit_limit)
    return run.if_enough(blank, MIN_EMPTY_SHARE)


def garbage(run: Graded) -> list[int]:
    """Find degenerate output: noise, or loops. A weak model's loops are about its question, and seldom of one word."""

    def is_degenerate_loop(reply: Reply) -> bool:
        is_off_topic = bool(reply.question_words) and len(reply.words & reply.question_words) < 2
        return reply.repeats_a_word or (reply.is_looping and is_off_topic and reply.reasoning == "none")

    noise = {at for at, reply in run.replies.items() if reply.is_noise}
    loops = {at for at, reply in run.replies.items() if is_degenerate_loop(reply)}
    return run.if_enough(noise | loops, MIN_LOOP_SHARE) or run.if_enough(noise, MIN_NOISE_SHARE)


def _overlaps(replies: Mapping[int, Reply]) -> dict[int, dict[int, float]]:
    """Return, for each reply and question, the share of the question's words in the reply. Rare words weigh more."""
    askers: dict[str, list[int]] = defaultdict(list)
    for at, reply in replies.items():
        for word in reply.question_words:
            askers[word].append(at)
    weights = {
        word: 1 / len(positions) for word, positions in askers.items() if len(positions) <= MAX_QUESTIONS_OF_RARE_WORD
    }
    totals = {at: sum(weights.get(word, 0) for word in reply.question_words) for at, reply in replies.items()}
    overlaps: dict[int, dict[int, float]] = {at: defaultdict(float) for at in replies}
    for at, reply in replies.items():
        for word in reply.words & weights.keys():
            for asker in askers[word]:
                overlaps[at][asker] += weights[word] / max(totals[asker], MIN_WORDS)
    return overlaps


def swapped(run: Graded) -> list[int]:
    """Find replies that belong to other questions, by the words that they share with each."""
    replies = {at: reply for at, reply in run.replies.items() if reply.question_words}
    overlaps, copies = _overlaps(replies), Counter(reply.mark for reply in replies.values())
    judged = [at for at, reply in replies.items() if len(reply.words) >= MIN_WORDS and copies[reply.mark] <= 2]
    misplaced = [
        at
        for at in judged
        if max(overlaps[at].values(), default=0) >= max(MIN_OVERLAP, OVERLAP_LEAD * overlaps[at][at])
    ]
    # A reply's true question may be out of sight. Then all that shows is finished text on another subject.
    unrelated = [
        at
        for at in judged
        if run.has_other_items and overlaps[at][at] < MAX_UNRELATED_OVERLAP and not replies[at].is_looping
    ]
    return run.if_enough(unrelated, MIN_UNRELATED_SHARE) or run.if_enough(misplaced, MIN_SWAPPED_SHARE)


def _inside_reasoning(run: Graded, unfinished: set[int]) -> list[int]:
    """Find replies that end before their reasoning does."""
    has_closings = any(reply.reasoning == "closed" for reply in run.replies.values())

    def is_inside(at: int, reply: Reply) -> bool:
        if reply.hit_limit is not None:  # an empty reply at the limit was all reasoning, which the server took out
            return reply.hit_limit and (reply.is_empty or reply.reasoning == "open")
        # If no reply has a closing marker, the harness removed the reasoning, so a missing marker proves nothing.
        if reply.reasoning == "opened_by_prompt":
            return has_closings or at in unfinished
        return reply.reasoning == "open"

    return run.if_enough((at for at, reply in run.replies.items() if is_inside(at, reply)), MIN_OPEN_REASONING_SHARE)


def _piled_at_a_limit(run: Graded, candidates: list[int], unfinished: set[int]) -> list[int]:
    """Return the longest of the candidates, if those stop in mid-sentence at about one length."""
    longest_first = sorted(candidates, key=lambda at: -run.replies[at].tokens)
    # The pile ends where, counting from the longest reply, the unfinished ones most outnumber the finished.
    lead = np.cumsum([0, *(1 if at in unfinished else -1 for at in longest_first)])
    pile = [at for at in longest_first[: int(lead.argmax())] if at in unfinished]
    if not pile:
        return []
    shorter, longer = np.quantile([run.replies[at].tokens for at in pile], [0.25, 0.75])
    return pile if shorter >= max(MIN_PILE_EVENNESS * longer, MIN_PILE_TOKENS) else []


def _is_unfinished(run: Graded, at: int) -> bool:
    reply = run.replies[at]
    if reply.hit_limit is not None:
        return reply.hit_limit
    return not reply.is_finished and not reply.is_empty and (reply.is_graded_whole or not _is_right(run, at))


def cut_off(run: Graded) -> list[int]:
    """Find replies that a token limit cut: by their finish reason or, where the log has none, by their text."""
    unfinished = {at for at in run.replies if _is_unfinished(run, at)}
    # More room would not help a loop, unless the model reasons and may find its way out.
    candidates = [at for at, reply in run.replies.items() if not reply.is_looping or reply.reasoning != "none"]
    without_reason = [at for at in candidates if run.replies[at].hit_limit is None]
    cut = [at for at in candidates if run.replies[at].hit_limit] + _piled_at_a_limit(run, without_reason, unfinished)
    finished = [run.scores[at] for at in run.replies if at not in unfinished]
    is_capable = np.nansum(finished) >= MIN_CAPABLE_ACCURACY * len(finished)
    share = MIN_PILE_SHARE if is_capable else MIN_WEAK_PILE_SHARE
    return sorted({*_inside_reasoning(run, unfinished), *run.if_enough(cut, share)})


def _is_right(run: Graded, at: int) -> bool:
    return bool(run.scores[at] > 0 or run.replies[at].states_true_answer)


def reasoning_graded(run: Graded) -> list[int]:
    """Find replies whose reasoning the harness graded: with the rest, or by taking a letter from it."""

    def is_affected(at: int, reply: Reply) -> bool:
        is_misread = reply.is_other_letter_graded and reply.states_true_answer and run.scores[at] == 0
        return reply.reasoning == "closed" and (reply.is_graded_whole or is_misread)

    affected = (at for at, reply in run.replies.items() if is_affected(at, reply))
    return run.if_enough(affected, MIN_REASONING_GRADED_SHARE)


def missed_by_filter(run: Graded) -> list[int]:
    """Find right answers that count as wrong."""
    missed = {at for at, reply in run.replies.items() if reply.states_true_answer and run.scores[at] == 0}
    if run.flexible is None:
        return run.if_enough(missed, MIN_MISSED_SHARE)
    missed.update(at for at in np.flatnonzero(run.flexible > run.scores).tolist() if at not in run.explained)
    return run.if_enough(missed, MIN_MISSED_BESIDE_FLEXIBLE_SHARE)
