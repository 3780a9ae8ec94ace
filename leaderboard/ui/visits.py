"""What each visitor has uploaded and typed. It is in memory only, and goes soon after the visitor does."""

import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from estimator import InputError, Run, Table
from leaderboard.hosting.planning import Seen, last_stored
from leaderboard.hosting.service import Draft
from leaderboard.records import Submission
from leaderboard.records.drafts import combined, is_same_model, label_without_name
from leaderboard.records.facts import changes, facts_of, is_in_form
from leaderboard.stores import Contents
from leaderboard.ui.attempts import Attempts
from leaderboard.ui.typed import Typed

UPLOAD = "upload-"
EARLIER_RUNS = 20
# A broken connection looks like leaving, so there is time to come back.
AFTER_LEAVING, WHILE_IDLE = 300, 12 * 3600
MAX_RUNS = 5_000


class Kept(NamedTuple):
    """What the browser held of a form when the page was reloaded."""

    run: str
    """The key of the upload that was shown."""
    boxes: Mapping[str, str]


class Input(NamedTuple):
    """An upload or a pasted text, with what was chosen for it."""

    files: Sequence[str] = ()
    text: str = ""
    benchmark: str | None = None
    seed: str = ""
    tasks: Sequence[str] = ()
    metrics: Sequence[str] = ()
    id_column: str | None = None


