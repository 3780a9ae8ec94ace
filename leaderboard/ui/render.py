"""Render the templates. Every value is escaped, so users' text stays text."""

from collections.abc import Callable
from typing import Any

import jinja2

from estimator import BENCHMARKS
from leaderboard.common import display
from leaderboard.board.export import interval_in
from leaderboard.reports import flexible_estimate
from leaderboard.common.settings import REPO_NAME


def hub_page(model: str) -> str | None:
    return f"https://huggingface.co/{model}" if REPO_NAME.fullmatch(model) else None


_HELPERS: tuple[Callable[..., Any], ...] = (hub_page, interval_in, flexible_estimate)
_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("leaderboard.ui"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals |= {"BENCHMARKS": BENCHMARKS, "show": display} | {helper.__name__: helper for helper in _HELPERS}


def render(template: str, **values: Any) -> str:
    return _environment.get_template(f"{template}.html").render(values)


def message(kind: str, text: object, link: tuple[str, str] | None = None) -> str:
    """`kind` is error, success or hint; `link` is a label and a query of this page."""
    return render("message", kind=kind, text=str(text), link=link)
