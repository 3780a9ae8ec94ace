"""Before any item is asked: whether a folder may take these answers, and how many tokens a reply may have."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from estimator.answers import protocol
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.rounds.folder import Folder
from estimator.rounds.model import LIKELIHOOD_NOISE, PROBE_LIKELIHOOD, Model, Say
from estimator.rounds.questions import Questions

# A limit that is fitted to a window is a multiple of this.
LIMIT_STEP = 64


def _other_fact(recorded: Mapping[str, Any], identity: Mapping[str, Any]) -> str | None:
    """Say which fact of a model is not the one recorded."""
    for name in dict.fromkeys([*recorded, *identity]):
        before, now = recorded.get(name), identity.get(name)
        if before != now and not (
            name == PROBE_LIKELIHOOD and before and now and abs(before - now) <= LIKELIHOOD_NOISE
        ):
            return f"its {name} was {excerpt(before, 80)}, and is now {excerpt(now, 80)}"
    return None


def check_same_prompts(folder: Folder, questions: Questions, seed: int) -> None:
    """Refuse to add to a folder the answers to other prompts."""
    if not (record := folder.record):
        return
    for flag, value in (questions.settings | {"--seed": seed}).items():
        if (before := record["settings"].get(flag)) != value:
            raise InputError(
                f"{folder.path}: its answers were made with another {flag} ({excerpt(before, 80)}, not "
                f"{excerpt(value, 80)}). Give the same flags again, or choose a new folder."
            )
    for benchmark in questions.benchmarks:
        if record["prompts"].get(benchmark.key) not in (None, questions.checksums[benchmark.key]):
            raise InputError(
                f"{folder.path}: its {benchmark.title} was asked with other prompts, few-shot examples or metric. Give "
                "the same flags and task again, or choose a new folder."
            )


def check_same_model(folder: Folder, model: Model) -> None:
    """Refuse to add to a folder the answers of another model."""
    if folder.record and (fact := _other_fact(folder.record["model"], model.identity)):
        raise InputError(
            f"{folder.path}: it holds another model's answers: {fact}. Choose a new folder or, if the weights are the "
            "same and have only moved, add --same-model."
        )


def _room(model: Model, questions: Questions) -> int | None:
    """Return how many new tokens fit beside the longest prompt."""
    return model.window and (model.window - questions.longest_prompt) // LIMIT_STEP * LIMIT_STEP


def _too_short(model: Model, questions: Questions, limit: int) -> str:
    return (
        f"{model.name}'s window of {model.window:,} tokens is too short: the longest prompt has about "
        f"{questions.longest_prompt:,}, and a reply may take {limit:,}."
    )


def settle_token_limit(
    questions: Questions, models: Sequence[Model], earlier: Mapping[Path, int | None], say: Say
) -> None:
    """Set the limit of new tokens: the user's, or that of earlier answers, or the most that fits every window.

    `earlier` has the limit of each folder or baseline that has answers, with None for the tasks' own.
    """
    if not (standard := questions.token_limit):
        return
    limit = chosen = protocol.token_limit(questions.prompting.gen_kwargs)
    for path, recorded in earlier.items():
        if limit not in (None, recorded or standard):
            raise InputError(
                f"{path}: its replies had a limit of {recorded or standard:,} tokens, not {limit:,}. Use the same "
                "max_gen_toks for all runs that are compared, or start anew in new folders."
            )
        limit = recorded or standard
    least = limit or min(standard, protocol.DEFAULT_TOKEN_LIMIT)
    rooms = {model: room for model in models if (room := _room(model, questions)) is not None}
    for model in (model for model, room in rooms.items() if room < least):
        if model.cuts_prompts:
            say(f"{_too_short(model, questions, least)} The harness cuts the start off a prompt that does not fit.")
        elif chosen and max(chosen, questions.longest_prompt) < (model.window or 0):
            say(f"{_too_short(model, questions, least)} A long reply may be cut off, or its request fail.")
        else:
            needed = questions.longest_prompt + least + LIMIT_STEP
            raise InputError(
                f"{_too_short(model, questions, least)} Serve it with {needed:,} or more for each request, or ask all "
                "models with fewer examples or a lower max_gen_toks."
            )
    if not limit and (fitting := max(min(rooms.values(), default=standard), least)) < standard:
        limit = fitting
        say(f"To fit the window, a reply may have {limit:,} tokens in place of the usual {standard:,}.")
    elif limit and not chosen and limit != standard:
        say(f"A reply may have {limit:,} tokens, as in {next(iter(earlier))}.")
    if limit and limit != standard:
        questions.set_token_limit(limit)
    for model in models:
        model.fit_timeout(questions.token_limit)
