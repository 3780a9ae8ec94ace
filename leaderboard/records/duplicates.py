"""Recognise two submissions of the same run, whatever was typed about it and however far it had come."""

from dataclasses import replace

import numpy as np

from estimator import Answers, InputError, Run
from estimator.answers.pooling import without_repeats
from estimator.decisions.pairing import pair_of
from estimator.parameters.curves import Array
from leaderboard.records.facts import DEEPER, SCORES, Facts


def _agree(one: Array, other: Array) -> bool:
    """Return whether two runs have the same score wherever both have one."""
    return not (np.abs(one - other) > 0).any()


def answers_agree(new: Answers, old: Answers) -> bool:
    """Return whether two runs' first answers agree. One may have more repeats than the other."""
    new, old = (without_repeats(answers) for answers in (new, old))
    if new.source and old.source and (old.source.could_be(new.source) or new.source.could_be(old.source)):
        old = old.bound_to(new.source)
    conditions = [(answers.digest, answers.tiny_count, answers.evidence) for answers in (new, old)]
    protocols = ((new.shots, old.shots), (new.chat_template, old.chat_template))
    if conditions[0] != conditions[1] or any(None not in pair and pair[0] != pair[1] for pair in protocols):
        return False
    if new.full_source == old.full_source == "logs" and abs((new.full or 0) - (old.full or 0)) > 1e-9:
        return False
    as_logged = new.logged if new.metric != old.metric and new.logged is not None else new.scores
    if not _agree(as_logged, old.scores):
        return False
    if not (new.random_count and old.random_count):
        return True
    try:
        pair = pair_of(new, old.bound_to(new.definition), "")
    except InputError:  # they were asked other questions
        return False
    return bool(pair.random_count) and _agree(pair.baseline, pair.candidate)


def is_same_run(new: Run, stored: Run) -> bool:
    """Return whether the runs are of one model under the same settings, and agree on all that both have answered.

    One may have tasks and items that the other lacks. A row that states no settings agrees with any.
    """
    if (new.model, replace(new.details, parameters=stored.details.parameters)) != (stored.model, stored.details):
        return False
    states_settings = stored.settings or stored.step is not None or not new.settings
    if states_settings and (new.step, new.settings) != (stored.step, stored.settings):
        return False
    tasks, stored_tasks = ({*run.benchmarks, *run.left_out} for run in (new, stored))
    shared = new.benchmarks.keys() & stored.benchmarks.keys()
    is_nested = tasks <= stored_tasks or stored_tasks <= tasks
    return (
        is_nested and bool(shared) and all(answers_agree(new.benchmarks[key], stored.benchmarks[key]) for key in shared)
    )


def extent(answers: Answers) -> tuple[bool, int, int]:
    """Return a key that is higher for answers that tell more."""
    return answers.full_source == "logs", int((~np.isnan(answers.by_item())).sum()), len(answers.columns["scores"])


def _keeps_points(new: Answers, old: Answers) -> bool:
    """Return whether the new answers have each point of the old. A failed request that was stored as 0 has none."""
    scores = [(new.scores, old.scores)]
    if old.random_count:
        pair = pair_of(new, old.bound_to(new.definition), "")
        scores.append((pair.baseline, pair.candidate))
    return not any((np.isnan(now) & (before > 0)).any() for now, before in scores)


def more_answers(new: Run, facts: Facts, stored: Run) -> Facts:
    """Return those of a run's `facts` that add to its row: other tasks, more answers, or a fault that it lacks."""
    added = []
    for key, answers in new.benchmarks.items():
        old = stored.benchmarks.get(key)
        faults = {fault.code for fault in answers.diagnoses} - {fault.code for fault in (old.diagnoses if old else ())}
        has_new_fault = faults and old and answers.reach >= old.reach and _keeps_points(answers, old)
        if not old or extent(answers) > extent(old) or has_new_fault:
            added.append(key)
    more = {kind + key: facts.get(kind + key) for key in added for kind in (SCORES, DEEPER)}
    left_out = {
        key: cause for key, cause in (new.left_out | stored.left_out).items() if key not in {*added, *stored.benchmarks}
    }
    if left_out != stored.left_out:
        more["left_out"] = [{"benchmark": key, **cause.to_dict()} for key, cause in left_out.items()]
    return more
