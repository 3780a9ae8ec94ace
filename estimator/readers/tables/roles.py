"""Tell from a table's first rows which columns hold ids, scores, models, tasks and repeats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimator.benchmarks.benchmark import letters_and_digits
from estimator.benchmarks.finder import finder_of
from estimator.benchmarks.items import QUESTION_FIELDS
from estimator.benchmarks.scores import out_of_range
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
REMEDY = "Give a row for each item, with its id and its score. In a workbook, a formula needs its saved value."
_CHOOSE = Message(" Choose another with ", Option("metric"), ".")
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
    may_repeat_ids: bool
    """Whether nothing tells the rows of one id apart, so that they can only be its repeats."""
    are_tiny_items: bool | None
    """What the questions or the task's name show; None if they do not tell."""
    notes: tuple[Notice, ...]
    question: int | None
    texts: tuple[int | None, int | None, int | None]
    """The question, the reply and the right answer, to be shown."""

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
    others, filled = out_of_range(values).sum(), (~np.isnan(values)).sum()
    return others < filled and others <= max(filled / 10, min(filled / 3, 3))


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


def _ambiguity(
    heading: Heading, ids: list[int], scores: Sequence[int], where: str, hints: Hints
) -> AmbiguousColumnsError:
    pieces: list[object] = [f"{where}: the table is ambiguous."]
    ids = [at for at in ids if heading.names[at]] or ids
    for chosen, what, wanted, option in (
        (ids, "ids", hints.id_column, Option("id_column")),
        (scores, "scores", " or ".join(hints.metrics), Option("metric")),
    ):
        if chosen:
            absent = f"No one column is called {excerpt(wanted)}. " if wanted else ""
            pieces += [f" {absent}Name the column of {what} with ", option, f": {_listed(heading, chosen)}."]
    pieces += [" A score is from 0 to 1, and higher is better."] * bool(scores)
    return AmbiguousColumnsError(Message(*pieces), *([heading.names[at] for at in each] for each in (ids, scores)))


def _count(columns: Columns, *chosen: int | None) -> int:
    """Return how many different rows these columns have."""
    return len(set(zip(*(columns[at] for at in chosen if at is not None), strict=True))) or 1


def _variant(heading: Heading, columns: Columns, model: int | None, keys: Sequence[int | None]) -> int | None:
    """Return the column that names a run: one with a single value, or under whose values the same items come again."""
    texts = [at for at in names.columns_named(heading.names, ["run"]) if not _is_numbered(columns[at][:1])]
    repeats = names.columns_named(heading.names, names.REPEATS)
    # A step that differs from item to item counts an agent's steps, and is no checkpoint's.
    settings = names.columns_named(heading.names, names.SETTINGS)
    settings = [at for at in settings if not repeats or _count(columns, at) <= _count(columns, model, *repeats)]
    named = [at for at in (*names.columns_named(heading.names, names.VARIANTS), *texts, *settings) if columns[at][0]]
    splitting = (at for at in named if keys[0] is not None and _count(columns, *keys, at) > _count(columns, *keys))
    return next(splitting, next((at for at in named if _count(columns, at) == 1), None))


class _Scores(NamedTuple):
    read: list[int]
    choices: Sequence[int] = ()
    """If the table is ambiguous."""
    is_per_model: bool = False
    note: str = ""


def _score_columns(heading: Heading, columns: Columns, free: list[int], has_model: bool, hints: Hints) -> _Scores:
    """Return the columns of scores, where no benchmark's name heads any."""
    leaves, candidates = _leaves(heading), [at for at in free if _holds_scores(columns[at])]
    usual = names.columns_named(leaves, (*names.SCORES, *names.METRICS))
    unlikely = names.columns_named(leaves, (*names.OTHERS, *names.IDS))
    likely = [at for at in candidates if at not in unlikely]
    named = [called for name in hints.metrics if (called := _called(heading, name))]

    def are_models(chosen: list[int]) -> bool:
        is_metric = (at in usual or is_only_metric(leaves[at]) or not heading.names[at] for at in chosen)
        is_nested = heading.is_nested and any("." in heading.names[at] for at in chosen)
        return len(chosen) > 1 and not (has_model or is_nested or any(is_metric))

    if named:
        each_named = list(dict.fromkeys(called[0] for called in named))
        if are_models(each_named):
            return _Scores(each_named, is_per_model=True)
        return _Scores(named[0], named[0] * (len(named[0]) > 1))
    # A usual heading over other numbers, such as percentages, is read so as to be refused with that cause.
    faulty = [at for at in usual if at in free and any(columns[at])][:1]
    read, choices = [at for at in candidates if at in usual] or faulty or likely, [*dict.fromkeys(likely + candidates)]
    if are_models(read):
        return _Scores(read, is_per_model=True)
    if len(read) != 1:
        return _Scores(read, [*dict.fromkeys(read + choices)])
    parent, listed = heading.names[read[0]].rpartition(".")[0] * heading.is_nested, _listed(heading, read)
    beside = [
        at for at in likely if at not in read and heading.names[at].removesuffix(leaves[at]).rstrip(".") == parent
    ]
    if read[0] in usual or not heading.names[read[0]]:
        note = Message(f" is scored by {listed}, and also has {_listed(heading, beside)}.", _CHOOSE) if beside else ""
        return _Scores(read, note=note)
    if sum(any(columns[at]) for at in free) > 1:  # an unknown heading may be a mere flag's, and another the score's
        return _Scores(read, choices)
    return _Scores(read, note=f" is scored by {listed}, with 1 taken as right. If lower is better, give 1 minus that.")


