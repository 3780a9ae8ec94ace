"""The measured accuracy of a calibration, as the Markdown of docs/accuracy.md and of the method tab."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from estimator import BENCHMARKS, InputError
from estimator.fitting.responses import THIN
from estimator.parameters.model import ESTIMATORS
from estimator.resources import DATA
from leaderboard.common.display import percent, signed

Figures = dict[str, Any]

_INTRODUCTION = """\
Figures of the calibration `{name}`, in points. Each run is estimated by a fit that left its organisation out
(MMLU: that left the run out), and its interval is learned from the other folds. *Error* is the mean absolute error,
*bias* the mean of estimate minus truth, *coverage* the percentage of true scores inside the 95% interval, and *width*
that interval's mean width. † marks thin evidence: fewer than {thin} runs. The paper's errors were measured on other
models, and for TruthfulQA on mc2 where ours are on mc1, so they give context and are no head-to-head result."""


@cache
def measured(folder: Path = DATA) -> Figures:
    path = folder / "accuracy.json"
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read. Give a folder that `tinyboard calibrate` wrote.") from error


def main_rows(benchmark: str) -> Figures:
    """The figures of the source with the most runs."""
    return max(measured()["benchmarks"][benchmark]["sources"], key=lambda group: group["runs"])


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    rule = ["---"] * labels + ["--:"] * (len(heading) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))


def _runs(group: Figures) -> str:
    return f"{group['runs']:,}{' †' if group['runs'] < THIN else ''}"


def _error(figures: Figures) -> str:
    return f"{100 * figures['error']:.2f}"


def _four(figures: Figures) -> list[str]:
    return [_error(figures), signed(figures["bias"]), percent(figures["coverage"]), percent(figures["width"])]


def _headline(benchmarks: Figures) -> str:
    rows = (
        [
            facts.title,
            group["rows"],
            _runs(group),
            *_four(group["value"]),
            _error(group["raw"]),
            percent(facts.paper_error),
        ]
        for key, facts in BENCHMARKS.items()
        for group in benchmarks.get(key, {}).get("sources", ())
    )
    heading = [
        "Benchmark",
        "Source",
        "Runs",
        "Error",
        "Bias",
        "Coverage",
        "Width",
        "Plain mean's error",
        "Paper's error",
    ]
    return _table(heading, rows, labels=2)


def _other_intervals(figures: Figures) -> list[str]:
    notes = []
    if average := figures["average"]:
        notes.append(
            f"The mean of the {len(average['benchmarks'])} well-measured benchmarks, on {average['runs']:,} models: "
            f"error {_error(average)}, coverage {percent(average['coverage'])}, width {percent(average['width'])}. "
            "The error correlations behind its interval come from the same models."
        )
    if beyond := figures["extrapolation"]:
        error, bias, coverage, width = _four(beyond)
        notes.append(
            f"Extrapolation, with ARC's {beyond['runs']} runs below {100 * beyond['cut']:.0f} hidden from the fit: "
            f"error {error}, bias {bias}, coverage {coverage}, width {width}. The rule for widening was chosen with "
            "this test in view."
        )
    return notes


def _differences_and_warnings(benchmarks: Figures) -> str:
    def pairs(kind: Figures | None) -> str:
        return f"{percent(kind['coverage'])} ({kind['pairs']:,})" if kind else "–"

    rates = ("order_shuffled", "order_real", "interleave_found", "unusual_real")
    rows = (
        [
            BENCHMARKS[key].title,
            *(pairs(entry["pairs"].get(kind)) for kind in ("across", "within")),
            *(percent(entry["warnings"][rate]) for rate in rates),
        ]
        for key, entry in benchmarks.items()
    )
    heading = ["Benchmark", "Across organisations", "Within one", "`order`, shuffled", "`order`, real"]
    return _table([*heading, "8-process order found", "`unusual`, real"], rows)


def _by_band(entry: Figures) -> str:
    groups = [*entry["sources"], *(band | {"rows": f"true score {band['rows']}"} for band in entry["bands"])]
    rows = ([group["rows"], _runs(group), *(" / ".join(_four(group[name])) for name in ESTIMATORS)] for group in groups)
    return _table(["Runs", "Count", *ESTIMATORS.values()], rows)


def summary(figures: Figures) -> str:
    benchmarks = figures["benchmarks"]
    return "\n\n".join(
        [
            _INTRODUCTION.format(name=figures["calibration"], thin=THIN),
            "## The headline estimate",
            _headline(benchmarks),
            *_other_intervals(figures),
            "## Differences and warnings",
            "Coverage of the interval of a difference, with the number of pairs; then the percentage of runs warned.",
            _differences_and_warnings(benchmarks),
        ]
    )


def details(figures: Figures) -> str:
    sections = (f"### {BENCHMARKS[key].title}\n\n{_by_band(entry)}" for key, entry in figures["benchmarks"].items())
    return "\n\n".join(["Each cell holds error / bias / coverage / width.", *sections])


def page(figures: Figures) -> str:
    note = "`tinyboard accuracy` writes this page. [Method](method.md) explains the estimators and their limits."
    parts = ["# Accuracy", note, summary(figures), "## Every estimator, by source and score band", details(figures)]
    return "\n\n".join(parts) + "\n"
