"""The suites that ship with tinyboard, and finding a benchmark or a suite by its name or its file."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import orjson

from estimator.benchmarks.benchmark import Benchmark, bare_name
from estimator.benchmarks.files import read_benchmark
from estimator.benchmarks.suite import Suite
from estimator.benchmarks.task import Task
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array
from estimator.parameters.population import Population
from estimator.plain import from_plain
from estimator.resources import DATA

Name = str | os.PathLike[str]
SuiteChoice = Suite | Benchmark | Name | Iterable[Benchmark | Name]
DEFAULT = "classic"
SUITES = (DEFAULT, *sorted(path.stem for path in (DATA / "suites").glob("*.json") if path.stem != DEFAULT))
_SUFFIXES = re.compile(r"(\d+shot|accnorm|acc|exactmatch|scores?|correct)+$")


def suite_file(key: str) -> dict[str, Any]:
    return orjson.loads((DATA / "suites" / f"{key}.json").read_bytes())


@cache
def _builtin(key: str) -> Suite:
    content = suite_file(key)
    return Suite(
        [read_benchmark(DATA / "benchmarks" / f"{name}.json", trusted=True) for name in content["benchmarks"]],
        key,
        content["title"],
        from_plain(dict[str, Array], content.get("correlations", {})),
        from_plain(Population | None, content.get("population")),
        content.get("measured", {}),
        content.get("published"),
    )


def builtin_suites() -> Iterator[Suite]:
    """Yield the built-in suites, the default first. Each is loaded when it is reached."""
    return map(_builtin, SUITES)


DEFAULT_SUITE = _builtin(DEFAULT)
BENCHMARKS: dict[str, Benchmark] = DEFAULT_SUITE.benchmarks


def find_benchmark(name: str, suites: Iterable[Suite] | None = None) -> Benchmark | None:
    """Look a benchmark up under any usual spelling: "ARC-Challenge", "tinyArc", "arc (25-shot)"."""
    whole = bare_name(name[:80])
    bare = _SUFFIXES.sub("", whole)
    for suite in suites or builtin_suites():
        matches = [suite.benchmarks[name]] if name in suite.benchmarks else []
        matches += [benchmark for spelling in (whole, bare) for benchmark in suite if spelling in benchmark.names]
        if matches:
            return matches[0]
    return None


@lru_cache(256)
def builtin_benchmark(key: str, digest: str) -> Benchmark | None:
    return next((suite.benchmarks[key] for suite in builtin_suites() if suite.holds(key, digest)), None)


def title_of(key: str) -> str:
    """Return a built-in benchmark's title, or the key of any other."""
    return next((suite.benchmarks[key].title for suite in builtin_suites() if key in suite.benchmarks), key)


def get_benchmark(
    name: str | Benchmark, suites: Iterable[Suite] | None = None, others: Iterable[str] = ()
) -> Benchmark:
    """Return the benchmark of this name, or refuse it. `others` are further choices for the refusal to list."""
    suites = list(suites) if suites else None
    benchmark = find_benchmark(name, suites) if isinstance(name, str) else name
    if not isinstance(benchmark, Benchmark):
        known = dict.fromkeys([*(key for suite in suites or builtin_suites() for key in suite.benchmarks), *others])
        raise InputError(f"Unknown benchmark {excerpt(name)}. Choose one of: {', '.join(known)}.")
    return benchmark


def load_benchmark(path_or_name: Name | Benchmark) -> Benchmark:
    """Load a built-in benchmark by its name, or a user's from the file that `tinyboard shrink` wrote.

    Args:
        path_or_name: A path, or a name in any usual spelling.

    Returns:
        The benchmark.

    Raises:
        InputError: The name is unknown.
        CalibrationError: The file is missing or damaged.

    Examples:
        >>> load_benchmark("ARC-Challenge").count
        100
    """
    if isinstance(path_or_name, Benchmark):
        return path_or_name
    path = Path(path_or_name)
    if path.is_file() or path.suffix == ".json" or len(path.parts) > 1 or not isinstance(path_or_name, str):
        return read_benchmark(path)
    return get_benchmark(path_or_name)


def load_suite(choice: SuiteChoice) -> Suite:
    """Load a built-in suite, or put one together from benchmarks.

    Args:
        choice: "classic" or "chat"; or benchmarks, their names or their files.

    Returns:
        The suite.

    Examples:
        >>> list(load_suite("chat").benchmarks)
        ['gsm8k', 'ifeval', 'mmlu_pro']
    """
    if isinstance(choice, Suite):
        return choice
    names = [choice] if isinstance(choice, str | os.PathLike | Benchmark) else list(choice)
    suites = [_builtin(name.lower()) if isinstance(name, str) and name.lower() in SUITES else None for name in names]
    if len(suites) == 1 and suites[0]:
        return suites[0]
    groups = (suite or [load_benchmark(name)] for name, suite in zip(names, suites, strict=True))
    return Suite([benchmark for group in groups for benchmark in group])


def home_suite(tasks: Iterable[Task]) -> Suite:
    """Return the built-in suite that holds all the benchmarks among these tasks, or else a suite of just those.

    Where none is a benchmark, the tasks themselves are the suite.
    """
    members = list(tasks)
    members = [task for task in members if task.count] or members
    holding = (suite for suite in builtin_suites() if all(suite.holds(task.key, task.digest) for task in members))
    return next(holding, None) or Suite(members)
