"""Logs of made-up tasks without tiny items, with the results file that lm-eval writes for them."""

import numpy as np

import estimator
from tests.support.logs import STAMP, write_results, write_rows


def right_on(share, count, seed=0):
    """Scores of which exactly this share is right."""
    return np.random.default_rng(seed).permutation(np.arange(count) < round(share * count)).astype(float)


def with_flips(scores, lost=0, gained=0):
    changed = scores.copy()
    changed[np.flatnonzero(scores == 1)[:lost]], changed[np.flatnonzero(scores == 0)[:gained]] = 0, 1
    return changed


def choice_rows(scores, options=4, weights=0):
    """A multiple-choice task. Equal `weights` give equal log-likelihoods."""
    rows, rng = [], np.random.default_rng(weights)
    for at, score in enumerate(scores):
        likelihoods = -5 - 5 * rng.random(options)
        likelihoods[(at + 1 - int(score)) % options] = -1 - rng.random()
        resps = [[[str(value), "False"]] for value in likelihoods]
        rows.append({"target": str(at % options), "resps": resps, "filter": "none", "metrics": ["acc"], "acc": score})
    return rows


def reply_rows(scores, labels=(), limit=512):
    """A generated task, whose answers are these labels or else all different."""
    rows = []
    for at, score in enumerate(scores):
        target, reply = (labels[n % len(labels)] if labels else f"item{n}" for n in (at, at + 1 - int(score)))
        request = {"gen_args_0": {"arg_0": f"Question {at}?", "arg_1": {"max_gen_toks": limit}}}
        row = {"target": target, "arguments": request, "resps": [[reply]], "filtered_resps": [reply], "filter": "none"}
        rows.append(row | {"metrics": ["exact_match"], "exact_match": score, "finish_reason": "stop"})
    return rows


def write_tasks(folder, tasks, model=None, model_args="", config=None, **results):
    """Write each task's rows. `config` is added to each task's configuration."""
    figures, sizes = {}, {}
    for task, rows in tasks.items():
        rows = [{"doc_id": at} | row for at, row in enumerate(rows)]
        rows = [row | {"doc": {"question": f"What of {task} {row['doc_id']}?"}} for row in rows]
        write_rows(folder / f"samples_{task}_{STAMP}.jsonl", rows)
        values = {}
        for row in rows:
            for metric in row.get("metrics", ()):
                values.setdefault(f"{metric},{row['filter']}", []).append(row[metric])
        figures[task] = {name: float(np.mean(each)) for name, each in values.items()}
        sizes[task] = {"original": len({row["doc_id"] for row in rows})}
    configs = {task: {"doc_to_text": "{{question}}", "metadata": {"version": 1.0}} | (config or {}) for task in tasks}
    content = {"results": figures, "n-samples": sizes, "configs": configs} | results
    write_results(
        folder, model or f"lab/{folder.name}", shots=dict.fromkeys(tasks, 0), model_args=model_args, **content
    )
    return folder


def gate_of(baseline, candidate, tolerance=0.02, **options):
    """Each run is given as it is, or by its path."""
    runs = (run if isinstance(run, estimator.Run) else estimator.read(run)[0] for run in (baseline, candidate))
    return estimator.judge(*runs, tolerance, **options).candidates[0][1]
