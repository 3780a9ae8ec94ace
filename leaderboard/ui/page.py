"""Put the tabs together, and lead each link to its tab."""

from urllib.parse import parse_qsl

import gradio as gr

from leaderboard.ui.api import ROUTES, add_api
from leaderboard.ui.context import Context, Uploads
from leaderboard.ui.render import render
from leaderboard.ui.static import read_static
from leaderboard.ui.tabs import benchmarks, method
from leaderboard.ui.tabs.board import BoardTab
from leaderboard.ui.tabs.compare import CompareTab
from leaderboard.ui.tabs.items import ItemsTab
from leaderboard.ui.tabs.model import ModelTab
from leaderboard.ui.tabs.score import ScoreTab
from leaderboard.ui.widgets import LinkedTab, Query, Updates, account_of, html, on

TITLES = {
    "board": "Leaderboard",
    "score": "Score & submit",
    "model": "Model",
    "compare": "Compare",
    "items": "Items",
    "benchmarks": "Benchmarks",
    "method": "Method",
}
STATUS_SECONDS = 20
# For files that were uploaded but never scored: how often to look, and the age at which they go.
CACHE_SWEEP_SECONDS = (600, 3600)


def status(context: Context) -> str:
    store = context.service.store
    return render("status", settings=context.service.settings, outage=store.outage, skipped=store.current().skipped)


def _tab_of(query: Query) -> str:
    named = next((name for name in ("model", "compare") if name in query), query.get("tab", "board"))
    return named if named in TITLES else "board"


def build_page(context: Context, with_login: bool = False) -> gr.Blocks:
    page = gr.Blocks(title="tinyboard", analytics_enabled=False, delete_cache=CACHE_SWEEP_SECONDS, fill_width=True)
    with page:
        uploads = gr.State({})
        with gr.Row(elem_id="masthead"):
            links = html(render("masthead"), js_on_load=read_static("links.js"), min_width=280)
            if with_login:
                gr.LoginButton(icon=None, size="md", scale=0, min_width=240)
        banner = html(elem_id="status")
        with gr.Tabs() as tabs:
            frames = {name: gr.Tab(title, id=name, elem_id=f"{name}-tab") for name, title in TITLES.items()}
            linked: dict[str, LinkedTab] = {}
            with frames["board"]:
                linked["board"] = BoardTab(context, frames["board"])
            with frames["score"]:
                ScoreTab(context, uploads)
            for name, kind in (("model", ModelTab), ("compare", CompareTab), ("items", ItemsTab)):
                with frames[name]:
                    linked[name] = kind(context, frames[name], uploads)
            with frames["benchmarks"]:
                benchmarks.add_cards()
            with frames["method"]:
                method.add_method()

        def go(query: Query, runs: Uploads, account: str | None) -> Updates:
            name = _tab_of(query)
            updates = {tabs: gr.update(selected=name), banner: status(context)}
            return updates | (linked[name].open(query, runs, account) if name in linked else {})

        def arrive(runs: Uploads, request: gr.Request, profile: gr.OAuthProfile | None) -> Updates:
            query = dict(request.query_params)
            behind = {} if _tab_of(query) == "board" else linked["board"].open({}, runs, None)
            return behind | go(query, runs, account_of(profile))

        def follow(runs: Uploads, event: gr.EventData, profile: gr.OAuthProfile | None) -> Updates:
            return go(dict(parse_qsl(str(event.query))), runs, account_of(profile))

        outputs = [tabs, banner, *(output for tab in linked.values() for output in tab.outputs)]
        on([page.load], arrive, [uploads], outputs)
        on([links.click], follow, [uploads], outputs)
        on([gr.Timer(STATUS_SECONDS).tick], lambda: status(context), [], [banner])
        add_api(context)
    # Gradio adds callbacks of its own, such as the login button's. They are no part of the API either.
    for callback in page.fns.values():
        if callback.api_name not in ROUTES:
            callback.api_visibility = "private"
    return page
