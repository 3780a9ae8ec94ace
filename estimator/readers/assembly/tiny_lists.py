"""Read a table's scores as answers to a benchmark: as a vector by position, or by its items' ids."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.placing import answers_by_id
from estimator.benchmarks import Benchmark
from estimator.benchmarks.benchmark import letters_and_digits
from estimator.benchmarks.items import item_id
from estimator.benchmarks.scores import max_missing
from estimator.deeper.order import has_order, order_of, tiny_ids
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array
from estimator.readers.tables import cells, names
from estimator.readers.tables.score_list import Hints, ScoreList, is_about
from estimator.scoring import personfit


def is_headed(found: ScoreList, usual: Sequence[str]) -> bool:
    return names.column_named([found.id_heading], usual) is not None


def _numbers(found: ScoreList, benchmark: Benchmark) -> set[int]:
    """Return the numbers that the ids are, or none if more than a few are other text."""
    ids = set(found.ids)
    numbers = [cells.position_of(name) for name in ids] if len(ids) <= benchmark.size + 1 else []
    return {number for number in numbers if number is not None} if numbers.count(None) <= len(ids) / 10 else set()


def _doc_ids(found: ScoreList, benchmark: Benchmark) -> list[str] | None:
    """Return the ids in full, if they are bare `doc_id`s: by their heading, or as they hold the tiny items'."""
    if benchmark.parts or not has_order(benchmark) or not all(map(str.isdecimal, found.ids)):
        return None
    numbers = _numbers(found, benchmark)
    base = int(numbers == set(range(1, benchmark.size + 1)))
    absent = sum(item.full_id not in numbers for item in benchmark.items)
    is_count = max(numbers, default=0) <= len(numbers) < benchmark.size
    is_said = is_headed(found, ["docid"]) and not is_vector(found, benchmark)
    has_tiny_items = absent <= max_missing(benchmark.count) and not is_count
    if not base and (not (is_said or has_tiny_items) or max(numbers) >= benchmark.size):
        return None
    return [item_id(benchmark.full_task, int(name) - base) for name in found.ids]


def ids_in(found: ScoreList, benchmark: Benchmark) -> list[str] | None:
    """Return the list's ids as the benchmark's order has them, if each is one of its items."""
    if not found.ids or is_headed(found, names.POSITIONS):
        return None
    if _numbers(found, benchmark):
        return _doc_ids(found, benchmark)
    known = order_of(benchmark, 0).positions if has_order(benchmark) else {}
    tiny = dict(zip(benchmark.item_ids, tiny_ids(benchmark) if known else benchmark.item_ids, strict=True))
    # Where a subject's name leads an id, the harness has the benchmark's before that.
    spellings = ((tiny.get(name), name, benchmark.part_of(name)) for name in found.ids)
    ids = [first or next((name for name in others if name in known), "") for first, *others in spellings]
    return ids if all(ids) else None


def is_vector(found: ScoreList, benchmark: Benchmark) -> bool:
    """Return whether the scores are meant as the tiny items', by their place or under their positions."""
    if not found.ids or is_headed(found, names.POSITIONS):
        return True
    numbers = set() if found.are_tiny_items is False else _numbers(found, benchmark)
    is_in_range = max(numbers, default=0) <= benchmark.count + max_missing(benchmark.count) + 1
    count = len(set(found.ids) if found.repeats else found.ids)
    return bool(numbers) and is_about(count, benchmark.count) and (is_in_range or not is_headed(found, names.IDS))


def _positions(found: ScoreList, count: int) -> list[int]:
    """Return each score's position. They count from 0, or from 1 if they reach the number of items."""
    numbers, positions = list(map(cells.position_of, found.ids)), []
    base = int(count in numbers and 0 not in numbers)
    for at, number in enumerate(numbers):
        if number is None or not 0 <= number - base < count:
            raise InputError(
                f"{found.place(at)}: {excerpt(found.ids[at])} is not a position. Number the items 0 to {count - 1}, "
                f"or 1 to {count}."
            )
        positions.append(number - base)
    found.check_each_once(np.array(positions), "position {}")
    if not {0, count} & set(numbers):
        raise InputError(f"{found.where}: the positions could count from 0 or from 1. Add a row for each missing item.")
    return positions


def _in_row_order(found: ScoreList, benchmark: Benchmark, hints: Hints) -> Array:
    count, scores = benchmark.count, found.scores
    if len(scores) > count and len(scores) % count == 0:
        raise InputError(f"{found.where}: {len(scores)} scores without labels are ambiguous. {hints.advice}")
    if len(scores) == count + 1 and scores[0] == 0:
        raise InputError(
            f"{found.where}: found {count + 1} scores, expected {count}. If the first, 0, is a heading, remove it."
        )
    return scores


