"""Whose token this is."""

import hashlib
import threading
import time

from huggingface_hub import HfApi

from leaderboard.common.errors import RefusedError, StoreError
from leaderboard.stores.hub_calls import HubError, RetryPolicy

# The Hub limits `whoami` strictly. A revoked token goes on working for at most this long.
REMEMBER_SECONDS = 600
REMEMBER_TOKENS = 10_000
_RETRY_POLICY = RetryPolicy(attempts=6, deadline=15.0)


class Accounts:
    def __init__(self, retry_policy: RetryPolicy = _RETRY_POLICY) -> None:
        self._retry_policy, self._lock = retry_policy, threading.Lock()
        self._known: dict[bytes, tuple[float, str | None]] = {}

    def name_of(self, token: str) -> str:
        key = hashlib.sha256(token.encode("utf-8", "replace")).digest()
        expires, name = self._known.get(key, (0.0, None))
        if expires <= time.monotonic():
            name = self._ask(token)
            with self._lock:
                self._known[key] = (time.monotonic() + REMEMBER_SECONDS, name)
                if len(self._known) > REMEMBER_TOKENS:
                    del self._known[next(iter(self._known))]
        if name is None:
            raise RefusedError("The Hub does not accept this token as a user's. Make a new one in your Hub settings.")
        return name

    def _ask(self, token: str) -> str | None:
        if not (token.isascii() and token.isprintable() and token.strip()):
            return None
        try:
            answer = self._retry_policy.call(lambda: HfApi().whoami(token.strip()))
        except HubError as error:
            if error.status in (401, 403):
                return None
            raise StoreError(f"Not saved: your token could not be checked, since {error}. Try again later.") from None
        return answer.get("name") if answer.get("type") == "user" else None
