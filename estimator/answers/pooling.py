"""Several answers to one item: pool them, and tell true repeats from mere copies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimator.answers.answers import NO_POSITIONS, Answers
from estimator.answers.checks import Flags
from estimator.answers.diagnosis import merged
from estimator.answers.transcripts import transcripts_at
from estimator.deeper.order import Positions
from estimator.deeper.repeats import is_seen, ranks_of
from estimator.notices import Notice

# Another batch gives the same answer slightly other log-likelihoods, and so another partial credit.
MAX_ROUNDING = 0.02
# Sampling does not write a reply of this many tokens twice.
MIN_UNIQUE_TOKENS = 100
# Nor one of this many, if the model words its right answers freely and follows no template.
MIN_UNIQUE_FREE_TOKENS = 15
# A server that gets the same seed gives the same reply about this often, or more: its batches add some noise.
MIN_SEEDED_AGREEMENT = 0.9


def _without_rows(answers: Answers, is_dropped: Flags) -> Answers:
    """Return the answers without some of their extra rows."""
    kept = np.flatnonzero(~is_dropped)
    return replace(
        answers,
        columns={name: each[kept] if len(each) == len(is_dropped) else each for name, each in answers.columns.items()},
        extra_places=answers.places[kept[answers.reach :]],
        odd_rows={code: np.flatnonzero(np.isin(kept, rows)) for code, rows in answers.odd_rows.items()},
        draws=None if answers.draws is None else answers.draws[kept],
        transcripts=transcripts_at(answers.transcripts, kept),
    )


def without_repeats(answers: Answers) -> Answers:
    """Return each item's first answer."""
    return _without_rows(answers, ranks_of(answers.places) > 0) if len(answers.extra_places) else answers


def _differ_from_first(answers: Answers, groups: Positions) -> Flags:
    """Return which rows have another score or reply than the first answered one of their group."""
    scores, differs = answers.columns["scores"], np.zeros(len(groups), dtype=bool)
    rows = np.flatnonzero(~np.isnan(scores))
    _, first, inverse = np.unique(groups[rows], return_index=True, return_inverse=True)
    firsts = rows[first][inverse]
    differs[rows] = np.abs(scores[rows] - scores[firsts]) > MAX_ROUNDING
    if answers.draws is not None:
        differs[rows] |= answers.draws["mark"][rows] != answers.draws["mark"][firsts]
    return differs


def _copied_rows(answers: Answers, ranks: Positions) -> Flags:
    """Return the rows that only copy earlier ones. A request with a seed of its own is never one.

    Short replies are often alike by chance, and leaving out just those would bias the score. So they go all together.
    """
    draws, places = answers.draws, answers.places
    seeds = np.zeros(len(places), np.uint32) if draws is None else draws["seed"]
    is_reused, differs = is_seen(places, seeds), _differ_from_first(answers, places << 32 | seeds)
    if differs.sum() <= (1 - MIN_SEEDED_AGREEMENT) * (is_reused & (seeds > 0)).sum():
        return is_reused
    if draws is None:
        return np.zeros(len(ranks), dtype=bool)
    is_right = answers.columns["scores"] == 1
    is_worded_freely = (~is_seen(places[is_right], draws["mark"][is_right])).sum() > len(np.unique(places[is_right]))
    is_unique = draws["tokens"] >= (MIN_UNIQUE_FREE_TOKENS if is_worded_freely else MIN_UNIQUE_TOKENS)
    is_copy = is_reused & is_unique & is_seen(places, draws["mark"])
    return (2 * np.bincount(ranks, is_copy) > np.bincount(ranks))[ranks]


def with_true_repeats(answers: Answers) -> tuple[Answers, list[Notice]]:
    """Return the answers without mere copies, and marked as sampled if their repeats differ."""
    if not len(answers.extra_places) or not (ranks := ranks_of(answers.places)).any():
        return answers, []
    if not answers.sampled and _differ_from_first(answers, answers.places).any():
        return answers.as_sampled(), []
    is_copy = _copied_rows(answers, ranks)
    message = (
        f"{answers.definition.title}: {is_copy.sum():,} repeats only copy earlier answers, so they do not count. A "
        "cache or one seed for all does that, and lm-eval sends a server the same seed each time: give each run its "
        "own, as with --gen_kwargs seed=2, and no --use_cache."
    )
    return _without_rows(answers, is_copy), [Notice("copies", message)] if answers.sampled and is_copy.any() else []


def _places_in(base: Answers, other: Answers) -> Positions:
    """Return for each of the other's rows its item's row in `base`, or -1 if it does not count in both."""
    places = np.where(other.places < other.item_count, other.places, -1)
    if other.random_count and other.seed != base.seed:
        order = other.order
        random_rows = base.order.rows[[base.order.positions[name] for name in order.ids[order.tiny_count :]]]
        places = np.concatenate([np.arange(other.tiny_count), random_rows, [-1]])[places]
    return np.where(places < base.item_count, places, -1)


def _rows_of_other_documents(one: Answers, other: Answers) -> list[int]:
    """Return the other's rows whose document is not that of the same item in `one`."""
    if one.question_marks is None or other.question_marks is None:
        return []
    places = _places_in(one, other)[: other.reach]
    rows = np.flatnonzero((places >= 0) & (other.question_marks[: other.reach] > 0))
    marks = one.question_marks[places[rows]]
    return rows[(marks > 0) & (marks != other.question_marks[rows])].tolist()


def have_same_questions(one: Answers, other: Answers) -> bool:
    """Return whether the items that both have ask the same, as far as is known. A seed may shuffle their options."""
    texts, other_texts = (dict(enumerate(each.random_questions, each.tiny_count)) for each in (one, other))
    places = _places_in(one, other)
    return all(texts.get(places[row]) == other_texts.get(row) for row in _rows_of_other_documents(one, other))


def pooled(evaluations: Sequence[Answers]) -> Answers:
    """Return the answers of the evaluation that went furthest, with the others' as repeats."""
    base, *others = sorted(evaluations, key=lambda each: -each.random_count)
    every, places = (base, *others), [_places_in(base, other) for other in others]
    rows = [np.arange(len(base.places)), *(np.flatnonzero(each >= 0) for each in places)]
    parts = list(zip(every, rows, strict=True))
    columns = {
        name: np.concatenate([each.columns[name][kept] for each, kept in parts])
        if all(len(each.columns.get(name, ())) == len(each.places) for each in every)
        else column[: base.tiny_count]
        for name, column in base.columns.items()
        if base.tiny_count or all(name in each.columns for each in every)
    }
    odd_flags = {
        code: [np.isin(kept, each.odd_rows.get(code, NO_POSITIONS)) for each, kept in parts]
        for code in sorted({code for each in every for code in each.odd_rows})
    }
    draws = [each.draws[kept] for each, kept in parts if each.draws is not None]
    transcripts = [each.transcripts[kept] for each, kept in parts if each.transcripts is not None]
    answers = replace(
        base,
        columns=columns,
        extra_places=np.concatenate([base.extra_places, *(each[each >= 0] for each in places)]),
        odd_rows={code: np.flatnonzero(np.concatenate(flags)) for code, flags in odd_flags.items()},
        draws=np.concatenate(draws) if len(draws) == len(every) else None,
        transcripts=np.concatenate(transcripts) if len(transcripts) == len(every) else None,
        diagnoses=merged(fault for each in every for fault in each.diagnoses),
        question_marks=None if any(_rows_of_other_documents(base, each) for each in others) else base.question_marks,
        harness_score=None,
    )
    return answers.as_sampled() if any(each.sampled for each in every) else answers
