"""A run's progress: one line that is redrawn on a terminal, and a plain line for each round anywhere else."""

import sys

from tqdm import tqdm

from estimator import Difference
from estimator.rounds.loop import Progress
from leaderboard.cli.terminal import DRAWN_EVERY, say
from leaderboard.common.display import duration, interval_text, percent, signed


def progress_line(progress: Progress) -> str:
    parts = [f"{progress.task.title}: {progress.items:,} of {progress.task.size:,} items"]
    parts += [f"repeat {progress.repeat + 1}"] * bool(progress.repeat)
    if figure := progress.figure:
        value = signed(figure.value) if isinstance(figure, Difference) else percent(figure.value)
        parts.append(f"{'average ' * progress.is_average}{value} ({interval_text(figure)})")
    if progress.seconds_left:
        parts.append(f"about {duration(progress.seconds_left)} left")
    return ", ".join(parts)


class ProgressLines:
    def __init__(self) -> None:
        self._stream = sys.stderr  # the harness is run with another in its place
        self.bar = tqdm(bar_format="{desc}", mininterval=DRAWN_EVERY, dynamic_ncols=True, leave=False, disable=None)

    def note(self, text: str) -> None:
        self.bar.clear()
        say(text, self._stream)

    def show(self, progress: Progress) -> None:
        for note in progress.notes:
            self.note(note)
        if not self.bar.disable:
            self.bar.set_description_str(progress_line(progress), refresh=progress.is_saved)
            self.bar.update()
        elif progress.is_saved:
            self.note(progress_line(progress))
