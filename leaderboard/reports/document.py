"""A report to hand to a colleague: one HTML file that opens offline, or Markdown. Both are made of the same blocks.

Notes on the upload name its files, so they are left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jinja2
from plotly.io import to_html
from plotly.offline import get_plotlyjs

from estimator import Comparison, Decision, Gate, Table, __version__, tabulate
from estimator.decisions.decision import metric_name
from estimator.messages import worded
from estimator.scoring.joint import ASSUMPTION
from leaderboard.board.entry import Entry
from leaderboard.common.display import (
    EVIDENCE,
    IN_TERMINAL,
    PROTOCOLS,
    SUBTASK,
    bounds,
    interval_text,
    percent,
    rests_on,
    size,
    titles_by_warning,
)
from leaderboard.figures.deeper import closing_intervals
from leaderboard.figures.model import against_full_scores
from leaderboard.figures.runs import over_steps
from leaderboard.reports import decisions, markdown, reproduce
from leaderboard.reports.model_card import model_index

# Beyond this many runs, only the tables, the baseline and the best runs are shown.
MAX_IN_FULL = 12
BAR_WIDTH = 50


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "subheading", "text", "warning", "table", "outcomes", "code", "figure"]
    content: Any
    """Plain text, rows of it, or a figure."""
    as_text: str = ""
    """What stands in for a figure in Markdown."""


def _bars(rows: Sequence[tuple[str, Any]]) -> str:
    """Draw each interval in text, on a scale from 0 to 100."""
    width, lines = max(len(name) for name, _ in rows), []
    for name, interval in rows:
        low, value, high = (round(BAR_WIDTH * x) for x in (interval.low, interval.value, interval.high))
        bar = "".join("o" if at == value else "-" if low <= at <= high else " " for at in range(BAR_WIDTH + 1))
        lines.append(f"{name:<{width}} 0 |{bar}| 100")
    return "\n".join(lines)


def _overview(table: Table) -> Iterator[Block]:
    yield Block("heading", "All runs")
    yield Block("table", decisions.table_rows(table))
    yield Block("text", decisions.table_note(table))
    yield Block("figure", over_steps(table), _bars([(row.card.run.name, row.mean) for row in table.rows if row.mean]))


def _verdict(decision: Decision) -> Iterator[Block]:
    yield Block("heading", "Decision")
    yield Block("outcomes", decisions.outcome_rows(decision))
    if summary := decisions.what_was_judged(decision):
        yield Block("text", summary)


def _comparison(comparison: Comparison, gate: Gate | None) -> Iterator[Block]:
    yield Block("heading", f"B: {comparison.candidate.run.title} against A: {comparison.baseline.run.title}")
    if gate:
        yield Block("text", gate.reason)
    if comparison.differences:
        yield Block("table", decisions.difference_rows(comparison, gate))
    if note := decisions.pairing_note(comparison):
        yield Block("text", note)
    if comparison.likelihoods:
        yield Block("table", decisions.likelihood_rows(comparison))
        yield Block("text", decisions.LIKELIHOOD_NOTE)
    yield from (
        Block("warning", worded(note.message, IN_TERMINAL)) for note in decisions.notes_beside(comparison, gate)
    )


def _run(entry: Entry) -> Iterator[Block]:
    run, details = entry.run, entry.run.details
    heading = ["Benchmark", "Estimate", "95% interval", "From the tiny items", "Joint", "Plain mean", "Full score"]
    rows = [[*heading, "Original’s full score", "Items", "Shots", "Evidence"]]
    for key, interval in entry.scores.items():
        tiny = entry.tiny.get(key) if key in entry.deep else None
        answers, joint, full = run.benchmarks.get(key), entry.joint.get(key), entry.full.get(key)
        row = [
            entry.titles[key],
            percent(interval.value),
            interval_text(interval),
            f"{percent(tiny.value)} ({bounds(tiny)})" if tiny else "",
            f"{percent(joint.value)} ({bounds(joint)})" if joint else "",
        ]
        row += [percent(entry.estimates[key].raw) if answers else "", percent(full[0]) if full else ""]
        row.append(percent(entry.original[key]) if key in entry.original else "")
        shots = "" if not answers or answers.shots is None else str(answers.shots)
        evidence = f"{EVIDENCE[answers.evidence]}, {PROTOCOLS[answers.protocol]}" if answers else ""
        metric = f"{metric_name(entry.estimates[key])}; " if answers and not answers.tiny_count else ""
        rows.append([*row, rests_on(interval), shots, metric + evidence])
        beneath = {"flexible, not ranked": entry.flexible[key]} if key in entry.flexible else {}
        beneath |= {part.definition.title: part for part in entry.subtasks.get(key, {}).values()}
        for title, part in beneath.items():
            figures = [SUBTASK + title, percent(part.value), interval_text(part)]
            rows.append([*figures, *[""] * (len(row) - len(figures)), rests_on(part), "", ""])
    yield Block("heading", run.title)
    yield Block("table", rows)
    if entry.joint:
        yield Block("text", ASSUMPTION)
    yield Block(
        "figure",
        against_full_scores(entry),
        _bars([(entry.titles[k], interval) for k, interval in entry.scores.items()]),
    )
    if closing := closing_intervals(entry):
        yield Block("figure", closing)
    for warning, titles in titles_by_warning(entry.estimates).items():
        yield Block("warning", f"{titles} ({warning.code}): {worded(warning.message, IN_TERMINAL)}")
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
    if any(value.startswith("#") for value in run.settings.values()):
        yield Block("text", "A value that starts with # is a hash of a private one.")
    if caveats := reproduce.caveats(run):
        yield Block("text", caveats)
    if commands := reproduce.commands(run):
        yield Block("code", commands)


def blocks_of(decision: Decision) -> list[Block]:
    """Return the report on a decision. One without candidates gives the report on its baseline alone."""
    calibration, runs = decision.baseline.calibration, [card.run for card in decision.cards]
    first_suite = next((run.suite.key for run in runs if run.suite.benchmarks), None)
    table = tabulate([run for run in runs if not run.suite.benchmarks or run.suite.key == first_suite], calibration)
    candidates = list(decision.candidates)
    if len(runs) > MAX_IN_FULL:
        best = [row.card.run.name for row in sorted(table.rows, key=lambda row: not row.top) if row.best]
        candidates = [each for each in candidates if each[0].candidate.run.name in best[: MAX_IN_FULL - 1]]
    introduction = "Estimates of full benchmark scores from a few items of each, in percent. Not full results."
    if any(card.deep for card in decision.cards):
        introduction = "Full benchmark scores, in percent: estimates from some items of each, unless marked exact."
    blocks = [Block("text", introduction)]
    if decision.outcome:
        blocks += _verdict(decision)
    if len(table.rows) > 1:
        blocks += _overview(table)
    for comparison, gate in candidates:
        blocks += _comparison(comparison, gate)
    shown = {runs[0].name, *(comparison.candidate.run.name for comparison, _ in candidates)}
    for run in (run for run in runs if run.name in shown):
        blocks += _run(Entry(run, calibration=calibration))
    tops = [row.card.run.name for row in table.rows if row.top]
    card = next((card for card in decision.cards if card.run.name in tops[:1]), decision.baseline)
    return [*blocks, Block("heading", f"For the model card of {card.run.title}"), Block("code", model_index(card))]


def as_markdown(blocks: Sequence[Block]) -> str:
    def written(block: Block) -> str:
        if block.kind in ("table", "outcomes"):
            return markdown.text_table(block.content, labels=2 if block.kind == "outcomes" else 1)
        if block.kind in ("code", "figure"):  # indented, since no text can end such a block early
            # A picture is not meant for copying, so its labels can be kept from ever being read as tags.
            text = block.content if block.kind == "code" else block.as_text.replace("<", "‹")
            return "\n".join(f"    {line}" for line in text.splitlines())
        marks = {"heading": "## ", "subheading": "### ", "warning": "> ", "text": ""}
        return marks[block.kind] + markdown.text(block.content)

    return "\n\n".join(["# tinyboard report", *filter(None, map(written, blocks))]) + "\n"


def as_html(blocks: Sequence[Block]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaderboard.reports"), autoescape=True, trim_blocks=True
    )
    template = environment.get_template("report.html")
    return template.render(blocks=blocks, plotly=get_plotlyjs(), to_html=to_html, filled=markdown.without_empty_columns)
