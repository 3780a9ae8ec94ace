"""Spare Gradio two kinds of work that took half of the server's time under load."""

import inspect
from copy import copy
from typing import Any

import gradio as gr
from gradio.blocks import Block


def skip_untouched(page: gr.Blocks) -> None:
    """Gradio rebuilds every output of a callback, even those that it left alone. One of ours has every tab's."""
    postprocess = page.postprocess_data

    async def of_touched(callback: Any, updates: Any, *others: Any, **options: Any) -> list[Any]:
        if not (isinstance(updates, dict) and len(updates) > 1 and all(isinstance(key, Block) for key in updates)):
            return await postprocess(callback, updates, *others, **options)
        narrowed = copy(callback)
        narrowed.outputs = list(updates)
        done = dict(zip(updates, await postprocess(narrowed, updates, *others, **options), strict=True))
        return [done.get(output, None if output.stateful else gr.skip()) for output in callback.outputs]

    page.postprocess_data = of_touched  # type: ignore[method-assign,assignment]


def remember_signatures(page: gr.Blocks) -> None:
    """Gradio inspects a component's constructors anew for each visitor and each update."""
    kinds = {kind for block in page.blocks.values() for kind in type(block).__mro__ if issubclass(kind, Block)}
    for constructor in (vars(kind)["__init__"] for kind in kinds if "__init__" in vars(kind)):
        for function in (inspect.unwrap(constructor), constructor):
            function.__signature__ = inspect.signature(function)
