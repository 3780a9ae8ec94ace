"""A tag for each of a record's tasks. A store keeps the tags in memory, and they tell on which boards the record is."""

import hashlib

from estimator import Answers
from estimator.answers.question_checksums import QUESTIONS_CHECKSUM


def question_checksum(answers: Answers) -> str | None:
    """Return the checksum of a table's column of questions, or of the further cells that a template showed."""
    return answers.setup.get(QUESTIONS_CHECKSUM)


def shows_questions(answers: Answers) -> bool:
    """Return whether it can be checked that two runs of its task were asked the same."""
    is_known = answers.tiny_count or answers.definition.is_question_file
    return bool(is_known or question_checksum(answers)) or answers.question_marks is not None


def tag_of(answers: Answers) -> str:
    """Return a benchmark's digest. Any other task's is followed by a hash of what the answers show of its questions."""
    if answers.tiny_count:
        return answers.digest
    marks = answers.question_marks
    if marks is None or answers.definition.is_question_file:
        return f"{answers.digest}/{hashlib.sha256(str(question_checksum(answers)).encode()).hexdigest()[:12]}"
    content = f"{answers.seed}:".encode() + marks[: answers.reach].tobytes()
    return f"{answers.digest}/{hashlib.sha256(content).hexdigest()[:12]}"


def is_of_own_task(tag: str) -> bool:
    return "/" in tag
