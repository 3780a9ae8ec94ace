"""Read the number in an answer's cell, and the one that a reply ends on."""

import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from estimator.answers.final_answer import last_number, marked_answer
from estimator.question_files.phrases import with_carets

# An answer with at least so many decimals, and as many significant digits, may have been rounded.
MIN_ROUNDED_DECIMALS = 2
TOLERANCE = Decimal("1e-9")

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORDS = {word: at for at, word in enumerate(_SMALL)} | {word: 10 * at for at, word in enumerate(_TENS, 2)}
_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12, "k": 3, "m": 6, "mn": 6}
_POWERS |= {"b": 9, "bn": 9}
_IN_WORDS = re.compile(
    rf"(?<![\w-])(?:(?:this|that|no|the|which|any|each) one|({'|'.join(_TENS)})[ -]({'|'.join(_SMALL[1:10])})"
    rf"|({'|'.join(_WORDS)}))(?![\w-]| of\b)",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d+|\d{1,3}(?:\.\d{3})+),(\d{1,2}|\d{4,}|(?<=\b0,)\d{3})(?!,?\d)")
_FRACTION = re.compile(r"(?<![\d/.])(?:(\d{1,9}) )?(\d{1,9}) ?/ ?([1-9]\d{0,8})(?![\d/]|\.\d)")
_POWER = re.compile(
    r"(?<![\w.])(?:(\d{1,30}(?:\.\d{1,30})?)(?:[eE]| ?(?:[x×*]|\\times) ?10\^\{?)|10\^\{?)([+-]?\d{1,2})\b\}?"
)
# A capital letter is a unit too, as in 300K, unless the number is money.
_MULTIPLIER = re.compile(
    r"(?<![\d.,])((?<=[$€£¥]))?(\d{1,9}(?:\.\d{1,9})?)"
    r" ?((?i:hundred|thousand|[mb]illion|trillion|[bm]n)|k|(?(1)[KMBmb]|(?!)))\b"
)
_CELL = re.compile(
    r"(-?)\+?(?:[$¢-¥₠-₿]|[A-Z]{3} )? ?(-?(?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d{1,30})?)(?![KMB]\b)\.? ?[^\dπ√]{0,20}"
)
# These have digits, but are not meant as the amount: m^2 and CO2; a reference, a remark, a scale, or what is denied.
_UNIT_DIGITS = re.compile(r"(?<=[^\W\d]|\})\^\{?-?\d\}?|(?<=[^\W\d_xeE\u0e00-\ud7ff])\d(?![\w.,]*\d)")
_ASIDES = re.compile(
    r"(?<=[\w.] )(?:\[\d{1,2}\]|\([a-zA-Z]{2}[^()\n]{0,200}\))|\b(?:not|(?<=\d )out of) [$€£]?-?\d[\d,]*(?:\.\d+)?"
    r"|(?i:\b(?:see|per|under|according to) (?:section|page|chapter|article|clause|step|table|figure)) \d+(?:\.\d+)*"
)


class Amount(NamedTuple):
    value: Decimal
    is_percent: bool

    @property
    def decimals(self) -> int:
        return -int(self.value.as_tuple().exponent)

    @property
    def may_be_rounded(self) -> bool:
        return min(self.decimals, len(self.value.as_tuple().digits)) >= MIN_ROUNDED_DECIMALS

    def __str__(self) -> str:
        return f"{self.value if self.may_be_rounded else self.value.normalize():f}" + "%" * self.is_percent

    def is_answer(self, answer: "Amount") -> bool:
        """Return whether this is the answer, or rounds to it. 25% is both 25 and 0.25."""
        decimals = answer.decimals
        for given in (self.value, self.value.scaleb(2 * (answer.is_percent - self.is_percent))):
            rounded = given.scaleb(decimals).to_integral(ROUND_HALF_UP).scaleb(-decimals)
            slack = TOLERANCE * abs(answer.value) * (decimals > 0)
            if abs((rounded if answer.may_be_rounded else given) - answer.value) <= slack:
                return True
        return False


def _in_digits(text: str) -> str:
    """Write each number as digits with a decimal point."""
    text = with_carets(re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)).replace("⁄", "/")  # noqa: RUF001
    text = re.sub(r"−|(?<![\w%])(?:–|(?i:minus|negative) )(?=[$€£¥]?\d)(?<!\d minus )", "-", text)
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", re.sub(r"(?<![\w.)])\.(?=\d)", "0.", text))
    text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", ",", _UNIT_DIGITS.sub("", text))
    text = re.sub(r"\b\d\d?(?:,\d\d)+,\d{3}\b", lambda lakhs: lakhs[0].replace(",", ""), text)
    text = _DECIMAL_COMMA.sub(lambda match: f"{match[1].replace('.', '')}.{match[2]}", text)
    text = _FRACTION.sub(lambda m: f"{round(int(m[1] or 0) + Decimal(m[2]) / Decimal(m[3]), 12).normalize():f}", text)
    text = _POWER.sub(lambda match: f"{Decimal(match[1] or 1).scaleb(int(match[2])):f}", text)
    text = _MULTIPLIER.sub(lambda match: f"{Decimal(match[2]).scaleb(_POWERS[match[3].lower()]):f}", text)
    return re.sub(r"(?<!\w)-([$€£¥])", r"\1-", text)


def _amount(value: Decimal, text: str) -> Amount:
    percents = re.findall(r"(?<![\d.])(\d{1,30}(?:\.\d{1,30})?) ?(?:\\?%|per ?cent)", text)
    return Amount(value, abs(value) in map(Decimal, percents))


def uses_decimal_commas(cells: Sequence[str]) -> bool:
    """Return whether a column shows that its commas are decimal ones, so that 1,250 is not over a thousand."""
    return any(map(_DECIMAL_COMMA.search, cells)) and not any(re.search(r"\.\d\d?(?!\d)", cell) for cell in cells)


def amount_in_cell(cell: str, has_decimal_commas: bool = False) -> Amount | None:
    """Return the one number that a cell has, with any currency or unit around it."""
    text = re.sub(r"(?<=\d)\.(?=\d{3})", "", cell).replace(",", ".") if has_decimal_commas else cell
    # Accounts write a loss in brackets, or with its sign last.
    text = re.sub(r"\A([^\w\s(]?) ?\((.+)\)\Z|\A(.*\d)-\Z", r"-\1\2\3", text.rpartition("####")[2].strip())
    match = _CELL.fullmatch(text := _in_digits(text))
    return _amount(Decimal(match[2].replace(",", "")) * (-1 if match[1] else 1), text) if match else None


def _word_as_digits(match: re.Match[str]) -> str:
    words = list(filter(None, match.groups()))
    return str(sum(_WORDS[word.lower()] for word in words)) if words else match[0]


def final_amount(reply: str) -> Amount | None:
    """Return the number that a reply marks as its answer, or else its last. Without digits, one in words will do."""
    text = reply[-4000:]
    if not any(map(str.isnumeric, text)):
        text = _IN_WORDS.sub(_word_as_digits, text)
        if len(set(re.findall(r"\d+", text))) > 1:
            return None
    text = _in_digits(text)
    if not re.search(r"\d", main := _ASIDES.sub("", text)):
        main = text * (" not " not in text)
    # "Answer:" before a list of steps marks no number.
    text = re.sub(r"(?i:answer)\W{1,6}(?<=\n)(?=1[.)] \S)", "", main)
    marked = marked_answer(text, is_number=True)
    value = marked if isinstance(marked, Decimal) else last_number(re.sub(r"(?<=\d)\D*\Z", "", text))
    return None if value is None else _amount(value, text)
