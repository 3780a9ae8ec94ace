"""The items that a candidate lost or gained, with their questions and both runs' replies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.transcripts import Transcript
from estimator.decisions.pairing import Pairing
from estimator.deeper.order import has_order
from estimator.scoring.differences import MIN_ITEM_CHANGE


class Reply(NamedTuple):
    """What one run made of an item."""

    score: float
    """Over all of its repeats."""
    text: str | None
    """The generated text, or the option that it chose. None if the run does not hold it."""
    extracted: str | None = None
    """The answer that the grader took from a text."""


class ChangedItem(NamedTuple):
    """An item on which two runs score differently. A text that neither run holds is empty."""

    task: str
    id: str
    question: str
    answer: str
    baseline: Reply
    candidate: Reply

    @property
    def change(self) -> float:
        return self.candidate.score - self.baseline.score

    @property
    def has_text(self) -> bool:
        return bool(self.question) or self.baseline.text is not None or self.candidate.text is not None


class _Side:
    """One run's answers to a task, with the repeat of each item that shows the change: its best, or its worst."""

    def __init__(self, answers: Answers, takes_best: bool, is_flexible: bool) -> None:
        self._answers, self._is_flexible, self.scores = answers, is_flexible, answers.by_item()
        scores = answers.columns["scores"]
        ranked = np.argsort(-scores if takes_best else scores, kind="stable")
        self._rows = ranked[np.unique(answers.places[ranked], return_index=True)[1]]

    def shown(self, item: int) -> tuple[Transcript, Reply]:
        answers, row, score = self._answers, self._rows[item], float(self.scores[item])
        if answers.transcripts is None or not (transcript := answers.transcripts[row]):
            return Transcript("", ""), Reply(score, None)
        if graded := transcript.reply:
            return transcript, Reply(score, graded.text, None if self._is_flexible else graded.extracted)
        return transcript, Reply(score, transcript.chosen(answers.metric, answers.columns["scores"][row]))


def changed_items(pairing: Pairing, key: str, lost: bool, is_flexible: bool) -> Iterator[ChangedItem]:
    """Yield the paired items of a task on which the candidate scores lower, or higher. The largest change is first."""
    one, other = pairing.baseline[key], pairing.candidate[key]
    if key in pairing.deeper:
        ids, (rows, other_rows) = pairing.pairs[key].order.ids, pairing.rows(key)
    else:
        rows = other_rows = np.arange(len(one.scores))
        ids = one.answers.order.tiny_ids if has_order(one.definition) else tuple(map(str, rows))
    before, after = _Side(one.answers, lost, is_flexible), _Side(other.answers, not lost, is_flexible)
    sizes = (after.scores[other_rows] - before.scores[rows]) * (-1 if lost else 1)
    names = other.definition.item_names or one.definition.item_names
    for at in sorted(np.flatnonzero(sizes > MIN_ITEM_CHANGE).tolist(), key=lambda at: -sizes[at]):
        (first, reply), (second, other_reply) = before.shown(rows[at]), after.shown(other_rows[at])
        texts = first.question or second.question, first.answer or second.answer
        yield ChangedItem(key, names.get(ids[at], ids[at]), *texts, reply, other_reply)
