"""The command that asks a model: run."""

import inspect
import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from estimator import InputError
from estimator.errors import ModelError
from estimator.running import check_extra
from leaderboard.cli.terminal import complain

if TYPE_CHECKING:
    from estimator.rounds.request import Request

_GO_ON = "The answers so far are saved, and the same command carries on."


def _request(arguments: Namespace) -> "Request":
    from estimator.rounds.request import ModelFlags, pairs_in, request_of

    def model_flags(prefix: str) -> ModelFlags | None:
        url, model, model_args, key_env = (
            getattr(arguments, prefix.replace("-", "_") + name) for name in ("url", "model", "model_args", "key_env")
        )
        pairs = pairs_in(",".join(model_args), f"--{prefix}model_args")
        return ModelFlags(url, model, pairs, key_env, f"--{prefix}") if url or model else None

    if not (candidate := model_flags("")):
        raise InputError("Name the model: its address with --url, or its backend with --model and --model_args.")
    options = {name: getattr(arguments, name) for name in inspect.signature(request_of).parameters}
    options |= {name: options[name] / 100 for name in ("precision", "tolerance") if options[name] is not None}
    options |= {
        "model": candidate,
        "baseline_model": model_flags("baseline-"),
        "gen_kwargs": ",".join(arguments.gen_kwargs),
    }
    return request_of(**options)


@contextmanager
def _output_kept_clean() -> Iterator[None]:
    """Send to standard error whatever a backend prints, also from native code or a child process."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def run(arguments: Namespace) -> int:
    check_extra()
    started = time.monotonic()
    # These need the extra.
    from estimator.rounds.outcome import carry_out
    from leaderboard.cli.progress import ProgressLines
    from leaderboard.cli.run_summary import conclude

    request, lines = _request(arguments), ProgressLines()
    try:
        with lines.bar, _output_kept_clean():
            outcome = carry_out(request, lines.note, lines.show)
    except ModelError as error:
        raise ModelError(f"{error} {_GO_ON}") from error
    except KeyboardInterrupt:
        complain(f"Interrupted. {_GO_ON}")
        raise
    seconds = {
        "loading": time.monotonic() - started - outcome.asking_seconds,
        "model": outcome.asking_seconds - outcome.look_seconds,
        "between_rounds": outcome.look_seconds,
    }
    return conclude(arguments, outcome, seconds)
