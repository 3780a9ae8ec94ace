"""Streaming a large log, and `score` as a whole process. Needs the real logs."""

import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import orjson

import estimator
from benchmarks.measuring import LOGS, report, seconds
from tests.support.logs import log_path, rows_of

MEMORY_PROBE = """
import re, sys, estimator
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
estimator.read(sys.argv[1])
print((peak() - before) / 1024)
"""


def write_log(path: Path, benchmark: str, field: str, megabytes: float) -> None:
    """The real rows, followed by copies that ask other questions, as in the log of a full benchmark."""
    rows = rows_of(log_path(LOGS, benchmark))
    with path.open("wb") as file:
        number = 0
        while number < len(rows) or file.tell() < megabytes * 1e6:
            row = rows[number % len(rows)]
            if number >= len(rows):
                row = row | {"doc_id": number, "doc": row["doc"] | {field: f"{number} {row['doc'][field]}"}}
            file.write(orjson.dumps(row | {"acc": row["acc_norm"]}, option=orjson.OPT_APPEND_NEWLINE))
            number += 1


def parse_only(path: Path) -> None:
    with path.open("rb", buffering=1 << 20) as file:
        for line in file:
            orjson.loads(line)


def pastes() -> None:
    def refuse(text: str) -> None:
        with suppress(estimator.InputError):
            estimator.read_text(text, "arc")

    shapes = {
        "spaces": lambda size: "1" + " " * size + "x",
        "quotes": lambda size: "[" + "'" * size,
        "distinct keys": lambda size: json.dumps([{f"key{at}": 1} for at in range(size // 15)]),
        "rows of scores": lambda size: json.dumps({f"model{at}": [1, 0] * 50 for at in range(size // 400)}),
    }
    for name, shape in shapes.items():
        small, large = (seconds(partial(refuse, shape(size)), 5) for size in (15_000, 150_000))
        report(f"A paste of {name}, 150 kB", 1000 * large, "ms")
        report("  against a tenth of it", large / small, "times as long", 15)


def main() -> None:
    pastes()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        read = partial(estimator.read, path)
        for benchmark, field, rows in (("hellaswag", "ctx", "20 kB"), ("winogrande", "sentence", "2 kB")):
            write_log(path, benchmark, field, 500)
            # In turns, and the quickest of each, since the machine's speed varies more than the two differ.
            rounds = [(seconds(read), seconds(partial(parse_only, path))) for _ in range(7)]
            ours, bare = map(min, zip(*rounds, strict=True))
            report(f"500 MB log of {rows} rows", ours, "s")
            report("  against bare orjson.loads", ours / bare, "times", 1.8)
            memory = float(subprocess.check_output([sys.executable, "-c", MEMORY_PROBE, path]))
            report("  extra memory", memory, "MB", 100)
        times = []
        for megabytes in (2, 20):
            write_log(path, "hellaswag", "ctx", megabytes)
            times.append(seconds(read, 15))
        report("A log of ten times the usual size takes", times[1] / times[0], "times as long", 12)
    command = [sys.executable, "-m", "leaderboard", "score", str(LOGS)]
    report("`score` on six tasks, as a whole process", seconds(partial(subprocess.check_output, command), 7), "s", 1)


if __name__ == "__main__":
    main()
