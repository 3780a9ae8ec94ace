"""Put the tabs together, and lead each address to its tab."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

import gradio as gr

from estimator import InputError, TinyboardError
from leaderboard.board.task_boards import Directory
from leaderboard.common.deadline import end_within, seconds_until
from leaderboard.common.errors import LoadingError, StoreError
from leaderboard.ui import gradio_patches
from leaderboard.ui.api import ROUTES, add_api
from leaderboard.ui.arrivals import reusing_board
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, render
from leaderboard.ui.static import read_static
from leaderboard.ui.tabs.benchmarks import BenchmarksTab
from leaderboard.ui.tabs.board import BoardTab
from leaderboard.ui.tabs.compare import CompareTab
from leaderboard.ui.tabs.items import ItemsTab
from leaderboard.ui.tabs.method import MethodTab
from leaderboard.ui.tabs.model import ModelTab
from leaderboard.ui.tabs.score import ScoreTab
from leaderboard.ui.visits import Kept, Visit
from leaderboard.ui.widgets import Arrival, LinkedTab, Query, Updates, html, on

TITLES = {
    "board": "Leaderboard",
    "score": "Score & submit",
    "model": "Model",
    "compare": "Compare",
    "items": "Items",
    "benchmarks": "Benchmarks",
    "method": "Method",
}
_TABS: dict[str, Callable[[Context], LinkedTab]] = {
    "board": BoardTab,
    "score": ScoreTab,
    "model": ModelTab,
    "compare": CompareTab,
    "items": ItemsTab,
    "benchmarks": BenchmarksTab,
    "method": MethodTab,
}
_WITH_FORMS = ("score", "model")
# On the other tabs, each run finds its own suite.
_BY_SUITE = ("board", "items", "benchmarks", "method")
STATUS_SECONDS = 20
# While the rows are loading, or one of the visitor's writes is under way or in doubt.
PENDING_SECONDS = 2
# Until the page is this old, a visitor waits for the rows. So a small board is drawn once, and whole.
LOADING_PATIENCE_SECONDS = 2
# Drawing waits for nothing but the processor, so more at once would only take turns, and all finish later.
DRAWINGS_AT_ONCE = 2
# links.js draws the tab again once the banner no longer says that rows are loading.
_DRAWN_WITHOUT_ROWS = "<span data-drawn-without-rows={}></span>"
MAX_LISTED_TASKS = 2_000
# Gradio's own sweep of its files: how often to look, and the age at which they go.
CACHE_SWEEP_SECONDS = (600, 3600)
# The script comes with the masthead, which may be drawn after the page has loaded.
_ARRIVE = """async () => {
  while (!window.tinyboard) await new Promise((go) => setTimeout(go, 20));
  window.tinyboard.follow();
}"""


def status(context: Context, visit: Visit | None = None) -> str:
    """Render the banner: what is wrong with the board, and what became of the visitor's unconfirmed writes."""
    service, attempts = context.service, list(visit.attempts) if visit else []
    for attempt in attempts:
        attempt.catch_up(service.last_copy)
    banner = render(
        "status",
        settings=service.settings,
        rows_read=context.loader.submissions_read if service.is_loading else None,
        outage=service.store.outage,
        contents=service.last_copy(),
    )
    return banner + "".join(dict.fromkeys(attempt.doubt_message() for attempt in attempts if attempt.was_in_doubt))


def _visit_of(context: Context, request: gr.Request, event: gr.EventData) -> Visit:
    """Return the visit that links.js speaks for. After a reload, note what the forms held."""
    tab, kept = str(getattr(event, "tab", None) or ""), getattr(event, "kept", None)
    if tab and kept:
        context.visits.resume(request.session_hash, tab)
    visit = context.visit(request)
    visit.tab = tab or visit.tab
    if kept:
        visit.reloaded = dict.fromkeys(_WITH_FORMS, Kept(str(kept.get("run") or ""), dict(kept.get("boxes") or {})))
    return visit


def _tab_of(query: Query) -> str:
    named = next((name for name in ("model", "compare") if name in query), query.get("tab", "board"))
    return named if named in TITLES else "board"


def _boards_of_run(context: Context, name: str, query: Query, visit: Visit) -> str:
    """Render the mark of the boards of the run that a tab shows, or of the first that it compares."""
    latest = next(reversed(list(visit.runs)), None) if name == "model" else None
    key = query.get("run" if name == "items" else name, "").partition(",")[0] or latest
    with suppress(StoreError):
        if entry := context.entry(key, visit):
            return render("run_boards", tab=name, key=key, boards=context.boards_in_links(entry.run))
    return ""


