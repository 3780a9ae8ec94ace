"""The change in log-likelihoods between two runs: a finer signal than right or wrong, which changes no estimate."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from estimator.answers.answers import Answers
from estimator.answers.observations import option_probabilities
from estimator.parameters.model import Z_95

MIN_ITEMS = 10
# The yardstick: a change as a share of the baseline's loss.
# docs/measurements/real-models.md shows what quantising does to it.
SIZES = {"negligible": 0.01, "small": 0.03, "moderate": 0.1, "large": np.inf}


@dataclass(frozen=True)
class LikelihoodChange:
    """The paired change in the right answer's log-likelihood, in nats per byte, with its 95% interval."""

    value: float
    low: float
    high: float
    relative: float
    """`value` as a share of what the baseline loses per byte."""
    moved: float
    """The share of probability that went to other options, on average."""
    changed: int
    """How many chosen answers changed."""
    items: int

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"

    @property
    def size(self) -> str:
        return next(name for name, bound in SIZES.items() if abs(self.relative) < bound)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict, "size": self.size}


def _paired(first: Answers, second: Answers) -> Any:
    assert first.likelihoods and second.likelihoods
    return np.isfinite(first.likelihoods.right + second.likelihoods.right + first.scores + second.scores)


def prompts_differ(first: Answers, second: Answers) -> bool:
    """Return whether the runs' prompts differ.

    Their log-likelihoods are then of other texts, and cannot be compared.
    """
    if not (first.likelihoods and second.likelihoods):
        return False
    one, other, both = first.likelihoods, second.likelihoods, _paired(first, second)
    return one.options.shape != other.options.shape or bool((one.prompt_marks != other.prompt_marks)[both].any())


def likelihood_change(first: Answers, second: Answers) -> LikelihoodChange | None:
    """Return the paired change in log-likelihood, if both runs have log-likelihoods for the same prompts."""
    if not (first.likelihoods and second.likelihoods) or prompts_differ(first, second):
        return None
    one, other, both = first.likelihoods, second.likelihoods, _paired(first, second)
    if (count := int(both.sum())) < MIN_ITEMS:
        return None
    changes = other.right[both] - one.right[both]
    students_t = Z_95 + (Z_95**3 + Z_95) / (4 * (count - 1))
    value, margin = float(changes.mean()), float(students_t * changes.std(ddof=1) / count**0.5)
    moved = np.abs(option_probabilities(one.options[both]) - option_probabilities(other.options[both])).sum(axis=1) / 2
    changed = int((one.chosen != other.chosen)[both].sum())
    loss = max(-float(one.right[both].mean()), 1e-9)
    return LikelihoodChange(value, value - margin, value + margin, value / loss, float(moved.mean()), changed, count)
