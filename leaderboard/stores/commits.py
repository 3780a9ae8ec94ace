"""Keep within the Hub's hourly limit on commits, which all who write to a dataset share."""

import threading
import time
from collections import deque

from leaderboard.common.settings import COMMITS_PER_HOUR

HOUR = 3600.0
# Beyond this share of the budget, a submission waits a moment for others to share its commit.
SCARCE, GATHERING_SECONDS = 0.75, 3.0


class CommitBudget:
    """Counts this process's commits, and the other replicas' as far as polling shows them."""

    def __init__(self, per_hour: int = COMMITS_PER_HOUR, gathering: float = GATHERING_SECONDS) -> None:
        self._per_hour, self._gathering, self._lock = per_hour, gathering, threading.Lock()
        self._times: deque[float] = deque()

    def spend(self) -> None:
        with self._lock:
            self._times.append(time.monotonic())

    def wait(self) -> float:
        """Return the seconds until the next commit should be made."""
        now = time.monotonic()
        with self._lock:
            while self._times and self._times[0] < now - HOUR:
                self._times.popleft()
            if len(self._times) >= self._per_hour:
                return self._times[-self._per_hour] + HOUR - now
            is_scarce = len(self._times) >= SCARCE * self._per_hour
            return max(self._times[-1] + self._gathering - now, 0.0) if is_scarce else 0.0

    @property
    def is_spent(self) -> bool:
        return self.wait() > self._gathering
