"""The commands that read or write a board: submit, amend, export, withdraw and copy."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from getpass import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from estimator import InputError, Run
from estimator.benchmarks import DEFAULT_SUITE, builtin_suites
from estimator.benchmarks.builtin import SUITES
from estimator.notices import first_few
from estimator.runs.run import in_best_suite
from leaderboard.cli.inputs import only_run, runs_in, suite_in, with_labels
from leaderboard.cli.scoring import score_table
from leaderboard.cli.terminal import complain, say, write_bytes, write_json
from leaderboard.common.deadline import one_request
from leaderboard.common.display import UNCHECKED_QUESTIONS, counted
from leaderboard.common.links import row_link
from leaderboard.common.settings import Settings, check_repo
from leaderboard.hosting.service import Service
from leaderboard.records import Submission
from leaderboard.records.drafts import amended, renamed
from leaderboard.records.facts import in_words
from leaderboard.records.public import encode_run
from leaderboard.records.tags import shows_questions
from leaderboard.stores import Contents, Store, copy_records, local_store, open_store

if TYPE_CHECKING:
    from leaderboard.board.live import LiveBoard


def _operator_service() -> Service:
    """Open the board without a login: whoever has its folder or token needs none, in a Space's terminal either."""
    return Service(replace(Settings.from_environment(), is_operator=True))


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
            (matches for text in wanted if text and (matches := [r for r in runs if text in (r.label, r.model)])), runs
        )
        runs = [only_run(named, arguments.paths[0], "Pick one with --run LABEL, or submit them all with --all.")]
    if not all(arguments.model or run.model for run in runs):
        raise InputError(f"{arguments.paths[0]}: nothing in it names the model. Add --model NAME.")
    runs = [replace(renamed(run, arguments.model), note=arguments.note or run.note) for run in runs]
    return with_labels(runs, labels)


def _login(account: str) -> tuple[str, str]:
    password = os.environ.get("TINYBOARD_PASSWORD") or (sys.stdin.isatty() and getpass(f"Password of {account}: "))
    if not password:
        raise InputError("--account needs its password. Put it in TINYBOARD_PASSWORD.")
    return account, password


def _receipts(arguments: Namespace, runs: list[Run]) -> Iterator[dict[str, Any]]:
    """Submit the runs, and yield each receipt as soon as it is known, since a hosted board may fail after some."""
    if not arguments.to:
        service = _operator_service()
        for receipt in service.submit_all(runs, author=arguments.author):
            yield receipt.to_dict() | {"link": row_link(service.settings.address, receipt.submission.id)}
        return
    from huggingface_hub import get_token

    from leaderboard.hosting.remote import submit_to

    login = _login(arguments.account) if arguments.account else None
    for run in runs:
        yield submit_to(
            arguments.to, run, get_token(), any_host=arguments.send_token, author=arguments.author, login=login
        )


def submit(arguments: Namespace) -> None:
    if arguments.account and not arguments.to:
        raise InputError("--account logs in to a hosted board. Give its address with --to.")
    runs = _chosen_runs(arguments)
    public = [Submission.of(run, run.model).run for run in runs]
    every = (answers for run in runs for answers in run.benchmarks.values())
    if titles := dict.fromkeys(answers.definition.title for answers in every if not shows_questions(answers)):
        complain(f"[unchecked] {', '.join(titles)}: {UNCHECKED_QUESTIONS} Its row says so.")
    if arguments.dry_run:
        for run in public:
            write_json(encode_run(run))
        return
    for run in runs:
        say(f"{run.title}\n\n" * (len(runs) > 1) + f"{score_table(run)}\n")
    say("Scores are in percent.\n")
    for receipt in _receipts(arguments, public):
        label = f" ({receipt['label']})" if receipt.get("label") else ""
        amended_facts = f", and now amended ({in_words(receipt['amended'])})" if receipt.get("amended") else ""
        outcome = "Submitted" if receipt["new"] else f"Already on the board{amended_facts}:"
        say(f"{receipt['link']}\n{outcome} {receipt['model']}{label}, id {receipt['id']}")


