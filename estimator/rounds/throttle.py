"""How many requests go to a server at a time, and how long they wait when it limits their rate."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

FIRST_WAIT_SECONDS, MAX_WAIT_SECONDS = 0.5, 20
MAX_CONCURRENCY = 512
# It sends this many requests for each that the server has been seen to work on at full speed.
_HEADROOM = 4
# After a rate limit, each reply lets this many more go at a time.
_REGROWTH = 0.1
# So many failures halve the concurrency, unless each is followed by ten replies.
_MANY_FAILURES, _FORGIVEN_PER_REPLY = 8, 0.1
# The idle server's pace is that of the fastest reply but so many.
_OUTLIERS = 4


class _Reply(NamedTuple):
    in_flight: int
    """When it was asked for."""
    seconds: float
    tokens: float


class _Slots:
    """Estimates how many requests a server works on at once, from how much longer replies take as more are sent.

    A reply that took twice as long as on an idle server, with 64 in flight, shows 32 slots. That holds for a server
    that queues requests and for one that shares its speed among them.
    """

    def __init__(self) -> None:
        self.count = 1.0
        self._fastest_paces: list[float] = []
        """In seconds per token, sorted."""
        self._first_pace = 0.0
        """The first reply waited behind no other. On a server with one slot, it is the only such reply."""
        self._best: _Reply | None = None
        """The reply that shows the most slots."""
        self.replies, self._tokens = 0, 0.0

    def _shown_by(self, reply: _Reply) -> float:
        idle_pace = min(self._fastest_paces[min(self.replies // 4, _OUTLIERS)], self._first_pace)
        # A wait in a queue hardly shows in a long reply's time, so it is measured against the mean reply's.
        delay = max(reply.seconds / idle_pace - reply.tokens, 0) / min(reply.tokens, self._tokens / self.replies)
        return reply.in_flight / (1 + delay)

    def add(self, reply: _Reply) -> None:
        pace = max(reply.seconds, 1e-6) / reply.tokens
        self._first_pace = self._first_pace or pace
        self._fastest_paces = sorted([*self._fastest_paces, pace])[: _OUTLIERS + 1]
        self.replies, self._tokens = self.replies + 1, self._tokens + reply.tokens
        self._best = max(reply, self._best or reply, key=self._shown_by)
        self.count = self._shown_by(self._best)


class Throttle:
    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._changed, self._slots = say, threading.Condition(), _Slots()
        self._in_flight, self._wait, self._paused_until = 0, 0.0, 0.0
        self._limited_since: float | None = None
        """When a rate limit began that no request has passed since."""
        self._is_probing = False
        """Whether a request is trying that limit. The others wait, since servers count refused requests too."""
        self._was_limited, self._failures = False, 0.0
        self._may_lower = True
        """False from a lowering until the next reply, so that an outage halves the concurrency only once."""
        self.start(1, 1)

    def start(self, first: int, most: int) -> None:
        """Go from `first` requests at a time up to `most`, as far as the server bears them."""
        self._first, self._limit, self.most = first, float(first), most

    @property
    def concurrency(self) -> int:
        return int(self._limit)

    @property
    def slots(self) -> int:
        """About how many of the requests in flight the server works on at once."""
        return min(max(round(self._slots.count), self._first), self.concurrency)

    def wait_out_pause(self) -> None:
        while (pause := self._paused_until - time.monotonic()) > 0:
            time.sleep(pause)

    @property
    def _is_full(self) -> bool:
        return self._in_flight >= self.concurrency or (self._is_probing and self._limited_since is not None)

    @contextmanager
    def slot(self) -> Iterator[int]:
        """Wait until a request may go, and yield how many may then be in flight."""
        with self._changed:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._is_full:
                self._changed.wait(pause if pause > 0 else None)
            self._in_flight, concurrency = self._in_flight + 1, self.concurrency
            is_probe = self._is_probing = self._limited_since is not None
        try:
            yield concurrency
            self._limited_since, self._wait, self._may_lower = None, 0, True
        finally:
            with self._changed:
                self._in_flight -= 1
                if is_probe:
                    self._is_probing = False
                self._changed.notify_all()

    def note_reply(self, in_flight: int, seconds: float, tokens: float) -> None:
        """Let more go at a time, if this reply shows that the server bears them."""
        with self._changed:
            if in_flight <= self._first:  # the first go together, and any of them may find the server idle
                in_flight = min(in_flight, self._slots.replies + 1)
            self._slots.add(_Reply(in_flight, seconds, tokens))
            self._failures = max(self._failures - _FORGIVEN_PER_REPLY, 0)
            headroom = _HEADROOM if self._first > 1 else 2  # one at first is for slots that may share a window
            target = min(max(headroom * self._slots.count, self._first), self.most)
            self._limit = max(self._limit, min(target, self._limit + _REGROWTH) if self._was_limited else target)

    def note_failure(self, concurrency: int) -> None:
        """Count a failure that too many requests may have caused. It was sent with this concurrency."""
        with self._changed:
            self._failures += concurrency <= self.most
            if self._may_lower and self._failures >= min(concurrency, _MANY_FAILURES) and concurrency > 1:
                self._failures, self._may_lower = 0, False
                self.lower_for_good(concurrency, "Many requests failed")

    def _halve(self, concurrency: int) -> None:
        """Go down to half of what a failed request went with, so that failures side by side count once."""
        self._limit = min(self._limit, max(concurrency // 2, 1))

    def lower_for_good(self, concurrency: int, cause: str) -> None:
        with self._changed:
            self._halve(concurrency)
            if self.most > (half := max(concurrency // 2, 1)):
                self.most = half
                self._say(f"{cause}, so they now go {half} at a time.")

    def pause(self, concurrency: int | None, asked_seconds: float, patience: float) -> bool:
        """Hold back all requests after a rate limit, and go down to half of `concurrency` if that is given.

        Return False if the limit would then have lasted over `patience`.
        """
        with self._changed:
            now = time.monotonic()
            self._limited_since = self._limited_since or now
            if now >= self._paused_until:
                self._wait = min(2 * self._wait or FIRST_WAIT_SECONDS, MAX_WAIT_SECONDS)
            wait = asked_seconds or self._wait
            if now + wait - self._limited_since > patience:
                return False
            if not self._was_limited or (wait > 60 and now >= self._paused_until):
                waits = f" waits {wait:,.0f} seconds, and then" * (wait >= 2)
                self._say(f"The server limits the rate of requests, so the run{waits} goes more slowly.")
            self._paused_until, self._was_limited = max(self._paused_until, now + wait), True
            if concurrency:
                self._halve(concurrency)
            return True
