"""What all visitors share, and how a visitor's own uploads are found beside the board's rows."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from urllib.parse import urlencode

import gradio as gr

from estimator import InputError, Run, Suite, load_suite, open_calibration
from estimator.benchmarks import DEFAULT_SUITE, builtin_suites
from estimator.notices import excerpt, first_few
from estimator.runs.run import in_best_suite
from leaderboard.board.entry import Entry
from leaderboard.board.live import SCORED_WHILE_WAITING, LiveBoard
from leaderboard.board.loading import Loader
from leaderboard.board.snapshot import Snapshot
from leaderboard.board.task_boards import Directory, TaskBoards
from leaderboard.common.errors import LoadingError, StoreError
from leaderboard.common.settings import Settings
from leaderboard.hosting.service import Service
from leaderboard.records.tags import is_of_own_task
from leaderboard.stores import Contents
from leaderboard.stores.base import Head
from leaderboard.ui.arrivals import reuse_board_after
from leaderboard.ui.login import account_of
from leaderboard.ui.upload_labels import upload_labels
from leaderboard.ui.uploads import UploadedFiles
from leaderboard.ui.visits import UPLOAD, Visit, Visits

Choices = list[tuple[str, str]]
OFFERED_ROWS = 100
SWEEP_SECONDS = 60


@dataclass(frozen=True)
class Context:
    service: Service
    boards: dict[str, LiveBoard]
    """By suite; the first is the one that the page opens on."""
    task_boards: TaskBoards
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
        context = cls(
            service,
            boards,
            TaskBoards(settings.home / "cache"),
            Loader(service.store, boards.values()),
            UploadedFiles(uploads),
        )
        threading.Thread(target=context._sweep, name="tinyboard-sweeper", daemon=True).start()
        return context

    def load(self) -> None:
        try:
            self.loader.load()
        finally:
            self.service.end_loading()
        for live in self.boards.values():
            live.keep_cache()
        contents = self.service.last_copy()
        for board in reversed(list(self.directory().boards.values())):
            if board.rows > SCORED_WHILE_WAITING:
                self.task_boards.live(board).of(contents)

    def _sweep(self) -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            self.visits.sweep()
            self.files.sweep_stale()

    @property
    def suites(self) -> list[Suite]:
        return [live.suite for live in self.boards.values()]

    def live(self, suite: str | None = None) -> LiveBoard:
        """Return the board of a suite or of a task. By default it is the one that the page opens on."""
        if not suite or suite in self.boards:
            return self.boards[suite or next(iter(self.boards))]
        directory = self.task_boards.directory(self.service.contents())
        if board := directory.named(suite):
            return self.task_boards.live(board)
        names = [*self.boards, *dict.fromkeys(board.task.key for board in directory.boards.values())]
        raise InputError(f"`suite` cannot be {excerpt(suite)}. Choose one of: {first_few(names, 12)}.")

    def directory(self) -> Directory:
        """Return the tasks' boards, or none while the store cannot be read."""
        with suppress(StoreError):
            return self.task_boards.directory(self.service.contents())
        return Directory()

    def board_keys(self, run: Run) -> list[str]:
        """Return the keys of the boards that a run is on, or would join: its suite's, and then its other tasks'."""
        of_tasks = [board.key for board in self.directory().of_run(run).values()]
        return [run.suite.key] * (run.suite.key in self.boards and bool(run.suite.benchmarks)) + of_tasks

    def boards_in_links(self, run: Run) -> list[str]:
        return list(map(self.in_links, self.board_keys(run)))

    def in_links(self, suite: str) -> str:
        return "" if suite == next(iter(self.boards)) else suite

    def link_to(self, suite: Suite, tab: str, **more: str) -> str:
        """Return the query of a link to a tab with this suite in view. Defaults are left out."""
        query = {"tab": "" if tab == "board" else tab, "suite": self.in_links(suite.key), **more}
        return urlencode({name: value for name, value in query.items() if value})

    def board(self, suite: str | None = None, waits: bool = True) -> Snapshot:
        """Return a suite's board. Raises UnloadedError rather than show a board that could not be loaded as empty.

        Unless it `waits`, many new rows are scored in another thread, and it raises LoadingError meanwhile.
        """
        live = self.live(suite)
        # In a crowd, requests wait while rows are added. One new board then serves all that were waiting.
        if latest := self._latest.get(live.suite.key):
            read_at, board = latest
            if read_at > reuse_board_after.get():
                return board
        read_at, contents = time.monotonic(), self.service.contents()
        if not waits and live.is_catching_up(contents):
            raise LoadingError("The board's rows are still loading.")
        board = live.of(contents)
        self._latest[live.suite.key] = read_at, board
        return board

    def visit(self, request: gr.Request) -> Visit:
        return self.visits.of(request.session_hash)

    def account(self, request: gr.Request, profile: gr.OAuthProfile | None) -> str | None:
        return account_of(self.service.settings, request, profile)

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
        contents = self.service.last_copy()
        newest = _newest_rows(contents, frozenset(tag for live in self.boards.values() for tag in live.tags))
        uploads, offered = upload_labels(visit), {}
        for key in chosen or []:
            if key in uploads:
                offered[key] = uploads[key]
            elif row := contents.row(key):
                offered[key] = _row_label(contents.heads[row.id])
        if words := search.lower().split():
            matching = (head for head in newest if _has_words(head, contents, words))
            offered |= {head.id: _row_label(head) for head in islice(matching, OFFERED_ROWS)}
        offered |= dict(reversed(uploads.items()))
        offered |= {head.id: _row_label(head) for head in newest[:OFFERED_ROWS]}
        return [(text, key) for key, text in offered.items()][: OFFERED_ROWS + len(visit.runs)]


@lru_cache(1)
def _newest_rows(contents: Contents, digests: frozenset[str]) -> list[Head]:
    """Return the rows that are on any board, given the digests of the suites' benchmarks."""
    shown = (
        ids
        for tags, ids in contents.rows_by_tags.items()
        if any(tag in digests or is_of_own_task(tag) for tag in tags.split())
    )
    return sorted((contents.heads[key] for ids in shown for key in ids), key=attrgetter("created"), reverse=True)


def _has_words(head: Head, contents: Contents, words: list[str]) -> bool:
    owner = contents.owner(head.id) if head.target else head.account
    text = f"{head.model} {head.label or ''} {owner or ''} {head.author or ''}".lower()
    return all(map(text.__contains__, words))


def _row_label(head: Head) -> str:
    date = datetime.fromtimestamp(head.created, UTC)
    return f"{head.model}{f' ({head.label})' * bool(head.label)} · {date:%Y-%m-%d} · {head.id[:6]}"
