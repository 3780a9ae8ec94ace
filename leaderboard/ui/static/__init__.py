"""The page's style sheet, scripts and fixed text."""

from pathlib import Path


def read_static(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
