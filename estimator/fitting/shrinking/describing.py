"""Describe the benchmark that a matrix holds: its facts, and how each of its items is found in a log."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from estimator.benchmarks import Benchmark
from estimator.benchmarks.files import KEY, RESERVED
from estimator.benchmarks.items import QUESTION_FIELDS, Doc, Item, choices_of, key_of_doc, text_of
from estimator.errors import InputError
from estimator.fitting.catalogue import item_of
from estimator.fitting.tables import METRICS
from estimator.notices import excerpt, one_line

Place = tuple[str, int]
"""An item's task and `doc_id`."""
# The harness runs these as a task per value of a field, each with its own doc_ids.
_SPLIT_BY = {"mmlu_pro": "category", "mmlu": "subject"}
# What the harness's tasks of these names are usually ranked by.
_USUAL_METRICS = {"ifeval": "prompt_level_strict_acc", "musr|arc_|hellaswag|bbh|gpqa": "acc_norm"}
# The doc_ids that the harness grades at random. These prompts ask for a "#" or a "!", and it counts a random letter.
_GRADED_AT_RANDOM = dict.fromkeys(("ifeval", "leaderboard_ifeval"), (19, 22))
UNKNOWN_METRIC = "score"
MAX_TEXT_FIELDS = 3


def key_of(name: str) -> str:
    key = re.sub(r"[^a-z0-9_.-]+", "_", name.lower()).strip("_")
    if not KEY.fullmatch(key) or RESERVED.fullmatch(key):
        raise InputError(f"{excerpt(name)} cannot name a benchmark. Use up to 48 letters and digits, as in my_task.")
    return key


def places_of(item_ids: Sequence[str], key: str) -> dict[str, Place]:
    """Return each item's place: from its name if that is TASK:DOC_ID or a number, and otherwise from its column.

    Names that count, such as q1 to q500, give the columns their order.
    """
    stems = {name.rstrip("0123456789") for name in item_ids}
    numbers = [int(match[0]) for name in item_ids if (match := re.search(r"[0-9]{1,18}\Z", name))]
    first = min(numbers, default=0)
    do_count = len(stems) == 1 and sorted(numbers) == list(range(first, first + len(item_ids)))
    places = {}
    for column, name in enumerate(item_ids):
        task, _, doc_id = name.rpartition(":")
        if doc_id.isdecimal() and re.fullmatch(r"[\w.-]*", task):
            places[name] = task or key, int(doc_id)
        else:
            places[name] = key, numbers[column] - first if do_count else column
    return places


def is_graded_at_random(place: Place) -> bool:
    task, doc_id = place
    return doc_id in _GRADED_AT_RANDOM.get(task, ())


def _text_fields(docs: Sequence[Doc]) -> tuple[str, ...]:
    """Return the fewest fields that tell the questions apart, starting with a usual one."""
    filled = [name for name in docs[0] if all(isinstance(doc.get(name), str) and doc[name].strip() for doc in docs)]
    candidates = [name for name in filled if sum(" " in doc[name] for doc in docs) > len(docs) / 2] or filled
    chosen: list[str] = []

    def told_apart(fields: list[str]) -> int:
        return len({(text_of(doc, fields), choices_of(doc)) for doc in docs}) if fields else 0

    while candidates and len(chosen) < MAX_TEXT_FIELDS and told_apart(chosen) < 0.97 * len(docs):
        best = max(candidates, key=lambda name: (name in QUESTION_FIELDS and not chosen, told_apart([*chosen, name])))
        candidates.remove(best)
        chosen.append(best)
    return tuple(chosen)


def facts_from(
    name: str, places: Mapping[str, Place], docs: Sequence[Doc], fractional: bool, known: Mapping[str, Any]
) -> Benchmark:
    """Return a user's benchmark without its items. `known` is what the source says of metric, filters and protocol."""
    key, tasks = key_of(name), sorted({task for task, _ in places.values()})
    full_task = (os.path.commonprefix(tasks).rpartition("_")[0] or key) if len(tasks) > 1 else tasks[0]
    usual_metric = next((metric for names, metric in _USUAL_METRICS.items() if re.search(names, full_task)), None)
    metric = known.get("metric") or usual_metric or UNKNOWN_METRIC
    split_by = _SPLIT_BY.get(full_task) if len(tasks) == 1 and docs else None
    return Benchmark(
        key=key,
        title=one_line(name),
        task=f"tiny_{key}",
        metric=metric,
        shots=known.get("shots"),
        full_task=full_task,
        full_metric=metric,
        size=len(places),
        chance=0.0,
        fractional=fractional,
        other_metrics=() if known.get("metric") else METRICS,
        filters=known.get("filters", ("strict-match",) if full_task == "gsm8k" else ()),
        chat=known.get("chat"),
        other_tasks=(full_task.removeprefix("leaderboard_"),) if len(tasks) == 1 and docs else (),
        text_fields=(_text_fields(docs) if docs else ()) or ("question",),
        topic_field=split_by if all(split_by in doc for doc in docs) else None,
        key_field="key" if docs and len({key_of_doc(doc, "key") for doc in docs} - {None}) == len(docs) else None,
    )


def metric_notes(benchmark: Benchmark) -> list[str]:
    """Say which metric logs will be read by, if the source left that open."""
    if not benchmark.other_metrics:
        return []
    metric = benchmark.metric
    if metric == UNKNOWN_METRIC:
        metric = f"the first that they have of {', '.join(benchmark.other_metrics)}"
    return [
        f"The matrix does not say which metric it holds, so logs will be scored by {metric}. If your task logs "
        "several, such as acc and acc_norm, shrink again and name the matrix's with --metric."
    ]


def with_every_item(benchmark: Benchmark, places: Mapping[str, Place], docs: Mapping[str, Doc]) -> Benchmark:
    """Return the benchmark with an item for each of `places`, in that order, and with the sizes of its parts."""
    places, part_sizes = dict(places), Counter[str]()
    for name, (task, doc_id) in sorted(places.items(), key=lambda entry: entry[1]):
        if benchmark.topic_field:
            task = benchmark.part_of(str(docs[name][benchmark.topic_field]))
            doc_id = part_sizes[task]
        places[name] = task, doc_id
        part_sizes[task] += 1
    benchmark = replace(benchmark, parts=dict(part_sizes) if len(part_sizes) > 1 else {})
    has_text = bool(docs) and all(text_of(docs[name], benchmark.text_fields) for name in places)
    items = []
    for position, (name, (task, doc_id)) in enumerate(places.items()):
        part = task.removeprefix(f"{benchmark.full_task}_") if benchmark.parts else None
        item = Item(position, None, None, doc_id, None, name, task)
        if has_text:
            item = item_of(benchmark, position, docs[name], task, doc_id, name)
        items.append(replace(item, topic=item.topic or part))
    return replace(benchmark, items=tuple(items))
