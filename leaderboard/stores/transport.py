"""The HTTP client that the Hub's library is given.

By itself the library waits for ever on a silent server, retries some requests for minutes and others never. This client
turns every passing failure into an exception instead. The library's releases use requests, httpx or httpx2, so it is
built on whichever the installed one does.
"""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import OfflineModeIsEnabled


class Limits(NamedTuple):
    timeout: float
    end: float


limits: ContextVar[Limits | None] = ContextVar("limits", default=None)


class TransientError(Exception):
    """A failure that is worth another try, after at least `wait` seconds."""

    def __init__(self, cause: str, wait: float = 0.0, *, after: str = "", silence: bool = False) -> None:
        """Record the failure. `after` is the address of a request that may have been carried out all the same."""
        super().__init__(cause)
        self.wait, self.is_silence, self.may_have_committed = wait, silence, "/commit/" in after


class ConflictError(TransientError):
    """Another commit came first."""


def _asked_wait(headers: Any) -> int:
    limit, after = re.search(r"\br=0;\s*t=(\d+)", headers.get("RateLimit", "")), headers.get("Retry-After", "")
    return int(limit[1]) if limit else int(after) if after.isdecimal() else 0


def _failure(response: Any, address: str) -> TransientError | None:
    status = response.status_code
    if status == 429:
        wait = _asked_wait(response.headers)
        return TransientError("the Hub's rate limit is reached" + (f" for the next {wait} s" if wait else ""), wait)
    if status == 408 or status >= 500:
        return TransientError(f"the Hub answered with error {status}", after=address, silence=status == 504)
    if status == 200 and "/api/" in address and "html" in response.headers.get("Content-Type", ""):
        return TransientError("the Hub's answer made no sense", after=address)  # a proxy's page
    return None


def _broken(error: Exception, address: str) -> TransientError:
    kind = type(error).__name__
    if kind in ("ConnectError", "ConnectTimeout") or "NewConnectionError" in repr(error):
        return TransientError("the Hub cannot be reached")
    cause = "the Hub did not answer in time" if "Timeout" in kind else "the connection to the Hub broke"
    return TransientError(cause, after=address, silence=True)


def _by_deadline(send: Callable[[], Any], end: float) -> Any:
    """Return the response, or raise TimeoutError. A client's own timeout starts anew with every byte that arrives."""
    response: Future[Any] = Future()

    def fetch() -> None:
        try:
            response.set_result(send())
        except Exception as error:
            response.set_exception(error)

    threading.Thread(target=fetch, name="tinyboard-request", daemon=True).start()
    return response.result(end - time.monotonic())


@cache
def install() -> None:
    base: Any = type(huggingface_hub.get_session())
    library = import_module(base.__module__.partition(".")[0])
    is_requests = library.__name__ == "requests"

    class Client(base):  # type: ignore[misc]
        def send(self, request: Any, **options: Any) -> Any:
            if constants.HF_HUB_OFFLINE:
                raise OfflineModeIsEnabled("HF_HUB_OFFLINE is set")
            if (time_limits := limits.get()) is None:  # another library's request
                return super().send(request, **options)
            timeout, address = min(time_limits.timeout, time_limits.end - time.monotonic()), str(request.url)
            if timeout <= 0:
                raise TransientError("the Hub did not answer in time")
            if is_requests:
                options["timeout"] = timeout
            else:
                request.extensions["timeout"] = library.Timeout(timeout).as_dict()
            network_error = library.RequestException if is_requests else library.RequestError
            try:
                response = _by_deadline(partial(super().send, request, **options), time_limits.end)
            except (network_error, TimeoutError) as error:
                raise _broken(error, address) from None
            if failure := _failure(response, address):
                response.close()
                raise failure
            return response

    hub: Any = huggingface_hub
    if is_requests:
        hub.configure_http_backend(Client)
    else:
        hub.set_client_factory(lambda: Client(follow_redirects=True, timeout=None))
