"""A reply and what the grader took from it, to show to whoever uploaded the log. It is never stored."""

from typing import NamedTuple

from estimator.answers.samples import Exchange

# A longer reply keeps this much of its start and of its end, where the answer is.
START_CHARACTERS, END_CHARACTERS = 1_000, 3_000
MAX_ANSWER_CHARACTERS = 200


class GradedReply(NamedTuple):
    text: str
    extracted: str | None
    """The answer that the grader took from it, if it found one."""
    target: str | None
    """The true answer. None where the grader takes the whole reply, and no answer out of it."""
    flexible: str | None = None
    """What the filter that is not ranked took from it."""


def _encodable(text: str) -> str:
    """Replace lone surrogates, which a broken model can write and no page can hold."""
    return text.encode("utf-8", "replace").decode()


def graded_reply(exchange: Exchange, is_filtered: bool) -> GradedReply | None:
    """Return the exchange's reply, if it has one. `is_filtered` says that the task picks an answer out of it."""
    if (text := exchange.reply) is None:
        return None
    if (left_out := len(text) - START_CHARACTERS - END_CHARACTERS) > 0:
        text = f"{text[:START_CHARACTERS]}\n[… {left_out:,} characters left out …]\n{text[-END_CHARACTERS:]}"
    if not is_filtered:
        return GradedReply(_encodable(text), None, None)
    target = (exchange.target or "").rpartition("#### ")[2]  # GSM8K's target is a whole solution
    extracted = exchange.extracted and _encodable(exchange.extracted[:MAX_ANSWER_CHARACTERS])
    return GradedReply(_encodable(text), extracted, _encodable(target[:MAX_ANSWER_CHARACTERS]))
