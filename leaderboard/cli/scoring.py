"""The command that scores runs one by one: score."""

from argparse import Namespace
from collections.abc import Mapping

from estimator import AnyCalibration, Notice, Run, Scorecard
from estimator.messages import worded
from estimator.runs.report import calibration_of, score_report
from estimator.scoring.joint import ASSUMPTION
from leaderboard.cli.inputs import calibration_in, runs_in, with_labels
from leaderboard.cli.terminal import paragraph, show, table, write_json
from leaderboard.common.display import IN_TERMINAL
from leaderboard.reports.blocks import Block
from leaderboard.reports.scores import score_rows, warnings_of


def warning_line(warning: Notice, concerned: str = "") -> str:
    return f"[{warning.code}] {f'{concerned}: ' if concerned else ''}{worded(warning.message, IN_TERMINAL)}"


def warning_lines(warnings: Mapping[Notice, str]) -> list[str]:
    return [warning_line(warning, concerned) for warning, concerned in warnings.items()]


def score_table(run: Run) -> str:
    card = Scorecard(run)
    return "\n\n".join([table(score_rows(card)), *(paragraph(x, "  ") for x in warning_lines(warnings_of([card])))])


def print_scores(runs: list[Run], calibration: AnyCalibration | None, details: bool) -> None:
    cards = [Scorecard(run, calibration) for run in runs]
    blocks = [
        block
        for card in cards
        for block in (Block("heading", card.run.title), Block("table", score_rows(card, details)))
    ]
    notes = ["Scores are in percent."]
    if any(not each.deep for card in cards for each in card.estimates.values()):
        notes.append("Each is an estimate of the score on all of a task's questions.")
    if details and any(card.suite.benchmarks for card in cards):
        notes += [ASSUMPTION] * any(card.joint for card in cards) + [f"Calibration: {calibration_of(cards)}."]
    warnings = (Block("warning", line) for line in warning_lines(warnings_of(cards)))
    show([*blocks, Block("text", " ".join(notes)), *warnings])


def score(arguments: Namespace) -> None:
    calibration, runs = calibration_in(arguments), with_labels(runs_in(arguments), arguments.label)
    if arguments.json:
        write_json(score_report(runs, calibration, IN_TERMINAL))
    else:
        print_scores(runs, calibration, arguments.details)
