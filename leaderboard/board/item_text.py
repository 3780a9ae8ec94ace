"""An item as its uploader sees it: the question, told apart from the others, and what the run chose."""

import os
import textwrap
from collections.abc import Mapping, Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple, TypeVar

import numpy as np

from estimator import Answers
from estimator.answers.observations import option_probabilities

Key = TypeVar("Key")
SHORT_QUESTION = 160
# Of an opening that questions share, this much is kept: at its start, and just before they part.
SHARED_START, SHARED_END = 30, 25


def _cut(question: str, shared: int) -> str:
    if len(question) <= SHORT_QUESTION:
        return question
    if shared > SHARED_START + SHARED_END:
        resumed = question.find(" ", shared - SHARED_END, shared) + 1 or shared
        question = f"{textwrap.shorten(question, SHARED_START, placeholder='')} … {question[resumed:]}"
    return question if len(question) <= SHORT_QUESTION else f"{question[:SHORT_QUESTION].rstrip()}…"


def told_apart(questions: Mapping[Key, str]) -> dict[Key, str]:
    """Shorten long questions. Where some open alike, it is the shared opening that is cut."""
    lines = {key: " ".join(question.split()) for key, question in questions.items()}
    shared = dict.fromkeys(lines.values(), 0)
    for pair in pairwise(sorted(shared)):
        for line in pair:
            shared[line] = max(shared[line], len(os.path.commonprefix(pair)))
    return {key: _cut(line, shared[line]) for key, line in lines.items()}


class MarkedOption(NamedTuple):
    text: str
    is_right: bool
    is_chosen: bool
    probability: float | None
    """Its share among the options, where the score is the true options' share."""


def _by_likelihood(answers: Answers, position: int, options: Sequence[str]) -> list[MarkedOption] | None:
    likelihoods, score = answers.likelihoods, answers.scores[position]
    if likelihoods is None or not 0 < len(options) <= likelihoods.options.shape[1]:
        return None
    values, is_true = likelihoods.options[position], likelihoods.is_true[position]
    if np.isnan(score):  # a choice among NaN or tied log-likelihoods is an accident
        return [MarkedOption(text, bool(is_true[at]), False, None) for at, text in enumerate(options)]
    if np.count_nonzero(~np.isnan(values)) != len(options):
        return None
    chosen, shares = int(likelihoods.chosen[position]), [None] * len(options)
    if answers.definition.fractional:
        shares = option_probabilities(values[None])[0].tolist()
    elif is_true.any() and is_true[chosen] != (score == 1):  # the harness chose by some other rule
        chosen = -1
    return [MarkedOption(text, bool(is_true[at]), at == chosen, shares[at]) for at, text in enumerate(options)]


def marked_options(answers: Answers, position: int) -> list[MarkedOption]:
    """Return the options in the run's own log, with the right ones and its choice marked as far as the log tells."""
    options, reply = answers.options.get(position, ()), answers.replies.get(position)
    if marked := _by_likelihood(answers, position, options):
        return marked
    right, chosen = (reply.target, reply.extracted) if reply else (None, None)
    letters = [*ascii_uppercase, *[""] * len(options)]
    return [MarkedOption(text, letters[at] == right, letters[at] == chosen, None) for at, text in enumerate(options)]
