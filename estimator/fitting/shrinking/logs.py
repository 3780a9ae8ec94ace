"""Read a response matrix from many models' full harness logs."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from estimator.answers.samples import Sample
from estimator.benchmarks.finder import finder_of
from estimator.benchmarks.items import Doc
from estimator.errors import InputError
from estimator.fitting.tables import METRICS
from estimator.notices import excerpt
from estimator.readers.assembly.log import Log
from estimator.readers.assembly.parts import results_for
from estimator.readers.assembly.upload import is_from_harness
from estimator.readers.files import filenames
from estimator.readers.files.jsonstream import JsonStream
from estimator.readers.files.limits import Budget
from estimator.readers.files.sources import Origin, Progress, Walker, reporting_damage
from estimator.readers.files.streams import BUFFER, as_utf8
from estimator.readers.logs.metrics import Metric, first_of
from estimator.readers.logs.results import ResultsFile, is_results, read_results

Rows = Iterator[tuple[int, Any]]


def rows_in(path: Path, progress: Progress | None = None) -> Iterator[tuple[Origin, Rows]]:
    budget = Budget()
    for source in Walker(budget, progress, is_upload=False).walk([(path, Origin(PurePosixPath(path.as_posix())))]):
        with reporting_damage(source.origin):
            stream = as_utf8(source.stream)
            if source.origin.chosen or is_from_harness(stream.peek(BUFFER)):
                yield source.origin, iter(JsonStream(stream, str(source.origin), budget))


def _keep_doc(docs: dict[str, Doc], task: str, sample: Sample) -> None:
    if sample.doc:
        docs.setdefault(f"{task}:{sample.doc_id}", sample.doc)


def _scores(log: Log, metric: Metric | None, asked: str | None) -> "pd.Series[float]":
    """Return the log's scores by `doc_id`."""
    if not metric or metric.name not in log.scores or metric.name in log.bad_scores:
        name = metric.name if metric else asked or "a known metric"
        raise InputError(
            f"{log.origin}: {log.bad_scores.get(name, 'no score from 0 to 1')} under {excerpt(name)}. "
            "Name the metric with --metric, and give the logs of one benchmark only."
        )
    if (log.rows["doc_id"] < 0).any():
        raise InputError(f"{log.origin}: a row has no doc_id. Use the file as the harness wrote it.")
    scores = pd.Series(log.scores[metric.name], log.rows["doc_id"], np.float32)[log.under_filter([metric.filter])]
    return scores[~scores.index.duplicated()]


def _name(origin: Origin, results: ResultsFile | None) -> str:
    name = (results and results.model) or filenames.model_of_folder(origin.path) or origin.path.parent.name
    return (
        f"{name} (step {results.step})"
        if results and results.step is not None and str(results.step) not in name
        else name
    )


def read_logs(
    path: Path, metric: str | None, progress: Progress | None
) -> tuple[pd.DataFrame, list[str], dict[str, Any], dict[str, Doc]]:
    """Return a table of models and items, notes, what the logs say of the benchmark, and each item's question."""
    everything, logs, docs = list[ResultsFile](), [], dict[str, Doc]()
    chosen, usual = None, list[str]()
    for origin, rows in rows_in(path, progress):
        first = next(rows, None)
        if first and is_results(first[1]):
            everything.append(read_results(first[1], origin))
        elif first and (task := filenames.task_of(origin.path)):
            log = Log(origin, task, finder_of())
            log.read(chain([first], rows), partial(_keep_doc, docs, task))
            if not chosen:
                usual = [name for name in METRICS if name in log.scores]
                chosen = first_of(
                    [Metric(name, log.rows["filter"][0]) for name in log.scores], [metric] if metric else METRICS
                )
            logs.append((origin, task, _scores(log, chosen, metric)))
    if not chosen:
        raise InputError(f"{path}: it holds no samples_TASK_….jsonl. Give the folder that lm_eval --log_samples wrote.")
    by_task: dict[str, dict[str, pd.Series]] = {}
    protocols: Counter[tuple[int | None, bool | None]] = Counter()
    for origin, task, scores in logs:  # in order of their names, so a later run of a model counts
        results = results_for(origin, everything)
        by_task.setdefault(task, {})[_name(origin, results)] = scores
        protocols.update([(results.shots.get(task), results.chat_template)] if results else [])
    parts = [pd.DataFrame(by_model).rename(index=f"{task}:{{}}".format) for task, by_model in by_task.items()]
    table = pd.concat(parts).T
    shots, templates = {count for count, _ in protocols}, {has_template for _, has_template in protocols}
    facts = {
        "metric": chosen.name,
        "filters": (chosen.filter,) if chosen.filter else (),
        "shots": shots.pop() if len(shots) == 1 else None,
        "chat": templates.pop() if len(templates) == 1 else None,
    }
    docs = docs if len(docs) == len(table.columns) else {}
    note = f"Read {chosen.name} of {', '.join(sorted(by_task))}."
    if not metric and len(usual) > 1:
        note += f" The logs also have {' and '.join(usual[1:])}: --metric chooses another."
    return table.rename_axis("model").reset_index(), [note], facts, docs
