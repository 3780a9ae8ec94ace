"""The commands that set runs against each other: compare, table and report."""

import re
from argparse import Namespace
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import estimator
from estimator import Comparison, Gate, InputError, Run, Scorecard
from estimator.benchmarks import get_benchmark
from estimator.decisions.gate import overall
from estimator.resources import write_atomically
from leaderboard.cli.inputs import calibration_in, only_run, read_runs, runs_in, suite_in, with_labels
from leaderboard.cli.scoring import warning_lines
from leaderboard.cli.terminal import complain, say, write_bytes, write_json
from leaderboard.cli.terminal import table as as_text
from leaderboard.reports import decisions, markdown

REGRESSION = 1
STATUSES = {"within": 0, "worse": REGRESSION, "undecided": 4}
_ROW_ID = re.compile(r"[0-9a-f]{24}")


def _runs_at(name: str, arguments: Namespace) -> list[Run]:
    if _ROW_ID.fullmatch(name) and not Path(name).exists():
        from leaderboard.cli.storing import stored_run

        return [stored_run(name, arguments)]
    return read_runs([name], arguments.benchmark, suite=suite_in(arguments))


def _comparisons(arguments: Namespace) -> list[Comparison]:
    baseline = only_run(_runs_at(arguments.first, arguments), arguments.first, "Give the files of one as the baseline.")
    candidates = [run for name in arguments.second for run in _runs_at(name, arguments)]
    runs = with_labels(estimator.seen_together([baseline, *candidates]), arguments.label)
    calibration = calibration_in(arguments)
    first, *others = (Scorecard(run, calibration) for run in runs)
    only = arguments.only or ([get_benchmark(arguments.benchmark, [first.suite]).key] if arguments.benchmark else None)
    comparisons = [Comparison(first, other, only, arguments.flexible) for other in others]
    for own in comparisons:
        if not own.shared and arguments.tolerance is None:
            among = " among those chosen" if only else ""
            raise InputError(
                f"{first.run.name} and {own.candidate.run.name} have no benchmark in common{among}. Run the same tasks."
            )
    return comparisons


def _print_comparison(comparison: Comparison, gate: Gate | None) -> None:
    say(f"A: {comparison.baseline.run.title}\nB: {comparison.candidate.run.title}\n")
    say(as_text(decisions.difference_rows(comparison, gate)) + "\n")
    if comparison.likelihoods:
        say(f"{as_text(decisions.likelihood_rows(comparison))}\n\n{decisions.LIKELIHOOD_NOTE}\n")
    if gate:
        say(decisions.gate_words(gate, comparison.baseline.titles) + "\n")


def _warn(comparisons: Sequence[Comparison]) -> None:
    cards = [comparisons[0].baseline, *(own.candidate for own in comparisons)]
    sides = ["A", *(["B"] if len(cards) == 2 else [f"B ({card.run.name})" for card in cards[1:]])]
    for side, card in zip(sides, cards, strict=True):
        for line in warning_lines(card.run, card.estimates):
            complain(f"{side}: {line}")
    for message in dict.fromkeys(note.message for own in comparisons for note in own.notes):
        complain(message)


def compare(arguments: Namespace) -> int:
    comparisons = _comparisons(arguments)
    _warn(comparisons)
    gates = [] if arguments.tolerance is None else estimator.gate(comparisons, arguments.tolerance / 100)
    pairs, baseline = list(zip_longest(comparisons, gates)), comparisons[0].baseline
    outcome = overall(gate.outcome for gate in gates) if gates else None
    if arguments.json:
        candidates = [own.to_dict() | {"gate": gate and gate.to_dict()} for own, gate in pairs]
        shared = {"calibration": baseline.suite.calibration_name, "a": baseline.run.model, "outcome": outcome}
        write_json(shared | candidates[0] | {"candidates": candidates})
    else:
        for pair in pairs:
            _print_comparison(*pair)
        say(f"Scores in percent. Calibration: {baseline.suite.calibration_name}")
    regressed = any(entry.verdict == "worse" for own in comparisons for entry in own.differences.values())
    return REGRESSION if regressed and arguments.fail_on_regression else STATUSES[outcome or "within"]


def table(arguments: Namespace) -> None:
    runs = sorted(runs_in(arguments), key=lambda run: run.order)
    found = estimator.tabulate(with_labels(runs, arguments.label), calibration_in(arguments))
    for message in dict.fromkeys(f"[{note.code}] {note.message}" for run in runs for note in run.warnings):
        complain(message)
    note = f"{decisions.TABLE_NOTE} Scores in percent. Calibration: {found.rows[0].card.suite.calibration_name}"
    if arguments.format == "json":
        write_json([row.to_dict() for row in found.rows])
    elif arguments.format == "csv":
        write_bytes(decisions.table_csv(found))
    elif arguments.format == "markdown":
        say(f"{markdown.text_table(decisions.table_rows(found))}\n\n{markdown.text(note)}")
    else:
        say(f"{as_text(decisions.table_rows(found))}\n\n{note}")


def report(arguments: Namespace) -> None:
    from leaderboard.reports import document
    from leaderboard.reports.model_card import model_index

    out: Path = arguments.out
    writers = {".html": document.as_html, ".htm": document.as_html, ".md": document.as_markdown}
    if out.suffix.lower() not in (*writers, ".yaml", ".yml"):
        raise InputError(f"{out}: the ending tells the format. Use .html, .md, or .yaml for a model card's header.")
    runs, calibration = with_labels(runs_in(arguments), arguments.label), calibration_in(arguments)
    tolerance = None if arguments.tolerance is None else arguments.tolerance / 100
    if write := writers.get(out.suffix.lower()):
        content = write(document.blocks_of(runs, calibration, tolerance))
    else:
        content = model_index([Scorecard(run, calibration) for run in runs])
    try:
        write_atomically(out, content.encode())
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror}). Choose another --out.") from error
    say(f"Wrote {out}")
