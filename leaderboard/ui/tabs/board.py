"""The leaderboard."""

import math
from dataclasses import replace
from typing import Any

import gradio as gr
from gradio.components.plot import PlotData

from estimator import InputError
from leaderboard.board import row_notes
from leaderboard.board.by_size import by_size
from leaderboard.board.export import plain_rows
from leaderboard.board.snapshot import Snapshot, cached
from leaderboard.board.task_boards import AmbiguousBoardError
from leaderboard.board.view import ANY, PAGE_ROWS, SIZES, SOURCES, View
from leaderboard.common.display import EVIDENCE, PROTOCOLS, columns
from leaderboard.figures.field import estimate_against_full, leaders, score_against_size, scores_by_benchmark
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, render
from leaderboard.ui.widgets import Arrival, Query, Updates, as_data, html, in_address, menu, offering, plot, shown


@cached
def board_table(board: Snapshot, view: View, is_loading: bool = False) -> str:
    """Render a page of the view. While submissions are loading, ranks would be wrong, and are left out."""
    positions = board.positions(view)
    pages = max(math.ceil(len(positions) / PAGE_ROWS), 1)
    view = replace(view, page_no=min(view.page_no, pages))
    start = (view.page_no - 1) * PAGE_ROWS

    def link(**changes: Any) -> str:
        return f"?{replace(view, **changes).query()}"

    rows = plain_rows(board.rows_at(view, positions[start : start + PAGE_ROWS]))
    paging = {"start": start, "total": len(positions), "pages": pages}
    return render(
        "board", board=board, rows=rows, view=view, link=link, notes=row_notes, is_loading=is_loading, **paging
    )


@cached
def _plots(board: Snapshot, view: View) -> tuple[PlotData, PlotData, str]:
    """Return the board's two figures, and the caption of that by size."""
    rows = by_size(board, view)
    first = score_against_size(board, view, rows) if rows.has_enough_sizes else scores_by_benchmark(board, view)
    best = dict(zip(rows.best, plain_rows(board.table(view.estimator).take(list(rows.best.values()))), strict=True))

    def link_to_published(model: str) -> str:
        return f"?{replace(view.without('evidence', 'protocol'), source='all', search=model, sort=view.plot).query()}"

    caption = render("by_size", board=board, view=view, rows=rows, best=best, link_to_published=link_to_published)
    figures = (first, estimate_against_full(board, view)) if board.suite.benchmarks else (leaders(board, view), first)
    return as_data(figures[0]), as_data(figures[1]), caption


def _filter_note(board: Snapshot, view: View) -> str:
    if not view.filters:
        return ""
    return render("filters", view=view, shown=len(board.positions(view)), every=board.count(view.source))


def _any_of(options: dict[str, str]) -> dict[str, str]:
    return {ANY: "Any"} | {key: text[0].upper() + text[1:] for key, text in options.items()}


def _estimators(board: Any) -> dict[str, str]:
    return {name: measure.label for name, measure in board.measures.items()}


class BoardTab:
    def __init__(self, context: Context) -> None:
        self._context, live = context, context.live()
        with gr.Row(elem_id="board-controls"):
            self._search = gr.Textbox(label="Search", placeholder="Model or account", max_lines=1, scale=3)
            size = menu("Size", _any_of({key: size[0] for key, size in SIZES.items()}), min_width=150)
            self._plotted = menu("Plots show", columns(live.suite), min_width=150)
            self._estimator = menu("Estimator", _estimators(live), min_width=190)
        with gr.Accordion("Filters", open=False), gr.Row():
            self._filters = {
                "source": menu("Rows", SOURCES, min_width=240),
                "size": size,
                "evidence": menu("Evidence", _any_of(EVIDENCE)),
                "protocol": menu("Protocol", _any_of(PROTOCOLS)),
            }
        self._note = html(elem_id="board-note")
        with gr.Row(elem_id="field"):
            self._sizes, self._truths = (plot(min_width=320, elem_id=name) for name in ("by-size", "by-full"))
        self._caption = html(elem_id="best-by-size")
        self._table = html(elem_id="board")
        controls = {"search": self._search, "plot": self._plotted, "estimator": self._estimator, **self._filters}
        for name, control in controls.items():
            in_address(control, name, getattr(View(), name), resets=[] if name == "plot" else ["page_no"])
        self.outputs: list[Any] = [*self.refused(""), *controls.values()]

    def refused(self, note: str) -> Updates:
        plots = {self._sizes: shown(None), self._truths: shown(None)}
        return plots | {self._note: note, self._caption: "", self._table: ""}

    def _view_in(self, query: Query) -> tuple[View, str]:
        """Return the view that a link asks for, and a note on its faulty parts. Each of those keeps its default."""
        sound, faults = dict(query), []
        try:
            live = self._context.live(query.get("suite"))
        except AmbiguousBoardError:
            raise
        except InputError as error:
            live = self._context.live()
            faults.append(error)
        for name, value in query.items():
            try:
                View.parse({name: value}, live.measures, live.suite)
            except InputError as error:
                faults.append(error)
                del sound[name]
        note = "".join(message("error", f"This link is faulty, and that part is ignored. {fault}") for fault in faults)
        sound["suite"] = self._context.in_links(live.suite.key)  # a task's name may later be another board's too
        return View.parse(sound, live.measures, live.suite), note

    def open(self, arrival: Arrival) -> Updates:
        context, service = self._context, self._context.service
        try:
            view, note = self._view_in(arrival.query)
        except AmbiguousBoardError as error:
            cause = message(
                "hint", "Several boards have this name, since their questions or metrics differ. Choose one:"
            )
            return self.refused(cause + render("task_list", boards=error.boards, unlisted=0))
        is_loading = service.is_loading
        board = context.live(view.suite).without_submissions if is_loading else context.board(view.suite, waits=False)
        if not is_loading:
            if row := service.contents().row(view.search.strip()):  # an id outlasts a rename
                view = replace(view, search=row.model)
            note += _filter_note(board, view)
        # Neither the order nor the page changes the figures.
        drawn = view.without("sort", "order")
        sizes, truths, caption = _plots(board, drawn)
        return {
            **{control: getattr(view, name) for name, control in self._filters.items()},
            **arrival.texts({self._search: view.search}),
            self._plotted: offering(columns(board.suite), view.plot),
            self._estimator: offering(_estimators(board), view.estimator),
            self._note: note,
            self._sizes: shown(sizes),
            self._truths: shown(truths),
            self._caption: caption,
            self._table: board_table(board, view, is_loading),
        }
