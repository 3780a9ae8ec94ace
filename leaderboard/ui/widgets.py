"""Pieces that several tabs use."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import gradio as gr

from estimator import BENCHMARKS
from leaderboard.ui.context import Context, Uploads

Updates = dict[Any, Any]
"""By component, its new value or `gr.update`."""
Query = Mapping[str, str]
BENCHMARK_CHOICES = [(benchmark.title, key) for key, benchmark in BENCHMARKS.items()]


class LinkedTab(Protocol):
    """A tab whose state a link can hold."""

    @property
    def outputs(self) -> list[Any]: ...

    def open(self, query: Query, uploads: Uploads, account: str | None) -> Updates: ...


def account_of(profile: gr.OAuthProfile | None) -> str | None:
    return profile.username if profile else None


def on(
    triggers: Sequence[Any], action: Callable[..., Any], inputs: Sequence[Any], outputs: Sequence[Any], **options: Any
) -> Any:
    """Attach a callback of the page, which is no part of the API."""
    defaults = {"show_progress": "hidden", "trigger_mode": "always_last"}
    return gr.on(triggers, action, list(inputs), list(outputs), api_visibility="private", **defaults | options)


def html(value: str = "", **options: Any) -> gr.HTML:
    defaults: dict[str, Any] = {"apply_default_css": False, "js_on_load": None, "elem_classes": "tb"}
    return gr.HTML(value, **defaults | options)


def plot(**options: Any) -> gr.Plot:
    return gr.Plot(show_label=False, container=False, **options)


def shown(figure: Any) -> Any:
    """A plot's update, which hides it where there is no figure."""
    return gr.update(value=figure, visible=figure is not None)


class RunPicker:
    """Choose among uploads and submissions. Only a page of them is sent, and a search finds the rest."""

    def __init__(self, context: Context, uploads: gr.State, label: str, most: int = 1) -> None:
        self._context = context
        with gr.Row():
            self.chosen = gr.Dropdown(
                [],
                value=[] if most > 1 else None,
                label=label,
                multiselect=most > 1,
                max_choices=most if most > 1 else None,
                interactive=True,
                scale=3,
                min_width=260,
            )
            search = gr.Textbox(
                label="Find a row", placeholder="Matches go to the top", min_width=200, max_lines=1, scale=1
            )
        self.offered = gr.State(None)
        self.outputs: list[Any] = [self.chosen, self.offered]
        on([search.change], self._find, [search, self.chosen, uploads], [self.chosen])

    def _find(self, search: str, chosen: str | list[str] | None, uploads: Uploads) -> Any:
        return gr.update(choices=self._context.choices(uploads, search or "", _as_list(chosen)))

    def showing(self, chosen: str | list[str] | None, uploads: Uploads) -> Updates:
        choices = self._context.choices(uploads, chosen=_as_list(chosen))
        return {self.chosen: gr.update(value=chosen, choices=choices), self.offered: self._state(chosen, uploads)}

    def is_current(self, offered: object, chosen: str | list[str] | None, uploads: Uploads) -> bool:
        """Following a link also selects its tab, and drawing that again could undo what the visitor does meanwhile."""
        return offered == self._state(chosen, uploads)

    def _state(self, chosen: str | list[str] | None, uploads: Uploads) -> object:
        return _as_list(chosen), list(uploads.values()), len(self._context.board().submissions)


def _as_list(chosen: str | list[str] | None) -> list[str]:
    return [chosen] if isinstance(chosen, str) else list(chosen or [])
