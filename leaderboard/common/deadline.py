"""One deadline for a whole request, however many calls to the Hub it takes. Times are on the monotonic clock."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

REQUEST_SECONDS = 45.0
_end: ContextVar[float] = ContextVar("end", default=math.inf)


def end_within(seconds: float) -> float:
    """Return the time by which something that may take `seconds` must end, given the request that it is part of."""
    return min(time.monotonic() + seconds, _end.get())


def seconds_until(end: float) -> float:
    return max(end - time.monotonic(), 0.0)


@contextmanager
def one_request(arrived: float | None = None) -> Iterator[None]:
    """Let all that is done inside share a deadline, which counts from `arrived` or from now."""
    reset = _end.set(min((arrived or time.monotonic()) + REQUEST_SECONDS, _end.get()))
    try:
        yield
    finally:
        _end.reset(reset)
