"""What is known of each item, and a run's scores on groups of items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from estimator import Answers, Benchmark, Task
from estimator.benchmarks import get_benchmark
from estimator.benchmarks.finder import positions_of
from estimator.benchmarks.items import Doc, text_of
from estimator.deeper.order import has_order
from estimator.parameters.curves import Array
from leaderboard.common.errors import StoreError

_ALL = "All items"


@lru_cache(64)
def item_table(benchmark: str | Benchmark) -> pd.DataFrame:
    """Return a row per item. Its weight is its share of the headline estimate for a typical model."""
    definition = get_benchmark(benchmark)
    predictor = definition.model.predictor
    known = np.where(np.isnan(predictor.share_right), np.nan, 1.0)
    influence = predictor.headline.influence(np.nan_to_num(predictor.share_right)[None])[0]
    return pd.DataFrame(
        {
            "position": range(definition.count),
            "topic": [item.topic for item in definition.items],
            "difficulty": predictor.items.difficulty * known,
            "discrimination": predictor.items.discrimination * known,
            "weight": influence / influence.sum(),
            "share_right": predictor.share_right,
        }
    )


@dataclass(frozen=True)
class Slice:
    name: str
    count: int
    mean: float
    low: float
    high: float
    reference: float
    """The calibration models' mean on the same items."""


def slice_positions(benchmark: str | Benchmark, answers: Answers | None = None) -> dict[str, list[int]]:
    definition = get_benchmark(benchmark)
    groups: dict[str, list[int]] = {name: [] for name in definition.groups}
    group_of = {topic: name for name, topics in definition.groups.items() for topic in topics}
    for item in definition.items:
        if item.topic:
            groups.setdefault(group_of.get(item.topic, item.topic), []).append(item.position)
    if answers and answers.zero_shot_items is not None:
        groups["In-domain"] = [at for at in range(definition.count) if at not in answers.zero_shot_items]
        groups["Zero-shot"] = list(answers.zero_shot_items)
    return groups


def _slice(name: str, scores: Array, share_right: Array) -> Slice:
    """Return a slice's mean with Clopper and Pearson's interval, which holds for a handful of items too."""
    count, right = len(scores), float(scores.sum())
    low = betaincinv(right, count - right + 1, 0.025) if right > 0 else 0.0
    high = betaincinv(right + 1, count - right, 0.975) if right < count else 1.0
    return Slice(name, count, right / count, float(low), float(high), float(pd.Series(share_right).mean()))


def _slices_of(answers: Answers, benchmark: Benchmark, groups: Mapping[str, list[int]]) -> list[Slice]:
    """Return a slice for each group of tiny items, with the random items of the same subjects where those are known."""
    scores, share_right, slices = answers.scores, item_table(benchmark).share_right.to_numpy(), []
    if answers.random_count and has_order(benchmark):
        order, start = answers.order, answers.start
        scores, shares = (
            answers.by_item(),
            np.full(len(start), np.nan) if order.share_right is None else order.share_right,
        )
        share_right, tasks = np.append(share_right, shares[order.tiny_count : len(start)]), order.tasks[: len(start)]
        rows = {name: order.rows[: len(start)][np.isin(tasks, tasks_of(benchmark, name))].tolist() for name in groups}
        groups = {
            name: order.rows[: len(start)].tolist() if name == _ALL else rows[name] or group
            for name, group in groups.items()
        }
    for name, group in groups.items():
        if answered := [at for at in group if not np.isnan(scores[at])]:
            slices.append(_slice(name, scores[answered], share_right[answered]))
    return slices


def tasks_of(task: Task, subject: str) -> list[str]:
    """Return the harness tasks of a subject or a group of subjects, if the benchmark has a task for each."""
    if not isinstance(task, Benchmark):
        return []
    return [name for topic in task.groups.get(subject, [subject]) if (name := task.part_of(topic)) in task.parts]


def slices(answers: Answers, benchmark: Benchmark) -> list[Slice]:
    return _slices_of(answers, benchmark, {_ALL: list(range(benchmark.count))} | slice_positions(benchmark, answers))


def topic_positions(benchmark: Benchmark, answers: Answers | None = None) -> dict[str, list[int]]:
    """Return the tiny items by topic. For a run with random items, topics without a tiny item are there too."""
    is_deeper = answers and answers.random_count
    topics = {topic: list[int]() for topics in benchmark.groups.values() for topic in topics if is_deeper}
    for item in benchmark.items:
        if item.topic:
            topics.setdefault(item.topic, []).append(item.position)
    return dict(sorted(topics.items()))


def subject_tally(answers: Answers, benchmark: Benchmark) -> list[Slice]:
    """Return a slice for each subject, most mistakes first. It is empty where the subjects are slices already."""
    shown = slice_positions(benchmark)
    subjects = {topic: group for topic, group in topic_positions(benchmark, answers).items() if topic not in shown}
    tally = _slices_of(answers, benchmark, subjects)
    return sorted(tally, key=lambda part: (-round(part.count * (1 - part.mean), 6), part.count))


def questions_in(benchmark: str | Benchmark, docs: Sequence[Doc]) -> dict[int, str]:
    """Return the questions by position.

    They are matched by their text, so a changed dataset cannot mislabel an item.
    """
    definition = get_benchmark(benchmark)
    return {at: text_of(doc, definition.text_fields) or "" for doc in docs for at in positions_of(doc, definition)}


@lru_cache(64)
def fetch_questions(benchmark: str | Benchmark) -> dict[int, str]:
    """Download the items from the Hub. Only a user's request leads here."""
    import datasets

    definition = get_benchmark(benchmark)
    if definition.dataset is None:
        raise StoreError(f"{definition.title} names no dataset on the Hub. Upload logs: they hold the questions.")
    repo, configuration, split = definition.dataset
    try:
        return questions_in(definition, datasets.load_dataset(repo, configuration, split=split).to_list())
    except Exception as error:  # `datasets` passes on whatever the network or its parsers raise
        raise StoreError(
            f"{repo} could not be loaded from the Hub ({type(error).__name__}). Try again later, or upload logs: "
            "they hold the questions."
        ) from None
