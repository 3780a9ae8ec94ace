"""Timing and reporting."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

LOGS = Path(os.environ.get("SHARED", "../shared")) / "logs" / "smollm2-360m"


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def memory(process: int, field: str = "VmHWM") -> float:
    """In MB: by default the peak so far. It needs Linux."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak memory, in MB, of `tinyboard` with these arguments."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "leaderboard", *map(str, arguments)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def report(what: str, figure: float, unit: str, target: float | None = None) -> None:
    verdict = "" if target is None else f"  (target {target:g}: {'met' if figure <= target else 'MISSED'})"
    print(f"{what:<68}{figure:>9.2f} {unit}{verdict}", flush=True)