def numbering_note(found: ScoreList, benchmark: Benchmark) -> list[str]:
    """Return a note on ids that were taken for positions, though a run of the task's first items has the same."""
    example = item_id(next(iter(benchmark.full_tasks)), 0)
    note = (
        f"The ids were read as the positions of {benchmark.title}'s {benchmark.count} tiny items. If they are the full "
        f"task's first items, as after --limit, write them as {example!r}."
    )
    return [note] * is_headed(found, names.IDS)


def check_numbering(vectors: Sequence[tuple[ScoreList, Answers]], file_name: str, chosen: Benchmark | None) -> None:
    """Refuse a file's ids as positions unless something shows them to be: a task's first items have the same."""
    agreements: dict[Benchmark, list[float]] = {}
    for found, answers in vectors:
        benchmark = answers.definition
        if isinstance(benchmark, Benchmark) and answers.evidence == "vector" and is_headed(found, names.IDS):
            is_named_tiny = letters_and_digits(benchmark.task) in letters_and_digits(f"{found.task} {file_name}")
            if found.are_tiny_items or is_named_tiny or (chosen and chosen.key == benchmark.key):
                continue
            agreements.setdefault(benchmark, []).append(personfit.agreement(answers.scores, benchmark))
            example, where, heading = item_id(next(iter(benchmark.full_tasks)), 0), found.where, found.id_heading
    # Runs of one benchmark share their items, so they count as one test.
    if agreements and sum(map(np.mean, agreements.values())) <= personfit.SHUFFLED_BELOW * len(agreements) ** 0.5:
        raise InputError(
            f"{where}: the ids are ambiguous. If they number the tiny items, head them `position` in place of "
            f"{excerpt(heading)}. If they are the full task's first items, as after --limit, write them as {example!r}."
        )


def vector_answers(found: ScoreList, benchmark: Benchmark, hints: Hints) -> Answers:
    may_have_gaps = is_headed(found, (*names.POSITIONS, "docid")) or bool(found.repeats)
    try:
        if not found.ids or (len(found.scores) != benchmark.count and not may_have_gaps):
            tiny, later, places = _in_row_order(found, benchmark, hints), np.empty(0), np.empty(0, np.intp)
        else:
            tiny, later, places = found.by_item(np.array(_positions(found, benchmark.count)), benchmark.count)
        scores = np.append(benchmark.check(tiny, found.where), later)
    except InputError as error:
        notes = [found.summary_note] * bool(found.summaries) + numbering_note(found, benchmark)
        raise InputError(" ".join([str(error), *notes])) from None
    return Answers.of(
        benchmark, scores, extra_places=places, sampled=bool(len(later)) or not benchmark.is_by_likelihood
    )


def answers_with_ids(found: ScoreList, ids: list[str], benchmark: Benchmark, seed: int) -> Answers | None:
    """Return the answers to the benchmark's items of these ids, or None if too many tiny items are not among them."""
    tiny = tiny_ids(benchmark) if has_order(benchmark) else tuple(benchmark.item_ids)
    positions: dict[str, list[int]] = {}
    for at, name in enumerate(tiny):
        positions.setdefault(name, []).append(at)
    given = dict.fromkeys(ids)
    if len(positions.keys() - given) > max_missing(benchmark.count):
        return None
    # A question that the benchmark asks twice may have a row for each time.
    seen, places = Counter[tuple[str, str]](), []
    others = {name: at for at, name in enumerate((name for name in given if name not in positions), len(tiny))}
    for name, repeat in zip(ids, found.repeats or [""] * len(ids), strict=True):
        places.append(others.get(name) or positions[name][seen[name, repeat] % len(positions[name])])
        seen[name, repeat] += 1
    found.check_each_once(np.array(places), "the id {!r}")
    firsts, later, later_places = found.by_item(np.array(places), len(tiny) + len(others))
    for first, *again in positions.values():
        firsts[[at for at in again if at not in places]] = firsts[first]
    scores = benchmark.check(firsts[: len(tiny)], found.where)
    if not others:
        is_sampled = bool(len(later)) or not benchmark.is_by_likelihood
        return Answers.of(benchmark, np.append(scores, later), extra_places=later_places, sampled=is_sampled)
    every = [*tiny, *others]
    by_id = {name: [score] for name, score in reversed(list(zip(every, firsts.tolist(), strict=True)))}
    for at, score in zip(later_places.tolist(), later.tolist(), strict=True):
        by_id[every[at]].append(score)
    if benchmark.size - len(by_id) <= max_missing(benchmark.size):  # it is meant to be whole
        by_id = {name: by_id.get(name, [np.nan]) for name in order_of(benchmark, seed).ids}
    answers = answers_by_id(by_id, benchmark, seed, found.where)
    return replace(answers, columns={"scores": np.append(scores, answers.columns["scores"][len(tiny) :])})
