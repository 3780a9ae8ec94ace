"""The command that asks a model: run."""

import os
import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import orjson

from estimator import InputError, Run
from estimator.errors import ModelError
from estimator.notices import first_few
from estimator.resources import write_atomically
from estimator.rounds.goals import Goal, Items, Precision, Tolerance
from leaderboard.cli import UNAVAILABLE
from leaderboard.cli.deciding import STATUSES, print_decision, warn_of
from leaderboard.cli.progress import ProgressLines
from leaderboard.cli.scoring import print_scores, warning_line, warning_lines
from leaderboard.cli.terminal import complain, say, write_json
from leaderboard.common.display import IN_TERMINAL, counted, duration
from leaderboard.reports.scores import score_report

if TYPE_CHECKING:
    from estimator.rounds.loop import Ending
    from estimator.rounds.side import Side
    from estimator.rounds.start import Ready, Request

_EXTRA_PACKAGES = ("lm_eval", "requests", "tenacity", "filelock")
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
    from estimator.rounds.start import ModelFlags, Request, pairs_in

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


def _words(flags: dict[str, Any], prefix: str = "--") -> list[str]:
    words = []
    for name, value in flags.items():
        if value is True or (value not in (None, [], ()) and value is not False):
            values = [] if value is True else value if isinstance(value, list | tuple) else [value]
            words += [prefix + name, *map(str, values)]
    return words


def _extending_commands(request: "Request", arguments: Namespace, ready: "Ready", count: int) -> list[str]:
    """Return the command that extends the baseline in step and, where it can be, one that extends it alone."""
    from estimator.rounds.folder import record_in

    assert request.baseline
    record, questions = record_in(request.baseline), ready.sides[-1].questions
    baseline_flags = record["flags"] if record else {"url": "URL"}
    names = ("num_fewshot", "gen_kwargs", "system_instruction", "include_path", "confirm_run_unsafe_code")
    asking = {"suite": request.suite, "tasks": () if request.suite else questions.names, "seed": request.seed or None}
    asking |= {name: getattr(arguments, name) for name in names}
    asking |= {"apply_chat_template": questions.is_chat and not ("url" in baseline_flags and request.model.url)}
    shared = [*_words(asking), *(word for metric in request.metrics for word in ("--metric", metric))]
    gate = {"baseline": request.baseline, "tolerance": f"{arguments.tolerance:g}", "flexible": arguments.flexible}
    gate |= {"on": arguments.on if arguments.on != "each" else None, "max-items": request.max_items}
    commands = [
        [
            *_words(request.model.public),
            *shared,
            "--out",
            str(request.out),
            *_words(gate),
            *_words(baseline_flags, "--baseline-"),
        ]
    ]
    if record:
        commands.append([*_words(baseline_flags), *shared, "--out", str(request.baseline), "--items", str(count)])
    return [shlex.join(["tinyboard", "run", *words]) for words in commands]


def _cost_line(side: "Side") -> str:
    cost, size = side.folder.cost, sum(benchmark.size for benchmark in side.questions.benchmarks)
    line = f"{side.folder.path}: {cost.items:,} of {size:,} items, {side.items_asked:,} of them asked now"
    if cost.prompt_tokens is not None and cost.completion_tokens is not None:
        line += f"; {cost.prompt_tokens:,} tokens in and {cost.completion_tokens:,} out"
    return line + f"; {cost.replies_at_limit:,} ended at the token limit" * bool(cost.replies_at_limit) + "."


def _unanswered(side: "Side") -> dict[str, str]:
    return {name: error for benchmark in side.questions.benchmarks for name, error in side.failed(benchmark).items()}


def _candidate_run(ready: "Ready", ending: "Ending") -> Run | None:
    return ready.sides[-1].run() if ending.look.figures or ending.look.broken else None


def _stop(request: "Request", ready: "Ready", ending: "Ending") -> str:
    """Return why the run stopped, as the JSON names it."""
    if ending.reason != "limit":
        return ending.reason
    short = [key for key, count in ending.look.open.items() if count > ending.counts[key]]
    if ready.stored_baseline and any(ending.counts[key] != request.max_items for key in short):
        return "short_baseline"
    return "max_items" if request.max_items else "no_more_items"


