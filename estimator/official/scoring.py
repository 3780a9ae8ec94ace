"""The paper's IRT, p-IRT and gp-IRT on multidimensional item parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks import BENCHMARKS
from estimator.errors import CalibrationError
from estimator.parameters.curves import Array, sigmoid
from estimator.parameters.model import Z_95, Scored

Indices = NDArray[np.intp]
ITEMS = 100
WIDENING_PER_MISSING = 0.03
CLIP = 30.0
MAX_STEPS = 60
# A normal error's standard deviation, per unit of mean absolute error.
SPREAD_PER_ERROR = (np.pi / 2) ** 0.5


@dataclass(frozen=True)
class Items:
    """Item parameters, D × items."""

    a: Array
    b: Array

    def select(self, items: Indices) -> "Items":
        return Items(self.a[:, items], self.b[:, items])

    @cached_property
    def _extent(self) -> tuple[Array, Array, Array]:
        return np.abs(self.a).max(axis=1, initial=0), np.abs(self.b).max(axis=1, initial=0), self.b.sum(axis=0)

    def logits(self, ability: Array) -> Array:
        largest_a, largest_b, offset = self._extent
        if (np.abs(ability) * largest_a + largest_b <= CLIP).all():  # nothing is clipped, so one product does it
            return ability @ self.a - offset
        return np.clip(ability[:, None] * self.a - self.b, -CLIP, CLIP).sum(axis=0)

    def ability(self, scores: Array) -> Array:
        """Fit the ability by maximum likelihood, with Newton's method from θ = 0.

        Without a maximum, stop at an exact fit.
        """
        answered = ~np.isnan(scores)
        items, y = self.select(np.flatnonzero(answered)), scores[answered]

        def loss(logits: Array) -> float:
            return float(np.logaddexp(0, logits).sum() - y @ logits)

        ability = np.zeros(len(self.a))
        logits = items.logits(ability)
        for _ in range(MAX_STEPS):
            p = sigmoid(logits)
            slopes = items.a * (np.abs(ability[:, None] * items.a - items.b) < CLIP)
            gradient = slopes @ (y - p)
            if np.abs(gradient).max() < 1e-7:
                break
            step = np.linalg.solve((slopes * (p * (1 - p))) @ slopes.T + 1e-9 * np.eye(len(ability)), gradient)
            current = loss(logits)
            for _ in range(12):
                if loss(tried := items.logits(ability + step)) < current:
                    break
                step = step / 4
            else:
                break
            ability, logits = ability + step, tried
        return ability


@dataclass(frozen=True)
class Scenario:
    seen: Indices
    anchor_weights: Array
    seen_balance: Array
    unseen: Items
    unseen_balance: Array
    size: int
    blend: float

    def estimates(self, scores: Array, ability: Array) -> dict[str, float]:
        irt = float(self.anchor_weights @ scores)
        share = ITEMS / self.size
        unseen = np.mean(self.unseen_balance * sigmoid(self.unseen.logits(ability))) if len(self.unseen_balance) else 0
        pirt = float(share * np.mean(self.seen_balance * scores) + (1 - share) * unseen)
        return {"irt": irt, "pirt": pirt, "gpirt": self.blend * irt + (1 - self.blend) * pirt}


@dataclass(frozen=True)
class Group:
    items: Items
    scenarios: dict[str, Scenario]

    def evaluate(self, scores: Array, names: list[str]) -> dict[str, dict[str, float]]:
        """Fit one ability to 100 scores for each named scenario, and estimate each."""
        seen = np.concatenate([self.scenarios[name].seen for name in names])
        last = {item: at for at, item in enumerate(seen.tolist()) if not np.isnan(scores[at])}
        scores = scores[[last.get(item, at) for at, item in enumerate(seen.tolist())]]  # a repeat's last score counts
        items = self.items.select(seen)
        ability = items.ability(scores)
        filled = np.where(np.isnan(scores), sigmoid(items.logits(ability)), scores).reshape(len(names), ITEMS)
        return {name: self.scenarios[name].estimates(row, ability) for name, row in zip(names, filled, strict=True)}


@dataclass(frozen=True)
class OfficialCalibration:
    """The tinyBenchmarks authors' own parameters, as `load_official` returns them."""

    name: str
    groups: dict[str, Group]

    def layout(self, bench: str) -> tuple[Group, list[str]]:
        """Return the group that `bench` uses, and its scenarios in the order in which their scores are given."""
        if bench in self.groups:
            return self.groups[bench], list(self.groups[bench].scenarios)
        if "lb" in self.groups and bench in self.groups["lb"].scenarios:
            return self.groups["lb"], [bench]
        raise CalibrationError(f"{self.name} has no parameters for {bench!r}. Its groups: {', '.join(self.groups)}.")

    def score(self, benchmark: str, scores: Array) -> Scored:
        """Score many runs with gp-IRT as the headline.

        Its interval comes from the paper's error, which was not measured here.
        """
        group, names = self.layout(benchmark)
        rows = [group.evaluate(row, names)[names[0]] for row in scores]
        values = {name: np.clip([row[name] for row in rows], 0, 1) for name in ("irt", "pirt", "gpirt")}
        values |= {"value": values["gpirt"], "raw": np.nanmean(scores, axis=1)}
        margin = Z_95 * SPREAD_PER_ERROR * (BENCHMARKS[benchmark].paper_error or np.nan)
        margins = margin * (1 + WIDENING_PER_MISSING * np.isnan(scores).sum(axis=1))
        return Scored(values, {"value": margins}, np.zeros(len(scores), dtype=bool))
