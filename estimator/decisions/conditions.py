"""Whether two runs were asked and graded alike, so that their difference is the models'."""

from collections.abc import Mapping
from dataclasses import replace

from estimator.answers import protocol
from estimator.answers.question_checksums import QUESTIONS_CHECKSUM
from estimator.runs import Run

_ASPECTS = ("prompt", "target", "filter", "grader", "stop_strings", "decoding", "repeats", "examples")
_SHOWN = ("task version", "number of examples", "token limit")
# Faults by which a baseline shows that the token limit was too low for it too.
_LACK_OF_ROOM = ("cut_off", "empty")


def _token_limits(baseline: Run, candidate: Run, key: str) -> list[object]:
    """Return both runs' limits of new tokens; None for one that is not known."""
    one, other = baseline.benchmarks[key], candidate.benchmarks[key]
    if one.prompt_checksum and one.prompt_checksum == other.prompt_checksum and not (one.setup and other.setup):
        return [protocol.token_limit(run.settings) or "the task's" for run in (baseline, candidate)]
    return [one.setup.get("token_limit"), other.setup.get("token_limit")]


def _setup(run: Run, key: str, is_same_task: bool) -> dict[str, object]:
    """Return what a run tells of how it was asked; None for what it does not.

    A tiny task and its full task are configured apart. Then only their departures from the standard can be compared.
    """
    answers = run.benchmarks[key]
    setup: Mapping[str, object] = answers.setup
    if not (is_same_task and "task" in setup):
        is_edited = not {"edited_prompt", "renamed_task"}.isdisjoint(answers.departures)
        samples = not {"sampling", "forced_sampling"}.isdisjoint(answers.departures)
        setup = {} if answers.shots is None else {"prompt": is_edited, "decoding": samples}
    if answers.definition.is_question_file:  # its configuration holds no prompt
        setup = {**setup, "prompt": run.settings.get("prompt", "")}
    return {
        "task version": setup.get("version"),
        "text of the questions": answers.setup.get(QUESTIONS_CHECKSUM),
        **{name.replace("_", " "): setup.get(name) for name in _ASPECTS},
        "number of examples": answers.shots,
        "seed of the examples": run.settings.get("fewshot_seed", "") if run.settings and answers.shots else None,
        "use of the BOS token": run.settings.get("add_bos_token"),
        "use of a chat template": answers.chat_template,
        "system prompt": run.settings.get("system_prompt", "") if run.settings else None,
    }


def setup_changes(baseline: Run, candidate: Run, key: str) -> list[str]:
    """Name what differs in how two runs were asked and graded on a task, as far as both tell."""
    is_same_task = baseline.benchmarks[key].setup.get("task") == candidate.benchmarks[key].setup.get("task")
    first, second = (_setup(run, key, is_same_task) for run in (baseline, candidate))
    first["token limit"], second["token limit"] = _token_limits(baseline, candidate, key)
    changes = [
        f"{name} ({first[name]}, then {second[name]})" if name in _SHOWN else name
        for name in first
        if None not in (first[name], second[name]) and first[name] != second[name]
    ]
    checksums = {run.benchmarks[key].prompt_checksum for run in (baseline, candidate)} - {None}
    return changes or ["prompt or generation settings"] * (len(checksums) > 1)


def baseline_had_room(baseline: Run, candidate: Run, key: str) -> bool:
    """Return whether the baseline finished its replies under the candidate's limit, reasoning if that does."""
    if not (one := baseline.benchmarks.get(key)) or any(fault.code in _LACK_OF_ROOM for fault in one.diagnoses):
        return False
    other, (limit, other_limit) = candidate.benchmarks[key], _token_limits(baseline, candidate, key)
    needs_more = (
        "reasoning" in other.setup and "reasoning" not in one.setup and "think_end_token" not in baseline.settings
    )
    is_window_short = {"short_window", "window_spent"} & {*other.departures}
    return limit is not None and limit == other_limit and not needs_more and not is_window_short


def with_own_long_replies(baseline: Run, candidate: Run) -> Run:
    """Return the candidate with `too_long` for `cut_off` where the baseline had room: the model is at fault there."""
    changed = [
        replace(
            answers,
            diagnoses=tuple(
                replace(each, code="too_long") if each.code == "cut_off" else each for each in answers.diagnoses
            ),
        )
        for key, answers in candidate.benchmarks.items()
        if any(each.code == "cut_off" for each in answers.diagnoses) and baseline_had_room(baseline, candidate, key)
    ]
    return candidate.with_answers(*changed) if changed else candidate
