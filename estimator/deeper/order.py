"""The order in which a run asks a task's items. Stored answers follow it, so it can never change."""

import hashlib
import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import repeat
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks import Benchmark, Task, load_benchmark
from estimator.benchmarks.items import item_id
from estimator.benchmarks.task import plain_task
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array

What = Task | str | Mapping[str, int]
"""A benchmark, its name, or the sizes of some harness tasks."""
Positions = NDArray[np.intp]

MAX_SEED = 2**32 - 1
SMALL_SIZE, MAX_SIZE = 15_000, 500_000


@dataclass(frozen=True, eq=False)
class Order:
    """Every item of a task, in the order of one seed. Listed items are all asked, and keep their own order."""

    ids: tuple[str, ...]
    tiny_ids: tuple[str, ...]
    """By canonical position. A question that the benchmark asks twice is there twice, but once in `ids`."""
    weights: Array
    """Each item's share of the full score."""
    share_right: Array | None
    """The share of reference models that answered each item correctly, where that is known."""
    seed: int

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def tiny_count(self) -> int:
        """How many of the first ids are tiny items. The others are in random order."""
        return len(set(self.tiny_ids))

    @cached_property
    def rows(self) -> Positions:
        """Each item's row in a run's answers."""
        tiny = [self.tiny_ids.index(name) for name in self.ids[: self.tiny_count]]
        return np.append(np.array(tiny, np.intp), len(self.tiny_ids) + np.arange(len(self) - self.tiny_count))

    @cached_property
    def tasks(self) -> NDArray[np.object_]:
        """Each item's harness task."""
        return np.array([sys.intern(name.rpartition(":")[0]) for name in self.ids], dtype=object)

    @cached_property
    def easiness(self) -> Array:
        """The log-odds of `share_right`, less their mean."""
        assert self.share_right is not None
        log_odds = np.log(self.share_right / (1 - self.share_right))
        return log_odds - log_odds.mean()

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.ids)}


def places_in(listed: Sequence[Hashable], ids: Sequence[Hashable]) -> Positions:
    """Return where each id stands in a list of different ones, or -1."""
    places = dict(zip(listed, range(len(listed)), strict=True))
    return np.fromiter(map(places.get, ids, repeat(-1)), np.intp, len(ids))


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


@lru_cache(64)
def _has_doc_ids(benchmark: Benchmark) -> bool:
    sizes = benchmark.full_tasks
    return all(item.full_id is not None and item.full_id < sizes.get(item.task, 0) for item in benchmark.items)


def has_order(task: Task) -> bool:
    """Return whether all of a task's items are known. They are not if it was shrunk from only some."""
    return not isinstance(task, Benchmark) or _has_doc_ids(task)


def tiny_ids(task: Task) -> tuple[str, ...]:
    """Return the tiny items' ids by position. A question that a benchmark asks twice is there twice."""
    if not isinstance(task, Benchmark):
        return ()
    if any(item.full_id is None for item in task.items):
        raise InputError(f"It is not known where {task.title}'s items lie in the full task. Run {task.task}.")
    return tuple(item_id(item.task, item.full_id or 0) for item in task.items)


def _order(task: Task, seed: int) -> Order:
    sizes, tiny = task.full_tasks, dict.fromkeys(tiny_ids(task))
    if not has_order(task):
        raise InputError(
            f"{task.title} was shrunk from only part of its task, so its other items are unknown. Shrink it from "
            "the whole task, or give the task's name and size in its place."
        )
    ids = task.listed_ids or (*tiny, *(name for name in _shuffled(sizes, seed) if name not in tiny))
    weights, share_right = np.ones(len(ids)), None
    if task.mean_of_parts:
        weights = np.array([1 / sizes[name.rpartition(":")[0]] for name in ids])
    if isinstance(task, Benchmark) and task.percent_right:
        places = (name.rpartition(":") for name in ids)
        digits = (task.percent_right[part][2 * int(doc_id) : 2 * int(doc_id) + 2] for part, _, doc_id in places)
        share_right = (np.array(list(map(int, digits))) + 0.5) / 100
    return Order(ids, tiny_ids(task), weights / weights.sum(), share_right, seed)


_small_order, _large_order = lru_cache(64)(_order), lru_cache(4)(_order)  # a large one can take 100 MB


def task_of(what: What) -> Task:
    if not isinstance(what, Mapping):
        return what if isinstance(what, Task) else load_benchmark(what)
    if not what:
        raise InputError("No task was given. Give a benchmark, or each task's number of items, as in {'my_task': 500}.")
    for task, size in what.items():
        if not (isinstance(task, str) and task and _is_count(size, 1, MAX_SIZE)):
            raise InputError(
                f"The task {excerpt(task)} has the size {excerpt(size)}. Give its name and its number of items, from "
                f"1 to {MAX_SIZE:,}."
            )
    return plain_task("+".join(sorted(what)), {name: int(size) for name, size in what.items()}, "")


def order_of(what: What, seed: int) -> Order:
    task = task_of(what)
    if task.listed_ids:  # nothing is shuffled, and a cache would keep a user's ids
        return _order(task, 0)
    return (_small_order if task.size <= SMALL_SIZE else _large_order)(task, check_seed(seed))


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
