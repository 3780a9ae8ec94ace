"""What the harness writes into file names. Names only group files and break ties; content decides what a file is."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from estimator.benchmarks import Benchmark, Suite, find_benchmark

_STAMP = r"\d{4}-\d\d-\d\dT\d\d[-:_]\d\d[-:_]\d\d(?:\.\d+)?"
# After a benchmark's name, these make it another benchmark's.
_OTHER_BENCHMARK = re.compile(r"easy|e|pro|redux|plus|agi|hard|platinum|symbolic|prox|x|gen", re.IGNORECASE)


def stamp_of(path: PurePosixPath) -> str | None:
    """Return the timestamp that one run's files share."""
    match = re.search(_STAMP, path.name)
    return re.sub("[:_]", "-", match[0]) if match else None


def time_of(stamp: str) -> float | None:
    day, clock = stamp.split("T")
    try:
        return datetime.fromisoformat(f"{day}T{clock.replace('-', ':')}").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


def task_of(path: PurePosixPath) -> str | None:
    if match := re.match(r"(.+)_write_out_info", path.name):  # harness 0.3, which has its own names for two
        return match[1].replace("hendrycksTest-", "mmlu_").replace("truthfulqa_mc", "truthfulqa_mc2")
    match = re.match(rf"samples_(.+)_{_STAMP}", path.name)
    return match[1] if match else None


def model_arguments_of(path: PurePosixPath) -> str | None:
    """Return the model's arguments, with which a log's name began up to harness 0.4.2."""
    tasks = r"tiny[A-Z]\w+|arc_challenge|gsm8k|hellaswag|mmlu_[a-z_]+|truthfulqa_mc\d|winogrande"
    match = re.match(rf"((?:pretrained|model)__.+)_(?:{tasks})\.json", path.name)
    return match[1] if match else None


def model_of_folder(path: PurePosixPath) -> str | None:
    """Return the model from a folder's name, which the harness writes as `organisation__model`."""
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]*?)__([\w.-]+)", path.parent.name)
    return f"{match[1]}/{match[2]}" if match and "__" not in match[2] else None


def benchmark_in_name(path: PurePosixPath, suites: Sequence[Suite] | None = None) -> Benchmark | None:
    """Return the one benchmark that a file's name mentions, as in `my-model_arc.csv`. The longest spelling counts."""
    words, mentioned, at = re.split(r"[^A-Za-z0-9]+", path.name[:255]), set(), 0
    while at < len(words):
        spellings = ((end, find_benchmark("_".join(words[at:end]), suites)) for end in range(at + 4, at, -1))
        at, benchmark = next((pair for pair in spellings if pair[1]), (at + 1, None))
        if benchmark and not (at < len(words) and _OTHER_BENCHMARK.fullmatch(words[at])):
            mentioned.add(benchmark)
    return mentioned.pop() if len(mentioned) == 1 else None
