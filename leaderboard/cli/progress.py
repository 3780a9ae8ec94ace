"""A run's progress: one line that is redrawn on a terminal, and plain lines anywhere else."""

import sys
import time

from tqdm import tqdm

from estimator import Difference
from estimator.rounds.progress import Progress
from leaderboard.cli.terminal import DRAWN_EVERY, say
from leaderboard.common.display import duration, interval_text, percent, signed

# Between two looks, a plain line comes at most this often.
LINE_SECONDS = 10


def progress_line(progress: Progress) -> str:
    parts = [progress.position]
    if figure := progress.figure:
        value = signed(figure.value) if isinstance(figure, Difference) else percent(figure.value)
        parts.append(f"{'average ' * progress.is_average}{value} ({interval_text(figure)})")
    if progress.seconds_left:
        parts.append(f"{'at least' if progress.is_least else 'about'} {duration(progress.seconds_left)} left")
    return ", ".join(parts)


class ProgressLines:
    def __init__(self) -> None:
        self._stream = sys.stderr  # the harness is run with another in its place
        self._next_line = 0.0
        self.bar = tqdm(bar_format="{desc}", mininterval=DRAWN_EVERY, dynamic_ncols=True, leave=False, disable=None)

    def note(self, text: str) -> None:
        self.bar.clear()
        say(text, self._stream)

    def show(self, progress: Progress) -> None:
        if not self.bar.disable:
            self.bar.set_description_str(progress_line(progress), refresh=progress.is_look)
            self.bar.update()
        elif progress.is_look or time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + LINE_SECONDS
            self.note(progress_line(progress))
