"""Runs and logs that go past the tiny items."""

import gzip
import json
from collections import Counter, defaultdict
from functools import cache

import numpy as np

import estimator
from estimator import BENCHMARKS, Answers, Run
from estimator.deeper.order import order_of
from tests.support.logs import STAMP, greedy, write_results, write_rows


def drawn_scores(key, ability=0.0, seed=0):
    """By id, a model's scores on a whole benchmark, drawn from the items' difficulties."""
    order, rng = order_of(key, 0), np.random.default_rng(seed)
    logits = np.log(order.share_right / (1 - order.share_right)) + ability
    scores = (rng.logistic(size=len(order)) < logits).astype(float)
    if estimator.load_benchmark(key).fractional:
        scores = 0.9 * scores + 0.1 * rng.random(len(order))
    return dict(zip(order.ids, scores.tolist(), strict=True))


def start_of(scores, what, count, seed=0):
    return {name: scores[name] for name in estimator.item_order(what, seed)[:count]}


def flipped(scores, lost=0.0, gained=0.0, seed=0, keep=()):
    """A copy that loses and gains these shares of its right and its wrong answers, except on the ids in `keep`."""
    draws, keep = np.random.default_rng([1, seed]).random(len(scores)), set(keep)
    return {
        name: 1 - score if draw < (lost if score > 0.5 else gained) and name not in keep else score
        for (name, score), draw in zip(scores.items(), draws, strict=True)
    }


def on_start(benchmark, scores, seed=0, **facts):
    """Answers with these scores on the start of the order."""
    order = order_of(benchmark, seed)
    tiny = scores[[order.positions[name] for name in order.tiny_ids]]
    return Answers.of(benchmark, np.append(tiny, scores[order.tiny_count :]), seed=seed, evidence="logs", **facts)


def deeper_run(scores_by_key, count=None, model="lab/deep", seed=0):
    """A run as the readers would give it, with the first `count` items of each benchmark."""
    answers = {}
    for key, scores in scores_by_key.items():
        order = order_of(key, seed)
        start = np.array([scores[name] for name in order.ids[:count]])
        full = float(order.weights @ start) if len(start) == len(order) else None
        facts = {"metric": BENCHMARKS[key].full_metric, "full": full, "full_source": full and "logs"}
        answers[key] = on_start(BENCHMARKS[key], start, seed, **facts)
    return Run(model, answers)


@cache
def real_docs(shared, key):
    benchmark, counts, docs = BENCHMARKS[key], Counter(), {}
    name = "arc_challenge" if key == "arc" else key
    with gzip.open(shared / "data" / "texts" / f"{name}.jsonl.gz") as lines:
        for doc in map(json.loads, lines):
            task = benchmark.part_of(doc["subject"]) if benchmark.parts else benchmark.full_task
            docs[f"{task}:{counts[task]}"] = doc
            counts[task] += 1
    return docs


def write_deeper_log(shared, folder, key, scores, model="lab/deep", edit=lambda row: row, flexible=None):
    """Logs of the full task with the real questions, for the ids in `scores`. `flexible` is GSM8K's other score."""
    benchmark, docs, files = BENCHMARKS[key], real_docs(shared, key), defaultdict(list)
    for name in filter(scores.__contains__, docs):
        task, _, doc_id = name.rpartition(":")
        row = {"doc_id": int(doc_id), "doc": docs[name], "filter": (*benchmark.filters, "none")[0]}
        files[task].append(edit(row | {benchmark.full_metric: scores[name]}))
    for task, rows in files.items():
        aside = {"filter": "flexible-extract"} | ({} if flexible is None else {"exact_match": flexible})
        write_rows(folder / f"samples_{task}_{STAMP}.jsonl", rows + [row | aside for row in rows if key == "gsm8k"])
    shots = {task: each.shots for each in BENCHMARKS.values() for task in each.full_tasks}
    write_results(folder, model, shots=shots, configs=greedy("gsm8k"))
    return folder


def write_task_log(folder, scores, size, model="lab/agent", metrics=("acc",), edit=lambda row: row, **results):
    """Logs of tasks that tinyboard does not know, for the ids in `scores`. Every metric gets the same scores."""
    files = defaultdict(list)
    for name, score in scores.items():
        task, _, doc_id = name.rpartition(":")
        row = {"doc_id": int(doc_id), "doc": {"problem": f"Mend fault {doc_id}."}, "filter": "none"}
        files[task].append(edit(row | {"metrics": list(metrics)} | dict.fromkeys(metrics, float(score))))
    for task, rows in files.items():
        write_rows(folder / f"samples_{task}_{STAMP}.jsonl", sorted(rows, key=lambda row: row["doc_id"]))
    sizes = {task: {"original": size, "effective": len(rows)} for task, rows in files.items()}
    write_results(
        folder, model, shots=dict.fromkeys(files, 0), **{"n-samples": sizes, "configs": greedy(*files)} | results
    )
    return folder


def write_sampled_gsm8k(shared, folder, seeds):
    """A whole log under each seed, of a model that samples."""
    for seed in seeds:
        write_deeper_log(shared, folder / str(seed), "gsm8k", drawn_scores("gsm8k", seed=seed))
        configs = {"gsm8k": {"generation_kwargs": {"temperature": 0.6}}}
        write_results(folder / str(seed), "lab/deep", shots={"gsm8k": 5}, model_args=f",seed={seed}", configs=configs)
    return folder
