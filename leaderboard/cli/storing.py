"""The commands that read or write a board: submit, amend, export, withdraw and copy."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from estimator import InputError, Run, Scorecard
from estimator.benchmarks import DEFAULT_SUITE, builtin_suites
from leaderboard.cli.inputs import only_run, runs_in, suite_in, with_labels
from leaderboard.cli.scoring import score_table
from leaderboard.cli.terminal import complain, say, write_bytes, write_json
from leaderboard.common.display import counted
from leaderboard.common.settings import Settings, check_repo
from leaderboard.hosting.service import Service
from leaderboard.records import Submission
from leaderboard.records.drafts import amended
from leaderboard.records.public import encode_run
from leaderboard.reports.scores import calibration_of
from leaderboard.stores import Contents, Store, copy_records, local_store, open_store


def _own_service() -> Service:
    """Whoever has the store's folder or token needs no login, in a Space's terminal either."""
    return Service(replace(Settings.from_environment(), on_space=False))


def _read_reporting(store: Store) -> Contents:
    contents = store.refresh()
    for reason in contents.skipped:
        complain(f"skipped, and left in place: {reason}")
    return contents


def _chosen_runs(arguments: Namespace) -> list[Run]:
    runs, labels = runs_in(arguments), arguments.label
    if not arguments.all:
        # Of several runs, a label or a name that one of them has picks it.
        wanted = [*labels, arguments.model]
        named = next(
            (own for text in wanted if text and (own := [r for r in runs if text in (r.label, r.model)])), runs
        )
        runs = [only_run(named, arguments.paths[0], "Pick one with --run LABEL, or submit them all with --all.")]
    if not all(arguments.model or run.model for run in runs):
        raise InputError(f"{arguments.paths[0]}: nothing in it names the model. Add --model NAME.")
    return [
        replace(run, model=arguments.model or run.model, note=arguments.note or run.note)
        for run in with_labels(runs, labels)
    ]


def _receipts(arguments: Namespace, runs: list[Run]) -> list[dict[str, Any]]:
    if not arguments.to:
        return [receipt.to_dict() for receipt in _own_service().submit_all(runs, author=arguments.author)]
    from huggingface_hub import get_token

    from leaderboard.hosting.remote import submit_to

    return [submit_to(arguments.to, run, get_token(), any_host=arguments.send_token) for run in runs]


def submit(arguments: Namespace) -> None:
    runs = _chosen_runs(arguments)
    public = [Submission.of(run, run.model).run for run in runs]
    if arguments.dry_run:
        for run in public:
            write_json(encode_run(run))
        return
    for run in runs:
        say(f"{run.title}\n\n" * (len(runs) > 1) + f"{score_table(run)}\n")
    say(f"Scores in percent. Calibration: {calibration_of(list(map(Scorecard, runs)))}\n")
    for receipt in _receipts(arguments, public):
        label = f" ({receipt['label']})" if receipt.get("label") else ""
        outcome = "Submitted" if receipt["new"] else "Already on the board:"
        say(f"{outcome} {receipt['model']}{label}, id {receipt['id']}")


def stored_run(key: str, arguments: Namespace) -> Run:
    """A row of the board that this machine's settings name, in the suite that holds most of it."""
    service = _own_service()
    service.store.refresh()
    run, chosen = service.standing(key).run, suite_in(arguments)
    fitted = max(map(run.within, [chosen] if chosen else builtin_suites()), key=lambda own: len(own.benchmarks))
    if len(fitted.benchmarks) < (1 if chosen else len(run.benchmarks)):
        raise InputError(f"The row {key} was made with other benchmarks. Give their files with --suite.")
    return replace(fitted, place=Path(key).parts)


def amend(arguments: Namespace) -> None:
    service = _own_service()
    service.store.refresh()
    old, pairs = service.standing(arguments.id), [pair.partition("=") for pair in arguments.full]
    if not all(sign for _, sign, _ in pairs):
        raise InputError("--full takes a benchmark and its score in percent, as in --full arc=61.5.")
    texts = {name: text for name in ("model", "label", "note") if (text := getattr(arguments, name)) is not None}
    run = amended(old.run, stored_run(old.id, arguments).suite, texts, "", {key: text for key, _, text in pairs})
    receipt = service.amend(old.id, run, author=old.author if arguments.author is None else arguments.author)
    say(f"{'Amended' if receipt.is_new else 'Nothing changed:'} {receipt.submission.model}, id {receipt.submission.id}")


def export(arguments: Namespace) -> None:
    from leaderboard.board.export import file_parts, objects_of
    from leaderboard.board.live import LiveBoard
    from leaderboard.board.view import View

    service, suite = _own_service(), suite_in(arguments) or DEFAULT_SUITE
    contents, live = _read_reporting(service.store), LiveBoard(suite=suite)
    if arguments.estimator not in live.measures:
        raise InputError(
            f"This suite has no estimator {arguments.estimator}. Choose one of: {', '.join(live.measures)}."
        )
    board, view = live.of(contents), View(source="submitted", estimator=arguments.estimator)
    if others := len(contents.standing) - len(board.submissions):
        complain(f"Not exported: {counted(others, 'row')} of other suites. --suite chooses one.")
    for part in file_parts(objects_of(board, view, board.positions(view), True), arguments.format, suite):
        write_bytes(part)


def withdraw(arguments: Namespace) -> None:
    service = _own_service()
    service.store.refresh()
    say(f"Withdrew {service.withdraw(arguments.id).model}. Its record stays in the history.")


def _named_store(name: str, settings: Settings) -> Store:
    if name == "local":
        return local_store(settings)
    if name == "hub" and not settings.repo:
        raise InputError("`hub` stands for TINYBOARD_REPO, which is not set. Set it, or give OWNER/NAME.")
    return open_store(settings if name == "hub" else replace(settings, repo=check_repo(name, repr(name))))


def copy(arguments: Namespace) -> None:
    settings = Settings.from_environment()
    source, target = (_named_store(name, settings) for name in (arguments.source, arguments.target))
    contents = _read_reporting(source)
    if not contents.records:
        raise InputError(f"{arguments.source} has no records to copy. Check the name, and the order: SOURCE TARGET.")
    copied = copy_records(contents, target)
    say(f"Copied {counted(copied, 'record')}; {len(contents.records) - copied:,} were there already.")
