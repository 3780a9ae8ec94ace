"""Tell which option or label an answer's cell names, and which one a reply chooses."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from string import ascii_uppercase
from typing import NamedTuple

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.question_files.phrases import ANNOUNCED, NEGATION, bare, pattern_of, plain
from estimator.question_files.reading import MAX_OPTIONS, Question

_YES, _NO = ("yes", "true", "y", "t"), ("no", "false", "n", "f")
# Before a noun, as in "no idea", it is no answer.
_NO_AS_ANSWER = re.compile(r"\bno\b(?![ -](?!(?:i|you|he|she|it|we|they|the|this|that|there|or|because)\b)\w)", re.I)
_OPTION = r"(?:(?:option|choice)\W{1,3})?"
# What stands before or after a mention.
_DENIED_BEFORE = re.compile(rf"(?:{NEGATION}|\bthan|\bover)(?: be| an?)? \W{{0,2}}{_OPTION}\Z", re.I)
_DENIED_AFTER = re.compile(r"\)?(?: is| would be|[:,.] ?| -) ?(?:wrong|incorrect|not (?:right|correct|the))\b", re.I)
_AFFIRMED_AFTER = re.compile(r"\)? is (?:the )?(?:right|correct|answer)\b", re.I)
_OPENING = re.compile(rf"\W*{_OPTION}", re.I)
_ALTERNATIVE = re.compile(rf"\)?(?: ?[,/]|,? or|,? and) ?\(?{_OPTION}", re.I)
# A reply that loops has thousands.
MAX_MENTIONS = 50


class _Mention(NamedTuple):
    start: int
    end: int
    choice: str
    is_letter: bool = False


def _letter_in(answer: str, question: Question) -> str | None:
    """Return the letter that an answer names, as "b", "(B)" or "B. Paris" do."""
    match = re.fullmatch(r"(?:option |choice )?\(?([a-z])(?:\)|[).:] (.+))?", bare(answer))
    at = ord(match[1]) - ord("a") if match else MAX_OPTIONS
    is_option = at < (len(question.options) or MAX_OPTIONS)
    is_its_text = match and is_option and (not match[2] or [match[2]] == [*map(bare, question.options[at : at + 1])])
    return ascii_uppercase[at] if is_its_text else None


def _letter_by_text(answer: str, question: Question) -> str | None:
    texts = list(map(bare, question.options))
    return ascii_uppercase[texts.index(bare(answer))] if bare(answer) in texts else None


def _letter_by_number(first: int) -> Callable[[str, Question], str | None]:
    def letter(answer: str, question: Question) -> str | None:
        numbers = [str(first + at) for at in range(len(question.options))]
        return ascii_uppercase[numbers.index(bare(answer))] if bare(answer) in numbers else None

    return letter


def _label(answer: str) -> str:
    return "yes" if (label := bare(answer)) in _YES else "no" if label in _NO else label


def _label_keys(questions: Sequence[Question]) -> list[Question]:
    """Without options, the file's different answers are the labels that a reply must choose among."""
    labels = tuple(sorted({_label(answer) for question in questions for answer in question.answers}))
    if not 1 < len(labels) <= max(len(questions) / 2, 2):
        raise InputError(
            f"{questions[0].place}: the question has no options, and the file's answers are neither letters nor a few "
            "labels. Add a column `options`, or choose another --grader."
        )
    return [each._replace(answers=tuple(map(_label, each.answers)), labels=labels) for each in questions]


def choice_keys(questions: Sequence[Question]) -> list[Question]:
    """Read the answers in the one way that fits the whole file: as letters, as options' texts, or as their numbers."""
    ways = (_letter_in, _letter_by_text, _letter_by_number(0), _letter_by_number(1))
    readings = [[tuple(way(answer, each) for answer in each.answers) for each in questions] for way in ways]
    fitting = [reading for reading in readings if all(map(all, reading))]
    is_yes_or_no = {_label(answer) for each in questions for answer in each.answers} == {"yes", "no"}
    if (is_yes_or_no or not fitting) and not any(question.options for question in questions):
        return _label_keys(questions)
    if fitting[1:] and fitting[0] is readings[2] and fitting[0] != fitting[1]:
        raise InputError(
            f"{questions[0].place}: the answers could count the options from 0 or from 1. Give them as letters."
        )
    mixed = [tuple(a or b for a, b in zip(*pair, strict=True)) for pair in zip(*readings[:2], strict=True)]
    keys = fitting[0] if fitting else max([mixed, *readings], key=lambda reading: sum(map(all, reading)))
    for question, letters in zip(questions, keys, strict=True):
        if not all(letters):
            raise InputError(
                f"{question.place}: the answer {excerpt(question.answers[letters.index(None)])} is none of its "
                f"{len(question.options)} options. Give the option's letter or its text."
            )
    return [each._replace(answers=tuple(map(str, letters))) for each, letters in zip(questions, keys, strict=True)]


