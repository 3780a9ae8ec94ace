"""What guessing scores on a task, as far as a log shows it."""

import numpy as np

from estimator.answers.observations import Facts
from estimator.parameters.curves import Array, has_fractions

# Generated answers are a choice among labels, such as A to J, if there are few targets and each comes often.
MAX_LABELS, MIN_ITEMS_PER_LABEL = 10, 5


def label_count(facts: Facts, scores: Array) -> int:
    """Return how many labels a generated task's answers are chosen from; 0 for free answers."""
    labels = len(np.unique(facts["target_mark"][facts["has_reply"]]))
    # A task's own grader may make no use of the target.
    is_graded_by_target = 2 * facts["has_target"][scores == 1].sum() > (scores == 1).sum()
    return labels if 1 < labels <= min(MAX_LABELS, len(facts) / MIN_ITEMS_PER_LABEL) and is_graded_by_target else 0


def chance_of(facts: Facts, scores: Array) -> float:
    """Return one over the number of options or labels; 0 for free answers, and under partial credit."""
    if has_fractions(scores):
        return 0.0
    if len(options := facts["options"][facts["options"] > 1]):
        return round(float(np.mean(1 / options)), 4)
    return round(1 / labels, 4) if (labels := label_count(facts, scores)) else 0.0
