"""How many requests go to a server at a time, and how long they wait when it limits their rate."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

FIRST_WAIT_SECONDS, MAX_WAIT_SECONDS = 0.5, 20


class Throttle:
    def __init__(self, say: Callable[[str], object]) -> None:
        self.concurrency = self.most = 1
        self._say, self._changed = say, threading.Condition()
        self._in_flight, self._wait, self._paused_until = 0, 0.0, 0.0
        self._limited_since: float | None = None
        """When a rate limit began that no request has passed since."""
        self._has_slowed = self._has_told_of_limit = False

    @contextmanager
    def slot(self) -> Iterator[int]:
        """Wait until a request may go, and yield how many may then be in flight."""
        with self._changed:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._in_flight >= self.concurrency:
                self._changed.wait(pause if pause > 0 else None)
            self._in_flight, concurrency = self._in_flight + 1, self.concurrency
        try:
            yield concurrency
            self._limited_since, self._wait = None, 0
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _halve(self, concurrency: int) -> None:
        """Go down to half of what a failed request went with, so that failures side by side count once."""
        self.concurrency, self._has_slowed = min(self.concurrency, max(concurrency // 2, 1)), True

    def lower_for_good(self, concurrency: int, cause: str) -> None:
        with self._changed:
            self._halve(concurrency)
            if self.most > (half := max(concurrency // 2, 1)):
                self.most = half
                self._say(f"{cause}, so they now go {half} at a time.")

    def pause(self, concurrency: int, asked_seconds: float, patience: float) -> bool:
        """Hold back all requests after a rate limit. Return False if it would then have lasted over `patience`."""
        with self._changed:
            now = time.monotonic()
            self._limited_since = self._limited_since or now
            if now >= self._paused_until:
                self._wait = min(2 * self._wait or FIRST_WAIT_SECONDS, MAX_WAIT_SECONDS)
            wait = asked_seconds or self._wait
            if now + wait - self._limited_since > patience:
                return False
            if not self._has_told_of_limit or (wait > 60 and now >= self._paused_until):
                waits = f" waits {wait:,.0f} seconds, and then" * (wait >= 2)
                self._say(f"The server limits the rate of requests, so the run{waits} goes more slowly.")
            self._paused_until, self._has_told_of_limit = max(self._paused_until, now + wait), True
            self._halve(concurrency)
            return True

    def end_round(self) -> None:
        """Let twice as many go in the next round, if nothing slowed this one."""
        if not self._has_slowed:
            self.concurrency = min(2 * self.concurrency, self.most)
        self._has_slowed = False
