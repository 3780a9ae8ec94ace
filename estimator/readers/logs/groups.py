"""The groups of tasks in a results file. It does not say how a group weights its subtasks, but its score shows that."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from estimator.parameters.curves import Array
from estimator.readers.logs import run_note
from estimator.readers.logs.metrics import Metric
from estimator.readers.logs.values import as_mapping, number

MAX_DEPTH = 10
# How far a group's score may lie from a mean of its subtasks' scores, if it is that mean.
MAX_ERROR = 1e-4


class Group(NamedTuple):
    name: str
    subtasks: tuple[str, ...]
    """The tasks under it, at any depth."""
    scores: dict[str, Array]
    """By each `metric,filter` that all of them have: the group's score, and then each subtask's."""
    recorded_weighting: bool | None

    def weightings(self, metric: Metric, counts: Iterable[Mapping[str, int]]) -> set[bool]:
        """Return the weightings that fit: True if each subtask weighs the same, False if each item does.

        Each of `counts` has the subtasks' numbers of items, and any one may fit. If the group has no score under
        `metric`, a weighting must give all its other scores.
        """
        if self.recorded_weighting is not None:
            return {self.recorded_weighting}
        rows = [row for key, row in self.scores.items() if metric.is_called(key)] or self.scores.values()

        def fits(weights: Sequence[int] | None) -> bool:
            return all(abs(np.average(row[1:], weights=weights) - row[0]) <= MAX_ERROR for row in rows)

        fits_items = any(fits([max(each[name], 1) for name in self.subtasks]) for each in counts)
        return {weighting for weighting, is_fit in ((True, fits(None)), (False, fits_items)) if is_fit}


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
        scores = {key: np.array([number(each.get(key)) for each in figures], dtype=float) for key in keys}
        if keys or name in recorded:
            weighting = bool(recorded[name]) if name in recorded else None
            groups.append(
                Group(
                    name, tuple(leaves), {key: row for key, row in scores.items() if np.isfinite(row).all()}, weighting
                )
            )
    return {group.name: group for group in sorted(groups, key=lambda group: -len(group.subtasks))}