def _has_tiny_questions(heading: Heading, columns: Columns, hints: Hints) -> bool | None:
    """Return whether at least half of the table's questions are tiny items; None if it lacks their text."""
    finder = finder_of(*dict.fromkeys(benchmark for suite in hints.suites for benchmark in suite))
    column = names.column_named(heading.names, names.QUESTIONS)
    texts = [] if column is None else [text for text in columns[column][:100] if " " in text]
    known = (finder.by_text(dict.fromkeys(QUESTION_FIELDS, text))[1] for text in texts)
    return 2 * sum(map(bool, known)) >= len(texts) if texts else None


def _is_from_other_tool(heading: Heading, columns: Columns, task: int | None, hints: Hints) -> bool:
    """Return whether ids count a full task's items: they are in nested records, or beside that task's own name."""
    name = columns[task][0] if task is not None and "task" in heading.names[task].lower() else ""
    is_full_task = (benchmark := hints.find(name)) and name == benchmark.full_task
    is_nested = heading.is_nested and any("." in each for each in heading.names)
    return is_nested or bool(is_full_task and names.columns_named(heading.names, names.IDS))


def roles_of(heading: Heading, columns: Columns, where: str, hints: Hints) -> Roles:
    """Find the columns' roles. `hints.benchmark` is any that the file or the user names for the whole table."""
    rows = len(columns[0])

    def shared_by_rows(usual: Sequence[str], *more: int) -> int | None:
        found = (*names.columns_named(heading.names, usual), *more)
        return next((at for at in found if any(columns[at]) and (rows < 5 or not _is_distinct(columns[at]))), None)

    model, subject = shared_by_rows(names.MODELS), shared_by_rows(names.SUBJECTS)
    task = shared_by_rows(names.TASKS, *names.columns_named(_leaves(heading), ["taskname"]))
    labels = [*heading.names, *(() if task is None else columns[task][:1])]
    is_named = bool(hints.benchmark or any(map(hints.find, labels)))
    are_tiny_items = None
    if is_named:
        is_other = _is_from_other_tool(heading, columns, task, hints)
        are_tiny_items = False if is_other else _has_tiny_questions(heading, columns, hints)
    length = rows // _count(columns, model, task)
    is_short = length <= max(hints.counts) or is_about(length, max(hints.counts))
    could_be_vector = is_named and is_short and are_tiny_items is not False
    ids = [at for at in _id_candidates(heading, columns, hints, could_be_vector) if at not in (model, task)]
    if hints.id_column and not _called(heading, hints.id_column) and not could_be_vector:
        distinct = [at for at, column in enumerate(columns) if _is_distinct(column)]
        raise _ambiguity(heading, ids if len(ids) > 1 else distinct or [0], [], where, hints)
    id_column = next(iter(ids), None)
    variant = _variant(heading, columns, model, [id_column, model, task])
    repeats = [at for at in names.columns_named(heading.names, names.REPEATS) if at not in (*ids, variant)]
    repeat = next((at for at in repeats if len(set(columns[at]) - {""}) > 1), next(iter(repeats), None))
    counters = names.columns_named(heading.names, names.COUNTERS)
    free = [at for at in range(len(columns)) if at not in (*ids, *repeats, *counters, model, variant, task, subject)]

    read, unread = _under_benchmarks(heading, columns, free, hints)
    is_metric_found = any(_called(heading, name) for name in hints.metrics)
    if read and not is_metric_found:
        reason = "no scores under a benchmark's name" + ", or those of another metric" * any(heading.metrics)
        scores = _Scores(read, note=f": passed over {_listed(heading, unread)}: {reason}." * bool(unread))
    else:
        scores = _score_columns(heading, columns, free, model is not None, hints)
        # A vector may have any heading. Numbers past 1 are read so as to be refused with their place.
        found = scores.choices or scores.read or [at for at in free if any(map(cells.is_value, columns[at]))]
        if could_be_vector and len(found) == 1:
            scores = _Scores(list(found))
        elif hints.metrics and not is_metric_found:
            scores = scores._replace(choices=scores.choices or scores.read)
    if not (scores.read or scores.choices):
        headings = f" Its headings are {_listed(heading, range(len(columns)))}." if any(heading.names) else ""
        raise IrrelevantError(f"{where}: no column holds scores from 0 to 1, or true and false.{headings} {REMEDY}")
    if not all(heading.names[at] for at in scores.choices):
        count = len(scores.choices)
        raise IrrelevantError(f"{where}: {count} columns of numbers without headings are ambiguous. {hints.advice}")
    if len(ids) > 1 or scores.choices:
        raise _ambiguity(heading, ids * (len(ids) > 1), scores.choices, where, hints)
    # Rows of one id are its repeats only if no column could be a model's that is not known as one.
    keys = [id_column, model, variant, task]
    others = (at for at in free if at not in scores.read and 1 < _count(columns, at) <= rows / _count(columns, *keys))
    may_repeat = repeat is None and not any(_count(columns, *keys, at) == rows for at in others)
    notes = (Notice("skipped", Message(where, scores.note)),) * bool(scores.note)
    asked = names.QUESTIONS + names.FILLED_PROMPTS

    def text_column(usual: Sequence[str]) -> int | None:
        found = names.columns_named(_leaves(heading), usual)
        return next((at for at in found if at not in scores.read and any(columns[at])), None)

    return Roles(
        scores.read,
        id_column,
        model,
        variant,
        task,
        subject,
        repeat,
        scores.is_per_model,
        may_repeat,
        are_tiny_items,
        notes,
        names.column_named(heading.names, asked),
        (text_column(asked), text_column(names.REPLIES), text_column(names.ANSWERS)),
    )


def metric_named(heading: str) -> str:
    """Return the metric of the scores under a heading. Two files may call plain right or wrong differently."""
    name = heading.rpartition(".")[2]
    return "score" if letters_and_digits(name) in ("", *names.SCORES) else name.lower()
