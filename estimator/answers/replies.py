"""Reduce one generated reply to the few facts that the checks of a run need. They hold no text."""

import re
import unicodedata
import zlib
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from estimator.answers import final_answer, protocol, reasoning
from estimator.answers.samples import Exchange

# The finish reasons by which servers say that a reply ran out of tokens.
LIMIT_REASONS = ("length", "max_tokens", "model_length")
# And those by which they say that the model did not get to answer.
FAILURE_REASONS = (
    "content_filter",
    "safety",
    "recitation",
    "prohibited_content",
    "blocklist",
    "spii",
    "error",
    "abort",
)
MAX_ERROR_LENGTH = 400
_ERROR_START = re.compile(
    r"\W*(?:(?-i:ERROR|FAILED|TIMEOUT)\W*\Z|(?:(?:api|http|request|server)\W?)?error\W{0,2}(?::|code|\d{3}\b))",
    re.IGNORECASE,
)
# For text in lower case, since a search that ignores case is several times slower.
_ERROR_PHRASE = re.compile(
    r"internal server error|bad gateway|gateway time-?out|service (?:temporarily )?unavailable|too many requests|"
    r"rate.?limit ?(?:ed|exceeded|reached|error)|request (?:failed|timed out)|connection ?(?:error|refused|reset)|"
    r"is (?:currently )?overloaded|maximum context length|error (?:has )?occurred|try again later"
)
_DECLINES = re.compile(
    r"(?:n['’]t|not|unable to) (?:know|sure|help|assist|answer|comply|provide|fulfil)", re.IGNORECASE
)
_ENDS_WELL = re.compile(r"""(?:[.!?…。！？।؟][)*_"'”’]*|[\]})>"”]|```|\*\*|\$\$)\s*\Z""")  # noqa: RUF001
_LETTERED_TARGET = re.compile(r"\s*\(?([A-J])[).:]\s")
_WORD = re.compile(r"[^\W\d_]{4,}|\d{2,}")
# Near enough to a tokenizer's count to compare one run's replies with each other.
_TOKEN = re.compile(r"[A-Za-z]{1,9}|\n+|\S")
# Only this many characters of a long reply are read, at its start or at its end.
READ_LENGTH = 2000
# A reply ends in its answer if that is marked within this many characters of the end.
_ENDING_LENGTH = 60
_SHORT_TARGET_LENGTH = 60

_REPEATED_CHARACTERS = re.compile(r"(.{1,3}?)\1{15,}", re.DOTALL)
_REPEATED_WORD = re.compile(r"(.{1,16}?)\1{7,}", re.DOTALL)
# A reply goes round in circles if its last characters, digits aside, have come this often.
_LOOP_LENGTH, _MIN_LOOPS = 50, 3
# No language goes on for so many words with hardly one repeated, or mixes so many scripts.
_SALAD_WORDS, _SALAD_DISTINCT_SHARE, _SALAD_SCRIPTS = 60, 0.97, 5


class Reply(NamedTuple):
    has_reply: bool
    mark: int
    """A checksum of its text."""
    tokens: int
    is_empty: bool
    is_error: bool
    """Whether it starts like a server's error message, or the server says that it withheld the reply."""
    mentions_error: bool
    """Whether it is short, and has a phrase of such messages."""
    could_be_error: bool
    """Whether it is a chat endpoint's short message that neither answers nor declines."""
    is_noise: bool
    """Whether it is no language: a character over and over, or random tokens."""
    repeats_a_word: bool
    is_looping: bool
    is_off_topic: bool
    is_finished: bool
    """Whether it ends as a text or an answer does, and not in the middle of a sentence."""
    has_finish_reason: bool
    hit_limit: bool
    """Whether the server says that the token limit ended it."""
    has_low_limit: bool
    """Whether a base model was asked for just the start of its continuation."""
    has_reasoning: bool
    closes_reasoning: bool
    opens_reasoning: bool
    """Whether it opens its reasoning, and does not close it."""
    prompt_opens_reasoning: bool
    """Whether the prompt opens the reasoning, and the reply has no marker."""
    is_graded_whole: bool
    """Whether no filter picks an answer out of it."""
    states_true_answer: bool
    is_other_letter_graded: bool
    """Whether the filter took another letter than the final one."""
    target_mark: int
    """A checksum of the target, or of the option's letter that starts it."""
    has_target: bool
    """Whether the target stands in it."""


class Words(NamedTuple):
    reply: frozenset[str]
    question: frozenset[str]


def _ends_in_run(pattern: re.Pattern[str], text: str) -> bool:
    return bool(pattern.match(text.rstrip()[::-1][:READ_LENGTH]))


def _is_noise(text: str) -> bool:
    start = text[:READ_LENGTH]
    if 2 * sum(len(run[0]) for run in _REPEATED_CHARACTERS.finditer(start) if run[0].strip()) > len(start.strip()):
        return True
    words = start.lower().split()
    letters = () if start.isascii() else filter(str.isalpha, set(start))
    scripts = {unicodedata.name(letter, "").partition(" ")[0] for letter in letters}
    is_salad = len(words) >= _SALAD_WORDS and len(set(words)) >= _SALAD_DISTINCT_SHARE * len(words)
    return is_salad or len(scripts) >= _SALAD_SCRIPTS or 4 * start.count("\ufffd") > len(start)


