"""Read back what tinyboard wrote: `score --json`, `table`, `export`, `submit --dry-run`, records and downloads."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from estimator.benchmarks import Benchmark, Suite
from estimator.benchmarks.benchmark import uncalibrated
from estimator.benchmarks.builtin import title_of
from estimator.deeper.order import order_of
from estimator.deeper.packing import unpack
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import one_line
from estimator.plain import from_plain
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.files.sources import Origin
from estimator.readers.files.streams import Stream, decode
from estimator.readers.vectors import cells
from estimator.readers.vectors.grids import text_grid
from estimator.runs import Answers, Details, Run
from estimator.runs.answers import checked_for
from estimator.runs.diagnosis import Code, Diagnosis
from estimator.runs.protocol import DEPARTURES
from estimator.runs.run import in_best_suite

SCORES_SUFFIX = "_scores"
# No benchmark's key has a space, so no other column can be named as those of deeper runs are.
DEEPER_COLUMN = "deeper answers"
_DEEP_PARTS = ("value", "low", "high", "items")
_EXPORTED_JSON = re.compile(rb'\s*+[\[{].{0,4000}?"(calibration|format|harness_version)"\s*+:', re.DOTALL)
_EXPORTED_CSV = re.compile(rb'"?(model|label)"?[,;\t][^\n]{0,400}\bcalibration\b')
_KEPT = ("evidence", "shots", "chat_template", "other_prompt", "harness_score", "zero_shot_items", "digest", "metric")


def is_export(head: bytes) -> bool:
    is_json = _EXPORTED_JSON.match(head) and re.search(rb'"benchmarks"\s*+:', head) and b'"results"' not in head
    return bool(_EXPORTED_CSV.match(head) or (is_json and re.search(rb'"(evidence|source)"\s*+:', head)))


def scores_cell(figures: Mapping[str, Any]) -> str:
    """Write a benchmark's item scores as one CSV cell: its digest, a colon, and the scores between spaces."""
    scores = ("NaN" if score is None else str(score).removesuffix(".0") for score in figures["scores"])
    return f"{figures['digest']}:{' '.join(scores)}"


def deep_columns(keys: Iterable[str]) -> list[str]:
    """Return the CSV columns for these benchmarks' deeper estimates, and the one for all deeper answers."""
    return [*(f"{key} deep {part}" for key in keys for part in _DEEP_PARTS), DEEPER_COLUMN]


