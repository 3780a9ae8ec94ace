"""The commands that tell the harness what to run: tasks and items."""

import shlex
from argparse import Namespace

from estimator import InputError, Suite
from estimator.benchmarks import DEFAULT_SUITE, get_benchmark, load_suite
from estimator.deeper.order import task_of
from estimator.harness.suites import arguments_for, samples_of, tasks_of
from leaderboard.cli.inputs import suite_in
from leaderboard.cli.terminal import complain, say, write_json


def tasks(arguments: Namespace) -> None:
    print(tasks_of(suite_in(arguments) or DEFAULT_SUITE))


def _asked_for(arguments: Namespace) -> Suite:
    if arguments.task is None and arguments.size is None:
        suite = suite_in(arguments)
        if suite:
            return Suite([get_benchmark(name, [suite]) for name in arguments.names]) if arguments.names else suite
        if arguments.names:
            return load_suite(arguments.names)
    if arguments.names or arguments.suite or None in (arguments.task, arguments.size, arguments.count):
        raise InputError(
            "Name benchmarks, as in `items gsm8k --count 500`. For any other task give all three of --task, --size "
            "and --count, and no benchmark."
        )
    if len(set(arguments.task)) != len(arguments.size) or len(arguments.task) != len(arguments.size):
        raise InputError("Give each --task once, with a --size of its own.")
    return Suite([task_of(dict(zip(arguments.task, arguments.size, strict=True)))])


def items(arguments: Namespace) -> None:
    suite, count = _asked_for(arguments), arguments.count
    samples = samples_of(suite, count, arguments.seed)
    if arguments.task_list:
        say(",".join(samples))
        return
    write_json(samples)
    if short := [benchmark.title for benchmark in suite if count and count < 0.9 * benchmark.count]:
        complain(f"warning: {count} items are too few for a score on {', '.join(short)}, whose tiny items come first.")
    tasks_by_arguments: dict[tuple[str, ...], list[str]] = {}
    for benchmark in suite.members:
        listed = [task for task in samples if task in benchmark.full_tasks]
        tasks_by_arguments.setdefault(arguments_for(benchmark), []).extend(listed)
    complain("Save this as items.json, and name just these tasks: any other would be run in full.")
    for flags, names in tasks_by_arguments.items():
        words = ["--tasks", ",".join(names), *flags, "--samples", "items.json", "--log_samples", "--output_path", "out"]
        complain(f"  lm_eval {shlex.join(words)} --model BACKEND --model_args ARGS")
