"""A figure with its 95% interval."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from estimator.notices import Notice
from estimator.parameters.curves import Array
from estimator.parameters.model import Z_95


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval, from `low` to `high`, which stop at 0 and 1.

    Attributes:
        value: The estimate, as a fraction.
        margin: Half the interval's width.
        shift: How far the interval's middle lies above the estimate.
        extrapolated: Whether it rests on a calibration, and lies outside the range of that calibration's models.
    """

    value: float
    margin: float
    shift: float = field(default=0.0, kw_only=True)
    extrapolated: bool = field(default=False, kw_only=True, compare=False, repr=False)

    @classmethod
    def between(cls, low: float, value: float, high: float, **more: Any) -> Self:
        return cls(value, (high - low) / 2, shift=(high + low) / 2 - value, **more)

    @property
    def low(self) -> float:
        return 0.0 if self.value != self.value else max(self.value + self.shift - self.margin, 0.0)

    @property
    def high(self) -> float:
        return 1.0 if self.value != self.value else min(self.value + self.shift + self.margin, 1.0)

    def to_dict(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True, kw_only=True)
class DeepEstimate(Interval):
    """A full score from the start of the order, with its 95% interval, as `estimate_deep` returns it.

    Attributes:
        items: How many answered items it rests on.
        size: How many items the task has.
        seed: The seed of the order.
        sampled: Whether the answers were sampled. It is then the score that the model gets on average.
        warnings: `overfit`, `not_random` or `unanswered`, where they apply.
    """

    items: int
    size: int
    seed: int
    sampled: bool = False
    warnings: tuple[Notice, ...] = ()

    @property
    def exact(self) -> bool:
        """Whether every item is answered and none was sampled, so that this is the full score itself."""
        return self.items == self.size and not self.sampled

    def to_dict(self) -> dict[str, float]:
        return super().to_dict() | {"items": self.items, "seed": self.seed}


def wilson(share: Array, items: Array) -> tuple[Array, Array]:
    """Return how far Wilson's 95% interval reaches below and above a share.

    For a share of 0, it reaches up to 3.84 / (items + 3.84).
    """
    added = Z_95**2 / items
    middle = (share + added / 2) / (1 + added)
    margin = np.sqrt(added * share * (1 - share) + added**2 / 4) / (1 + added)
    return share - middle + margin, middle + margin - share
