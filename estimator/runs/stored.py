"""A run as JSON values, as records, committed baselines and exports hold it.

docs/reference/records.md lists the fields.
Earlier forms lack some fields. This is the one place that knows what they meant without them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, cast, get_args

import numpy as np

from estimator.answers.answers import Answers, Column
from estimator.answers.diagnosis import Code, Diagnosis
from estimator.answers.packing import pack_numbers, pack_scores, unpack_numbers, unpack_scores
from estimator.answers.protocol import Evidence, is_sampling_forced
from estimator.benchmarks import Task, builtin_benchmark
from estimator.benchmarks.builtin import title_of
from estimator.benchmarks.scores import plain_scores
from estimator.benchmarks.task import FLEXIBLE, plain_task, with_listed_items
from estimator.deeper.order import MAX_SIZE, Positions, check_seed, order_of, task_of
from estimator.parameters.curves import Array
from estimator.plain import from_plain
from estimator.runs.identity import Details
from estimator.runs.run import Run

Json = Mapping[str, Any]
MAX_LIKELIHOOD_MARKS = 100
_ROW_COLUMNS: tuple[Column, ...] = ("scores", "flexible")
# Where a run names neither digest nor metric: the digest, and the metrics kept from logs of the tiny and the full task.
FIRST_BENCHMARKS = {
    "arc": ("821817477f487a19", "acc_norm", "acc_norm"),
    "gsm8k": ("7453fa05e07ab6ac", "exact_match", "exact_match"),
    "hellaswag": ("41f44a41fa0b596d", "acc_norm", "acc_norm"),
    "mmlu": ("5356044eb0a40cbc", "acc", "acc"),
    "truthfulqa": ("6b7b7f2fe2d1cc1b", "acc", "acc"),
    "winogrande": ("a2fb2f262ecf35e4", "acc_norm", "acc"),
}


def _short(scores: Array | None) -> list[float | None] | None:
    return None if scores is None else [int(x) if x == 0 or x == 1 else x for x in plain_scores(scores)]


def _listed(settings: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in sorted(settings.items())]


def _by_name(listed: Iterable[Json] | None) -> dict[str, str]:
    return {setting["name"]: setting["value"] for setting in listed or ()}


def answers_to_dict(answers: Answers) -> dict[str, Any]:
    """Return all of a task's answers that may leave an upload, apart from the rows after the tiny items."""
    return {
        "benchmark": answers.benchmark,
        "digest": answers.digest,
        "metric": answers.metric,
        "evidence": answers.evidence,
        "sampled": answers.sampled,
        "repeats": answers.repeats,
        "shots": answers.shots,
        "chat_template": answers.chat_template,
        "other_prompt": answers.other_prompt,
        "departures": list(answers.departures),
        "diagnoses": [diagnosis.to_dict() for diagnosis in answers.diagnoses],
        "odd_rows": [{"code": code, "places": pack_numbers(rows)} for code, rows in answers.odd_rows.items()],
        "full": answers.full,
        "full_source": answers.full_source,
        "harness_score": answers.harness_score,
        "scores": _short(answers.tiny_rows()),
        "logged": _short(answers.logged),
        "flexible": _short(answers.tiny_rows("flexible")),
        "zero_shot_items": None if answers.zero_shot_items is None else list(answers.zero_shot_items),
        # For a benchmark, `departures` say enough, and a board has very many of those.
        **({} if answers.tiny_count else {"setup": _listed(answers.setup)}),
    }


def unpublished_facts(answers: Answers) -> dict[str, Any]:
    """Return what a committed baseline holds of a task's answers, and a board does not."""
    marks = answers.likelihood_marks
    return {
        "prompt_checksum": answers.prompt_checksum,
        "item_marks": answers.item_marks,
        "setup": _listed(answers.setup),
        "likelihood_marks": None if marks is None else pack_numbers(marks[:MAX_LIKELIHOOD_MARKS]),
    }


def _tiny_rows(key: str, digest: str, count: int) -> Positions:
    """Return the rows of the tiny items that open the order. Only a built-in benchmark asks an item twice."""
    if benchmark := builtin_benchmark(key, digest):
        return (order := order_of(benchmark, 0)).rows[: order.tiny_count]
    return np.arange(count)


def _task_to_dict(task: Task) -> dict[str, Any]:
    """Return a task without tiny items. Part of one is described as the whole, with the ids that it has of that."""
    listed = {"ids": list(task.listed_ids), "first_items": task.is_first_items} if task.listed_ids else {}
    sizes = (task.whole_sizes or task.parts) if task.parts else {}
    return {
        "task": task.full_task,
        "size": task.whole_size,
        "metric": task.full_metric,
        "filter": next(iter(task.filters), None),
        "chance": task.chance,
        "subtasks": [
            {"name": name, "size": size, "chance": task.chances.get(name, 0.0)} for name, size in sizes.items()
        ],
        "mean_of_subtasks": None if task.is_weighting_assumed else task.mean_of_parts,
        **listed,
        **({"questions_digest": task.questions_digest} if task.is_question_file else {}),
    }


