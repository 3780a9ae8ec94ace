"""Find runs with the very same log-likelihoods. They are of one model, which is a fault if they claim to be of two."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimator.answers.answers import Answers, Marks
from estimator.answers.diagnosis import Diagnosis
from estimator.runs.identity import without_step
from estimator.runs.run import Run

MIN_IDENTICAL_SHARE, MIN_IDENTICAL_ITEMS = 0.5, 5
_QUANTISATION = re.compile(
    r"(?<![a-z0-9])(?:i?q\d(?:_[a-z0-9]{1,3})*|int\d+|(?:b?f|(?:mx|nv)?fp|nf)\d+|\d+[-_]?bits?|w\da\d+|awq|gptq|exl\d)"
    r"(?![a-z0-9])"
)
_COPY_WORDS = {"final", "best", "last", "latest", "copy", "backup", "export", "exported"}
_GENERIC_WORDS = {*_COPY_WORDS, "model", "checkpoint", "ckpt", "adapter", "weights", "hf"}
# Weight settings that only say where in a run's folder the weights lie.
_LOCATIONS = ("adapter", "subfolder")


def _marks(answers: Answers) -> Marks:
    marks = answers.likelihood_marks
    return np.empty(0, np.uint32) if marks is None else marks[marks > 0]


def _are_identical(one: Answers, other: Answers) -> bool:
    marks = _marks(one), _marks(other)
    same = int(np.isin(*marks).sum())
    return same >= MIN_IDENTICAL_ITEMS and same > MIN_IDENTICAL_SHARE * min(map(len, marks))


def have_same_weights(one: Run, other: Run) -> bool:
    """Return whether two runs have the very same log-likelihoods on some task."""
    return any(
        _are_identical(each, other.benchmarks[key]) for key, each in one.benchmarks.items() if key in other.benchmarks
    )


def _paths(*runs: Run) -> list[list[str]]:
    """Return the parts of the models' paths or, unless all are known, of their names."""
    texts = [run.model_path if all(run.model_path for run in runs) else run.model for run in runs]
    return [[part for part in re.split(r"[/\\]", (text or "").lower()) if part not in ("", ".")] for text in texts]


def _words(parts: Sequence[str]) -> set[str]:
    return set(re.findall("[a-z0-9]+", " ".join(parts)))


def quantisation_in(parts: Sequence[str]) -> set[str]:
    return set(_QUANTISATION.findall("/".join(parts).lower()))


def _are_loaded_differently(one: Run, other: Run) -> bool:
    """Return whether the runs differ in what no copy of a model's files changes."""
    stated, optional = [], []
    for run, path in zip((one, other), _paths(one, other), strict=True):
        settings = {
            name: value
            for name, value in run.identity.weight_settings.items()
            if name not in _LOCATIONS and value not in ("false", "none")
        }
        stated.append((settings, "adapter" in run.settings, quantisation_in(path)))
        optional.append(
            (run.details.precision, run.details.parameters, run.step, quantisation_in(run.place[-3:-1]) or None)
        )
    return stated[0] != stated[1] or any(
        None not in pair and pair[0] != pair[1] for pair in zip(*optional, strict=True)
    )


def _could_be_copy(copy: Run, original: Run) -> bool:
    """Return whether a run is named as a copy of the other: `final`, the run's root, or a folder among checkpoints."""
    path, other = _paths(copy, original)
    if not path or copy.step is not None:
        return False
    if original.step is not None and path[:-1] == other[:-1]:
        return True
    own_words = _words(path[-1:]) - _words(other[-1:])
    is_root = path[-1] in other[:-1] and path[-1] != other[-1]
    return is_root or (not own_words.isdisjoint(_COPY_WORDS) and own_words <= _GENERIC_WORDS | _words(other))


def _claim_to_differ(one: Run, other: Run) -> bool:
    """Return whether two runs' names and settings say that they are of different weights."""
    if not ((one.settings and other.settings) or (one.model and other.model)):
        return False
    if _are_loaded_differently(one, other):
        return True
    if _could_be_copy(one, other) or _could_be_copy(other, one):
        return False
    paths, revisions = _paths(one, other), {run.details.revision for run in (one, other)} - {None, "main"}
    share_a_server = "server" in one.settings and one.settings["server"] == other.settings.get("server")
    # Every training run has a `final` and a `checkpoint-500`, so there the folder above tells the models apart.
    is_generic = _words([without_step(one.model or "").lower()]) <= _GENERIC_WORDS
    if paths[0][-1 - is_generic :] == paths[1][-1 - is_generic :]:
        is_served_apart = share_a_server and one.settings == other.settings and one.place[-2:] != other.place[-2:]
        return is_served_apart or len(revisions) > 1 or one.settings.get("subfolder") != other.settings.get("subfolder")
    # A bare word, such as `base`, may be a mere label. A path, a size or a version names a model.
    return share_a_server or any(len(path) > 1 or re.search(r"\d", "".join(path)) for path in paths)


def _with_identical(answers: Answers, other: Answers) -> Answers:
    """Mark one task of a run that has another model's weights, unless its answers there are its own."""
    if answers.likelihood_marks is not None and _are_identical(answers, other):
        rows = np.flatnonzero(np.isin(answers.likelihood_marks, _marks(other)))
    elif answers.likelihood_marks is None and answers.seed == other.seed:
        rows = np.arange(min(answers.reach, other.reach))
        if not np.array_equal(answers.by_item()[rows], other.by_item()[rows], equal_nan=True):
            return answers
    else:
        return answers
    tiny = rows[rows < answers.tiny_count].tolist()
    fault = Diagnosis("identical", tuple(tiny), len(rows) - len(tiny))
    return replace(answers, diagnoses=(*(each for each in answers.diagnoses if each.code != "identical"), fault))


def _suspects(runs: Sequence[Run]) -> list[Run]:
    """Return the runs that share enough marks with any others. Usually none does, so no pair need be compared."""
    marks = [np.concatenate([np.empty(0, np.uint32), *map(_marks, run.benchmarks.values())]) for run in runs]
    values, counts = np.unique(np.concatenate(marks), return_counts=True)
    return [
        run
        for run, own in zip(runs, marks, strict=True)
        if np.isin(own, values[counts > 1]).sum() >= MIN_IDENTICAL_ITEMS
    ]


def with_identical_marked(runs: Sequence[Run]) -> list[Run]:
    """Give the warning `identical` to runs that claim to be of different weights, and are not."""
    suspects, marked = _suspects(runs) if len(runs) > 1 else [], dict[Run, Run]()
    # A copy of a run that has the fault has it too, so the second pass finds those.
    for run in suspects * 2:
        if run in marked:
            continue
        twins = (other for other in suspects if other is not run and have_same_weights(run, other))
        if twin := next((other for other in twins if other in marked or _claim_to_differ(run, other)), None):
            shared = [key for key in run.benchmarks if key in twin.benchmarks]
            marked[run] = run.with_answers(
                *(_with_identical(run.benchmarks[key], twin.benchmarks[key]) for key in shared)
            )
    return [marked.get(run, run) for run in runs]
