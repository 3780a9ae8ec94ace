"""Read many models' scores on a whole benchmark, from a table or from logs, and its questions from JSON Lines."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from estimator.benchmarks import Benchmark
from estimator.benchmarks.items import Doc
from estimator.errors import InputError
from estimator.fitting import tables
from estimator.fitting.organisations import are_unnamed
from estimator.fitting.responses import Responses
from estimator.fitting.shrinking import describing
from estimator.fitting.shrinking.logs import read_logs, rows_in
from estimator.notices import excerpt
from estimator.parameters.curves import Array, has_fractions
from estimator.readers.files import filenames
from estimator.readers.files.sources import Progress

# A model with a larger share of unknown scores is left out, and such an item is not chosen.
MAX_UNKNOWN_SHARE = 0.1
MAX_MEANS_SHARE = 0.1


def read_questions(path: Path, ids: list[str]) -> dict[str, Doc]:
    """Read each item's question from lines of `id` and `doc`, or from a harness log."""
    docs = {}
    by_number = {name.rpartition(":")[2]: name for name in ids}
    for origin, rows in rows_in(path):
        task = filenames.task_of(PurePosixPath(origin.path.name))
        for line, row in rows:
            if not isinstance(row, dict) or not isinstance(row.get("doc"), dict):
                raise InputError(
                    f"{origin}, line {line}: it has no `doc`. Give lines of `id` and `doc`, or a harness log."
                )
            number = str(row.get("doc_id"))
            docs[str(row.get("id") or (f"{task}:{number}" if task else by_number.get(number)))] = row["doc"]
    if lacking := [name for name in ids if name not in docs]:
        raise InputError(
            f"{path}: {len(lacking)} items have no question, such as {excerpt(lacking[0])}. Give one for each column, "
            "with the column's name as its `id`."
        )
    return docs


def _natural_order(name: str) -> tuple[str, str]:
    """Return a sort key under which task:9 comes before task:10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _usable_part(table: pd.DataFrame, item_ids: list[str], path: Path) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Drop the items that no model has and the models that lack many. Return the table, its items and the notes."""
    is_unknown = table[item_ids].isna()
    known_ids = is_unknown.columns[~is_unknown.all()].tolist()
    if not known_ids:
        raise InputError(f"{path}: it holds no scores. Give a row per model and a column per item, with 0 or 1.")
    is_usable = (is_unknown[known_ids].mean(axis=1) <= MAX_UNKNOWN_SHARE) & pd.notna(table.get("full", 0))
    notes = []
    if len(known_ids) < len(item_ids):
        notes.append(f"Left out {len(item_ids) - len(known_ids)} item(s) that no model has a score on.")
    if dropped := table.model[~is_usable].tolist():
        notes.append(f"Left out {len(dropped)} model(s) lacking over a tenth of the items, such as {min(dropped)}.")
    return table[is_usable], known_ids, notes


def _odd_fractions(scores: Array, item_ids: list[str]) -> list[str]:
    """Return the few columns of fractions among items that are right or wrong. A subject's mean looks so."""
    is_odd = ((scores > 0) & (scores < 1)).mean(axis=0) > 0.5
    are_few = is_odd.mean() <= MAX_MEANS_SHARE and not has_fractions(scores[:, ~is_odd]).any()
    return np.array(item_ids)[is_odd & are_few].tolist()


def read_matrix(
    path: Path,
    questions: Path | None = None,
    metric: str | None = None,
    progress: Progress | None = None,
    *,
    name: str = "matrix",
    facts: Benchmark | None = None,
) -> Responses:
    """Read a table, or a folder or archive of logs. A built-in benchmark brings its `facts`; others' are inferred.

    Models and items are sorted by name, so their order in the file changes nothing.
    """
    if path.is_dir() or path.name.endswith((".zip", ".tar", ".tar.gz", ".tgz")):
        table, notes, known, docs = read_logs(path, metric, progress)
    else:
        table, notes, headed_metric = tables.read_scores(path)
        known, docs = {"metric": metric or headed_metric}, {}
    key = facts.key if facts else describing.key_of(name)
    places = describing.places_of([column for column in table.columns if column not in tables.RUN_COLUMNS], key)
    table, item_ids, dropped_notes = _usable_part(table, sorted(places, key=_natural_order), path)
    table, places = table.sort_values("model", kind="stable"), {item: places[item] for item in item_ids}
    docs = read_questions(questions, item_ids) if questions else docs

    scores = np.ascontiguousarray(table[item_ids].to_numpy(float))
    item_docs = [docs[item] for item in item_ids] if docs else []
    facts = facts or describing.facts_from(name, places, item_docs, bool(has_fractions(scores).any()), known)
    table = table.assign(source="all", full=table.get("full", np.nanmean(scores, axis=1)))
    # An item that is graded at random counts towards the full score, but is neither chosen nor given a weight.
    table[[item for item in item_ids if describing.is_graded_at_random(places[item])]] = np.nan
    if means := _odd_fractions(scores, item_ids):
        table[means] = np.nan
        notes.append(f"{len(means)} column(s) look like means, such as {excerpt(means[0])}, and are not chosen.")
    notes += [*dropped_notes, *describing.metric_notes(facts)]
    responses = Responses.of(describing.with_every_item(facts, places, docs), table, path, notes)
    if not are_unnamed(responses.models):
        return responses
    warning = (
        "The names tell no organisations, so each model counts as its own. Near-copies then make the error look "
        "smaller than it is: name the models ORGANISATION/NAME."
    )
    return replace(responses, organisations=responses.models, notes=(*notes, warning))
