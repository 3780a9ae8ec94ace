"""Record the replies that the manual's examples replay: `python -m tests.manual.record`.

It needs what `make real-models` needs, and takes about half an hour on one core.
"""

import gzip
import json
import tempfile
from pathlib import Path

from tests.manual.replay import SLOTS, WINDOW, recording_of
from tests.support.chat import reply_of
from tests.support.logs import rows_of
from tests.support.processes import ROOT

EXAMPLES = ROOT / "docs" / "examples"
WORDS = ("--questions", EXAMPLES / "words.csv", "--grader", "exact")
SUPPORT = ("--questions", EXAMPLES / "support.csv", "--grader", "contains")
# The two weak ones fail at the first look, so they need only the items that a run asks ahead of it.
RUNS = {
    "f16": [WORDS],
    "Q8_0": [WORDS, SUPPORT, (*SUPPORT, "--prompt", "{question} Answer in a few words.")],
    "Q4_0": [(*WORDS, "--items", 200)],
    "Q2_K": [(*WORDS, "--items", 200)],
}


def question_of(row):
    return json.loads(row["arguments"]["gen_args_0"]["arg_0"][0])[-1]["content"]


def save(precision, folders):
    """Write the recording of one model's runs."""
    model = json.loads(next(folders[0].glob("results_*")).read_bytes())["tinyboard"]["model"]
    rows = (row for folder in folders for log in folder.glob("samples_*") for row in rows_of(log))
    replies = {question_of(row): [reply_of(row), row["finish_reason"]] for row in rows}
    recording = {"model": model["model"], "size": model["file size"], "replies": replies}
    recording_of(precision).write_bytes(gzip.compress(json.dumps(recording, sort_keys=True).encode(), mtime=0))


def main():
    from benchmarks.real_models import WORK, served, tinyboard

    WORK.mkdir(parents=True, exist_ok=True)
    serving = f"--parallel {SLOTS} --ctx-size {SLOTS * WINDOW} --cache-ram 0"
    for precision, runs in RUNS.items():
        with tempfile.TemporaryDirectory() as scratch, served(precision, serving) as url:
            folders = [Path(scratch, str(number)) for number in range(len(runs))]
            for folder, flags in zip(folders, runs, strict=True):
                tinyboard("run", "--url", url, *flags, "--out", folder, "--keep-going", "--json")
            save(precision, folders)


if __name__ == "__main__":
    main()
