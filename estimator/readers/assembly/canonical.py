"""Turn a log into one benchmark's answers: in canonical order, under the right metric, and diagnosed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from estimator.benchmarks import Benchmark, Suite
from estimator.benchmarks.scores import checked_scores, is_score, max_missing
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import one_line
from estimator.readers.assembly import ordering
from estimator.readers.assembly.deeper import deeper_answers
from estimator.readers.assembly.log import Log, Row, Rows
from estimator.readers.files import filenames
from estimator.readers.files.limits import IncompleteError, IrrelevantError
from estimator.readers.logs.invocation import for_benchmark
from estimator.readers.logs.results import Results
from estimator.readers.logs.values import number
from estimator.runs import Answers, diagnosis, protocol
from estimator.runs.diagnosis import Diagnosis
from estimator.runs.invocation import WITHOUT_RESULTS_FILE
from estimator.runs.observations import Likelihoods, Observation


class UnansweredError(InputError):
    """The model answered too few items. The benchmark is left out, and the run's others are still scored."""

    def __init__(self, where: object, benchmark: Benchmark, cause: Diagnosis) -> None:
        super().__init__(f"{where}: [{cause.code}] {cause.leaving_out(benchmark.title).message}")
        self.cause = cause


@dataclass(frozen=True)
class Reading:
    """Answers as the log alone gives them. The results file may come later, and tells the protocol."""

    answers: Answers
    metric: str
    rival_metrics: tuple[str, ...]
    """Other metrics in the log that the benchmark may have been made from, since it does not say."""
    tasks: tuple[str, ...]
    """The names under which a results file may list it, the likeliest first."""
    median_prompt_tokens: float
    p90_prompt_tokens: float
    generates: bool
    token_limit: int | None
    """The most new tokens that a request allowed, where the log says."""
    tasks_run: tuple[str, ...]
    """What --tasks named for it; empty where the files do not tell."""
    is_partial: bool
    """Whether it holds only some questions of a full task."""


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
    if log.rows or not log.textless or (log.task and not (named and named.full_task_of(log.task))):
        with_this_part = [
            b for suite in suites for b in suite if log.task and b.full_task_of(log.task) and _parted(log, b)
        ]
        if with_this_part or log.items:
            return with_this_part or list(log.items)
        cause = f"{log.origin}: this is another task's log; none of its questions is an item of the suite."
        tasks = ", ".join(benchmark.task for benchmark in suites[0])
        alone = Message(" To score it by itself, name it with ", Option("task"), ".") if log.by_itself else ""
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


def _logged(metrics: Sequence[str], rows: Rows) -> list[str]:
    """Return those of the metrics that any row has."""
    return [name for name in metrics if any(name in row.metrics for item_rows in rows.values() for row in item_rows)]


def _metric(log: Log, benchmark: Benchmark, rows: Rows, whole: bool) -> str:
    wanted = [benchmark.full_metric, benchmark.metric] if whole else [benchmark.metric, benchmark.full_metric]
    if usable := _logged([*wanted, *benchmark.other_metrics], rows) if rows else wanted:
        return usable[0]
    if log.is_unscored:
        raise IrrelevantError(
            f"{log.origin}: the run was made with --predict_only, so it has answers but no scores. "
            "Run the task again without that flag."
        )
    raise IrrelevantError(
        f"{log.origin}: these are {benchmark.title}'s questions, but the rows have no {benchmark.metric!r}. "
        f"Use the log of {benchmark.task}."
    )


def _full_score(log: Log, benchmark: Benchmark, metric: str) -> float | None:
    seen = log.tally_of(benchmark)
    if len(seen) != benchmark.size:
        return None
    by_part: dict[str | None, list[float]] = {}
    for key, metrics in seen.items():
        score = number(metrics[log.metrics.index(metric)])
        if score is None or not is_score(score):
            return None
        by_part.setdefault(key[0] if benchmark.mean_of_parts else None, []).append(score)
    if benchmark.mean_of_parts and len(by_part) != len(benchmark.parts):
        return None
    # Sorted, so that the order of the rows cannot change the last digit.
    return float(np.clip(np.mean(sorted(np.mean(sorted(scores)) for scores in by_part.values())), 0, 1))


def _likeliest_is_right(row: Row) -> float:
    if not (row.seen and row.seen.right and row.seen.likelihoods):
        return np.nan
    return float(int(np.argmax(row.seen.likelihoods)) in row.seen.right)


def _incomplete(log: Log, benchmark: Benchmark, whole: bool, error: InputError, answered: int) -> InputError:
    if not whole:
        return IncompleteError(str(error))
    rows = log.question_count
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
        "`tinyboard items … --count N` lists."
    )


