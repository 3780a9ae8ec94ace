"""Read the installed harness's own definition of a task."""

import importlib
import re
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from estimator.errors import TinyboardError

_PACKAGE = "lm_eval.tasks"
# This module of the harness imports the authors' package, so it is the one thing left out.
_AUTHORS_AGGREGATIONS = "agg_functions"


def _function(folder: Path, top: Path, loader: yaml.SafeLoader, node: Any) -> Any:
    module, _, name = str(loader.construct_scalar(node)).rpartition(".")
    if module == _AUTHORS_AGGREGATIONS:
        return "mean"
    is_beside = (folder / f"{module}.py").is_file()
    package = ".".join([_PACKAGE, *folder.relative_to(top).parts])
    return getattr(importlib.import_module(f"{package}.{module}" if is_beside else module), name)


def _load(path: Path, top: Path) -> dict[str, Any]:
    loader: type[yaml.SafeLoader] = type("Loader", (yaml.SafeLoader,), {})
    loader.add_constructor("!function", partial(_function, path.parent, top))
    config = yaml.load(path.read_bytes(), loader)
    return _load((path.parent / config.pop("include")).resolve(), top) | config if "include" in config else config


def harness_definition(task: str) -> dict[str, Any]:
    top = Path(next(iter(importlib.import_module(_PACKAGE).__path__))).resolve()
    names = re.compile(rf"""^["']?task["']?: *["']?{re.escape(task)}["']? *\r?$""".encode(), re.MULTILINE)
    # The harness has thousands of tasks. Most lie in a file of their own name.
    for pattern in (f"*/{task}*.yaml", "**/*.yaml"):
        for path in sorted(top.glob(pattern)):
            if names.search(path.read_bytes()):
                return _load(path, top)
    raise TinyboardError(
        f"The installed lm_eval has no task {task}. Upgrade it with `pip install -U lm-eval`; for a task of your own, "
        "pass what `tinyboard items` prints to --samples."
    )
