"""When a request reached the server, so that its time in Gradio's queue counts towards its deadline."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import gradio as gr
from starlette.types import ASGIApp, Receive, Scope, Send

oldest_reading: ContextVar[float] = ContextVar("oldest_reading", default=math.inf)
"""The earliest time of a reading of the board that will do for the current request. By default none but a new one."""


class ArrivalClock:
    """Middleware that notes the time in each request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope.setdefault("state", {})["arrived"] = time.monotonic()
        await self._app(scope, receive, send)


def arrival_of(request: gr.Request | None) -> float | None:
    return getattr(getattr(request, "state", None), "arrived", None)


@contextmanager
def only_reading(request: gr.Request) -> Iterator[None]:
    """Let a request that writes nothing be answered from any reading of the board since it arrived."""
    reset = oldest_reading.set(arrival_of(request) or math.inf)
    try:
        yield
    finally:
        oldest_reading.reset(reset)
