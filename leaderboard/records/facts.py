"""A submission as named facts, so that two versions of a row can be compared and their changes merged."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from estimator import Run
from estimator.benchmarks.builtin import title_of
from estimator.notices import in_a_list
from estimator.runs.stored import answers_to_dict, deeper_to_dict, run_facts, run_from
from leaderboard.records.kinds import Submission

Facts = dict[str, Any]
"""A record's fields by name, with `scores:KEY`, `deeper:KEY` and `full:KEY` by benchmark, less what is not set."""

SCORES, DEEPER, _FULL = "scores:", "deeper:", "full:"
_WORDS = {"model": "name", "parameters": "size", "left_out": "benchmarks left out"}


def facts_of(submission: Submission) -> Facts:
    facts: Facts = run_facts(submission.run) | {"author": submission.author}
    for key, answers in submission.run.benchmarks.items():
        facts[SCORES + key] = answers_to_dict(answers)
        facts[DEEPER + key] = deeper_to_dict(answers)
        if answers.full_source == "typed":
            facts[_FULL + key] = answers.full
            facts[SCORES + key] |= {"full": None, "full_source": None}
    return {name: value for name, value in facts.items() if value is not None}


def run_of(facts: Facts) -> Run:
    """Rebuild the run that `facts_of` took apart. The author is no part of a run."""
    benchmarks = []
    for answers in (value for name, value in facts.items() if name.startswith(SCORES) and value):
        full = facts.get(_FULL + answers["benchmark"])
        is_typed = full is not None and not answers["full_source"]
        benchmarks.append(answers | {"full": full, "full_source": "typed"} if is_typed else answers)
    deeper = [value for name, value in facts.items() if name.startswith(DEEPER) and value]
    return run_from(facts | {"benchmarks": benchmarks, "deeper": deeper})


def changes(before: Facts, after: Facts) -> Facts:
    """Return the new value of each fact that differs; None for one that was removed."""
    names = sorted(before | after, key=lambda name: (":" in name, name))
    return {name: after.get(name) for name in names if before.get(name) != after.get(name)}


class Amendment(NamedTuple):
    version: Submission
    changed: str
    """Its changes, in words."""
    counts: bool
    """False if it was made on another copy of the board, and a rival amendment counts in its place."""


def amendments_of(history: Sequence[Submission]) -> list[Amendment]:
    """Say what each of a row's versions changed, newest first. The last of `history` is the row as it stands."""
    by_id, in_effect = {version.id: version for version in history}, {history[-1].id}
    amendments = []
    for version in reversed(history):
        if not version.replaces:
            continue
        if version.id in in_effect:
            in_effect.add(version.replaces)
        before = by_id.get(version.replaces)
        changed = in_words(changes(facts_of(before), facts_of(version))) if before else ""
        amendments.append(Amendment(version, changed, version.id in in_effect))
    return amendments


def other_amenders(amendments: Iterable[Amendment]) -> list[str]:
    """List who, besides the row's owner, made an amendment that is in effect. Each is named once."""
    accounts = (amendment.version.amended_by for amendment in amendments if amendment.counts)
    return list(dict.fromkeys(filter(None, accounts)))


def is_typed(name: str) -> bool:
    """Return whether a user may type this fact in. The name aside, the others say what was measured."""
    return name in ("label", "note", "author", "parameters") or name.startswith(_FULL)


def is_in_form(name: str) -> bool:
    return name == "model" or is_typed(name)


def benchmark_of(name: str) -> str:
    """Return the key of the benchmark that a fact is about, or an empty text."""
    return name.partition(":")[2]


def in_words(names: Iterable[str]) -> str:
    """List facts as the forms name them: "name, note and ARC full score"."""
    words = []
    for name in names:
        kind, _, key = name.partition(":")
        what = {_FULL: "full score", DEEPER: "deeper answers"}.get(f"{kind}:", "item scores")
        words.append(f"{title_of(key)} {what}" if key else _WORDS.get(name, name.replace("_", " ")))
    return in_a_list(words)


def value_in_words(name: str, value: Any) -> str:
    if value is None:
        return "empty"
    if name == "parameters":
        return f"{value / 1e9:g}B"
    if name.startswith(_FULL):
        return f"{100 * value:g}%"
    return f"“{value}”" if isinstance(value, str | int) else "different"