def _departures(seen: Sequence[Observation | None]) -> tuple[str, ...]:
    by_item = [entry.departures for entry in seen if entry]
    return tuple(name for name in protocol.DEPARTURES if sum(name in of_item for of_item in by_item) > len(by_item) / 2)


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


def reading_of(log: Log, benchmark: Benchmark, seed: int = 0) -> Reading:
    """Put a log's rows in canonical order, score them by the benchmark's metric, and diagnose them."""
    whole = is_full_task(log, benchmark)
    rows = ordering.rows_by_item(log, benchmark, whole)
    variants = {row.seen.variant for item_rows in rows.values() for row in item_rows if row.seen} & {"mc1", "mc2"}
    if "mc2" in benchmark.full_task and (variants == {"mc1"} or (not variants and "mc1" in log.origin.path.name)):
        raise IrrelevantError(
            f"{log.origin}: this is TruthfulQA mc1, and the board's metric is mc2. Use the log of {benchmark.task}."
        )
    metric = _metric(log, benchmark, rows, whole)
    ranked, as_logged = ordering.under_filter(rows, benchmark.filters), partial(ordering.logged_score, metric=metric)
    if rows and sum(map(bool, ranked.values())) < len(rows) - max_missing(benchmark.count):
        raise IrrelevantError(
            f"{log.origin}: the rows of the filter {benchmark.filters[0]}, which the board ranks, are not there. "
            f"Use the whole log of {benchmark.task}."
        )
    placed = ordering.place(ranked, benchmark, metric, whole)
    seen = [row.seen if row else None for row in placed]
    logged = ordering.scores_of(placed, as_logged)
    scores, estimated = (
        logged.copy(),
        metric if benchmark.rescored or benchmark.other_metrics else benchmark.full_metric,
    )
    if benchmark.rescored and estimated != benchmark.full_metric:
        derived = ordering.scores_of(placed, _likeliest_is_right)
        if np.isnan(derived).sum() <= np.isnan(logged).sum() + max_missing(benchmark.count):
            scores, estimated = derived, benchmark.full_metric

    failures = diagnosis.failed_requests(seen)
    faults = diagnosis.unanswered([entry.likelihoods if entry else () for entry in seen]) + failures
    unanswered = [position for fault in faults for position in fault.positions]
    scores[unanswered] = np.nan
    may_be_missing = max_missing(benchmark.count, bool(failures))
    if faults and placed.count(None) <= max_missing(benchmark.count) and np.isnan(scores).sum() > may_be_missing:
        raise UnansweredError(log.origin, benchmark, max(faults, key=lambda fault: fault.count))
    try:
        where = f"{log.origin} (cut off at line {log.cut_at})" if log.cut_at else str(log.origin)
        scores = checked_scores(scores, where, benchmark.count, bool(failures))
    except InputError as error:
        raise _incomplete(log, benchmark, whole, error, int((~np.isnan(scores)).sum())) from None

    flexible, graded = None, {at: row.graded for at, row in enumerate(placed) if row and row.graded}
    if benchmark.aside_filter:
        aside = ordering.place(ordering.under_filter(rows, [benchmark.aside_filter]), benchmark, metric, whole)
        flexible = ordering.scores_of(aside, as_logged)
        flexible[unanswered] = np.nan
        for at, row in enumerate(aside):
            if row and row.graded and at in graded:
                graded[at] = graded[at]._replace(flexible=row.graded.extracted)
        flexible = flexible if np.isnan(flexible).sum() <= may_be_missing else None
    texts = {at: text for positions, text in log.texts.get(benchmark, {}).items() for at in positions}
    split_known = len(texts) == benchmark.count and all(
        t.split_type in ("indomain", "zeroshot") for t in texts.values()
    )
    replies = diagnosis.replies_of(seen)
    # In the other rows, the one fault that is found is a known error message. If the tiny items show any other fault,
    # those rows may hide it too, and are not used.
    has_only_known_errors = all(at in replies and replies[at].is_error for at in unanswered)
    is_as_logged = has_only_known_errors and (metric == benchmark.full_metric or not benchmark.rescored)
    full = _full_score(log, benchmark, metric) if is_as_logged else None
    seed = log.note.seed if log.note else seed
    deeper = deeper_answers(log, benchmark, metric, placed, seed) if whole and is_as_logged else None
    departures = _departures(seen) + ("renamed_task",) * is_task_variant(log, benchmark)
    answers = Answers.of(
        benchmark,
        scores,
        evidence="logs" if benchmark.items[0].question and not log.textless else "logs-without-text",
        full=full,
        full_source=None if full is None else "logs",
        flexible=flexible,
        zero_shot_items=tuple(sorted(at for at in texts if texts[at].split_type == "zeroshot"))
        if split_known
        else None,
        questions={at: text.question for at, text in texts.items()},
        options={at: text.options for at, text in texts.items() if text.options},
        metric=estimated,
        logged=None if np.array_equal(logged, scores, equal_nan=True) else logged,
        departures=departures,
        diagnoses=(*faults, *diagnosis.suspicious(seen, scores, flexible, has_other_items=whole)),
        likelihoods=Likelihoods.of(seen, benchmark.full_metric == "acc_norm"),
        reply_marks={at: reply.mark for at, reply in replies.items()},
        replies=graded,
        deeper=None if deeper and deeper.ignored and full is not None else deeper,  # a whole log needs no order
        prompt_checksum=log.note.prompts if log.note else None,
    )
    prompt_tokens = [entry.tokens for entry in seen if entry] or [0]
    return Reading(
        answers,
        metric,
        rival_metrics=tuple(name for name in _logged(benchmark.other_metrics, rows) if name != metric),
        tasks=_tasks(log, benchmark, whole),
        median_prompt_tokens=float(np.median(prompt_tokens)),
        p90_prompt_tokens=float(np.quantile(prompt_tokens, 0.9)),
        generates=bool(replies),
        token_limit=next((entry.token_limit for entry in seen if entry), None),
        tasks_run=_tasks_run(log, benchmark, whole),
        is_partial=whole and log.question_count < benchmark.size,
    )


