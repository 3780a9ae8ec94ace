"""From a command's arguments to runs."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

import estimator
from estimator import AnyCalibration, InputError, Run, Suite
from estimator.benchmarks import get_benchmark
from estimator.notices import excerpt, one_line
from estimator.readers import read_stream
from leaderboard.cli.terminal import reading_progress


def suite_in(arguments: Namespace) -> Suite | None:
    return estimator.load_suite(arguments.suite) if arguments.suite else None


def calibration_in(arguments: Namespace) -> AnyCalibration | None:
    return estimator.open_calibration(arguments.calibration) if arguments.calibration else None


def read_runs(
    paths: list[str], benchmark: str | None, processes: int | None = None, suite: Suite | None = None
) -> list[Run]:
    if paths == ["-"]:
        runs = read_stream(sys.stdin.buffer, benchmark, "Standard input", suite)
    else:
        with reading_progress() as progress:
            runs = estimator.read(paths, benchmark, progress=progress, suite=suite)
    chosen = [get_benchmark(benchmark, [suite] if suite else None).key] if benchmark else None
    return [run.undo_interleave(processes, chosen) for run in runs] if processes else runs


def _names(runs: Sequence[Run]) -> str:
    return "; ".join(run.name for run in runs[:10]) + ("; …" if len(runs) > 10 else "")


def only_run(runs: list[Run], where: str, advice: str) -> Run:
    if len(runs) > 1:
        raise InputError(f"{where}: holds {len(runs)} runs ({_names(runs)}). {advice}")
    return runs[0]


def with_labels(runs: list[Run], labels: Sequence[str]) -> list[Run]:
    if labels and len(labels) != len(runs):
        raise InputError(
            f"There are {len(runs)} runs ({_names(runs)}) and {len(labels)} of --label. Give one each, in that order."
        )
    return [replace(run, label=one_line(label) or None) for run, label in zip(runs, labels, strict=False)] or runs


def picked(runs: list[Run], label: str) -> list[Run]:
    found = [run for run in runs if run.name == label] or [run for run in runs if run.name.lower() == label.lower()]
    if not found:
        raise InputError(f"No run has the label {excerpt(label)}. Choose one of: {_names(runs)}.")
    return found


def runs_in(arguments: Namespace) -> list[Run]:
    """Those of PATH…, or the one that --run picks."""
    runs = read_runs(arguments.paths, arguments.benchmark, arguments.undo_interleave, suite_in(arguments))
    return picked(runs, arguments.run) if arguments.run else runs
