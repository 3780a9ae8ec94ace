"""Keep a server busy: threads that send one request after another from a queue."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Any

from estimator.rounds.model import Job, Receipt
from estimator.rounds.server import RequestError
from estimator.rounds.throttle import Throttle

# What a failed request is graded with. Its item gets no score.
_STAND_INS = {"generate_until": "", "loglikelihood": (-math.inf, False)}
# A server reads about this many tokens in the time that it takes to write one.
_READ_PER_WRITTEN = 50


class Dispatcher:
    def __init__(self, answer: Callable[[Any], tuple[Any, Receipt]], throttle: Throttle) -> None:
        """`answer` sends one request, and returns its response and receipt."""
        self._answer, self._throttle, self._lock = answer, throttle, threading.Lock()
        self._queue: deque[tuple[Job, int]] = deque()
        self._unanswered: dict[Job, int] = {}
        """How many requests of each job are queued or in flight."""
        self._crash: Exception | None = None
        self._arrived: list[Job] = []
        self.in_flight = self.failures_in_a_row = 0

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def arrived(self) -> int:
        return len(self._arrived)

    def submit(self, jobs: Sequence[Job], is_urgent: bool) -> None:
        requests = [(job, at) for job in jobs for at in range(len(job.requests))]
        with self._lock:
            self._unanswered |= {job: len(job.requests) for job in jobs}
            if is_urgent:
                self._queue.extendleft(reversed(requests))
            else:
                self._queue.extend(requests)
            self._start_threads()

    def withdraw(self, jobs: Collection[Job]) -> set[Job]:
        """Take out of the queue those of the jobs that are not begun, and return them."""
        with self._lock:
            withdrawn = {job for job, at in self._queue if not at and job in jobs}
            self._queue = deque(request for request in self._queue if request[0] not in withdrawn)
            for job in withdrawn:
                del self._unanswered[job]
        return withdrawn

    def stop(self) -> None:
        with self._lock:
            self._queue.clear()

    def take(self) -> list[Job]:
        """Return the jobs that have ended since the last call."""
        with self._lock:
            if self._crash:
                raise self._crash
            arrived, self._arrived = self._arrived, []
        return arrived

    def _start_threads(self) -> None:
        while self._queue and self.in_flight < self._throttle.concurrency:
            self.in_flight += 1
            # A daemon, so that it does not hold up Ctrl-C.
            threading.Thread(target=self._work, args=(*self._queue.popleft(), self.in_flight), daemon=True).start()

    def _send(self, request: Any, in_flight: int) -> tuple[Any, Receipt]:
        """Return a request's response and receipt, which has the cause if it failed."""
        start, concurrency = time.monotonic(), self._throttle.concurrency
        try:
            response, receipt = self._answer(request)
        except RequestError as error:
            if error.is_transient and not error.is_rate_limit:
                self._throttle.note_failure(concurrency)
                if concurrency > self._throttle.most:  # it went with too many others, which is no fault of the item
                    return self._send(request, self._throttle.concurrency)
            return _STAND_INS[request.request_type], Receipt(error=str(error))
        tokens = 1 + (receipt.completion_tokens or 0) + (receipt.prompt_tokens or 0) / _READ_PER_WRITTEN
        self._throttle.note_reply(in_flight, time.monotonic() - start, max(tokens, 1))
        return response, receipt

    def _work(self, job: Job, at: int, in_flight: int) -> None:
        while True:
            start = time.monotonic()
            try:
                job.responses[at], receipt = self._send(job.requests[at], in_flight)
            except Exception as error:
                self._crash, receipt = error, Receipt(error=type(error).__name__)
            with self._lock:
                job.receipt = job.receipt.joined(receipt)
                job.seconds += (time.monotonic() - start) / max(in_flight, self.in_flight)
                self.failures_in_a_row = self.failures_in_a_row + 1 if receipt.error else 0
                self._unanswered[job] -= 1
                if not self._unanswered[job]:
                    del self._unanswered[job]
                    self._arrived.append(job)
                if not self._queue or self.in_flight > self._throttle.concurrency:
                    self.in_flight -= 1
                    return
                (job, at), in_flight = self._queue.popleft(), self.in_flight
                self._start_threads()
