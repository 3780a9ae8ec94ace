"""What an item asked and what the model replied, to show to whoever gave the log. It is never stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.answers.observations import MAX_OPTIONS, question_in
from estimator.answers.samples import Exchange, Sample
from estimator.benchmarks.items import options_of

# A longer text keeps a quarter of this from its start, and the rest from its end, where the answer is.
TINY_REPLY_CHARACTERS, REPLY_CHARACTERS, QUESTION_CHARACTERS, ANSWER_CHARACTERS = 4_000, 1_200, 800, 400
# Past this much text in one upload, only the tiny items keep theirs.
MAX_CHARACTERS = 30_000_000
# What a transcript's objects take beside its texts, counted as characters.
_OVERHEAD_CHARACTERS = 300
_LETTER_LENGTH = len("(A)")


class GradedReply(NamedTuple):
    text: str
    extracted: str | None
    """The answer that the grader took from it, if it found one."""
    target: str | None
    """The true answer. None where the grader takes the whole reply, and no answer out of it."""
    flexible: str | None = None
    """What the filter that is not ranked took from it."""


class Choice(NamedTuple):
    text: str
    is_right: bool


class Transcript(NamedTuple):
    """One answer to an item. What the log does not tell is empty."""

    question: str
    answer: str
    reply: GradedReply | None = None
    choices: tuple[Choice, ...] = ()
    """Of an item with options: the likeliest, and the likeliest for its length."""

    def chosen(self, metric: str | None, score: float) -> str | None:
        """Return the option that the model chose, unless its score shows that the harness chose by another rule."""
        if not self.choices:
            return None
        choice = self.choices[metric == "acc_norm"]
        is_contradicted = score == (0 if choice.is_right else 1)
        return None if is_contradicted else choice.text


Transcripts = NDArray[np.object_]
"""For each row a Transcript, or None."""


def as_transcripts(every: Sequence[Transcript | None]) -> Transcripts:
    return np.fromiter(every, object, len(every))


def transcripts_at(transcripts: Transcripts | None, rows: NDArray[np.intp]) -> Transcripts | None:
    """Return the transcripts of some rows. The row -1 has none."""
    if transcripts is None:
        return None
    chosen, is_given = np.full(len(rows), None, object), rows >= 0
    chosen[is_given] = transcripts[rows[is_given]]
    return chosen


def _shortened(text: str, length: int) -> str:
    """Cut out a long text's middle, and replace lone surrogates, which a broken model can write and no page holds."""
    if (left_out := len(text) - length) > 0:
        text = f"{text[: length // 4]}\n[… {left_out:,} characters left out …]\n{text[length // 4 - length :]}"
    return text.encode("utf-8", "replace").decode()


def _option_texts(sample: Sample, exchange: Exchange) -> list[str]:
    """Return what each option says. Where the model was asked for letters, or for one ending, the document has that."""
    endings, listed = [ending.strip() for ending in exchange.endings], options_of(sample.doc or {}) or []
    if len(listed) != len(endings) or listed == endings:
        return endings
    if len(set(endings)) == 1:
        return listed
    are_letters = all(len(ending) <= _LETTER_LENGTH for ending in endings)
    return [f"{letter}: {text}" for letter, text in zip(endings, listed, strict=True)] if are_letters else endings


def _of_options(question: str, sample: Sample, exchange: Exchange) -> Transcript:
    texts, values = _option_texts(sample, exchange), exchange.likelihoods
    if not 1 < len(texts) == len(values) <= MAX_OPTIONS:
        return Transcript(question, "")
    texts = [_shortened(text, ANSWER_CHARACTERS) for text in texts]
    lengths = (max(len(ending) - 1, 1) for ending in exchange.endings)  # without the space that leads each option
    by_length = [value / length for value, length in zip(values, lengths, strict=True)]
    places = (each.index(max(each)) for each in (values, by_length))
    choices = tuple(Choice(texts[at], at in exchange.right) for at in places) if exchange.right else ()
    return Transcript(question, " or ".join(texts[at] for at in exchange.right), None, choices)


def _of_reply(question: str, exchange: Exchange, is_filtered: bool, length: int) -> Transcript:
    answer = _shortened((exchange.target or "").rpartition("#### ")[2], ANSWER_CHARACTERS)  # GSM8K's is a solution
    if exchange.reply is None:
        return Transcript(question, answer)
    extracted = exchange.extracted and _shortened(exchange.extracted, ANSWER_CHARACTERS)
    graded = (extracted, answer) if is_filtered else (None, None)
    return Transcript(question, answer, GradedReply(_shortened(exchange.reply, length), *graded))


class Transcriber:
    """Makes the transcripts of one upload, as long as they fit in MAX_CHARACTERS."""

    def __init__(self) -> None:
        self._characters = 0

    @property
    def has_room(self) -> bool:
        return self._characters < MAX_CHARACTERS

    def _counted(self, transcript: Transcript) -> Transcript:
        texts = (transcript.question, transcript.answer, *(transcript.reply or ()), *dict(transcript.choices))
        self._characters += _OVERHEAD_CHARACTERS + sum(map(len, filter(None, texts)))
        return transcript

    def of_sample(self, sample: Sample, exchange: Exchange, is_filtered: bool, is_tiny: bool) -> Transcript:
        """Transcribe a row of a log. `is_filtered` says that the task picks an answer out of the reply."""
        question = _shortened(question_in(sample, exchange) or next(iter(exchange.prompts), ""), QUESTION_CHARACTERS)
        if exchange.likelihoods:
            return self._counted(_of_options(question, sample, exchange))
        length = TINY_REPLY_CHARACTERS if is_tiny else REPLY_CHARACTERS
        return self._counted(_of_reply(question, exchange, is_filtered, length))

    def of_cells(self, question: str | None, reply: str | None, answer: str | None) -> Transcript | None:
        """Transcribe a row of a table. None stands for a column that it lacks."""
        if not self.has_room:
            return None
        graded = None if reply is None else GradedReply(_shortened(reply, REPLY_CHARACTERS), None, None)
        texts = _shortened(question or "", QUESTION_CHARACTERS), _shortened(answer or "", ANSWER_CHARACTERS)
        return self._counted(Transcript(*texts, graded))
