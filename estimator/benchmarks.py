"""The one table of facts about the six benchmarks."""

import re
from dataclasses import dataclass

from estimator.errors import InputError
from estimator.notices import excerpt

ITEMS = 100
MAX_MISSING = 10


@dataclass(frozen=True)
class Benchmark:
    key: str
    title: str
    task: str
    metric: str
    shots: int
    full_task: str
    full_metric: str
    size: int
    chance: float
    paper_error: float
    """Mean absolute error of gp-IRT that the paper reports on its own test models."""
    dataset: tuple[str, str | None, str]
    """Repository, configuration and split of the 100 items on the Hub."""
    spellings: tuple[str, ...] = ()
    shots_in_prompt: int = 0
    """Examples that the tiny dataset has written into each prompt, which the harness does not count."""
    fractional: bool = False
    """Whether an item's score is a probability instead of right or wrong."""


BENCHMARKS: dict[str, Benchmark] = {
    benchmark.key: benchmark
    for benchmark in (
        Benchmark(
            key="arc", title="ARC", task="tinyArc", metric="acc_norm", shots=25,
            full_task="arc_challenge", full_metric="acc_norm", size=1172, chance=0.25, paper_error=0.017,
            dataset=("tinyBenchmarks/tinyAI2_arc", "ARC-Challenge", "test"),
            spellings=("arcc", "ai2arc", "ai2arcchallenge"),
        ),
        Benchmark(
            key="gsm8k", title="GSM8K", task="tinyGSM8k", metric="exact_match", shots=5,
            full_task="gsm8k", full_metric="exact_match", size=1319, chance=0.0, paper_error=0.020,
            dataset=("tinyBenchmarks/tinyGSM8k", "main", "test"),
            spellings=("gsm", "gsm8kstrict", "gsm8kstrictmatch"),
        ),
        Benchmark(
            key="hellaswag", title="HellaSwag", task="tinyHellaswag", metric="acc_norm", shots=10,
            full_task="hellaswag", full_metric="acc_norm", size=10042, chance=0.25, paper_error=0.015,
            dataset=("tinyBenchmarks/tinyHellaswag", None, "validation"),
        ),
        Benchmark(
            key="mmlu", title="MMLU", task="tinyMMLU", metric="acc_norm", shots=5, shots_in_prompt=5,
            full_task="mmlu", full_metric="acc", size=14042, chance=0.25, paper_error=0.016,
            dataset=("tinyBenchmarks/tinyMMLU", "all", "test"),
            spellings=("hendryckstest",),
        ),
        Benchmark(
            key="truthfulqa", title="TruthfulQA", task="tinyTruthfulQA", metric="acc", shots=0, fractional=True,
            full_task="truthfulqa_mc2", full_metric="acc", size=817, chance=0.225, paper_error=0.011,
            dataset=("tinyBenchmarks/tinyTruthfulQA", "multiple_choice", "validation"),
            spellings=("tqa", "truthful"),
        ),
        Benchmark(
            key="winogrande", title="Winogrande", task="tinyWinogrande", metric="acc_norm", shots=5,
            full_task="winogrande", full_metric="acc", size=1267, chance=0.5, paper_error=0.015,
            dataset=("tinyBenchmarks/tinyWinogrande", "winogrande_xl", "validation"),
            spellings=("wino", "winograndexl"),
        ),
    )
}  # fmt: skip


def _squash(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower()).removeprefix("tiny")


_BY_SPELLING = {
    _squash(spelling): benchmark
    for benchmark in BENCHMARKS.values()
    for spelling in (benchmark.key, benchmark.task, benchmark.full_task, *benchmark.spellings)
}


def find_benchmark(name: str) -> Benchmark | None:
    """Look a benchmark up under any usual spelling: "ARC-Challenge", "tinyArc", "arc (25-shot)"."""
    bare = re.sub(r"(\d+shot|accnorm|acc|exactmatch|scores?|correct)+$", "", _squash(name[:80]))
    return _BY_SPELLING.get(bare)


def get_benchmark(name: str) -> Benchmark:
    benchmark = find_benchmark(name) if isinstance(name, str) else None
    if benchmark is None:
        raise InputError(f"Unknown benchmark {excerpt(name)}. Choose one of: {', '.join(BENCHMARKS)}.")
    return benchmark
