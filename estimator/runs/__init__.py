"""A run, who made it, under which protocol, and what went wrong in it."""

from estimator.runs.answers import Answers, Evidence, Protocol
from estimator.runs.identity import Details, Identity
from estimator.runs.run import Run

__all__ = ["Answers", "Details", "Evidence", "Identity", "Protocol", "Run"]
