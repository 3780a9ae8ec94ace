"""Calls to the Hub with a timeout and bounded retries.

By itself the client waits for ever on a silent server, retries some requests for minutes and others never. So it is
given an HTTP client that turns every passing failure into an exception, and all retrying is done here.
"""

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

from leaderboard.errors import StoreError

T = TypeVar("T")
_timeout: ContextVar[float | None] = ContextVar("timeout", default=None)
_CONFLICTS = (409, 412)


class HubError(StoreError):
    """Its message is made here and never from the response, so it cannot hold a token."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class PassingError(Exception):
    """A failure that is worth another try, after at least `wait` seconds."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


def _asked_wait(headers: httpx2.Headers) -> float:
    limit, after = parse_ratelimit_headers(headers), headers.get("Retry-After", "")
    return limit.reset_in_seconds if limit and not limit.remaining else int(after) if after.isdecimal() else 0


class _Client(httpx2.Client):
    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if huggingface_hub.is_offline_mode():
            raise huggingface_hub.errors.OfflineModeIsEnabled("HF_HUB_OFFLINE is set")
        if (timeout := _timeout.get()) is None:  # another library's request
            return super().send(request, **options)
        request.extensions["timeout"] = httpx2.Timeout(timeout).as_dict()
        try:
            response = super().send(request, **options)
        except httpx2.TimeoutException:
            raise PassingError("the Hub did not answer in time") from None
        except httpx2.RequestError:
            raise PassingError("the Hub cannot be reached") from None
        if response.status_code == 429:
            response.close()
            wait = _asked_wait(response.headers)
            raise PassingError("the Hub's rate limit is reached" + (f" for the next {wait} s" if wait else ""), wait)
        if response.status_code == 408 or response.status_code >= 500:
            response.close()
            raise PassingError(f"the Hub answered with error {response.status_code}")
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

    def call(self, action: Callable[[], T], *, retry_conflicts: bool = True) -> T:
        """Run `action`, which uses the Hub client and is harmless to repeat, or raise HubError."""
        _install_client()
        end = time.monotonic() + self.deadline
        attempt = 0
        while True:
            try:
                return self._once(action, retry_conflicts)
            except PassingError as error:
                backoff = min(self.first_wait * 2**attempt, self.longest_wait) * random.uniform(0.5, 1)
                wait, attempt = error.wait + backoff, attempt + 1
                if attempt >= self.attempts or time.monotonic() + wait > end:
                    raise HubError(str(error)) from None
                time.sleep(wait)

    def _once(self, action: Callable[[], T], retry_conflicts: bool) -> T:
        reset = _timeout.set(self.timeout)
        try:
            return action()
        except HfHubHTTPError as error:
            status = error.response.status_code
            if status in _CONFLICTS and retry_conflicts:
                raise PassingError("other commits kept getting in the way") from None
            advice = "; check that HF_TOKEN is set and may write there" if status in (401, 403) else ""
            raise HubError(f"the Hub refused with error {status}{advice}", status) from None
        except huggingface_hub.errors.OfflineModeIsEnabled:
            raise HubError("HF_HUB_OFFLINE is set") from None
        except (ValueError, KeyError, TypeError):  # a proxy's page, say, where JSON was due
            raise PassingError("the Hub's answer made no sense") from None
        finally:
            _timeout.reset(reset)
