"""`tinyboard run --model hf` beside lm-eval's own `hf` backend: `python -m benchmarks.prefixes [MODEL [TASK...]]`.

Each side is a process of its own. lm-eval gets tinyboard's prompts, so that the log-likelihoods can be compared.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import LOGS
from leaderboard.reports import markdown
from tests.support.datasets import write_choice_datasets, write_datasets
from tests.support.logs import rows_of

MODEL, TASKS = "HuggingFaceTB/SmolLM2-135M-Instruct", ["arc", "hellaswag", "mmlu", "truthfulqa", "winogrande"]
BATCH_SIZES, TRIAL_ITEMS = (1, 4, 16), 2


def harness(model, tasks):
    """Print the log-likelihoods of the tiny items, or of the first ITEMS of each task, at BATCH_SIZE."""
    from lm_eval.evaluator import evaluate
    from lm_eval.models.huggingface import HFLM

    from estimator.rounds.choosing import choose_tasks
    from estimator.rounds.goals import first_count, ids_to_ask
    from estimator.rounds.questions import Prompting, Questions

    questions = Questions(choose_tasks(tasks, False), Prompting(), [], {})
    lm = HFLM(model, dtype="float32", device="cuda:0", batch_size=int(os.environ["BATCH_SIZE"]))
    samples = {}
    for task in questions.benchmarks:
        for item in ids_to_ask(task, 0)[: int(os.environ.get("ITEMS", first_count(task)))]:
            samples.setdefault(item.split(":")[0], []).append(int(item.split(":")[1]))
    start, chosen = time.monotonic(), {name: questions.tasks[name] for name in samples}
    rows = evaluate(lm, {"tasks": chosen, "groups": {}}, samples=samples, bootstrap_iters=0)["samples"]
    values = {f"{name}:{row['doc_id']}": [x for x, _ in row["filtered_resps"]] for name in rows for row in rows[name]}
    print(json.dumps({"seconds": time.monotonic() - start, "values": values}))


def measured(folder, words, **variables):
    """Return a command's seconds, its peak memory in MB, and the last line that it printed."""
    start, environment = time.monotonic(), os.environ | {"PYTHONPATH": str(Path.cwd())} | variables
    with tempfile.TemporaryFile() as printed:
        command = [sys.executable, *map(str, words)]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=printed)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        printed.seek(0)
        return time.monotonic() - start, usage.ru_maxrss / 1024, printed.read().splitlines()[-1]


def largest_difference(one, other):
    return max(np.abs(np.subtract(values, other[item])).max() for item, values in one.items())


def main(model=MODEL, *tasks):
    tasks, shared = tasks or TASKS, LOGS.parents[1].resolve()
    peer = ["-c", f"from benchmarks.prefixes import harness; harness({model!r}, {tasks!r})"]
    with tempfile.TemporaryDirectory() as name:
        folder = write_choice_datasets(shared, write_datasets(shared, Path(name)))
        trials = {
            size: json.loads(measured(folder, peer, BATCH_SIZE=str(size), ITEMS=str(TRIAL_ITEMS * 5 // len(tasks)))[2])
            for size in BATCH_SIZES
        }
        for size, trial in trials.items():
            difference = largest_difference(trial["values"], trials[1]["values"])
            print(f"Batch size {size}: {trial['seconds']:.1f} s, {difference:.1e} from batch size 1", flush=True)
        best = min(trials, key=lambda size: trials[size]["seconds"])
        flags = ["--model", "hf", "--model_args", f"pretrained={model},dtype=float32", "--tasks", *tasks]
        own = measured(folder, ["-m", "leaderboard", "run", *flags, "--out", folder / "out"])
        print(f"tinyboard: {own[0]:.0f} s, {own[1]:.0f} MB", flush=True)
        theirs = measured(folder, peer, BATCH_SIZE=str(best))
        values = {
            f"{log.name[8:].rpartition('_')[0]}:{row['doc_id']}": [float(x) for x, _ in row["filtered_resps"]]
            for log in (folder / "out").glob("samples_*")
            for row in rows_of(log)
        }
    expected = json.loads(theirs[2])["values"]
    rows = [
        [what, f"{seconds:,.0f}", f"{memory:,.0f}"]
        for what, (seconds, memory, _) in {f"lm-eval, batch size {best}": theirs, "tinyboard": own}.items()
    ]
    print(markdown.table(["", "Seconds", "Peak memory, MB"], rows))
    differences = np.concatenate([np.abs(np.subtract(each, expected[item])) for item, each in values.items()])
    print(f"{theirs[0] / own[0]:.2f} times as fast. {len(differences):,} log-likelihoods differ by at most", end=" ")
    print(f"{differences.max():.1e}, and {(differences > 1e-4).sum()} by over 1e-4.")


if __name__ == "__main__":
    main(*sys.argv[1:])
