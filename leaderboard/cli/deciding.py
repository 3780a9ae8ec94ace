"""The commands that set runs against each other: compare, table and report."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

import estimator
from estimator import Comparison, Decision, InputError, Run
from estimator.decisions.baseline import baseline_first
from estimator.decisions.reason import Reason
from estimator.resources import write_atomically
from leaderboard.cli.advice import replies_command, with_own_commands
from leaderboard.cli.inputs import calibration_in, is_row_id, only_run, runs_as_given, runs_at, runs_in, with_labels
from leaderboard.cli.scoring import warning_line, warning_lines
from leaderboard.cli.terminal import REGRESSION, UNDECIDED, complain, paragraph, say, show, write_bytes, write_json
from leaderboard.common.display import IN_TERMINAL
from leaderboard.common.links import MAX_COMPARED, comparison_link
from leaderboard.common.settings import Settings
from leaderboard.reports import decisions, markdown, rankings
from leaderboard.reports.blocks import Block
from leaderboard.reports.scores import warnings_of

LOST_SHOWN = 3
STATUSES = {"within": 0, "worse": REGRESSION, "undecided": UNDECIDED}


def _decision(runs: list[Run], arguments: Namespace) -> Decision:
    """Judge the runs against the first, as the flags say."""
    baseline, *candidates = runs
    try:
        return estimator.judge(
            baseline,
            candidates,
            None if arguments.tolerance is None else arguments.tolerance / 100,
            only=arguments.only or ([arguments.benchmark] if arguments.benchmark else None),
            flexible=arguments.flexible,
            calibration=calibration_in(arguments),
            on=arguments.on,
        )
    except InputError:
        # The notes on the uploads may say why a benchmark is missing.
        for message in dict.fromkeys(warning_line(note) for run in runs for note in run.warnings):
            complain(message)
        raise


def print_decision(
    decision: Decision, reasons: Sequence[Reason], paths: Iterable[object], arguments: Namespace
) -> None:
    """Print the verdict and a few lost questions. `paths` are the runs', for the command that lists them all."""
    limit = max(LOST_SHOWN // len(decision.candidates), 1)
    lost = list(filter(None, (decisions.lost_blocks(*each, limit) for each in decision.candidates)))[:LOST_SHOWN]
    blocks = [*decisions.verdict_blocks(decision, arguments.details, reasons), *(x for each in lost for x in each)]
    if lost:
        blocks += [Block("text", "To read them all in full:"), Block("code", replies_command(paths, arguments))]
    show(blocks)


def warn_of(decision: Decision) -> None:
    for line in warning_lines(warnings_of(decision.cards, decision.judged_estimates)):
        complain(line)
    for note in decisions.distinct_notes(decision):
        complain(warning_line(note))


def _baseline_and_candidates(arguments: Namespace) -> list[Run]:
    first = runs_at(arguments.first, arguments)
    if arguments.second:
        baseline = only_run(first, arguments.first, "Give the files of one as the baseline.")
        return [baseline, *(run for name in arguments.second for run in runs_at(name, arguments))]
    # Only a table puts its runs in an order that its author chose.
    if len(first) < 2 or len({run.place for run in first}) > 1:
        raise InputError(
            f"{arguments.first}: not one table of several runs. Give the baseline, and then the runs to judge."
        )
    return first


def _link_to_rows(arguments: Namespace, decision: Decision) -> str | None:
    """Return the link to the same verdict on the page, if all runs are rows of the board and the page can show it."""
    keys = [arguments.first, *arguments.second]
    if not all(map(is_row_id, keys)) or not len({*keys}) == len(keys) <= MAX_COMPARED or arguments.calibration:
        return None
    comparison = decision.candidates[0][0]
    return comparison_link(
        Settings.from_environment().address,
        keys,
        tolerance="" if arguments.tolerance is None else f"{arguments.tolerance:.12g}",
        only=",".join(comparison.wanted if comparison.only else ()),
        flexible="true" * arguments.flexible,
        on="average" * (arguments.on == "average"),
    )


def compare(arguments: Namespace) -> int:
    arguments.replies = not arguments.json
    runs = with_labels(estimator.seen_together(_baseline_and_candidates(arguments)), arguments.label)
    decision = _decision(runs, arguments)
    comparisons = [comparison for comparison, _ in decision.candidates]
    for comparison in comparisons:
        if not comparison.differences and not decision.outcome:
            raise InputError(f"{comparison.notes[0].message} Run the same tasks for both.")
    link = _link_to_rows(arguments, decision)
    if arguments.json:
        write_json(decision.to_dict(IN_TERMINAL) | ({"link": link} if link else {}))
    else:
        print_decision(
            decision, with_own_commands(decision, arguments), [arguments.first, *arguments.second], arguments
        )
        if link:
            say(f"\n{link}")
    warn_of(decision)
    status = STATUSES[decision.outcome or "within"]
    if arguments.fail_on_regression and status != REGRESSION:
        statuses = set(map(_regression_status, comparisons))
        return REGRESSION if REGRESSION in statuses else max(status, *statuses)
    return status


def _regression_status(comparison: Comparison) -> int:
    """Say what --fail-on-regression finds in one candidate, and return the exit status for that."""
    drops = [key for key, change in comparison.differences.items() if change.verdict == "worse"]
    findings = (
        (comparison.regressions, "regressed on {}", REGRESSION),
        (list(comparison.obstacles), "cannot be cleared, since a run is broken on {}", UNDECIDED),
        (drops, "is lower on {}, but lost no more answers than chance explains (McNemar's test)", 0),
    )
    for keys, finding, status in findings:
        if keys:
            titles = ", ".join(dict.fromkeys(comparison.titles[key] for key in keys))
            complain(f"{comparison.candidate.run.name} {finding.format(titles)}.")
            return status
    return 0


def table(arguments: Namespace) -> None:
    runs = sorted(runs_in(arguments), key=lambda run: run.order)
    ranking = estimator.tabulate(with_labels(runs, arguments.label), calibration_in(arguments))
    blocks = [
        Block("verdict", rankings.table_verdict(ranking)),
        Block("table", rankings.table_rows(ranking, arguments.details)),
        Block("text", rankings.table_note(arguments.details)),
    ]
    if arguments.details and (suite := ranking.rows[0].card.suite).benchmarks:
        blocks.append(Block("text", f"Calibration: {suite.calibration_name}."))
    if arguments.format == "json":
        write_json([row.to_dict(IN_TERMINAL) for row in ranking.rows])
    elif arguments.format == "csv":
        write_bytes(rankings.table_csv(ranking))
    elif arguments.format == "markdown":
        say(markdown.of_blocks(blocks))
    else:
        show(blocks)
    for line in warning_lines(warnings_of([row.card for row in ranking.rows])):
        complain(line)


def report(arguments: Namespace) -> None:
    from leaderboard.reports import document
    from leaderboard.reports.model_card import model_index

    out: Path = arguments.out
    writers = {".html": document.as_html, ".htm": document.as_html, ".md": document.as_markdown}
    if out.suffix.lower() not in (*writers, ".yaml", ".yml"):
        raise InputError(f"{out}: the ending tells the format. Use .html, .md, or .yaml for a model card's header.")
    runs = with_labels(runs_as_given(arguments), arguments.label)
    is_one_set = len(arguments.paths) == 1
    runs = [runs[at] for at in baseline_first(runs)] if is_one_set else runs
    is_card = out.suffix.lower() not in writers
    if is_card and is_one_set and arguments.tolerance is None:
        only_run(runs, arguments.paths[0], "A model card describes one: choose it with --run.")
    decision = _decision(runs, arguments)
    warn_of(decision)
    if is_card:
        card = document.described(decision)
        if card.estimates.keys() <= card.broken.keys():
            raise InputError(
                f"{card.run.title} is broken on every task, so it gets no card. Mend it as the warnings say."
            )
        content, described = model_index(card), f", for {card.run.title}"
    else:
        blocks = document.blocks_of(decision, arguments.details, arguments.replies, is_one_set)
        content, described = writers[out.suffix.lower()](blocks), ""
    try:
        write_atomically(out, content.encode())
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror}). Choose another --out.") from error
    if decision.outcome:
        say(paragraph(decision.verdict))
    elif arguments.tolerance is not None:
        complain("There is only one run, so the report has no verdict. Give the baseline, and then the candidates.")
    say(f"Wrote {out}{described}")
