"""Byte streams: metered, and in UTF-8 whatever they were saved in."""

import io
import json
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Protocol

BUFFER = 1024**2
Stream = io.BufferedReader
# Code fences and comment lines, which come along when JSON is copied from a chat or annotated by hand.
ASIDE = r"(?:```|//|#)[^\r\n]*"
_LEADING_ASIDES = re.compile(rf"\s*+(?:{ASIDE}+\s++)*+".encode())


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class _Metered(io.RawIOBase):
    def __init__(self, source: Readable, on_read: Callable[[int], None]) -> None:
        self._source, self._on_read = source, on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if isinstance(self._source, io.BufferedIOBase):
            count = self._source.readinto(buffer)  # saves a copy of every byte
        else:
            chunk = self._source.read(len(buffer))
            count = len(chunk)
            buffer[:count] = chunk
        self._on_read(count)
        return count


def buffered(source: Readable, on_read: Callable[[int], None] = lambda count: None) -> Stream:
    """Return a stream whose `peek` shows the first megabyte, and which reports each read."""
    return io.BufferedReader(_Metered(source, on_read), BUFFER)


def as_utf8(stream: Stream) -> Stream:
    """Recode UTF-16 and UTF-32, and drop a byte-order mark."""
    if (encoding := json.detect_encoding(stream.peek(4)[:4])) == "utf-8":
        return stream
    text = io.TextIOWrapper(stream, encoding, "replace", newline="")
    return buffered(SimpleNamespace(read=lambda size: text.read(size // 4).encode()))  # a letter takes up to 4 bytes


def after_asides(head: bytes) -> bytes:
    asides = _LEADING_ASIDES.match(head)
    return head[asides.end() :] if asides else head


def decode(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), "replace")
