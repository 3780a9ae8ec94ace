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
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import LOGS
from leaderboard.reports import markdown
from tests.support.datasets import read_rows, write_datasets, write_task
from tests.support.slot_server import SlotServer

SHARED = LOGS.parents[1].resolve()
# Real replies take minutes. The mean here is the shortest at which two cores keep up with the server's requests.
MEAN_SECONDS = {32: 1.4, 256: 5.6}
SUMS, FLIPPED = 4000, 0.05


def reply_lengths(questions, rng):
    """Return each question's reply length as a share of the mean."""
    tokens = pd.read_csv(SHARED / "data/repeats/gpqa_diamond.csv.gz")["tokens"].dropna().to_numpy(int)
    return dict(zip(questions, rng.choice(tokens, len(questions)).tolist(), strict=True)), tokens.mean()


def flipped(scores, rng):
    copy, count = scores.copy(), round(FLIPPED * len(scores) / 2)
    for score in (0, 1):
        copy[rng.permutation(np.flatnonzero(scores == score))[:count]] = 1 - score
    return copy


class Task:
    """Questions with a right and a wrong reply each, and two models' scores on them."""

    def __init__(self, flags, replies, scores, key_of=lambda question: question):
        rng = np.random.default_rng(0)
        self.flags, self.replies, self.key_of = flags, replies, key_of
        self.lengths, self.mean_length = reply_lengths(list(replies), rng)
        self.scores = {"baseline": scores[: len(replies)], "candidate": flipped(scores[: len(replies)], rng)}

    def server(self, model, slots, mean_seconds):
        scores = dict(zip(self.replies, self.scores[model].tolist(), strict=True))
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
    scores = (np.random.default_rng(1).random(SUMS) < 0.7).astype(int)
    return Task(flags, {doc["question"]: ("0", doc["answer"]) for doc in docs}, scores)


def mmlu_pro(_):
    """The baseline has a real model's scores. A prompt is known by its question and its options' letters alone."""

    def key_of(text):
        return "".join(text.rpartition("Question:\n")[2].partition("\nAnswer: Let")[0].split())

    replies = {}
    for doc in (row["doc"] for row in read_rows(SHARED / "data/full/mmlu_pro.items.jsonl.gz")):
        options = "".join(f"{letter}.{option}" for letter, option in zip("ABCDEFGHIJ", doc["options"], strict=False))
        letters = "B" if doc["answer"] == "A" else "A", doc["answer"]
        steps = f"About {' '.join(doc['question'].split()[:12])}, I think"
        replies[key_of(f"{doc['question']}Options:{options}")] = [f"{steps} the answer is ({x})." for x in letters]
    table = pd.read_csv(SHARED / "data/full/mmlu_pro.csv.gz", index_col=0).fillna(0)
    return Task(["--tasks", "mmlu_pro"], replies, table.loc[table.mean(axis=1).idxmax()].to_numpy(int), key_of)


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


def rows(folder, task_of, slots):
    task = task_of(folder)
    tinyboard(folder, task, slots, "--max-items", 200)  # fills the cache of `datasets`
    whole, whole_busy = lm_eval(folder, task, slots)
    yield [task_of.__name__, slots, "`lm_eval`", f"{len(task.replies):,}", "", f"{whole:.0f}", f"{whole_busy:.0%}", ""]
    goals = {"Gate, 2 points": ("--tolerance", 2)}
    goals |= {"Every item": ("--precision", 0)} if task_of is sums else {}
    for goal, flags in goals.items():
        seconds, busy, run = tinyboard(folder, task, slots, *flags, with_baseline="--tolerance" in flags)
        items, beyond = sum(run["items"].values()), run["folders"][0]["beyond_need"]
        counts = f"{items:,}", f"{beyond['answers']:,} + {beyond['cancelled']:,}"
        print(run["seconds"], file=sys.stderr)
        yield [task_of.__name__, slots, goal, *counts, f"{seconds:.0f}", f"{busy:.0%}", f"{whole / seconds:.2f}"]


CASES = {f"{task.__name__}_{slots}": (task, slots) for task in (mmlu_pro, sums) for slots in MEAN_SECONDS}


def main():
    heading = ["Task", "Slots", "Run", "Items", "Beyond need: kept + cancelled", "Seconds", "Busy", "Times sooner"]
    with tempfile.TemporaryDirectory() as name:
        folder = write_datasets(SHARED, Path(name))
        for case in sys.argv[1:] or CASES:
            print(markdown.table(heading, [list(map(str, row)) for row in rows(folder, *CASES[case])]), flush=True)


if __name__ == "__main__":
    main()
