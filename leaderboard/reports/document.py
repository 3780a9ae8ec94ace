"""A report to hand to a colleague: one HTML file that opens offline, or Markdown. Both are made of the same blocks.

Notes on the upload name its files, so they are left out.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jinja2
from plotly.offline import get_plotlyjs

from estimator import AnyCalibration, Comparison, Run, Scorecard, Table, __version__, gate, tabulate
from estimator.benchmarks import DEFAULT_SUITE
from estimator.benchmarks.builtin import SUITES
from estimator.scoring.joint import ASSUMPTION
from leaderboard.board.entry import Entry
from leaderboard.common.display import EVIDENCE, PROTOCOLS, bounds, percent, size, titles_by_warning, worded
from leaderboard.figures.model import against_full_scores
from leaderboard.figures.runs import over_steps
from leaderboard.reports import decisions, markdown
from leaderboard.reports.model_card import model_index

# Beyond this many runs, only the table and the best runs are shown.
MOST_IN_FULL = 12
BAR_WIDTH = 50


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "subheading", "text", "warning", "table", "code", "figure"]
    content: Any
    """Plain text, rows of it, or a figure."""
    as_text: str = ""
    """What stands in for a figure in Markdown."""


def _bars(rows: Sequence[tuple[str, Any]]) -> str:
    """Each interval on a scale from 0 to 100."""
    width, lines = max(len(name) for name, _ in rows), []
    for name, interval in rows:
        low, value, high = (round(BAR_WIDTH * x) for x in (interval.low, interval.value, interval.high))
        bar = "".join("o" if at == value else "-" if low <= at <= high else " " for at in range(BAR_WIDTH + 1))
        lines.append(f"{name:<{width}} 0 |{bar}| 100")
    return "\n".join(lines)


def _overview(table: Table) -> Iterator[Block]:
    yield Block("heading", "All runs")
    yield Block("table", decisions.table_rows(table))
    yield Block("text", decisions.TABLE_NOTE)
    yield Block("figure", over_steps(table), _bars([(row.card.run.name, row.mean) for row in table.rows if row.mean]))


def _comparison(comparison: Comparison, tolerance: float | None) -> Iterator[Block]:
    judged = None if tolerance is None else gate(comparison, tolerance)[0]
    yield Block("heading", f"B: {comparison.candidate.run.name} against A: {comparison.baseline.run.name}")
    if judged:
        yield Block("text", decisions.gate_words(judged, comparison.baseline.titles))
    if comparison.differences:
        yield Block("table", decisions.difference_rows(comparison, judged))
    if comparison.likelihoods:
        yield Block("table", decisions.likelihood_rows(comparison))
        yield Block("text", decisions.LIKELIHOOD_NOTE)
    yield from (Block("warning", worded(note.message, "terminal")) for note in comparison.notes)


def _command(card: Scorecard) -> str:
    run, suite = card.run, card.suite
    chosen = "" if suite.key == DEFAULT_SUITE.key else f" --suite {suite.key if suite.key in SUITES else 'FILE...'}"
    given = {"pretrained": run.model or "MODEL", "revision": run.details.revision}
    given["dtype"] = run.details.precision if "float" in (run.details.precision or "") else None
    arguments = shlex.quote(",".join(f"{name}={value}" for name, value in given.items() if value))
    template = " --apply_chat_template" * any(answers.chat_template for answers in run.benchmarks.values())
    return (
        f'lm_eval --model hf --model_args {arguments} --include_path "$(tinyboard tasks{chosen})" \\\n'
        f"        --tasks tinyboard{template} --log_samples --output_path out\ntinyboard score out{chosen}"
    )


def _run(entry: Entry) -> Iterator[Block]:
    run, details = entry.run, entry.run.details
    rows = [
        ["Benchmark", "Estimate", "95% interval", "Joint", "Plain mean", "Full score", "Items", "Shots", "Evidence"]
    ]
    for key, interval in entry.intervals.items():
        answers, joint, full = run.benchmarks.get(key), entry.joint.get(key), entry.full.get(key)
        row = [
            entry.titles[key],
            percent(interval.value),
            bounds(interval),
            f"{percent(joint.value)} ({bounds(joint)})" if joint else "",
        ]
        row += [percent(entry.estimates[key].raw) if answers else "", percent(full[0]) if full else ""]
        shots = "" if not answers or answers.shots is None else str(answers.shots)
        evidence = f"{EVIDENCE[answers.evidence]}, {PROTOCOLS[answers.protocol]}" if answers else ""
        rows.append([*row, str(len(answers.scores)) if answers else "", shots, evidence])
    yield Block("heading", run.title)
    yield Block("table", rows)
    if entry.joint:
        yield Block("text", ASSUMPTION)
    yield Block(
        "figure", against_full_scores(entry), _bars([(entry.titles[k], own) for k, own in entry.intervals.items()])
    )
    for warning, titles in titles_by_warning(entry.estimates).items():
        yield Block("warning", f"{titles} ({warning.code}): {worded(warning.message, 'terminal')}")
    for key, cause in run.left_out.items():
        yield Block("warning", f"({cause.code}) {cause.leaving_out(entry.titles.get(key, key)).message}")
    facts = {"Model": run.model, "Revision": details.revision, "Precision": details.precision, "Step": run.step}
    facts |= {
        "Size": details.parameters and size(details.parameters),
        "lm-eval": details.harness_version,
        "Note": run.note,
    }
    facts |= {"tinyboard": __version__, "Calibration": entry.suite.calibration_name, **run.settings}
    yield Block("subheading", "To reproduce it")
    yield Block(
        "table", [["Setting", "Value"], *([name, str(value)] for name, value in facts.items() if value is not None)]
    )
    yield Block(
        "text", "Add the settings above to this command. A value that starts with # is a hash of a private one."
    )
    yield Block("code", _command(entry))


def blocks_of(
    runs: Sequence[Run], calibration: AnyCalibration | None = None, tolerance: float | None = None
) -> list[Block]:
    """The first run, by step or else as given, is the baseline."""
    table = tabulate(runs, calibration)
    first, *others = table.rows
    if len(table.rows) > MOST_IN_FULL:
        others = sorted((row for row in others if row.best), key=lambda row: not row.top)[: MOST_IN_FULL - 1]
    introduction = "Estimates of full benchmark scores from a few items of each, in percent. They are no full results."
    blocks = [Block("text", introduction), *(_overview(table) if len(table.rows) > 1 else ())]
    for row in others:
        blocks += _comparison(Comparison(first.card, row.card), tolerance)
    for row in (first, *others):
        blocks += _run(Entry(row.card.run, calibration=calibration))
    return [
        *blocks,
        Block("heading", "For a model card's header"),
        Block("code", model_index([max(table.rows, key=lambda row: row.top).card])),
    ]


def as_markdown(blocks: Sequence[Block]) -> str:
    def written(block: Block) -> str:
        if block.kind == "table":
            return markdown.text_table(block.content)
        if block.kind in ("code", "figure"):  # indented, since no text can end such a block early
            lines = (block.as_text or block.content).replace("<", "‹").splitlines()  # a paste can lose the indent
            return "\n".join(f"    {line}" for line in lines)
        marks = {"heading": "## ", "subheading": "### ", "warning": "> ", "text": ""}
        return marks[block.kind] + markdown.text(block.content)

    return "\n\n".join(["# tinyboard report", *map(written, blocks)]) + "\n"


def as_html(blocks: Sequence[Block]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaderboard.reports"), autoescape=True, trim_blocks=True
    )
    template = environment.get_template("report.html")
    return template.render(blocks=blocks, plotly=get_plotlyjs(), filled=markdown.without_empty_columns)
