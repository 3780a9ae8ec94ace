"""Delete uploaded files after use, and never serve them.

Gradio stores an upload under a hash of its content, so two visitors who drop the same file share one path. A file is
therefore deleted only once each upload of it has been used, and while no upload is arriving that could be another.
"""

import asyncio
import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# An upload that sends nothing for this long is ended.
STALL_SECONDS = 60.0
# A file that no upload has touched for this long is deleted, whatever else is arriving.
STALE_SECONDS = 900.0
# Gradio moves a file into place as soon as all of its upload is there. One that has been silent longer is not that far.
BLOCKING_SECONDS = 5.0


class UploadedFiles:
    def __init__(self, folder: Path | None = None) -> None:
        """Start with no uploads. `folder` is where Gradio keeps this app's uploads, and nothing else."""
        self._lock, self._folder = threading.Lock(), folder
        self._unused: Counter[Path] = Counter()
        self._arriving: dict[object, float] = {}

    @contextmanager
    def arriving(self) -> Iterator[Callable[[], None]]:
        """Note that an upload is arriving. Yields what to call whenever more of it has come."""
        upload = object()

        def heard() -> None:
            with self._lock:
                self._arriving[upload] = time.monotonic()

        heard()
        try:
            yield heard
        finally:
            with self._lock:
                del self._arriving[upload]
                self._sweep()

    def sweep_stale(self, age: float = STALE_SECONDS) -> None:
        """Delete used files, what a broken upload left, and what was uploaded but never scored."""
        with self._lock:
            self._sweep()
            for path in sorted(self._folder.rglob("*") if self._folder else (), reverse=True):
                with suppress(OSError):
                    if path.stat().st_mtime < time.time() - age:
                        self._unused.pop(path.resolve(), None)
                        path.rmdir() if path.is_dir() else path.unlink()

    def arrived(self, paths: Sequence[str]) -> None:
        with self._lock:
            self._unused.update(Path(path).resolve() for path in paths)

    def used(self, paths: Sequence[str]) -> None:
        with self._lock:
            self._unused.subtract(path for name in paths if (path := Path(name).resolve()) in self._unused)
            self._sweep()

    def _sweep(self) -> None:
        if any(heard > time.monotonic() - BLOCKING_SECONDS for heard in self._arriving.values()):
            return
        for path in [path for path, uses in self._unused.items() if uses <= 0]:
            del self._unused[path]
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()


def _impatient(receive: Receive, heard: Callable[[], None]) -> Receive:
    async def next_part() -> Message:
        try:
            message = await asyncio.wait_for(receive(), STALL_SECONDS)
        except TimeoutError:
            return {"type": "http.disconnect"}
        heard()
        return message

    return next_part


class UploadGuard:
    """Middleware that tells `files` of each upload."""

    def __init__(self, app: ASGIApp, files: UploadedFiles) -> None:
        self._app, self._files = app, files

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if "/gradio_api/file=" in path or "/gradio_api/file/" in path:
            await PlainTextResponse("Uploads are not served.", 404)(scope, receive, send)
        elif path.endswith("/gradio_api/upload"):
            with self._files.arriving() as heard, suppress(ClientDisconnect):
                await self._app(scope, _impatient(receive, heard), self._noting_paths(send))
        else:
            await self._app(scope, receive, send)

    def _noting_paths(self, send: Send) -> Send:
        async def note(message: Message) -> None:
            if message["type"] == "http.response.body" and message.get("body", b"").startswith(b"["):
                self._files.arrived(json.loads(message["body"]))
            await send(message)

        return note