def _is_looping(text: str) -> bool:
    end = re.sub(r"\d+", "0", text[-2 * READ_LENGTH :])
    return end.count(end[-_LOOP_LENGTH:]) >= _MIN_LOOPS


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text[:READ_LENGTH].lower()))


_question_words = lru_cache(300)(_words)  # the runs of a series are asked the same


def _mentions_error(text: str, is_own_question: bool) -> bool:
    """A user's own questions may well be about errors, so there such phrases must be half of the reply."""
    phrases = _ERROR_PHRASE.findall(text.lower())
    return bool(phrases) and not (is_own_question and 2 * sum(map(len, phrases)) < len(text.strip()))


def inputs(exchange: Exchange) -> Hashable:
    """Return all of an exchange that `describe` reads. What the filter took counts only if the truth is a letter."""
    is_letter = isinstance(final_answer.true_answer(exchange.target or ""), str)
    request = exchange.prompts[:1], exchange.is_chat, exchange.target, protocol.token_limit(exchange.generation)
    return request, exchange.reply, exchange.finish_reason, exchange.own_score, is_letter and exchange.extracted


def describe(exchange: Exchange, question: str, is_filtered: bool) -> tuple[Reply, Words]:
    """Return the facts about a reply, and its words. `is_filtered` says that the task picks an answer out of it."""
    text, target = exchange.reply or "", exchange.target or ""
    conclusion = reasoning.after_reasoning(text)
    answer_text = (text if conclusion is None else conclusion).strip()
    truth = final_answer.true_answer(target) if is_filtered else None
    is_letter = isinstance(truth, str)
    marked = None if truth is None else final_answer.marked_answer(answer_text, not is_letter)
    stated = (marked, None if is_letter else final_answer.last_number(answer_text))
    ends_in_answer = (
        marked is not None and final_answer.marked_answer(answer_text, not is_letter, _ENDING_LENGTH) is not None
    )
    is_in_target = text.strip(" .\n").lower() in target.lower()
    is_message = exchange.is_chat and len(text) <= MAX_ERROR_LENGTH and bool(re.search(r"[^\W\d]{5}", text))
    is_attempt = marked is not None or (is_letter and re.search(r"\b[B-HJ]\b", text)) or is_in_target
    words, limit = (
        Words(_words(answer_text or text), _question_words(question[:READ_LENGTH])),
        protocol.token_limit(exchange.generation),
    )
    is_closed, finish_reason = conclusion is not None, (exchange.finish_reason or "").lower()
    is_open = not is_closed and reasoning.is_opened_in(text)
    is_left_open = not (is_closed or is_open) and any(map(reasoning.is_opened_by, exchange.prompts[:1]))
    label = (lettered[1] if (lettered := _LETTERED_TARGET.match(target)) else target.strip(" \n().")).lower()
    # A date, a number or a hash ends without a full stop, and so does a wrong one of the same length.
    is_like_target = len(label) <= _SHORT_TARGET_LENGTH and 0.75 * len(label) <= len(answer_text) <= 1.25 * len(label)
    is_stuck = not is_like_target and _ends_in_run(_REPEATED_WORD, text)
    may_be_error = len(text) <= MAX_ERROR_LENGTH and not is_in_target and not exchange.own_score
    reply = Reply(
        has_reply=True,
        mark=zlib.crc32(text.encode("utf-8", "replace")),
        tokens=round(len(_TOKEN.findall(text[:READ_LENGTH])) * max(len(text) / READ_LENGTH, 1)),
        is_empty=not text.strip(),
        is_error=finish_reason in FAILURE_REASONS or (may_be_error and bool(_ERROR_START.match(text))),
        mentions_error=may_be_error and _mentions_error(text, exchange.own_score is not None),
        could_be_error=is_message and not (is_attempt or exchange.own_score) and not _DECLINES.search(text),
        is_noise=not is_like_target and (_is_noise(text) or _ends_in_run(_REPEATED_CHARACTERS, text)),
        repeats_a_word=is_stuck,
        is_looping=is_stuck or _is_looping(text),
        is_off_topic=bool(words.question) and len(words.reply & words.question) < 2,
        is_finished=ends_in_answer or is_like_target or bool(_ENDS_WELL.search(answer_text[-20:])),
        has_finish_reason=bool(finish_reason),
        hit_limit=finish_reason in LIMIT_REASONS,
        has_low_limit=not exchange.is_chat and limit is not None and limit < protocol.DEFAULT_TOKEN_LIMIT,
        has_reasoning=is_closed or is_open or is_left_open,
        closes_reasoning=is_closed,
        opens_reasoning=is_open,
        prompt_opens_reasoning=is_left_open,
        is_graded_whole=not is_filtered,
        states_true_answer=truth is not None and truth in stated,
        is_other_letter_graded=is_letter and exchange.extracted not in (None, marked),
        target_mark=zlib.crc32(label.encode("utf-8", "replace")),
        has_target=bool(label) and label in text[-READ_LENGTH:].lower(),
    )
    return reply, words
