"""Tell from a table's first rows which columns hold ids, scores, models, tasks and repeats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimator.benchmarks.benchmark import letters_and_digits
from estimator.benchmarks.scores import ROUNDING
from estimator.errors import AmbiguousColumnsError
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt, first_few
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.tables import cells, names
from estimator.readers.tables.headings import Heading, is_only_metric, is_scored_by
from estimator.readers.tables.score_list import Hints, is_about

MAX_LISTED = 12
# A column of numbers counts the rows if it has more different ones than this.
MIN_POSITIONS = 10
Columns = Sequence[Sequence[str]]


class Roles(NamedTuple):
    """Columns by their number."""

    scores: list[int]
    id: int | None
    model: int | None
    variant: int | None
    task: int | None
    subject: int | None
    repeat: int | None
    has_column_per_model: bool
    notes: tuple[Notice, ...]

    @property
    def columns(self) -> set[int]:
        single = (self.id, self.model, self.variant, self.task, self.subject, self.repeat)
        return {*self.scores, *(at for at in single if at is not None)}


def _leaves(heading: Heading) -> list[str]:
    return [name.rpartition(".")[2] for name in heading.names]


def _called(heading: Heading, wanted: str) -> list[int]:
    """Return the columns of a name that the user gave, in any letter case, or else those that end in it."""
    lowered, wanted = [name.lower() for name in heading.names], wanted.strip().lower()
    same = [at for at, name in enumerate(lowered) if name == wanted]
    return same or [at for at, name in enumerate(lowered) if name.endswith(f".{wanted}")]


def _is_distinct(column: Sequence[str]) -> bool:
    return 2 * len(set(column) - {""}) > len(column)


def _is_numbered(column: Sequence[str]) -> bool:
    return len(set(map(cells.position_of, column)) - {None}) > min(MIN_POSITIONS, len(column) - 1)


def _holds_scores(column: Sequence[str]) -> bool:
    """Return whether nearly all filled cells are from 0 to 1. A few may be totals, or mistakes to point at."""
    values = cells.values_of(column)
    scores, filled = (np.abs(values - 0.5) <= 0.5 + ROUNDING).sum(), (~np.isnan(values)).sum()
    return bool(scores) and filled - scores <= max(filled / 10, min(filled / 3, 3))


def _id_candidates(heading: Heading, columns: Columns, hints: Hints, could_be_vector: bool) -> list[int]:
    """Return the column of ids, several if that is ambiguous, or none."""
    if hints.id_column and (called := _called(heading, hints.id_column)):
        return called
    filled = [at for at, column in enumerate(columns) if any(column)]
    owned = [at for at in filled if hints.owner_of(columns[at][len(columns[at]) // 2])]
    positions, ids, counters, questions = (
        [at for at in names.columns_named(heading.names, usual) if at in filled]
        for usual in (names.POSITIONS, names.IDS, names.COUNTERS, names.QUESTIONS)
    )
    ids = [at for at in ids if at in ids[:1] or list(columns[at]) != list(columns[ids[0]])]
    if owned or positions:
        return (owned or positions)[:1]
    if could_be_vector:
        return (ids or [at for at in (*counters, 0) if len(columns) > 1 and _is_numbered(columns[at])])[:1]
    # A count of rows would pair the wrong questions if the rows were sorted otherwise.
    nested = [at for at in names.columns_named(_leaves(heading), names.IDS) if _is_distinct(columns[at])]
    if named := ids or [at for at in questions if _is_distinct(columns[at])] or counters[:1] or nested:
        return named
    others = names.columns_named(_leaves(heading), names.OTHERS)
    distinct = [
        at for at in filled if at not in others and _is_distinct(columns[at]) and not _holds_scores(columns[at])
    ]
    return [at for at in distinct if _is_numbered(columns[at]) or not cells.is_value(columns[at][0])]


def _under_benchmarks(heading: Heading, columns: Columns, free: list[int], hints: Hints) -> tuple[list[int], list[int]]:
    """Return the columns that a benchmark's name heads, each benchmark's own metric only, and those left unread."""
    headed = {at: benchmark for at in free if (benchmark := hints.find(heading.names[at]))}
    filled = [at for at in headed if any(columns[at])]
    fitting = [at for at in filled if is_scored_by(headed[at], heading.metrics[at])]
    served = {headed[at] for at in fitting}
    read = [at for at in filled if at in fitting or headed[at] not in served]
    return read, [
        at for at in free if at not in read and heading.names[at] and (at in headed or _holds_scores(columns[at]))
    ]


def _listed(heading: Heading, chosen: Sequence[int]) -> str:
    return first_few([excerpt(heading.title(at), 100) for at in chosen], MAX_LISTED)


def _ambiguity(heading: Heading, ids: list[int], scores: list[int], where: str, hints: Hints) -> AmbiguousColumnsError:
    pieces: list[object] = [f"{where}: the table is ambiguous."]
    for chosen, what, wanted, option in (
        (ids, "ids", hints.id_column, Option("id_column")),
        (scores, "scores", " or ".join(hints.metrics), Option("metric")),
    ):
        if chosen:
            absent = f"No one column is called {excerpt(wanted)}. " if wanted else ""
            pieces += [f" {absent}Name the column of {what} with ", option, f": {_listed(heading, chosen)}."]
    return AmbiguousColumnsError(Message(*pieces), *([heading.names[at] for at in each] for each in (ids, scores)))


def _variant(heading: Heading, columns: Columns, keys: list[int]) -> int | None:
    """Return the column that names a run: one with a single value, or under whose values the same items come again."""
    texts = [at for at in names.columns_named(heading.names, ["run"]) if not _is_numbered(columns[at][:1])]
    named = [at for at in (*names.columns_named(heading.names, names.VARIANTS), *texts) if all(columns[at][:1])]

    def count(chosen: list[int]) -> int:
        return len(set(zip(*(columns[at] for at in chosen), strict=True)))

    splitting = (at for at in named if keys and count([*keys, at]) > count(keys))
    return next(splitting, next((at for at in named if count([at]) == 1), None))


def roles_of(heading: Heading, columns: Columns, where: str, hints: Hints) -> Roles:
    """Find the columns' roles. `hints.benchmark` is any that the file or the user names for the whole table."""
    rows, leaves = len(columns[0]), _leaves(heading)

    def shared_by_rows(found: list[int]) -> int | None:
        return next((at for at in found if any(columns[at]) and (rows < 5 or not _is_distinct(columns[at]))), None)

    model, subject = (
        shared_by_rows(names.columns_named(heading.names, each)) for each in (names.MODELS, names.SUBJECTS)
    )
    task = shared_by_rows(names.columns_named(heading.names, names.TASKS) + names.columns_named(leaves, ["taskname"]))
    groups = len(set(zip(*(columns[at] for at in (model, task) if at is not None), strict=True))) or 1
    labels = [*heading.names, *(() if task is None else columns[task][:1])]
    could_be_vector = bool(hints.benchmark or any(map(hints.find, labels))) and (
        rows / groups <= max(hints.counts) or any(is_about(rows // groups, count) for count in hints.counts)
    )
    ids = [at for at in _id_candidates(heading, columns, hints, could_be_vector) if at not in (model, task)]
    if hints.id_column and not _called(heading, hints.id_column) and not could_be_vector:
        ids = ids if len(ids) > 1 else [at for at, column in enumerate(columns) if _is_distinct(column)] or [0]
        raise _ambiguity(heading, ids, [], where, hints)
    variant = _variant(heading, columns, [at for at in (*ids[:1], model, task) if at is not None])
    repeats = [at for at in names.columns_named(heading.names, names.REPEATS) if at not in (*ids, variant)]
    repeat = next((at for at in repeats if len(set(columns[at]) - {""}) > 1), next(iter(repeats), None))
    counters = names.columns_named(heading.names, names.COUNTERS)
    free = [at for at in range(len(columns)) if at not in (*ids, *repeats, *counters, model, variant, task, subject)]

    scores, unread = _under_benchmarks(heading, columns, free, hints)
    candidates = [at for at in free if _holds_scores(columns[at])]
    wanted = next(filter(None, (_called(heading, name) for name in hints.metrics)), [])
    notes, is_per_model = [], False
    if scores and not wanted:
        reason = "no scores under a benchmark's name" + ", or those of another metric" * any(heading.metrics)
        notes = [f"{where}: passed over {_listed(heading, unread)}: {reason}."] * bool(unread)
        is_ambiguous = False
    else:
        usual = names.columns_named(leaves, (*names.SCORES, *names.METRICS))
        unlikely = names.columns_named(leaves, (*names.OTHERS, *names.IDS))
        likely = [at for at in candidates if at not in unlikely]
        # A usual heading over other numbers, such as percentages, is read so as to be refused with that cause.
        faulty = [at for at in usual if at in free and any(columns[at])]
        scores = wanted or [at for at in candidates if at in usual] or likely or faulty[:1]
        is_per_model = (
            len(scores) > 1
            and not wanted
            and model is None
            and all(heading.names[at] and at not in usual and not is_only_metric(leaves[at]) for at in scores)
            and not (heading.is_nested and any("." in heading.names[at] for at in scores))
        )
        is_unfound = bool(hints.metrics and not wanted and not could_be_vector)
        is_ambiguous = bool(candidates) and (is_unfound or (len(scores) != 1 and not is_per_model))
        parents = [name.rpartition(".")[0] * heading.is_nested for name in heading.names]
        beside = (at for at in likely if at not in scores and parents[at] == parents[scores[0]])
        if others := [] if wanted else list(beside):
            chosen = f"{where} is scored by {_listed(heading, scores)}, and also has {_listed(heading, others)}."
            notes = [Message(chosen, " Choose another with ", Option("metric"), ".")]
    if not (scores or is_ambiguous):
        headings = f" Its headings are {_listed(heading, range(len(columns)))}." if any(heading.names) else ""
        raise IrrelevantError(
            f"{where}: no column holds scores from 0 to 1, or true and false.{headings} Give a row for each item, "
            "with its id and its score."
        )
    if (len(scores) > 1 or is_ambiguous) and not all(heading.names[at] for at in (scores or candidates)):
        count = len(scores or candidates)
        raise IrrelevantError(f"{where}: {count} columns of numbers without headings are ambiguous. {hints.advice}")
    if len(ids) > 1 or is_ambiguous:
        offered = list(dict.fromkeys([*scores, *likely, *candidates])) if is_ambiguous else []
        raise _ambiguity(heading, ids if len(ids) > 1 else [], offered, where, hints)
    id_column, notices = next(iter(ids), None), tuple(Notice("skipped", note) for note in notes)
    return Roles(scores, id_column, model, variant, task, subject, repeat, is_per_model, notices)


def metric_named(heading: str) -> str:
    """Return the metric of the scores under a heading. Two files may call plain right or wrong differently."""
    name = heading.rpartition(".")[2]
    return "score" if letters_and_digits(name) in ("", *names.SCORES) else name.lower()
