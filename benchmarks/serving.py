"""Time to a verdict on a server, beside `lm_eval` on the whole task: `python -m benchmarks.serving [CASE...]`.

The server runs on loopback and only waits, for as long as a real reasoning model's reply to a GPQA question was long.
Each command is timed as a whole process. `lm_eval` is told the number of slots, and tinyboard is not.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import LOGS
from benchmarks.stopping import TOLERANCE, replayed, sides_of
from estimator import load_suite
from estimator.deeper.order import task_of
from estimator.rounds.goals import Tolerance
from leaderboard.reports import markdown
from tests.support.datasets import read_rows, write_datasets, write_task
from tests.support.slot_server import SlotServer

SHARED = LOGS.parents[1].resolve()
# By slots, the mean time of a reply. Real ones take minutes, beside which the tools' own work would count for less.
MEAN_SECONDS = {32: 1.4, 256: 5.6}
SUMS, FLIPPED, COPIES = 4000, 0.05, 31


def reply_lengths(questions, rng):
    """Return each question's reply length in tokens, and the mean."""
    tokens = pd.read_csv(SHARED / "data/repeats/gpqa_diamond.csv.gz")["tokens"].dropna().to_numpy(int)
    return dict(zip(questions, rng.choice(tokens, len(questions)).tolist(), strict=True)), tokens.mean()


def flipped(scores, rng):
    copy, count = scores.copy(), round(FLIPPED * len(scores) / 2)
    for score in (0, 1):
        copy[rng.permutation(np.flatnonzero(scores == score))[:count]] = 1 - score
    return copy


