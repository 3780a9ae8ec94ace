"""Build the built-in suite for chat models, which needs only generated text."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from estimator.benchmarks import Benchmark
from estimator.benchmarks.files import save_benchmark, write_json
from estimator.fitting.catalogue import facts_of
from estimator.fitting.shrinking import read_matrix, shrink_matrix

KEY, TITLE = "chat", "Chat"
BORROWED = {"gsm8k_flexible": "gsm8k"}
SHRUNK = {"ifeval": 100, "mmlu_pro": 200}
# What the matrix and the fit decide. All else comes from the facts.
_FITTED = ("items", "parts", "fitted", "fit_name", "measured", "reference")


def _with_fit(name: str, fitted: Benchmark) -> Benchmark:
    return replace(facts_of(name), **{field: getattr(fitted, field) for field in _FITTED})


def write_suite(out: Path, matrices: Path, classic: Mapping[str, Benchmark]) -> None:
    alone = {key: replace(own, measured=own.measured | {"joint": None}) for key, own in classic.items()}
    members = {name: _with_fit(name, alone[key]) for name, key in BORROWED.items()}
    for name, count in SHRUNK.items():
        facts = facts_of(name)
        matrix = read_matrix(matrices / f"{name}.csv.gz", matrices / f"{name}.items.jsonl.gz")
        members[name] = _with_fit(name, shrink_matrix(matrix, count, facts.key, facts=facts))
    for name, benchmark in members.items():
        save_benchmark(benchmark, out / "benchmarks" / f"{name}.json")
    write_json(out / "suites" / f"{KEY}.json", {"title": TITLE, "benchmarks": list(members)})
