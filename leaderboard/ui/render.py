"""Render the templates. Every value is escaped, so users' text stays text."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jinja2

from estimator.benchmarks.builtin import title_of
from estimator.messages import Message, worded
from estimator.scoring.joint import ASSUMPTION
from leaderboard.board.export import interval_in
from leaderboard.board.facts import ORIGINAL, PLAUSIBLE_SIZE, PROMPT_HASHES
from leaderboard.board.item_text import told_apart
from leaderboard.common import display
from leaderboard.common.errors import SignInError
from leaderboard.common.settings import hub_page
from leaderboard.records.tags import shows_questions
from leaderboard.reports import decisions, rankings
from leaderboard.reports.blocks import without_empty_columns, word_columns

_HELPERS: tuple[Callable[..., Any], ...] = (
    hub_page,
    interval_in,
    title_of,
    shows_questions,
    told_apart,
    without_empty_columns,
    word_columns,
)
_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("leaderboard.ui"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals |= {"show": display, "decisions": decisions, "rankings": rankings, "ASSUMPTION": ASSUMPTION}
_environment.globals |= {"ORIGINAL": ORIGINAL, "PLAUSIBLE_SIZE": PLAUSIBLE_SIZE, "PROMPT_HASHES": PROMPT_HASHES}
_environment.globals |= {helper.__name__: helper for helper in _HELPERS}
_environment.filters["worded"] = partial(worded, names=display.ON_PAGE)


def render(template: str, **values: Any) -> str:
    return _environment.get_template(f"{template}.html").render(values)


def message(kind: str, text: object, link: tuple[str, str] | None = None) -> str:
    """Render a message. `kind` is error, warning, success or hint; `link` is a label and a query of this page."""
    return render("message", kind=kind, text=text, link=link, sign_in=False)


def refusal(error: Exception, action: str, kept: str = "") -> str:
    """Render why a write was refused. The link to sign in opens another tab, since a reload would lose what is here."""
    if not isinstance(error, SignInError):
        return message("error", Message(error, f" {kept}".rstrip()))
    text = (
        f"This needs a Hugging Face account, and you are not signed in, or no longer. {kept} "
        f"Sign in, come back, and press {action} again."
    )
    return render("message", kind="error", text=text, link=None, sign_in=True)
