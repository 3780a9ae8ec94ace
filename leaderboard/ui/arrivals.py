"""When a request reached the server, so that its time in Gradio's queue counts towards its deadline."""

import time

import gradio as gr
from starlette.types import ASGIApp, Receive, Scope, Send


class ArrivalClock:
    """Middleware that notes the time in each request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope.setdefault("state", {})["arrived"] = time.monotonic()
        await self._app(scope, receive, send)


def arrival_of(request: gr.Request | None) -> float | None:
    return getattr(getattr(request, "state", None), "arrived", None)
