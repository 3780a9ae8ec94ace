"""Published full-benchmark scores, which a suite's board shows beside its submissions."""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache, partial

import numpy as np
import pandas as pd

from estimator import Benchmark, Run, Suite
from estimator.benchmarks import builtin_suites
from estimator.parameters.curves import Array
from estimator.resources import DATA
from estimator.runs.identity import WEIGHT_SETTINGS
from estimator.scoring.estimates import AVERAGE
from leaderboard.board import plausibility
from leaderboard.records.drafts import label_without_name

# Landmarks across the range of sizes and scores, shown beside submissions by default.
WELL_KNOWN = (
    "meta-llama/Meta-Llama-3-70B-Instruct", "mistralai/Mixtral-8x22B-v0.1", "Qwen/Qwen1.5-72B",
    "microsoft/Phi-3-mini-4k-instruct", "mistralai/Mixtral-8x7B-v0.1", "meta-llama/Llama-2-70b-hf", "google/gemma-7b",
    "meta-llama/Meta-Llama-3-8B", "microsoft/phi-2", "mistralai/Mistral-7B-v0.3", "meta-llama/Llama-2-13b-hf",
    "meta-llama/Llama-2-7b-hf", "google/gemma-2b", "tiiuae/falcon-7b", "EleutherAI/gpt-j-6b", "Qwen/Qwen1.5-0.5B",
    "TinyLlama/TinyLlama-1.1B-Chat-v1.0", "EleutherAI/pythia-410m", "openai-community/gpt2",
)  # fmt: skip
_UNQUANTISED = re.compile(r"(bf|fp?|b?float)(16|32|64)|auto", re.IGNORECASE)
_MAIN_OR_COMMIT = re.compile(r"main|[0-9a-f]{7,40}")
_per_suite = lru_cache(64)


@cache
def published_suite() -> Suite:
    """Return the built-in suite that has a table of published scores. Other suites borrow scores and sizes from it."""
    return next(suite for suite in builtin_suites() if suite.published)


@cache
def _table() -> pd.DataFrame:
    """Return the published scores and numbers of parameters. A size that cannot be right is unknown."""
    table = pd.read_csv(DATA / str(published_suite().published), index_col="model")
    sizes, averages = (table.pop("parameters_b") * 1e9).round(), table.mean(axis=1, skipna=False)
    is_plausible = partial(plausibility.is_plausible, small=plausibility.SMALL_IF_PUBLISHED)
    return table.assign(parameters=sizes.where(np.fromiter(map(is_plausible, table.index, sizes, averages), bool)))


def published_sizes(models: Sequence[str]) -> Array:
    """Return the models' published numbers of parameters; NaN where there is none."""
    return _table().parameters.reindex(list(models)).to_numpy(float)


def _reference(benchmark: Benchmark) -> "pd.Series[float]":
    scores = pd.Series(
        benchmark.reference.get("full", []), pd.Index(benchmark.reference.get("model", []), dtype=str), float
    )
    return scores[~scores.index.duplicated()]


@_per_suite
def published(suite: Suite) -> pd.DataFrame:
    """Return a row per model: its scores, their average where all are known, and its number of parameters."""
    known = _table()
    borrowed = [benchmark.key for benchmark in suite if published_suite().holds(benchmark.key, benchmark.digest)]
    reference = pd.DataFrame(
        {benchmark.key: _reference(benchmark) for benchmark in suite if benchmark.key not in borrowed}
    )
    keys = list(suite.benchmarks)
    if borrowed == keys:
        table = known[keys] if keys else known[keys].iloc[:0]
    else:  # the board lists models without an average in this order, so the best come first
        table = reference.join(known[borrowed])[keys].sort_values(keys, ascending=False)
    sizes = known.parameters.reindex(table.index)
    return table.assign(**{AVERAGE: table.mean(axis=1, skipna=False)}, parameters=sizes).rename_axis("model")


