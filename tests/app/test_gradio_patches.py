"""Each patch still has its effect on the installed Gradio, which without it still does what the patch is there for."""

import asyncio
import inspect
from unittest import mock

import gradio as gr
import pytest
from gradio import http_server, utils
from gradio.state_holder import SessionState

from leaderboard.ui import gradio_patches


def call(page, *arguments):
    return asyncio.run(page.process_api(0, list(arguments), SessionState(page)))["data"]


def test_untouched_outputs_are_not_rebuilt():
    with gr.Blocks() as page:
        boxes, state = [gr.Textbox() for _ in range(5)], gr.State()
        gr.Button().click(lambda: {boxes[3]: "typed", boxes[0]: gr.update(label="new")}, None, [*boxes, state])

    def answer_and_rebuilds():
        with mock.patch.object(
            SessionState, "__setitem__", autospec=True, side_effect=SessionState.__setitem__
        ) as stored:
            return call(page), stored.call_count

    answer, rebuilds = answer_and_rebuilds()
    gradio_patches.skip_untouched_outputs(page)
    assert answer_and_rebuilds() == (answer, rebuilds - 3)


def test_constructors_are_not_inspected_again(monkeypatch):
    for function in (gr.Textbox.__init__, inspect.unwrap(gr.Textbox.__init__)):
        monkeypatch.delattr(function, "__signature__", raising=False)  # an earlier test may have built the page
    with gr.Blocks() as page:
        box = gr.Textbox()
        gr.Button().click(lambda: gr.update(label="new"), None, box)

    def inspections():
        with mock.patch.object(inspect, "_signature_from_function", wraps=inspect._signature_from_function) as spy:
            call(page)
        return sum("Textbox.__init__" in made.args[1].__qualname__ for made in spy.call_args_list)

    assert inspections() > 0
    gradio_patches.cache_signatures(page)
    assert inspections() == 0


def test_a_call_may_leave_out_the_last_arguments():
    def greet(name: str, greeting: str = "Hello") -> str:
        return f"{greeting}, {name}"

    with gr.Blocks() as page:
        gr.api(greet, api_name="greet")
    with pytest.raises(ValueError, match="enough input values"):
        call(page, "world")
    gradio_patches.fill_in_defaults(page, ["greet"])
    assert call(page, "world") == ["Hello, world"]


def test_only_the_routes_are_in_the_api():
    def listed():
        return {
            entry["api_name"]
            for entry in page.get_config_file()["dependencies"]
            if entry["api_visibility"] != "private"
        }

    with gr.Blocks() as page:
        gr.Button().click(str, api_name="route")
        gr.Button().click(str)
    assert listed() > {"route"}
    gradio_patches.hide_other_callbacks(page, ["route"])
    assert listed() == {"route"}


def test_a_space_starts_no_hot_reloading_without_its_package(monkeypatch):
    monkeypatch.setattr(http_server, "watchfn_spaces", utils.watchfn_spaces)  # an earlier test may have patched it
    with pytest.raises(RuntimeError, match="`spaces` package"):
        http_server.watchfn_spaces(None)
    gradio_patches.reload_only_with_spaces_package()
    assert http_server.watchfn_spaces(None) is None
