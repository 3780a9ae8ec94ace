"""Made-up benchmarks of any size, and their logs."""

import json

import numpy as np
import pandas as pd

import estimator
from tests.support.logs import STAMP, write_rows

SIZES = {"short": (37, 120), "long": (250, 400)}


def answers_of(name, ability, seed):
    difficulty = np.random.default_rng(0).normal(size=SIZES[name][1])
    return (np.random.default_rng([1, seed]).logistic(size=len(difficulty)) < ability - difficulty).astype(int)


def doc_of(name, number):
    return {"question": f"Made-up {name} question {number}?"}


def write_matrix(folder, name, models=80, organisations=10):
    rows = [answers_of(name, ability, seed) for seed, ability in enumerate(np.linspace(-2, 2, models))]
    names = pd.Index([f"org{seed % organisations}/model-{seed}" for seed in range(models)], name="model")
    pd.DataFrame(rows, names, [f"{name}/{at}" for at in range(len(rows[0]))]).to_csv(folder / f"{name}.csv")
    return folder / f"{name}.csv"


def write_benchmark(folder, name, **options):
    questions = folder / f"{name}.questions.jsonl"
    lines = (json.dumps({"id": f"{name}/{at}", "doc": doc_of(name, at)}) for at in range(SIZES[name][1]))
    questions.write_text("\n".join(lines))
    benchmark = estimator.shrink(write_matrix(folder, name), SIZES[name][0], name, questions=questions, **options)
    estimator.save_benchmark(benchmark, folder / f"{name}.json")
    return folder / f"{name}.json"


def write_logs(folder, ability, seed, names=SIZES):
    """Logs of the full tasks. Returns the true scores."""
    answers = {name: answers_of(name, ability, seed) for name in names}
    for name, scores in answers.items():
        rows = [{"doc_id": at, "doc": doc_of(name, at), "acc": float(score)} for at, score in enumerate(scores)]
        rows = [row | {"resps": [[[-1.0 - row["doc_id"] - seed / 7, False]]]} for row in rows]
        write_rows(folder / f"samples_{name}_{STAMP}.jsonl", rows)
    return {name: scores.mean() for name, scores in answers.items()}
