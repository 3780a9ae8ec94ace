"""Start the app."""

import os
import sys

import gradio as gr
from starlette.middleware import Middleware

from estimator import InputError
from estimator.readers.files.limits import MAX_BYTES
from leaderboard.common.settings import Settings
from leaderboard.ui.context import Context
from leaderboard.ui.downloads import download_route
from leaderboard.ui.page import build_page
from leaderboard.ui.static import read_static
from leaderboard.ui.uploads import UploadGuard

CALLBACKS_AT_ONCE = 8
THREADS = 80


def _theme() -> gr.themes.Base:
    """System fonts only, so that the page needs no network."""
    theme = gr.themes.Base(
        primary_hue="sky", neutral_hue="slate", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    )
    return theme.set(
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_primary_background_fill_dark="*primary_700",
        body_text_color_subdued="*neutral_500",
    )


def launch(settings: Settings, block: bool = True) -> gr.Blocks:
    context = Context.open(settings)
    for reason in context.service.store.current().skipped:
        print(f"Skipped, and left in place: {reason}", file=sys.stderr)
    # Off a Space, Gradio's sign-in is a mock.
    with_login = settings.on_space and os.environ.get("SYSTEM") == "spaces" and "OAUTH_CLIENT_ID" in os.environ
    page = build_page(context, with_login).queue(default_concurrency_limit=CALLBACKS_AT_ONCE)
    try:
        page.launch(
            server_name=os.environ.get("GRADIO_SERVER_NAME", "0.0.0.0" if settings.on_space else "127.0.0.1"),
            prevent_thread_lock=not block,
            max_threads=THREADS,
            max_file_size=MAX_BYTES,
            theme=_theme(),
            css=read_static("style.css"),
            footer_links=["api", "settings"],
            run_history=False,
            ssr_mode=False,
            share=False,
            pwa=False,
            enable_monitoring=False,
            app_kwargs={"routes": [download_route(context)], "middleware": [Middleware(UploadGuard, context.files)]},
        )
    except OSError as error:
        raise InputError("The app's port is taken, or its address is wrong. Set another GRADIO_SERVER_PORT.") from error
    return page
