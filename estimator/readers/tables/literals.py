"""Parse JSON, Python and NumPy literals without running anything. Scalars stay text."""

import json
import re
from typing import Any

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.readers.files import limits

# A quote that is never closed takes the rest of its line, so that no part of the text is searched twice.
_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|\#[ \t][^\n]*|[^\s,;:=\[\]{}()"']+|\S""")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_START = re.compile(r"""(?:\#[^\n]*+\n\s*+)*+(?:["']?[\w .-]{1,40}+["']?\s*+[:=]\s*+)?(?:[\w.]{1,20}\()?\s*+[\[({]""")
_MAKERS = re.compile(r"(?:\w++\.)*+(?:array|asarray|tensor|Tensor|list|c|Series|float\d*|u?int\d*|bool_?)")


def is_literal(text: str) -> bool:
    """Return whether the text is a list or a mapping, and not a table under a title such as "[draft] scores"."""
    if text.startswith("c("):
        return True
    if not _START.match(text):
        return False
    first_line, _, rest = text.partition("\n")
    closed = sum(map(first_line.count, "[({")) == sum(map(first_line.count, "])}"))
    return not (closed and rest.count("\n") > 20 and not re.search(r"[\[({]", rest))


class _Parser:
    def __init__(self, text: str, where: str) -> None:
        self._text, self._where = text, where
        self._tokens = [match for match in _TOKEN.finditer(text) if not re.match(r"#[ \t]", match[0])]
        self._next = 0

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[self._next + ahead][0] if self._next + ahead < len(self._tokens) else ""

    def _fail(self, cause: str, remedy: str = "Copy the whole list again.") -> InputError:
        offset = self._tokens[self._next].start() if self._peek() else len(self._text)
        line = self._text.count("\n", 0, offset) + 1
        return InputError(f"{self._where}, line {line}: broken JSON or list: {cause}. {remedy}")

    def entries(self, closer: str, depth: int) -> tuple[list[Any], dict[str, Any]]:
        """Parse the plain and the named values up to `closer`."""
        plain: list[Any] = []
        named: dict[str, Any] = {}
        while (token := self._peek()) != closer:
            if token in (",", ";"):
                self._next += 1
                if self._peek() == token:
                    raise self._fail("a value is missing", "Write NaN for an unanswered item.")
            elif self._peek(1) in (":", "="):
                key = str(self._value(depth))
                if key in named:
                    raise self._fail(f"{excerpt(key)} is there twice", "Keep one of them.")
                self._next += 1
                named[key] = self._value(depth)
            else:
                plain.append(self._value(depth))
        if plain and named and closer != ")":
            raise self._fail("values with and without a name are mixed", "Give each list its benchmark's name.")
        self._next += 1
        return plain, named

    def _value(self, depth: int) -> Any:
        token = self._peek()
        if depth > limits.MAX_NESTING:
            raise limits.past_limit(self._where, f"lists are nested past the limit of {limits.MAX_NESTING} levels")
        if token in ("...", "…"):
            raise self._fail('"..." stands for scores that were not printed', "Print scores.tolist() instead.")
        if token in ("", *"])}:=,;\"'") or (token[0] in "\"'" and token[-1] != token[0]):
            raise self._fail(f"unexpected {excerpt(token)}" if token else "it ends before its last bracket")
        self._next += 1
        if token in _CLOSERS:
            plain, named = self.entries(_CLOSERS[token], depth + 1)
            return named or plain
        if self._peek() == "(" and _MAKERS.fullmatch(token):  # array([...], dtype=float32), np.float64(1.0)
            self._next += 1
            plain, _ = self.entries(")", depth + 1)
            return plain if token == "c" or not plain else plain[0]
        if token[0] == '"':
            try:
                return json.loads(token)
            except ValueError:
                pass
        return token[1:-1] if token[0] in "\"'" else token


def parse_literal(text: str, where: str) -> Any:
    plain, named = _Parser(text, where).entries("", 0)
    return named or (plain[0] if len(plain) == 1 else plain)
