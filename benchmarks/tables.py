"""Comparing two large tables in each format, beside pandas reading and joining the same files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import report

ROWS = 500_000
# A child's peak memory counts its parent's too, so the files are written in a process of their own.
WRITER = """
import sys, numpy as np, pandas as pd
path, rows, seed, reply = sys.argv[1], *map(int, sys.argv[2:5])
rng = np.random.default_rng(seed)
correct = (np.random.default_rng(0).random(rows) < 0.7) ^ (rng.random(rows) < 0.03)
table = pd.DataFrame({"id": [f"question-{at}" for at in range(rows)], "correct": correct})
if reply:
    table["reply"] = [f'Step {at}: add them, and say "{at % 97}".\\n'.ljust(reply, "x") for at in range(rows)]
table = table.sample(frac=1 - 0.001 * int(sys.argv[5]) * seed, random_state=seed)
writers = {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}
ending = path.rpartition(".")[2]
writers[ending](path, index=False) if ending in writers else table.to_json(path, orient="records", lines=True)
"""
PEER = """
import sys, pandas as pd
readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
read = readers.get(sys.argv[1].rpartition(".")[2], lambda path: pd.read_json(path, lines=True))
both = read(sys.argv[1]).merge(read(sys.argv[2]), on="id")
print(both.correct_y.mean() - both.correct_x.mean())
"""


def cost(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and the peak memory, in MB, of Python with these arguments."""
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1, 4), arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compared(ending: str, rows: int, reply: int = 0, lacks_ids: bool = False) -> tuple[tuple[float, float], ...]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.{ending}") for name in ("old", "new")]
        for seed, path in enumerate(paths, 1):
            subprocess.run(
                [sys.executable, "-c", WRITER, path, *map(str, (rows, seed, reply, int(lacks_ids)))], check=True
            )
        return cost("-m", "leaderboard", "compare", *paths, "--tolerance", 2), cost("-c", PEER, *paths)


def main() -> None:
    cases = {
        "CSV": ("csv", ROWS),
        "CSV with replies of 500 characters": ("csv", ROWS, 500),
        "CSV whose ids differ a little": ("csv", ROWS, 0, True),
        "JSON Lines with such replies": ("jsonl", ROWS, 500),
        "Parquet with such replies": ("parquet", ROWS, 500),
        "Workbooks": ("xlsx", ROWS),
    }
    for name, case in cases.items():
        if not sys.argv[1:] or case[0] in sys.argv[1:]:
            (seconds, memory), (peer_seconds, peer_memory) = compared(*case)
            report(f"{name}, 2 × {ROWS:,} rows", seconds, "CPU s", 10)
            report("  its memory", memory, "MB", 500)
            report("  pandas, to read and join them", peer_seconds, "CPU s")
            report("  its memory", peer_memory, "MB")
    start, small, large = (compared("csv", rows)[0][0] for rows in (100, ROWS // 10, ROWS))
    report("Ten times the rows, after starting up", (large - start) / (small - start), "times the work", 15)


if __name__ == "__main__":
    main()
