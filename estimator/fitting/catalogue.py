"""Describe the built-in benchmarks: their facts, their items' fingerprints, and the published scores."""

import json
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from estimator.benchmarks import Benchmark
from estimator.benchmarks.items import Doc, Item, choices_of, fingerprint, gist_of, key_of_doc, text_of
from estimator.errors import InputError
from estimator.plain import from_plain
from estimator.resources import DATA


def _entry(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / "facts.toml").read_text(encoding="utf-8"))[name]


def table_of(name: str, table: str) -> dict[str, Any]:
    """Return a table of a built-in benchmark or suite, such as its `recipe` or its `sources`."""
    return _entry(name)[table]


def facts_of(name: str) -> Benchmark:
    """Return a built-in benchmark without its items and parameters."""
    facts = _entry(name)
    facts["dataset"] = [part or None for part in facts["dataset"]]
    topics: dict[str, dict[str, int]] = facts.pop("topics", {})
    benchmark: Benchmark = from_plain(Benchmark, facts)
    parts = {benchmark.part_of(topic): size for group in topics.values() for topic, size in group.items()}
    groups = {group: tuple(sizes) for group, sizes in topics.items()}
    return replace(benchmark, parts=dict(sorted(parts.items())), groups=groups)


def item_of(benchmark: Benchmark, position: int, doc: Doc, task: str, full_id: int | None, name: str) -> Item:
    topic = doc.get(benchmark.topic_field or "")
    question = fingerprint(text_of(doc, benchmark.text_fields) or "")
    key = key_of_doc(doc, benchmark.key_field)
    return Item(position, question, choices_of(doc), full_id, topic, name, task, key=key)


def _tiny_item(benchmark: Benchmark, row: dict[str, Any]) -> Item:
    doc, full_id, task = row["doc"], row["parent_row"], benchmark.full_task
    if benchmark.topic_field:  # `parent_row` counts through the parts in alphabetical order
        task = benchmark.part_of(doc[benchmark.topic_field])
        full_id -= sum(size for part, size in benchmark.parts.items() if part < task)
    item = replace(
        item_of(benchmark, row["position"], doc, task, full_id, f"q{row['position']:02d}"), gist=gist_of(doc)
    )
    if "ctx" in doc:
        return replace(item, topic="WikiHow" if doc["ctx"].startswith("[header]") else "ActivityNet")
    return item


def _parent_rows(benchmark: Benchmark, path: Path) -> dict[int, int]:
    """Read, by position, the rows in the full test set that a file of items leaves out."""
    try:
        table = pd.read_csv(path)
        table = table[table.benchmark == benchmark.key]
        return dict(zip(table.position.tolist(), table.parent_row.tolist(), strict=True))
    except (OSError, AttributeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error!r}). See docs/architecture.md for the format.") from error


def with_tiny_items(benchmark: Benchmark, path: Path) -> Benchmark:
    """Return the benchmark with the items in `path`, a file in the folder items/ of the source data."""
    more_rows = path.parent.parent / "parent_rows.csv"
    parent_rows = _parent_rows(benchmark, more_rows) if more_rows.is_file() else {}
    try:
        rows = sorted(map(json.loads, path.read_bytes().splitlines()), key=lambda row: row["position"])
        rows = [row | {"parent_row": parent_rows.get(row["position"], row["parent_row"])} for row in rows]
        return replace(benchmark, items=tuple(_tiny_item(benchmark, row) for row in rows))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error!r}). See docs/architecture.md for the format.") from error


def published_table(full_scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return published scores and sizes, without the source's marks for "unknown": a size of 0 or -1, an mc2 of 0."""
    table = full_scores[["model", *keys]].round(4)
    table["truthfulqa"] = table.truthfulqa.where(table.truthfulqa > 0)
    table["parameters_b"] = full_scores.parameters_b.where(full_scores.parameters_b > 0).round(3)
    return table.dropna(subset=keys, how="all").sort_values("model")
