"""Replace a list of ids by their hashes. A table's ids may be its questions, so a board holds none as they are."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from estimator.answers.answers import Answers
from estimator.answers.placing import on_listed_items
from estimator.benchmarks.task import Task, with_listed_items
from estimator.deeper.order import places_in
from estimator.runs.run import Run

_HASH = "#[0-9a-f]{14}"
# Three words, a question mark, or a stretch of a script that may have no spaces.
_PROSE = re.compile(r" [^\0 ]* |\?|[^\0-\x7f]{6}")
PUBLIC_ID = f"^([0-9]{{1,6}}|{_HASH}|.{{1,120}}:([0-9]{{1,9}}|{_HASH}))$"
"""A small number, a hash, or either after the name of a harness task."""


def is_concealed(task: Task) -> bool:
    return bool(task.listed_ids) and all(re.fullmatch(f"(.*:)?{_HASH}", name) for name in task.listed_ids)


def has_text_ids(ids: Sequence[str]) -> bool:
    """Return whether some ids may be questions, as where a table has no others."""
    return bool(_PROSE.search("\0".join(ids)))


def _are_numbers(task: Task) -> bool:
    """Return whether its ids only count its items, by themselves or after their harness task."""
    numbers = (name.rpartition(":") for name in task.listed_ids)
    return all(re.fullmatch("[0-9]{1,6}", at) and (not colon or part in task.full_tasks) for part, colon, at in numbers)


def _hashed(name: str, task: Task) -> str:
    part = f"{name.rpartition(':')[0]}:" if task.parts else ""
    return f"{part}#{hashlib.sha256(name.encode('utf-8', 'replace')).hexdigest()[:14]}"


def with_concealed_ids(answers: Answers, even_numbers: bool = False) -> Answers:
    """Return the answers under hashed ids, unless they have no list of ids or just numbers."""
    task = answers.source
    if not (task and task.listed_ids) or is_concealed(task) or (_are_numbers(task) and not even_numbers):
        return answers
    names = {_hashed(name, task): name for name in task.listed_ids}
    hidden = replace(with_listed_items(task, names, task.is_first_items), item_names=names)
    moved = on_listed_items(answers, hidden, places_in(list(names), hidden.listed_ids))
    return replace(moved, full=answers.full, full_source=answers.full_source, other_prompt=answers.other_prompt)


def without_text_ids(run: Run) -> Run:
    """Return the run with hashes for ids that may be questions, as a file that is made to be committed holds it."""
    texts = [each for each in run.benchmarks.values() if each.source and has_text_ids(each.source.listed_ids)]
    return run.with_answers(*map(with_concealed_ids, texts)) if texts else run
