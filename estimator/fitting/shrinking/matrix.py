"""Many models' scores on every item of a benchmark."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks.items import Doc
from estimator.fitting.organisations import are_unnamed, organisations_of
from estimator.parameters.curves import Array

# A model, or an item, with a larger share of unknown scores is left out.
MOST_UNKNOWN = 0.1


@dataclass(frozen=True)
class Matrix:
    where: str
    models: NDArray[np.str_]
    ids: list[str]
    """Each item's name, as TASK:DOC_ID where those are known."""
    scores: Array
    full: Array | None = None
    """The true scores, where they are not the rows' means."""
    docs: dict[str, Doc] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    """Fields of a Benchmark that the source tells, such as the metric and the shots."""
    notes: tuple[str, ...] = ()

    @cached_property
    def truth(self) -> Array:
        return np.nanmean(self.scores, axis=1) if self.full is None else self.full

    @cached_property
    def organisations(self) -> NDArray[np.str_]:
        return self.models if are_unnamed(self.models) else organisations_of(self.models)

    def tidied(self) -> "Matrix":
        """Without items that no model has, and without models that lack many."""
        columns = ~np.isnan(self.scores).all(axis=0)
        scores = self.scores if columns.all() else self.scores[:, columns]
        rows = np.isnan(scores).mean(axis=1) <= MOST_UNKNOWN if columns.any() else np.zeros(len(scores), dtype=bool)
        rows &= True if self.full is None else ~np.isnan(self.full)
        notes = list(self.notes)
        if not columns.all():
            notes.append(f"Left out {(~columns).sum()} item(s) that no model has a score on.")
        if not rows.all():
            notes.append(
                f"Left out {(~rows).sum()} model(s) lacking over a tenth of the items, such as {self.models[~rows][0]}."
            )
        if len(self.models) and are_unnamed(self.models):
            notes.append(
                "The names tell no organisations, so each model counts as its own. Near-copies then make the error "
                "look smaller than it is: name the models ORGANISATION/NAME."
            )
        return replace(
            self,
            models=self.models[rows],
            ids=[self.ids[at] for at in np.flatnonzero(columns)],
            scores=scores if rows.all() else scores[rows],
            full=None if self.full is None else self.full[rows],
            notes=tuple(notes),
        )
