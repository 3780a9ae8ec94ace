"""A task: the items that a score is the mean of."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from estimator.notices import one_line
from estimator.plain import checksum_of, transient

# The harness's usual names for a filter that wants the answer in one form, and for one that takes it in any.
STRICT, FLEXIBLE = "strict-match", "flexible-extract"


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """A harness task, or a group of them, under one metric. A Benchmark is a task that has tiny items too."""

    key: str
    title: str
    full_task: str
    """Its name in the harness."""
    full_metric: str
    """What is estimated."""
    size: int
    chance: float = 0.0
    """What guessing scores."""
    shots: int | None = None
    fractional: bool = False
    """Whether an item's score is a probability instead of right or wrong."""
    filters: tuple[str, ...] = ()
    """Names of the harness filter whose rows count."""
    aside_filter: str | None = None
    """A filter that is shown, but not ranked."""
    chat: bool | None = False
    """Whether the standard protocol has a chat template; None where nothing is known."""
    prompts: tuple[str, ...] = ()
    """Fingerprints of the standard tasks' prompt settings."""
    parts: dict[str, int] = field(default_factory=dict, repr=False)
    """The harness tasks that make it up, with their sizes, where those are several."""
    mean_of_parts: bool = False
    """Whether each part weighs the same. Otherwise each item does."""
    is_weighting_assumed: bool = transient(default=False)
    """Whether a group's score in the results file fitted both weightings."""
    chances: Mapping[str, float] = transient(default_factory=dict)
    """What guessing scores on each part, where a log showed it."""
    listed_ids: tuple[str, ...] = transient(default=())
    """By position, its items' ids, where they are a list and no numbering: a table's, or those of `--limit`."""
    whole_sizes: Mapping[str, int] = transient(default_factory=dict)
    """If the listed items are only part of a task: that task's `full_tasks`."""
    is_first_items: bool = transient(default=False)
    """Whether that part is the task's first items, as with `--limit`, so that no score can have chosen them."""
    questions_digest: str | None = transient(default=None)
    """For a question file, a hash of all its questions and answers."""
    item_names: Mapping[str, str] = transient(default_factory=dict)
    """By id, what the user's own file calls an item. It is never stored."""

    def __eq__(self, other: object) -> bool:
        return type(other) is Task and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def could_be(self, other: "Task") -> bool:
        """Return whether it is the other task, or would be if its assumed weighting were the other's."""
        return (replace(self, mean_of_parts=other.mean_of_parts) if self.is_weighting_assumed else self) == other

    @cached_property
    def digest(self) -> str:
        """A hash that names what is measured."""
        ids = hashlib.sha256("\0".join(self.listed_ids).encode("utf-8", "replace")).hexdigest()
        listed = [ids, self.whole_sizes] if self.listed_ids else []
        facts = [self.key, self.full_metric, self.filters[:1], self.full_tasks, self.mean_of_parts, *listed]
        return checksum_of([*facts, self.questions_digest] if self.questions_digest else facts)

    @property
    def is_question_file(self) -> bool:
        """Whether its items are a user's questions. Those are a sample of more like them, so no score is exact."""
        return self.questions_digest is not None

    @property
    def whole_size(self) -> int:
        return sum(self.whole_sizes.values()) or self.size

    @property
    def portion(self) -> str | None:
        """Which part of a task it is, as in "first 200 of 1,319"; None for a whole task."""
        if not self.whole_sizes:
            return None
        first = "first " * (self.is_first_items and not self.parts)
        return f"{first}{self.size:,} of {self.whole_size:,}"

    @property
    def has_harness_ids(self) -> bool:
        """Whether its items' ids are `TASK:DOC_ID`, so that the harness can ask them."""
        return not self.listed_ids or self.listed_ids[0].rpartition(":")[0] in self.full_tasks

    @property
    def count(self) -> int:
        """The number of tiny items. `size` is that of all items."""
        return 0

    @property
    def is_by_likelihood(self) -> bool:
        """Whether it is known to be answered by log-likelihoods, as the standard multiple-choice benchmarks are."""
        return bool(self.prompts) and not (self.filters or self.chat)

    @property
    def calibration_name(self) -> str:
        return "none"

    @cached_property
    def full_tasks(self) -> dict[str, int]:
        """The harness tasks that make it up, with their sizes."""
        return self.parts or {self.full_task: self.size}

    @cached_property
    def first_positions(self) -> dict[str, int]:
        """By harness task, the position of its `doc_id` 0. Positions count the tiny items first, and then all items."""
        positions, taken = {}, self.count
        for name, size in sorted(self.full_tasks.items()):
            positions[name], taken = taken, taken + size
        return positions