@_per_suite
def landmarks(suite: Suite) -> tuple[str, ...]:
    """Return models across the range of averages or, if no model has one, of each benchmark's scores."""
    if suite.published:
        return WELL_KNOWN
    table, models = published(suite), list[str]()
    columns = [AVERAGE] if table[AVERAGE].count() else list(suite.benchmarks)
    for column in columns:
        ordered = table[column].dropna().sort_values(kind="stable").index
        count = min(len(ordered), math.ceil(len(WELL_KNOWN) / len(columns)))
        models += ordered[np.linspace(0, len(ordered) - 1, count).round().astype(int)].tolist()
    return tuple(dict.fromkeys(models))


@_per_suite
def score_limits(suite: Suite) -> dict[str, float]:
    """Return the score above which one is outlying, for each built-in benchmark. A user's own has no such limit."""
    return {
        benchmark.key: plausibility.score_limit(published(home)[benchmark.key].loc[list(landmarks(home))])
        for benchmark in suite
        for home in builtin_suites()
        if home.holds(benchmark.key, benchmark.digest)
    }


@cache
def outliers() -> pd.Index:
    """Return the published models with an outlying score."""
    limits = pd.Series(score_limits(published_suite()))
    return _table().index[(_table()[limits.index] > limits).any(axis=1)]


@_per_suite
def _scores_by_name(suite: Suite) -> dict[str, dict[str, float]]:
    table, keys = published(suite), list(suite.benchmarks)
    rows = zip(table.index, table[keys].to_numpy().tolist(), strict=True)
    exact = {name: {key: x for key, x in zip(keys, row, strict=True) if x == x} for name, row in rows}
    # The Hub ignores case. Where two spellings were published, only the exact one matches.
    unique = table.index[~table.index.str.lower().duplicated(keep=False)]
    return {name.lower(): exact[name] for name in unique} | exact


def published_under(name: str, suite: Suite) -> dict[str, float]:
    """Return the scores that were published under a model's name, by benchmark."""
    by_name = _scores_by_name(suite)
    return by_name.get(name) or by_name.get(name.lower(), {})


def may_be_variant(run: Run) -> bool:
    """Return whether the run may be of other weights than its name stands for, such as a checkpoint or a quantisation.

    Every label counts that does not name a full precision, since a label can say "quantised" in any words.
    """
    descriptions = filter(None, (label_without_name(run), run.details.precision))
    return (
        run.step is not None
        or any(map(WEIGHT_SETTINGS.search, run.settings))
        or not all(map(_UNQUANTISED.fullmatch, descriptions))
        or not _MAIN_OR_COMMIT.fullmatch(run.details.revision or "main")
    )


def original_scores(run: Run) -> dict[str, float]:
    """Return the published scores of the model that a checkpoint or a quantisation was made from."""
    scores = published_under(run.model or "", run.suite) if may_be_variant(run) and run.suite.benchmarks else {}
    return {key: scores[key] for key, answers in run.benchmarks.items() if key in scores and answers.tiny_count}


def full_scores(run: Run) -> dict[str, tuple[float, str]]:
    """Return a run's true scores and their sources: its own where it has them, else those published under its name."""
    scores = {} if may_be_variant(run) or not run.suite.benchmarks else published_under(run.model or "", run.suite)
    full = {
        key: (scores[key], "published") for key, each in run.benchmarks.items() if key in scores and each.tiny_count
    }
    for key, answers in run.benchmarks.items():
        if answers.true_score is not None:
            full[key] = (answers.true_score, answers.full_source or "typed")
    return full


@lru_cache(256)
def distribution(column: str, suite: Suite) -> Array:
    return np.sort(published(suite)[column].dropna().to_numpy())


def share_below(column: str, score: float, suite: Suite) -> float:
    scores = distribution(column, suite)
    return float(np.searchsorted(scores, score) / max(len(scores), 1))
