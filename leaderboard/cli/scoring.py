"""The commands that need no store: score, compare and tasks."""

import sys
from argparse import Namespace

import estimator
from estimator import BENCHMARKS, AnyCalibration, Estimate, InputError, Run
from estimator.benchmarks import get_benchmark
from estimator.harness import TASKS
from leaderboard.cli.terminal import complain, reading_progress, say, table, write_json
from leaderboard.display import AVERAGE, COLUMNS, UNNAMED, VERDICTS, bounds, percent, signed, titles_by_warning
from leaderboard.reports import flexible_estimate, score_report, with_average

REGRESSION = 1


def read_runs(paths: list[str], benchmark: str | None, processes: int | None = None) -> list[Run]:
    if paths == ["-"]:
        runs = estimator.read_text(sys.stdin.buffer.read().decode("utf-8", "replace"), benchmark, name="Standard input")
    else:
        with reading_progress() as progress:
            runs = estimator.read(paths, benchmark, progress=progress)
    chosen = [get_benchmark(benchmark).key] if benchmark else None
    return [run.undo_interleave(processes, chosen) for run in runs] if processes else runs


def only_run(runs: list[Run], where: str, advice: str) -> Run:
    if len(runs) > 1:
        names = ", ".join(run.model or "one without a name" for run in runs[:10])
        raise InputError(f"{where}: holds {len(runs)} runs ({names}). {advice}")
    return runs[0]


def warning_lines(run: Run, estimates: dict[str, Estimate]) -> list[str]:
    titles = titles_by_warning(estimates)
    lines = [f"[{warning.code}] {where}: {warning.message}" for warning, where in titles.items()]
    return lines + [f"[{warning.code}] {warning.message}" for warning in run.warnings]


def _optional(score: float | None) -> str:
    return "" if score is None else percent(score)


def score_table(run: Run, calibration: AnyCalibration | None = None) -> str:
    estimates = run.estimates(calibration)
    rows = [["Benchmark", "Estimate", "95% interval", "Plain mean", "gp-IRT", "Harness", "Full"]]
    for key, estimate in estimates.items():
        answers = run.benchmarks[key]
        others = map(_optional, (estimate.raw, estimate.gpirt, answers.harness_score, answers.full))
        rows.append([COLUMNS[key], percent(estimate.value), bounds(estimate), *others])
        if flexible := flexible_estimate(answers, calibration):
            others = map(_optional, (flexible.raw, flexible.gpirt, None, None))
            rows.append(["  flexible, not ranked", percent(flexible.value), bounds(flexible), *others])
    if average := with_average(estimates, calibration).get(AVERAGE):
        rows.append([COLUMNS[AVERAGE], percent(average.value), bounds(average), "", "", "", ""])
    return "\n\n".join(filter(None, [table(rows), "\n".join(warning_lines(run, estimates))]))


def score(arguments: Namespace) -> None:
    calibration = estimator.open_calibration(arguments.calibration)
    runs = read_runs(arguments.paths, arguments.benchmark, arguments.undo_interleave)
    if arguments.json:
        write_json(score_report(runs, calibration))
        return
    for run in runs:
        say(f"{run.model or UNNAMED}\n\n{score_table(run, calibration)}\n")
    say(f"Scores in percent. Calibration: {calibration.name}")


def compare(arguments: Namespace) -> int:
    calibration = estimator.open_calibration(arguments.calibration)
    paths = {"A": arguments.first, "B": arguments.second}
    runs = {
        side: only_run(read_runs([path], arguments.benchmark), path, "Give the files of one.")
        for side, path in paths.items()
    }
    estimates = {side: run.estimates(calibration) for side, run in runs.items()}
    first, second = estimates.values()
    differences = estimator.compare(first, second, calibration)
    if not differences:
        raise InputError(f"{arguments.first} and {arguments.second} have no benchmark in common. Run the same tasks.")
    for side, run in runs.items():
        for line in warning_lines(run, estimates[side]):
            complain(f"{side}: {line}")
    if lone := [COLUMNS[key] for key in BENCHMARKS if (key in first) != (key in second)]:
        complain(f"Not compared, since only one run has them: {', '.join(lone)}.")

    if arguments.json:
        plain = {key: difference.to_dict() for key, difference in differences.items()}
        write_json({"calibration": calibration.name, "a": runs["A"].model, "b": runs["B"].model, "differences": plain})
    else:
        rows = [["Benchmark", "A", "B", "B - A", "95% interval", "Gained", "Lost", "Verdict on B"]]
        sides = with_average(first, calibration), with_average(second, calibration)
        for key, difference in differences.items():
            flips = ["", ""] if key == AVERAGE else [str(len(difference.gained)), str(len(difference.lost))]
            figures = [*(percent(side[key].value) for side in sides), signed(difference.value), bounds(difference)]
            rows.append([COLUMNS[key], *figures, *flips, VERDICTS[difference.verdict]])
        names = "\n".join(f"{side}: {run.model or paths[side]}" for side, run in runs.items())
        say(f"{names}\n\n{table(rows)}\n\nScores in percent. Calibration: {calibration.name}")
    regressed = any(difference.verdict == "worse" for difference in differences.values())
    return REGRESSION if regressed and arguments.fail_on_regression else 0


def tasks(arguments: Namespace) -> None:
    print(TASKS)
