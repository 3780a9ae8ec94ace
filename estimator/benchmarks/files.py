"""A benchmark's file: JSON, named by a digest of its content. Loading one runs no code."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from estimator.benchmarks.benchmark import Benchmark
from estimator.errors import CalibrationError
from estimator.plain import checksum_of, from_plain, to_plain
from estimator.resources import write_atomically

KIND, FORMAT = "tinyboard benchmark", 1
KEY = re.compile(r"[a-z0-9][a-z0-9_.-]{0,47}")
# A board's table has these columns beside the benchmarks'.
RESERVED = re.compile(
    r"average|model|label|step|id|source|account|author|created|parameters|evidence|protocol|full|warnings|words|note|"
    r"revision|precision|ranked|estimator|calibration|best|suite|harness_version|time|left_out|rank_.*|"
    r".*_(margin|shift|full|low|high|source|scores)"
)
MAX_BYTES = 64 * 1024**2


def write_json(path: Path, content: Any) -> None:
    """Write indented JSON with each innermost list or object on one line, so that a diff stays readable."""
    text = json.dumps(content, indent=1, allow_nan=False)
    text = re.sub(r"[\[{][^\[\]{}]*[\]}]", lambda match: re.sub(r"\n *", "", match[0].replace(",\n", ", \n")), text)
    write_atomically(path, text.encode() + b"\n")


def save_benchmark(benchmark: Benchmark, path: str | Path) -> None:
    """Write a benchmark as JSON, for `load_benchmark` and `--suite`. The file holds fingerprints, and no question.

    Args:
        benchmark: A benchmark, such as `shrink` returns.
        path: The file to write.

    Examples:
        >>> save_benchmark(load_benchmark("ifeval"), "copy.json")
        >>> load_benchmark("copy.json") == load_benchmark("ifeval")
        True
    """
    content = to_plain(benchmark)
    write_json(Path(path), {"kind": KIND, "format": FORMAT, "checksum": checksum_of(content), **content})


def _check(benchmark: Benchmark) -> None:
    if not KEY.fullmatch(benchmark.key) or RESERVED.fullmatch(benchmark.key):
        raise ValueError("its name cannot be used")
    if [item.position for item in benchmark.items] != list(range(benchmark.count)) or not benchmark.text_fields:
        raise ValueError("its items are out of order")
    if not set(benchmark.optional_positions) <= set(range(benchmark.count)):
        raise ValueError("its optional items are not among its items")
    lengths = {task: len(digits) for task, digits in benchmark.percent_right.items() if digits.isdecimal()}
    if benchmark.percent_right and lengths != {task: 2 * size for task, size in benchmark.full_tasks.items()}:
        raise ValueError("its item difficulties do not fit its tasks")
    scored = benchmark.score(np.array([np.zeros(benchmark.count), np.ones(benchmark.count)]))
    if not np.isfinite([*scored.values.values(), *scored.margins.values()]).all():
        raise ValueError("it has parameters that are not numbers")


def read_benchmark(path: Path, trusted: bool = False) -> Benchmark:
    """Read a benchmark's file.

    A test checks the files that ship with tinyboard, so they are `trusted` and load faster.
    """
    remedy = "Give a file that `tinyboard shrink` wrote, unedited."
    try:
        with path.open("rb") as file:
            content = orjson.loads(file.read(MAX_BYTES))
        if not isinstance(content, dict) or content.pop("kind", None) != KIND:
            raise CalibrationError(f"{path}: not a tinyboard benchmark. {remedy}")
        if (version := content.pop("format")) != FORMAT:
            raise CalibrationError(f"{path}: format {version!r}, where this version reads {FORMAT}. Upgrade tinyboard.")
        checksum = content.pop("checksum")
        if not trusted and checksum != checksum_of(content):
            raise ValueError("its content no longer matches its checksum")
        benchmark: Benchmark = from_plain(Benchmark, content)
        object.__setattr__(benchmark, "checksum", checksum)
        if not trusted:
            _check(benchmark)
    except OSError as error:
        raise CalibrationError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except CalibrationError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise CalibrationError(f"{path}: damaged, or not a tinyboard benchmark ({error}). {remedy}") from error
    return benchmark
