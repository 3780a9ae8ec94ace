"""Every place where the page relies on Gradio's internals, since Gradio has no public way to do these things.

If a new Gradio makes one lose its effect, tests/app/test_gradio_patches.py fails, or for `visibility` a browser test.
`python -m benchmarks.patches` measures those that save time; docs/measurements/speed.md has the figures.
"""

import importlib.util
import inspect
from collections.abc import Collection
from copy import copy
from typing import Any, Literal

import gradio as gr
from gradio import http_server
from gradio.blocks import Block


def visibility(is_shown: bool) -> bool | Literal["hidden"]:
    """Return the `visible` argument for a plot or button that comes and goes.

    On Gradio 6.17, one that starts as False may never appear. On later ones, a plot that starts as "hidden" may not.
    """
    return is_shown or ("hidden" if gr.__version__.startswith("6.17.") else False)


def skip_untouched_outputs(page: gr.Blocks) -> None:
    """Keep Gradio from rebuilding the outputs that a callback left alone. One of ours has every tab's as outputs."""
    postprocess = page.postprocess_data

    async def of_touched(callback: Any, updates: Any, *others: Any, **options: Any) -> list[Any]:
        if not (isinstance(updates, dict) and len(updates) > 1 and all(isinstance(key, Block) for key in updates)):
            return await postprocess(callback, updates, *others, **options)
        narrowed = copy(callback)
        narrowed.outputs = list(updates)
        done = dict(zip(updates, await postprocess(narrowed, updates, *others, **options), strict=True))
        return [done.get(output, None if output.stateful else gr.skip()) for output in callback.outputs]

    page.postprocess_data = of_touched  # type: ignore[method-assign,assignment]


def cache_signatures(page: gr.Blocks) -> None:
    """Keep Gradio from inspecting each component's constructors anew for every visitor and every update."""
    kinds = {kind for block in page.blocks.values() for kind in type(block).__mro__ if issubclass(kind, Block)}
    for constructor in (vars(kind)["__init__"] for kind in kinds if "__init__" in vars(kind)):
        for function in (inspect.unwrap(constructor), constructor):
            function.__signature__ = inspect.signature(function)


def fill_in_defaults(page: gr.Blocks, routes: Collection[str]) -> None:
    """Let a plain HTTP call leave out a route's last arguments.

    Gradio refuses such a call, so each new parameter would break the callers of an earlier release.
    """
    preprocess = page.preprocess_data

    async def with_defaults(callback: Any, arguments: list[Any], *others: Any, **options: Any) -> Any:
        omitted = callback.inputs[len(arguments) :] if callback.api_name in routes else []
        return await preprocess(callback, [*arguments, *(parameter.value for parameter in omitted)], *others, **options)

    page.preprocess_data = with_defaults  # type: ignore[method-assign,assignment]


def reload_only_with_spaces_package() -> None:
    """Keep Gradio from starting a Space's hot reloading where its package is missing, which logs a traceback."""
    if importlib.util.find_spec("spaces") is None:
        http_server.watchfn_spaces = lambda reloader: None  # type: ignore[attr-defined]


def hide_other_callbacks(page: gr.Blocks, routes: Collection[str]) -> None:
    """Keep the callbacks that Gradio adds by itself, such as the login button's, out of the API."""
    for callback in page.fns.values():
        if callback.api_name not in routes:
            callback.api_visibility = "private"
