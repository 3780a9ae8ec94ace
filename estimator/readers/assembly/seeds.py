"""Pool the runs that differ only in their seed."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from estimator.answers.answers import Answers
from estimator.answers.pooling import have_same_questions, pooled, with_true_repeats
from estimator.notices import Notice, first_few
from estimator.runs import Run
from estimator.runs.identical import quantisation_in

_SEED_SETTINGS = ("seed", "fewshot_seed")
# Numbers in a folder's name that count evaluations. Any other may be a size, a training step or a version.
_COUNTER = re.compile(r"(?i)(?:(?<=seed)|(?<=run)|(?<=rep)|(?<=repeat)|(?<=trial))[-_= ]?\d[\dT:._-]*(?![^/])")
_DATE = re.compile(r"(?i)(?<![^/])20\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d[\dT:._-]*(?![^/])")
# As in s2 and seed_2, or a folder's whole name.
_POSSIBLE_SEED = re.compile(r"(?i)(?:(?<![a-z])s(?:eed)?[-_= ]?|(?<![^/])(?=\d+(?![^/])))(\d+)")


def _folder(run: Run) -> str:
    return "/".join(run.place[:-1])


def _settings(run: Run) -> dict[str, str]:
    return {name: value for name, value in run.settings.items() if name not in _SEED_SETTINGS}


def _family(run: Run) -> Hashable:
    """Return all that must agree for runs to be pooled."""
    if not (run.model_path and run.seeds):
        return run
    settings, suite = tuple(sorted(_settings(run).items())), run.suite.key if run.suite.benchmarks else None
    return run.model_path, run.details, run.step, settings, suite, frozenset(quantisation_in(run.place[:-1]))


def _split(runs: Sequence[Run], keys: Iterable[Hashable]) -> list[list[Run]]:
    groups: dict[Hashable, list[Run]] = {}
    for run, key in zip(runs, keys, strict=True):
        groups.setdefault(key, []).append(run)
    return list(groups.values())


def _folder_without_seed(run: Run) -> str:
    """Return the run's folder without counters, dates and its own seed."""
    folder = _DATE.sub("", _COUNTER.sub("", _folder(run)))
    return _POSSIBLE_SEED.sub(lambda match: "" if match[1] in run.seeds else match[0], folder)


def _are_asked_alike(one: Answers, other: Answers) -> bool:
    facts = [
        (each.digest, each.metric, each.shots, each.departures, each.prompt_checksum is None) for each in (one, other)
    ]
    setups = (one.setup[name] == other.setup[name] for name in one.setup.keys() & other.setup.keys())
    is_same_task = one.setup.get("task") == other.setup.get("task")  # a tiny task is configured apart from its full one
    return facts[0] == facts[1] and (all(setups) or not is_same_task) and have_same_questions(one, other)


def _answers_by_task(runs: Sequence[Run]) -> dict[str, list[Answers]]:
    by_task: dict[str, list[Answers]] = {}
    for run in runs:
        for key, answers in run.benchmarks.items():
            by_task.setdefault(key, []).append(answers)
    return by_task


def _can_pool(runs: Sequence[Run]) -> bool:
    are_alike = (_are_asked_alike(first, each) for first, *others in _answers_by_task(runs).values() for each in others)
    return len({run.seeds for run in runs}) == len(runs) and all(are_alike)


def _pooled_run(runs: Sequence[Run]) -> Run:
    runs, benchmarks, notes = sorted(runs, key=lambda run: run.seeds), {}, list[Notice]()
    for key, evaluations in _answers_by_task(runs).items():
        benchmarks[key], copies = with_true_repeats(pooled(evaluations)) if evaluations[1:] else (evaluations[0], [])
        notes += copies
    places = first_few(list(dict.fromkeys(_folder(run) or run.place[-1] for run in runs)), 3)
    message = f"Pooled {len(runs)} evaluations into one run, since they differ only in their seed: {places}."
    notes += [Notice("pooled", message), *(note for run in runs for note in run.warnings)]
    settings = {
        name: value for name, value in runs[0].settings.items() if all(run.settings.get(name) == value for run in runs)
    }
    left_out = {key: cause for run in runs for key, cause in run.left_out.items() if key not in benchmarks}
    return replace(
        runs[0], benchmarks=benchmarks, warnings=tuple(dict.fromkeys(notes)), settings=settings, left_out=left_out
    )


def with_seeds_pooled(runs: Sequence[Run]) -> list[Run]:
    """Return the runs, with one in place of those that differ only in their seed.

    A server's name, or one whose seed comes twice, may stand for several models. Their folders then tell them apart.
    """
    result = []
    for family in _split(runs, map(_family, runs)):
        is_one_model = "server" not in family[0].settings and _can_pool(family)
        for group in [family] if is_one_model else _split(family, map(_folder_without_seed, family)):
            result += [_pooled_run(group)] if len(group) > 1 and _can_pool(group) else group
    return result
