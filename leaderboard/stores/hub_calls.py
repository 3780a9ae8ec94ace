"""Calls to the Hub with a deadline and bounded retries. Only what the Hub or the network caused is retried."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from leaderboard.common.deadline import REQUEST_SECONDS, end_within
from leaderboard.common.errors import StoreError
from leaderboard.stores import transport
from leaderboard.stores.transport import ConflictError, TransientError

T = TypeVar("T")
_CONFLICTS = (409, 412)
_ADVICE = dict.fromkeys((401, 403), "; check that HF_TOKEN is set and may write there")


class HubError(StoreError):
    """Its message is made here and never from the response, so it cannot hold a token."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


def _error(state: RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


@dataclass(frozen=True)
class RetryPolicy:
    """How long to keep trying; times are in seconds."""

    attempts: int = 12
    first_wait: float = 0.1
    longest_wait: float = 3.0
    timeout: float = 15.0
    deadline: float = REQUEST_SECONDS
    settling: float = 30.0
    """How long the Hub may go on with a commit that it did not answer."""
    counts_conflicts: bool = True
    """Whether a try that another commit got ahead of is one of the `attempts`."""

    def call(self, action: Callable[[], T], *, retry_conflicts: bool = True, end: float | None = None) -> T:
        """Run `action`, which uses the Hub client and is harmless to repeat, or raise HubError.

        A call within a request or another call, or with an `end` on the monotonic clock, keeps to that deadline.
        """
        transport.install()
        outer = transport.limits.get()
        end = min(end_within(self.deadline), end or math.inf, outer.end if outer else math.inf)
        backoff, counted = wait_random_exponential(self.first_wait, self.longest_wait), count(1)

        def is_spent(state: RetryCallState) -> bool:
            is_counted = self.counts_conflicts or not isinstance(_error(state), ConflictError)
            return time.monotonic() + state.upcoming_sleep > end or (is_counted and next(counted) >= self.attempts)

        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            wait=lambda state: _error(state).wait + backoff(state),
            stop=is_spent,
            reraise=True,
        )
        try:
            return retrying(self._once, action, retry_conflicts, end)
        except TransientError as error:
            raise HubError(str(error)) from None

    def _once(self, action: Callable[[], T], retry_conflicts: bool, end: float) -> T:
        reset = transport.limits.set(transport.Limits(self.timeout, end))
        try:
            return action()
        except OfflineModeIsEnabled:
            raise HubError("HF_HUB_OFFLINE is set") from None
        except json.JSONDecodeError:
            raise TransientError("the Hub's answer made no sense") from None
        except (HfHubHTTPError, OSError) as error:  # before 1.0, the client also raises those of `requests`
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status is None:
                raise
            if status in _CONFLICTS and retry_conflicts:
                raise ConflictError("other commits kept getting in the way") from None
            raise HubError(f"the Hub refused with error {status}{_ADVICE.get(status, '')}", status) from None
        except ValueError as error:
            if "README.md" not in str(error):
                raise
            reasons = " ".join(str(error).split())[:600]
            raise HubError(f"the Hub rejected the README's header: {reasons}", 400) from None
        finally:
            transport.limits.reset(reset)
