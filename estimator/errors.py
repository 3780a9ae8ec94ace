"""Errors whose message is written for the user: it names the place, the cause and the remedy."""


class TinyboardError(Exception):
    """Base of every error that is shown without a traceback."""


class InputError(TinyboardError, ValueError):
    """Scores, logs or arguments were refused."""


class ModelError(TinyboardError):
    """A model or its server failed in the middle of a run, which can go on later."""


class CalibrationError(TinyboardError, ValueError):
    """A calibration could not be found, read or used."""
