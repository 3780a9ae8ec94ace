"""Where records are kept: a local folder or a Hub dataset, with one layout and one interface."""

from leaderboard.settings import Settings
from leaderboard.stores.base import Contents, Store
from leaderboard.stores.local import LocalStore

__all__ = ["Contents", "LocalStore", "Store", "copy_records", "local_store", "open_store"]


def local_store(settings: Settings) -> LocalStore:
    return LocalStore(settings.home / "board")


def open_store(settings: Settings) -> Store:
    if not settings.repo:
        return local_store(settings)
    from leaderboard.stores.hub import HubStore  # the Hub client is slow to import

    return HubStore(settings.repo, settings.token, settings.home / "mirror")


def copy_records(source: Contents, target: Store) -> int:
    """Add to `target` the submissions and withdrawals that it lacks, and return their number."""
    present = target.refresh().records
    missing = [record for record in source.records.values() if record.id not in present]
    target.add(missing)
    return len(missing)
