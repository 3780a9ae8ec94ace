"""Published full-benchmark scores of the Open LLM Leaderboard v1."""

from functools import cache

import numpy as np
import pandas as pd

from estimator import BENCHMARKS, Run
from estimator.curves import Array
from estimator.resources import DATA
from leaderboard.display import AVERAGE

# Landmarks across the range of sizes and scores, shown beside submissions by default.
WELL_KNOWN = (
    "meta-llama/Meta-Llama-3-70B-Instruct", "mistralai/Mixtral-8x22B-v0.1", "Qwen/Qwen1.5-72B",
    "microsoft/Phi-3-mini-4k-instruct", "mistralai/Mixtral-8x7B-v0.1", "meta-llama/Llama-2-70b-hf", "google/gemma-7b",
    "meta-llama/Meta-Llama-3-8B", "microsoft/phi-2", "mistralai/Mistral-7B-v0.3", "meta-llama/Llama-2-13b-hf",
    "meta-llama/Llama-2-7b-hf", "google/gemma-2b", "tiiuae/falcon-7b", "EleutherAI/gpt-j-6b", "Qwen/Qwen1.5-0.5B",
    "TinyLlama/TinyLlama-1.1B-Chat-v1.0", "EleutherAI/pythia-410m", "openai-community/gpt2",
)  # fmt: skip


@cache
def published() -> pd.DataFrame:
    """By model name: the six scores, their average where all are known, and the number of parameters."""
    table = pd.read_csv(DATA / "published.csv", index_col="model")
    table[AVERAGE] = table[list(BENCHMARKS)].mean(axis=1, skipna=False)
    table["parameters"] = (table.pop("parameters_b") * 1e9).round()
    return table


@cache
def _scores_by_name() -> dict[str, dict[str, float]]:
    table = published()
    rows = zip(table.index, table[list(BENCHMARKS)].to_numpy().tolist(), strict=True)
    exact = {name: {key: x for key, x in zip(BENCHMARKS, row, strict=True) if x == x} for name, row in rows}
    # The Hub ignores case. Where two spellings were published, only the exact one matches.
    unique = table.index[~table.index.str.lower().duplicated(keep=False)]
    return {name.lower(): exact[name] for name in unique} | exact


def full_scores(run: Run) -> dict[str, tuple[float, str]]:
    """A run's true scores and their sources: its own where it has them, else those published under its name."""
    name = run.model or ""
    scores = _scores_by_name().get(name) or _scores_by_name().get(name.lower(), {})
    found = {key: (scores[key], "published") for key in run.benchmarks if key in scores}
    for key, answers in run.benchmarks.items():
        if answers.full is not None:
            found[key] = (answers.full, answers.full_source or "typed")
    return found


@cache
def distribution(column: str) -> Array:
    return np.sort(published()[column].dropna().to_numpy())


def share_below(column: str, score: float) -> float:
    scores = distribution(column)
    return float(np.searchsorted(scores, score) / len(scores))
