"""A report to hand to a colleague: one HTML file that opens offline, or Markdown. Both are made of the same blocks.

It is made to be shared, so it names no file, and holds questions and replies only on request.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import jinja2
from plotly.io import to_html
from plotly.offline import get_plotlyjs

from estimator import Decision, Scorecard, Table, __version__, tabulate
from estimator.decisions.decision import metric_name
from estimator.messages import worded
from estimator.notices import in_bytes
from estimator.scoring.joint import ASSUMPTION
from leaderboard.board.entry import Entry
from leaderboard.common.display import EVIDENCE, IN_TERMINAL, PROTOCOLS, percent, size
from leaderboard.figures.deeper import closing_intervals
from leaderboard.figures.model import against_full_scores
from leaderboard.figures.runs import over_steps
from leaderboard.reports import decisions, markdown, rankings, reproduce
from leaderboard.reports.blocks import Block, Rows, without_empty_columns, word_columns
from leaderboard.reports.model_card import model_index
from leaderboard.reports.scores import score_rows, warnings_of

# Beyond this many runs, only the tables, the baseline and the best runs are shown.
MAX_IN_FULL = 12
BAR_WIDTH = 50


def _bars(rows: Sequence[tuple[str, Any]]) -> str:
    """Draw each interval in text, on a scale from 0 to 100."""
    width, lines = max(len(name) for name, _ in rows), []
    for name, interval in rows:
        low, value, high = (round(BAR_WIDTH * x) for x in (interval.low, interval.value, interval.high))
        bar = "".join("o" if at == value else "-" if low <= at <= high else " " for at in range(BAR_WIDTH + 1))
        lines.append(f"{name:<{width}} 0 |{bar}| 100")
    return "\n".join(lines)


def _ranking(table: Table, details: bool) -> Iterator[Block]:
    yield Block("verdict", rankings.table_verdict(table))
    yield Block("table", rankings.table_rows(table, details))
    yield Block("text", rankings.table_note(details))
    yield Block("figure", over_steps(table), _bars([(row.card.run.name, row.mean) for row in table.rows if row.mean]))


def _warnings(decision: Decision) -> Iterator[Block]:
    for warning, concerned in warnings_of(decision.cards, decision.judged_estimates, names_files=False).items():
        yield Block(
            "warning", f"{concerned}{': ' * bool(concerned)}{worded(warning.message, IN_TERMINAL)} [{warning.code}]"
        )
    for note in decisions.distinct_notes(decision):
        yield Block("warning", worded(note.message, IN_TERMINAL))


def _how_it_was_asked(entry: Entry) -> Rows:
    rows = [["Task", "Published score", "Original’s full score", "Metric", "Shots", "Evidence"]]
    for key, estimate in entry.estimates.items():
        answers, (full, source) = estimate.answers, entry.full.get(key, (0, None))
        has_protocol = answers.tiny_count or answers.protocol == "non-standard"
        rows.append(
            [
                entry.titles[key],
                percent(full) if source == "published" else "",
                percent(entry.original[key]) if key in entry.original else "",
                metric_name(estimate),
                "" if answers.shots is None else str(answers.shots),
                EVIDENCE[answers.evidence] + f", {PROTOCOLS[answers.protocol]}" * bool(has_protocol),
            ]
        )
    return rows


def _run(entry: Entry, in_detail: bool, warnings: Sequence[Block]) -> Iterator[Block]:
    run, details = entry.run, entry.run.details
    yield Block("heading", run.title)
    yield Block("table", score_rows(entry, in_detail))
    yield from warnings
    if in_detail and entry.joint:
        yield Block("text", ASSUMPTION)
    yield Block(
        "figure",
        against_full_scores(entry),
        _bars([(entry.titles[key], interval) for key, interval in entry.scores.items()]),
    )
    if in_detail and (closing := closing_intervals(entry)):
        yield Block("figure", closing)
    facts = {"Model": run.model, "Revision": details.revision, "Precision": details.precision, "Step": run.step}
    facts |= {
        "Size": details.parameters and size(details.parameters),
        "File size": run.file_size and in_bytes(run.file_size),
        "lm-eval": details.harness_version,
        "Note": run.note,
    }
    calibration = entry.suite.calibration_name if entry.is_calibrated else None
    facts |= {"tinyboard": __version__, "Calibration": calibration, **run.settings}
    yield Block("subheading", "To reproduce it")
    yield Block("table", _how_it_was_asked(entry))
    yield Block(
        "table", [["Setting", "Value"], *([name, str(value)] for name, value in facts.items() if value is not None)]
    )
    if any(value.startswith("#") for value in run.settings.values()):
        yield Block("text", "A value that starts with # is a hash of a private one.")
    if caveats := reproduce.caveats(run):
        yield Block("text", caveats)
    if commands := reproduce.commands(run):
        yield Block("code", commands)


def _table_of(decision: Decision) -> Table:
    runs = [card.run for card in decision.cards]
    first_suite = next((run.suite.key for run in runs if run.suite.benchmarks), None)
    of_suite = [run for run in runs if not run.suite.benchmarks or run.suite.key == first_suite]
    return tabulate(of_suite, decision.baseline.calibration)


def described(decision: Decision, table: Table | None = None, is_ranking: bool = False) -> Scorecard:
    """Return the run that the model card is for: a candidate, unless the report is only about which run is best."""
    cards = decision.passing or decision.cards[0 if is_ranking else 1 :] or [decision.baseline]
    if decision.smallest or len(cards) == 1:
        return decision.smallest or cards[0]
    rows = (table or _table_of(decision)).rows
    rows = sorted(rows, key=lambda row: (not row.top, bool(row.broken), -(row.mean.value if row.mean else 0)))
    return next((card for row in rows for card in cards if card.run.name == row.card.run.name), cards[0])


def blocks_of(
    decision: Decision, details: bool = False, replies: bool = False, is_ranking: bool = False
) -> list[Block]:
    """Return the report on a decision. One without candidates gives the report on its baseline alone.

    Args:
        decision: The runs, with the verdict on each.
        details: Whether to add other estimators, likelihoods and notes on the method.
        replies: Whether to add the questions that each candidate lost, with both replies.
        is_ranking: Whether the runs came as one set, so that without a tolerance it opens on which is the best.
    """
    calibration, runs = decision.baseline.calibration, [card.run for card in decision.cards]
    table = _table_of(decision)
    is_ranking = (is_ranking or (table.has_steps and len(runs) > 2)) and len(table.rows) > 1 and not decision.outcome
    card, shown = described(decision, table, is_ranking), [run.name for run in runs]
    if len(runs) > MAX_IN_FULL:
        best = [row.card.run.name for row in sorted(table.rows, key=lambda row: not row.top) if row.best]
        shown = [runs[0].name, card.run.name, *best[: MAX_IN_FULL - 2]]
    blocks = []
    if is_ranking:
        blocks += [*_ranking(table, details), Block("heading", f"Against {decision.baseline.run.title}")]
    if decision.candidates:
        blocks += decisions.verdict_blocks(decision, details)
    warnings = list(_warnings(decision))
    blocks += warnings * bool(decision.candidates)
    for comparison, gate in decision.candidates if replies else ():
        blocks += decisions.lost_blocks(comparison, gate)
    if len(table.rows) > 2 and not is_ranking:
        blocks += [Block("heading", "All runs"), *_ranking(table, details)]
    for run in (run for run in runs if run.name in shown):
        blocks += _run(Entry(run, calibration=calibration), details, [] if decision.candidates else warnings)
    heading = Block("heading", f"For the model card of {card.run.title}")
    return [*blocks, heading, Block("code", model_index(card))]


def as_markdown(blocks: Sequence[Block]) -> str:
    return f"# tinyboard report\n\n{markdown.of_blocks(blocks)}\n"


def as_html(blocks: Sequence[Block]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaderboard.reports"), autoescape=True, trim_blocks=True
    )
    template = environment.get_template("report.html")
    helpers = {"to_html": to_html, "filled": without_empty_columns, "word_columns": word_columns}
    return template.render(blocks=blocks, plotly=get_plotlyjs(), **helpers)
