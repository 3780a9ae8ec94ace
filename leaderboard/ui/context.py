"""What all visitors share, and how a visitor's own uploads are named beside the board's rows."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

import gradio as gr

from estimator import InputError, Suite, load_suite, open_calibration
from estimator.benchmarks import DEFAULT_SUITE, builtin_suites
from estimator.notices import excerpt
from estimator.runs.run import in_best_suite
from leaderboard.board.entry import Entry
from leaderboard.board.live import LiveBoard
from leaderboard.board.loading import Loader
from leaderboard.board.snapshot import Snapshot, cached
from leaderboard.board.view import BEST, View
from leaderboard.common.errors import StoreError
from leaderboard.common.settings import Settings
from leaderboard.hosting.service import Service
from leaderboard.ui.arrivals import reuse_board_after
from leaderboard.ui.uploads import UploadedFiles
from leaderboard.ui.visits import UPLOAD, Visit, Visits

Choices = list[tuple[str, str]]
OFFERED_ROWS = 50
SWEEP_SECONDS = 60


@dataclass(frozen=True)
class Context:
    service: Service
    boards: dict[str, LiveBoard]
    """By suite; the first is the one that the page opens on."""
    loader: Loader
    files: UploadedFiles = field(default_factory=UploadedFiles)
    visits: Visits = field(default_factory=Visits)
    _latest: dict[str, tuple[float, Snapshot]] = field(default_factory=dict)
    """By suite, the last board and when the store was read for it."""

    @classmethod
    def open(cls, settings: Settings, uploads: Path | None = None) -> "Context":
        """Return a context whose boards are loaded."""
        context = cls.unloaded(settings, uploads)
        context.load()
        return context

    @classmethod
    def unloaded(cls, settings: Settings, uploads: Path | None = None) -> "Context":
        """Return a context that can serve the page at once, and says that rows are loading until `load` is done."""
        official = open_calibration(settings.official) if settings.official else None
        suites = [*([load_suite(settings.suite)] if settings.suite else []), *builtin_suites()]
        boards: dict[str, LiveBoard] = {}
        for suite in suites:
            if suite.key not in boards:
                boards[suite.key] = LiveBoard(
                    suite, official if suite is DEFAULT_SUITE else None, settings.home / "cache"
                )
        service = Service(settings)
        service.start_loading()
        context = cls(service, boards, Loader(service.store, boards.values()), UploadedFiles(uploads))
        threading.Thread(target=context._sweep, name="tinyboard-sweeper", daemon=True).start()
        return context

    def load(self) -> None:
        try:
            self.loader.load()
        finally:
            self.service.end_loading()
        for live in self.boards.values():
            live.keep_cache()

    def _sweep(self) -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            self.visits.sweep()
            self.files.sweep_stale()

    @property
    def suites(self) -> list[Suite]:
        return [live.suite for live in self.boards.values()]

    def live(self, suite: str | None = None) -> LiveBoard:
        if suite and suite not in self.boards:
            raise InputError(f"`suite` cannot be {excerpt(suite)}. Choose one of: {', '.join(self.boards)}.")
        return self.boards[suite] if suite else next(iter(self.boards.values()))

    def in_links(self, suite: Suite) -> str:
        return "" if suite.key == next(iter(self.boards)) else suite.key

    def link_to(self, suite: Suite, tab: str, **more: str) -> str:
        """Return the query of a link to a tab with this suite in view. Defaults are left out."""
        query = {"tab": "" if tab == "board" else tab, "suite": self.in_links(suite), **more}
        return urlencode({name: value for name, value in query.items() if value})

    def board(self, suite: str | None = None) -> Snapshot:
        """Return a suite's board. Raises UnloadedError rather than show a board that could not be loaded as empty."""
        live = self.live(suite)
        # In a crowd, requests wait while rows are added. One new board then serves all that were waiting.
        if latest := self._latest.get(live.suite.key):
            read_at, board = latest
            if read_at > reuse_board_after.get():
                return board
        read_at = time.monotonic()
        board = live.of(self.service.contents())
        self._latest[live.suite.key] = read_at, board
        return board

    def visit(self, request: gr.Request) -> Visit:
        return self.visits.of(request.session_hash)

    def entry(self, key: str | None, visit: Visit) -> Entry | None:
        """Return the upload or the row of this key. An amended row's old id leads to the new one."""
        if not key or key.startswith(UPLOAD):
            return Entry(visit.drafted(key)) if key and key in visit.runs else None
        submission = self.service.contents().row(key)
        run = submission and in_best_suite(submission.run, self.suites)
        return Entry(run, submission) if run and run.benchmarks else None

    def choices(self, visit: Visit, search: str = "", chosen: list[str] | None = None) -> Choices:
        """Return a picker's choices: what is chosen, the rows that match, the visitor's uploads, and the newest rows.

        A search reorders the list but never shortens it, because Gradio's dropdown breaks if it shrinks while open.
        """
        try:
            boards = [self.board(suite) for suite in self.boards]
        except StoreError:
            boards = []
        offered = {
            key: label(key, entry)
            for key in chosen or []
            if (boards or key in visit.runs) and (entry := self.entry(key, visit))
        }
        for board in boards if search.strip() else ():
            offered |= _newest(board, search)
        offered |= dict(reversed(upload_labels(visit).items()))
        for board in boards:
            offered |= _newest(board, "")
        return [(text, key) for key, text in offered.items()][: OFFERED_ROWS * len(boards) + len(visit.runs)]


@cached
def _newest(board: Snapshot, words: str) -> dict[str, str]:
    if not board.submissions:
        return {}
    positions = board.positions(View(search=words, source="submitted", sort="created"))[:OFFERED_ROWS]
    rows = board.table(BEST)[["id", "model", "label", "created"]].take(positions).fillna("").to_numpy().tolist()
    return {
        key: f"{model}{f' ({row_label})' * bool(row_label)} · {created[:10]} · {key[:6]}"
        for key, model, row_label, created in rows
    }


def label(key: str, entry: Entry) -> str:
    if entry.submission:
        return f"{entry.name} · {entry.submission.created:%Y-%m-%d} · {key[:6]}"
    return f"{entry.name} · your upload {key.removeprefix(UPLOAD)}"


def upload_labels(visit: Visit) -> dict[str, str]:
    """Name the visitor's uploads, oldest first. Only those that their name does not tell apart are numbered."""
    entries = {key: Entry(visit.drafted(key)) for key in list(visit.runs)}
    namesakes = Counter(entry.name for entry in entries.values())
    return {
        key: label(key, entry) if namesakes[entry.name] > 1 else f"{entry.name} · yours"
        for key, entry in entries.items()
    }
