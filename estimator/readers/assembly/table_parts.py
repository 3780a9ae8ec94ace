"""Decide what each list of scores in a table is of: a benchmark, part of one, or a task of its own."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.pooling import with_true_repeats
from estimator.answers.transcripts import transcripts_at
from estimator.benchmarks import Benchmark
from estimator.benchmarks.items import item_id
from estimator.benchmarks.task import Task, plain_task, with_listed_items
from estimator.deeper.order import has_order, places_in
from estimator.deeper.repeats import ranks_of
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import Notice, excerpt, not_utf8, one_line, readable
from estimator.readers.assembly import tiny_lists
from estimator.readers.assembly.parts import Part
from estimator.readers.files import filenames, limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.files.sources import Origin
from estimator.readers.tables import names
from estimator.readers.tables.headings import is_scored_by
from estimator.readers.tables.roles import REMEDY, metric_named
from estimator.readers.tables.score_list import Hints, ScoreList
from estimator.runs.identity import public_name

UNNAMED_TASK = "questions"


def _by_owner(found: ScoreList, hints: Hints) -> Iterator[ScoreList]:
    """Split a list whose ids name their benchmarks, as `winogrande:12` does."""
    if not found.ids or not hints.owner_of(found.ids[0]):
        yield found
        return
    tasks = [name.rpartition(":")[0] for name in found.ids]
    owners = {task: owner and owner.key for task in set(tasks) for owner in [hints.owner_of(item_id(task, 0))]}
    keys = np.array([owners[task] for task in tasks], dtype=object)
    for key in dict.fromkeys(keys.tolist()):
        yield replace(found.only(np.flatnonzero(keys == key)), task=key)


def _named_benchmark(found: ScoreList, origin: Origin, hints: Hints) -> Benchmark | None:
    """Return the benchmark of the list's label, of the user's choice, or of the file's name."""
    if found.task:
        return hints.find(found.task)
    only = list(hints.suites[0])
    is_only_one = len(only) == 1 and (len(found.scores) == only[0].count or tiny_lists.ids_in(found, only[0]))
    return (
        hints.benchmark or filenames.benchmark_in_name(origin.path, hints.suites) or (only[0] if is_only_one else None)
    )


def _unnamed_vector(found: ScoreList, is_alone: bool, origin: Origin, hints: Hints) -> InputError:
    if len(found.scores) == 1:
        return IrrelevantError(f"{found.where}: it seems to hold totals, and no item scores. {REMEDY}")
    if found.task:
        hints.get(found.task, found.where)
    if len(found.scores) not in hints.counts and not found.ids:
        cause = f"{found.where}: found {len(found.scores):,} scores without ids, where a vector has {hints.shortest}."
        remedy = " Add a column `id`, or name the column of ids with ", Option("id_column"), ". ", hints.advice
        return InputError(Message(cause, " They are ambiguous.", *remedy))
    if not is_alone:
        return InputError(f"{origin}: several vectors without a label each are ambiguous. {hints.advice}")
    cause, known = f"{origin}: nothing says which benchmark these scores are from.", hints.suites[0].benchmarks
    own = "For questions of your own, give them a column `id`."
    return InputError(Message(cause, " Choose one with ", Option("benchmark"), f": {', '.join(known)}. {own}"))


def _transcribed(answers: Answers, found: ScoreList, ids: Sequence[str]) -> Answers:
    """Return the answers with the table's questions and replies. `ids` name the items of its rows."""
    if found.transcripts is None or not has_order(answers.definition):
        return answers
    order, places = answers.order, answers.places
    items = order.rows[places_in(order.ids, ids)]
    # A row is known by its item and by which repeat of that it is.
    in_table, in_answers = ((ranks_of(each) * (len(order) + answers.tiny_count) + each) for each in (items, places))
    return replace(
        answers, transcripts=transcripts_at(found.transcripts, places_in(in_table.tolist(), in_answers.tolist()))
    )


def _own_answers(found: ScoreList, task: Task, ids: Sequence[str]) -> Answers:
    places = places_in(task.listed_ids, ids)
    found.check_each_once(places, "the id {!r}")
    if np.isnan(found.scores).all():
        raise IrrelevantError(f"{found.where}: none of its items has a score. Fill them in, or leave it out.")
    firsts, later, later_places = found.by_item(places, task.size)
    facts = {"extra_places": later_places, "sampled": True, "evidence": "table", "metric": task.full_metric}
    answers = Answers.of(task, np.append(firsts, later), setup=found.question_checksums, **facts)
    return _transcribed(answers, found, ids)


