"""What is known of each item, and a run's scores on groups of items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from estimator import Answers, Benchmark
from estimator.benchmarks import get_benchmark
from estimator.benchmarks.finder import positions_of
from estimator.benchmarks.items import Doc, text_of
from estimator.parameters.curves import Array
from leaderboard.common.errors import StoreError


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


def _slices_of(answers: Answers, groups: Mapping[str, list[int]]) -> list[Slice]:
    share_right = item_table(answers.definition).share_right.to_numpy()
    answered = {name: [at for at in group if not np.isnan(answers.scores[at])] for name, group in groups.items()}
    return [_slice(name, answers.scores[group], share_right[group]) for name, group in answered.items() if group]


def slices(answers: Answers) -> list[Slice]:
    every = {"All items": list(range(len(answers.scores)))}
    return _slices_of(answers, every | slice_positions(answers.definition, answers))


def topic_positions(benchmark: Benchmark) -> dict[str, list[int]]:
    topics: dict[str, list[int]] = {}
    for item in benchmark.items:
        if item.topic:
            topics.setdefault(item.topic, []).append(item.position)
    return dict(sorted(topics.items()))


def subject_tally(answers: Answers) -> list[Slice]:
    """Return a slice for each subject, most mistakes first. It is empty where the subjects are slices already."""
    shown = slice_positions(answers.definition)
    subjects = {topic: group for topic, group in topic_positions(answers.definition).items() if topic not in shown}
    return sorted(_slices_of(answers, subjects), key=lambda part: (-round(part.count * (1 - part.mean), 6), part.count))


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
