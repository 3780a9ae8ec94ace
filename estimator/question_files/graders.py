"""The graders of a question file. Each checks the file's answers before anything is asked, and then grades replies."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import ROUND_HALF_UP, Decimal
from string import ascii_uppercase
from typing import NamedTuple

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.question_files.numbers import final_number, number_in_cell, uses_decimal_commas
from estimator.question_files.reading import MAX_OPTIONS, Question

_TYPOGRAPHY = str.maketrans("‘’“”„–—−", '\'\'"""---')  # noqa: RUF001
_ANNOUNCED = (
    r"(?:(?:final |correct |right )?answer|(?:correct|best|right) (?:option|choice|one))\W{0,3}(?:is|would be|:|=|-)"
)
_WRAPPING = " \"'*_`"
# A letter or a digit of a script that has spaces between its words.
_WORD = r"[^\W_\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff]"
# An answer with at least so many decimals may have been rounded.
MIN_ROUNDED_DECIMALS = 2
NUMBER_TOLERANCE = Decimal("1e-9")


class Grade(NamedTuple):
    is_right: bool
    taken: str | None = None
    """What the grader took for the reply's answer, if it takes one out."""


class Grader(NamedTuple):
    grade: Callable[[str, Question], Grade]
    keyed: Callable[[Sequence[Question]], list[Question]] = list
    """Returns the questions with their answers in the form that `grade` wants, or refuses one."""


