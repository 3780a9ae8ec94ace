"""The task classes that the plug-in's YAML files name. Only the harness imports this module."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

from lm_eval.api.task import ConfigurableTask

from estimator.answers.protocol import CHAT_GENERATION
from estimator.benchmarks import Benchmark, get_benchmark, load_benchmark
from estimator.benchmarks.finder import rows_of_items
from estimator.harness.aggregation import aggregate, tag
from estimator.harness.definitions import harness_definition
from estimator.readers.logs.harness import FULL_ID, PADDING


@contextmanager
def repeatable_grading() -> Iterator[None]:
    """Seed the graders, so that equal replies score alike. IFEval's draws a letter, and guesses languages."""
    if langdetect := sys.modules.get("langdetect"):
        langdetect.DetectorFactory.seed = 0
    state = random.getstate()
    random.seed(0)
    try:
        yield
    finally:
        random.setstate(state)


def _of_first(count: int, function: Callable[..., float], scores: list[Any]) -> float:
    return function(scores[:count])


class _EstimatingTask(ConfigurableTask):  # type: ignore[misc]
    """Reports tinyboard's estimate in place of the plain mean."""

    def __init__(self, benchmark: Benchmark, definition: dict[str, Any], config: dict[str, Any]) -> None:
        self._benchmark = benchmark
        self._count_without_copies: int | None = None
        # A part alone has no estimate.
        self._estimated = (
            set() if benchmark.parts and benchmark.task != config["task"] else {benchmark.metric, benchmark.full_metric}
        )
        settings = {
            key: value
            for key, value in (definition | config).items()
            if key not in ("class", "tag", "group", "task_alias")
        }
        metadata = definition.get("metadata", {}) | (config.get("metadata") or {})
        super().__init__(config=settings | {"metadata": metadata | {"calibration": benchmark.calibration_name}})

    def doc_iterator(self, *, rank: int = 0, world_size: int = 1, **options: Any) -> Iterator[tuple[int, Any]]:
        """Yield a process's items. The harness fails if it has none, so then it gets a copy that does not count."""
        docs = list(super().doc_iterator(**options))
        self._count_without_copies = len(docs) if len(docs) < world_size else None
        return iter(docs[rank::world_size] or [(doc_id, doc | {PADDING: True}) for doc_id, doc in docs[:1]])

    def process_results(self, doc: dict[str, Any], results: Any) -> dict[str, Any]:
        with repeatable_grading():
            metrics = super().process_results(doc, results)
        likelihoods = [result[0] for result in results] if self.OUTPUT_TYPE == "multiple_choice" else []
        # Under --predict_only there are no metrics.
        tagged = {
            name: tag(metrics[name], doc, likelihoods, self._benchmark) for name in self._estimated & set(metrics)
        }
        return metrics | tagged

    def aggregation(self) -> dict[str, Callable[..., float]]:
        usual = super().aggregation()
        functions = usual | dict.fromkeys(self._estimated & set(usual), partial(aggregate, self._benchmark))
        if count := self._count_without_copies:  # scores arrive process by process, so the copies come last
            return {name: partial(_of_first, count, function) for name, function in functions.items()}
        return functions


class TinyTask(_EstimatingTask):
    """One of the harness's own tinyBenchmarks tasks."""

    def __init__(self, config: dict[str, Any]) -> None:
        benchmark = get_benchmark(config["task"])
        definition = harness_definition(benchmark.task)
        if benchmark.rescored:
            logged = definition["metric_list"]
            definition["metric_list"] = [*logged, logged[0] | {"metric": benchmark.full_metric}]
        super().__init__(benchmark, definition, config)


class ShrunkTask(_EstimatingTask):
    """A full task of the harness, cut to a benchmark's items."""

    def __init__(self, config: dict[str, Any]) -> None:
        config = dict(config)
        benchmark, self._full_task = load_benchmark(config.pop("benchmark")), config.pop("full_task")
        definition = harness_definition(self._full_task)
        if benchmark.shots is not None:
            definition["num_fewshot"] = benchmark.shots
        if benchmark.chat and "generation_kwargs" in definition:
            definition["generation_kwargs"] |= deepcopy(CHAT_GENERATION)  # the harness appends to `until`
        if not any(map(definition.get, ("fewshot_split", "fewshot_config", "training_split", "validation_split"))):
            # The examples then come from the test split. Only if told so does the harness leave out the item itself.
            definition["fewshot_split"] = definition.get("test_split")
        super().__init__(benchmark, definition, config)

    def fewshot_context(self, doc: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        """Build the prompt from the document as the dataset has it, so that it is recognised among the examples."""
        original = {name: value for name, value in doc.items() if name not in (FULL_ID, PADDING)}
        return super().fewshot_context(original, *arguments, **options)

    @cached_property
    def _items(self) -> Any:
        every = super().eval_docs
        rows = rows_of_items(every, self._benchmark, self._full_task)
        return every.select(rows).add_column(FULL_ID, rows)

    @property
    def eval_docs(self) -> Any:
        return self._items
