"""Derive the item fingerprints and the tables of reference figures."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from estimator import identity, mmlu
from estimator.benchmarks import BENCHMARKS, ITEMS
from estimator.errors import InputError
from estimator.fitting.predictor import HeldOut

REFERENCE_POINTS = 500


def _describe(benchmark: str, row: dict[str, Any]) -> dict[str, Any]:
    doc, full_id, topic = row["doc"], row["parent_row"], None
    if benchmark == "mmlu":
        topic = doc["subject"]
        full_id -= mmlu.first_row(topic)
    elif benchmark == "hellaswag":
        topic = "WikiHow" if doc["ctx"].startswith("[header]") else "ActivityNet"
    question = identity.fingerprint(identity.question_of(doc) or "")
    return {"question": question, "choices": identity.choices_of(doc), "full_id": full_id, "topic": topic}


def fingerprint_items(folder: Path) -> dict[str, list[dict[str, Any]]]:
    catalogue = {}
    for benchmark in BENCHMARKS:
        path = folder / f"{benchmark}.jsonl"
        try:
            rows = sorted(map(json.loads, path.read_bytes().splitlines()), key=lambda row: row["position"])
            catalogue[benchmark] = [_describe(benchmark, row) for row in rows]
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: cannot be read ({error!r}). See docs/method.md for the format.") from error
        if len(rows) != ITEMS:
            raise InputError(f"{path}: found {len(rows)} items, expected {ITEMS}.")
    return catalogue


def published_table(full_scores: pd.DataFrame) -> pd.DataFrame:
    """Published scores and sizes, with the source's marks for "unknown" (a size of 0 or -1, an mc2 of 0) blanked."""
    table = full_scores[["model", *BENCHMARKS]].round(4)
    table["truthfulqa"] = table.truthfulqa.where(table.truthfulqa > 0)
    table["parameters_b"] = full_scores.parameters_b.where(full_scores.parameters_b > 0).round(3)
    return table.dropna(subset=list(BENCHMARKS), how="all").sort_values("model")


def reference_table(held: Mapping[str, HeldOut]) -> pd.DataFrame:
    """Held-out estimates beside true scores, for runs evenly spaced by their rank."""
    parts = []
    for key, result in held.items():
        responses = result.responses
        ranks = np.unique(np.linspace(0, len(responses) - 1, REFERENCE_POINTS).round().astype(int))
        rows = np.argsort(responses.full, kind="stable")[ranks]
        columns = {"model": responses.models, "full": responses.full, "estimate": result.values["value"]}
        parts.append(pd.DataFrame({"benchmark": key} | {name: column[rows] for name, column in columns.items()}))
    return pd.concat(parts).round(4)
