"""Find a benchmark's tiny items in a log, and read the log as that benchmark."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from estimator.answers.diagnosis import UNANSWERED
from estimator.answers.observations import Likelihoods
from estimator.answers.transcripts import GradedReply
from estimator.benchmarks import Benchmark, Suite
from estimator.benchmarks.scores import checked_scores, max_missing
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import one_line
from estimator.readers.assembly import ordering
from estimator.readers.assembly.columns import TinyRows, answers_of, count_items
from estimator.readers.assembly.conditions import Reading
from estimator.readers.assembly.log import Log, Row, Rows
from estimator.readers.files import filenames
from estimator.readers.files.limits import IncompleteError, IrrelevantError, UnansweredError
from estimator.readers.logs.metrics import Metric, first_of


def _parted(log: Log, benchmark: Benchmark) -> bool:
    """Return whether it is the log of one part, which need not hold any of the items."""
    return log.task in benchmark.parts or any(benchmark.part_of(topic) in benchmark.parts for topic in log.topics)


def benchmarks_in(log: Log, suites: Sequence[Suite], fallback: Benchmark | None) -> list[Benchmark]:
    """Return the benchmarks that a log is of: by its questions or, without any, by its name or `fallback`."""
    # Benchmarks borrow each other's questions, so a chance match in a task of another name is no sign.
    matched = [
        benchmark
        for benchmark, rows in log.items.items()
        if len(rows) > benchmark.count / 2
        or not log.task
        or benchmark.full_task_of(log.task)
        or not log.others(benchmark)
    ]
    if matched:
        return matched
    named = filenames.benchmark_in_name(log.origin.path, suites)
    if log.rows_with_text or not log.textless or (log.task and not (named and named.full_task_of(log.task))):
        with_this_part = [
            b for suite in suites for b in suite if log.task and b.full_task_of(log.task) and _parted(log, b)
        ]
        if with_this_part or log.items:
            return with_this_part or list(log.items)
        cause = f"{log.origin}: this is another task's log; none of its questions is an item of the suite."
        tasks = ", ".join(benchmark.task for benchmark in suites[0])
        alone = " To score it by itself, tinyboard needs its size: give the results file of a recent lm_eval too."
        alone *= bool(log.task)
        raise IrrelevantError(
            Message(cause, f" Use the logs of {tasks}, or name another suite with ", Option("suite"), ".", alone)
        )
    if benchmark := named or fallback:
        return [benchmark]
    cause = f"{log.origin}: the log has no question text, so its benchmark is unknown."
    raise InputError(Message(cause, " Choose one with ", Option("benchmark"), "."))


def is_task_variant(log: Log, benchmark: Benchmark) -> bool:
    """Return whether the log is of a task such as `gsm8k_cot`, which asks the same questions under another name."""
    return bool(log.task) and not benchmark.full_task_of(log.task or "")


def is_full_task(log: Log, benchmark: Benchmark) -> bool:
    if log.task and benchmark.full_task_of(log.task) and not log.task.lower().startswith("tiny"):
        return True
    spare = max_missing(benchmark.count)
    return log.others(benchmark) > spare or len({row.doc_id for row in log.textless}) > benchmark.count + spare


def logged_metrics(log: Log, benchmark: Benchmark) -> list[Metric]:
    """Return the metrics that any of the benchmark's tiny items has."""
    rows = [*(row for item_rows in log.items.get(benchmark, {}).values() for row in item_rows), *log.textless]
    return list(map(Metric, sorted({name for row in rows for name in row.metrics})))


def _metric(log: Log, benchmark: Benchmark, rows: Rows, whole: bool) -> str:
    wanted = [benchmark.full_metric, benchmark.metric] if whole else [benchmark.metric, benchmark.full_metric]
    if metric := first_of(
        logged_metrics(log, benchmark) if rows else [Metric(wanted[0])], [*wanted, *benchmark.other_metrics]
    ):
        return metric.name
    if log.is_unscored:
        raise IrrelevantError(
            f"{log.origin}: the run was made with --predict_only, so it has answers but no scores. "
            "Run the task again without that flag."
        )
    raise IrrelevantError(
        f"{log.origin}: these are {benchmark.title}'s questions, but the rows have no {benchmark.metric!r}. "
        f"Use the log of {benchmark.task}."
    )


def _likeliest_is_right(row: Row) -> float:
    if not (row.request.right and row.request.likelihoods):
        return np.nan
    return float(int(np.argmax(row.request.likelihoods)) in row.request.right)


def _incomplete(log: Log, benchmark: Benchmark, whole: bool, error: InputError, answered: int) -> InputError:
    if not whole:
        return IncompleteError(str(error))
    rows = count_items(log, benchmark)
    if rows >= benchmark.size:
        return IrrelevantError(
            f"{log.origin}: the log is as long as all of {benchmark.title}, but only {answered} of the "
            f"{benchmark.count} items are among its questions. Use the task {benchmark.task}."
        )
    cause = "it was run with --limit or another list for --samples, or some files are absent"
    code, cause = ("", "the file is cut off") if log.cut_at else ("[not_random] ", cause)
    return IrrelevantError(
        f"{log.origin}: {code}this holds {rows:,} of the {benchmark.size:,} questions of the full task, and so only "
        f"{answered} of the {benchmark.count} items: {cause}. Run the task {benchmark.task}, the whole task, or what "
        "`tinyboard items … --count N` lists. To score just these items, give the run's results file too."
    )


def _tasks(log: Log, benchmark: Benchmark, whole: bool) -> tuple[str, ...]:
    full = [benchmark.full_task, *benchmark.parts]
    tiny = [benchmark.task, *map(benchmark.tiny_task, benchmark.parts)]
    if log.task and (is_task_variant(log, benchmark) or not benchmark.parts):
        return (log.task,)
    return (*full, *tiny) if whole else (*tiny, *full)