def _letters(question: Question) -> str:
    return "" if question.labels else ascii_uppercase[: len(question.options) or MAX_OPTIONS]


def _spellings(question: Question) -> Iterator[tuple[str, re.Pattern[str]]]:
    """Yield each choice with a way to say it in words."""
    yield from zip(ascii_uppercase, map(pattern_of, map(bare, question.options)), strict=False)
    for label in question.labels:
        yield label, _NO_AS_ANSWER if label == "no" else pattern_of(label)
        if label in ("yes", "no"):
            yield label, pattern_of("true" if label == "yes" else "false")


def _mentions(text: str, question: Question) -> list[_Mention]:
    """Return in their order the choices that a text names. One inside another, as C in "vitamin C", does not count."""
    found = [
        _Mention(*match.span(), choice)
        for choice, pattern in _spellings(question)
        for match in islice(pattern.finditer(text), MAX_MENTIONS)
    ]
    if letters := _letters(question):
        # "A" and "I" before a word are English, unless a verb shows otherwise.
        english = r"[AI] (?!is\b|or\b|and\b|because\b)\w|I'"
        capital = rf"(?<![\w'.°-])(?!{english})[{letters}](?![\w+#]|[.-]\w)"
        small = rf"(?:\A|(?<=\A\())[{letters.lower()}](?=\)|\.\s)"
        matches = islice(re.finditer(f"{capital}|{small}", text), MAX_MENTIONS)
        by_letter = {match.span(): _Mention(*match.span(), match[0].upper(), True) for match in matches}
        found = [*by_letter.values(), *(each for each in found if each[:2] not in by_letter)]
    return sorted(
        each
        for each in found
        if not any(other.start <= each.start and each.end <= other.end and other[:2] != each[:2] for other in found)
    )


def _opens_with(text: str, first: _Mention, other: _Mention | None) -> bool:
    """Return whether a text starts with its answer, and not with several or with the list of options."""
    if not _OPENING.fullmatch(text, 0, first.start) or (other and _ALTERNATIVE.fullmatch(text, first.end, other.start)):
        return False
    if not first.is_letter:
        return bool(re.match(r" *(?:[^\w ']|\Z|because\b)", text[first.end :]))
    is_next_line = other and re.fullmatch(r".*\n\W*", text[first.end : other.start])
    return not (other and is_next_line and (first.choice, other.choice) == ("A", "B"))


def _chosen_in(text: str, question: Question) -> str | None:
    alone = re.fullmatch(r"\W*([a-zA-Z])\W*", text)
    if alone and (choice := _label(alone[1]) if question.labels else alone[1].upper()) in (
        question.labels or _letters(question)
    ):
        return choice
    every = _mentions(text, question)
    denied = {
        each.choice
        for each in every
        if _DENIED_BEFORE.search(text[max(each.start - 40, 0) : each.start]) or _DENIED_AFTER.match(text, each.end)
    }
    if not (mentions := [each for each in every if each.choice not in denied]):
        return None
    affirmed = {each.choice for each in mentions if _AFFIRMED_AFTER.match(text, each.end)}
    first, other = mentions[0], next((each for each in mentions if each.choice != mentions[0].choice), None)
    if not affirmed and _opens_with(text, first, other):
        return first.choice
    chosen = affirmed or {each.choice for each in mentions if each.is_letter} or {each.choice for each in mentions}
    return chosen.pop() if len(chosen) == 1 else None


def chosen_by(reply: str, question: Question) -> str | None:
    """Return the letter or the label that a reply announces last, or else starts with, or else alone stands for."""
    text = plain(re.sub(r"\\text\w*", "", reply))
    ends = [match.end() for match in re.finditer(rf"{ANNOUNCED}|\\boxed|<answer>", text, re.IGNORECASE)]
    parts = [text[end:].lstrip(": \n*_").partition("\n")[0] for end in ends[-1:]]
    parts += re.split(r"(?<=[.!])\s|\n", text, maxsplit=1)[:1] * bool(question.labels)
    return next(filter(None, (_chosen_in(part, question) for part in (*parts, text))), None)
