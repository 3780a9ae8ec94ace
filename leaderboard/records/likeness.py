"""Whether a submission says nothing that a stored one does not, although their ids differ."""

from dataclasses import replace

import numpy as np

from estimator import Answers
from leaderboard.records import format1, format2
from leaderboard.records.kinds import Submission


def _as_format_1_kept_it(new: Answers, old: Answers) -> bool:
    """Format 1 kept the scores as logged, and knew less of the protocol."""
    logged = new.scores if new.logged is None else new.logged
    facts = [(own.edition, own.evidence, own.full, own.harness_score) for own in (new, old)]
    shots_agree = old.shots is None or new.shots == old.shots
    return facts[0] == facts[1] and shots_agree and np.array_equal(logged, old.scores, equal_nan=True)


def repeats(new: Submission, stored: Submission) -> bool:
    """A label tells runs of one upload apart, so the same run may come once with a label and once without."""
    one, other = new.run, stored.run
    if stored.format == format1.FORMAT:
        same = one.details == other.details and set(other.benchmarks) == {*one.benchmarks, *one.left_out}
        return same and all(_as_format_1_kept_it(own, other.benchmarks[key]) for key, own in one.benchmarks.items())
    if (one.label and other.label and one.label != other.label) or one.note not in (None, other.note):
        return False
    return format2.encode_run(replace(one, label=other.label, note=other.note)) == format2.encode_run(other)
