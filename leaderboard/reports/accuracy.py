"""Measured accuracy as Markdown. The accuracy pages, the Method tab and the README's figures all come from here."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from estimator import Benchmark, InputError, Suite
from estimator.benchmarks import get_benchmark
from estimator.fitting.bands import CHANGES, FALSE_PASS_TOLERANCES, NEAR_COPIES
from estimator.fitting.organisations import MIN_RUNS_FOR_QUANTILE
from estimator.parameters.model import ESTIMATORS
from leaderboard.common.display import percent, signed
from leaderboard.reports import markdown
from leaderboard.reports.blocks import without_empty_columns
from leaderboard.reports.markdown import table

Figures = dict[str, Any]

_INTRODUCTION = """\
Figures of the calibration {name}, in points. Each run is estimated by a fit that left its organisation out, and its
interval is learned from the other folds. *Error* is the mean absolute error, *bias* the mean of estimate minus truth,
*coverage* the percentage of true scores inside the 95% interval, and *width* that interval's mean width. † marks thin
evidence: fewer than {thin} runs."""
_PAPER = """The paper's errors were measured on other models, and for TruthfulQA on mc2 where ours are on mc1, so they
give context only."""
SOURCES = {
    "leaderboard-v1": "the first Open LLM Leaderboard, whose protocol is the standard one here",
    "leaderboard-v2": "the second one's runs, with weak models among them",
    "opencompass": "another harness, with generated answers",
    "eval-arena": "base models under other shot counts",
    "all": "every source together",
    "own": "your own files",
}
METHODS_NOTE = (
    "In points, on organisations left out of every step. A star marks the method that is used. An automatic pick is "
    "made anew in each fold, and its row counts the mistaken picks. Random items get the same fit as chosen ones, so "
    "the gap to them is the gain from choosing. The last column is the error on the top 30% of models, when fitted on "
    "the weaker half."
)
_METHOD_NAMES = {"random_mean": "random, plain mean"}
_FOUR = ["Error", "Bias", "Coverage", "Width"]
MIN_PAIRS = 30


def measured_of(suite: Suite) -> Figures:
    return {
        "calibration": suite.calibration_name,
        "benchmarks": {benchmark.key: benchmark.measured for benchmark in suite},
        "definitions": suite.benchmarks,
        **suite.measured,
    }


def measured(folder: Path, suite: Suite) -> Figures:
    """Read the figures that `tinyboard calibrate` wrote for the suite."""
    path = folder / "accuracy.json"
    try:
        return json.loads(path.read_bytes()) | {"definitions": suite.benchmarks}
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read. Give a folder that `tinyboard calibrate` wrote.") from error


def main_rows(benchmark: str | Benchmark) -> Figures:
    """Return the figures of the source with the most runs."""
    return max(get_benchmark(benchmark).measured["sources"], key=lambda group: group["runs"])


def _entries(figures: Figures) -> list[tuple[str, Benchmark, Figures]]:
    definitions = figures["definitions"]
    return [
        (markdown.text(definitions[key].title), definitions[key], of_benchmark)
        for key, of_benchmark in figures["benchmarks"].items()
    ]


def _runs(group: Figures) -> str:
    return f"{group['runs']:,}{' †' if group['runs'] < MIN_RUNS_FOR_QUANTILE else ''}"


def _error(figures: Figures) -> str:
    return f"{100 * figures['error']:.2f}"


def _four(figures: Figures) -> list[str]:
    return [_error(figures), signed(figures["bias"]), percent(figures["coverage"]), percent(figures["width"])]


def _caveats(figures: Figures) -> list[str]:
    return [
        f"{title}: {markdown.text(measured['caveat'])}"
        for title, _, measured in _entries(figures)
        if "caveat" in measured
    ]


def in_brief(suite: Suite) -> str:
    """Return the README's table of a suite's accuracy."""
    main = [main_rows(benchmark) for benchmark in suite]
    rows = [
        ["tinyboard's error", *(_error(group["value"]) for group in main)],
        ["The plain mean's error", *(_error(group["raw"]) for group in main)],
        ["True scores inside the 95% interval", *(f"{group['value']['coverage']:.0%}" for group in main)],
        ["Models measured", *(f"{group['runs']:,}" for group in main)],
    ]
    titles = (benchmark.title + " (mc1)" * benchmark.fractional for benchmark in suite)
    return "\n\n".join([table(["", *titles], rows), *_caveats(measured_of(suite))])


def _headline(figures: Figures) -> list[str]:
    rows = [
        [
            title,
            markdown.text(group["rows"]),
            _runs(group),
            *_four(group["value"]),
            _error(group["raw"]),
            percent(benchmark.paper_error) if benchmark.paper_error else "",
        ]
        for title, benchmark, of_benchmark in _entries(figures)
        for group in of_benchmark["sources"]
    ]
    has_paper = any(row[-1] for row in rows)
    heading, *rows = without_empty_columns(
        [["Benchmark", "Source", "Runs", *_FOUR, "Plain mean's error", "Paper's error"], *rows]
    )
    sources = "; ".join(f"*{name}* is {text}" for name, text in SOURCES.items() if any(row[1] == name for row in rows))
    parts = [
        "## The headline estimate",
        table(heading, rows, labels=2),
        f"Sources: {sources}. {_PAPER * has_paper}".strip(),
        *_caveats(figures),
    ]
    if average := figures.get("average"):
        parts.append(
            f"The mean of the {len(average['benchmarks'])} well-measured benchmarks, on {average['runs']:,} models: "
            f"error {_error(average)}, coverage {percent(average['coverage'])}, width {percent(average['width'])}. "
            "The error correlations behind its interval come from the same models."
        )
    if beyond := figures.get("extrapolation"):
        error, bias, coverage, width = _four(beyond)
        parts.append(
            f"Extrapolation, with ARC's {beyond['runs']} runs below {100 * beyond['cut']:.0f} hidden from the fit: "
            f"error {error}, bias {bias}, coverage {coverage}, width {width}."
        )
    return parts


def _section(
    title: str, introduction: str, heading: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1
) -> list[str]:
    listed = list(rows)
    return [f"## {title}", introduction, table(heading, listed, labels)] if listed else []


def _joint(figures: Figures, groups: str, title: str, introduction: str) -> list[str]:
    rows = (
        [name, group["rows"], _runs(group), " / ".join(_four(group["value"])), " / ".join(_four(group["joint"]))]
        for name, _, of_benchmark in _entries(figures)
        for group in (of_benchmark.get("joint") or {}).get(groups, ())
    )
    return _section(title, introduction, ["Benchmark", "Models", "Runs", "Headline", "Joint"], rows, labels=2)


def _method_label(method: str, figures: Figures) -> str:
    if method != figures["method"]:
        return _METHOD_NAMES.get(method, method)
    return f"automatic ({method}) *" if figures.get("automatic") else f"{method} *"


def method_rows(sizes: Sequence[tuple[int, Figures]]) -> list[list[str]]:
    """Return the rows that `shrink` prints: each method's figures at each size."""
    rows = [["Items", "Method", "Error", "Coverage", "Width", "Error on stronger models"]]
    for count, of_size in sizes:
        for method, of_method in of_size["methods"].items():
            figures = [
                _error(of_method),
                percent(of_method["coverage"]),
                percent(of_method["width"]),
                f"{100 * of_method['stronger']:.2f}",
            ]
            rows.append([str(count), _method_label(method, of_size), *figures])
    return rows


