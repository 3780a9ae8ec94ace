"""Read back what tinyboard wrote: `score --json`, `table`, `export`, `submit --dry-run`, records and downloads."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from estimator.answers.answers import Answers
from estimator.answers.diagnosis import Diagnosis
from estimator.answers.protocol import DEPARTURES, Evidence
from estimator.benchmarks import Suite
from estimator.benchmarks.scores import checked_scores
from estimator.errors import InputError
from estimator.messages import Message, Option
from estimator.notices import one_line
from estimator.parameters.curves import Array
from estimator.plain import from_plain
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.files.sources import Origin
from estimator.readers.files.streams import ASIDE, Stream, after_asides, decode
from estimator.runs import Run
from estimator.runs.run import in_best_suite
from estimator.runs.stored import run_from

# Exported JSON has a key of each kind, in any order: a formatter may have sorted them.
_EXPORTED_KEYS = (rb"benchmarks", rb"evidence|source", rb"calibration|format|harness_version")
_BETWEEN_VALUES = re.compile(rf"(?:\s+|{ASIDE})*+")
# Words around a code fence, as in a chat message or a pull request.
_FENCED = re.compile(rb"^[ \t]*+```[^\n]*+\n(.*?)(?:^[ \t]*+```|\Z)", re.MULTILINE | re.DOTALL)
_TASK_TYPES: dict[str, Any] = {
    **dict.fromkeys(("scores", "flexible", "logged"), Array),
    **dict.fromkeys(("digest", "metric", "prompt_checksum", "item_marks", "likelihood_marks"), str),
    **dict.fromkeys(("chat_template", "other_prompt", "sampled"), bool),
    **dict.fromkeys(("full", "harness_score"), float),
    "evidence": Evidence,
    "full_source": Literal["logs", "typed"],
    "shots": int,
    "departures": tuple[str, ...],
    "diagnoses": tuple[Diagnosis, ...],
    "zero_shot_items": tuple[int, ...],
}
_RUN_TYPES = {
    **dict.fromkeys(("revision", "precision", "harness_version"), str),
    "parameters": int,
    "step": int,
    "file_size": int,
    "left_out": tuple[Diagnosis, ...],
}
_DEEPER_TYPES = {"task": str, "metric": str, "filter": str, "mean_of_subtasks": bool}


def _without_prose(content: bytes) -> bytes:
    return b"\n".join(_FENCED.findall(content) if b"```" in content else ()) or content


def is_export(head: bytes) -> bool:
    if not after_asides(_without_prose(head)).startswith((b"{", b"[")):
        return False
    is_from_harness = re.search(rb'"(doc_id|n-shot|configs)"\s*+:\s*+(?:\d|\{(?!\s*+"value"))', head)
    return not is_from_harness and all(re.search(rb'"(%b)"\s*+:' % keys, head) for keys in _EXPORTED_KEYS)


def entries_of(content: Any) -> list[Any]:
    """Return an entry for each run in tinyboard's own JSON, and none for any other content."""
    entries = content.get("runs", [content]) if isinstance(content, Mapping) else content
    if not isinstance(entries, list) or not entries or not isinstance(entries[0], Mapping):
        return []
    return entries if "benchmarks" in entries[0] and ("harness_version" in entries[0] or "source" in entries[0]) else []


def entries_in(stream: Stream, where: str) -> list[Any]:
    content = stream.read(limits.MAX_EXPORT_BYTES + 1)
    if len(content) > limits.MAX_EXPORT_BYTES or content.count(b",") > limits.MAX_CELLS:
        raise limits.past_limit(
            where, f"past the limit of {limits.MAX_EXPORT_BYTES >> 20} MB or {limits.MAX_CELLS:,} values"
        )
    if content.count(b'"benchmarks"') > 20 * limits.MAX_RUNS or sum(map(content.count, b"[{")) > limits.MAX_LINE_VALUES:
        raise limits.too_many_runs(where)
    text, at, entries = decode(_without_prose(content)), 0, []
    try:
        # Records come one to a line.
        while (gap := _BETWEEN_VALUES.match(text, at)) and gap.end() < len(text):
            value, at = json.JSONDecoder().raw_decode(text, gap.end())
            entries += entries_of(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: broken JSON ({error}). Use the file as tinyboard wrote it.") from error
    return entries


def _check_types(entry: Mapping[str, Any], types: Mapping[str, Any]) -> None:
    for name, kind in types.items():
        if entry.get(name) is not None:
            from_plain(kind, entry[name])


def _as_stored(key: str, figures: Mapping[str, Any]) -> dict[str, Any]:
    """Return one task of an export, which has its estimates too, as a record holds it."""
    flexible, is_own = (
        figures.get("flexible"),
        figures.get("full") is not None and figures.get("full_source") != "published",
    )
    entry = {
        **figures,
        "benchmark": key,
        "flexible": flexible.get("scores") if isinstance(flexible, Mapping) else flexible,
    }
    entry |= {"full_source": figures.get("full_source") or "logs"} if is_own else {"full": None, "full_source": None}
    _check_types(entry, _TASK_TYPES)
    if not set(entry.get("departures") or ()) <= set(DEPARTURES) or not 0 <= (entry["full"] or 0) <= 1:
        raise ValueError(f"{key} has an unknown departure, or a full score that is no fraction")
    return entry


def _checked(answers: Answers, where: str) -> Answers:
    task, requests_failed = answers.definition, any(fault.code == "failed" for fault in answers.diagnoses)
    if answers.reach > task.count and answers.reach - task.count > len(answers.order) - answers.order.tiny_count:
        raise ValueError(f"{task.key} has more deeper answers than items")
    for column in answers.columns.values() if task.count else ():
        tiny = column[: task.count] if len(column) == len(answers.columns["scores"]) else column
        checked_scores(tiny, f"{where}, {task.title}", task.count, requests_failed)
    columns = {name: column.clip(0, 1) for name, column in answers.columns.items()}
    return replace(
        answers, columns=columns, setup={one_line(name): one_line(text) for name, text in answers.setup.items()}
    )


def _run(entry: Mapping[str, Any], suites: Sequence[Suite], where: str) -> Run | None:
    given, deeper = entry["benchmarks"], entry.get("deeper") or ()
    by_key = given if isinstance(given, Mapping) else {figures["benchmark"]: figures for figures in given}
    if not (benchmarks := [_as_stored(key, figures) for key, figures in by_key.items() if "scores" in figures]):
        return None
    if lacking := [rows["benchmark"] for rows in deeper if rows["benchmark"] not in by_key]:
        raise ValueError(f"the scores of {lacking[0]} are absent")
    for fields, types in ((entry, _RUN_TYPES), *((rows, _DEEPER_TYPES) for rows in deeper)):
        _check_types(fields, types)
    texts = {name: one_line(entry.get(name) or "", 500) or None for name in ("model", "label", "note")}
    stored = run_from({**entry, **texts, "benchmarks": benchmarks, "deeper": deeper})
    run = in_best_suite(stored, suites)
    if lacking := [key for key in stored.benchmarks if key not in run.benchmarks]:
        cause = f"{where}: the scores of {one_line(', '.join(lacking))} are not of this suite's items, or not as many."
        raise InputError(
            Message(cause, " Give the benchmark files that they were made with, with ", Option("suite"), ".")
        )
    return replace(
        run.with_answers(*(_checked(answers, where) for answers in run.benchmarks.values())),
        label=None if run.label == run.model else run.label,
        settings={one_line(name): one_line(value) for name, value in run.settings.items()},
        left_out={one_line(key): cause for key, cause in run.left_out.items()},
    )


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
