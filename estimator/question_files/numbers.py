"""Read the number in an answer's cell, and the one that a reply ends on."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from estimator.answers.final_answer import last_number, marked_answer

_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d+|\d{1,3}(?:\.\d{3})+),(\d{1,2}|\d{4,}|(?<=\b0,)\d{3})(?!,?\d)")
_FRACTION = re.compile(r"(?<![\d/.])(?:(\d{1,9}) )?(\d{1,9}) ?/ ?([1-9]\d{0,8})(?![\d/]|\.\d)")
_POWER = re.compile(r"(\d{1,30}(?:\.\d{1,30})?)(?:[eE]| ?(?:[x×*]|\\times) ?10\^\{?)([+-]?\d{1,2})\b\}?")
_CELL = re.compile(
    r"(-?)\+?(?:[$¢-¥₠-₿]|[A-Z]{3} )? ?(-?(?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d{1,30})?)\.? ?[^\d]{0,20}"
)
_MULTIPLIER = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) (thousand|million|billion|trillion)\b", re.IGNORECASE)


def _in_digits(text: str) -> str:
    """Write each number as digits with a decimal point."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text.replace("²", "").replace("³", ""))
    text = unicodedata.normalize("NFKC", text).replace("⁄", "/").replace("−", "-")  # noqa: RUF001
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", re.sub(r"(?<![\w.)])\.(?=\d)", "0.", text))
    text = re.sub(r"(?<![\w%])–(?=[$€£¥]?\d)", "-", text)
    text = re.sub(r"(?<!\w)-([$€£¥])", r"\1-", re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", ",", text))
    text = _DECIMAL_COMMA.sub(lambda match: f"{match[1].replace('.', '')}.{match[2]}", text)
    text = _FRACTION.sub(lambda m: f"{round(int(m[1] or 0) + Decimal(m[2]) / Decimal(m[3]), 12).normalize():f}", text)
    text = _POWER.sub(lambda match: f"{Decimal(match[1]).scaleb(int(match[2])):f}", text)
    powers = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
    return _MULTIPLIER.sub(lambda match: f"{Decimal(match[1]).scaleb(powers[match[2].lower()]):f}", text)


def uses_decimal_commas(cells: Sequence[str]) -> bool:
    """Return whether a column shows that its commas are decimal ones, so that 1,250 is not over a thousand."""
    return any(map(_DECIMAL_COMMA.search, cells)) and not any(re.search(r"\.\d\d?(?!\d)", cell) for cell in cells)


def number_in_cell(cell: str, has_decimal_commas: bool) -> Decimal | None:
    """Return the one number that a cell has, with any currency or unit around it."""
    text = re.sub(r"(?<=\d)\.(?=\d{3})", "", cell).replace(",", ".") if has_decimal_commas else cell
    # Accounts write a loss in brackets, or with its sign last.
    text = re.sub(r"\A([^\w\s(]?) ?\((.+)\)\Z|\A(.*\d)-\Z", r"-\1\2\3", text.rpartition("####")[2].strip())
    match = _CELL.fullmatch(_in_digits(text))
    return Decimal(match[2].replace(",", "")) * (-1 if match[1] else 1) if match else None


def final_number(reply: str) -> Decimal | None:
    """Return the number that a reply marks as its answer, or else its last. Without digits, a word will do."""
    text = _in_digits(reply[-4000:])
    if not re.search(r"\d", text):
        words = re.findall(rf"(?<![\w-])({'|'.join(_WORDS)})(?![\w-]| (?:hundred|thousand|million))", text.lower())
        return Decimal(_WORDS.index(words[0])) if len(set(words)) == 1 else None
    marked = marked_answer(text, is_number=True)
    return marked if isinstance(marked, Decimal) else last_number(text[: re.search(r"\d\D*\Z", text).start() + 1])  # type: ignore[union-attr]
