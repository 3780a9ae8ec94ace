"""False alarms of the checks of replies: `python -m benchmarks.replies [FOLDER…]`, on healthy runs' logs.

For each log, it prints how many replies each check suspects, with a star where that raises the warning.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.measuring import LOGS
from estimator.benchmarks import builtin_suites
from estimator.benchmarks.finder import finder_of
from estimator.fitting.shrinking.logs import rows_in
from estimator.readers.assembly import ordering
from estimator.readers.assembly.log import Log
from estimator.readers.files import filenames
from estimator.runs import reply_checks
from estimator.runs.diagnosis import REPLY_CHECKS

HEALTHY = (LOGS.parent / "gpt2", LOGS, LOGS.parents[1] / "faults" / "chat" / "healthy_chat.tar.gz")


class WithoutThresholds(reply_checks.Graded):
    def if_enough(self, positions: Iterable[int], share: float) -> list[int]:
        return sorted(positions)


def graded_replies(path: Path) -> dict[str, reply_checks.Graded]:
    """Return each generated benchmark's replies, under the filter that ranks its task."""
    benchmarks = {benchmark.task: benchmark for suite in builtin_suites() for benchmark in suite}
    rows_by_task: dict[str, list] = {}
    for origin, rows in rows_in(path):
        task = filenames.task_of(origin.path) or ""
        for benchmark in benchmarks.values():
            if task.startswith(benchmark.task) and benchmark.full_task_of(task):
                log = Log(origin, task, finder_of(benchmark))
                log.read(rows)
                ranked = ordering.under_filter(log.items.get(benchmark, {}), benchmark.filters)
                rows_by_task.setdefault(benchmark.task, []).extend(row for row, *_ in ranked.values() if row.seen.reply)
    return {
        benchmarks[task].title: reply_checks.Graded(
            {at: row.seen.reply for at, row in enumerate(rows)},
            np.array([ordering.logged_score(row, benchmarks[task].metric) for row in rows]),
        )
        for task, rows in rows_by_task.items()
        if rows
    }


def main() -> None:
    print(f"{'':40}{'replies':>8}", *(f"{code:>9.9}" for code in ("failed", *REPLY_CHECKS)))
    for path in (*HEALTHY, *map(Path, sys.argv[1:])):
        for title, run in graded_replies(path).items():
            failed, unlimited = reply_checks.failed(run.replies), WithoutThresholds(run.replies, run.scores)
            cells = [f"{len(failed)}{'*' * bool(failed)}"]
            cells += [f"{len(check(unlimited))}{'*' * bool(check(run))}" for check in REPLY_CHECKS.values()]
            print(f"{path.name + ', ' + title:40}{len(run.replies):>8}", *(f"{cell:>9}" for cell in cells))


if __name__ == "__main__":
    main()