def _own_task(found: ScoreList, name: str) -> Answers:
    ids = found.ids
    if "" in ids:
        raise InputError(f"{found.place(ids.index(''))}: the row has no id. Give it one, or take it out.")
    if all(re.fullmatch(r"\d+\.0", each) for each in ids):  # whole numbers that went through a column of floats
        ids = [each.removesuffix(".0") for each in ids]
    if not "".join(ids).isascii():
        ids = list(map(readable, ids))
    distinct = dict.fromkeys(ids)  # in the file's order, which often is sorted already
    limits.check_item_count(len(distinct), found.where, one_line(name))
    task = plain_task(name, {name: len(distinct)}, metric_named(found.metric))
    return _own_answers(found, with_listed_items(task, distinct), ids)


def _part_of_benchmark(found: ScoreList, ids: list[str], benchmark: Benchmark) -> Answers:
    whole = plain_task(
        benchmark.full_task, benchmark.full_tasks, benchmark.full_metric, next(iter(benchmark.filters), None)
    )
    counts = Counter(name.rpartition(":")[0] for name in set(ids))
    first_items = {item_id(task, at) for task in benchmark.full_tasks for at in range(max(counts[task], 1))}
    return _own_answers(found, with_listed_items(whole, set(ids), first_items == set(ids)), ids)


def _vector_notes(found: ScoreList, origin: Origin, benchmark: Benchmark, hints: Hints) -> list[Notice]:
    notes = []
    if found.is_under_benchmark and not is_scored_by(benchmark, found.metric):
        metric = ", ".join([benchmark.full_metric, *benchmark.filters[:1]])
        message = (
            f"{origin}: the scores of {benchmark.title} are headed {excerpt(found.metric)}, but it is scored by "
            f"{metric}. The estimate may be several points off: give those scores, or the log."
        )
        notes.append(Notice("metric", message))
    named = None if found.task else filenames.benchmark_in_name(origin.path, hints.suites)
    if named and named.key != benchmark.key and named.count == benchmark.count:
        message = f"{origin}: the file's name says {named.title}, but it is read as {benchmark.title}, as was chosen."
        notes.append(Notice("name", message))
    return notes


def _own_notes(found: ScoreList, benchmark: Benchmark | None, hints: Hints) -> list[Notice]:
    if benchmark:
        message = (
            f"Ids such as {excerpt(found.ids[0])} are not known to be {benchmark.title}'s, which are "
            f"like {item_id(next(iter(benchmark.full_tasks)), 0)!r}. So this is the score on these items, and no "
            f"estimate of {benchmark.title}."
        )
        return [Notice("own_ids", message)]
    if found.task or len(found.ids) not in hints.counts or not found.ids[0].isdecimal():
        return []
    cause = (
        f"{found.where}: this is the plain score on its {len(found.ids)} items. If they are a benchmark's tiny items"
    )
    return [Notice("own_ids", Message(cause, ", choose it with ", Option("benchmark"), "."))]


def _answers_of(
    found: ScoreList, is_alone: bool, origin: Origin, hints: Hints, seed: int
) -> tuple[list[Answers], list[Notice]]:
    """Return the answers, once for each suite that asks the same items under the same name."""
    benchmark, chosen = _named_benchmark(found, origin, hints), hints.benchmark
    if not benchmark:
        is_numbering = not found.id_heading and len(found.ids) in hints.counts and found.ids[0].isdecimal()
        if not found.ids or is_numbering or tiny_lists.is_headed(found, names.POSITIONS):
            raise _unnamed_vector(found, is_alone, origin, hints)
        return [_own_task(found, (found.task or UNNAMED_TASK).lower())], _own_notes(found, None, hints)
    ids, offered = tiny_lists.ids_in(found, benchmark), (suite.benchmarks.get(benchmark.key) for suite in hints.suites)
    if not ids and not tiny_lists.is_vector(found, benchmark):
        return [_own_task(found, benchmark.key)], _own_notes(found, benchmark, hints)
    if chosen and is_alone and origin.chosen and benchmark.key != chosen.key:
        raise InputError(
            f"{origin}: the scores are labelled {benchmark.title}, but {chosen.title} was chosen. Change the label, "
            "or choose no benchmark."
        )
    every = []
    for namesake in dict.fromkeys(each for each in offered if each and each.count == benchmark.count):
        if not ids:
            every.append(tiny_lists.vector_answers(found, namesake, hints))
        elif answers := tiny_lists.answers_with_ids(found, ids, namesake, seed):
            every.append(_transcribed(replace(answers, evidence="table"), found, ids))
    if ids and not every:
        return [_part_of_benchmark(found, ids, benchmark)], []
    numbering = [] if ids else [Notice("doc_id", note) for note in tiny_lists.numbering_note(found, benchmark)]
    return every, numbering + _vector_notes(found, origin, benchmark, hints)


