"""Start the app."""

import gc
import inspect
import os
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from threadpoolctl import threadpool_limits

from estimator import InputError
from estimator.readers.files.limits import MAX_BYTES
from leaderboard.common.settings import Settings
from leaderboard.ui import gradio_patches
from leaderboard.ui.arrivals import ArrivalClock
from leaderboard.ui.context import Context
from leaderboard.ui.downloads import download_route, report_route
from leaderboard.ui.page import build_page
from leaderboard.ui.static import read_static
from leaderboard.ui.uploads import UploadGuard

CALLBACKS_AT_ONCE = 8
THREADS = 80
launched: list[gr.Blocks] = []


def _theme() -> gr.themes.Base:
    """Return the theme.

    It has system fonts only, so it needs no network, and a contrast of 4.5 to 1 in light and dark.
    """
    theme = gr.themes.Base(
        primary_hue="sky", neutral_hue="slate", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    )
    quiet = ("body_text_color_subdued", "block_title_text_color", "block_label_text_color", "block_info_text_color")
    return theme.set(
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_primary_background_fill_dark="*primary_700",
        button_primary_background_fill_hover_dark="*primary_800",
        input_placeholder_color="*neutral_600",
        input_placeholder_color_dark="*neutral_300",
        **dict.fromkeys(quiet, "*neutral_600"),
        **{f"{name}_dark": "*neutral_300" for name in quiet},
    )


@cache
def _own_upload_folder() -> Path:
    """Point Gradio at an upload folder of this app's own.

    Its usual one holds other apps' files, which must not be swept.
    """
    folder = Path(os.environ.get("GRADIO_TEMP_DIR") or Path(tempfile.gettempdir(), "gradio").resolve(), "tinyboard")
    os.environ["GRADIO_TEMP_DIR"] = str(folder)
    return folder


def _serve(context: Context) -> gr.Blocks:
    """Start serving the page from other threads, and return."""
    settings = context.service.settings
    # Off a Space, Gradio's sign-in is a mock.
    with_login = settings.on_space and os.environ.get("SYSTEM") == "spaces" and "OAUTH_CLIENT_ID" in os.environ
    # Gradio would otherwise sum up all past events after each one, for a dashboard that is switched off.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(sys.maxsize))
    page = build_page(context, with_login).queue(default_concurrency_limit=CALLBACKS_AT_ONCE)
    launched[:] = [page]
    newer: dict[str, Any] = {"run_history": False} if "run_history" in inspect.signature(page.launch).parameters else {}
    os.environ.pop("GRADIO_DEBUG", None)  # with it, Gradio would not return, and the rows would never load
    gradio_patches.reload_only_with_spaces_package()
    try:
        page.launch(
            server_name=settings.host,
            auth=list(settings.passwords.items()) or None,
            prevent_thread_lock=True,
            max_threads=THREADS,
            max_file_size=MAX_BYTES,
            theme=_theme(),
            css=read_static("style.css"),
            footer_links=["api", "settings"],
            ssr_mode=False,
            share=False,
            pwa=False,
            enable_monitoring=False,
            app_kwargs={
                "routes": [download_route(context), report_route(context)],
                "middleware": [Middleware(ArrivalClock), Middleware(UploadGuard, context.files)],
            },
            **newer,
        )
    except OSError as error:
        raise InputError("The app's port is taken, or its address is wrong. Set another GRADIO_SERVER_PORT.") from error
    return page


def launch(settings: Settings, block: bool = True) -> gr.Blocks:
    """Serve the page, and then load the board's rows. With `block`, go on until the app is stopped."""
    threadpool_limits(1)  # on products this small, more threads only keep the cores from the visitors
    gc.disable()  # a large board is many small objects that stay, and collecting among them doubles its start
    try:
        context = Context.unloaded(settings, _own_upload_folder())
        page = _serve(context)
        context.load()
    finally:
        gc.collect()  # or what visitors left behind meanwhile would be frozen too
        gc.freeze()
        gc.enable()
    if not (settings.on_space or settings.passwords or settings.proxy_header) and settings.needs_account:
        print(f"Nobody can submit yet. {context.service.refusal(None, 'Writing')}", file=sys.stderr)
    for reason in context.service.last_copy().skipped:
        print(f"Skipped, and left in place: {reason}", file=sys.stderr)
    if block:
        page.block_thread()
    return page
