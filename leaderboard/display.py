"""How figures and facts are worded, on the page and in the terminal alike."""

from collections.abc import Mapping

from estimator import BENCHMARKS, Difference, Estimate, Interval, Notice

AVERAGE = "average"
UNNAMED = "Unnamed model"
COLUMNS = {AVERAGE: "Average"} | {key: benchmark.title for key, benchmark in BENCHMARKS.items()}
EVIDENCE = {"logs": "logs", "logs-without-text": "logs without text", "vector": "bare vector"}
PROTOCOLS = {"standard": "standard protocol", "non-standard": "non-standard protocol", "unknown": "protocol unknown"}
FULL_SOURCES = {"logs": "from full logs", "typed": "typed in", "published": "published under this name"}
# Warnings that cast doubt on a row of the board, in a word or two.
DOUBTS = {"order": "order in doubt", "unusual": "unusual pattern", "missing": "items missing", "mc1": "mc1, not mc2"}
VERDICTS = {"better": "clearly better", "worse": "clearly worse", "unclear": "no clear difference"}


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def signed(fraction: float) -> str:
    return f"{100 * fraction:+z.1f}"


def bounds(interval: Interval | Difference) -> str:
    write = signed if isinstance(interval, Difference) else percent
    return f"{write(interval.low)} to {write(interval.high)}"


def size(parameters: float) -> str:
    return f"{parameters / 1e6:.0f}M" if parameters < 999.5e6 else f"{parameters / 1e9:.1f}B"


def rank_range(best: int, worst: int) -> str:
    return f"{best:,}" if best == worst else f"{best:,}–{worst:,}"


def titles_by_warning(estimates: Mapping[str, Estimate]) -> dict[Notice, str]:
    """Each warning once, with the benchmarks that it concerns."""
    titles: dict[Notice, list[str]] = {}
    for key, estimate in estimates.items():
        for warning in estimate.warnings:
            titles.setdefault(warning, []).append(COLUMNS[key])
    return {warning: ", ".join(concerned) for warning, concerned in titles.items()}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
