"""From an address to a decision. The Compare tab and its report links both come here, so they cannot disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from estimator import Decision, Run, judge
from estimator.benchmarks.task import task_key
from estimator.decisions.baseline import likely_baseline
from leaderboard.board.entry import Entry
from leaderboard.records.drafts import tolerance_in
from leaderboard.ui.visits import Visit

# The parts of an address that bear on the decision.
DECISION_PARAMETERS = ("tolerance", "only", "flexible", "on")


def only_in(query: Mapping[str, str], baseline: Run) -> list[str]:
    """Return the ticked benchmarks. Ticks that are left over from runs of another suite do not count."""
    subtasks = {task_key(name) for task in baseline.tasks.values() if not task.count for name in task.parts}
    return [key for key in query.get("only", "").split(",") if key in baseline.tasks or key in subtasks]


def on_in(query: Mapping[str, str]) -> Literal["each", "average"]:
    return "average" if query.get("on") == "average" else "each"


def baseline_among(entries: Mapping[str, Entry], visit: Visit) -> str:
    """Return the key of the likely baseline. A row's date is its submission's, and a tie goes to the earlier upload."""
    keys = [*(key for key in entries if key not in visit.runs), *(key for key in visit.runs if key in entries)]
    dated = (
        replace(each.run, date=each.submission.created.timestamp()) if each.submission else each.run
        for each in map(entries.__getitem__, keys)
    )
    return keys[likely_baseline(list(dated))]


def decision_on(runs: Sequence[Run], query: Mapping[str, str]) -> Decision:
    """Judge the runs against the first, as the address says."""
    baseline, *candidates = runs
    tolerance, flexible = tolerance_in(query.get("tolerance", "")), query.get("flexible") == "true"
    return judge(baseline, candidates, tolerance, only=only_in(query, baseline), flexible=flexible, on=on_in(query))