@dataclass(eq=False)
class Visit:
    token: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    """Names the visit in the address of its report."""
    tab: str | None = None
    """The browser tab's secret, by which it finds the visit again after a reload."""
    runs: dict[str, Run] = field(default_factory=dict)
    """By key, oldest first."""
    typed: dict[str, Typed] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)
    """The keys of the runs whose name was typed in their own form."""
    attempts: Attempts = field(default_factory=Attempts)
    withdrawn: set[str] = field(default_factory=set)
    """The ids of the submitted rows whose withdrawal the submit form has heard of."""
    reloaded: dict[str, Kept] = field(default_factory=dict)
    """By tab, for each form that has not been drawn since a reload."""
    batches: dict[str, list[str]] = field(default_factory=dict)
    """By key, the keys of all the runs that it was uploaded with."""
    questions: dict[str, dict[int, str]] = field(default_factory=dict)
    """By a benchmark's digest, the text that this visitor asked the Hub for."""
    pasted: Input | None = None
    """The last input, if it was a text and could be scored."""
    waiting: Input | None = None
    """A table whose columns are yet to be chosen. Its files are kept until then."""
    of_paste: set[str] = field(default_factory=set)
    """The keys of the runs that came of `pasted`."""
    unjoined: tuple[str, str] | None = None
    """The keys of a run, and of an input that is added to it only if the visitor confirms that."""
    table: tuple[list[Run], Table] | None = None
    """The last that was shown, with its runs."""
    shown_run: str = ""
    """The key of the upload in the submit form."""
    drawn_form: tuple[str, Typed] | None = None
    """The upload and the form that the result's figures were last drawn from."""
    shown_row: str = ""
    """The id of the version of a row that the amend form was filled from."""
    opened: str = ""
    """The key of the run or row on the tab Model."""
    count: int = 0
    expires: float = 0.0

    def add(self, runs: list[Run]) -> list[str]:
        for key in list(self.runs)[:-EARLIER_RUNS]:
            for kept in (self.runs, self.typed, self.attempts.seen, self.batches):
                kept.pop(key, None)
        keys = [f"{UPLOAD}{self.count + number}" for number in range(1, len(runs) + 1)]
        self.count += len(runs)
        self.typed |= {
            key: Typed.of(replace(run, label=label_without_name(run))) for key, run in zip(keys, runs, strict=True)
        }
        self.batches |= dict.fromkeys(keys, keys)
        self.runs |= dict(zip(keys, runs, strict=True))
        self.named &= self.runs.keys()
        return keys

    def join(self, key: str, addition: Run, is_confirmed: bool = False) -> None:
        """Add an input to a run. The form takes a name or a size from it, where it has none."""
        typed = self.typed[key]
        run = self.runs[key] = combined(self.runs[key], addition, typed.name.strip(), is_confirmed)
        read = Typed.of(run)
        kept = {name: text for name, text in typed.full.items() if text and run.benchmarks[name].full_source != "logs"}
        name, billions = typed.name or read.name, typed.billions or read.billions
        self.typed[key] = replace(typed, name=name, billions=billions, full=read.full | kept)

    def uploaded_with(self, key: str) -> list[str]:
        """Return the keys of all runs of the same upload."""
        return [other for other in self.batches[key] if other in self.runs]

    def batch(self, key: str) -> list[str]:
        """Return the keys of the upload's runs that are of this run's suite."""
        suite = self.runs[key].suite.key
        return [other for other in self.uploaded_with(key) if self.runs[other].suite.key == suite]

    def retype(self, key: str, typed: Typed) -> None:
        """Keep a run's form. A new name goes to the same model's other runs too, unless they were given their own."""
        is_renamed, self.typed[key] = typed.name != self.typed[key].name, typed
        if not is_renamed:
            return
        self.named.add(key)
        for other in set(self.uploaded_with(key)) - self.named:
            if is_same_model(self.runs[key], self.runs[other]):
                self.typed[other] = replace(self.typed[other], name=typed.name)

    def last_saved(self, key: str, contents: Contents) -> Seen | None:
        """Return what the run's form last saved, if it has a row."""
        return last_stored(self.attempts.seen.get(key, ()), contents)

    def follow_rows(self, contents: Contents) -> bool:
        """Take into each run's form what was amended in its row elsewhere. Return whether any row has changed or gone.

        A box that holds a change of the visitor's which is not saved yet is left alone.
        """
        saving = {key for attempt in self.attempts if attempt.is_pending for key in attempt.keys}
        has_changed = False
        for key in self.runs.keys() - saving:
            seen = self.last_saved(key, contents)
            if not seen or seen.version in self.withdrawn:
                continue
            row = contents.row(seen.version)
            if not row:
                self.withdrawn.add(seen.version)
            elif row.id != seen.version:
                self._take_over(key, seen, row)
            has_changed |= not row or row.id != seen.version
        return has_changed

    def _take_over(self, key: str, seen: Seen, row: Submission) -> None:
        try:
            unsaved = changes(seen.facts, facts_of(self.drafts([key])[0].submission()))
        except InputError:  # the form is being typed in
            return
        amended = changes(seen.facts, facts_of(row))
        taken = {name: value for name, value in amended.items() if is_in_form(name) and name not in unsaved}
        self.typed[key] = self.typed[key].taking(taken, Typed.of(row.run, row.author))
        self.attempts.seen[key].append(Seen(row.id, seen.facts | taken))

    def mistakes(self, key: str) -> list[InputError]:
        return self.typed[key].valid_part(self.runs[key])[1]

    def drafted(self, key: str) -> Run:
        """Return the run with what was typed about it, as far as that is valid."""
        run, typed = self.runs[key], self.typed[key]
        try:
            return typed.applied_to(run)
        except InputError:
            return typed.valid_part(run)[0].applied_to(run)

    def drafts(self, keys: Sequence[str], shown: str | None = None) -> list[Draft]:
        """Return the runs as they are to be stored. Those without an author take that of the run `shown`."""
        drafts = []
        for key in keys:
            run, typed = self.runs[key], self.typed[key]
            if shown and not typed.author.strip():
                typed = replace(typed, author=self.typed[shown].author)
            try:
                if len(keys) > 1 and not typed.name.strip():
                    raise InputError("It has no name. Choose it under Run, and give it one.")
                drafts.append(Draft(typed.applied_to(run), typed.author, self.attempts.seen.get(key, ())))
            except InputError as error:
                raise InputError(f"{run.name}: {error}") if len(keys) > 1 else error from None
        return drafts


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

    def resume(self, session: str | None, tab: str) -> None:
        """Hand a tab's visit over to the session that its reloaded page has begun."""
        with self._lock:
            if earlier := next((name for name, visit in self._visits.items() if visit.tab == tab), None):
                self._visits[session or ""] = self._visits.pop(earlier)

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
                if visit.expires < now or (visit.runs and held > MAX_RUNS):
                    del self._visits[session]
