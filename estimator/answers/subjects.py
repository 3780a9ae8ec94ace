"""Tell which question a reply is about, by the words that they share."""

from collections import defaultdict
from collections.abc import Mapping

from estimator.answers.replies import Words

# A reply belongs to the question of whose rare words it has this share, if that is several times its own question's.
MIN_OVERLAP, OVERLAP_LEAD = 0.3, 3
MAX_UNRELATED_OVERLAP = 0.1
# A word is rare if at most this many questions have it.
MAX_QUESTIONS_OF_RARE_WORD = 5
# With fewer words, a reply or a question says too little to be matched.
MIN_WORDS = 5


def misplaced_and_unrelated(words: Mapping[int, Words]) -> tuple[set[int], set[int]]:
    """Return the keys of the replies that are about another of these questions, and of those not about their own."""
    words = {key: entry for key, entry in words.items() if entry.question}
    # A question that was asked several times counts once.
    questions = dict.fromkeys(entry.question for entry in words.values())
    askers: dict[str, list[frozenset[str]]] = defaultdict(list)
    for question in questions:
        for word in question:
            askers[word].append(question)
    weights = {word: 1 / len(each) for word, each in askers.items() if len(each) <= MAX_QUESTIONS_OF_RARE_WORD}
    totals = {question: sum(weights[word] for word in question & weights.keys()) for question in questions}
    misplaced, unrelated = set(), set()
    for key, (reply, question) in words.items():
        if len(reply) < MIN_WORDS:
            continue
        overlaps: dict[frozenset[str], float] = defaultdict(float, {question: 0.0})
        for word in reply & weights.keys():
            for asker in askers[word]:
                overlaps[asker] += weights[word] / max(totals[asker], MIN_WORDS)
        nearest, own_share = max(overlaps, key=overlaps.__getitem__), len(reply & question) / len(question)
        # Among many questions, one has a few of the reply's rare words by chance. So the common words must agree.
        is_nearer = len(reply & nearest) / len(nearest) > own_share
        if is_nearer and overlaps[nearest] >= max(MIN_OVERLAP, OVERLAP_LEAD * overlaps[question]):
            misplaced.add(key)
        if overlaps[question] < MAX_UNRELATED_OVERLAP and own_share < MIN_OVERLAP:
            unrelated.add(key)
    return misplaced, unrelated
