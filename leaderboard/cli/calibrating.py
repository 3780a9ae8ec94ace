"""The commands that make and describe a calibration: calibrate and accuracy."""

from argparse import Namespace
from pathlib import Path

from estimator import InputError
from estimator.benchmarks import get_benchmark
from estimator.resources import DATA
from leaderboard.reports.accuracy import measured, page
from leaderboard.cli.terminal import say, write_bytes


def calibrate(arguments: Namespace) -> None:
    from estimator.fitting.build import build

    own: dict[str, list[Path]] = {}
    for pair in arguments.responses:
        name, _, path = pair.partition("=")
        if not path:
            raise InputError(f"--responses {pair}: name the benchmark too, as in --responses mmlu=runs.csv.")
        own.setdefault(get_benchmark(name).key, []).append(Path(path))
    if not own and not arguments.data:
        raise InputError("There is nothing to fit on. Give --data, --responses or both.")
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        name = build(arguments.out, arguments.data, own)
    except OSError as error:
        raise InputError(f"{arguments.out}: cannot be written ({error.strerror}). Choose another --out.") from error
    say(f"Wrote {name} to {arguments.out}. Use it with: tinyboard score --calibration {arguments.out}")


def accuracy(arguments: Namespace) -> None:
    write_bytes(page(measured(arguments.folder or DATA)).encode())
