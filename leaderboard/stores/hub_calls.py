"""Calls to the Hub with a timeout and bounded retries.

By itself the client waits for ever on a silent server, retries some requests for minutes and others never. So it is
given an HTTP client that turns every passing failure into an exception, and all retrying is done here.
"""

import json
import math
import random
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import httpx2
import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from leaderboard.common.errors import StoreError

T = TypeVar("T")
_timeout: ContextVar[float | None] = ContextVar("timeout", default=None)
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)
_CONFLICTS = (409, 412)
_ADVICE = dict.fromkeys((401, 403), "; check that HF_TOKEN is set and may write there") | {402: ", for want of a paid plan"}


class HubError(StoreError):
    """Its message is made here and never from the response, so it cannot hold a token."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class PassingError(Exception):
    """A failure that is worth another try, after at least `wait` seconds."""

    def __init__(self, cause: str, wait: float = 0.0, *, after: httpx2.Request | None = None, silence: bool = False) -> None:
        """`after` is a request that may have been carried out all the same."""
        super().__init__(cause)
        self.wait, self.is_silence = wait, silence
        self.may_have_committed = after is not None and "/commit/" in after.url.path


def _asked_wait(headers: httpx2.Headers) -> float:
    limit, after = parse_ratelimit_headers(headers), headers.get("Retry-After", "")
    return limit.reset_in_seconds if limit and not limit.remaining else int(after) if after.isdecimal() else 0


class _Client(httpx2.Client):
    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if huggingface_hub.is_offline_mode():
            raise huggingface_hub.errors.OfflineModeIsEnabled("HF_HUB_OFFLINE is set")
        if (timeout := _timeout.get()) is None:  # another library's request
            return super().send(request, **options)
        left = (_deadline.get() or math.inf) - time.monotonic()
        if left <= 0:
            raise PassingError("the Hub did not answer in time")
        request.extensions["timeout"] = httpx2.Timeout(min(timeout, left)).as_dict()
        try:
            response = super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise PassingError("the Hub cannot be reached") from None
        except httpx2.TimeoutException:
            raise PassingError("the Hub did not answer in time", after=request, silence=True) from None
        except httpx2.RequestError:
            raise PassingError("the connection to the Hub broke", after=request, silence=True) from None
        if response.status_code == 429:
            response.close()
            wait = _asked_wait(response.headers)
            raise PassingError("the Hub's rate limit is reached" + (f" for the next {wait} s" if wait else ""), wait)
        if response.status_code == 408 or response.status_code >= 500:
            response.close()
            raise PassingError(f"the Hub answered with error {response.status_code}", after=request, silence=response.status_code == 504)
        if response.is_success and "/api/" in request.url.path and "html" in response.headers.get("Content-Type", ""):
            response.close()
            raise PassingError("the Hub's answer made no sense", after=request)  # a proxy's page
        return response


@cache
def _install_client() -> None:
    huggingface_hub.set_client_factory(lambda: _Client(follow_redirects=True, timeout=None))


@dataclass(frozen=True)
class Patience:
    """How long to keep trying; times are in seconds."""

    attempts: int = 12
    first_wait: float = 0.1
    longest_wait: float = 3.0
    timeout: float = 15.0
    deadline: float = 45.0

    def call(self, action: Callable[[], T], *, retry_conflicts: bool = True, end: float | None = None) -> T:
        """Run `action`, which uses the Hub client and is harmless to repeat, or raise HubError.

        A call within another, or with an `end` on the monotonic clock, keeps to that deadline.
        """
        _install_client()
        end = min(time.monotonic() + self.deadline, end or math.inf, _deadline.get() or math.inf)
        attempt = 0
        while True:
            try:
                return self._once(action, retry_conflicts, end)
            except PassingError as error:
                backoff = min(self.first_wait * 2**attempt, self.longest_wait) * random.uniform(0.5, 1)
                wait, attempt = error.wait + backoff, attempt + 1
                if attempt >= self.attempts or time.monotonic() + wait > end:
                    raise HubError(str(error)) from None
                time.sleep(wait)

    def _once(self, action: Callable[[], T], retry_conflicts: bool, end: float) -> T:
        reset, reset_deadline = _timeout.set(self.timeout), _deadline.set(end)
        try:
            return action()
        except HfHubHTTPError as error:
            status = error.response.status_code
            if status in _CONFLICTS and retry_conflicts:
                raise PassingError("other commits kept getting in the way") from None
            raise HubError(f"the Hub refused with error {status}{_ADVICE.get(status, '')}", status) from None
        except huggingface_hub.errors.OfflineModeIsEnabled:
            raise HubError("HF_HUB_OFFLINE is set") from None
        except json.JSONDecodeError:
            raise PassingError("the Hub's answer made no sense") from None
        except ValueError as error:
            if "README.md" not in str(error):
                raise
            raise HubError(f"the Hub rejected the README's header: {' '.join(str(error).split())[:600]}", 400) from None
        finally:
            _timeout.reset(reset)
            _deadline.reset(reset_deadline)
