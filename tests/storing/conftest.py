import pytest

from leaderboard.stores.hub import HubStore
from leaderboard.stores.hub_calls import RetryPolicy
from tests.support.standin_hub import OWNER_TOKEN

REPO = "owner/board"
QUICK = RetryPolicy(attempts=4, first_wait=0.001, timeout=10, deadline=30)


@pytest.fixture
def replica(hub, tmp_path):
    """Opens a store on the stand-in Hub; by default with an empty mirror, as after a Space's restart."""
    opened = []

    def open_replica(mirror=None, token=OWNER_TOKEN, retry_policy=QUICK):
        opened.append(HubStore(REPO, token, tmp_path / (mirror or f"mirror-{len(opened)}"), retry_policy))
        return opened[-1]

    yield open_replica
    for store in opened:
        store.close()
