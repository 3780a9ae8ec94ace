"""Published full-benchmark scores, which a suite's board shows beside its submissions."""

from functools import cache, lru_cache

import numpy as np
import pandas as pd

from estimator import Benchmark, Run, Suite
from estimator.benchmarks import builtin_suites
from estimator.parameters.curves import Array
from estimator.resources import DATA
from leaderboard.common.display import AVERAGE

# Landmarks across the range of sizes and scores, shown beside submissions by default.
WELL_KNOWN = (
    "meta-llama/Meta-Llama-3-70B-Instruct", "mistralai/Mixtral-8x22B-v0.1", "Qwen/Qwen1.5-72B",
    "microsoft/Phi-3-mini-4k-instruct", "mistralai/Mixtral-8x7B-v0.1", "meta-llama/Llama-2-70b-hf", "google/gemma-7b",
    "meta-llama/Meta-Llama-3-8B", "microsoft/phi-2", "mistralai/Mistral-7B-v0.3", "meta-llama/Llama-2-13b-hf",
    "meta-llama/Llama-2-7b-hf", "google/gemma-2b", "tiiuae/falcon-7b", "EleutherAI/gpt-j-6b", "Qwen/Qwen1.5-0.5B",
    "TinyLlama/TinyLlama-1.1B-Chat-v1.0", "EleutherAI/pythia-410m", "openai-community/gpt2",
)  # fmt: skip
_per_suite = lru_cache(64)


@cache
def published_suite() -> Suite:
    """Return the built-in suite that has a table of published scores. Other suites borrow scores and sizes from it."""
    return next(suite for suite in builtin_suites() if suite.published)


@cache
def _table() -> pd.DataFrame:
    return pd.read_csv(DATA / str(published_suite().published), index_col="model")


def _reference(benchmark: Benchmark) -> "pd.Series[float]":
    scores = pd.Series(
        benchmark.reference.get("full", []), pd.Index(benchmark.reference.get("model", []), dtype=str), float
    )
    return scores[~scores.index.duplicated()]


@_per_suite
def published(suite: Suite) -> pd.DataFrame:
    """Return a row per model: its scores, their average where all are known, and its number of parameters."""
    known, lenders = _table(), published_suite().benchmarks
    borrowed = [b.key for b in suite if b.key in lenders and b.items == lenders[b.key].items]
    reference = pd.DataFrame(
        {benchmark.key: _reference(benchmark) for benchmark in suite if benchmark.key not in borrowed}
    )
    table = (reference.join(known[borrowed]) if len(reference.columns) else known[borrowed])[list(suite.benchmarks)]
    sizes = (known.parameters_b.reindex(table.index) * 1e9).round()
    return table.assign(**{AVERAGE: table.mean(axis=1, skipna=False)}, parameters=sizes).rename_axis("model")


@_per_suite
def landmarks(suite: Suite) -> tuple[str, ...]:
    """Return models across the range of scores, among those with the most benchmarks."""
    if suite.published:
        return WELL_KNOWN
    scores = published(suite)[list(suite.benchmarks)]
    counts = scores.count(axis=1)
    fullest = scores[counts == counts.max()].mean(axis=1).sort_values(kind="stable").index
    ranks = np.linspace(0, len(fullest) - 1, min(len(fullest), len(WELL_KNOWN))).round().astype(int)
    return tuple(fullest[ranks])


@_per_suite
def _scores_by_name(suite: Suite) -> dict[str, dict[str, float]]:
    table, keys = published(suite), list(suite.benchmarks)
    rows = zip(table.index, table[keys].to_numpy().tolist(), strict=True)
    exact = {name: {key: x for key, x in zip(keys, row, strict=True) if x == x} for name, row in rows}
    # The Hub ignores case. Where two spellings were published, only the exact one matches.
    unique = table.index[~table.index.str.lower().duplicated(keep=False)]
    return {name.lower(): exact[name] for name in unique} | exact


def full_scores(run: Run) -> dict[str, tuple[float, str]]:
    """Return a run's true scores and their sources: its own where it has them, else those published under its name."""
    name, by_name = run.model or "", _scores_by_name(run.suite)
    # A checkpoint or a quantisation is not the model whose scores were published.
    scores = {} if run.identity.is_variant else by_name.get(name) or by_name.get(name.lower(), {})
    full = {key: (scores[key], "published") for key in run.benchmarks if key in scores}
    for key, answers in run.benchmarks.items():
        if answers.full is not None:
            full[key] = (answers.full, answers.full_source or "typed")
    return full


@lru_cache(256)
def distribution(column: str, suite: Suite) -> Array:
    return np.sort(published(suite)[column].dropna().to_numpy())


def share_below(column: str, score: float, suite: Suite) -> float:
    scores = distribution(column, suite)
    return float(np.searchsorted(scores, score) / max(len(scores), 1))
