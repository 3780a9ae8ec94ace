"""A run's scores for a model card. Each says what it rests on, and an estimate is named as one."""

from typing import Any

import yaml

from estimator import Benchmark, Estimate, Scorecard
from estimator.notices import one_line
from leaderboard.common.display import is_exact, rests_on, titles_by_warning
from leaderboard.reports import markdown
from leaderboard.reports.scores import score_rows


class _UserText(str):
    """Always quoted: PyYAML leaves a name such as 1e3 bare, which YAML 1.2 reads as a number."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    _UserText, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def _is_estimate(score: Estimate) -> bool:
    """Return whether a score stands for questions that the run was not asked."""
    return not score.deep or score.deep.items < score.deep.size


def _protocol_note(score: Estimate) -> str:
    deviations = score.answers.deviations + ["mc1 instead of mc2"] * score.answers.looks_like_mc1
    return f"non-standard protocol: {', '.join(deviations)}" if deviations else ""


def model_card_snippet(card: Scorecard, link: str | None) -> str:
    """Return a table of the run's scores as Markdown, with what each rests on and every warning."""
    estimates, tool = card.estimates.values(), f"[tinyboard]({link})" if link else "tinyboard"
    source = f"{tool} scored these results."
    if has_estimates := any(map(_is_estimate, estimates)):
        source = f"A score from part of a task's questions is an estimate by {tool}, and no full-benchmark result."
    if any(each.tiny and _is_estimate(each) for each in estimates):
        source += (
            " It follows [tinyBenchmarks](https://arxiv.org/abs/2402.14992), with the calibration "
            f"{markdown.text(card.suite.calibration_name)}."
        )
    warnings = titles_by_warning(card.estimates).items()
    parts = [
        "## Estimated benchmark scores" if has_estimates else "## Benchmark scores",
        markdown.text_table(score_rows(card)),
        f"Scores are in percent. {source}",
        "\n".join(f"- {markdown.text(f'{titles}: {warning.message}')}" for warning, titles in warnings),
    ]
    return "\n\n".join(parts).strip() + "\n"


def _result(key: str, score: Estimate, link: str | None) -> dict[str, Any]:
    task, is_estimate = score.definition, _is_estimate(score)
    # Never the full dataset's id, under which the Hub would rank the figure as a real score. Where no dataset holds
    # just these items, the Hub still wants a type, and tells results of one type apart by their config.
    repository = task.dataset[0] if isinstance(task, Benchmark) and task.dataset else ""
    is_tiny = repository.startswith("tinyBenchmarks/") and not score.deep
    dataset = {"type": repository} if is_tiny else {"type": "unknown", "config": _UserText(key)}
    name = f"{task.title}, {'estimated from' if is_estimate else 'on'} {rests_on(score)}"
    figures = {"": ("", score.value)}
    if not is_exact(score):
        figures |= {"_low": (", lower 95% bound", score.low), "_high": (", upper 95% bound", score.high)}
    return {
        "task": {"type": "text-generation"},
        "dataset": {**dataset, "name": "; ".join(filter(None, [name, _protocol_note(score)]))},
        "metrics": [
            {
                "type": f"{'estimated_' * is_estimate}{task.full_metric}{suffix}",
                "name": f"{'Estimated ' * is_estimate}{task.title} score (%){words}",
                "value": round(100 * value, 1),
            }
            for suffix, (words, value) in figures.items()
        ],
        **({"source": {"name": "tinyboard" + " estimate" * is_estimate, "url": link}} if link else {}),
    }


def model_index(card: Scorecard, link: str | None = None) -> str:
    """Return YAML for a model card's header.

    It holds one run, since the Hub merges all entries into one model's results. A task on which the run is
    broken is left out, since the Hub would show its score without the warning.
    """
    results = [_result(key, score, link) for key, score in card.estimates.items() if key not in card.broken]
    model = {"name": _UserText(card.run.title), "results": results}
    header = yaml.dump({"model-index": [model]}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    faults = (f"{one_line(card.titles[key])} ({', '.join(codes)})" for key, codes in card.broken.items())
    return header + f"# Left out, since the run is broken there: {'; '.join(faults)}\n" * bool(card.broken)