def _methods(figures: Figures) -> list[str]:
    shrunk = [
        (title, benchmark.count, of_benchmark)
        for title, benchmark, of_benchmark in _entries(figures)
        if "methods" in of_benchmark
    ]
    rows = ([title, *map(markdown.text, row)] for title, *size in shrunk for row in method_rows([tuple(size)])[1:])  # type: ignore[list-item]
    notes = [f"{title}: {markdown.text(note)}" for title, _, of_benchmark in shrunk for note in of_benchmark["notes"]]
    return _section("The choice of items", METHODS_NOTE, ["Benchmark", *method_rows([])[0]], rows, labels=3) + notes


def _differences_and_warnings(figures: Figures) -> list[str]:
    def pairs(kind: Figures | None) -> str:
        return f"{percent(kind['coverage'])} ({kind['pairs']:,})" if kind else "–"

    rates = ("order_shuffled", "order_real", "interleave_found", "unusual_real")
    rows = (
        [
            title,
            *(pairs(of_benchmark["pairs"].get(kind)) for kind in ("across", "within")),
            *(percent(of_benchmark["warnings"][rate]) for rate in rates),
        ]
        for title, _, of_benchmark in _entries(figures)
    )
    heading = ["Benchmark", "Across organisations", "Within one", "Shuffled runs called out of order", "Real ones"]
    introduction = (
        "Coverage of the interval of a difference, with the number of pairs; then the percentage of runs warned."
    )
    return _section(
        "Differences and warnings", introduction, [*heading, "8-process order found", "Real runs called unusual"], rows
    )