def task_key(name: str) -> str:
    """Return the key of a harness task, which heads columns in CSV files."""
    key = re.sub(r"^\W|[^\w.-]", "_", name)[:80]
    return f"{key}_task" if key == "average" else key


def plain_task(
    name: str,
    sizes: Mapping[str, int],
    metric: str,
    filter_name: str | None = None,
    mean_of_parts: bool | None = False,
    chances: Mapping[str, float] | None = None,
) -> Task:
    """Return a task without tiny items. `sizes` and `chances` have its own or its subtasks'.

    Where `mean_of_parts` is not known, items weigh the same, which is the harness's default.
    """
    chances, weights = chances or {}, dict.fromkeys(sizes, 1) if mean_of_parts else sizes
    return Task(
        key=task_key(name),
        title=one_line(name),
        full_task=name,
        full_metric=metric,
        size=sum(sizes.values()),
        chance=round(sum(chances.get(part, 0) * weights[part] for part in sizes) / sum(weights.values()), 6),
        chances=chances,
        filters=(filter_name,) if filter_name else (),
        chat=None,
        parts={} if list(sizes) == [name] else dict(sorted(sizes.items())),
        mean_of_parts=bool(mean_of_parts) and len(set(sizes.values())) > 1,
        is_weighting_assumed=mean_of_parts is None,
    )


def in_natural_order(ids: Iterable[str]) -> list[str]:
    """Sort ids so that q9 comes before q10."""
    return sorted(sorted(ids), key=len)


def with_listed_items(task: Task, ids: Iterable[str], is_first_items: bool = False) -> Task:
    """Return a task of just these items. If they are fewer than `task` has, it is named as a part of that.

    A group's ids are `SUBTASK:DOC_ID`.
    """
    listed, whole_sizes = in_natural_order(ids), task.whole_sizes or task.full_tasks
    sizes = {task.full_task: len(listed)}
    if task.parts:
        listed.sort(key=lambda name: name.rpartition(":")[0])
        sizes = Counter(name.rpartition(":")[0] for name in listed)
    is_part, filter_name = len(listed) < sum(whole_sizes.values()), next(iter(task.filters), None)
    mean_of_parts = None if task.is_weighting_assumed else task.mean_of_parts
    narrowed = replace(
        plain_task(task.full_task, sizes, task.full_metric, filter_name, mean_of_parts, task.chances),
        aside_filter=task.aside_filter,
        listed_ids=tuple(listed),
        whole_sizes=dict(whole_sizes) if is_part else {},
        is_first_items=is_first_items and is_part,
        questions_digest=task.questions_digest,
        item_names=task.item_names,
    )
    return replace(narrowed, title=f"{narrowed.title} ({narrowed.portion})") if is_part else narrowed


def subtask(group: Task, name: str) -> Task:
    filter_name, size = next(iter(group.filters), None), (group.whole_sizes or group.parts)[name]
    task = plain_task(name, {name: size}, group.full_metric, filter_name, chances=group.chances)
    task = replace(task, questions_digest=group.questions_digest, item_names=group.item_names)
    ids = group.listed_ids[group.first_positions[name] :][: group.parts[name]]
    return with_listed_items(task, ids, group.is_first_items) if ids else task
