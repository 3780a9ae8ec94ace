"""The board at 10,000 submissions: its views, one more row, and 50 visitors at once."""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import numpy as np

from benchmarks.measuring import report, seconds
from leaderboard.board.live import LiveBoard
from leaderboard.board.view import View
from leaderboard.stores import LocalStore
from leaderboard.ui.tabs.board import board_table
from tests.support.processes import App
from tests.support.runs import as_lists, make_run, make_submission

VISITORS = 50
VIEWS = [
    View(),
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
    assert "lab/model-" in visitor.call("arrive", None)
    assert f"model-{number}<" in visitor.call(
        "follow", None, event={"query": f"search=model-{number}&sort=model&order=asc"}
    )
    receipt = visitor.call("submit", as_lists(make_run(number)), f"visitor/{number}", None)
    key = json.loads(receipt.removeprefix("data: "))["output"]["data"][0]["id"]
    assert f"visitor/{number}<" in visitor.call("follow", None, event={"query": f"model={key}"})
    return visitor.waits


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = App(Path(folder))
        store, live = LocalStore(app.home / "board"), LiveBoard()
        abilities = np.random.default_rng(0).normal(size=10_000)
        store.add([make_submission(seed, ability=a, parameters=10**7 * (seed + 1)) for seed, a in enumerate(abilities)])
        live.of(store.refresh())
        time.sleep(3)

        def show(view: View) -> str:
            return board_table(live.of(store.current()), view)

        report("Slowest view, the first time", 1000 * max(seconds(partial(show, view)) for view in VIEWS), "ms", 200)
        report("Slowest view, again", 1000 * max(seconds(partial(show, view), 9) for view in VIEWS), "ms", 200)
        report("Largest table sent to the page", max(len(show(view)) for view in VIEWS) / 1000, "kB")
        report(
            "One more submission, stored and shown",
            1000 * seconds(lambda: (store.add([make_submission(10_001)]), show(View()))),
            "ms",
        )

        with app, ThreadPoolExecutor(VISITORS) as pool:
            visits = [pool.submit(visit, app.url, number) for number in range(VISITORS)]
            failures = [error for done in visits if (error := done.exception())]
        report(f"{VISITORS} visitors who load, search, submit and open a model: errors", len(failures), "", 0)
        waits = [wait for done in visits if not done.exception() for wait in done.result()]
        report("  median wait, with all arriving in the same instant", float(np.median(waits)), "s")


if __name__ == "__main__":
    main()
