"""The command that scores runs one by one: score."""

from argparse import Namespace

from estimator import AnyCalibration, Estimate, Notice, Run, Scorecard
from estimator.messages import worded
from estimator.runs.report import calibration_of, score_report
from estimator.scoring.joint import ASSUMPTION
from leaderboard.cli.inputs import calibration_in, runs_in, with_labels
from leaderboard.cli.terminal import say, table, write_json
from leaderboard.common.display import IN_TERMINAL, SUBTASK, bounds, interval_text, percent, rests_on, titles_by_warning


def warning_line(warning: Notice, titles: str = "") -> str:
    return f"[{warning.code}] {f'{titles}: ' if titles else ''}{worded(warning.message, IN_TERMINAL)}"


def warning_lines(run: Run, estimates: dict[str, Estimate]) -> list[str]:
    lines = [warning_line(warning, titles) for warning, titles in titles_by_warning(estimates).items()]
    return lines + [warning_line(warning) for warning in run.warnings]


def _optional(score: float | None) -> str:
    return "" if score is None else percent(score)


def _figures(result: Estimate, has_deeper: bool) -> list[str]:
    """Return a row's cells from the score to gp-IRT. A task without tiny items has no tiny figures."""
    tiny = f"{percent(result.tiny.value)} ({bounds(result.tiny)})" if result.deep and result.tiny else ""
    others = map(_optional, (result.raw if result.tiny else None, result.gpirt))
    return [percent(result.value), interval_text(result), rests_on(result) if has_deeper else "", tiny, *others]


def score_table(run: Run, calibration: AnyCalibration | None = None) -> str:
    card = Scorecard(run, calibration)
    heading = ["Benchmark", "Estimate", "95% interval", "Items", "From the tiny items", "Plain mean", "gp-IRT"]
    rows = [[*heading, "Harness", "Full", "Joint", "its interval"]]
    for key, score in card.scores.items():
        if not isinstance(score, Estimate):
            rows += [[card.titles[key], percent(score.value), interval_text(score)]] * (len(card.suite) > 1)
            continue
        known = map(_optional, (score.answers.harness_score, score.answers.true_score))
        rows.append([card.titles[key], *_figures(score, card.has_more_than_tiny), *known])
        rows[-1] += [percent(joint.value), bounds(joint)] if (joint := card.joint.get(key)) else []
        if flexible := card.flexible.get(key):
            rows.append(["  flexible, not ranked", *_figures(flexible, card.has_more_than_tiny)])
        rows += [
            [SUBTASK + part.definition.title, *_figures(part, True)] for part in card.subtasks.get(key, {}).values()
        ]
    return "\n\n".join(
        filter(None, [table(rows), ASSUMPTION if card.joint else "", "\n".join(warning_lines(run, card.estimates))])
    )


def print_scores(runs: list[Run], calibration: AnyCalibration | None) -> None:
    for run in runs:
        say(f"{run.title}\n\n{score_table(run, calibration)}\n")
    say(f"Scores in percent. Calibration: {calibration_of([Scorecard(run, calibration) for run in runs])}")


def score(arguments: Namespace) -> None:
    calibration, runs = calibration_in(arguments), with_labels(runs_in(arguments), arguments.label)
    if arguments.json:
        write_json(score_report(runs, calibration, IN_TERMINAL))
    else:
        print_scores(runs, calibration)