def _in_its_suite(row: Submission, arguments: Namespace) -> Run:
    """Return the row's run, in the suite that holds most of it."""
    run, chosen = row.run, suite_in(arguments)
    fitted = in_best_suite(run, [chosen] if chosen else builtin_suites())
    if len(fitted.benchmarks) < (1 if chosen else len(run.benchmarks)):
        raise InputError(f"The row {row.id} was made with other benchmarks. Give their files with --suite.")
    return fitted


def stored_run(key: str, arguments: Namespace) -> Run:
    """Return a row of the board that this machine's settings name."""
    service = _operator_service()
    service.store.refresh()
    return replace(_in_its_suite(service.row(key), arguments), place=Path(key).parts)


def amend(arguments: Namespace) -> None:
    service, pairs = _operator_service(), [pair.partition("=") for pair in arguments.full]
    if not all(sign for _, sign, _ in pairs):
        raise InputError("--full takes a benchmark and its score in percent, as in --full arc=61.5.")
    texts = {name: text for name in ("model", "label", "note") if (text := getattr(arguments, name)) is not None}
    with one_request():
        service.store.refresh()
        row = service.row(arguments.id)
        full = {key: text for key, _, text in pairs}
        run = amended(row.run, _in_its_suite(row, arguments).suite, texts, arguments.size, full)
        receipt = service.amend(row.id, run, author=row.author if arguments.author is None else arguments.author)
    say(f"{'Amended' if receipt.is_new else 'Nothing changed:'} {receipt.submission.model}, id {receipt.submission.id}")


def _board_to_export(arguments: Namespace, contents: Contents) -> tuple["LiveBoard", str]:
    """Return the board that --suite names, and a few of the tasks' boards for a message.

    A built-in suite comes before a task of its name, and so does a benchmark that has rows.
    """
    from leaderboard.board.live import LiveBoard
    from leaderboard.board.task_boards import TaskBoards

    task_boards, (name, *more) = TaskBoards(), arguments.suite or [DEFAULT_SUITE.key]
    directory = task_boards.directory(contents)
    tags = {tag for listed in contents.rows_by_tags for tag in listed.split()}
    filled = [each.key for suite in builtin_suites() for each in suite if each.digest in tags]
    is_builtin = name.lower() in (*SUITES, *filled)
    keys = first_few(list(directory.boards), 8)
    if not (more or is_builtin or name.endswith(".json")) and (board := directory.named(name)):
        return task_boards.live(board), keys
    try:
        return LiveBoard(suite_in(arguments) or DEFAULT_SUITE), keys
    except InputError as error:
        raise InputError(f"{error} Or choose the board of a task: {keys}." if keys else error) from None


def export(arguments: Namespace) -> None:
    from leaderboard.board.csv_file import csv_parts
    from leaderboard.board.export import json_parts
    from leaderboard.board.view import View

    contents = _read_reporting(_operator_service().store)
    live, keys = _board_to_export(arguments, contents)
    if arguments.estimator not in live.measures:
        raise InputError(
            f"This suite has no estimator {arguments.estimator}. Choose one of: {', '.join(live.measures)}."
        )
    asked = {"source": "submitted", "estimator": arguments.estimator, "size": arguments.size}
    board, view = live.of(contents), View.parse(asked, live.measures, live.suite)
    if others := len(contents.rows) - len(board.submissions):
        example = f", such as {keys}" if keys and live.suite.benchmarks else ""
        complain(f"Not exported: {counted(others, 'row')} of other suites. --suite chooses one{example}.")
    for part in (csv_parts if arguments.format == "csv" else json_parts)(board, view, board.positions(view), True):
        write_bytes(part)


def withdraw(arguments: Namespace) -> None:
    say(f"Withdrew {_operator_service().withdraw(arguments.id).model}. Its record stays in the history.")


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