def _bare(text: str) -> str:
    """Return a text without what people do not count: case, spacing, bold type, quotes and a full stop around it."""
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())
    text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\d)\.0+(?!\.?\d)|\*\*|`", "", text)
    return text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".!。") or text


def _places(phrase: str, text: str) -> list[tuple[int, int]]:
    """Return where a phrase stands as whole words. A number does not stand in a longer one, nor in a negative one."""
    before, after = (
        f"(?{side}!{_WORD})" * bool(re.match(_WORD, edge)) for side, edge in (("<", phrase[0]), ("", phrase[-1]))
    )
    before += r"(?<!\d[.,])(?<!(?<!\w)[-.])" * phrase[0].isdigit() + r"(?<!\w)" * (phrase[0] == "-")
    after += r"(?![.,]\d)" if phrase[-1].isdigit() else r"(?!\+\+|#|'t\b)" * phrase[-1].isalpha()
    return [match.span() for match in re.finditer(before + re.escape(phrase) + after, text)]


def _exact(reply: str, question: Question) -> Grade:
    whole = _bare(reply)
    forms = {whole, _bare(re.sub(rf"\A(?:the )?{_ANNOUNCED}(?<!-):?", "", whole))}
    return Grade(not forms.isdisjoint(map(_bare, question.answers)))


def _contains(reply: str, question: Question) -> Grade:
    return Grade(any(_places(_bare(answer), _bare(reply)) for answer in question.answers))


def _number_keys(questions: Sequence[Question]) -> list[Question]:
    has_commas = uses_decimal_commas([answer for question in questions for answer in question.answers])

    def key(question: Question, answer: str) -> str:
        if (number := number_in_cell(answer, has_commas)) is None:
            raise InputError(
                f"{question.place}: the answer {excerpt(answer)} is not one number. Correct it, or choose another "
                "--grader."
            )
        return f"{number.normalize():f}"

    return [each._replace(answers=tuple(key(each, answer) for answer in each.answers)) for each in questions]


def _is_same_number(given: Decimal, answer: Decimal) -> bool:
    decimals = -int(answer.as_tuple().exponent)
    if decimals >= MIN_ROUNDED_DECIMALS and given.scaleb(decimals).to_integral(ROUND_HALF_UP) == answer.scaleb(
        decimals
    ):
        return True
    return given == answer or (decimals > 0 and abs(given - answer) <= NUMBER_TOLERANCE * abs(answer))


def _number(reply: str, question: Question) -> Grade:
    if (given := final_number(reply)) is None:
        return Grade(False)
    return Grade(any(_is_same_number(given, Decimal(answer)) for answer in question.answers), f"{given:f}"[:40])


def _letter_in(answer: str, question: Question) -> str | None:
    """Return the letter that an answer names, as "b", "(B)" or "B. Paris" do."""
    match = re.fullmatch(r"(?:option |choice )?\(?([a-z])(?:\)|[).:] (.+))?", _bare(answer))
    at = ord(match[1]) - ord("a") if match else MAX_OPTIONS
    is_option = at < (len(question.options) or MAX_OPTIONS)
    is_its_text = match and is_option and (not match[2] or [match[2]] == [*map(_bare, question.options[at : at + 1])])
    return ascii_uppercase[at] if is_its_text else None


def _letter_by_text(answer: str, question: Question) -> str | None:
    texts = list(map(_bare, question.options))
    return ascii_uppercase[texts.index(_bare(answer))] if _bare(answer) in texts else None


def _letter_by_number(first: int) -> Callable[[str, Question], str | None]:
    def letter(answer: str, question: Question) -> str | None:
        numbers = [str(first + at) for at in range(len(question.options))]
        return ascii_uppercase[numbers.index(_bare(answer))] if _bare(answer) in numbers else None

    return letter


def _label_keys(questions: Sequence[Question]) -> list[Question]:
    """Without options, the file's different answers are the labels that a reply must choose among."""
    labels = tuple(sorted({_bare(answer) for question in questions for answer in question.answers}))
    if not 1 < len(labels) <= max(len(questions) / 2, 2):
        raise InputError(
            f"{questions[0].place}: the question has no options, and the file's answers are neither letters nor a few "
            "labels. Add a column `options`, or choose another --grader."
        )
    return [each._replace(answers=tuple(map(_bare, each.answers)), labels=labels) for each in questions]


def _choice_keys(questions: Sequence[Question]) -> list[Question]:
    """Read the answers in the one way that fits the whole file: as letters, as options' texts, or as their numbers."""
    ways = (_letter_in, _letter_by_text, _letter_by_number(0), _letter_by_number(1))
    readings = [[tuple(way(answer, each) for answer in each.answers) for each in questions] for way in ways]
    fitting = [reading for reading in readings if all(map(all, reading))]
    if not fitting and not any(question.options for question in questions):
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


def _only_named(phrases: Sequence[str], text: str) -> int | None:
    """Return which one of the phrases a text has. One that stands inside another, as "urgent" may, does not count."""
    found = [(at, *span) for at, phrase in enumerate(phrases) for span in _places(phrase, text)]
    named = {
        at
        for at, start, end in found
        if not any(left <= start and end <= right and right - left > end - start for _, left, right in found)
    }
    return named.pop() if len(named) == 1 else None


def _conclusion(reply: str) -> str | None:
    """Return the rest of the line on which a reply last announces its answer."""
    ends = [match.end() for match in re.finditer(rf"{_ANNOUNCED}|\\boxed|<answer>", reply, re.IGNORECASE)]
    return re.sub(r"\\text\w*", "", reply[ends[-1] :]).lstrip(": \n*_").partition("\n")[0] if ends else None


def _chosen_letter(text: str, options: Sequence[str]) -> str | None:
    letters, texts = ascii_uppercase[: len(options) or MAX_OPTIONS], list(map(_bare, options))
    if re.fullmatch(r"\W*[a-zA-Z]\W*", text) and (alone := re.sub(r"\W", "", text).upper()) in letters:
        return alone
    if _bare(text) in texts:
        return letters[texts.index(_bare(text))]
    # "A" and "I" before a word are English, unless a verb shows otherwise.
    letter = rf"(?<![\w'’.-])(?![AI] (?!is\b|or\b|and\b|because\b)\w|I['’])([{letters}])(?![\w+#]|[.-]\w)"
    listed = set(re.findall(rf"^\W{{0,3}}([{letters}])[.):]", text, re.MULTILINE))
    opening = re.match(
        rf"\W*(?:(?i:option|choice)\W+)?(?:{letter}|([{letters.lower()}])(?=\)|\.\s))(?!\W*(?:or|and|,|/)\W*{letter})",
        text,
    )
    if opening and len(listed) < 2:
        return (opening[1] or opening[2]).upper()
    named = _only_named(texts, _bare(text))
    chosen = set(re.findall(letter, text)) or ({letters[named]} if named is not None else set())
    return chosen.pop() if len(chosen) == 1 else None


def _chosen_label(text: str, labels: Sequence[str]) -> str | None:
    named = _only_named(labels, _bare(text))
    return None if named is None else labels[named]


def _choice(reply: str, question: Question) -> Grade:
    first_sentence = re.split(r"(?<=[.!])\s|\n", reply.strip(), maxsplit=1)[0]
    parts = filter(None, (_conclusion(reply), *[first_sentence] * bool(question.labels), reply))
    chosen = (
        _chosen_label(part, question.labels) if question.labels else _chosen_letter(part, question.options)
        for part in parts
    )
    taken = next(filter(None, chosen), None)
    return Grade(taken in question.answers, taken)


def _pattern(answer: str) -> re.Pattern[str]:
    return re.compile(answer, re.IGNORECASE | re.DOTALL)


def _regex_keys(questions: Sequence[Question]) -> list[Question]:
    for question, answer in ((each, answer) for each in questions for answer in each.answers):
        try:
            fault = "every reply would match it" if all(map(_pattern(answer).search, ("", "\0"))) else None
        except (re.error, RecursionError, OverflowError) as error:
            fault = str(error)
        if fault:
            raise InputError(
                f"{question.place}: the answer {excerpt(answer)} is no usable regular expression ({fault}). Correct "
                "it, or use --grader contains."
            )
    return list(questions)


def _regex(reply: str, question: Question) -> Grade:
    match = next(filter(None, (_pattern(answer).search(reply.strip()) for answer in question.answers)), None)
    return Grade(bool(match), match and match[0])


GRADERS = {
    "exact": Grader(_exact),
    "contains": Grader(_contains),
    "number": Grader(_number, _number_keys),
    "choice": Grader(_choice, _choice_keys),
    "regex": Grader(_regex, _regex_keys),
}
