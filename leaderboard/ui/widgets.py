"""Pieces that several tabs use."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import gradio as gr
import orjson
from gradio.components.plot import PlotData

from estimator import Suite
from leaderboard.ui.context import Context
from leaderboard.ui.gradio_patches import visibility
from leaderboard.ui.visits import Visit

Updates = dict[Any, Any]
"""By component, its new value or `gr.update`."""
Query = Mapping[str, str]


@dataclass(frozen=True)
class Arrival:
    """A visitor at an address."""

    query: Query
    visit: Visit
    account: str | None = None
    is_typing: bool = False
    """Whether a control led here. Its text boxes may then be ahead of the address, and must be left alone."""

    def texts(self, updates: Updates) -> Updates:
        return {} if self.is_typing else updates


class LinkedTab(Protocol):
    """A tab that is drawn from the address alone. Its controls only change the address."""

    @property
    def outputs(self) -> list[Any]: ...

    def open(self, arrival: Arrival) -> Updates: ...

    def refused(self, note: str) -> Updates:
        """Return what to show in place of the tab's content."""


def on(
    triggers: Sequence[Any], action: Callable[..., Any], inputs: Sequence[Any], outputs: Sequence[Any], **options: Any
) -> Any:
    """Attach a callback of the page, which is no part of the API."""
    defaults = {"show_progress": "hidden", "trigger_mode": "always_last"}
    return gr.on(triggers, action, list(inputs), list(outputs), api_visibility="private", **defaults | options)


def in_address(control: Any, name: str, default: object = "", resets: Sequence[str] = ()) -> None:
    """Let a control set the part `name` of the address, in the browser, and drop the parts that it `resets`."""
    is_typed = isinstance(control, gr.Textbox)
    options = json.dumps({"usual": default, "resets": resets, "typed": is_typed})
    script = f"(value) => {{ window.tinyboard.set({json.dumps(name)}, value, {options}); }}"
    edited = control.change if is_typed else control.input  # text can come without a key, and `input` misses it
    edited(None, [control], js=script, api_visibility="private", trigger_mode="multiple")


def html(value: str = "", **options: Any) -> gr.HTML:
    defaults: dict[str, Any] = {"apply_default_css": False, "js_on_load": None, "elem_classes": "tb"}
    return gr.HTML(value, **defaults | options)


def plot(visible: bool = True, **options: Any) -> gr.Plot:
    return gr.Plot(show_label=False, container=False, visible=visibility(visible), **options)


def menu(label: str, choices: Mapping[str, str], value: str | None = None, **options: Any) -> gr.Dropdown:
    """Return a dropdown. `choices` gives each value's text."""
    listed = [(text, key) for key, text in choices.items()]
    return gr.Dropdown(
        listed, value=value or next(iter(choices)), label=label, filterable=False, interactive=True, **options
    )


def offering(choices: Mapping[str, str], value: object, **options: Any) -> Any:
    return gr.update(choices=[(text, key) for key, text in choices.items()], value=value, **options)


def titles_of(suite: Suite) -> dict[str, str]:
    return {benchmark.key: benchmark.title for benchmark in suite}


def as_data(figure: Any) -> PlotData:
    """Return a figure as the JSON that `gr.Plot` sends."""
    return figure if isinstance(figure, PlotData) else PlotData(type="plotly", plot=orjson.dumps(figure).decode())


def shown(figure: Any) -> Any:
    """Return a plot's update, which hides it where there is no figure."""
    return gr.update(value=figure and as_data(figure), visible=visibility(figure is not None))


class RunPicker:
    """Choose among uploads and submissions. Only a page of them is sent, and a search finds the rest."""

    def __init__(
        self, context: Context, label: str, name: str, several: bool = False, resets: Sequence[str] = ()
    ) -> None:
        self._context = context
        with gr.Row():
            self.chosen = gr.Dropdown(
                [],
                value=[] if several else None,
                label=label,
                multiselect=several,
                interactive=True,
                scale=3,
                min_width=260,
            )
            search = gr.Textbox(
                label="Find a row", placeholder="Matches go to the top", min_width=200, max_lines=1, scale=1
            )
        in_address(self.chosen, name, resets=resets)
        on([search.change], self._find, [search, self.chosen], [self.chosen])

    def _find(self, search: str, chosen: str | list[str] | None, request: gr.Request) -> Any:
        return gr.update(choices=self._context.choices(self._context.visit(request), search or "", _as_list(chosen)))

    def showing(self, chosen: str | list[str] | None, arrival: Arrival) -> Updates:
        """Return the picker's update. A list that is being picked from is left alone."""
        if arrival.is_typing and isinstance(chosen, list):
            return {}
        return {
            self.chosen: gr.update(value=chosen, choices=self._context.choices(arrival.visit, chosen=_as_list(chosen)))
        }


def _as_list(chosen: str | list[str] | None) -> list[str]:
    return [chosen] if isinstance(chosen, str) else list(chosen or [])
