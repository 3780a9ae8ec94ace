"""Before 0.4.12 the harness looks for a task's class only beside its YAML file."""

from estimator.harness.task import ShrunkTask as ShrunkTask
from estimator.harness.task import TinyTask as TinyTask
