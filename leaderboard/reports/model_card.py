"""A run's estimates for a model card, with every figure named as an estimate."""

from typing import Any

import yaml

from estimator import Benchmark, Scorecard
from leaderboard.common.display import interval_text, percent, titles_by_warning
from leaderboard.reports import markdown


class _UserText(str):
    """Always quoted: PyYAML leaves a name such as 1e3 bare, which YAML 1.2 reads as a number."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    _UserText, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def model_card_snippet(entry: Scorecard, link: str | None) -> str:
    rows = [
        [markdown.text(entry.titles[key]), percent(interval.value), interval_text(interval)]
        for key, interval in entry.scores.items()
    ]
    notes = (
        f"- {markdown.text(f'{titles}: {warning.message}')}"
        for warning, titles in titles_by_warning(entry.estimates).items()
    )
    unless, some = (", unless marked exact", "some") if entry.deep else ("", "a few")
    method = (
        ", after [tinyBenchmarks](https://arxiv.org/abs/2402.14992), with the calibration "
        f"{markdown.text(entry.suite.calibration_name)}"
    )
    parts = [
        "## Estimated benchmark scores",
        markdown.table(["Benchmark", "Estimate (%)", "95% interval"], rows),
        f"These are not full-benchmark results{unless}. {f'[tinyboard]({link})' if link else 'tinyboard'} estimated "
        f"them from {some} items of each{method * bool(entry.tiny)}.",
        "\n".join(notes),
    ]
    return "\n\n".join(parts).strip() + "\n"


def _result(card: Scorecard, key: str, link: str | None) -> dict[str, Any]:
    estimate, benchmark, deep = card.scores[key], card.estimates[key].definition, card.deep.get(key)
    # Never the full dataset's id, under which the Hub would rank the figure as a real score. Where no dataset holds
    # just these items, the Hub still wants a type, and tells results of one type apart by their config.
    repository = benchmark.dataset[0] if isinstance(benchmark, Benchmark) and benchmark.dataset else ""
    is_tiny = repository.startswith("tinyBenchmarks/") and not deep
    dataset = {"type": repository} if is_tiny else {"type": "unknown", "config": _UserText(key)}
    figures = {
        "": ("", estimate.value),
        "_low": (", lower 95% bound", estimate.low),
        "_high": (", upper 95% bound", estimate.high),
    }
    return {
        "task": {"type": "text-generation"},
        "dataset": {
            **dataset,
            "name": f"{benchmark.title}, estimated from {deep.items if deep else benchmark.count} items",
        },
        "metrics": [
            {
                "type": f"estimated_{benchmark.full_metric}{suffix}",
                "name": f"Estimated {benchmark.title} score (%){words}",
                "value": round(100 * value, 1),
            }
            for suffix, (words, value) in figures.items()
        ],
        **({"source": {"name": "tinyboard estimate", "url": link}} if link else {}),
    }


def model_index(card: Scorecard, link: str | None = None) -> str:
    """Return YAML for a model card's header.

    It holds one run, since the Hub merges all entries into one model's results.
    """
    model = {"name": _UserText(card.run.title), "results": [_result(card, key, link) for key in card.estimates]}
    return yaml.dump({"model-index": [model]}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
