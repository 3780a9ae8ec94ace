"""A run's progress: one line that is redrawn on a terminal, and a plain line for each round anywhere else."""

import shutil
import time
from typing import TYPE_CHECKING, Self, TextIO

from estimator import Difference
from leaderboard.cli.terminal import DRAWN_EVERY, say
from leaderboard.common.display import duration, interval_text, percent, signed

if TYPE_CHECKING:
    from estimator.rounds.loop import Progress

_CLEAR_LINE = "\r\033[K"


def progress_line(progress: "Progress") -> str:
    parts = [f"{progress.benchmark.title}: {progress.items:,} of {progress.benchmark.size:,} items"]
    if figure := progress.figure:
        value = signed(figure.value) if isinstance(figure, Difference) else percent(figure.value)
        parts.append(f"{'average ' * progress.is_average}{value} ({interval_text(figure)})")
    if progress.seconds_left:
        parts.append(f"about {duration(progress.seconds_left)} left")
    return ", ".join(parts)


class ProgressLines:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_terminal, self._due = stream, stream.isatty(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if self._is_terminal:
            self._stream.write(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1])
        self._stream.flush()

    def note(self, text: str) -> None:
        self._draw("")
        say(text, self._stream)
        self._stream.flush()

    def show(self, progress: "Progress") -> None:
        if self._is_terminal and (progress.is_saved or time.monotonic() >= self._due):
            self._due = time.monotonic() + DRAWN_EVERY
            self._draw(progress_line(progress))
        elif progress.is_saved:
            self.note(progress_line(progress))
