"""Commands that the terminal advises, filled in with the user's own paths and flags."""

import json
from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from estimator import Comparison, Decision, Run
from estimator.decisions.reason import Reason, chosen_tasks
from estimator.readers.logs.run_note import record_in
from estimator.readers.logs.values import as_mapping
from leaderboard.cli.terminal import command, flag_words


def gate_flags(arguments: Namespace) -> dict[str, Any]:
    tolerance = None if arguments.tolerance is None else f"{arguments.tolerance:g}"
    return {"tolerance": tolerance, "flexible": arguments.flexible, "on": arguments.on != "each" and arguments.on}


def _repeated(arguments: Namespace, *names: str) -> list[str]:
    return [word for name in names for value in vars(arguments).get(name) or () for word in (f"--{name}", value)]


def replies_command(paths: Iterable[object], arguments: Namespace) -> str:
    """Return the command that writes all lost questions to a report."""
    names = ("benchmark", "suite", "only", "seed", "id_column", "calibration")
    flags = {name.replace("_", "-"): vars(arguments).get(name) or None for name in names} | gate_flags(arguments)
    words = [*paths, *flag_words(flags), *_repeated(arguments, "task", "metric"), "--replies", "--out", "lost.html"]
    return command("report", words)


def _folder_of(run: Run) -> tuple[Path, Mapping[str, Any]]:
    """Return where a run was read from, and what `tinyboard run` recorded there if it is a folder of that."""
    path = Path(*run.place)
    record = record_in(path.parent) if path.name.startswith("results_") else None
    return (path.parent, record) if record else (path, {})


def _own_settings(baseline: Mapping[str, Any], candidate: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flags by which the candidate was asked otherwise than its baseline. It inherits the others."""
    before, after = (as_mapping(record.get("settings")) for record in (baseline, candidate))
    flags = {
        "prompt": after.get("--prompt"),
        "system_instruction": after.get("--system_instruction") or "",
        "gen_kwargs": json.dumps(after["--gen_kwargs"]) if after.get("--gen_kwargs") else None,
        "apply_chat_template": bool(after.get("--apply_chat_template")),
    }
    return {
        name: x for name, x in flags.items() if (before.get(f"--{name}") or None) != (after.get(f"--{name}") or None)
    }


def _run_command(comparison: Comparison, arguments: Namespace) -> str | None:
    """Return the command that carries on both runs, if both are folders of `tinyboard run`."""
    (baseline, before), (out, after) = (_folder_of(card.run) for card in (comparison.baseline, comparison.candidate))
    models = [as_mapping(record.get("flags")) for record in (after, before)]
    if not all(models):
        return None
    own, theirs = ({name: flags.get(name) for name in ("url", "model", "model_args", "key-env")} for flags in models)
    answers = [
        [card.run.benchmarks[key] for key in comparison.shared] for card in (comparison.baseline, comparison.candidate)
    ]
    shots = next((other.shots for one, other in zip(*answers, strict=True) if one.shots != other.shots), None)
    flags = (
        own
        | {"out": out, "tasks": chosen_tasks(comparison), "num_fewshot": shots}
        | _own_settings(before, after)
        | {"baseline": baseline}
    )
    return command("run", [*flag_words(flags | gate_flags(arguments)), *flag_words(theirs, "--baseline-")])


def with_own_commands(decision: Decision, arguments: Namespace) -> list[Reason]:
    """Return the decision's reasons, with the runs' folders and addresses in place of placeholders."""
    return [
        reason._replace(commands=(filled,))
        if reason.is_for_run and (filled := _run_command(comparison, arguments))
        else reason
        for (comparison, _), reason in zip(decision.candidates, decision.reasons, strict=True)
    ]
