"""A run: who made it, its answers by task, its figures, and its form in JSON."""

from estimator.runs.identity import Details, Identity
from estimator.runs.run import Run

__all__ = ["Details", "Identity", "Run"]