def _gate(figures: Figures) -> list[str]:
    cells: dict[tuple[float, int, str], dict[str, str]] = {}
    for title, _, of_benchmark in _entries(figures):
        for row in of_benchmark.get("gate", ()):
            counts = [row[outcome] for outcome in ("within", "undecided", "worse")]
            if sum(counts) >= MIN_PAIRS:
                shares = " / ".join(f"{100 * count / sum(counts):.0f}" for count in counts)
                cells.setdefault((row["tolerance"], row["change"], row["kind"]), {})[title] = shares

    def span(tolerance: float, change: int) -> str:
        low, high = (f"{100 * tolerance * edge:+zg}" for edge in CHANGES[change : change + 2])
        return f"below {high}" if change == 0 else f"above {low}" if change == len(CHANGES) - 2 else f"{low} to {high}"

    titles = [title for title, _, _ in _entries(figures)]
    rows = (
        [f"{100 * tolerance:g}", kind, span(tolerance, change), *(by_title.get(title, "–") for title in titles)]
        for (tolerance, change, kind), by_title in sorted(
            cells.items(), key=lambda cell: (cell[0][0], cell[0][2], cell[0][1])
        )
    )
    introduction = (
        "On real pairs, one benchmark at a time: the percentage judged within / undecided / worse, by the true change. "
        f"Near-copies differ on at most {NEAR_COPIES:.0%} of the items. A dash stands for fewer than {MIN_PAIRS} pairs."
    )
    return _section("The gate", introduction, ["Tolerance", "Pairs", "True change", *titles], rows, labels=3)


def _false_passes(figures: Figures) -> list[str]:
    cells: dict[tuple[str, float, float], dict[tuple[str, float], str]] = {}
    for title, _, of_benchmark in _entries(figures):
        for row in of_benchmark.get("false_passes", ()):
            if row["pairs"] >= MIN_PAIRS:
                share = percent(row["passed"] / row["pairs"]) + "†" * (row["pairs"] < MIN_RUNS_FOR_QUANTILE)
                cells.setdefault((row["by"], row["from"], row["to"]), {})[title, row["tolerance"]] = share

    names = {"score": "Baseline scores", "flipped": "Percent of answers flipped"}
    titles = [title for title, _, _ in _entries(figures)]
    rows = (
        [
            f"{names[by]}: {100 * low:g}-{100 * high:g}",
            *(" / ".join(shares.get((title, at), "–") for at in FALSE_PASS_TOLERANCES) for title in titles),
        ]
        for (by, low, high), shares in sorted(cells.items())
    )
    tolerances = " / ".join(f"{100 * tolerance:g}" for tolerance in FALSE_PASS_TOLERANCES)
    introduction = (
        "On real pairs whose true drop is at most one point past the tolerance: the percentage that the gate passes, "
        f"at tolerances of {tolerances}. † marks fewer than {MIN_RUNS_FOR_QUANTILE} pairs, and a dash fewer than "
        f"{MIN_PAIRS}. One run is in many pairs, so a cell is less sure than its count suggests."
    )
    return _section("False passes", introduction, ["Pairs", *titles], rows)


def _missing(figures: Figures) -> list[str]:
    rows = (
        [
            title,
            str(of_benchmark["missing"]["items"]),
            *(" / ".join(_four(of_benchmark["missing"][rows])) for rows in ("all", "weakest")),
        ]
        for title, _, of_benchmark in _entries(figures)
        if "missing" in of_benchmark
    )
    introduction = "With items removed at random. Each cell holds error / bias / coverage / width."
    return _section("Unanswered items", introduction, ["Benchmark", "Removed", "All runs", "The weakest fifth"], rows)


def _by_band(entry: Figures) -> str:
    groups = [*entry["sources"], *(band | {"rows": f"true score {band['rows']}"} for band in entry["bands"])]
    rows = (
        [markdown.text(group["rows"]), _runs(group), *(" / ".join(_four(group[name])) for name in ESTIMATORS)]
        for group in groups
    )
    return table(["Runs", "Count", *ESTIMATORS.values()], rows)


def summary(figures: Figures) -> str:
    lopsided = (
        "On models with at least two benchmarks. Each cell holds error / bias / coverage / width. The most lopsided "
        "models have a true score that their other scores predict worst."
    )
    return "\n\n".join(
        [
            _INTRODUCTION.format(name=markdown.text(figures["calibration"]), thin=MIN_RUNS_FOR_QUANTILE),
            *_headline(figures),
            *_joint(figures, "groups", "The joint estimate", lopsided),
            *_methods(figures),
            *_differences_and_warnings(figures),
        ]
    )


def details(figures: Figures) -> str:
    cells = "Each cell holds error / bias / coverage / width."
    return "\n\n".join(
        [
            *_gate(figures),
            *_false_passes(figures),
            *_missing(figures),
            *_joint(figures, "bands", "The joint estimate, by true score", cells),
            "## Every estimator, by source and score band",
            cells,
            *(f"### {title}\n\n{_by_band(of_benchmark)}" for title, _, of_benchmark in _entries(figures)),
        ]
    )


def page(figures: Figures) -> str:
    note = "`tinyboard accuracy` writes this page. [Method](../method.md) explains the estimators and their limits."
    return "\n\n".join(["# Accuracy", note, summary(figures), details(figures)]) + "\n"
