"""The leaderboard."""

import math
from dataclasses import replace
from typing import Any

import gradio as gr

from estimator import InputError
from leaderboard.board.export import plain_rows
from leaderboard.board.snapshot import Snapshot
from leaderboard.board.view import ANY, PAGE_ROWS, SIZES, SOURCES, View
from leaderboard.common.display import EVIDENCE, PROTOCOLS, columns
from leaderboard.figures.field import estimate_against_full, score_against_size
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, render
from leaderboard.ui.widgets import Arrival, Updates, as_data, html, in_address, menu, offering, plot, shown


def board_table(board: Snapshot, view: View) -> str:
    positions = board.positions(view)
    pages = max(math.ceil(len(positions) / PAGE_ROWS), 1)
    view = replace(view, page_no=min(view.page_no, pages))
    start = (view.page_no - 1) * PAGE_ROWS

    def link(**changes: Any) -> str:
        return f"?{replace(view, **changes).query()}"

    rows = plain_rows(board.rows_at(view, positions[start : start + PAGE_ROWS]))
    return render("board", board=board, rows=rows, view=view, link=link, start=start, total=len(positions), pages=pages)


def _any_of(options: dict[str, str]) -> dict[str, str]:
    return {ANY: "Any"} | {key: text[0].upper() + text[1:] for key, text in options.items()}


def _estimators(board: Any) -> dict[str, str]:
    return {name: measure.label for name, measure in board.measures.items()}


class BoardTab:
    def __init__(self, context: Context) -> None:
        self._context, live = context, context.live()
        with gr.Row():
            self._search = gr.Textbox(label="Search", placeholder="Model, label or account", max_lines=1, scale=3)
            self._plotted = menu("Plots show", columns(live.suite), min_width=150)
            self._estimator = menu("Estimator", _estimators(live), min_width=190)
        with gr.Accordion("Filters", open=False), gr.Row():
            self._filters = {
                "source": menu("Rows", SOURCES, min_width=240),
                "size": menu("Size", _any_of({key: size[0] for key, size in SIZES.items()})),
                "evidence": menu("Evidence", _any_of(EVIDENCE)),
                "protocol": menu("Protocol", _any_of(PROTOCOLS)),
            }
        self._note = html(elem_id="board-note")
        with gr.Row(elem_id="field"):
            self._sizes, self._truths = (plot(min_width=320, elem_id=name) for name in ("by-size", "by-full"))
        self._table = html(elem_id="board")
        controls = {"search": self._search, "plot": self._plotted, "estimator": self._estimator, **self._filters}
        for name, control in controls.items():
            in_address(control, name, getattr(View(), name), resets=[] if name == "plot" else ["page_no"])
        self.outputs: list[Any] = [self._note, self._table, self._sizes, self._truths, *controls.values()]

    def refused(self, note: str) -> Updates:
        return {self._note: note, self._table: "", self._sizes: shown(None), self._truths: shown(None)}

    def open(self, arrival: Arrival) -> Updates:
        suite = arrival.query.get("suite", "")
        try:
            board = self._context.board(suite)
            view = View.parse(arrival.query, board.measures, board.suite)
            if row := self._context.service.contents().row(view.search.strip()):  # an id outlasts a rename
                view = replace(view, search=row.model)
            note = render(
                "filters",
                view=view,
                shown=len(board.positions(view)),
                every=board.count(view.without("source").source if "source" in view.filters else view.source),
            )
        except InputError as error:
            view = View(suite=suite if suite in self._context.boards else "")
            board, note = (
                self._context.board(view.suite),
                message("error", f"This link is faulty, so the default view is shown. {error}"),
            )
        # Neither the order nor the page changes the figures.
        drawn = view.without("sort", "order")
        sizes, truths = board.remembered(
            drawn, lambda: [as_data(draw(board, drawn)) for draw in (score_against_size, estimate_against_full)]
        )
        return {
            **{control: getattr(view, name) for name, control in self._filters.items()},
            **arrival.texts({self._search: view.search}),
            self._plotted: offering(columns(board.suite), view.plot),
            self._estimator: offering(_estimators(board), view.estimator),
            self._note: note,
            self._sizes: shown(sizes),
            self._truths: shown(truths),
            self._table: board_table(board, view),
        }
