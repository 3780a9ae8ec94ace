"""A scripted server with a number of slots, whose replies take time."""

import select
import threading
import time
from collections import deque

from estimator.rounds.model import PROBE_QUESTION
from tests.support.scripted_server import ScriptedServer, question_of


class SlotServer(ScriptedServer):
    """`tokens(question)` is a reply's length, and each takes `token_seconds`. Other requests wait for a slot in turn.

    Like vLLM and llama.cpp, it drops a request whose client has gone.
    """

    request_queue_size, keeps_alive = 1024, True
    slots, token_seconds = 8, 0.001

    def __init__(self, *arguments, **options):
        self._lock, self._waiting, self._own = threading.Lock(), deque(), threading.local()
        self.in_flight = self.most_in_flight = self.dropped = 0
        self.spans = []
        """When each request had its slot."""
        super().__init__(*arguments, **options)

    def finish_request(self, request, client_address):
        self._own.connection = request
        super().finish_request(request, client_address)

    def _is_dropped_within(self, seconds):
        poll = select.poll()
        poll.register(self._own.connection, select.POLLIN)
        return bool(poll.poll(1000 * seconds))

    def generate(self, payload):
        if (question := question_of(payload)) == PROBE_QUESTION:
            return super().generate(payload)
        tokens, turn = self.tokens(question), threading.Event()
        with self._lock:
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            self._waiting.append(turn) if self.in_flight > self.slots else turn.set()
        turn.wait()
        start, is_dropped = time.monotonic(), self._is_dropped_within(tokens * self.token_seconds)
        with self._lock:
            self.spans.append((start, time.monotonic()))
            self.in_flight, self.dropped = self.in_flight - 1, self.dropped + is_dropped
            if self._waiting:
                self._waiting.popleft().set()
        if is_dropped:
            return None
        status, content = super().generate(payload)
        content["usage"]["completion_tokens"] = tokens
        return status, content

    @property
    def busy_share(self):
        """How much of the slots' time was used, from the first item's start to the last one's end."""
        starts, ends = zip(*self.spans, strict=True)
        return (sum(ends) - sum(starts)) / self.slots / (max(ends) - min(starts))
