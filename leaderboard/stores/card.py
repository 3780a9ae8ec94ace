"""The dataset card. Its header tells `datasets.load_dataset` the files and the columns."""

from typing import Any

import yaml

_RECORD = {
    "format": "int64", "kind": "string", "id": "string", "created": "timestamp[s]", "account": "string",
    "attempt": "int64", "model": "string", "revision": "string", "precision": "string", "parameters": "int64",
    "harness_version": "string",
}  # fmt: skip
_BENCHMARK = {
    "benchmark": "string", "evidence": "string", "shots": "int64", "chat_template": "bool", "other_prompt": "bool",
    "full": "float64", "full_source": "string", "harness_score": "float64",
}  # fmt: skip
_BENCHMARK_LISTS = {"scores": "float64", "flexible": "float64", "zero_shot_items": "int64"}

_TEXT = """
# Submissions to a tinyboard leaderboard

Each row is one model's scores on the 100 [tinyBenchmarks](https://arxiv.org/abs/2402.14992) items of ARC, GSM8K,
HellaSwag, MMLU, TruthfulQA and Winogrande, in the items' canonical order. Results are self-reported. Estimates of the
full scores are not stored: the app derives them.

```python
from datasets import load_dataset

submissions = load_dataset("{repo}", split="train")
```

The table includes withdrawn submissions; each record under `withdrawals/` names one by its `id`.
The app writes these files and merges small ones. It skips a record that was edited.
"""


def _features(columns: dict[str, str], key: str = "dtype") -> list[dict[str, Any]]:
    return [{"name": name, key: kind} for name, kind in columns.items()]


def dataset_card(repo: str) -> bytes:
    benchmarks = {"name": "benchmarks", "list": _features(_BENCHMARK) + _features(_BENCHMARK_LISTS, "list")}
    header = {
        "pretty_name": "tinyboard submissions",
        "tags": ["leaderboard", "tinybenchmarks"],
        "configs": [{"config_name": "default", "data_files": [{"split": "train", "path": "submissions/*/*.json*"}]}],
        "dataset_info": {"features": [*_features(_RECORD), benchmarks]},
    }
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n{_TEXT.format(repo=repo)}".encode()
