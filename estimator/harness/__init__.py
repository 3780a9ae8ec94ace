"""A plug-in for lm-evaluation-harness: the six tiny tasks, reporting tinyboard's estimate."""

from pathlib import Path

TASKS = Path(__file__).resolve().parent / "tasks"
"""The folder to pass to `lm_eval --include_path`."""