def _switch(context: Context, name: str, query: Query, visit: Visit) -> str:
    """Render the links to the suites. Where a run is in view, its boards decide the suite."""
    if name not in _BY_SUITE or query.get("run"):
        return _boards_of_run(context, name, query, visit)
    directory, chosen = context.directory(), query.get("suite") or context.suites[0].key
    with suppress(InputError):
        chosen = board.key if chosen not in context.boards and (board := directory.named(chosen)) else chosen
    links = [context.link_to(suite, name) for suite in context.suites]
    suites, tasks = zip(context.suites, links, strict=True), _task_list(directory)
    return render("switch", suites=suites, chosen=chosen, directory=directory, task_list=tasks)


@lru_cache(1)
def _task_list(directory: Directory) -> str:
    boards = list(directory.boards.values())
    return render("task_list", boards=boards[:MAX_LISTED_TASKS], unlisted=len(boards) - MAX_LISTED_TASKS)


def build_page(context: Context, with_login: bool = False) -> gr.Blocks:
    page = gr.Blocks(title="tinyboard", analytics_enabled=False, delete_cache=CACHE_SWEEP_SECONDS, fill_width=True)
    with page:
        with gr.Row(elem_id="masthead", elem_classes="on-space" if context.service.settings.on_space else None):
            scripts = read_static("folders.js") + read_static("links.js")
            links = html(render("masthead", titles=TITLES), js_on_load=scripts, min_width=280)
            switch = html(elem_id="suites", min_width=200)
            if context.service.settings.passwords:
                html("<a href='logout'>Log out</a>", elem_id="log-out", min_width=60)
            if with_login:
                gr.LoginButton(icon=None, size="md", scale=0, min_width=240)
        banner, redraw_mark = html(elem_id="status"), html(elem_id="redraw-mark")
        linked: dict[str, LinkedTab] = {}
        with gr.Tabs() as tabs:
            for name, title in TITLES.items():
                with gr.Tab(title, id=name, elem_id=f"{name}-tab"):
                    linked[name] = _TABS[name](context)

        forms: list[Any] = [linked[name] for name in _WITH_FORMS]
        pending, patience_ends = gr.Timer(PENDING_SECONDS, active=False), end_within(LOADING_PATIENCE_SECONDS)

        def status_updates(visit: Visit) -> Updates:
            is_loading, text = context.service.is_loading, status(context, visit)
            is_pending = is_loading or any(attempt.is_pending for attempt in visit.attempts)
            return {banner: text, pending: gr.update(active=is_pending)}

        def follow(event: gr.EventData, request: gr.Request, profile: gr.OAuthProfile | None) -> Updates:
            query = dict(parse_qsl(str(event.query), keep_blank_values=True))
            name, is_typing = _tab_of(query), bool(getattr(event, "byControl", False))
            visit = _visit_of(context, request, event)
            has_rows = context.service.wait_for_loading(seconds_until(patience_ends))
            updates = status_updates(visit) | {tabs: gr.update(selected=name)}
            updates[switch] = _switch(context, name, query, visit)
            mark = _DRAWN_WITHOUT_ROWS.format(time.monotonic_ns())  # a new one each time, so that it is drawn anew
            updates[redraw_mark] = "" if has_rows else mark
            try:
                with reusing_board(request):
                    return updates | linked[name].open(
                        Arrival(query, visit, context.account(request, profile), is_typing)
                    )
            except LoadingError:
                updates[redraw_mark] = mark
                return updates | linked[name].refused(message("hint", "This will show once the rows have loaded."))
            except TinyboardError as error:
                return updates | linked[name].refused(message("error", error))

        def stay(request: gr.Request, profile: gr.OAuthProfile | None) -> Updates:
            visit = context.visit(request)
            updates = status_updates(visit)
            for form in forms:
                updates |= form.news(visit, context.account(request, profile))
            return updates

        def leave(request: gr.Request) -> None:
            context.visits.leave(request.session_hash)

        outputs = [tabs, banner, redraw_mark, pending, switch]
        outputs += [output for tab in linked.values() for output in tab.outputs]
        page.load(None, js=_ARRIVE)
        page.unload(leave)
        on([links.click], follow, [], outputs, concurrency_limit=DRAWINGS_AT_ONCE)
        told = [banner, pending, *(output for form in forms for output in form.outputs)]
        on([gr.Timer(STATUS_SECONDS).tick, pending.tick], stay, [], told)
        for write in (write for form in forms for write in form.writes):
            write.then(stay, [], told, api_visibility="private", show_progress="hidden")
        add_api(page, context)
    gradio_patches.hide_other_callbacks(page, ROUTES)
    gradio_patches.skip_untouched_outputs(page)
    gradio_patches.cache_signatures(page)
    return page
