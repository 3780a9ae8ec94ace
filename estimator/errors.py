"""Errors whose message is written for the user: it names the place, the cause and the remedy."""

from collections.abc import Sequence


class TinyboardError(Exception):
    """Base of every error that is shown without a traceback."""


class InputError(TinyboardError, ValueError):
    """Scores, logs or arguments were refused."""


class AmbiguousColumnsError(InputError):
    """A table needs its column of ids or of scores named. A list has the choices, or is empty if none is needed."""

    def __init__(self, message: str, id_columns: Sequence[str] = (), score_columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.id_columns, self.score_columns = id_columns, score_columns


class ModelError(TinyboardError):
    """A model or its server failed in the middle of a run, which can go on later."""


class CalibrationError(TinyboardError, ValueError):
    """A calibration could not be found, read or used."""
