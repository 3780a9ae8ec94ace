"""The task class that the plug-in's YAML files name. Only the harness imports this module."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lm_eval.api.task import ConfigurableTask

from estimator.benchmarks import get_benchmark
from estimator.benchmarks.calibration import embedded
from estimator.harness.aggregation import aggregate, tag
from estimator.harness.definitions import harness_definition


class TinyTask(ConfigurableTask):  # type: ignore[misc]
    def __init__(self, config: dict[str, Any]) -> None:
        self._benchmark = get_benchmark(config["task"])
        definition = harness_definition(self._benchmark.task)
        overrides = {key: value for key, value in config.items() if key != "class"}
        metadata = definition.get("metadata", {}) | config.get("metadata", {}) | {"calibration": embedded().name}
        super().__init__(config=definition | overrides | {"metadata": metadata})

    def process_results(self, doc: dict[str, Any], results: Any) -> dict[str, Any]:
        metrics = super().process_results(doc, results)
        return metrics | {self._benchmark.metric: tag(metrics[self._benchmark.metric], doc)}

    def aggregation(self) -> dict[str, Callable[..., float]]:
        return super().aggregation() | {self._benchmark.metric: partial(aggregate, self._benchmark.key)}
