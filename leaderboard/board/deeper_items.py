"""A page of a run's answers to the items beyond the tiny ones."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from estimator import Answers
from leaderboard.board.item_text import told_apart

PAGE_ITEMS = 100


class DeeperItem(NamedTuple):
    id: str
    score: float
    repeats: int
    share_right: float | None
    question: str


class DeeperPage(NamedTuple):
    rows: list[DeeperItem]
    page: int
    pages: int
    total: int
    """How many items pass the filters, on all pages."""
    asked: int
    seed: int | None
    """None for listed items, which have no random order."""


def deeper_page(
    answers: Answers, is_right: bool | None, tasks: Collection[str], hardest_first: bool, page: int
) -> DeeperPage:
    """List the deeper items that were answered correctly, or not, or all for None. Any `tasks` narrow the list."""
    order, scores, repeats = answers.order, answers.start, answers.answered_counts[answers.start_rows]
    positions = asked = np.arange(order.tiny_count, len(scores))
    if is_right is not None:
        positions = positions[(scores[positions] >= 0.5) == is_right]
    if tasks:
        positions = positions[np.isin(order.tasks[positions], list(tasks))]
    if hardest_first and order.share_right is not None:
        positions = positions[np.argsort(order.share_right[positions], kind="stable")]
    pages = max(math.ceil(len(positions) / PAGE_ITEMS), 1)
    page = min(max(page, 1), pages)
    listed = positions[(page - 1) * PAGE_ITEMS : page * PAGE_ITEMS].tolist()
    texts = answers.random_questions
    questions = told_apart({at: texts[at - order.tiny_count] if texts else "" for at in listed})
    rows = [
        DeeperItem(
            answers.definition.item_names.get(order.ids[at], order.ids[at]),
            float(scores[at]),
            int(repeats[at]),
            None if order.share_right is None else float(order.share_right[at]),
            questions[at],
        )
        for at in listed
    ]
    return DeeperPage(
        rows, page, pages, len(positions), len(asked), None if answers.definition.listed_ids else order.seed
    )
