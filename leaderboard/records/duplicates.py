"""Recognise two submissions of the same run, whatever was typed about it."""

from dataclasses import replace

import numpy as np

from estimator import Answers
from leaderboard.records import format1
from leaderboard.records.facts import changes, facts_of, is_typed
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


def is_same_run(new: Submission, stored: Submission) -> bool:
    one, other = new.run, stored.run
    if stored.format != format1.FORMAT:
        # Comparing the facts is slow, and a model may have hundreds of checkpoints.
        return one.step == other.step and all(map(is_typed, changes(facts_of(stored), facts_of(new))))
    return (
        (one.model, replace(one.details, parameters=other.details.parameters)) == (other.model, other.details)
        and set(other.benchmarks) == {*one.benchmarks, *one.left_out}
        and all(_as_format_1_kept_it(answers, other.benchmarks[key]) for key, answers in one.benchmarks.items())
    )
