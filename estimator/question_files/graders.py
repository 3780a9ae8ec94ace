"""The graders of a question file. Each checks the file's answers before anything is asked, and then grades replies."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.question_files.choices import choice_keys, chosen_by
from estimator.question_files.numbers import amount_in_cell, final_amount, uses_decimal_commas
from estimator.question_files.phrases import ANNOUNCED, bare, pattern_of, plain, states
from estimator.question_files.reading import Question


class Grade(NamedTuple):
    is_right: bool
    taken: str | None = None
    """What the grader took for the reply's answer, if it takes one out."""


class Grader(NamedTuple):
    grade: Callable[[str, Question], Grade]
    keyed: Callable[[Sequence[Question]], list[Question]] = list
    """Returns the questions with their answers in the form that `grade` wants, or refuses one."""


def _exact(reply: str, question: Question) -> Grade:
    whole = bare(reply)
    forms = (whole, bare(re.sub(rf"\A(?:the )?{ANNOUNCED}(?<!-):?", "", whole)))
    wrapped = (rf"[\"'_`]*(?:{pattern_of(bare(answer)).pattern})[\"'_`.!]*" for answer in question.answers)
    return Grade(any(re.fullmatch(pattern, form) for pattern in wrapped for form in forms))


def _contains(reply: str, question: Question) -> Grade:
    text = plain(reply).casefold()
    return Grade(any(states(text, bare(answer)) for answer in question.answers))


def _number_keys(questions: Sequence[Question]) -> list[Question]:
    has_commas = uses_decimal_commas([answer for question in questions for answer in question.answers])

    def key(question: Question, answer: str) -> str:
        if (amount := amount_in_cell(answer, has_commas)) is None:
            raise InputError(
                f"{question.place}: the answer {excerpt(answer)} is not one number. Write it in digits, or choose "
                "another --grader."
            )
        return str(amount)

    return [each._replace(answers=tuple(key(each, answer) for answer in each.answers)) for each in questions]


def _number(reply: str, question: Question) -> Grade:
    if (given := final_amount(reply)) is None:
        return Grade(False)
    return Grade(any(map(given.is_answer, filter(None, map(amount_in_cell, question.answers)))), str(given)[:40])


def _choice(reply: str, question: Question) -> Grade:
    taken = chosen_by(reply, question)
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
    "choice": Grader(_choice, choice_keys),
    "regex": Grader(_regex, _regex_keys),
}