def _length_departures(reading: Reading, results: Results | None, generation: Mapping[str, Any]) -> dict[str, Any]:
    """Return whether the window or the limit of new tokens was too small, by the name of the departure."""
    benchmark = reading.answers.definition
    limit = (reading.token_limit or protocol.token_limit(generation)) if reading.generates else None
    if not results:
        return {"token_limit": protocol.is_below_standard(limit, benchmark)}
    # A full task's own limit is that of its published scores, so it is standard too.
    is_task_default = limit and protocol.token_limit(results.generation) is None
    if reading.generates and results.is_chat_endpoint:
        limit = limit or protocol.DEFAULT_TOKEN_LIMIT
    # A model's own window cuts its longest prompts in published scores too, so only a chosen one must hold those.
    needed = reading.p90_prompt_tokens if results.is_window_chosen else reading.median_prompt_tokens
    window = results.window if results.window and not results.is_chat_endpoint else math.inf
    return {
        "token_limit": not is_task_default and protocol.is_below_standard(limit, benchmark),
        "short_window": needed > window,
        "window_spent": limit and needed <= window < needed + limit,
    }


def with_protocol(reading: Reading, results: Results | None) -> Answers:
    """Return the answers with what the results file says of shots, template and other departures."""
    answers, benchmark = reading.answers, reading.answers.definition
    departed, generation = set(answers.departures), {}
    if results:
        task = next((task for task in reading.tasks if task in results.shots), None)
        config = results.configs.get(task or "", {})
        of_task = config.get("generation_kwargs")
        generation = (of_task if isinstance(of_task, dict) else {}) | results.generation
        told = {
            "chat_endpoint": results.is_chat_endpoint,
            "system_prompt": results.system_instruction,
            "sampling": reading.generates and protocol.is_sampling(generation),
        }
        departed |= {name for name, applies in told.items() if applies}
        is_tiny = bool(task) and str(task).lower() == benchmark.task.lower()
        answers = replace(
            answers,
            shots=results.shots[task] + benchmark.shots_in_prompt * is_tiny if task else None,
            chat_template=results.chat_template,
            harness_score=results.figure(reading.tasks[0], reading.metric, benchmark.filters),
        )
    departed |= {name for name, applies in _length_departures(reading, results, generation).items() if applies}
    if "chat_endpoint" in departed:
        answers = replace(answers, chat_template=True)
    if answers.chat_template:
        departed.discard("edited_prompt")  # a template changes how every prompt ends
    if results and protocol.is_edited(config, benchmark):
        departed.add("edited_prompt")
    departures = tuple(name for name in protocol.DEPARTURES if name in departed)
    answers = replace(answers, departures=departures, other_prompt=bool(departed & set(protocol.PROMPT_CHANGES)))
    # An old log's name does not tell its task, but its results file does.
    listed = tuple(task for task in reading.tasks[:1] if results and task in results.shots and not benchmark.parts)
    shared = results.invocation if results else WITHOUT_RESULTS_FILE
    return replace(answers, invocation=for_benchmark(shared, answers, reading.tasks_run or listed, reading.is_partial))
