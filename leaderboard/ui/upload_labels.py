"""Name a visitor's uploads in the pickers. Those of one name are followed by what tells them apart."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from pathlib import PurePosixPath

from estimator import Run
from estimator.notices import first_few, one_line
from estimator.readers.files.filenames import stamp_of
from leaderboard.board.entry import Entry
from leaderboard.common.display import counted, percent
from leaderboard.ui.visits import UPLOAD, Visit

Describe = Callable[[Sequence[Run]], list[str]]
"""Returns a text for each of some runs that are alike so far."""


def _stamp(run: Run) -> str | None:
    return stamp_of(PurePosixPath(run.place[-1])) if run.place else None


def _files(runs: Sequence[Run]) -> list[str]:
    """Return the first part of their paths that differs, short of a name that the harness gave a file."""
    places = [(run.place[:-1] if _stamp(run) else run.place) or ("loose files",) for run in runs]
    differing = (parts for parts in zip_longest(*places, fillvalue="") if len(set(parts)) > 1)
    return [one_line(part, 60) for part in next(differing, [""] * len(runs))]


def _settings(runs: Sequence[Run]) -> list[str]:
    stated = [
        {"step": run.step, "precision": run.details.precision, "revision": run.details.revision, **run.settings}
        for run in runs
    ]
    names = [name for each in stated for name in each if any(other.get(name) != each[name] for other in stated)]
    return [
        first_few([f"{name} {each[name]!s:.24}" for name in dict.fromkeys(names) if each.get(name) is not None], 3)
        or "default settings"
        for each in stated
    ]


def _tasks(runs: Sequence[Run]) -> list[str]:
    return [first_few([answers.definition.title for answers in run.benchmarks.values()], 3) for run in runs]


def _items(runs: Sequence[Run]) -> list[str]:
    return [counted(sum(answers.item_count for answers in run.benchmarks.values()), "item") for run in runs]


def _times(runs: Sequence[Run]) -> list[str]:
    return [f"{stamp[:10]} {stamp[11:16].replace('-', ':')}" if (stamp := _stamp(run)) else "" for run in runs]


def _scores(runs: Sequence[Run]) -> list[str]:
    last = (list(Entry(run).scores.values())[-1] for run in runs)  # the average, where there is one
    return [f"score {percent(score.value)}" for score in last]


# Twice the files, since one folder can hold several runs of a name.
_WAYS: tuple[Describe, ...] = (_files, _files, _settings, _tasks, _items, _times, _scores)


def _alike(labels: Mapping[str, str]) -> list[list[str]]:
    keys = defaultdict(list)
    for key, label in labels.items():
        keys[label].append(key)
    return [group for group in keys.values() if len(group) > 1]


def upload_labels(visit: Visit) -> dict[str, str]:
    """Return each upload's label by its key, oldest first. Only those that nothing tells apart are numbered."""
    runs = {key: visit.drafted(key) for key in list(visit.runs)}
    labels = {key: run.title for key, run in runs.items()}
    for describe in _WAYS:
        for group in _alike(labels):
            texts = describe([runs[key] for key in group])
            if len(set(texts)) > 1:
                labels |= {key: f"{labels[key]} · {text}" for key, text in zip(group, texts, strict=True) if text}
    copies = {key for group in _alike(labels) for key in group}
    return {
        key: f"{label} · your upload {key.removeprefix(UPLOAD)}" if key in copies else f"{label} · yours"
        for key, label in labels.items()
    }
