"""Carry out a request, from its checks to its last look. The command and `run_model` both come here."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from estimator.decisions.decision import Decision
from estimator.rounds.baseline import Extension
from estimator.rounds.contention import slow_each_other
from estimator.rounds.loop import Ending, Rounds
from estimator.rounds.model import Say
from estimator.rounds.progress import Progress
from estimator.rounds.request import Request
from estimator.rounds.start import PreparedRun, prepared
from estimator.runs.report import write_score_report


@dataclass(frozen=True)
class Outcome:
    prepared: PreparedRun
    ending: Ending
    asking_seconds: float
    look_seconds: float
    """The part of that time that went into the statistics."""
    extended_baseline: Path | None
    """The file that holds a stored baseline together with its later items."""

    @property
    def breakage(self) -> str:
        """Say why a broken run stopped."""
        titles = {task.key: task.title for task in self.prepared.model_runs[-1].questions.benchmarks}
        causes = [f"{titles[key]}: {', '.join(codes)}" for key, codes in self.ending.status.broken.items()]
        causes += [notice.code for _, notice in self.ending.faults]
        return f"Stopped, since the run is broken ({'; '.join(causes)}). Mend that, and use a new folder."

    def decision(self) -> Decision | None:
        """Return the last look's decision with the runs' replies, which a look does not read."""
        if not (decision := self.ending.status.decision) or self.ending.reason == "broken":
            return decision
        runs = self.prepared.model_runs[-1].run(keep_replies=True), self.prepared.baseline(keep_replies=True)
        return self.prepared.request.goal.look(*runs, decision.candidates[0][0].wanted).decision


def carry_out(given: Request, say: Say, show: Callable[[Progress], object]) -> Outcome:
    with prepared(given, say) as ready:
        request, first, extended = ready.request, ready.model_runs[0], None
        if own := ready.model_runs[-1].questions.own:
            say(own.introduction)
        for model_run in ready.model_runs:
            say(model_run.introduction)
        if take_turns := slow_each_other([model_run.model for model_run in ready.model_runs]):
            say("The two models slow each other down, so they take turns.")
        start, baseline = time.monotonic(), ready.baseline if request.baseline else None
        rounds = Rounds(
            ready.model_runs,
            baseline,
            request.goal,
            ready.limits,
            say,
            show,
            not request.keeps_going,
            request.max_ahead,
            take_turns,
        )
        ending = rounds.run()
        if isinstance(first, Extension) and first.cost().answers:
            extended = first.folder.path.with_name(f"{first.folder.path.name}.json")
            write_score_report(extended, [first.run()])
        return Outcome(ready, ending, time.monotonic() - start, rounds.look_seconds, extended)
