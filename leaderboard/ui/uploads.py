"""Delete uploaded files after use, and never serve them.

Gradio stores an upload under a hash of its content, so two visitors who drop the same file share one path. A file is
therefore deleted only once each upload of it has been used, and while no upload is arriving that could be another.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class UploadedFiles:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unused: Counter[Path] = Counter()
        self._arriving = 0

    @contextmanager
    def arriving(self) -> Iterator[None]:
        with self._lock:
            self._arriving += 1
        try:
            yield
        finally:
            with self._lock:
                self._arriving -= 1
                self._sweep()

    def arrived(self, paths: Sequence[str]) -> None:
        with self._lock:
            self._unused.update(Path(path).resolve() for path in paths)

    @contextmanager
    def using(self, paths: Sequence[str]) -> Iterator[None]:
        try:
            yield
        finally:
            with self._lock:
                self._unused.subtract(path for name in paths if (path := Path(name).resolve()) in self._unused)
                self._sweep()

    def _sweep(self) -> None:
        if self._arriving:
            return
        for path in [path for path, uses in self._unused.items() if uses <= 0]:
            del self._unused[path]
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()


class UploadGuard:
    """Middleware that tells `files` of each upload."""

    def __init__(self, app: ASGIApp, files: UploadedFiles) -> None:
        self._app, self._files = app, files

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if "/gradio_api/file=" in path or "/gradio_api/file/" in path:
            await PlainTextResponse("Uploads are not served.", 404)(scope, receive, send)
        elif path.endswith("/gradio_api/upload"):
            with self._files.arriving():
                await self._app(scope, receive, self._noting_paths(send))
        else:
            await self._app(scope, receive, send)

    def _noting_paths(self, send: Send) -> Send:
        async def note(message: Message) -> None:
            if message["type"] == "http.response.body" and message.get("body", b"").startswith(b"["):
                self._files.arrived(json.loads(message["body"]))
            await send(message)

        return note
