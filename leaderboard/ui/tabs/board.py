"""The leaderboard."""

import math
from dataclasses import asdict, replace
from typing import Any

import gradio as gr

from estimator import InputError
from leaderboard.board.export import plain_rows
from leaderboard.board.snapshot import Snapshot
from leaderboard.board.view import ANY, PAGE_ROWS, SIZES, SOURCES, View
from leaderboard.common.display import EVIDENCE, PROTOCOLS
from leaderboard.ui.context import Context, Uploads
from leaderboard.ui.render import message, render
from leaderboard.ui.widgets import Query, Updates, html, on


def board_table(board: Snapshot, view: View) -> str:
    rows = board.select(view)
    pages = max(math.ceil(len(rows) / PAGE_ROWS), 1)
    view = replace(view, page_no=min(view.page_no, pages))
    start = (view.page_no - 1) * PAGE_ROWS

    def link(**changes: Any) -> str:
        return f"?{replace(view, **changes).query()}"

    return render(
        "board",
        rows=plain_rows(rows.iloc[start : start + PAGE_ROWS]),
        view=view,
        link=link,
        start=start,
        total=len(rows),
        pages=pages,
        measure=board.measures[view.estimator],
        submissions=len(board.submissions),
    )


def _filter(label: str, options: dict[str, str]) -> gr.Dropdown:
    choices = [("Any", ANY), *((text[0].upper() + text[1:], key) for key, text in options.items())]
    return gr.Dropdown(choices, value=ANY, label=label, filterable=False)


class BoardTab:
    def __init__(self, context: Context, frame: gr.Tab) -> None:
        self._context = context
        estimators = [(measure.label, name) for name, measure in context.live.measures.items()]
        with gr.Row():
            search = gr.Textbox(label="Search", placeholder="Model or account", max_lines=1, scale=3)
            estimator = gr.Dropdown(estimators, value="value", label="Estimator", filterable=False, min_width=210)
        with gr.Accordion("Filters", open=False), gr.Row():
            sources = [(text, key) for key, text in SOURCES.items()]
            self._controls = {
                "search": search,
                "estimator": estimator,
                "source": gr.Dropdown(sources, value=View.source, label="Rows", filterable=False, min_width=240),
                "size": _filter("Size", {key: size[0] for key, size in SIZES.items()}),
                "evidence": _filter("Evidence", EVIDENCE),
                "protocol": _filter("Protocol", PROTOCOLS),
            }
        self._note = html(elem_id="board-note")
        self._table = html(elem_id="board")
        self._view = gr.State(None)
        self.outputs: list[Any] = [self._note, self._table, self._view, *self._controls.values()]
        edits = [search.change, *(box.input for box in self._controls.values() if box is not search)]  # type: ignore[attr-defined]
        on(edits, self._change, [self._view, *self._controls.values()], [self._table, self._view, self._note])
        on([frame.select], self._refresh, [self._view], [self._table])

    def open(self, query: Query, uploads: Uploads, account: str | None) -> Updates:
        board = self._context.board()
        try:
            view, note = View.parse(query, board.measures), ""
        except InputError as error:
            view, note = View(), message("error", f"This link is faulty, so the default view is shown. {error}")
        controls = {control: getattr(view, name) for name, control in self._controls.items()}
        return controls | {self._note: note, self._table: board_table(board, view), self._view: view}

    def _refresh(self, view: View | None) -> Any:
        """The tab is also selected while the page loads, when the link's view may not be known yet."""
        return board_table(self._context.board(), view) if view else gr.skip()

    def _change(self, before: View | None, *values: str) -> tuple[str, View, str]:
        board = self._context.board()
        view = View.parse(asdict(before or View()) | dict(zip(self._controls, values, strict=True)), board.measures)
        view = view if view == before else replace(view, page_no=1)
        return board_table(board, view), view, ""
