"""The Score tab's first lines, with the command that makes the logs of the suite in view."""

import shlex

from estimator import Suite
from estimator.benchmarks import builtin_suites
from leaderboard.ui.context import Context
from leaderboard.ui.render import render
from leaderboard.ui.widgets import Query


def _suite_names(suite: Suite) -> list[str]:
    """Return the values for --suite: built-in suites and benchmarks by name, and the host's own by their files."""
    whole = [builtin for builtin in builtin_suites() if all(suite.holds(b.key, b.digest) for b in builtin)]
    names = [builtin.key for builtin in whole]
    for benchmark in suite:
        holders = [builtin for builtin in builtin_suites() if builtin.holds(benchmark.key, benchmark.digest)]
        if not any(builtin in whole for builtin in holders):
            names.append(benchmark.key if holders else f"{benchmark.key}.json")
    return names


def score_intro(context: Context, query: Query) -> str:
    suite = next((suite for suite in context.suites if suite.key == query.get("suite")), context.suites[0])
    names = _suite_names(suite)
    others = [(other, context.link_to(other, "score", how="open")) for other in context.suites if other is not suite]
    return render(
        "score_intro",
        suite=suite,
        names=shlex.join(names),
        files=[name for name in names if name.endswith(".json")],
        for_servers=all(benchmark.chat is not False for benchmark in suite),
        others=others,
        is_open="how" in query,
    )
