"""The groups of tasks in a results file. It does not say how a group weights its subtasks, but its score shows that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from estimator.readers.logs import run_note
from estimator.readers.logs.values import as_mapping, number

MAX_DEPTH = 10
# How far a group's score may lie from a mean of its subtasks' scores, if it is that mean.
MAX_ERROR = 1e-4


class Group(NamedTuple):
    name: str
    subtasks: tuple[str, ...]
    """The tasks under it, at any depth."""
    mean_of_subtasks: bool | None
    """Whether each subtask weighs the same, and not each item; None if the score fits both."""


def _children(tree: Mapping[str, Any], name: str) -> list[str]:
    listed = tree.get(name)
    return [child for child in listed if isinstance(child, str) and child != name] if isinstance(listed, list) else []


def _leaves(tree: Mapping[str, Any], name: str) -> list[str]:
    level = [name]
    for _ in range(MAX_DEPTH):
        level = list(dict.fromkeys(leaf for task in level for leaf in _children(tree, task) or [task]))
    return level


def _weightings(content: Mapping[str, Any], name: str, leaves: Sequence[str]) -> Iterator[bool]:
    """Yield each way of weighting that gives all the group's scores: True for a plain mean, False for one by size."""
    counts = [as_mapping(as_mapping(content.get("n-samples")).get(leaf)) for leaf in leaves]
    figures = [as_mapping(content["results"].get(task)) for task in (name, *leaves)]
    keys = [
        key for key, value in figures[0].items() if "," in key and "_stderr," not in key and number(value) is not None
    ]
    scores = np.array([[number(each.get(key)) for each in figures] for key in keys], dtype=float)
    if not keys:
        return
    if not len(scores := scores[np.isfinite(scores).all(axis=1)]):
        yield from (True, False)
        return
    for field in (None, "effective", "original"):
        weights = np.array([number(count.get(field)) if field else 1 for count in counts], dtype=float)
        if weights.sum() > 0 and np.allclose(scores[:, 1:] @ weights / weights.sum(), scores[:, 0], 0, MAX_ERROR):
            yield field is None


def groups_in(content: Mapping[str, Any]) -> dict[str, Group]:
    """Return the groups whose score is a mean over their items or subtasks, the largest first."""
    tree, groups = as_mapping(content.get("group_subtasks")), []
    recorded = as_mapping(as_mapping(content.get(run_note.KEY)).get("mean_of_subtasks"))
    for name in (name for name in tree if _children(tree, name)):
        leaves = _leaves(tree, name)
        ways = {bool(recorded[name])} if name in recorded else set(_weightings(content, name, leaves))
        if ways:
            groups.append(Group(name, tuple(leaves), ways.pop() if len(ways) == 1 else None))
    return {group.name: group for group in sorted(groups, key=lambda group: -len(group.subtasks))}
