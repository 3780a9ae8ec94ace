"""What is known of each item, and a run's scores on groups of items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import beta

from estimator import BENCHMARKS, Answers, identity, mmlu
from estimator.benchmarks import ITEMS
from estimator.calibration import embedded
from estimator.curves import Array
from leaderboard.errors import StoreError


@cache
def item_table(benchmark: str) -> pd.DataFrame:
    """By position. The weight is the item's share of the headline estimate for a typical model."""
    predictor = embedded().benchmarks[benchmark].predictor
    known = np.where(np.isnan(predictor.share_right), np.nan, 1.0)
    influence = predictor.headline.influence(np.nan_to_num(predictor.share_right)[None])[0]
    return pd.DataFrame(
        {
            "position": range(ITEMS),
            "topic": [item.topic for item in identity.items(benchmark)],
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


def slice_positions(benchmark: str, answers: Answers | None = None) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {name: [] for name in mmlu.GROUPS} if benchmark == "mmlu" else {}
    for item in identity.items(benchmark):
        if item.topic:
            groups.setdefault(mmlu.SUBJECT_GROUPS.get(item.topic, item.topic), []).append(item.position)
    if answers and answers.zero_shot_items is not None:
        groups["In-domain"] = [position for position in range(ITEMS) if position not in answers.zero_shot_items]
        groups["Zero-shot"] = list(answers.zero_shot_items)
    return groups


def _slice(name: str, scores: Array, share_right: Array) -> Slice:
    """Clopper and Pearson's interval, which holds for a handful of items too."""
    count, right = len(scores), float(scores.sum())
    low = beta.ppf(0.025, right, count - right + 1) if right > 0 else 0.0
    high = beta.ppf(0.975, right + 1, count - right) if right < count else 1.0
    return Slice(name, count, right / count, float(low), float(high), float(pd.Series(share_right).mean()))


def slices(answers: Answers) -> list[Slice]:
    share_right = item_table(answers.benchmark).share_right.to_numpy()
    groups = {"All items": list(range(ITEMS))} | slice_positions(answers.benchmark, answers)
    answered = {name: [at for at in group if not np.isnan(answers.scores[at])] for name, group in groups.items()}
    return [_slice(name, answers.scores[group], share_right[group]) for name, group in answered.items() if group]


def questions_in(benchmark: str, docs: Sequence[identity.Doc]) -> dict[int, str]:
    """Questions by position. They are matched by their text, so a changed dataset cannot mislabel an item."""
    found: dict[int, str] = {}
    for doc in docs:
        question = identity.question_of(doc)
        if question and (item := identity.identify(doc, question)) and item[0] == benchmark:
            found |= dict.fromkeys(item[1], question)
    return found


@cache
def fetch_questions(benchmark: str) -> dict[int, str]:
    """Download the items from the Hub. Only a user's request leads here."""
    import datasets

    repo, configuration, split = BENCHMARKS[benchmark].dataset
    try:
        return questions_in(benchmark, datasets.load_dataset(repo, configuration, split=split).to_list())
    except Exception as error:  # `datasets` passes on whatever the network or its parsers raise
        raise StoreError(
            f"{repo} could not be loaded from the Hub ({type(error).__name__}). Try again later, or upload logs: "
            "they hold the questions."
        ) from None
