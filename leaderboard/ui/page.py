"""Put the tabs together, and lead each address to its tab."""

from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode

import gradio as gr

from estimator import TinyboardError
from leaderboard.ui import lean
from leaderboard.ui.api import ROUTES, add_api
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
from leaderboard.ui.widgets import Arrival, LinkedTab, Query, Updates, account_of, html, on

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
# On the other tabs, each run finds its own suite.
_BY_SUITE = ("board", "items", "benchmarks", "method")
STATUS_SECONDS = 20
# Gradio's own sweep of its files: how often to look, and the age at which they go.
CACHE_SWEEP_SECONDS = (600, 3600)
# The script comes with the masthead, which may be drawn after the page has loaded.
_ARRIVE = """async () => {
  while (!window.tinyboard) await new Promise((go) => setTimeout(go, 20));
  window.tinyboard.follow();
}"""


def status(context: Context) -> str:
    store = context.service.store
    return render("status", settings=context.service.settings, outage=store.outage, contents=store.current())


def _tab_of(query: Query) -> str:
    named = next((name for name in ("model", "compare") if name in query), query.get("tab", "board"))
    return named if named in TITLES else "board"


def _switch(context: Context, name: str, query: Query) -> str:
    if name not in _BY_SUITE or query.get("run"):
        return ""
    parts = ({"tab": "" if name == "board" else name, "suite": context.in_links(suite)} for suite in context.suites)
    links = [urlencode({key: value for key, value in own.items() if value}) for own in parts]
    return render(
        "switch", suites=zip(context.suites, links, strict=True), chosen=query.get("suite") or context.suites[0].key
    )


def build_page(context: Context, with_login: bool = False) -> gr.Blocks:
    page = gr.Blocks(title="tinyboard", analytics_enabled=False, delete_cache=CACHE_SWEEP_SECONDS, fill_width=True)
    with page:
        with gr.Row(elem_id="masthead", elem_classes="on-space" if context.service.settings.on_space else None):
            links = html(render("masthead", titles=TITLES), js_on_load=read_static("links.js"), min_width=280)
            switch = html(elem_id="suites", min_width=200)
            if with_login:
                gr.LoginButton(icon=None, size="md", scale=0, min_width=240)
        banner = html(elem_id="status")
        linked: dict[str, LinkedTab] = {}
        with gr.Tabs() as tabs:
            for name, title in TITLES.items():
                with gr.Tab(title, id=name, elem_id=f"{name}-tab"):
                    linked[name] = _TABS[name](context)

        def follow(event: gr.EventData, request: gr.Request, profile: gr.OAuthProfile | None) -> Updates:
            query = dict(parse_qsl(str(event.query), keep_blank_values=True))
            name, is_typing = _tab_of(query), bool(event._data.get("byControl"))
            updates = {tabs: gr.update(selected=name), banner: status(context), switch: _switch(context, name, query)}
            try:
                return updates | linked[name].open(
                    Arrival(query, context.visit(request), account_of(profile), is_typing)
                )
            except TinyboardError as error:
                return updates | linked[name].refused(message("error", error))

        def stay(request: gr.Request) -> str:
            context.visit(request)
            return status(context)

        def leave(request: gr.Request) -> None:
            context.visits.leave(request.session_hash)

        outputs = [tabs, banner, switch, *(output for tab in linked.values() for output in tab.outputs)]
        page.load(None, js=_ARRIVE)
        page.unload(leave)
        on([links.click], follow, [], outputs)
        on([gr.Timer(STATUS_SECONDS).tick], stay, [], [banner])
        add_api(context)
    # Gradio adds callbacks of its own, such as the login button's. They are no part of the API either.
    for callback in page.fns.values():
        if callback.api_name not in ROUTES:
            callback.api_visibility = "private"
    lean.skip_untouched(page)
    lean.remember_signatures(page)
    return page
