"""Stream the objects of a log, be it JSON Lines or one large array."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from estimator.errors import InputError
from estimator.readers.files import limits
from estimator.readers.files.limits import Budget, past_limit
from estimator.readers.files.streams import ASIDE, BUFFER, Stream, after_asides

_BETWEEN_OBJECTS = re.compile(rf"(?:[\s,\[\]]+|{ASIDE})*+")
_BETWEEN_MEMBERS = re.compile(rf"(?:[\s,:\[\]}}]+|{ASIDE})*+")
_NEXT_OBJECT = re.compile(r'[\r\n] {0,4}\{\s*"|\}\s*\]\s*\Z')


def first_object(head: bytes) -> tuple[Any, bool]:
    """Return the first value in a file's start that is no list, or None; and whether no object follows it."""
    text = head.decode("utf-8", "replace")
    try:
        value, end = json.JSONDecoder().raw_decode(text, _gap_end(_BETWEEN_OBJECTS, text, 0))
    except (ValueError, RecursionError):
        return None, True
    return value, not text.startswith("{", _gap_end(_BETWEEN_OBJECTS, text, end))


def _gap_end(gap: re.Pattern[str], text: str, start: int) -> int:
    return match.end() if (match := gap.match(text, start)) else start


class JsonStream:
    """Iterate for (line number, value). Afterwards `cut_at` is the line at which the file broke off, if it did."""

    def __init__(self, stream: Stream, where: str, budget: Budget) -> None:
        self.cut_at: int | None = None
        self._stream, self._where, self._budget = stream, where, budget

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        head = after_asides(self._stream.peek(BUFFER))
        has_bare_returns = b"\r" in head and b"}\r{" in head  # the first test is much quicker, and mostly enough
        is_lines = re.match(rb'\{[ \t]*"', head) and not has_bare_returns
        return self._lines() if is_lines else self._values(_BETWEEN_OBJECTS)

    def members(self) -> Iterator[tuple[int, Any]]:
        """Iterate over one large object: each key, and then its value or, for a list, its elements."""
        self._stream.read(self._stream.peek(BUFFER).index(b"{") + 1)
        return self._values(_BETWEEN_MEMBERS)

    def _broken(self, line: int, error: json.JSONDecodeError) -> InputError:
        return InputError(
            f"{self._where}, line {line}: broken JSON ({error.msg.removesuffix(' at')} at column {error.colno}). "
            "Use the file as it was written, or run the task again."
        )

    def _too_deep(self, line: int) -> InputError:
        return past_limit(f"{self._where}, line {line}", "the JSON is nested too deep, or a number is too long")

    def _too_long(self, line: int) -> InputError:
        return past_limit(f"{self._where}, line {line}", f"past the limit of {limits.MAX_LINE_BYTES >> 20} MB a line")

    def _too_many(self) -> InputError:
        return past_limit(self._where, f"the upload is past the limit of {limits.MAX_LINES:,} lines")

    def _lines(self) -> Iterator[tuple[int, Any]]:
        readline, longest, long = self._stream.readline, limits.MAX_LINE_BYTES, limits.MAX_LINE_VALUES
        allowed = limits.MAX_LINES - self._budget.lines
        number, any_whole = 0, False
        broken: tuple[int, json.JSONDecodeError] | None = None
        while line := readline(longest + 1):
            number += 1
            if len(line) > long:
                if len(line) > longest:
                    raise self._too_long(number)
                limits.check_values(line, f"{self._where}, line {number}")
            if number > allowed:
                raise self._too_many()
            if line.isspace():
                continue
            if broken:
                raise self._broken(*broken)
            try:
                value = orjson.loads(line)
            except orjson.JSONDecodeError:
                if not after_asides(line + b"\n"):
                    continue
                try:  # Python writes NaN and Infinity, which only its own parser takes
                    value = json.loads(line.decode("utf-8", "replace").lstrip("\ufeff"))
                except json.JSONDecodeError as error:
                    broken = number, error
                    continue
                except (RecursionError, ValueError) as error:
                    raise self._too_deep(number) from error
            any_whole = True
            yield number, value
        self._budget.lines += number
        if broken and not any_whole:
            raise self._broken(*broken)
        self.cut_at = broken[0] if broken else None

    def _values(self, between: re.Pattern[str]) -> Iterator[tuple[int, Any]]:
        decoder, parser = codecs.getincrementaldecoder("utf-8")("replace"), json.JSONDecoder()
        text, start, line, ended, any_whole = "", 0, 1, False, False
        while True:
            end = _gap_end(between, text, start)
            line, start = line + text.count("\n", start, end), end
            if line > limits.MAX_LINES * 10:  # indentation spreads a row over many lines
                raise self._too_many()
            try:
                value, end = parser.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if not ended:
                    if len(text) - start > limits.MAX_LINE_BYTES:
                        raise self._too_long(line) from error
                    chunk = self._stream.read(max(BUFFER, len(text) - start))
                    text, start, ended = text[start:] + decoder.decode(chunk), 0, not chunk
                    if len(text) > 4 * BUFFER:  # one value, still unfinished
                        limits.check_values(text, f"{self._where}, line {line}")
                    continue
                if start < len(text):
                    self.cut_at = line + text.count("\n", start, error.pos)
                    if not any_whole or _NEXT_OBJECT.search(text, error.pos):
                        raise self._broken(self.cut_at, error) from error
                return
            except (RecursionError, ValueError) as error:
                raise self._too_deep(line) from error
            self._budget.lines += 1
            if self._budget.lines > limits.MAX_LINES:
                raise self._too_many()
            any_whole = True
            yield line, value
            line, start = line + text.count("\n", start, end), end
