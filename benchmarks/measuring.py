"""Timing and reporting."""

import os
import statistics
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


def report(what: str, figure: float, unit: str, target: float | None = None) -> None:
    verdict = "" if target is None else f"  (target {target:g}: {'met' if figure <= target else 'MISSED'})"
    print(f"{what:<68}{figure:>9.2f} {unit}{verdict}", flush=True)
