"""The order in which a run asks a benchmark's items. Stored answers follow it, so it can never change."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Integral

import numpy as np

from estimator.benchmarks import Benchmark, load_benchmark
from estimator.benchmarks.items import item_id
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array

What = Benchmark | str | Mapping[str, int]
"""A benchmark, its name, or the sizes of some harness tasks."""
MAX_SEED = 2**32 - 1
MAX_SIZE = 500_000


@dataclass(frozen=True, eq=False)
class Order:
    """Every item of a benchmark or of some tasks, in the order of one seed."""

    ids: tuple[str, ...]
    tiny_count: int
    """How many of the first ids are tiny items. The others are in random order."""
    weights: Array
    """Each item's share of the full score."""
    share_right: Array | None
    """The share of reference models that answered each item correctly, where that is known."""
    seed: int

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def easiness(self) -> Array:
        """The log-odds of `share_right`, less their mean."""
        assert self.share_right is not None
        log_odds = np.log(self.share_right / (1 - self.share_right))
        return log_odds - log_odds.mean()

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.ids)}


def _is_count(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most


def check_seed(seed: int) -> int:
    if not _is_count(seed, 0, MAX_SEED):
        raise InputError(f"The seed is {excerpt(seed)}. Give a whole number from 0 to {MAX_SEED:,}.")
    return int(seed)


def _shuffled(sizes: Mapping[str, int], seed: int) -> list[str]:
    """Return every id, sorted by the SHA-256 of `SEED:TASK:DOC_ID`."""
    ids = (item_id(task, doc_id) for task, size in sizes.items() for doc_id in range(size))
    return sorted(ids, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode("utf-8", "replace")).digest())


def has_order(benchmark: Benchmark) -> bool:
    """Return whether all of a benchmark's items are known by `doc_id`. They are not if it was shrunk from only some."""
    sizes = benchmark.full_tasks
    return all(item.full_id is not None and item.full_id < sizes.get(item.task, 0) for item in benchmark.items)


def tiny_ids(benchmark: Benchmark) -> list[str]:
    """Return the tiny items' ids by position. A question that the benchmark asks twice is there twice."""
    if any(item.full_id is None for item in benchmark.items):
        raise InputError(f"It is not known where {benchmark.title}'s items lie in the full task. Run {benchmark.task}.")
    return [item_id(item.task, item.full_id or 0) for item in benchmark.items]


def tiny_positions(benchmark: Benchmark) -> list[int]:
    """Return the canonical position of each tiny item at the start of the order, where a repeated one comes once."""
    ids = tiny_ids(benchmark)
    return [ids.index(name) for name in dict.fromkeys(ids)]


@lru_cache(32)
def _of_benchmark(benchmark: Benchmark, seed: int) -> Order:
    sizes, tiny = benchmark.full_tasks, dict.fromkeys(tiny_ids(benchmark))
    if not has_order(benchmark):
        raise InputError(
            f"{benchmark.title} was shrunk from only part of its task, so its other items are unknown. Shrink it from "
            "the whole task, or give the task's name and size in its place."
        )
    ids = (*tiny, *(name for name in _shuffled(sizes, seed) if name not in tiny))
    places = [name.rpartition(":")[::2] for name in ids]
    weights = np.array([1 / sizes[task] if benchmark.mean_of_parts else 1.0 for task, _ in places])
    share_right = None
    if benchmark.percent_right:
        digits = (benchmark.percent_right[task][2 * int(doc_id) : 2 * int(doc_id) + 2] for task, doc_id in places)
        share_right = (np.array(list(map(int, digits))) + 0.5) / 100
    return Order(ids, len(tiny), weights / weights.sum(), share_right, seed)


@lru_cache(4)  # few, since one can take 100 MB
def _of_sizes(sizes: tuple[tuple[str, int], ...], seed: int) -> Order:
    ids = tuple(_shuffled(dict(sizes), seed))
    return Order(ids, 0, np.full(len(ids), 1 / len(ids)), None, seed)


def order_of(what: What, seed: int) -> Order:
    if not isinstance(what, Mapping):
        benchmark = load_benchmark(what)
        return _of_benchmark(benchmark, check_seed(seed)) if benchmark.items else order_of(benchmark.full_tasks, seed)
    if not what:
        raise InputError("No task was given. Give a benchmark, or each task's number of items, as in {'my_task': 500}.")
    for task, size in what.items():
        if not (isinstance(task, str) and task and _is_count(size, 1, MAX_SIZE)):
            raise InputError(
                f"The task {excerpt(task)} has the size {excerpt(size)}. Give its name and its number of items, from "
                f"1 to {MAX_SIZE:,}."
            )
    return _of_sizes(tuple(sorted(what.items())), check_seed(seed))


def item_order(what: What, seed: int = 0) -> list[str]:
    """List every item in the order that a deeper run asks them: a benchmark's tiny items, then the rest at random.

    The rest are sorted by the SHA-256 of `SEED:TASK:DOC_ID`, so the order is the same on every machine.

    Args:
        what: A Benchmark or its name. For tasks without tiny items, their sizes as `{task: count}`.
        seed: Chooses the random order.

    Returns:
        Each item's id once, as `TASK:DOC_ID` with the harness's leaf task.

    Raises:
        InputError: The benchmark is unknown, or a size or the seed is no whole number.

    Examples:
        >>> item_order({"my_task": 4})
        ['my_task:3', 'my_task:2', 'my_task:1', 'my_task:0']
        >>> len(item_order("gsm8k"))
        1319
    """
    return list(order_of(what, seed).ids)