def deeper_to_dict(answers: Answers) -> dict[str, Any] | None:
    """Return the start of the order and any extra rows. A task without tiny items is described there too."""
    rows, count, reach = len(answers.columns["scores"]), answers.tiny_count, answers.reach
    if rows == count and not answers.unplaced:
        return None

    def packed(chosen: Positions) -> dict[str, Any]:
        columns = ((name, answers.columns.get(name, ())) for name in _ROW_COLUMNS)
        return {name: pack_scores(np.take(column, chosen)) if len(column) == rows else None for name, column in columns}

    start = np.append(_tiny_rows(answers.benchmark, answers.digest, count), np.arange(count, reach))
    entry = {"benchmark": answers.benchmark, "seed": answers.seed, "items": len(start), "ignored": answers.ignored}
    entry |= packed(start)
    if reach < rows:
        entry["extra"] = {"places": pack_numbers(answers.extra_places), **packed(np.arange(reach, rows))}
    if count:
        return entry
    marks = None if answers.question_marks is None else pack_numbers(answers.question_marks[:reach])
    return entry | _task_to_dict(answers.definition) | {"question_marks": marks}


def deeper_entries(run: Run) -> list[dict[str, Any]]:
    return list(filter(None, map(deeper_to_dict, run.benchmarks.values())))


def run_facts(run: Run) -> dict[str, Any]:
    """Return all of a run that may leave an upload, apart from its answers."""
    return {
        "model": run.model,
        "label": run.label,
        "step": run.step,
        "note": run.note,
        **asdict(run.details),
        "settings": _listed(run.settings),
        "left_out": [{"benchmark": key, **diagnosis.to_dict()} for key, diagnosis in run.left_out.items()],
    }


def run_to_dict(run: Run) -> dict[str, Any]:
    benchmarks = list(map(answers_to_dict, run.benchmarks.values()))
    return run_facts(run) | {"benchmarks": benchmarks, "deeper": deeper_entries(run)}


def _task_from(entry: Json) -> Task:
    parts = entry.get("subtasks") or [{**entry, "name": entry["task"]}]
    sizes, chances = ({part["name"]: part.get(fact) or 0 for part in parts} for fact in ("size", "chance"))
    ids = tuple(entry.get("ids") or ())
    if not {str}.issuperset(map(type, ids)):  # `from_plain` would add half to the time of reading a record
        raise ValueError("`ids` must be texts")
    if (len(ids) or task_of(sizes).size) > MAX_SIZE or not all(0 <= chance <= 1 for chance in chances.values()):
        raise ValueError(f"a task may have at most {MAX_SIZE:,} items, and its `chance` is a fraction")
    task = plain_task(
        entry["task"], sizes, entry["metric"], entry["filter"], entry.get("mean_of_subtasks", False), chances
    )
    task = replace(task, aside_filter=FLEXIBLE) if entry.get("flexible") else task
    task = replace(task, questions_digest=from_plain(str | None, entry.get("questions_digest")))
    if not ids:
        return task
    listed = with_listed_items(task, dict.fromkeys(ids), bool(entry.get("first_items")))
    if listed.listed_ids != ids or len(ids) != entry["items"] or not listed.full_tasks.keys() <= sizes.keys():
        raise ValueError("`ids` must name each of its items once, in their order")
    return listed


def _with_deeper(answers: Answers, entry: Json) -> Answers:
    items, ignored, extra = entry["items"], entry["ignored"], entry.get("extra")
    if not all(type(count) is int and 0 <= count <= MAX_SIZE for count in (items, ignored)):
        raise ValueError("`items` and `ignored` must be counts")
    places = unpack_numbers(extra["places"]).astype(np.intp) if extra else answers.extra_places
    columns, opening = dict(answers.columns), len(_tiny_rows(answers.benchmark, answers.digest, answers.tiny_count))
    for name in (name for name in _ROW_COLUMNS if name == "scores" or (entry.get(name) and name in columns)):
        more = [unpack_scores(extra[name], len(places))] if extra else []
        columns[name] = np.concatenate([columns[name], unpack_scores(entry[name], items)[opening:], *more])
    answers = replace(answers, columns=columns, seed=check_seed(entry["seed"]), extra_places=places)
    if entry.get("task") is not None:
        marks = unpack_numbers(entry["question_marks"]).reshape(items) if entry.get("question_marks") else None
        answers = replace(answers.bound_to(task := _task_from(entry)), question_marks=marks)
        if (
            answers.tiny_count
            or task.key != answers.benchmark
            or not items <= task.size
            or np.isnan(answers.by_item()).all()
        ):
            raise ValueError(f"{task.key} must have an answer, and no more than it has items")
    if places.max(initial=0) > MAX_SIZE + answers.tiny_count or ignored < answers.ignored:
        raise ValueError("`extra` does not fit `items` and `ignored`")
    return replace(answers, unplaced=ignored - answers.ignored) if ignored else answers


