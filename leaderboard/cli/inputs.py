"""From a command's arguments to runs."""

import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import estimator
from estimator import AnyCalibration, InputError, Run, Suite
from estimator.benchmarks import get_benchmark
from estimator.notices import excerpt, one_line
from estimator.readers import read_stream
from leaderboard.cli.terminal import reading_progress

_ROW_ID = re.compile(r"[0-9a-f]{24}")


def suite_in(arguments: Namespace) -> Suite | None:
    return estimator.load_suite(arguments.suite) if arguments.suite else None


def calibration_in(arguments: Namespace) -> AnyCalibration | None:
    return estimator.open_calibration(arguments.calibration) if arguments.calibration else None


def read_runs(
    paths: list[str], benchmark: str | None, processes: int | None = None, suite: Suite | None = None, **choices: Any
) -> list[Run]:
    """Read the runs at these paths. `choices` are further arguments of `estimator.read`."""
    if paths == ["-"]:
        runs = read_stream(sys.stdin.buffer, benchmark, "Standard input", suite, **choices)
    else:
        with reading_progress() as progress:
            runs = estimator.read(paths, benchmark, progress=progress, suite=suite, **choices)
    chosen = [get_benchmark(benchmark, [suite] if suite else None).key] if benchmark else None
    return [run.undo_interleave(processes, chosen) for run in runs] if processes else runs


def _read(paths: list[str], arguments: Namespace, processes: int | None) -> list[Run]:
    choices = {name: getattr(arguments, name) for name in ("seed", "metric", "task", "id_column")}
    choices |= {"keep_replies": True} if arguments.replies and paths != ["-"] else {}
    return read_runs(paths, arguments.benchmark, processes, suite_in(arguments), **choices)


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
    matches = [run for run in runs if run.name == label] or [run for run in runs if run.name.lower() == label.lower()]
    if not matches:
        raise InputError(f"No run has the label {excerpt(label)}. Choose one of: {_names(runs)}.")
    return matches


def runs_in(arguments: Namespace) -> list[Run]:
    """Read the runs at PATH…, or the one that --run picks."""
    runs = _read(arguments.paths, arguments, arguments.undo_interleave)
    return picked(runs, arguments.run) if arguments.run else runs


def is_row_id(name: str) -> bool:
    return bool(_ROW_ID.fullmatch(name)) and not Path(name).exists()


def runs_at(name: str, arguments: Namespace, processes: int | None = None) -> list[Run]:
    """Read the runs at one path, or the board's row of this id."""
    if is_row_id(name):
        from leaderboard.cli.storing import stored_run

        return [stored_run(name, arguments)]
    return _read([name], arguments, processes)


def _read_apart(arguments: Namespace) -> list[Run] | None:
    """Read each path alone, as `compare` does. Return None if the paths are rather pieces of runs, as `out/*` gives."""
    runs: list[Run] = []
    for name in arguments.paths:
        try:
            added = runs_at(name, arguments, arguments.undo_interleave)
        except InputError:
            if len(arguments.paths) == 1 or (arguments.tolerance is not None and not Path(name).is_file()):
                raise
            return None  # such as a results file, which needs its logs
        if runs and all(runs[0].benchmarks.keys().isdisjoint(run.benchmarks) for run in added):
            return None
        runs += added
    return runs


def _read_together(arguments: Namespace) -> list[Run]:
    """Read the paths as one upload, and put the runs back in the order of their paths."""
    paths = [PurePosixPath(Path(name).as_posix()).parts for name in arguments.paths]

    def position(run: Run) -> int:
        return next((at for at, parts in enumerate(paths) if run.place[: len(parts)] == parts), len(paths))

    runs = _read(arguments.paths, arguments, arguments.undo_interleave)
    runs.sort(key=position)
    is_beside_first = runs[0].place[:-1] == paths[0][:-1]  # a run's place is only one of its files
    if arguments.tolerance is not None and position(runs[0]) > 0 and not is_beside_first:
        # The baseline was passed over, and no other run may stand in for it. Reading it alone raises the reason.
        runs_at(arguments.paths[0], arguments)
    return runs


def runs_as_given(arguments: Namespace) -> list[Run]:
    """Read the runs in the order of their paths, or the one that --run picks. Two paths of one model stay two runs."""
    runs = estimator.seen_together(_read_apart(arguments) or _read_together(arguments))
    return picked(runs, arguments.run) if arguments.run else runs
