"""The commands that fit parameters and describe them: shrink, calibrate and accuracy."""

from argparse import Namespace
from itertools import count
from pathlib import Path

from estimator import InputError, load_suite, save_benchmark
from estimator.benchmarks import DEFAULT_SUITE, get_benchmark
from estimator.resources import DATA
from leaderboard.cli.terminal import complain, reading_progress, say, table, write_bytes, write_json
from leaderboard.reports.accuracy import METHODS_NOTE, measured, measured_of, method_rows, page


def shrink(arguments: Namespace) -> None:
    from estimator.fitting.pipeline import Recipe, count_steps, make_benchmark
    from estimator.fitting.shrinking import read_matrix

    sizes, source = arguments.items, arguments.source
    if len(sizes) == 1 and not arguments.out:
        raise InputError("Say where the benchmark's file goes, with --out FILE.")
    name = arguments.name or source.name.partition(".")[0]
    with reading_progress() as progress:
        responses = read_matrix(source, arguments.questions, arguments.metric, progress, name=name)
    recipes = [Recipe(count=size, method=arguments.method, seed=arguments.seed) for size in sizes]
    steps_done, steps = count(1), sum(count_steps(responses, recipe) for recipe in recipes)
    with reading_progress("Choosing items") as progress:
        benchmarks = [
            make_benchmark(responses, recipe, on_step=lambda: progress(next(steps_done) / steps, name))[0]
            for recipe in recipes
        ]
    for note in dict.fromkeys(note for benchmark in benchmarks for note in benchmark.measured["notes"]):
        complain(f"warning: {note}")
    if arguments.json:
        write_json(
            [
                {"items": benchmark.count, **{key: benchmark.measured[key] for key in ("method", "methods", "notes")}}
                | {"automatic": arguments.method is None}
                for benchmark in benchmarks
            ]
        )
    else:
        organisations = len(set(responses.organisations))
        say(f"{len(responses):,} models from {organisations} organisations, {responses.benchmark.count:,} items.\n")
        say(table(method_rows([(benchmark.count, benchmark.measured) for benchmark in benchmarks])))
        say(f"\n{METHODS_NOTE}")
    if len(sizes) > 1:
        complain("No file was written. Pick a size, and give it as --items N.")
        return
    try:
        save_benchmark(benchmarks[0], arguments.out)
    except OSError as error:
        raise InputError(f"{arguments.out}: cannot be written ({error.strerror}). Choose another --out.") from error
    complain(f"Wrote {benchmarks[0].fit_name} to {arguments.out}. Use it with: --suite {arguments.out}")


def calibrate(arguments: Namespace) -> None:
    from estimator.fitting.build import build

    user_files: dict[str, list[Path]] = {}
    for pair in arguments.responses:
        name, _, path = pair.partition("=")
        if not path:
            raise InputError(f"--responses {pair}: name the benchmark too, as in --responses mmlu=runs.csv.")
        user_files.setdefault(get_benchmark(name, [DEFAULT_SUITE]).key, []).append(Path(path))
    if not user_files and not arguments.data:
        raise InputError("There is nothing to fit on. Give --data, --responses or both.")
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        name = build(arguments.out, arguments.data, user_files)
    except OSError as error:
        raise InputError(f"{arguments.out}: cannot be written ({error.strerror}). Choose another --out.") from error
    say(f"Wrote {name} to {arguments.out}. Use it with: tinyboard score --calibration {arguments.out}")


def accuracy(arguments: Namespace) -> None:
    is_built_in = arguments.suite or arguments.folder in (None, DATA)
    suite = load_suite(arguments.suite or DEFAULT_SUITE)
    figures = measured_of(suite) if is_built_in else measured(arguments.folder, suite)
    write_bytes(page(figures).encode())