def _diagnosis_from(entry: Json) -> Diagnosis:
    positions = tuple(entry["positions"])
    return Diagnosis(entry["code"], positions, max(entry.get("count", 0) - len(positions), 0))


def _odd_rows_from(entries: Iterable[Json]) -> dict[Code, Positions]:
    odd = {entry["code"]: unpack_numbers(entry["places"]).astype(np.intp) for entry in entries}
    if any(code not in get_args(Code) for code in odd):
        raise ValueError("`odd_rows` has an unknown code")
    return odd


def _is_sampled(entry: Json, answers: Answers) -> bool:
    """Return whether stored answers count as sampled. Before they said so, a log's departures told its settings."""
    if entry.get("sampled") is not None:
        return bool(entry["sampled"])
    if entry.get("departures") is not None and answers.evidence != "vector":
        return "sampling" in answers.departures
    benchmark = builtin_benchmark(answers.benchmark, answers.digest)
    return not (benchmark and benchmark.is_by_likelihood)


def answers_from(entry: Json, deeper: Json | None = None) -> Answers:
    """Read what `answers_to_dict` and `deeper_to_dict` wrote. The caller has checked the fields' types."""
    get, key, columns = entry.get, entry["benchmark"], dict[Column, Array]()
    for name in ("scores", "flexible", "logged"):
        if (scores := get(name)) is not None:
            columns[name] = np.asarray(scores, dtype=float)
    digest, metric, evidence, zero_shot = (
        get("digest"),
        get("metric"),
        get("evidence") or "vector",
        get("zero_shot_items"),
    )
    if not digest:
        digest, of_tiny_task, of_full_task = FIRST_BENCHMARKS.get(key, ("unknown", None, None))
        metric = metric or (
            None if evidence == "vector" else of_full_task if get("full_source") == "logs" else of_tiny_task
        )
    answers = Answers(
        key,
        digest,
        columns,
        len(columns["scores"]),
        evidence=cast(Evidence, evidence),
        metric=metric,
        full=get("full"),
        full_source=get("full_source"),
        harness_score=get("harness_score"),
        shots=get("shots"),
        chat_template=get("chat_template"),
        other_prompt=bool(get("other_prompt")),
        departures=tuple(get("departures") or ()),
        diagnoses=tuple(map(_diagnosis_from, get("diagnoses") or ())),
        odd_rows=_odd_rows_from(odd) if (odd := get("odd_rows")) else {},
        zero_shot_items=None if zero_shot is None else tuple(zero_shot),
        prompt_checksum=get("prompt_checksum"),
        item_marks=get("item_marks"),
        setup=_by_name(get("setup")),
        likelihood_marks=unpack_numbers(marks) if (marks := get("likelihood_marks")) else None,
    )
    answers = _with_deeper(answers, deeper) if deeper else answers
    if not answers.tiny_count and not answers.source:
        raise ValueError(f"{key} has no answers")
    return answers.as_sampled() if _is_sampled(entry, answers) else answers


def run_from(entry: Json) -> Run:
    """Read what `run_to_dict` wrote. Raises LookupError, TypeError or ValueError if it is damaged."""
    get = entry.get
    deeper = {rows["benchmark"]: rows for rows in get("deeper") or ()}
    left_out = {cause["benchmark"]: _diagnosis_from(cause) for cause in get("left_out") or ()}
    settings, benchmarks = _by_name(get("settings")), {}
    for each in entry["benchmarks"]:
        if each.get("sampled") is None and is_sampling_forced(settings.get("backend"), get("model")):
            each = {**each, "sampled": True}
        benchmarks[each["benchmark"]] = answers_from(each, deeper.get(each["benchmark"]))
    return Run(
        get("model"),
        benchmarks,
        Details(get("revision"), get("precision"), get("parameters"), get("harness_version")),
        tuple(cause.leaving_out(title_of(key)) for key, cause in left_out.items()),
        get("label"),
        get("step"),
        settings,
        get("note"),
        left_out,
        file_size=get("file_size"),
    )
