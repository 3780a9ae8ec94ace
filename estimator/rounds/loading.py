"""Load the harness's tasks, or say what keeps them from loading."""

import difflib
import os
import random
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from lm_eval.api.task import ConfigurableTask
from lm_eval.tasks import TaskManager

from estimator.errors import InputError
from estimator.notices import excerpt, first_few
from estimator.plain import checksum_of
from estimator.readers.logs.invocation import DEFAULT_SEEDS
from estimator.rounds.model import error_line
from estimator.rounds.quiet import quietly

# The grader of HumanEval and MBPP wants this consent of its own, and tries itself out as the task loads.
_CODE_CONSENT = "HF_ALLOW_CODE_EVAL"
_download = ConfigurableTask.download


def task_manager(include_path: Path | None, metadata: dict[str, Any]) -> Any:
    return TaskManager(include_path=include_path, metadata=metadata)


def _download_afresh(task: Any, dataset_kwargs: dict[str, Any] | None = None, **options: Any) -> None:
    """Load a task's data. `datasets` caches a local folder with a card by its name alone, and so misses any edit."""
    folder = Path(str(task.DATASET_PATH))
    if (folder / "README.md").is_file() and not task.config.custom_dataset:
        files = (file for file in sorted(folder.resolve().rglob("*")) if file.is_file())
        state = checksum_of([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
        dataset_kwargs = {**(dataset_kwargs or {}), "description": state}  # which becomes part of the cache's key
    _download(task, dataset_kwargs, **options)


def _runs_code(name: str) -> InputError:
    return InputError(f"{name} runs the code that the model writes. To allow that, add --confirm_run_unsafe_code.")


def _remedy(error: Exception) -> str:
    if isinstance(error, ImportError):
        return "Install the package that the task needs."
    if "Hub" in str(error) or "huggingface.co" in str(error):
        return "Correct that path in the task's file or, if it names something on the Hub, check your access to it."
    return "Correct the task's file, or the data that it names."


def _check_ifeval_data() -> None:
    """Refuse now what would fail only when the first replies are graded."""
    import nltk

    try:
        nltk.data.find("tokenizers/punkt_tab")
    except LookupError:
        raise InputError(
            "IFEval's grader needs NLTK's punkt_tab, which did not download. Run: python -m nltk.downloader punkt_tab"
        ) from None


def load_tasks(
    names: list[str], include_path: Path | None, metadata: dict[str, Any], may_run_code: bool
) -> dict[str, Any]:
    """Return the harness's `tasks` and `groups` of these names, patterns or files."""
    if include_path and not include_path.is_dir():
        raise InputError(f"{include_path}: no such folder. Correct --include_path.")
    if may_run_code:
        os.environ.setdefault(_CODE_CONSENT, "1")
    with quietly(keep_bars=True), patch.object(ConfigurableTask, "download", _download_afresh):
        manager = task_manager(include_path, metadata)
        if unknown := [name for name in names if not manager.match_tasks([name]) and not Path(name).is_file()]:
            similar = difflib.get_close_matches(unknown[0], manager.all_tasks)
            hint = f"Similar names: {', '.join(similar)}." if similar else "`lm_eval ls tasks` lists them."
            raise InputError(f"The harness has no task {excerpt(unknown[0])}. {hint} Your own need --include_path.")
        # Some tasks shuffle their documents as they load.
        random.seed(DEFAULT_SEEDS["random_seed"])
        np.random.seed(DEFAULT_SEEDS["numpy_seed"])
        try:
            matched = [match for name in names for match in manager.match_tasks([name]) or [name]]
            loaded: dict[str, Any] = manager.load(list(dict.fromkeys(matched)))
        except Exception as error:
            if _CODE_CONSENT in str(error) and not may_run_code:
                raise _runs_code(first_few(names, 3)) from None
            cause = error_line(error)
            raise InputError(f"The harness could not load {first_few(names, 3)} ({cause}). {_remedy(error)}") from error
    for name, task in loaded["tasks"].items():
        if getattr(task, "UNSAFE_CODE", False) and not may_run_code:
            raise _runs_code(name)
    if any("ifeval" in name for name in loaded["tasks"]):
        _check_ifeval_data()
    return loaded
