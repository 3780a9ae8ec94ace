"""The server's time for a new visitor's first look at the board, with and without the patches that speed Gradio up."""

import asyncio
import tempfile
from pathlib import Path

import gradio as gr
from gradio.state_holder import SessionState

from benchmarks.measuring import report, seconds
from leaderboard.common.settings import Settings
from leaderboard.ui import gradio_patches
from leaderboard.ui.context import Context
from leaderboard.ui.page import build_page

REPEATS = 60


def first_look(page: gr.Blocks) -> float:
    (follow,) = (callback for callback in page.fns.values() if callback.name == "follow")

    def look() -> None:
        event, request = gr.EventData(None, {"query": ""}), gr.Request(session_hash="visitor", session={})
        asyncio.run(page.process_api(follow, [], SessionState(page), request, event_data=event))

    return 1000 * seconds(look, REPEATS)


def main() -> None:
    patches = {name: getattr(gradio_patches, name) for name in ("skip_untouched_outputs", "cache_signatures")}
    for name in patches:
        setattr(gradio_patches, name, lambda page: None)
    with tempfile.TemporaryDirectory() as folder:
        page = build_page(Context.open(Settings(Path(folder))))
        report("A first look at the board, without patches", first_look(page), "ms")
        for name, patch in patches.items():
            patch(page)
            report(f"  and with {name}", first_look(page), "ms")


if __name__ == "__main__":
    main()
