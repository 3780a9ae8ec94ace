"""Logs of real questions with made-up replies, for each kind of run, and the faults that can be put into them."""

import re

import numpy as np

import estimator
from estimator.deeper.order import tiny_ids
from tests.support.deeper import drawn_scores, real_docs
from tests.support.logs import STAMP, write_results, write_rows
from tests.support.runs import plausible_scores

# By kind of run, how many items of the order it asks. The last two ask the questions under other names.
KINDS = {"tiny": 100, "deeper": 500, "whole": None, "uncalibrated": None, "group": None}


def replied(row, text, **more):
    """Return the GSM8K row with this reply, graded as the strict filter does it."""
    extracted = re.findall(r"#### (\S+)", text or "")[:1] or ["[invalid]"]
    is_right = extracted[0] == row["target"].rpartition("#### ")[2]
    return row | {"resps": [[text]], "filtered_resps": extracted, "exact_match": float(is_right)} | more


def scored(row, likelihoods):
    options = [[str(value), "False"] for value in likelihoods]
    is_right = float(np.argmax(likelihoods) == row["target"])
    return row | {"resps": [[option] for option in options], "filtered_resps": options, "acc_norm": is_right}


def _gsm8k_row(doc, is_right, rng):
    request = {"arg_0": f"Question: {doc['question']}\nAnswer:", "arg_1": {"until": ["Question:"]}}
    row = {"doc": doc, "target": doc["answer"], "filter": "strict-match", "arguments": {"gen_args_0": request}}
    return replied(row | {"metrics": ["exact_match"]}, doc["answer"] + ("" if is_right else "1"))


def _arc_row(doc, is_right, rng):
    options, target = doc["choices"]["text"], doc["choices"]["label"].index(doc["answerKey"])
    likelihoods = -5 - 10 * rng.random(len(options))
    likelihoods[(target + (0 if is_right else rng.integers(1, len(options)))) % len(options)] = -4 + rng.random()
    requests = {
        f"gen_args_{at}": {"arg_0": f"Question: {doc['question']}\nAnswer:", "arg_1": f" {text}"}
        for at, text in enumerate(options)
    }
    return scored(
        {"doc": doc, "target": target, "filter": "none", "metrics": ["acc_norm"], "arguments": requests}, likelihoods
    )


def reply_of(row):
    return row["resps"][0][0]


def _options(row):
    return len(row["filtered_resps"])


# Each fault's benchmark, its warning code, and how it changes a row, given the row that was asked before it.
FAULTS = {
    "error message": ("gsm8k", "failed", lambda row, _: replied(row, "Error: 503 Service Unavailable")),
    "filtered": ("gsm8k", "failed", lambda row, _: replied(row, None, finish_reason="content_filter")),
    "null content": ("gsm8k", "empty", lambda row, _: replied(row, None)),
    "token limit": ("gsm8k", "cut_off", lambda row, _: replied(row, reply_of(row)[:30], finish_reason="length")),
    "open reasoning": ("gsm8k", "cut_off", lambda row, _: replied(row, f"<think>{reply_of(row).partition('####')[0]}")),
    "garbage": ("gsm8k", "garbage", lambda row, _: replied(row, "!" * 200)),
    "swapped": (
        "gsm8k",
        "swapped",
        lambda row, before: replied(row, f"{before['doc']['question']} {reply_of(before)}"),
    ),
    "other format": ("gsm8k", "format", lambda row, _: replied(row, reply_of(row).replace("####", "The answer is"))),
    "NaN": ("arc", "nan", lambda row, _: scored(row, [np.nan] * _options(row))),
    "ties": ("arc", "ties", lambda row, _: scored(row, [0.0] * _options(row))),
}


def write_run(shared, folder, kind, key, fault=None, faulty=None, ability=0.0):
    """Write a run of one of KINDS, and return the folder. The fault hits the items at `faulty` in the order asked.

    By default those are all after the first hundred, or the last ten of a tiny run.
    """
    benchmark, docs, rng = estimator.BENCHMARKS[key], real_docs(shared, key), np.random.default_rng(len(folder.name))
    scores, ids = (
        drawn_scores(key, ability + (key == "gsm8k")),
        estimator.item_order(key)[: KINDS[kind] and KINDS[kind] - (key == "arc")],
    )
    scores |= zip(tiny_ids(benchmark), plausible_scores(key, ability=ability), strict=True)
    rows = [{"gsm8k": _gsm8k_row, "arc": _arc_row}[key](docs[name], scores[name], rng) for name in ids]
    if kind in ("uncalibrated", "group"):
        rows = [row | {"doc": row["doc"] | {"question": f"Quiz: {row['doc']['question']}"}} for row in rows]
    sound = list(rows)
    for at in (faulty or range(min(100, len(rows) - 10), len(rows))) if fault else ():
        rows[at] = FAULTS[fault][2](sound[at], sound[at - 1])
    tasks, facts = (
        {benchmark.full_task: dict(zip((int(name.partition(":")[2]) for name in ids), rows, strict=True))},
        {},
    )
    if kind == "uncalibrated":
        tasks = {"quiz": dict(enumerate(rows))}
    elif kind == "group":
        tasks = {"quiz_a": dict(enumerate(rows[:300])), "quiz_b": dict(enumerate(rows[300:]))}
        figure = {f"{benchmark.full_metric},{rows[0]['filter']}": np.mean([row[benchmark.full_metric] for row in rows])}
        facts = {"group_subtasks": {"quiz": list(tasks)}, "results": {"quiz": figure}}
    for task, by_doc_id in tasks.items():
        write_rows(folder / f"samples_{task}_{STAMP}.jsonl", [{"doc_id": at} | row for at, row in by_doc_id.items()])
    sizes = {task: {"original": benchmark.full_tasks.get(task, len(asked))} for task, asked in tasks.items()}
    write_results(
        folder, f"lab/{folder.name}", shots=dict.fromkeys(tasks, benchmark.shots), **{"n-samples": sizes}, **facts
    )
    return folder


def quiz_rows(shared, count, more_wrong=()):
    """Return the rows of a task without tiny items. Every fourth is wrong."""
    docs = (doc | {"question": f"Quiz: {doc['question']}"} for doc in list(real_docs(shared, "gsm8k").values())[:count])
    return [_gsm8k_row(doc, at % 4 != 3 and at not in more_wrong, None) for at, doc in enumerate(docs)]


def with_fault(rows, fault, faulty):
    return [FAULTS[fault][2](row, rows[at - 1]) if at in faulty else row for at, row in enumerate(rows)]


def write_quiz(folder, tasks, by_size=None):
    """Write each task's rows. Given `by_size`, the tasks are the group `quiz`, weighted by their sizes or not."""
    scores = {task: np.mean([row["exact_match"] for row in rows]) for task, rows in tasks.items()}
    facts = {"n-samples": {task: {"original": len(rows)} for task, rows in tasks.items()}}
    if by_size is not None:
        scores["quiz"] = np.average([*scores.values()], weights=[*map(len, tasks.values())] if by_size else None)
        facts["group_subtasks"] = {"quiz": list(tasks)}
    for task, rows in tasks.items():
        write_rows(folder / f"samples_{task}_{STAMP}.jsonl", [{"doc_id": at} | row for at, row in enumerate(rows)])
    results = {task: {"exact_match,strict-match": score} for task, score in scores.items()}
    write_results(folder, f"lab/{folder.name}", results=results, **facts)
    return folder
