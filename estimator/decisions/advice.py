"""What to run next, if an outcome is undecided."""

import math
import shlex
from collections.abc import Sequence

from estimator.benchmarks import Task, builtin_suites
from estimator.benchmarks.builtin import DEFAULT
from estimator.decisions.comparison import Comparison
from estimator.deeper.settling import extents_to_settle
from estimator.deeper.verdict import Extent, Paired


def _items_command(task: Task, count: int, seed: int) -> str:
    sizes = task.whole_sizes or task.full_tasks
    # A log with a benchmark's questions is read in that benchmark's order.
    benchmarks = (each for suite in builtin_suites() for each in suite if task.portion and each.full_tasks == sizes)
    task = next(benchmarks, task)
    suite = next((suite.key for suite in builtin_suites() if suite.holds(task.key, task.digest)), None)
    if not task.count:
        what = " ".join(f"--task {shlex.quote(name)} --size {size}" for name, size in sizes.items())
    elif suite:
        what = task.key + f" --suite {suite}" * (suite != DEFAULT)
    else:
        what = f"{task.key}.json"
    return f"tinyboard items {what} --count {count}" + f" --seed {seed}" * bool(seed)


def advised_extents(
    comparison: Comparison, undecided: Sequence[str], tolerance: float, difference: float | None = None
) -> dict[str, tuple[Paired, Extent]]:
    """Return by benchmark the answers paired so far, and about how far it must go to settle these differences.

    `difference` is one to assume in place of those that were seen.
    """
    advised: dict[str, tuple[Paired, Extent]] = {}
    for judged in undecided:
        keys = [key for key in comparison.tasks_of(judged) if key in comparison.pairing.pairs]
        pairs = [comparison.pairing.pairs[key] for key in keys]
        value = comparison.differences[judged].value if difference is None else difference
        extents = extents_to_settle(pairs, value, tolerance) if pairs else []
        advised |= dict(zip(keys, zip(pairs, extents, strict=True), strict=True))
    return advised


def next_round(
    comparison: Comparison, undecided: Sequence[str], tolerance: float
) -> tuple[int, int | None, tuple[str, ...]]:
    """Return about how many more items and repeats would settle these differences, and commands that list the items."""
    more_items, more_repeats, commands = 0, [], []
    sides = comparison.pairing.baseline, comparison.pairing.candidate
    for key, (pair, extent) in advised_extents(comparison, undecided, tolerance).items():
        if comparison.lacks_ids(key):  # those come first
            continue
        if (task := comparison.pairing.baseline[key].definition).portion:
            count = min(extent.answers, task.whole_size)
            more_items += count - task.size
            if extent.answers > count and any(side[key].answers.sampled for side in sides):
                more_repeats.append(max(math.ceil(extent.answers / count) - pair.extent.repeats, 0))
            commands += [_items_command(task, count, 0)] * task.has_harness_ids
            continue
        if extent.items > pair.extent.items:
            more_items += extent.items - pair.extent.items
            if not task.is_question_file:
                commands.append(_items_command(task, extent.items, pair.order.seed))
        if extent.repeats > pair.extent.repeats:
            more_repeats.append(extent.repeats - pair.extent.repeats)
    return more_items, max(more_repeats, default=None), tuple(commands)
