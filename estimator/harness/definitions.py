"""Read the installed harness's own definition of a tiny task."""

import importlib
from pathlib import Path
from typing import Any

import yaml

from estimator.errors import TinyboardError

_PACKAGE = "lm_eval.tasks.tinyBenchmarks"
# This module of the harness imports the authors' package, so it is the one thing left out.
_AUTHORS_AGGREGATIONS = "agg_functions"


class _Loader(yaml.SafeLoader):
    pass


def _function(loader: _Loader, node: Any) -> Any:
    module, _, name = str(loader.construct_scalar(node)).rpartition(".")
    return "mean" if module == _AUTHORS_AGGREGATIONS else getattr(importlib.import_module(f"{_PACKAGE}.{module}"), name)


_Loader.add_constructor("!function", _function)


def _load(path: Path) -> dict[str, Any]:
    config = yaml.load(path.read_bytes(), _Loader)
    return _load(path.parent / config.pop("include")) | config if "include" in config else config


def harness_definition(task: str) -> dict[str, Any]:
    folder = Path(next(iter(importlib.import_module(_PACKAGE).__path__)))
    for path in sorted(folder.glob(f"{task}*.yaml")):
        if (config := _load(path)).get("task") == task:
            return config
    raise TinyboardError(f"The installed lm_eval has no task {task}. Upgrade it: pip install -U lm-eval")
