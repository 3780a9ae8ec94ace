"""A task's board of 10,000 rows of 1,000 items, among 500 other tasks: its views, and theirs beside it."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.board import PACK, Visitor
from benchmarks.measuring import memory, report, seconds
from estimator import Details
from estimator.resources import write_atomically
from leaderboard.board.view import View
from leaderboard.records import Submission, encode
from leaderboard.records.public import encode_run
from tests.support.processes import App
from tests.support.runs import own_run

ROWS, ITEMS, TASKS = 10_000, 1_000, 500
VIEWS = [
    View(page_no=2),
    View(search="model-12 lab"),
    View(sort="model", order="asc"),
    View(sort="created", page_no=300),
    View(size="4-10b", evidence="logs", sort="parameters"),
]


def row(number: int, task: str) -> bytes:
    scores = np.random.default_rng(number).random(ITEMS) < 0.3 + 0.6 * (number % 97) / 97
    run = own_run("", scores, task, details=Details(parameters=10**7 * (number % 9000 + 1)))
    return encode(Submission.of(run, f"lab/model-{number}"))


def store(app: App, name: str, rows: list[bytes]) -> None:
    for start in range(0, len(rows), PACK):
        write_atomically(
            app.home / "board/submissions/packs" / f"{name}{start}.jsonl", b"".join(rows[start : start + PACK])
        )


def look(visitor: Visitor, query: str) -> bool:
    return "lab/model-" in visitor.call("follow", event={"query": query})


def report_waits(what: str, waits: list[float]) -> None:
    report(f"{what}: median", 1000 * float(np.median(waits)), "ms", 200)
    report("  slowest", 1000 * max(waits), "ms")


def small_boards(visitor: Visitor, first: int) -> list[float]:
    """Return the time of the first look at each of 20 small boards."""
    assert all(look(visitor, f"suite=task_{at}") for at in range(first, first + 20))
    return visitor.waits[-20:]


def main() -> None:
    large = [row(number, "large") for number in range(ROWS)]
    with tempfile.TemporaryDirectory() as folder:
        app = App(Path(folder))
        store(app, "small", [row(number, f"task_{number % TASKS}") for number in range(3 * TASKS)])
        with app:
            visitor = Visitor(app.url, 0)
            report_waits("A small board, without the large one", small_boards(visitor, 0))
        store(app, "large", large)
        for start in ("A first start", "A restart"):
            began = time.perf_counter()
            with app:
                visitor = Visitor(app.url, 0)
                report(f"{start}: until the small boards are there", time.perf_counter() - began, "s")
                report_waits("  A small board at once", small_boards(visitor, 20))
                while not look(visitor, "suite=large"):
                    time.sleep(0.25)
                report("  until the large one is", time.perf_counter() - began, "s")
                report("  memory", memory(app.pid), "MB")
        with app:
            visitor = Visitor(app.url, 0)
            app.get("/download/board.csv?suite=large&search=~")
            queries = ["suite=large", *(f"suite=large&{view.query()}" for view in VIEWS)]
            report_waits("A new view of the large board", [seconds(partial(look, visitor, each)) for each in queries])
            report_waits("A small board, beside the large one", small_boards(visitor, 40))
            for task in ("large", "task_0"):
                visitor.call("submit", encode_run(own_run("one/more", [1, 0] * (ITEMS // 2), task)))
                report(f"One more row on {task}: stored", 1000 * visitor.waits[-1], "ms")
                for shown in ("large", "task_0"):
                    report(f"  then {shown}", 1000 * seconds(partial(look, visitor, f"suite={shown}")), "ms", 200)


if __name__ == "__main__":
    main()
