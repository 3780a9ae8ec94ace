"""A cold start from a dataset of 10,000 submissions, on the stand-in Hub."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.measuring import report, seconds
from estimator.benchmarks import DEFAULT_SUITE
from tests.support.standin_hub import OWNER_TOKEN, StandInHub

LATENCY = 0.05


def main() -> None:
    hub = StandInHub()
    os.environ["HF_ENDPOINT"] = hub.url  # the client reads it when it is imported
    from leaderboard.board.live import LiveBoard
    from leaderboard.common.errors import StoreError
    from leaderboard.stores.commits import CommitBudget
    from leaderboard.stores.hub import HubStore
    from tests.support.runs import make_submission

    with tempfile.TemporaryDirectory() as folder:
        writer = HubStore("owner/board", OWNER_TOKEN, Path(folder, "writer"), budget=CommitBudget(10**6))
        # Grown as a board grows, so that the files are those that merging leaves.
        for first, end in [(n, n + 49) for n in range(0, 9800, 49)] + [(n, n + 1) for n in range(9800, 9999)]:
            writer.add([make_submission(seed, account="alice") for seed in range(first, end)])
        report("One more submission, until it is confirmed", seconds(lambda: writer.add([make_submission(9999)])), "s")
        writer.close()

        hub.requests.clear()
        hub.fault = lambda route: time.sleep(LATENCY)
        reader = HubStore("owner/board", OWNER_TOKEN, Path(folder, "reader"))
        taken = seconds(lambda: LiveBoard(DEFAULT_SUITE).of(reader.refresh()))
        assert len(reader.current().rows) == 10_000
        report(f"Cold start and scoring of 10,000, at {1000 * LATENCY:.0f} ms a request", taken, "s", 10)
        report("  requests, with the redirect of each download", len(hub.requests), "", 50)

        hub.fault = lambda route: time.sleep(20)
        start = time.perf_counter()
        with suppress(StoreError):
            reader.add([make_submission(10_000)])
        report("A submission to a Hub that has gone silent is answered in", time.perf_counter() - start, "s", 45.5)


if __name__ == "__main__":
    main()
