"""What all visitors share, and how a visitor's own uploads are named beside the board's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from estimator import Run, open_calibration
from leaderboard.board.entry import Entry
from leaderboard.board.live import LiveBoard, measures_for
from leaderboard.board.snapshot import Snapshot
from leaderboard.board.view import View
from leaderboard.hosting.service import Service
from leaderboard.common.settings import Settings
from leaderboard.ui.uploads import UploadedFiles

Uploads = Mapping[str, Run]
"""One visitor's scored runs by key, oldest first. It lives in that visitor's session only."""
Choices = list[tuple[str, str]]
UPLOAD = "upload-"
OFFERED_ROWS = 50


@dataclass(frozen=True)
class Context:
    service: Service
    live: LiveBoard
    files: UploadedFiles = field(default_factory=UploadedFiles)

    @classmethod
    def open(cls, settings: Settings) -> "Context":
        official = open_calibration(settings.official) if settings.official else None
        context = cls(Service(settings), LiveBoard(measures_for(official)))
        context.service.store.watch()
        context.board()
        return context

    def board(self) -> Snapshot:
        return self.live.of(self.service.store.current())

    def entry(self, key: str | None, uploads: Uploads) -> Entry | None:
        return _entry(key or "", uploads, self.board())

    def choices(self, uploads: Uploads, search: str = "", chosen: list[str] | None = None) -> Choices:
        """For a picker: what is chosen, the rows that match, the visitor's uploads, and the newest rows.

        A search reorders the list but never shortens it, because Gradio's dropdown breaks if it shrinks while open.
        """
        board = self.board()

        def newest(words: str) -> list[str]:
            return list(board.select(View(search=words, source="submitted", sort="created")).id[:OFFERED_ROWS])

        matching = newest(search) if search.strip() else []
        keys = dict.fromkeys([*(chosen or []), *matching, *reversed(list(uploads)), *newest("")])
        offered = [(label(key, entry), key) for key in keys if (entry := _entry(key, uploads, board))]
        return offered[: OFFERED_ROWS + len(uploads)]


def _entry(key: str, uploads: Uploads, board: Snapshot) -> Entry | None:
    if key in uploads:
        return Entry(uploads[key])
    submission = board.submissions.get(key)
    return Entry(submission.run, submission) if submission else None


def label(key: str, entry: Entry) -> str:
    if entry.submission:
        return f"{entry.name} · {entry.submission.created:%Y-%m-%d} · {key[:6]}"
    return f"{entry.name} · your upload {key.removeprefix(UPLOAD)}"
