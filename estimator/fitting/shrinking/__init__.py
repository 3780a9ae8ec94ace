"""The steps that need scores on a whole benchmark: reading them, choosing items, and comparing the ways to choose."""

from estimator.fitting.shrinking.reading import read_matrix

__all__ = ["read_matrix"]