def _check_names(lists: Sequence[ScoreList], origin: Origin) -> None:
    """Refuse models whose names differ only in bytes that are not UTF-8: they would be taken for one."""
    shown = Counter(map(readable, {found.model or "" for found in lists}))
    if alike := sorted(name for name, count in shown.items() if count > 1):
        raise InputError(f"{origin}: {not_utf8(alike[0])}")


def _name_of_file(origin: Origin, tasks: set[str], hints: Hints) -> str:
    """Return the file's name without its endings and its tasks, so that one run's files come together."""
    stem = re.sub(r"(\.(jsonl?|[ct]sv|txt|xlsx|parquet|gz))+$", "", origin.path.name, flags=re.IGNORECASE)
    if stem.startswith("details_") and (stamp := filenames.stamp_of(origin.path)):  # lighteval's name no model
        return stamp
    words = re.sub(
        r"[._ -]*([^._ -]+)", lambda word: "" if word[1].lower() in tasks or hints.find(word[1]) else word[0], stem
    )
    return words.strip("._- ")


def _sheets_as_tasks(lists: list[ScoreList]) -> list[ScoreList]:
    """Name the tasks after their sheets, where those hold other ids or name their models. Otherwise they are runs."""
    unnamed = [found for found in lists if found.sheet and found.ids and not found.task]
    ids = {found.sheet: set(found.ids) for found in unnamed}
    repeats_a_model = len({found.model for found in unnamed if found.model}) < sum(bool(each.model) for each in unnamed)
    are_tasks = len(ids) > 1 and (repeats_a_model or len(set().union(*ids.values())) == sum(map(len, ids.values())))
    return [replace(found, task=found.sheet) if are_tasks and found in unnamed else found for found in lists]


def table_parts(lists: list[ScoreList], origin: Origin, hints: Hints, seed: int) -> list[Part]:
    if len({(found.sheet, found.model, found.variant) for found in lists}) > limits.MAX_RUNS:
        raise limits.too_many_runs(str(origin))
    _check_names(lists, origin)
    lists = _sheets_as_tasks([each for found in lists for each in _by_owner(found, hints)])
    read = [(found, *_answers_of(found, len(lists) == 1, origin, hints, seed)) for found in lists]
    tiny_lists.check_numbering([(found, every[0]) for found, every, _ in read], origin.path.name, hints.benchmark)
    keys = [(found.model, found.variant, every[0].benchmark) for found, every, _ in read]
    own = {every[0].benchmark for _, every, _ in read if not every[0].tiny_count}
    # Sheets that repeat a task are a run each; otherwise they are one run's tasks.
    by_sheet, taken, parts = len(set(keys)) < len(keys), set[object](), list[Part]()
    for (found, every, notes), key in zip(read, keys, strict=True):
        sheet = found.sheet if by_sheet else None
        run_origin = origin.member(f"{sheet}/{origin.path.name}") if sheet else origin
        if (sheet, key) in taken:
            raise InputError(
                f"{origin}: {len(lists)} lists of scores without a label each are ambiguous. {hints.advice}"
            )
        taken.add((sheet, key))
        typed = readable(found.model or found.variant or (sheet or _name_of_file(origin, own, hints) if own else ""))
        model = (public_name(typed) if typed.startswith(("/", "~")) else one_line(typed)) or None
        label = one_line(readable(found.variant or "")) if found.model else ""
        notes = [*found.notes, *[Notice("skipped", found.summary_note)] * bool(found.summaries), *notes]
        for answers, copies in map(with_true_repeats, every):
            parts.append(
                Part(run_origin, answers.definition, answers, None, model, notes + copies, label=label or None)
            )
    return parts
