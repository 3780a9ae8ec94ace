"""The command line. Each command imports what it needs when it runs, so that `score` starts fast."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from estimator import TinyboardError
from estimator.errors import ModelError
from estimator.messages import Message
from leaderboard.cli.arguments import parser
from leaderboard.cli.terminal import INTERRUPTED, REFUSED, UNAVAILABLE, complain
from leaderboard.common.errors import StoreError

_OWN_PACKAGES = ("estimator", "leaderboard")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        command = getattr(import_module(f"leaderboard.cli.{arguments.module}"), arguments.command)
        status = command(arguments) or 0
        sys.stdout.flush()
    except TinyboardError as error:
        complain(Message("error: ", error))
        return UNAVAILABLE if isinstance(error, StoreError | ModelError) else REFUSED
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package in _OWN_PACKAGES:
            raise
        complain(f"error: `{arguments.command}` needs {package} and more. In tinyboard's folder, run: pip install .")
        return REFUSED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
