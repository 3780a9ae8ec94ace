"""What each visitor has uploaded and typed. It is in memory only, and goes soon after the visitor does."""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from estimator import InputError, Run, Table
from leaderboard.records.drafts import with_typed_facts

UPLOAD = "upload-"
EARLIER_RUNS = 20
# A broken connection looks like leaving, so there is time to come back.
AFTER_LEAVING, WHILE_IDLE = 300, 12 * 3600
MOST_RUNS = 5_000


@dataclass(frozen=True)
class Typed:
    """The submit form's fields, as typed."""

    name: str = ""
    label: str = ""
    note: str = ""
    billions: str = ""
    full: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run) -> "Typed":
        return cls(run.model or "", "" if run.label == run.model else run.label or "", run.note or "")

    def applied_to(self, run: Run) -> Run:
        texts = {
            "model": self.name.strip() or None,
            "label": self.label.strip() or None,
            "note": self.note.strip() or None,
        }
        full = {key: text for key, text in self.full.items() if key in run.benchmarks}
        return replace(with_typed_facts(run, self.billions, full), **texts)  # type: ignore[arg-type]


@dataclass(eq=False)
class Visit:
    token: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    """Names the visit in the address of its report."""
    runs: dict[str, Run] = field(default_factory=dict)
    """By key, oldest first."""
    typed: dict[str, Typed] = field(default_factory=dict)
    batches: dict[str, list[str]] = field(default_factory=dict)
    """By key, the keys of all the runs that it was uploaded with."""
    questions: dict[str, dict[int, str]] = field(default_factory=dict)
    """By a benchmark's digest, the text that this visitor asked the Hub for."""
    pasted: tuple[str, str] | None = None
    """The text and the choice of benchmark that were last scored, or tried."""
    of_paste: set[str] = field(default_factory=set)
    """The keys of the runs that came of it."""
    table: tuple[list[Run], Table] | None = None
    """The last that was shown, with its runs."""
    amending: str | None = None
    """The row whose facts the model's page has in its fields."""
    count: int = 0
    expires: float = 0.0

    def add(self, runs: list[Run]) -> list[str]:
        for key in list(self.runs)[:-EARLIER_RUNS]:
            for kept in (self.runs, self.typed, self.batches):
                kept.pop(key, None)
        keys = [f"{UPLOAD}{self.count + number}" for number in range(1, len(runs) + 1)]
        self.count += len(runs)
        self.runs |= dict(zip(keys, runs, strict=True))
        self.batches |= dict.fromkeys(keys, keys)
        return keys

    def drafted(self, key: str) -> Run:
        """The run with what was typed about it, as far as that is valid."""
        run, typed = self.runs[key], self.typed.get(key)
        for own in (typed, replace(typed, billions="", full={})) if typed else ():
            with suppress(InputError):
                return own.applied_to(run)
        return run

    def batch(self, key: str) -> list[str]:
        """Those of the run's own suite."""
        suite = self.runs[key].suite.key
        return [own for own in self.batches[key] if own in self.runs and self.runs[own].suite.key == suite]


class Visits:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._visits: dict[str, Visit] = {}

    def __len__(self) -> int:
        return len(self._visits)

    def of(self, session: str | None) -> Visit:
        with self._lock:
            visit = self._visits[session or ""] = self._visits.pop(session or "", Visit())
            visit.expires = time.monotonic() + WHILE_IDLE
            return visit

    def with_token(self, token: str) -> Visit | None:
        with self._lock:
            return next((visit for visit in self._visits.values() if visit.token == token), None)

    def leave(self, session: str | None) -> None:
        if visit := self._visits.get(session or ""):
            visit.expires = time.monotonic() + AFTER_LEAVING

    def sweep(self, now: float | None = None) -> None:
        """Drop those that have expired and, beyond a limit for all together, those that were heard of longest ago."""
        now, held = now or time.monotonic(), 0
        with self._lock:
            for session, visit in reversed(list(self._visits.items())):
                held += len(visit.runs)
                if visit.expires < now or (visit.runs and held > MOST_RUNS):
                    del self._visits[session]
