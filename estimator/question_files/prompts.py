"""Fill a template with a question's cells. It is one substitution, so nothing in a cell is ever evaluated."""

import re
from string import ascii_uppercase

from estimator.errors import InputError
from estimator.notices import excerpt, first_few
from estimator.question_files.reading import Question, QuestionFile

QUESTION, OPTIONS = "question", "options"
# An escaped brace, or a name in one pair of braces or in two. Other braces, as in JSON, are text.
_FIELD = re.compile(r"\\\{|\{\{\s*([^{}\n]+?)\s*\}\}|\{([^{}\n]+)\}")
_LOOKS_LIKE_NAME = re.compile(r"[^\W\d][\w .-]*")


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.strip()).casefold()


def _lettered(question: Question) -> str:
    return "\n".join(f"{letter}. {text}" for letter, text in zip(ascii_uppercase, question.options, strict=False))


class Template:
    """What --prompt says, or else the question by itself."""

    def __init__(self, text: str | None, file: QuestionFile) -> None:
        text = f"{{{QUESTION}}}" if text is None else text
        self._text = text if "\n" in text else text.replace("\\n", "\n")  # as a shell leaves it
        self._file = file
        known, used = self._fields(file.questions[0]), set[str]()
        for name in filter(None, (double or single for double, single in _FIELD.findall(self._text))):
            if _key(name) in known:
                used.add(_key(name))
            elif _key(name) in ("answer", _key(file.answer_heading or "answer")):
                raise InputError(
                    f"--prompt has {{{name}}}, which would tell the model the answer. Take it out or, to keep the "
                    f"braces as text, write \\{{{name}}}."
                )
            elif _LOOKS_LIKE_NAME.fullmatch(name.strip()):
                raise InputError(
                    f"--prompt has {excerpt(name)} in braces, but {file.path} has no such column (it has "
                    f"{first_few(list(map(excerpt, known)), 8)}). Correct it, or write \\{{ for a brace as text."
                )
        if not used:
            raise InputError(
                f"--prompt names no column of {file.path}, so every question would be asked alike. Put "
                f"{{{next(iter(known), QUESTION)}}} in it, or give a text for all as --system_instruction."
            )
        self._shows_options = not used.isdisjoint([OPTIONS, *map(_key, file.option_headings)])
        self.used_columns = sorted((name for name in file.other_headings if _key(name) in used), key=_key)
        """Of the columns that only a template can use."""

    def _fields(self, question: Question) -> dict[str, str]:
        file, own = self._file, dict[str, str]()
        if file.question_heading:
            own |= dict.fromkeys((QUESTION, _key(file.question_heading)), question.text)
        if file.option_headings:
            own[OPTIONS] = _lettered(question)
        if len(file.option_headings) == 1:
            own[_key(file.option_headings[0])] = own[OPTIONS]
        return own | {_key(name): cell for name, cell in question.cells.items() if _key(name) not in own}

    def filled(self, question: Question, wants_letter: bool) -> str:
        """Return a question's prompt. Options that the template leaves out follow it."""
        fields = self._fields(question)
        text = _FIELD.sub(
            lambda match: "{" if match[0] == "\\{" else fields.get(_key(match[1] or match[2]), match[0]), self._text
        )
        if self._shows_options or not (self._file.option_headings and question.options):
            return text
        return f"{text}\n\n{_lettered(question)}" + "\n\nAnswer with the letter of the right option." * wants_letter
