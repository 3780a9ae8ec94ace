"""Read a response matrix from many models' full harness logs."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from estimator.benchmarks.items import Doc
from estimator.benchmarks.scores import is_score
from estimator.errors import InputError
from estimator.fitting.tables import METRICS
from estimator.notices import excerpt
from estimator.readers.assembly.parts import results_for
from estimator.readers.assembly.upload import is_from_harness
from estimator.readers.files import filenames
from estimator.readers.files.jsonstream import JsonStream
from estimator.readers.files.limits import Budget
from estimator.readers.files.sources import Origin, Progress, Walker, reporting_damage
from estimator.readers.files.streams import BUFFER, as_utf8
from estimator.readers.logs import harness
from estimator.readers.logs.results import Results, is_results, read_results
from estimator.readers.logs.values import number

Rows = Iterator[tuple[int, Any]]


def rows_in(path: Path, progress: Progress | None = None) -> Iterator[tuple[Origin, Rows]]:
    budget = Budget()
    for source in Walker(budget, progress, is_upload=False).walk([(path, Origin(PurePosixPath(path.as_posix())))]):
        with reporting_damage(source.origin):
            stream = as_utf8(source.stream)
            if source.origin.chosen or is_from_harness(stream.peek(BUFFER)):
                yield source.origin, iter(JsonStream(stream, str(source.origin), budget))


class _Collector:
    """Keeps each log's scores, and each question once."""

    def __init__(self, metric: str | None) -> None:
        self.metric = metric
        self.logged_metrics: list[str] = []
        self.filter: str | None = None
        self.docs: dict[str, Doc] = {}
        self.logs: list[tuple[Origin, str, pd.Series]] = []

    def add(self, origin: Origin, task: str, rows: Rows) -> None:
        scores: dict[int, float] = {}
        for line, row in rows:
            sample = harness.sample(line, row) if isinstance(row, dict) else None
            if sample is None or sample.doc_id is None:
                raise InputError(f"{origin}, line {line}: not a row of a log. Use the file as the harness wrote it.")
            self.logged_metrics = self.logged_metrics or [name for name in METRICS if name in row]
            self.metric = self.metric or next(iter(self.logged_metrics), None)
            self.filter = self.filter or sample.filter
            if sample.filter not in (None, self.filter):
                continue
            score = number(row.get(self.metric))
            if score is None or not (is_score(score) or np.isnan(score)):
                raise InputError(
                    f"{origin}, line {line}: no score from 0 to 1 under {excerpt(self.metric or 'a known metric')}. "
                    "Name the metric with --metric, and give the logs of one benchmark only."
                )
            scores.setdefault(sample.doc_id, min(max(score, 0.0), 1.0))
            if sample.doc:
                self.docs.setdefault(f"{task}:{sample.doc_id}", sample.doc)
        self.logs.append((origin, task, pd.Series(scores, dtype=np.float32)))


def _name(origin: Origin, results: Results | None) -> str:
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
    collector, everything = _Collector(metric), list[Results]()
    for origin, rows in rows_in(path, progress):
        first = next(rows, None)
        if first and is_results(first[1]):
            everything.append(read_results(first[1], origin))
        elif first and (task := filenames.task_of(origin.path)):
            collector.add(origin, task, chain([first], rows))
    if not collector.logs:
        raise InputError(f"{path}: it holds no samples_TASK_….jsonl. Give the folder that lm_eval --log_samples wrote.")

    by_task: dict[str, dict[str, pd.Series]] = {}
    protocols: Counter[tuple[int | None, bool | None]] = Counter()
    for origin, task, scores in collector.logs:  # in order of their names, so a later run of a model counts
        results = results_for(origin, everything)
        by_task.setdefault(task, {})[_name(origin, results)] = scores
        protocols.update([(results.shots.get(task), results.chat_template)] if results else [])
    parts = [pd.DataFrame(by_model).rename(index=f"{task}:{{}}".format) for task, by_model in by_task.items()]
    table = pd.concat(parts).T
    shots, templates = {count for count, _ in protocols}, {has_template for _, has_template in protocols}
    facts = {
        "metric": collector.metric,
        "filters": (collector.filter,) if collector.filter else (),
        "shots": shots.pop() if len(shots) == 1 else None,
        "chat": templates.pop() if len(templates) == 1 else None,
    }
    docs = collector.docs if len(collector.docs) == len(table.columns) else {}
    note = f"Read {collector.metric} of {', '.join(sorted(by_task))}."
    if not metric and len(collector.logged_metrics) > 1:
        note += f" The logs also have {' and '.join(collector.logged_metrics[1:])}: --metric chooses another."
    return table.rename_axis("model").reset_index(), [note], facts, docs
