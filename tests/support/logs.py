"""Read the real logs, and construct others from the real items."""

import json
import shutil
from collections import defaultdict

import numpy as np

from estimator import BENCHMARKS

STAMP, LATER = "2026-01-01T10-00-00.000001", "2026-02-02T10-00-00.000001"


def log_path(folder, benchmark):
    return next(folder.glob(f"samples_{BENCHMARKS[benchmark].task}_2*"))


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def logged_scores(rows, benchmark):
    """The scores of a clean log, read the plain way."""
    ranked = [row for row in rows if row.get("filter") != "flexible-extract"]
    ranked.sort(key=lambda row: row["doc_id"])
    if benchmark == "winogrande":  # the full benchmark's `acc`: the likelier option wins
        return [float(np.argmax(likelihoods_of(row)) + 1 == int(row["doc"]["answer"])) for row in ranked]
    return [min(float(row[BENCHMARKS[benchmark].metric]), 1) for row in ranked]


def likelihoods_of(row):
    return [float(option[0]) for option in row["filtered_resps"] if isinstance(option, list)]


def with_likelihoods(row, values):
    options = [[str(value), "False"] for value in values]
    return row | {"filtered_resps": options, "resps": [[option] for option in options]}


def copy_with(source, folder, benchmark, edit):
    """The results and one log of a real run, with `edit` applied to each row."""
    path = log_path(source, benchmark)
    write_rows(folder / path.name, [edit(row) for row in rows_of(path)])
    shutil.copy(next(source.glob("results*")), folder)
    return folder


GREEDY_REPLY = {"arguments": [["Question", {"do_sample": False}]], "resps": [["7"]]}


def greedy(*tasks):
    """The configurations that say that these tasks decode greedily, for logs whose rows do not."""
    return {task: {"generation_kwargs": {"do_sample": False}} for task in tasks}


def write_results(folder, model, stamp=STAMP, shots=None, model_args="", **extra):
    tasks = {facts.task: facts.shots - facts.shots_in_prompt for facts in BENCHMARKS.values()} | (shots or {})
    content = {"results": {}, "n-shot": tasks, "config": {"model_args": f"pretrained={model}{model_args}"}} | extra
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"results_{stamp}.json").write_text(json.dumps(content, indent=2))


def _made_up(doc, number):
    field = next(name for name in ("question", "ctx", "sentence") if name in doc)
    return doc | {field: f"Made-up question number {number}?"}


def write_full_log(shared, folder, benchmark, seed=0):
    """A log of the whole benchmark with random scores. Returns the 100 items' scores and the true score."""
    facts, items = BENCHMARKS[benchmark], rows_of(shared / "data" / "items" / f"{benchmark}.jsonl")
    rng = np.random.default_rng(seed)
    scores = rng.random(facts.size) if facts.fractional else (rng.random(facts.size) < 0.6).astype(float)
    free = iter(sorted(set(range(facts.size)) - {item["parent_row"] for item in items}))
    row_of_doc = {}
    for item in items:
        key = json.dumps(item["doc"])
        row_of_doc.setdefault(key, next(free) if item["parent_row"] is None else item["parent_row"])
    docs = {row: json.loads(key) for key, row in row_of_doc.items()}
    subjects = [
        task.removeprefix("mmlu_") for task, size in sorted(BENCHMARKS["mmlu"].parts.items()) for _ in range(size)
    ]

    files = defaultdict(list)
    for number, score in enumerate(scores):
        doc, task = docs.get(number) or _made_up(items[0]["doc"], number), facts.full_task
        if benchmark == "mmlu":
            doc, task = doc | {"subject": subjects[number]}, f"mmlu_{subjects[number]}"
        other = {"acc" if facts.full_metric == "acc_norm" else "acc_norm": 1 - score}
        name = "strict-match" if benchmark == "gsm8k" else "none"
        files[task].append({"doc_id": len(files[task]), "doc": doc, "filter": name, facts.full_metric: score} | other)
    truth = np.mean([np.mean([row[facts.full_metric] for row in rows]) for rows in files.values()])
    for task, rows in files.items():
        rows = [row | (GREEDY_REPLY if benchmark == "gsm8k" else {}) for row in rows]
        flexible = [row | {"filter": "flexible-extract", "exact_match": 1.0} for row in rows if benchmark == "gsm8k"]
        write_rows(folder / f"samples_{task}_{STAMP}.jsonl", rows + flexible)
    return [scores[row_of_doc[json.dumps(item["doc"])]] for item in items], truth
