"""The commands that read or write a board: submit, export, withdraw and copy."""

from argparse import Namespace
from dataclasses import replace

from estimator import InputError, Run
from estimator.calibration import embedded
from leaderboard.cli.scoring import only_run, read_runs, score_table
from leaderboard.cli.terminal import complain, say, write_bytes, write_json
from leaderboard.display import counted
from leaderboard.public_run import encode_run
from leaderboard.records import Submission
from leaderboard.service import Service
from leaderboard.settings import Settings, check_repo
from leaderboard.stores import Contents, Store, copy_records, local_store, open_store


def _own_service() -> Service:
    """Whoever has the store's folder or token needs no login, in a Space's terminal either."""
    return Service(replace(Settings.from_environment(), on_space=False))


def _read_reporting(store: Store) -> Contents:
    contents = store.refresh()
    for reason in contents.skipped:
        complain(f"skipped, and left in place: {reason}")
    return contents


def _chosen_run(arguments: Namespace) -> Run:
    runs = read_runs(arguments.paths, arguments.benchmark, arguments.undo_interleave)
    named = [run for run in runs if run.model and run.model == arguments.model]
    run = only_run(named or runs, arguments.paths[0], "Give the files of one, or its name as --model.")
    if not (arguments.model or run.model):
        raise InputError(f"{arguments.paths[0]}: nothing in it names the model. Add --model NAME.")
    return run


def submit(arguments: Namespace) -> None:
    run = _chosen_run(arguments)
    public = Submission.of(run, arguments.model or run.model).run
    if arguments.dry_run:
        write_json(encode_run(public))
        return
    say(f"{score_table(run)}\n\nScores in percent. Calibration: {embedded().name}\n")
    if arguments.to:
        from huggingface_hub import get_token

        from leaderboard.remote import submit_to

        receipt = submit_to(arguments.to, public, get_token(), any_host=arguments.send_token)
    else:
        receipt = _own_service().submit(public, public.model).to_dict()
    say(f"{'Submitted' if receipt['new'] else 'Already on the board:'} {receipt['model']}, id {receipt['id']}")


def export(arguments: Namespace) -> None:
    from leaderboard.board.export import as_file, as_objects
    from leaderboard.board.live import LiveBoard
    from leaderboard.board.view import View

    board = LiveBoard().of(_read_reporting(_own_service().store))
    rows = board.select(View(source="submitted", estimator=arguments.estimator))
    objects = as_objects(board, rows, arguments.estimator, with_scores=arguments.format == "json")
    write_bytes(as_file(objects, arguments.format))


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
