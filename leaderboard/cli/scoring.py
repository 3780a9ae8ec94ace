"""The commands that score runs one by one, or tell the harness what to run: score, tasks and items."""

from argparse import Namespace

from estimator import AnyCalibration, Estimate, Notice, Run, Scorecard
from estimator.benchmarks import DEFAULT_SUITE, load_suite
from estimator.harness.suites import samples_of, tasks_of
from estimator.messages import worded
from estimator.scoring.joint import ASSUMPTION
from leaderboard.cli.inputs import calibration_in, runs_in, suite_in, with_labels
from leaderboard.cli.inputs import only_run as only_run
from leaderboard.cli.inputs import read_runs as read_runs
from leaderboard.cli.terminal import say, table, write_json
from leaderboard.common.display import AVERAGE, IN_TERMINAL, bounds, percent, titles_by_warning
from leaderboard.reports.scores import calibration_of, score_report


def warning_line(warning: Notice, titles: str = "") -> str:
    return f"[{warning.code}] {f'{titles}: ' if titles else ''}{worded(warning.message, IN_TERMINAL)}"


def warning_lines(run: Run, estimates: dict[str, Estimate]) -> list[str]:
    lines = [warning_line(warning, titles) for warning, titles in titles_by_warning(estimates).items()]
    return lines + [warning_line(warning) for warning in run.warnings]


def _optional(score: float | None) -> str:
    return "" if score is None else percent(score)


def score_table(run: Run, calibration: AnyCalibration | None = None) -> str:
    card = Scorecard(run, calibration)
    rows = [
        ["Benchmark", "Estimate", "95% interval", "Plain mean", "gp-IRT", "Harness", "Full", "Joint", "its interval"]
    ]
    for key, estimate in card.estimates.items():
        answers = run.benchmarks[key]
        others = map(_optional, (estimate.raw, estimate.gpirt, answers.harness_score, answers.full))
        rows.append([card.titles[key], percent(estimate.value), bounds(estimate), *others])
        rows[-1] += [percent(joint.value), bounds(joint)] if (joint := card.joint.get(key)) else []
        if flexible := card.flexible.get(key):
            others = map(_optional, (flexible.raw, flexible.gpirt, None, None))
            rows.append(["  flexible, not ranked", percent(flexible.value), bounds(flexible), *others])
    if card.average and len(card.suite) > 1:
        rows.append([card.titles[AVERAGE], percent(card.average.value), bounds(card.average)])
    return "\n\n".join(
        filter(None, [table(rows), ASSUMPTION if card.joint else "", "\n".join(warning_lines(run, card.estimates))])
    )


def score(arguments: Namespace) -> None:
    calibration, runs = calibration_in(arguments), with_labels(runs_in(arguments), arguments.label)
    if arguments.json:
        write_json(score_report(runs, calibration, IN_TERMINAL))
        return
    for run in runs:
        say(f"{run.title}\n\n{score_table(run, calibration)}\n")
    say(f"Scores in percent. Calibration: {calibration_of([Scorecard(run, calibration) for run in runs])}")


def tasks(arguments: Namespace) -> None:
    print(tasks_of(suite_in(arguments) or DEFAULT_SUITE))


def items(arguments: Namespace) -> None:
    write_json(samples_of(load_suite(arguments.names)))
