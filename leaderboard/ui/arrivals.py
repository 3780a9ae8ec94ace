"""When a request reached the server, which starts its deadline and tells how old a board it may be shown."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import gradio as gr
from starlette.types import ASGIApp, Receive, Scope, Send

reuse_board_after: ContextVar[float] = ContextVar("reuse_board_after", default=math.inf)
"""The current request may reuse a board that was read after this time. By default it reads the store anew."""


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
def reusing_board(request: gr.Request) -> Iterator[None]:
    """Let a request that writes nothing reuse any board that was read after it arrived."""
    reset = reuse_board_after.set(arrival_of(request) or math.inf)
    try:
        yield
    finally:
        reuse_board_after.reset(reset)
