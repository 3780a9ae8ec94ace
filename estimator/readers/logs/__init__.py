"""The log formats, a file each. A format turns a row into a Sample and knows nothing else."""

from collections.abc import Callable, Mapping
from typing import Any

from estimator.answers.samples import Sample
from estimator.readers.logs import harness, write_out

Format = Callable[[int, Mapping[str, Any]], Sample]


def format_of(row: Mapping[str, Any]) -> Format:
    return write_out.sample if write_out.handles(row) else harness.sample
