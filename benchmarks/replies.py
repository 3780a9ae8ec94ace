"""False alarms of the checks of replies: `python -m benchmarks.replies [FOLDER…]`, on healthy runs' logs.

For each log, it prints how many replies each check suspects, with a star where that raises the warning.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measuring import LOGS
from estimator.answers import checks
from estimator.answers.diagnosis import REPLY_CHECKS
from estimator.benchmarks import builtin_suites
from estimator.benchmarks.finder import finder_of
from estimator.fitting.shrinking.logs import rows_in
from estimator.readers.assembly.log import Log
from estimator.readers.files import filenames

HEALTHY = (LOGS.parent / "gpt2", LOGS, LOGS.parents[1] / "faults" / "chat" / "healthy_chat.tar.gz")


class WithoutThresholds(checks.Graded):
    def if_enough(self, flags, share, least=2):
        return flags


def graded_replies(path: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each task's title, with the facts and scores of its replies under the filter that ranks it."""
    logs: dict[tuple, list[Log]] = {}
    for origin, rows in rows_in(path):
        if task := filenames.task_of(origin.path):
            benchmark = next(
                (b for suite in builtin_suites() for b in suite if task.startswith(b.task) and b.full_task_of(task)),
                None,
            )
            log = Log(origin, task, finder_of())
            log.read(rows)
            key = (
                (benchmark.title, benchmark.metric, benchmark.filters)
                if benchmark
                else ("other", next(iter(log.scores)), ())
            )
            logs.setdefault(key, []).append(log)
    for (title, metric, filters), parts in logs.items():
        log = Log.joined(parts)
        if (rows := log.under_filter(filters or [log.rows["filter"][0]]) & log.observer.facts()["has_reply"]).any():
            yield title, log.observer.facts()[rows], log.scores[metric][rows]


def main() -> None:
    every = {"failed": checks.failed, **REPLY_CHECKS, "format": checks.missed_by_filter}
    print(f"{'':40}{'replies':>8}", *(f"{code:>9.9}" for code in every))
    for path in (*HEALTHY, *map(Path, sys.argv[1:])):
        for title, facts, scores in graded_replies(path):
            run, unlimited = checks.Graded(facts, scores), WithoutThresholds(facts, scores)
            cells = [
                f"{check(run if check is checks.failed else unlimited).sum()}{'*' * bool(check(run).any())}"
                for check in every.values()
            ]
            print(f"{path.name + ', ' + title:40}{len(scores):>8}", *(f"{cell:>9}" for cell in cells))


if __name__ == "__main__":
    main()
