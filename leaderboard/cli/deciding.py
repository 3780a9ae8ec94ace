"""The commands that set runs against each other: compare, table and report."""

from argparse import Namespace

import estimator
from estimator import InputError, Scorecard
from leaderboard.cli.inputs import calibration_in, only_run, read_runs, suite_in
from leaderboard.cli.scoring import warning_lines
from leaderboard.cli.terminal import complain, say, table, write_json
from leaderboard.common.display import AVERAGE, VERDICTS, bounds, percent, signed

REGRESSION = 1


def compare(arguments: Namespace) -> int:
    calibration, paths = calibration_in(arguments), [arguments.first, arguments.second]
    read = (read_runs([path], arguments.benchmark, suite=suite_in(arguments)) for path in paths)
    runs = estimator.seen_together([only_run(own, path, "Give the files of one.") for own, path in zip(read, paths, strict=True)])
    first, second = (Scorecard(run, calibration) for run in runs)
    differences = estimator.compare(first.estimates, second.estimates, suite=first.suite)
    if not differences:
        raise InputError(f"{arguments.first} and {arguments.second} have no benchmark in common. Run the same tasks.")
    for side, card in zip("AB", (first, second), strict=True):
        for line in warning_lines(card.run, card.estimates):
            complain(f"{side}: {line}")
    name = first.suite.calibration_name
    if arguments.json:
        plain = {key: difference.to_dict() for key, difference in differences.items()}
        write_json({"calibration": name, "a": first.run.model, "b": second.run.model, "differences": plain})
    else:
        rows = [["Benchmark", "A", "B", "B - A", "95% interval", "Gained", "Lost", "Verdict on B"]]
        for key, difference in differences.items():
            flips = ["", ""] if key == AVERAGE else [str(len(difference.gained)), str(len(difference.lost))]
            figures = [*(percent(c.intervals[key].value) for c in (first, second)), signed(difference.value), bounds(difference)]
            rows.append([first.titles[key], *figures, *flips, VERDICTS[difference.verdict]])
        say(f"A: {first.run.title}\nB: {second.run.title}\n\n{table(rows)}\n\nScores in percent. Calibration: {name}")
    regressed = any(difference.verdict == "worse" for difference in differences.values())
    return REGRESSION if regressed and arguments.fail_on_regression else 0
