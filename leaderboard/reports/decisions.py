"""Comparisons, gates and tables of runs in words and rows, for the terminal, the page and documents alike."""

import csv
import io
import math

from estimator import Comparison, Gate, LikelihoodChange, Table, TableRow
from estimator.readers.vectors.own import SCORES_SUFFIX, scores_cell
from leaderboard.common.display import AVERAGE, DOUBTS, VERDICTS, as_cell, bounds, percent, signed

Rows = list[list[str]]
OUTCOMES = {"within": "within the tolerance", "worse": "worse than the tolerance", "undecided": "undecided"}
LIKELIHOOD_NOTE = (
    "This is not accuracy. It is the change in the right answer's log-likelihood, in nats per byte; its size is that "
    "change as a share of the baseline's loss. Under 1% is negligible, and typical of rounding weights to 8 bits."
)
TABLE_NOTE = "* is the best by its mean; = cannot be told from it, by paired differences."


def difference_rows(comparison: Comparison, gate: Gate | None = None) -> Rows:
    rows = [["Benchmark", "A", "B", "B - A", "95% interval", "Gained", "Lost", "Verdict on B", "Gate"]]
    for key, difference in comparison.differences.items():
        flips = ["", ""] if key == AVERAGE else [str(len(difference.gained)), str(len(difference.lost))]
        figures = [
            *(percent(side.value) for side in comparison.intervals(key)),
            signed(difference.value),
            bounds(difference),
        ]
        title = comparison.baseline.titles[key] + " (flexible)" * (
            comparison.flexible and key in comparison.baseline.flexible
        )
        rows.append([title, *figures, *flips, VERDICTS[difference.verdict], gate.benchmarks[key] if gate else ""])
    return rows


def likelihood_words(change: LikelihoodChange, accuracy_verdict: str) -> str:
    if change.verdict == "unclear":
        return "no clear change"
    words = f"the answers changed for the {change.verdict}" + (", negligibly" if change.size == "negligible" else "")
    return f"{words}; accuracy cannot tell at this size" if accuracy_verdict == "unclear" else words


def likelihood_rows(comparison: Comparison) -> Rows:
    rows = [["Benchmark", "Log-likelihood", "95% interval", "Size", "Probability moved", "Answers changed", "Meaning"]]
    for key, change in comparison.likelihoods.items():
        rows.append(
            [
                comparison.baseline.titles[key],
                f"{change.value:+z.4f}",
                f"{change.low:+z.4f} to {change.high:+z.4f}",
                f"{abs(change.relative):.1%}, {change.size}",
                f"{change.moved:.1%}",
                f"{change.changed} of {change.items}",
                likelihood_words(change, comparison.differences[key].verdict),
            ]
        )
    return rows


def gate_words(gate: Gate, titles: dict[str, str]) -> str:
    tolerance = f"the tolerance of {100 * gate.tolerance:g} points"
    if gate.outcome == "within":
        return f"Within {tolerance} on every benchmark."
    concerned = ", ".join(titles[key] for key, outcome in gate.benchmarks.items() if outcome == gate.outcome)
    if gate.outcome == "worse":
        return f"Worse than {tolerance} on: {concerned}."
    if gate.supported is None:
        faults = "; ".join(f"{titles[key]}: {', '.join(codes)}" for key, codes in gate.broken.items())
        return f"Undecided: a broken run never passes ({faults}). Mend it as the warnings say, and run it again."
    supported = math.ceil(1000 * gate.supported) / 10
    return f"Undecided at {tolerance} on: {concerned}. These data support a tolerance of {supported:g} points or more."


def mean_title(table: Table) -> str:
    if len(table.ranked_by) == len(table.rows[0].card.suite):
        return "Average"
    return "Mean of " + ", ".join(table.titles[key] for key in table.ranked_by)


def doubts_of(row: TableRow) -> list[str]:
    codes = {warning.code for estimate in row.card.estimates.values() for warning in estimate.warnings} | {*row.broken}
    return [text for code, text in (DOUBTS | {"protocol": "non-standard"}).items() if code in codes]


def table_rows(table: Table) -> Rows:
    has_mean = len(table.titles) > 1
    rows = [
        ["Run", "Step", *table.titles.values(), mean_title(table), "95% interval", "Behind the best", "Best", "Doubts"]
    ]
    for row in table.rows:
        run, estimates = row.card.run, row.card.estimates
        rows.append(
            [
                run.name,
                "" if run.step is None else str(run.step),
                *(percent(estimates[key].value) if key in estimates else "-" for key in table.titles),
                percent(row.mean.value) if row.mean and has_mean else "",
                bounds(row.mean) if row.mean else "",
                f"{signed(row.behind.value)} ({bounds(row.behind)})" if row.behind else "",
                "*" if row.top else "=" if row.best else "",
                ", ".join(doubts_of(row)),
            ]
        )
    return rows


def table_csv(table: Table) -> bytes:
    parts = ("value", "low", "high")
    figures = [key + suffix for key in (AVERAGE, "mean", *table.titles) for suffix in ("", "_low", "_high")]
    names = ["label", "step", "model", "best", "top", "calibration", *figures, "warnings"]
    text = io.StringIO()
    writer = csv.DictWriter(
        text, [*names, *(key + SCORES_SUFFIX for key in table.titles)], quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writeheader()
    for entry in (row.to_dict() for row in table.rows):
        cells = {name: as_cell(entry[name]) for name in names[:6]}
        for key, own in ({AVERAGE: entry[AVERAGE], "mean": entry["mean"]} | entry["benchmarks"]).items():
            cells |= {f"{key}_{part}".removesuffix("_value"): own[part] for part in parts if own}
        benchmarks = entry["benchmarks"].items()
        cells["warnings"] = " ".join(
            f"{key}:{warning['code']}" for key, own in benchmarks for warning in own["warnings"]
        )
        writer.writerow(cells | {key + SCORES_SUFFIX: scores_cell(own) for key, own in benchmarks})
    return text.getvalue().encode()