def _tasks_run(log: Log, benchmark: Benchmark, whole: bool) -> tuple[str, ...]:
    if not log.task or (is_task_variant(log, benchmark) and benchmark.parts and whole):
        return ()
    if benchmark.full_task_of(log.task) not in benchmark.parts:
        return (one_line(log.task),)
    parts = sorted({item.task for item in benchmark.items})
    return (benchmark.full_task,) if whole else tuple(map(benchmark.tiny_task, parts))


def _replies(log: Log, placed: Sequence[Row | None]) -> dict[int, GradedReply]:
    kept = ((at, log.rows["transcript"][row.index_in_log]) for at, row in enumerate(placed) if row)
    return {at: transcript.reply for at, transcript in kept if transcript and transcript.reply}


def reading_of(log: Log, benchmark: Benchmark, seed: int, lost: Collection[str]) -> Reading:
    """Put a log's rows in order, score them by the benchmark's metric, and diagnose them."""
    whole, spare = is_full_task(log, benchmark), max_missing(benchmark.count)
    rows = ordering.rows_by_item(log, benchmark, whole)
    variants = {row.request.variant for item_rows in rows.values() for row in item_rows} & {"mc1", "mc2"}
    if "mc2" in benchmark.full_task and (variants == {"mc1"} or (not variants and "mc1" in log.origin.path.name)):
        raise IrrelevantError(
            f"{log.origin}: this is TruthfulQA mc1, and the board's metric is mc2. Use the log of {benchmark.task}."
        )
    metric = _metric(log, benchmark, rows, whole)
    ranked = ordering.under_filter(log, benchmark, rows, benchmark.filters)
    if rows and sum(map(bool, ranked.values())) < len(rows) - spare:
        raise IrrelevantError(
            f"{log.origin}: the rows of the filter {benchmark.filters[0]}, which the board ranks, are not there. "
            f"Use the whole log of {benchmark.task}."
        )
    placed, as_logged = ordering.place(ranked, benchmark, metric, whole), partial(ordering.logged_score, metric=metric)
    scores = logged = ordering.scores_of(placed, as_logged)
    estimated = metric if benchmark.rescored or benchmark.other_metrics else benchmark.full_metric
    if is_other_metric := benchmark.rescored and estimated != benchmark.full_metric:
        derived = ordering.scores_of(placed, _likeliest_is_right)
        if np.isnan(derived).sum() <= np.isnan(logged).sum() + spare:
            scores, estimated = derived, benchmark.full_metric

    flexible, graded = None, _replies(log, placed)
    if benchmark.aside_filter:
        aside = ordering.place(
            ordering.under_filter(log, benchmark, rows, [benchmark.aside_filter]), benchmark, metric, whole
        )
        flexible = ordering.scores_of(aside, as_logged)
        flexible = flexible if np.isnan(flexible).sum() <= max(np.isnan(logged).sum(), spare) else None
        for at, reply in _replies(log, aside).items():
            if at in graded:
                graded[at] = graded[at]._replace(flexible=reply.extracted)

    tiny = TinyRows(np.array([row.index_in_log if row else -1 for row in placed]), scores, flexible)
    seed = log.note.seed if log.note else seed
    answers = answers_of(log, benchmark, metric, seed, tiny, only_tiny=not whole or is_other_metric, lost=lost)
    faults = [fault for fault in answers.diagnoses if fault.code in UNANSWERED]
    has_failures = any(fault.code == "failed" for fault in faults)
    if (
        faults
        and placed.count(None) <= spare
        and np.isnan(answers.scores).sum() > max_missing(benchmark.count, has_failures)
    ):
        raise UnansweredError(log.origin, benchmark, max(faults, key=lambda fault: fault.count))
    try:
        where = f"{log.origin} (cut off at line {log.cut_at})" if log.cut_at else str(log.origin)
        checked_scores(answers.scores, where, benchmark.count, has_failures)
    except InputError as error:
        raise _incomplete(log, benchmark, whole, error, int((~np.isnan(answers.scores)).sum())) from None

    texts = {at: text for positions, text in log.texts.get(benchmark, {}).items() for at in positions}
    splits = [texts[at].split_type if at in texts else None for at in range(benchmark.count)]
    is_split = all(split in ("indomain", "zeroshot") for split in splits)
    requests, facts = [row.request if row else None for row in placed], log.observer.facts()[tiny.rows]
    answers = replace(
        answers,
        columns={
            **answers.columns,
            **(
                {}
                if np.array_equal(logged, answers.columns["scores"][: benchmark.count], equal_nan=True)
                else {"logged": logged}
            ),
        },
        evidence="logs" if benchmark.items[0].question and not log.textless else "logs-without-text",
        metric=estimated,
        departures=("renamed_task",) * is_task_variant(log, benchmark),
        zero_shot_items=tuple(at for at, split in enumerate(splits) if split == "zeroshot") if is_split else None,
        questions={at: text.question for at, text in texts.items()},
        options={at: text.options for at, text in texts.items() if text.options},
        likelihoods=Likelihoods.of(requests, benchmark.full_metric == "acc_norm"),
        reply_marks={
            at: int(facts["mark"][at]) for at in np.flatnonzero(facts["has_reply"] & (tiny.rows >= 0)).tolist()
        },
        replies=graded,
    )
    is_partial = whole and answers.full is None and count_items(log, benchmark) < benchmark.size
    tasks = _tasks(log, benchmark, whole), _tasks_run(log, benchmark, whole)
    return Reading.of(log, answers, metric, list(filter(None, requests)), *tasks, is_partial)
