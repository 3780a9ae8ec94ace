"""What the harness writes into file names. Names only group files and break ties; content decides what a file is."""

import re
from datetime import UTC, datetime
from pathlib import PurePosixPath

from estimator.benchmarks import Benchmark, find_benchmark

_STAMP = r"\d{4}-\d\d-\d\dT\d\d[-:_]\d\d[-:_]\d\d(?:\.\d+)?"


def stamp_of(path: PurePosixPath) -> str | None:
    """The timestamp that one run's files share."""
    match = re.search(_STAMP, path.name)
    return re.sub("[:_]", "-", match[0]) if match else None


def time_of(stamp: str) -> float | None:
    day, clock = stamp.split("T")
    try:
        return datetime.fromisoformat(f"{day}T{clock.replace('-', ':')}").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


def task_of(path: PurePosixPath) -> str | None:
    match = re.match(rf"samples_(.+)_{_STAMP}", path.name)
    return match[1] if match else None


def model_arguments_of(path: PurePosixPath) -> str | None:
    """Up to 0.4.2 a log's name began with the model's arguments, "/" and "=" written as "__"."""
    tasks = r"tiny[A-Z]\w+|arc_challenge|gsm8k|hellaswag|mmlu_[a-z_]+|truthfulqa_mc\d|winogrande"
    match = re.match(rf"((?:pretrained|model)__.+)_(?:{tasks})\.json", path.name)
    return match[1] if match else None


def model_of_folder(path: PurePosixPath) -> str | None:
    """The harness names a model's folder `organisation__model`."""
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]*?)__([\w.-]+)", path.parent.name)
    return f"{match[1]}/{match[2]}" if match and "__" not in match[2] else None


def benchmark_in_name(path: PurePosixPath) -> Benchmark | None:
    """The one benchmark that a file's name mentions, as in `my-model_arc.csv`."""
    words = re.split(r"[^A-Za-z0-9]+", path.name)
    found = {benchmark for word in words if (benchmark := find_benchmark(word))}
    return found.pop() if len(found) == 1 else None
