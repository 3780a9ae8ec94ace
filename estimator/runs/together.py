"""Prepare runs for being shown side by side: label them by how they differ, and give them the same groups."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from estimator.answers.placing import joined_subtasks
from estimator.benchmarks.task import Task, subtask
from estimator.notices import one_line
from estimator.runs.identical import with_identical_marked
from estimator.runs.run import Run

MAX_LABEL = 80


def _facts(run: Run) -> dict[str, str]:
    revision = run.details.revision or ""
    facts = {
        "step": "" if run.step is None else f"step {run.step}",
        "revision": revision[:8] if re.fullmatch("[0-9a-f]{40}", revision) else revision,
        "precision": run.details.precision or "",
    }
    if run.step is not None:
        del facts["revision"]  # the step says it better
    facts |= {name: f"{name}={value}" for name, value in run.settings.items() if not name.startswith("load_in")}
    for key, answers in run.benchmarks.items():
        facts[f"arguments of {key}"] = answers.setup.get("arguments", "")
        if answers.shots not in (None, answers.definition.shots):
            facts[f"shots of {key}"] = f"{answers.shots}-shot"
    return facts


def _by_facts(runs: Sequence[Run]) -> list[str]:
    facts = list(map(_facts, runs))
    names = dict.fromkeys(name for of_run in facts for name in of_run)
    differing = [name for name in names if len({of_run.get(name, "") for of_run in facts}) > 1]
    texts = [", ".join(dict.fromkeys(filter(None, map(of_run.get, differing)))) for of_run in facts]
    return [text or ("default" if differing else "") for text in texts]


def _by_place(runs: Sequence[Run]) -> list[str]:
    """Return the first part of the paths that differs.

    The harness writes a model's whole path into one folder's name.
    """
    places = [[piece for part in run.place for piece in re.split("__|/", part) if piece] for run in runs]
    for depth in range(max(map(len, places))):
        pieces = [place[depth] if depth < len(place) else "" for place in places]
        if len(set(pieces)) > 1:
            stamps = [re.search(r"\d{4}-\d\d-\d\dT\d\d.\d\d.\d\d", piece) for piece in pieces]
            bare = [
                re.sub(r"\.(jsonl?|csv|tsv|txt|xlsx|parquet|eval|npy|zip|tar|tgz)(\.gz)?$", "", piece)
                for piece in pieces
            ]
            by_time = [stamp[0] if stamp else name for stamp, name in zip(stamps, bare, strict=True)]
            return by_time if len(set(by_time)) > 1 else [name.removeprefix(by_time[0]).lstrip("-_0") for name in bare]
    return [""] * len(runs)


def _by_suite(runs: Sequence[Run]) -> list[str]:
    return [run.suite.key for run in runs] if len({run.suite.key for run in runs}) > 1 else [""] * len(runs)


def _by_model(runs: Sequence[Run]) -> list[str]:
    return [run.model or "" for run in runs] if len({run.model for run in runs}) > 1 else [""] * len(runs)


def _by_number(runs: Sequence[Run]) -> list[str]:
    return [f"run {number}" for number in range(1, len(runs) + 1)]


def labelled(runs: Sequence[Run]) -> list[Run]:
    """Label each run with just what tells it from the others. A label that a run came with stays in front."""
    labels = [run.label or "" for run in runs]
    ways: list[Callable[[Sequence[Run]], list[str]]] = [_by_model, _by_facts, _by_suite, *[_by_place] * 3, _by_number]
    for way in ways:
        counts = Counter(labels)
        unclear: dict[str, list[int]] = {}
        for at, label in enumerate(labels):
            if len(runs) > 1 and (counts[label] > 1 or not label):
                unclear.setdefault(label, []).append(at)
        for label, members in unclear.items():
            additions = way([runs[at] for at in members])
            if not label and len(members) == 1 and way is not _by_number:  # it has no name, and the others have
                additions = [way(runs)[members[0]]]
            room = MAX_LABEL if way is _by_model else MAX_LABEL - 20
            for at, addition in zip(members, additions, strict=True):
                labels[at] = one_line(", ".join(filter(None, [label[:room], addition])), MAX_LABEL + 40)
    return [replace(run, label=label or None) for run, label in zip(runs, labels, strict=True)]


def _with_group(run: Run, group: Task) -> Run:
    """Return the run with another run's group: its weights where the run's fit both ways, or its subtasks as one."""
    if own := run.benchmarks.get(group.key):
        is_settled = own.source and own.source.could_be(group) and not group.is_weighting_assumed
        return run.with_answers(own.bound_to(group)) if is_settled else run
    subtasks = {task.key: task for task in (subtask(group, name) for name in group.parts)}
    parts = [each for key, each in run.benchmarks.items() if key in subtasks and each.is_on(subtasks[key])]
    left_out = {subtasks[key].full_task: cause for key, cause in run.left_out.items() if key in subtasks}
    if not parts or len(parts) + len(left_out) < len(subtasks):
        return run
    others = {key: each for key, each in run.benchmarks.items() if key not in subtasks}
    return replace(
        run,
        benchmarks=others | {group.key: joined_subtasks(group, parts, left_out)},
        left_out={key: cause for key, cause in run.left_out.items() if key not in subtasks},
        read_as=run.read_as if run.suite.benchmarks else None,
    )


def _with_known_groups(runs: Sequence[Run]) -> list[Run]:
    tasks = (each.definition for run in runs for each in run.benchmarks.values() if not each.tiny_count)
    whole_groups = (task for task in tasks if task.parts and not task.listed_ids)
    groups = dict.fromkeys(sorted(whole_groups, key=lambda task: task.is_weighting_assumed))
    return [reduce(_with_group, groups, run) for run in runs]


def seen_together(runs: Sequence[Run]) -> list[Run]:
    """Label runs that were read separately, and warn of different models with identical log-likelihoods.

    Args:
        runs: The runs.

    Returns:
        The same runs, each labelled with what tells it from the others.

    Examples:
        >>> [run.label for run in seen_together([Run("lab/model", {}, step=step) for step in (500, 1000)])]
        ['step 500', 'step 1000']
    """
    return labelled(with_identical_marked(_with_known_groups(runs)))
