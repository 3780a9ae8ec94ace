"""What a matrix tells of its benchmark, and how each of its items is found in a log."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from estimator.benchmarks import Benchmark
from estimator.benchmarks.files import KEY, RESERVED
from estimator.benchmarks.items import QUESTION_FIELDS, Doc, Item, choices_of, text_of
from estimator.errors import InputError
from estimator.fitting.catalogue import item_of
from estimator.fitting.shrinking.logs import METRICS
from estimator.fitting.shrinking.matrix import Matrix
from estimator.notices import excerpt, one_line

# The harness runs these as a task per value of a field, each with its own doc_ids.
_SPLIT_BY = {"mmlu_pro": "category", "mmlu": "subject"}
# What the harness's tasks of these names are usually ranked by.
_USUAL_METRICS = {"ifeval": "prompt_level_strict_acc", "musr|arc_|hellaswag|bbh|gpqa": "acc_norm"}
MOST_FIELDS = 3


def _place(name: str, column: int, key: str) -> tuple[str, int]:
    task, _, number = name.rpartition(":")
    if re.fullmatch(r"[\w.-]+", task) and number.isdecimal():
        return task, int(number)
    return key, int(name) if name.isdecimal() else column


def _text_fields(docs: Sequence[Doc]) -> tuple[str, ...]:
    """The fewest fields that tell the questions apart, a usual one first."""
    shared = [name for name in docs[0] if all(isinstance(doc.get(name), str) and doc[name].strip() for doc in docs)]
    worded = [name for name in shared if sum(" " in doc[name] for doc in docs) > len(docs) / 2] or shared
    chosen: list[str] = []

    def told_apart(fields: list[str]) -> int:
        return len({(text_of(doc, fields), choices_of(doc)) for doc in docs}) if fields else 0

    while worded and len(chosen) < MOST_FIELDS and told_apart(chosen) < 0.97 * len(docs):
        best = max(worded, key=lambda name: (name in QUESTION_FIELDS and not chosen, told_apart([*chosen, name])))
        chosen.append(worded.pop(worded.index(best)))
    return tuple(chosen)


class Description:
    """The benchmark's facts, and an Item for any of its columns."""

    def __init__(self, matrix: Matrix, name: str, facts: Benchmark | None = None) -> None:
        key = re.sub(r"[^a-z0-9_.-]+", "_", name.lower()).strip("_")
        if not KEY.fullmatch(key) or RESERVED.fullmatch(key):
            raise InputError(
                f"{excerpt(name)} cannot name a benchmark. Use up to 48 letters and digits, as in my_task."
            )
        self._matrix = matrix
        self._places = [_place(own, column, key) for column, own in enumerate(matrix.ids)]
        docs = [matrix.docs[own] for own in matrix.ids] if matrix.docs else []
        tasks = Counter(task for task, _ in self._places)
        full_task = os.path.commonprefix(list(tasks)).rpartition("_")[0] or key if len(tasks) > 1 else next(iter(tasks))
        usual = next((metric for names, metric in _USUAL_METRICS.items() if re.search(names, full_task)), "")
        metric = matrix.facts.get("metric") or usual or "score"
        self.benchmark = facts or Benchmark(
            key=key,
            title=one_line(name),
            task=f"tiny_{key}",
            metric=metric,
            shots=matrix.facts.get("shots"),
            full_task=full_task,
            full_metric=metric,
            size=len(matrix.ids),
            chance=0.0,
            fractional=bool(((matrix.scores > 0) & (matrix.scores < 1)).any()),
            other_metrics=() if matrix.facts.get("metric") else METRICS,
            filters=matrix.facts.get("filters", ("strict-match",) if full_task == "gsm8k" else ()),
            chat=matrix.facts.get("chat"),
            other_tasks=(full_task.removeprefix("leaderboard_"),) if len(tasks) == 1 and docs else (),
            text_fields=(_text_fields(docs) if docs else ()) or ("question",),
        )
        self._has_text = bool(docs) and all(text_of(doc, self.benchmark.text_fields) for doc in docs)
        if (field := _SPLIT_BY.get(full_task)) and len(tasks) == 1 and docs and all(field in doc for doc in docs):
            self.benchmark, tasks = replace(self.benchmark, topic_field=field), Counter()
            for column, doc in enumerate(docs):
                part = self.benchmark.part_of(str(doc[field]))
                self._places[column] = part, tasks[part]
                tasks[part] += 1
        self.benchmark = replace(self.benchmark, parts=dict(tasks) if len(tasks) > 1 else {})

    def item(self, position: int, column: int) -> Item:
        name, (task, doc_id) = self._matrix.ids[column], self._places[column]
        part = task.removeprefix(f"{self.benchmark.full_task}_") if self.benchmark.parts else None
        if not self._has_text:
            return Item(position, None, None, doc_id, part, name, task)
        item = item_of(self.benchmark, position, self._matrix.docs[name], task, doc_id, name)
        return replace(item, topic=item.topic or part, gist=None)
