"""Where records are kept: a local folder or a Hub dataset, with one layout and one interface."""

from leaderboard.common.settings import Settings
from leaderboard.stores.base import Contents, Store
from leaderboard.stores.commits import CommitBudget
from leaderboard.stores.local import LocalStore

__all__ = ["Contents", "LocalStore", "Store", "copy_records", "local_store", "open_store"]

COPIED_AT_ONCE = 5_000


def local_store(settings: Settings) -> LocalStore:
    return LocalStore(settings.home / "board", settings.home / "cache" / "board-index.jsonl.gz")


def open_store(settings: Settings) -> Store:
    if not settings.repo:
        return local_store(settings)
    from leaderboard.stores.hub import HubStore  # the Hub client is slow to import

    return HubStore(
        settings.repo, settings.token, settings.home / "mirror", budget=CommitBudget(settings.commits_per_hour)
    )


def copy_records(source: Contents, target: Store) -> int:
    """Add to `target` the submissions and withdrawals that it lacks, and return their number."""
    present = target.refresh()
    missing = [key for key, head in source.heads.items() if present.lacks(key, head.created)]
    for start in range(0, len(missing), COPIED_AT_ONCE):
        target.add([source.records[key] for key in missing[start : start + COPIED_AT_ONCE]])
    return len(missing)
