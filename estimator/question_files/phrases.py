"""Find an answer in a reply, whatever its case, spacing and type."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

# In a script that has no spaces between its words, each letter is taken as one.
_UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff]"
_WORD_GAP = re.compile(rf"(?:(?<={_UNSPACED})|(?={_UNSPACED}))(?<=\w)(?=\w)")
ANNOUNCED = (
    r"(?:(?:final |correct |right )?answer|(?:correct|best|right) (?:option|choice|one))\W{0,3}"
    r"(?:is\b(?!\W+not\b)|would be|:|=|-)"
)
NEGATION = r"\bnot|n't|\bnor|\binstead of"
_DENIAL = re.compile(rf"(?:{NEGATION}|\bcannot|\bnever|\bno longer|\brather than)(?: be)?(?: an?| the)? [\"'$€£]?\Z")
_TYPOGRAPHY = str.maketrans("‘’“”„–—−‐", '\'\'"""----')  # noqa: RUF001
_SUPERSCRIPT = re.compile("(?<![²³¹⁰-⁹⁻])(?=[²³¹⁰-⁹⁻])")
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_EMPHASIS = re.compile(r"(?<![^\W_])(\*{1,3}|`{1,3})([^\s*`][^*`]{0,500})(?<!\s)\1(?![^\W_])", re.ASCII)
_THOUSANDS = re.compile(r"(?<![\w.])\d{1,3}([,' ])\d{3}(?:\1\d{3})*(?!\d)")
_TRAILING_ZEROS = re.compile(r"(?<=\d)\.0+(?!\.?\d)|([$€£]\d+\.[1-9])0(?!\d)")


def with_carets(text: str) -> str:
    """Return a text in Unicode's plain forms, in which 10² is 10^2."""
    return unicodedata.normalize("NFKC", _SUPERSCRIPT.sub("^", text))


def plain(text: str) -> str:
    """Return a text without Markdown's emphasis, with one kind of quote and dash, and one way to write a number."""
    text = _EMPHASIS.sub(r"\2", _FENCE.sub("", with_carets(text).translate(_TYPOGRAPHY)))
    text = _THOUSANDS.sub(lambda match: match[0].replace(match[1], ""), _WORD_GAP.sub(" ", text))
    return _TRAILING_ZEROS.sub(r"\1", text).strip()


def bare(text: str) -> str:
    """Return a plain text in lower case, without quotes or a full stop around it."""
    words = " ".join((plain(text) or text).casefold().split())
    return re.sub(r"""\A(["']?)(.*?[^\s.])[.。!]?\1[.。!]?\Z""", r"\2", words)


@lru_cache(1024)
def pattern_of(phrase: str) -> re.Pattern[str]:
    """Return what matches a bare phrase as whole words. A number does not stand in a longer or a negative one."""
    tokens = re.findall(r"\d+(?:[.,]\d+)*|[^\W\d]+|\S", phrase)
    # A space counts only between two words or two numbers.
    edges = (left[-1] + right[0] for left, right in pairwise(tokens))
    gaps = (r"\s+" if edge.isdigit() or edge.isalpha() else r"\s*" for edge in edges)
    body = "".join(gap + re.escape(token) for gap, token in zip(("", *gaps), tokens, strict=True))
    first, last = phrase[0], phrase[-1]
    before = r"(?<![^\W_])(?<!non-)" * first.isalnum() + r"(?<!\w)" * (first == "-")
    before += r"(?<!\d[.,:/^])(?<!(?<!\w)[-.])" * first.isdigit()
    after = r"(?![^\W_])" * last.isalnum()
    after += r"(?![.,:/^]\d)" if last.isdigit() else r"(?!\+\+|#|'t\b)" * last.isalpha()
    return re.compile(before + body + after, re.IGNORECASE)


def states(text: str, phrase: str) -> bool:
    """Return whether a plain text in lower case has a bare phrase anywhere but right after a denial, such as "not"."""
    starts = (match.start() for match in pattern_of(phrase).finditer(text))
    return any(not _DENIAL.search(text[max(start - 40, 0) : start]) for start in starts)
