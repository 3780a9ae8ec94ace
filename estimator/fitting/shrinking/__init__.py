"""From many models' results on a whole benchmark to a Benchmark of a few items."""

from estimator.fitting.shrinking.matrix import Matrix
from estimator.fitting.shrinking.reading import read_matrix
from estimator.fitting.shrinking.shrink import shrink_matrix

__all__ = ["Matrix", "read_matrix", "shrink_matrix"]
