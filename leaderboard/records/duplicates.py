"""Recognise two submissions of the same run, whatever was typed about it."""

from dataclasses import replace

import numpy as np

from estimator import Answers, Run
from leaderboard.records import format1
from leaderboard.records.facts import DEEPER, Facts, changes, facts_of, is_typed
from leaderboard.records.kinds import Submission


def _as_format_1_kept_it(new: Answers, old: Answers) -> bool:
    """Format 1 kept the scores as logged, and knew less of the protocol."""
    logged = new.scores if new.logged is None else new.logged
    facts = [
        (
            answers.benchmark_digest,
            answers.evidence,
            answers.full if answers.full_source == "logs" else None,
            answers.harness_score,
        )
        for answers in (new, old)
    ]
    shots_agree = old.shots is None or new.shots == old.shots
    return facts[0] == facts[1] and shots_agree and np.array_equal(logged, old.scores, equal_nan=True)


def deeper_answers_agree(one: Run, other: Run) -> bool:
    """Return whether the runs have the same scores on the deeper items, as far as both go."""
    for key in one.benchmarks.keys() & other.benchmarks.keys():
        first, second = one.benchmarks[key].deeper, other.benchmarks[key].deeper
        if first and second:
            shared = min(len(first.scores), len(second.scores))
            if first.seed != second.seed:  # two whole logs, whose full scores are compared with the other facts
                if one.benchmarks[key].full_source != "logs":
                    return False
            elif not np.array_equal(first.scores[:shared], second.scores[:shared], equal_nan=True):
                return False
    return True


def deeper_additions(new: Facts, stored: Facts) -> Facts:
    """Return those of a run's deeper answers that go further than its row's."""
    return {
        name: answers
        for name, answers in new.items()
        if name.startswith(DEEPER) and answers["items"] > stored.get(name, {"items": 0})["items"]
    }


def is_same_run(new: Submission, stored: Submission) -> bool:
    """Return whether two submissions agree on all that was measured, apart from their deeper answers."""
    one, other = new.run, stored.run
    if stored.format != format1.FORMAT:
        # Comparing the facts is slow, and a model may have hundreds of checkpoints.
        return one.step == other.step and all(
            is_typed(name) or name.startswith(DEEPER) for name in changes(facts_of(stored), facts_of(new))
        )
    return (
        (one.model, replace(one.details, parameters=other.details.parameters)) == (other.model, other.details)
        and set(other.benchmarks) == {*one.benchmarks, *one.left_out}
        and all(_as_format_1_kept_it(answers, other.benchmarks[key]) for key, answers in one.benchmarks.items())
    )
