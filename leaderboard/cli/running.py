"""The command that asks a model: run."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from typing import TYPE_CHECKING

from estimator import InputError
from estimator.errors import ModelError
from estimator.rounds.goals import Goal, Items, Precision, Tolerance
from leaderboard.cli.terminal import complain

if TYPE_CHECKING:
    from estimator.rounds.request import Request

_EXTRA_PACKAGES = ("lm_eval", "openai")
_GO_ON = "The answers so far are saved, and the same command carries on."


def _goal(arguments: Namespace) -> Goal:
    if (arguments.baseline is None) != (arguments.tolerance is None):
        raise InputError("--baseline and --tolerance go together. Give both.")
    if arguments.baseline is not None:
        if arguments.keep_going:
            raise InputError("A broken run never passes the gate, so --keep-going cannot go with --baseline.")
        return Tolerance(arguments.tolerance / 100, arguments.on, arguments.flexible)
    if arguments.baseline_url or arguments.baseline_model:
        raise InputError("Name the folder for the baseline's answers with --baseline, and give --tolerance.")
    return Items(arguments.items) if arguments.precision is None else Precision(arguments.precision / 100)


def _request(arguments: Namespace, goal: Goal) -> "Request":
    from estimator.rounds.questions import Prompting
    from estimator.rounds.request import ModelFlags, Request, pairs_in

    def model_flags(prefix: str) -> ModelFlags | None:
        url, model, model_args, key_env = (
            getattr(arguments, prefix.replace("-", "_") + name) for name in ("url", "model", "model_args", "key_env")
        )
        return ModelFlags(url, model, ",".join(model_args), key_env, f"--{prefix}") if url or model else None

    if not (candidate := model_flags("")):
        raise InputError("Name the model: its address with --url, or its backend with --model and --model_args.")
    return Request(
        model=candidate,
        out=arguments.out,
        goal=goal,
        prompting=Prompting(
            arguments.num_fewshot,
            pairs_in(",".join(arguments.gen_kwargs), "--gen_kwargs"),
            arguments.system_instruction,
            arguments.apply_chat_template,
            arguments.include_path,
            arguments.confirm_run_unsafe_code,
        ),
        suite=arguments.suite or (),
        tasks=arguments.tasks or (),
        metrics=arguments.metric or (),
        seed=arguments.seed,
        max_items=arguments.max_items,
        repeats=arguments.repeats,
        baseline=arguments.baseline,
        baseline_model=model_flags("baseline-"),
        is_same_model=arguments.same_model,
    )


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
    goal = _goal(arguments)
    if not all(map(find_spec, _EXTRA_PACKAGES)):
        raise InputError('`run` needs lm-eval and openai. In tinyboard\'s folder, run: pip install ".[run]"')
    started = time.monotonic()
    # These need the extra.
    from estimator.rounds.loop import Rounds
    from estimator.rounds.start import prepared
    from leaderboard.cli.progress import ProgressLines
    from leaderboard.cli.run_summary import conclude

    request, lines = _request(arguments, goal), ProgressLines()
    try:
        with lines.bar, _output_kept_clean(), prepared(request, lines.note) as ready:
            for model_run in ready.model_runs:
                lines.note(model_run.introduction)
            asking = time.monotonic()
            baseline = ready.baseline if request.baseline else None
            ending = Rounds(ready.model_runs, baseline, goal, ready.limits, lines.show, not arguments.keep_going).run()
    except ModelError as error:
        raise ModelError(f"{error} {_GO_ON}") from error
    except KeyboardInterrupt:
        complain(f"Interrupted. {_GO_ON}")
        raise
    in_harness = sum(model_run.model_seconds for model_run in ready.model_runs)
    seconds = {
        "loading": asking - started,
        "model": in_harness,
        "between_rounds": time.monotonic() - asking - in_harness,
    }
    return conclude(ready.request, arguments, ready, ending, seconds)