def deep_cells(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return the cells under `deep_columns` of a run that is given as JSON values."""
    estimates = {key: figures["deep"] for key, figures in entry["benchmarks"].items() if figures["deep"]}
    row = {f"{key} deep {part}": deep[part] for key, deep in estimates.items() for part in _DEEP_PARTS}
    return row | ({DEEPER_COLUMN: json.dumps(entry["deeper"], separators=(",", ":"))} if entry.get("deeper") else {})


def warnings_cell(codes: Iterable[tuple[str, str]], left_out: Iterable[Mapping[str, Any]]) -> str:
    """Return a run's warnings as one cell of a CSV file, each as `benchmark:code`.

    Those of left-out benchmarks come last.
    """
    causes = ((cause["benchmark"], cause["code"]) for cause in left_out)
    return " ".join(f"{key}:{code}" for key, code in (*codes, *causes))


def _from_csv(text: str, where: str) -> list[Any]:
    heading, *rows = (line.cells for line in text_grid(text, where) if any(line.cells))
    entries = []
    for row in (dict(zip(heading, cells_of_row, strict=False)) for cells_of_row in rows):
        keys = [name.removesuffix(SCORES_SUFFIX) for name in row if name.endswith(SCORES_SUFFIX) and row[name]]
        benchmarks: dict[str, dict[str, Any]] = {}
        for key in keys:
            digest, _, scores = row[key + SCORES_SUFFIX].rpartition(":")
            benchmarks[key] = {
                "digest": digest or None,
                "scores": [cells.score_of(x, where) for x in scores.split()],
                "diagnoses": [],
            }
        # A broken run stays broken, though the file does not say on which items.
        left_out = []
        for key, _, code in (warning.partition(":") for warning in row.get("warnings", "").split()):
            if code in get_args(Code) and key in benchmarks:
                benchmarks[key]["diagnoses"].append({"code": code, "positions": []})
            elif code in get_args(Code):
                left_out.append({"benchmark": key, "code": code, "positions": []})
        # The apostrophe kept a spreadsheet from running the name.
        names = {name: re.sub(r"^'(?=\s*[=+@-])", "", row.get(name, "")) or None for name in ("model", "label")}
        facts = {"left_out": left_out, "step": cells.position_of(row.get("step", "")), "deeper": row.get(DEEPER_COLUMN)}
        entries.append(names | facts | {"benchmarks": benchmarks})
    return entries


def entries_of(content: Any) -> list[Any]:
    """Return an entry for each run in tinyboard's own JSON, and none for any other content."""
    entries = content.get("runs", [content]) if isinstance(content, Mapping) else content
    if not isinstance(entries, list) or not entries or not isinstance(entries[0], Mapping):
        return []
    return entries if "benchmarks" in entries[0] and ("harness_version" in entries[0] or "source" in entries[0]) else []


def entries_in(stream: Stream, where: str) -> list[Any]:
    content = stream.read(limits.MAX_LINE_BYTES + 1)
    if len(content) > limits.MAX_LINE_BYTES or content.count(b'"benchmarks"') > 20 * limits.MAX_RUNS:
        raise limits.too_many_runs(where)
    if _EXPORTED_CSV.match(content):
        return _from_csv(decode(content), where)
    if sum(map(content.count, b"[{")) > limits.MAX_LINE_VALUES:
        raise limits.too_many_runs(where)
    text, at, entries = decode(content).strip(), 0, []
    try:
        while at < len(text):  # records come one to a line
            value, at = json.JSONDecoder().raw_decode(text, at)
            entries += entries_of(value)
            at += len(text[at : at + 100]) - len(text[at : at + 100].lstrip())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: broken JSON ({error}). Use the file as tinyboard wrote it.") from error
    return entries


def _answers(key: str, entry: Mapping[str, Any]) -> Answers:
    flexible = entry.get("flexible")
    facts = {name: entry[name] for name in (*_KEPT, "departures", "diagnoses", "logged") if entry.get(name) is not None}
    if entry.get("full") is not None and entry.get("full_source") != "published":
        facts |= {"full": entry["full"], "full_source": entry.get("full_source") or "logs"}
    facts["flexible"] = flexible.get("scores") if isinstance(flexible, Mapping) else flexible
    answers: Answers = from_plain(Answers, facts | {"benchmark": key, "scores": entry["scores"]})
    if not set(answers.departures) <= set(DEPARTURES) or not 0 <= (answers.full or 0) <= 1:
        raise ValueError(f"{key} has an unknown departure, or a full score that is no fraction")
    return replace(answers, prompt_checksum=from_plain(str | None, entry.get("prompt_checksum")))


def _with_deeper(answers: dict[str, Answers], given: Any) -> tuple[dict[str, Answers], list[Benchmark]]:
    """Add the deeper answers, which a CSV file holds as JSON text. Return the tasks without tiny items too."""
    tasks = []
    for entry in (json.loads(given) if isinstance(given, str) else given) if given else ():
        if entry["benchmark"] in answers:
            answers = answers | {entry["benchmark"]: replace(answers[entry["benchmark"]], deeper=unpack(entry))}
        if "task" in entry:
            facts = from_plain(
                tuple[str, int, str, str | None], [entry[n] for n in ("task", "size", "metric", "filter")]
            )
            tasks.append(uncalibrated(*facts))
    return answers, tasks


def _checked(answers: Answers, where: str) -> Answers:
    benchmark, deeper = answers.definition, answers.deeper
    if deeper and len(deeper.scores) > len(order_of(benchmark, deeper.seed)):
        raise ValueError(f"{benchmark.key} has more deeper answers than items")
    if not benchmark.items and not (deeper and deeper.answered):
        raise ValueError(f"{benchmark.key} has no answers")
    vectors = {name: getattr(answers, name) for name in ("scores", "flexible", "logged")}
    checked = {
        name: checked_for(answers, vector, f"{where}, {benchmark.title}")
        for name, vector in vectors.items()
        if vector is not None
    }
    # Before metrics were named, a tiny task's scores were kept as logged.
    metric = answers.metric
    if metric is None and answers.evidence != "vector":
        metric = benchmark.full_metric if answers.full_source == "logs" or not benchmark.rescored else benchmark.metric
    return replace(answers, metric=metric, **checked)  # type: ignore[arg-type]


def _run(entry: Mapping[str, Any], suites: Sequence[Suite], where: str) -> Run | None:
    given = entry["benchmarks"]
    by_key = given if isinstance(given, Mapping) else {figures["benchmark"]: figures for figures in given}
    answers = {key: _answers(key, figures) for key, figures in by_key.items() if "scores" in figures}
    if not answers:
        return None
    answers, tasks = _with_deeper(answers, entry.get("deeper"))
    texts = {name: one_line(entry.get(name) or "", 500) or None for name in ("model", "label", "note")}
    run = Run(
        texts["model"],
        answers,
        from_plain(Details, {name: entry.get(name) for name in Details.__annotations__}),
        label=None if texts["label"] == texts["model"] else texts["label"],
        step=from_plain(int | None, entry.get("step")),
        settings={one_line(setting["name"]): one_line(setting["value"]) for setting in entry.get("settings") or ()},
        note=texts["note"],
        left_out={one_line(cause["benchmark"]): from_plain(Diagnosis, cause) for cause in entry.get("left_out") or ()},
    )
    run = in_best_suite(run, [Suite(tasks)] if tasks else suites)
    if lacking := [key for key in answers if key not in run.benchmarks]:
        cause = f"{where}: the scores of {one_line(', '.join(lacking))} are not of this suite's items, or not as many."
        raise InputError(
            Message(cause, " Give the benchmark files that they were made with, with ", Option("suite"), ".")
        )
    reasons = tuple(cause.leaving_out(title_of(key)) for key, cause in run.left_out.items())
    return replace(run.with_answers(*(_checked(scores, where) for scores in run.benchmarks.values())), warnings=reasons)


def runs_of(entries: Sequence[Any], origin: Origin, suites: Sequence[Suite]) -> list[Run]:
    runs = []
    for number, entry in enumerate(entries, 1):
        where = f"{origin}, run {number}"
        try:
            if run := _run(entry, suites, where):
                runs.append(replace(run, place=origin.path.parts))
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(f"{where}: damaged ({error!r}). Use the file as tinyboard wrote it.") from error
        if len(runs) > limits.MAX_RUNS:
            raise limits.too_many_runs(str(origin))
    if not runs:
        raise IrrelevantError(
            f"{origin}: it holds estimates or published scores, but no item scores. A download has them if it has at "
            f"most {limits.MAX_RUNS} submitted rows; `tinyboard export` always has them."
        )
    return runs
