"""The leaderboard's errors. Their messages are for users, and never hold a token."""

from estimator.errors import TinyboardError

# Over HTTP an error loses its class, so a StoreError is known by this title.
STORE_ERROR_TITLE = "Board unavailable"


class RefusedError(TinyboardError):
    """The caller may not do this, or not yet."""


class StoreError(TinyboardError):
    """A store, or a hosted board, could not be read or written."""


class UnloadedError(StoreError):
    """The board has not been read at all, so nothing is known of its rows."""


class LoadingError(UnloadedError):
    """The app has just started, and is still reading the board."""


class SignInError(RefusedError):
    """The caller is not signed in, or no longer."""