def _stop_lines(stop: str, ready: "Ready", ending: "Ending", commands: list[str]) -> list[str]:
    titles = {benchmark.key: benchmark.title for benchmark in ready.sides[-1].questions.benchmarks}
    short = ", ".join(titles[key] for key, count in ending.look.open.items() if count > ending.counts[key])
    if stop == "broken":
        causes = [f"{titles[key]}: {', '.join(codes)}" for key, codes in ending.look.broken.items()]
        causes = causes or [notice.code for _, notice in ending.faults]
        return [f"Stopped, since the run is broken ({'; '.join(causes)}). Mend that, and use a new folder."]
    if stop == "short_baseline":
        lines = [
            f"The baseline is too short to decide on {short}. This extends it in step with the candidate:",
            f"  {commands[0]}",
        ]
        return lines + [
            line
            for command in commands[1:]
            for line in ("Or extend it alone, and then run this again:", f"  {command}")
        ]
    if stop == "max_items":
        return [f"Stopped at --max-items, before the target was reached on {short}. With a higher one it carries on."]
    return [f"The target was not reached on {short}, which has no more items to ask."] * (stop == "no_more_items")


def _save_extended(request: "Request", ready: "Ready") -> list[str]:
    """Write a stored baseline together with its later items, so that other commands can read it."""
    from estimator.rounds.baseline import Extension

    side = ready.sides[0]
    if not isinstance(side, Extension) or not side.folder.items:
        return []
    file = side.folder.path.with_name(f"{side.folder.path.name}.json")
    write_atomically(
        file, orjson.dumps(score_report([side.run()], None, IN_TERMINAL), option=orjson.OPT_APPEND_NEWLINE)
    )
    return [f"{file} holds the baseline with its new items. Use it in place of {request.baseline}."]


def _conclude(
    request: "Request", arguments: Namespace, ready: "Ready", ending: "Ending", seconds: dict[str, float]
) -> int:
    """Print the result, and return the exit status."""
    decision, stop = ending.look.decision, _stop(request, ready, ending)
    candidate = None if decision else _candidate_run(ready, ending)
    count = max(ending.look.open.values(), default=0)
    commands = _extending_commands(request, arguments, ready, count) if stop == "short_baseline" else []
    for place, notice in ending.faults:
        complain(warning_line(notice, place))
    unanswered = {str(side.folder.path): failures for side in ready.sides if (failures := _unanswered(side))}
    for path, failures in unanswered.items():
        complain(
            f"{path}: {counted(len(failures), 'item')} got no answer ({first_few(list(failures), 5)}), and count as "
            f"unanswered. The first failed with: {next(iter(failures.values()))}. The same command asks them again."
        )
    lines = [*_stop_lines(stop, ready, ending, commands), *_save_extended(request, ready)]
    if decision:
        warn_of(decision)
    if arguments.json:
        content = (
            decision.to_dict(IN_TERMINAL)
            if decision
            else score_report([candidate] if candidate else [], None, IN_TERMINAL)
        )
        models = [
            {
                "folder": str(side.folder.path),
                **asdict(side.folder.cost),
                "items_asked": side.items_asked,
                "unanswered": list(_unanswered(side)),
            }
            for side in ready.sides[::-1]
        ]
        faults = [notice.to_dict(IN_TERMINAL) for _, notice in ending.faults]
        write_json(
            content
            | {
                "run": {
                    "stop": stop,
                    "items": ending.counts,
                    "folders": models,
                    "seconds": seconds,
                    "faults": faults,
                    "commands": commands,
                }
            }
        )
        for line in [*(warning_lines(candidate, candidate.estimates()) if candidate else []), *lines]:
            complain(line)
    else:
        if decision:
            print_decision(decision)
        elif candidate:
            print_scores([candidate], None)
        say("\n".join(["", *map(_cost_line, ready.sides), f"It took {duration(sum(seconds.values()))}.", *lines]))
    if decision and decision.outcome and (stop != "broken" or decision.outcome == "worse"):
        return STATUSES[decision.outcome]
    return STATUSES["undecided"] if stop == "broken" else UNAVAILABLE if unanswered else 0


def run(arguments: Namespace) -> int:
    goal = _goal(arguments)
    if not all(map(find_spec, _EXTRA_PACKAGES)):
        raise InputError('`run` needs lm-eval. In tinyboard\'s folder, run: pip install ".[run]"')
    started = time.monotonic()
    from estimator.rounds.loop import Rounds
    from estimator.rounds.start import prepared

    request = _request(arguments, goal)
    try:
        with ProgressLines(sys.stderr) as lines, _output_kept_clean(), prepared(request, lines.note) as ready:
            for side in ready.sides:
                lines.note(side.introduction)
            asking = time.monotonic()
            baseline = ready.baseline if request.baseline else None
            ending = Rounds(ready.sides, baseline, goal, ready.limits, lines.show, not arguments.keep_going).run()
    except ModelError as error:
        raise ModelError(f"{error} {_GO_ON}") from error
    except KeyboardInterrupt:
        complain(f"Interrupted. {_GO_ON}")
        raise
    in_harness = sum(side.model_seconds for side in ready.sides)
    seconds = {
        "loading": asking - started,
        "model": in_harness,
        "between_rounds": time.monotonic() - asking - in_harness,
    }
    return _conclude(request, arguments, ready, ending, seconds)
