"""How figures and facts are worded, on the page and in the terminal alike."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from estimator import DeepEstimate, Difference, Estimate, Interval, Notice, Suite
from estimator.messages import IN_LIBRARY, OptionNames
from estimator.notices import counted as counted
from estimator.notices import questions_asked
from estimator.scoring.estimates import AVERAGE


class Bounded(Protocol):
    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...


def columns(suite: Suite) -> dict[str, str]:
    """Return a board's columns of scores with their titles. A task's own board has just the one."""
    return {AVERAGE: "Average" if suite.benchmarks else suite.title} | {
        benchmark.key: benchmark.title for benchmark in suite
    }


EVIDENCE = {
    "logs": "logs",
    "logs-without-text": "logs without text",
    "table": "table with ids",
    "vector": "bare vector",
}
PROTOCOLS = {"standard": "standard protocol", "non-standard": "non-standard protocol", "unknown": "protocol unknown"}
FULL_SOURCES = {
    "logs": "from full logs",
    "typed": "typed in",
    "published": "published under this name",
    "mixed": "from several sources",
}
ORIGINAL_SCORES = "Published for the original model. This run may be of other weights, so they are not its own."
UNCHECKED_QUESTIONS = (
    "It came without the text of its questions. Its task's name, ids and metric are those of the board, but nothing "
    "shows that it was asked the same."
)
# Warnings that cast doubt on a row of the board, in a word or two.
DOUBTS = {
    "order": "order in doubt",
    "unusual": "unusual pattern",
    "missing": "items missing",
    "mc1": "mc1, not mc2",
    "metric": "other metric",
    "below_chance": "below chance",
    "nan": "NaN answers",
    "ties": "tied options",
    "one_option": "always one option",
    "empty": "empty replies",
    "cut_off": "replies cut off",
    "too_long": "replies run on",
    "format": "other answer format",
    "failed": "failed requests",
    "garbage": "degenerate replies",
    "swapped": "replies to other questions",
    "reasoning_graded": "reasoning graded",
    "identical": "same as another model",
    "overfit": "overfit to the tiny items",
    "no_log": "a log is missing",
    "not_random": "items not random",
    "missing_ids": "ids missing",
}
# Warnings that only doubt the estimate from the tiny items.
_OF_THE_TINY_ESTIMATE = frozenset({"extrapolated", "below_chance", "unusual"})
_MIN_ITEMS_PER_TINY_ITEM = 3
SUBTASK = " - "
"""What a subtask's title starts with, in a row under its group."""
VERDICTS = {"better": "clearly better", "worse": "clearly worse", "unclear": "no clear change"}
_EXACT_VERDICTS = {"better": "higher", "worse": "lower", "unclear": "equal"}
ON_PAGE: OptionNames = {
    "benchmark": "the list Benchmark",
    "suite": "a board that offers it",
    "same_suite": "",
    "only": "the boxes under Benchmarks to judge",
    "flexible": "the box Flexible score",
    "undo_interleave": "the button Undo the {}-process interleave",
    "seed": "the box Seed, under More options",
    "metric": "the box Metric, under More options",
    "task": "the box Task, under More options",
    "id_column": "the box Id column, under More options",
}
IN_API: OptionNames = {
    **IN_LIBRARY,
    "suite": ON_PAGE["suite"],
    "undo_interleave": "the scores in the order of their items, before you send them",
}
IN_TERMINAL: OptionNames = {
    "benchmark": "--benchmark",
    "suite": "--suite",
    "same_suite": ", or read their logs as one with --suite",
    "only": "--only",
    "flexible": "--flexible",
    "undo_interleave": "--undo-interleave {}",
    "seed": "--seed",
    "metric": "--metric",
    "task": "--task",
    "id_column": "--id-column",
}


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def signed(fraction: float) -> str:
    return f"{100 * fraction:+z.1f}"


def bounds(interval: Bounded) -> str:
    write = percent if isinstance(interval, Interval) else signed
    return f"{write(interval.low)} to {write(interval.high)}"


def is_exact(interval: Bounded) -> bool:
    return interval.high - interval.low < 1e-9


def interval_text(interval: Bounded) -> str:
    return "exact" if is_exact(interval) else bounds(interval)


def verdict(difference: Difference) -> str:
    """Word a verdict. An exact difference is a fact about these items, however small, and not called clear."""
    return (_EXACT_VERDICTS if difference.evidence == "exact" else VERDICTS)[difference.verdict]


def sampling(repeats: float) -> str:
    return "sampled once" if repeats == 1 else f"{round(repeats, 1):g} repeats"


def rests_on(score: Interval) -> str:
    """Say which questions and how many repeats a task's score rests on. For an average, return an empty text."""
    if not isinstance(score, Estimate):
        return ""
    deep, answers, task = score.deep, score.answers, score.definition
    if not deep:
        asked = questions_asked(int(np.isfinite(score.scores).sum()), task.size, 0)
    else:
        asked = questions_asked(deep.items, task.whole_size, None if task.listed_ids else answers.random_count)
    return f"{asked}, {sampling(answers.repeats)}" if answers.sampled and (deep or answers.repeats > 1) else asked


def reach(interval: Interval) -> str:
    """Write an interval's margin as ±, or each side alone where they differ. A side of no length is left out."""
    if is_exact(interval):
        return "exact"
    below, above = percent(interval.value - interval.low), percent(interval.high - interval.value)
    if below == above:
        return f"±{above}"
    sides = (("−", below), ("+", above))
    return " ".join(sign + side for sign, side in sides if float(side))


def size(parameters: float) -> str:
    return f"{parameters / 1e6:.0f}M" if parameters < 999.5e6 else f"{parameters / 1e9:.1f}B"


def rank_range(best: int, worst: int) -> str:
    return f"{best:,}" if best == worst else f"{best:,}–{worst:,}"


def outweighed_codes(deep: DeepEstimate | None, tiny_count: int) -> frozenset[str]:
    """Return the warnings that no longer matter, since a score rests on far more than its tiny items."""
    is_mostly_random = deep and deep.items >= min(deep.size, _MIN_ITEMS_PER_TINY_ITEM * tiny_count)
    return _OF_THE_TINY_ESTIMATE if is_mostly_random else frozenset()


def titles_by_warning(estimates: Mapping[str, Estimate]) -> dict[Notice, str]:
    """Return each warning once, with the benchmarks that it concerns."""
    titles: dict[Notice, list[str]] = {}
    for estimate in estimates.values():
        for warning in estimate.warnings:
            if warning.code not in outweighed_codes(estimate.deep, len(estimate.scores)):
                titles.setdefault(warning, []).append(estimate.definition.title)
    return {warning: ", ".join(concerned) for warning, concerned in titles.items()}


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def as_cell(value: object) -> object:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
