"""How many tokens a reply may have, and the first requests that show whether each model takes that."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from estimator.answers import protocol
from estimator.errors import InputError
from estimator.rounds.model import PROBE_QUESTION, Model, Say
from estimator.rounds.questions import Questions

# A limit that is fitted to a window is a multiple of this.
LIMIT_STEP = 64


def _room(model: Model, questions: Questions) -> int | None:
    """Return how many new tokens fit beside the longest prompt."""
    return model.window and (model.window - questions.longest_prompt) // LIMIT_STEP * LIMIT_STEP


def _too_short(model: Model, questions: Questions, limit: int) -> str:
    return (
        f"{model.name}'s window of {model.window:,} tokens is too short: the longest prompt has about "
        f"{questions.longest_prompt:,}, and a reply may take {limit:,}."
    )


def _wanted_limit(standard: int, chosen: int | None, earlier: Mapping[Path, int | None]) -> int | None:
    """Return the limit that the user or earlier answers have fixed, if any."""
    limit = chosen
    for path, recorded in earlier.items():
        if limit not in (None, recorded or standard):
            raise InputError(
                f"{path}: its replies had a limit of {recorded or standard:,} tokens, not {limit:,}. Use the same "
                "max_gen_toks for all runs that are compared, or start anew in new folders."
            )
        limit = recorded or standard
    return limit


def _fitting_limit(
    standard: int, questions: Questions, models: Sequence[Model], earlier: Mapping[Path, int | None]
) -> tuple[int, list[str]]:
    """Return the limit for the bounds that are known so far, and what the user should know of it."""
    capped = min(models, key=lambda model: model.reply_cap or math.inf)
    given, notes = protocol.token_limit(questions.prompting.gen_kwargs), []
    chosen = given and min(given, capped.reply_cap or given)
    limit = _wanted_limit(standard, chosen, earlier)
    cap = f"{capped.name} takes a limit of at most {capped.reply_cap or 0:,} tokens"
    if limit and limit > (capped.reply_cap or limit):
        raise InputError(
            f"{cap}, but the replies in {next(iter(earlier))} had {limit:,}. Ask all models with --gen_kwargs "
            f"max_gen_toks={capped.reply_cap}, in new folders."
        )
    least = limit or min(standard, protocol.DEFAULT_TOKEN_LIMIT)
    rooms = {model: room for model in models if (room := _room(model, questions)) is not None}
    for model in (model for model, room in rooms.items() if room < least):
        too_short = _too_short(model, questions, least)
        if model.cuts_prompts:
            notes.append(f"{too_short} The start is cut off a prompt that does not fit.")
        elif chosen and max(chosen, questions.longest_prompt) < (model.window or 0):
            notes.append(f"{too_short} A long reply may be cut off, or its request fail.")
        else:
            raise InputError(
                f"{too_short} Serve it with {questions.longest_prompt + least + LIMIT_STEP:,} or more for each "
                "request, or ask all models with fewer examples or a lower max_gen_toks."
            )
    fitting = limit or min(max(min(rooms.values(), default=standard), least), standard, capped.reply_cap or standard)
    if fitting == capped.reply_cap and fitting < (given or standard):
        notes.append(f"{cap}, so a reply may have that many in place of {given or standard:,}.")
    elif not limit and fitting < standard:
        notes.append(f"To fit the window, a reply may have {fitting:,} tokens in place of the usual {standard:,}.")
    elif not chosen and fitting != standard:
        notes.append(f"A reply may have {fitting:,} tokens, as in {next(iter(earlier))}.")
    return fitting, notes


def settle_generation(
    questions: Questions, models: Sequence[Model], earlier: Mapping[Path, int | None], say: Say
) -> None:
    """Set the limit of new tokens, and have each model take a first request with all the run's settings.

    The limit is the user's, or that of earlier answers, or the most that every model takes. `earlier` has the limit of
    each folder or baseline that has answers, with None for the tasks' own.
    """
    if not (standard := questions.token_limit):
        return
    while True:
        limit, notes = _fitting_limit(standard, questions, models, earlier)
        if limit != standard:
            questions.set_token_limit(limit)
        each = [settings for benchmark in questions.benchmarks for settings in questions.generation(benchmark)]
        if all(model.try_settings(each, questions.messages_for(PROBE_QUESTION)) for model in models):
            break
    for line in (*notes, *(line for model in models for line in model.adaptations)):
        say(line)
