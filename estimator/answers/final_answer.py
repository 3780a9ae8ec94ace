"""Read a reply's final answer as a person would, to see whether the harness's filter missed it."""

import re
from decimal import Decimal
from functools import lru_cache

Answer = Decimal | str
"""A number, or an option's letter."""

_NUMBER = r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,30})(?:\.\d{1,30})?"
# "A" and "I" before a word in lower case are English.
_LETTER = r"(?<![\w'’])(?![AI] [a-z]|I['’])[A-J](?!\w)"
_ANNOUNCED = r"(?i:\b(?:answer|(?:correct|best|right) (?:option|choice))[*_\"']* ?(?:is|would be|[-–] |:|=|\n))"
# Other ways to write a thousands separator, a minus sign or bold type, and what a number may be wrapped in.
# Each alternative starts with a fixed character, for which `re` searches much faster.
_RESPELLED = {
    re.compile(r"\{,\}|,\\!|\\,| (?<=\d )(?=\d{3}\b)|\u202f(?<=\d\u202f)(?=\d{3}\b)"): ",",
    re.compile("−"): "-",
    re.compile("__"): "**",
    re.compile(r"\\(?:text|math)\w*|\\\$|\$"): "",
}
# The final answer is looked for in this many characters at the reply's end, and one that is only bold in fewer.
_END, _BOLD_END = 1000, 300

_MARKED_NUMBER = re.compile(
    # After the mark, a sum is read up to its last equals sign.
    rf"(?:\\boxed|^#### (?!\d+\. \S|[^\W\d])|<answer>|{_ANNOUNCED})[^\w-]{{0,12}}"
    rf"(?:(?:(?!\. )[^\n(]){{0,80}}=)?[^\d\n]{{0,80}}?({_NUMBER})",
    re.MULTILINE,
)
_BOLD_NUMBER = re.compile(rf"\*\*(?!Step|\d+\. )[^\d\n*]{{0,40}}?({_NUMBER})[^\d\n*]{{0,40}}\*\*")
_MARKED_LETTER = re.compile(
    rf"(?:\\boxed|<answer>|{_ANNOUNCED}|\A)\W{{0,12}}(?:(?i:option|choice)\W{{1,4}})?({_LETTER})"
)
_BOLD_LETTER = re.compile(rf"\*\*(?:Option )?\(?({_LETTER})(?:[.):][^\n*]{{0,200}})?\*\*")


@lru_cache(2)  # one reply is read several times in a row
def _plain(text: str) -> str:
    for pattern, replacement in _RESPELLED.items():
        text = pattern.sub(replacement, text)
    return text


def _as_number(text: str) -> Decimal:
    return Decimal(text.replace(",", ""))


def true_answer(target: str) -> Answer | None:
    """Return the answer that a task's target stands for, if that is a number or a letter."""
    text = target.rpartition("####")[2].strip(" \n()")
    if re.fullmatch(_NUMBER, text):
        return _as_number(text)
    return text if re.fullmatch("[A-J]", text) else None


def marked_answer(reply: str, is_number: bool, reach: int = _END) -> Answer | None:
    """Return the last answer that the final `reach` characters mark as one: in words, in a box or else in bold."""
    end = _plain(reply[-2 * _END :])
    marked, bold = (_MARKED_NUMBER, _BOLD_NUMBER) if is_number else (_MARKED_LETTER, _BOLD_LETTER)
    if not (answers := marked.findall(end, len(end) - reach) or bold.findall(end, len(end) - min(reach, _BOLD_END))):
        return None
    return _as_number(answers[-1]) if is_number else answers[-1]


def last_number(reply: str) -> Decimal | None:
    numbers = re.findall(_NUMBER, _plain(reply[-_BOLD_END:]))
    return _as_number(numbers[-1]) if numbers else None
