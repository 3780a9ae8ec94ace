"""A board of 100,000 submissions: a start, its views, downloads and one more row. And 50 visitors at once."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import numpy as np

from benchmarks.measuring import memory, report, seconds
from estimator import Details
from estimator.resources import write_atomically
from leaderboard.board.view import View
from leaderboard.records import Submission, encode
from tests.support.processes import App
from tests.support.runs import as_lists, make_run

VISITORS, PACK = 50, 2_000
# The cache is written after the rows are shown.
SETTLING_SECONDS = 5
VIEWS = [
    View(page_no=2),
    View(sort="arc"),
    View(search="model-12 lab"),
    View(source="all", sort="model", order="asc"),
    View(source="all", estimator="gpirt", sort="created", page_no=300),
    View(source="submitted", size="4-10b", evidence="vector", protocol="unknown", sort="mmlu"),
]


class Visitor:
    """Calls the page's own callbacks, as its script does."""

    def __init__(self, url: str, number: int) -> None:
        self._http, self._session = httpx2.Client(base_url=url, timeout=120), f"visitor{number}"
        self._callbacks = {entry["api_name"]: entry["id"] for entry in self._http.get("/config").json()["dependencies"]}
        self.waits: list[float] = []

    def call(self, name: str, *data: Any, event: Any = None) -> str:
        start = time.perf_counter()
        call = {"fn_index": self._callbacks[name], "data": data, "event_data": event, "session_hash": self._session}
        self._http.post("/gradio_api/queue/join", json=call).raise_for_status()
        with self._http.stream("GET", "/gradio_api/queue/data", params={"session_hash": self._session}) as stream:
            answer = next(line for line in stream.iter_lines() if '"process_completed"' in line)
        assert json.loads(answer.removeprefix("data: "))["success"], answer
        self.waits.append(time.perf_counter() - start)
        return answer


def visit(url: str, number: int) -> list[float]:
    visitor = Visitor(url, number)
    assert "lab/model-" in visitor.call("follow", event={"query": ""})
    assert f"model-{number}<" in visitor.call("follow", event={"query": f"search=model-{number}&sort=model&order=asc"})
    receipt = visitor.call("submit", as_lists(make_run(number)), f"visitor/{number}", *[None] * 4)
    key = json.loads(receipt.removeprefix("data: "))["output"]["data"][0]["id"]
    assert f"visitor/{number}<" in visitor.call("follow", event={"query": f"model={key}"})
    return visitor.waits


def fill(app: App, first: int, end: int) -> None:
    """In packs, as a board on the Hub has them."""
    runs = [make_run(seed, ability) for seed, ability in enumerate(np.linspace(-3, 3, 997))]
    for start in range(first, end, PACK):
        sized = (
            replace(runs[at % 997], details=Details(parameters=10**7 * (at % 9000 + 1)))
            for at in range(start, start + PACK)
        )
        rows = (encode(Submission.of(run, f"lab/model-{at}")) for at, run in enumerate(sized, start))
        write_atomically(app.home / "board" / "submissions" / "packs" / f"{start}.jsonl", b"".join(rows))


def crowd(app: App, rows: str) -> None:
    with ThreadPoolExecutor(VISITORS) as pool:
        visits = [pool.submit(visit, app.url, number) for number in range(VISITORS)]
        waits = [wait for done in visits for wait in done.result()]
    report(f"{VISITORS} visitors at once, {rows} rows: median wait", float(np.median(waits)), "s", 1.5)


@contextmanager
def started(app: App, what: str, target: float | None = None) -> Iterator[None]:
    """Start the app, and report when it first answers and when it first shows rows."""
    with ExitStack() as running:
        running.push(app)
        start = time.perf_counter()
        app.start()
        listening, visitor = time.perf_counter(), Visitor(app.url, 0)
        page = visitor.call("follow", event={"query": ""})
        answered = time.perf_counter()
        while "lab/model-" not in page:
            assert "rows are loading" in page
            app.wait_for_rows()
            page = visitor.call("follow", event={"query": ""})
        report(f"{what}: until the rows are shown", time.perf_counter() - start, "s", target)
        report("  until it listens, which is mostly imports", listening - start, "s")
        report("  until the page answers", answered - start, "s", 10)
        time.sleep(SETTLING_SECONDS)
        report("  memory", memory(app.pid), "MB")
        yield


def download(app: App, name: str) -> None:
    Path(f"/proc/{app.pid}/clear_refs").write_text("5")  # the peak starts again
    before, start = memory(app.pid), time.perf_counter()
    with httpx2.stream("GET", f"{app.url}/download/{name}", timeout=600) as response:
        assert sum(map(len, response.iter_bytes())) > 10**7
    report(f"Download of {name}", time.perf_counter() - start, "s")
    report("  extra memory", memory(app.pid) - before, "MB", 100)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = App(Path(folder))
        fill(app, 0, 10_000)
        with started(app, "10,000 rows, no cache"):
            crowd(app, "10,000")
        fill(app, 10_000, 100_000)
        shutil.rmtree(app.home / "cache")
        with started(app, "100,000 rows, no cache"):
            pass
        with started(app, "100,000 rows, a restart", 15):
            visitor = Visitor(app.url, 0)
            waits = [seconds(partial(visitor.call, "follow", event={"query": view.query()})) for view in VIEWS]
            report("A new filter, sort or page, with its plots: median", 1000 * float(np.median(waits)), "ms", 200)
            report("  slowest", 1000 * max(waits), "ms", 200)
            visitor.call("submit", as_lists(make_run(1)), "one/more", *[None] * 4)
            visitor.call("follow", event={"query": ""})
            report("One more submission, stored and shown", sum(visitor.waits[-2:]), "s")
            for name in ("board.csv", "board.json"):
                download(app, name)


if __name__ == "__main__":
    main()
