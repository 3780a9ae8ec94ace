"""The groups of tasks in a results file. It does not say how a group weights its subtasks, but its score shows that."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from estimator.parameters.curves import Array
from estimator.readers.logs import run_note
from estimator.readers.logs.values import as_mapping, number

MAX_DEPTH = 10
# How far a group's score may lie from a mean of its subtasks' scores, if it is that mean.
MAX_ERROR = 1e-4


class Group(NamedTuple):
    name: str
    subtasks: tuple[str, ...]
    """The tasks under it, at any depth."""
    scores: Array
    """A row for each metric that all of them have: the group's score, and then each subtask's."""
    recorded_weighting: bool | None

    def is_mean_of_subtasks(self, counts: Sequence[int]) -> bool | None:
        """Return whether each subtask weighs the same, and not each item. None if the scores fit both, or are unknown.

        `counts` are the numbers of items that were asked.
        """
        if self.recorded_weighting is not None or not len(self.scores):
            return self.recorded_weighting
        means = (np.average(self.scores[:, 1:], axis=1, weights=weights) for weights in (None, counts))
        fits_subtasks, fits_items = (np.allclose(mean, self.scores[:, 0], rtol=0, atol=MAX_ERROR) for mean in means)
        return None if fits_subtasks and fits_items else bool(fits_subtasks)


def _children(tree: Mapping[str, Any], name: str) -> list[str]:
    listed = tree.get(name)
    return [child for child in listed if isinstance(child, str) and child != name] if isinstance(listed, list) else []


def _leaves(tree: Mapping[str, Any], name: str) -> list[str]:
    level = [name]
    for _ in range(MAX_DEPTH):
        level = list(dict.fromkeys(leaf for task in level for leaf in _children(tree, task) or [task]))
    return level


def groups_in(content: Mapping[str, Any]) -> dict[str, Group]:
    """Return the groups that have a score, the largest first. One without is only a list of tasks."""
    tree, groups = as_mapping(content.get("group_subtasks")), []
    recorded = as_mapping(as_mapping(content.get(run_note.KEY)).get("mean_of_subtasks"))
    for name in (name for name in tree if _children(tree, name)):
        leaves = _leaves(tree, name)
        figures = [as_mapping(content["results"].get(task)) for task in (name, *leaves)]
        keys = [
            key
            for key, value in figures[0].items()
            if "," in key and "_stderr," not in key and number(value) is not None
        ]
        scores = np.array([number(each.get(key)) for key in keys for each in figures], dtype=float).reshape(
            -1, len(figures)
        )
        if keys or name in recorded:
            weighting = bool(recorded[name]) if name in recorded else None
            groups.append(Group(name, tuple(leaves), scores[np.isfinite(scores).all(axis=1)], weighting))
    return {group.name: group for group in sorted(groups, key=lambda group: -len(group.subtasks))}
