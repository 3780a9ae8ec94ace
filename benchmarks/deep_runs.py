"""A whole run of all six benchmarks: reading its logs, and a board of such rows against one of tiny rows."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import estimator
from benchmarks.board import VIEWS, Visitor
from benchmarks.measuring import LOGS, command, report, seconds
from estimator.resources import write_atomically
from leaderboard.records import Submission, encode
from tests.support.deeper import drawn_scores, write_deeper_log
from tests.support.logs import log_path, rows_of
from tests.support.processes import App

ROWS = 1_000


def filled_in(key: str, real_rows: Iterator[dict[str, Any]], row: dict[str, Any]) -> dict[str, Any]:
    """Give a row the prompts and log-likelihoods of the next real one, or in GSM8K its own solution as the reply."""
    # No reply states this target, so that a row which is scored as wrong does not look like a missed answer.
    solution = {"resps": [[row["doc"]["answer"]]], "target": "#### -1"} if key == "gsm8k" else {}
    return next(real_rows) | solution | row


def write_whole_logs(folder: Path) -> None:
    for key in estimator.BENCHMARKS:
        edit = partial(filled_in, key, cycle(rows_of(log_path(LOGS, key))))
        write_deeper_log(LOGS.parents[1], folder, key, drawn_scores(key), edit=edit)


def board(folder: Path, run: estimator.Run, name: str) -> None:
    app = App(folder)
    records = [encode(Submission.of(run, f"lab/model-{at}")) for at in range(ROWS)]
    write_atomically(app.home / "board" / "submissions" / "packs" / "rows.jsonl", b"".join(records))
    report(f"A record of {name}", len(records[0]) / 1000, "kB")
    report(f"  first start with {ROWS:,} of them", seconds(app.__enter__), "s")
    visitor = Visitor(app.url, 0)
    visitor.call("follow", event={"query": ""})
    waits = [seconds(partial(visitor.call, "follow", event={"query": view.query()})) for view in VIEWS]
    report("  a new filter, sort or page, with its plots: median", 1000 * float(np.median(waits)), "ms")
    app.__exit__()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        logs = Path(name, "logs")
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
            pool.submit(write_whole_logs, logs).result()
        report("Logs of all 28,659 items", sum(path.stat().st_size for path in logs.iterdir()) / 1e6, "MB")
        time, memory = command("score", logs)
        report("  `score`, as a whole process", time, "s")
        report("  its peak memory", memory, "MB", 300)
        (whole,) = estimator.read(logs)
        assert all(deep.exact for deep in estimator.Scorecard(whole).deep.values())
        assert not estimator.Scorecard(whole).broken
        tiny = whole.with_answers(
            *(
                replace(answers, columns={"scores": answers.scores}, full=None, full_source=None)
                for answers in whole.benchmarks.values()
            )
        )
        for kind, run in (("tiny", tiny), ("whole", whole)):
            Path(name, kind).mkdir()
            board(Path(name, kind), run, f"a {kind} run")


if __name__ == "__main__":
    main()