def median_copy(task, ids, scores, rng):
    """Return, of many copies with flipped answers, the one whose verdict takes the median number of items."""

    def items_needed(copy):
        return replayed(sides_of(task, ids, 0, scores, copy), Tolerance(TOLERANCE))[1]

    return sorted((flipped(scores, rng) for _ in range(COPIES)), key=items_needed)[COPIES // 2]


class Task:
    """A task's questions with a wrong and a right reply each, and two models' scores on them."""

    def __init__(self, flags, task, questions, scores, key_of=lambda question: question):
        """`questions` has, by id, the key that `key_of` finds in a prompt and the two replies."""
        rng = np.random.default_rng(0)
        self.flags, self.key_of, self.size = flags, key_of, task.size
        self.keys, self.replies = [key for key, _ in questions.values()], dict(questions.values())
        self.lengths, self.mean_length = reply_lengths(list(self.replies), rng)
        self.scores = {"baseline": scores, "candidate": median_copy(task, list(questions), scores, rng)}

    def server(self, model, slots, mean_seconds):
        scores = dict(zip(self.keys, self.scores[model].tolist(), strict=True))
        return SlotServer(
            lambda question: self.replies[key := self.key_of(question)][scores[key]],
            tokens=lambda question: self.lengths[self.key_of(question)],
            slots=slots,
            token_seconds=mean_seconds / self.mean_length,
            names=[model],
        )


def sums(folder):
    docs = [{"question": f"{number} + 1000", "answer": str(number + 1000)} for number in range(SUMS)]
    flags = ["--tasks", "sums", "--include_path", write_task(folder / "tasks", "sums", docs)]
    questions = {f"sums:{at}": (doc["question"], ("0", doc["answer"])) for at, doc in enumerate(docs)}
    return Task(flags, task_of({"sums": SUMS}), questions, (np.random.default_rng(1).random(SUMS) < 0.7).astype(int))


def mmlu_pro(_):
    """The baseline has the scores of the best real model."""

    def key_of(text):
        return "".join(text.rpartition("Question:\n")[2].partition("\nAnswer: Let")[0].split())

    questions, columns, counts = {}, [], Counter()
    for row in read_rows(SHARED / "data/full/mmlu_pro.items.jsonl.gz"):
        doc = row["doc"]
        options = "".join(f"{letter}.{option}" for letter, option in zip("ABCDEFGHIJ", doc["options"], strict=False))
        steps, letters = " ".join(doc["question"].split()[:12]), ("B" if doc["answer"] == "A" else "A", doc["answer"])
        replies = [f"About {steps}, I think the answer is ({letter})." for letter in letters]
        subtask = f"mmlu_pro_{doc['category'].replace(' ', '_')}"
        questions[f"{subtask}:{counts[subtask]}"] = key_of(f"{doc['question']}Options:{options}"), replies
        counts[subtask] += 1
        columns.append(row["id"])
    table = pd.read_csv(SHARED / "data/full/mmlu_pro.csv.gz", index_col=0).fillna(0)[columns]
    scores = table.loc[table.mean(axis=1).idxmax()].to_numpy(int)
    return Task(["--tasks", "mmlu_pro"], load_suite("chat").benchmarks["mmlu_pro"], questions, scores, key_of)


def timed(folder, *words):
    start, environment = time.monotonic(), os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": str(Path.cwd())}
    process = subprocess.run([sys.executable, "-m", *map(str, words)], cwd=folder, env=environment, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()[-2000:]
    return time.monotonic() - start, process.stdout


def tinyboard(folder, task, slots, *flags, with_baseline=False):
    """Return the seconds, the share of the candidate's slots that were busy, and what the command says of the run."""
    servers = [task.server(model, slots, MEAN_SECONDS[slots]) for model in ("candidate", "baseline")]
    out = Path(tempfile.mkdtemp(dir=folder))
    flags += ("--baseline", out / "baseline", "--baseline-url", servers[1].url) * with_baseline
    words = ["run", "--url", servers[0].url, *task.flags, "--out", out / "candidate", "--json", *flags]
    seconds, printed = timed(folder, "leaderboard", *words)
    for server in servers:
        server.shutdown()
    return seconds, servers[0].busy_share, json.loads(printed)["run"]


def lm_eval(folder, task, slots):
    server = task.server("candidate", slots, MEAN_SECONDS[slots])
    arguments = f"model=candidate,base_url={server.url}/chat/completions,num_concurrent={slots}"
    words = ["--model", "local-chat-completions", "--model_args", arguments, *task.flags, "--apply_chat_template"]
    seconds, _ = timed(folder, "lm_eval", *words, "--log_samples", "--output_path", tempfile.mkdtemp(dir=folder))
    server.shutdown()
    return seconds, server.busy_share


def rows(folder, make_task, slots):
    task = make_task(folder)
    # A short run fills the cache of `datasets`, so that neither side pays for that.
    tinyboard(folder, task, slots, "--items", 1 if make_task is sums else 200, "--model_args", "num_concurrent=200")
    whole, whole_busy = lm_eval(folder, task, slots)
    yield [make_task.__name__, slots, "`lm_eval`", f"{task.size:,}", "", f"{whole:.0f}", f"{whole_busy:.0%}", ""]
    goals = {"Gate, 2 points": ("--tolerance", 2)}
    goals |= {"Every item": ("--precision", 0)} if make_task is sums else {}
    for goal, flags in goals.items():
        seconds, busy, run = tinyboard(folder, task, slots, *flags, with_baseline="--tolerance" in flags)
        items, beyond = sum(run["items"].values()), run["folders"][0]["beyond_need"]
        counts = f"{items:,}", f"{beyond['answers']:,} + {beyond['cancelled']:,}"
        yield [make_task.__name__, slots, goal, *counts, f"{seconds:.0f}", f"{busy:.0%}", f"{whole / seconds:.2f}"]


CASES = {f"{task.__name__}_{slots}": (task, slots) for task in (mmlu_pro, sums) for slots in MEAN_SECONDS}


def main():
    heading = ["Task", "Slots", "Run", "Items", "Beyond need: kept + cancelled", "Seconds", "Busy", "Times sooner"]
    with tempfile.TemporaryDirectory() as name:
        folder = write_datasets(SHARED, Path(name))
        for case in sys.argv[1:] or CASES:
            print(markdown.table(heading, [list(map(str, row)) for row in rows(folder, *CASES[case])]), flush=True)


if __name__ == "__main__":
    main()
