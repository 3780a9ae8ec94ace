"""What to run next, if an outcome is undecided."""

import shlex
from collections.abc import Sequence

from estimator.benchmarks import Task, builtin_suites
from estimator.benchmarks.builtin import DEFAULT
from estimator.decisions.comparison import Comparison
from estimator.deeper.verdict import Paired, counts_to_settle


def _items_command(task: Task, count: int, seed: int) -> str:
    suite = next((suite.key for suite in builtin_suites() if suite.holds(task.key, task.digest)), None)
    if not task.count:
        what = " ".join(f"--task {shlex.quote(name)} --size {size}" for name, size in task.full_tasks.items())
    elif suite:
        what = task.key + f" --suite {suite}" * (suite != DEFAULT)
    else:
        what = f"{task.key}.json"
    return f"tinyboard items {what} --count {count}" + f" --seed {seed}" * bool(seed)


def advised_counts(comparison: Comparison, undecided: Sequence[str], tolerance: float) -> dict[str, tuple[Paired, int]]:
    """Return by benchmark the items paired so far, and about how far along its order would settle these differences."""
    advised: dict[str, tuple[Paired, int]] = {}
    for judged in undecided:
        keys = [key for key in comparison.tasks_of(judged) if key in comparison.pairing.pairs]
        pairs = [comparison.pairing.pairs[key] for key in keys]
        counts = counts_to_settle(pairs, comparison.differences[judged].value, tolerance) if pairs else []
        advised |= dict(zip(keys, zip(pairs, counts, strict=True), strict=True))
    return advised


def next_round(comparison: Comparison, undecided: Sequence[str], tolerance: float) -> tuple[int, tuple[str, ...]]:
    """Return about how many more items would settle these differences, and the commands that list the items."""
    more_items, commands = 0, []
    for key, (pair, count) in advised_counts(comparison, undecided, tolerance).items():
        if count > len(pair.changes):
            more_items += count - len(pair.changes)
            commands.append(_items_command(comparison.pairing.baseline[key].definition, count, pair.order.seed))
    return more_items, tuple(commands)
