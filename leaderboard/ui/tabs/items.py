"""The 100 items of a benchmark, and how a run did on them."""

from typing import Any

import gradio as gr

from estimator import BENCHMARKS, Answers, TinyboardError
from estimator.benchmarks import ITEMS
from estimator.benchmarks.calibration import embedded
from leaderboard.board.export import plain_rows
from leaderboard.board.items import fetch_questions, item_table, slice_positions, slices
from leaderboard.figures.calibration import response_curve
from leaderboard.ui.context import Context, Uploads
from leaderboard.ui.render import message, render
from leaderboard.ui.static import read_static
from leaderboard.ui.widgets import BENCHMARK_CHOICES, Query, RunPicker, Updates, html, on, plot, shown

Questions = dict[str, dict[int, str]]
"""By benchmark, the text that this visitor asked the Hub for."""
SORTS = {
    "position": ("Position", True),
    "share_right": ("Hardest first", True),
    "discrimination": ("Most discriminating first", False),
    "weight": ("Heaviest first", False),
}
FIRST = next(iter(BENCHMARKS))


class ItemsTab:
    def __init__(self, context: Context, frame: gr.Tab, uploads: gr.State) -> None:
        self._context = context
        self._benchmark = gr.Radio(BENCHMARK_CHOICES, value=FIRST, label="Benchmark")
        self._picker = RunPicker(context, uploads, "Show the answers of")
        self._slices = html(elem_id="slices")
        with gr.Row():
            with gr.Column(min_width=300):
                self._position = gr.Dropdown(list(range(ITEMS)), value=0, label="Item", filterable=False)
                self._item = html(elem_id="item")
            self._curve = plot(min_width=300)
        with gr.Row(elem_classes="centred"):
            self._sort = gr.Dropdown([(sort[0], key) for key, sort in SORTS.items()], label="Order", filterable=False)
            fetch = gr.Button("Load question text from the Hub", size="md", scale=0, min_width=280)
        self._note = html()
        self._table = html(elem_id="items", js_on_load=read_static("items.js"))
        self._fetched = gr.State({})

        run, detail = self._picker.chosen, [self._item, self._curve]
        results = [self._slices, self._table, self._note, *detail]
        self.outputs: list[Any] = [self._benchmark, *self._picker.outputs, self._position, self._sort, *results]
        inputs = [self._benchmark, run, self._position, self._sort, self._fetched, uploads]
        on([frame.select], self._select, [self._picker.offered, *inputs], [*self._picker.outputs, *results])
        on([self._benchmark.input, run.input, self._sort.input], self._results, inputs, results)
        on([self._position.input], self._detail, inputs, detail)
        on([self._table.click], self._pick, inputs, [self._position, *detail])
        on([fetch.click], self._fetch, inputs, [self._fetched, *results], trigger_mode="once")

    def open(self, query: Query, uploads: Uploads, account: str | None) -> Updates:
        entry = self._context.entry(query.get("run"), uploads)
        first = next(iter(entry.estimates)) if entry else FIRST
        benchmark = query["benchmark"] if query.get("benchmark") in BENCHMARKS else first
        updates = self._reopen(benchmark, query.get("run"), 0, "position", {}, uploads)
        return updates | {self._benchmark: benchmark, self._position: 0, self._sort: "position"}

    def _select(self, offered: object, benchmark: str, key: str | None, *rest: Any) -> Any:
        *_, uploads = rest
        return gr.skip() if self._picker.is_current(offered, key, uploads) else self._reopen(benchmark, key, *rest)

    def _reopen(
        self, benchmark: str, key: str | None, position: int, sort: str, fetched: Questions, uploads: Uploads
    ) -> Updates:
        key = key if self._context.entry(key, uploads) else next(reversed(list(uploads)), None)
        results = self._results(benchmark, key, position, sort, fetched, uploads)
        return results | self._picker.showing(key, uploads)

    def _known(
        self, benchmark: str, key: str | None, fetched: Questions, uploads: Uploads
    ) -> tuple[Answers | None, dict[int, str]]:
        """The chosen run's answers, and the questions that this visitor has uploaded or asked for."""
        entry = self._context.entry(key, uploads)
        questions = dict(fetched.get(benchmark, {}))
        for run in uploads.values():
            questions |= run.benchmarks[benchmark].questions if benchmark in run.benchmarks else {}
        return entry.run.benchmarks.get(benchmark) if entry else None, questions

    def _detail(
        self, benchmark: str, key: str | None, position: int, sort: str, fetched: Questions, uploads: Uploads
    ) -> Updates:
        answers, questions = self._known(benchmark, key, fetched, uploads)
        item = plain_rows(item_table(benchmark))[position]
        return {
            self._item: render("item", item=item, answers=answers, question=questions.get(position)),
            self._curve: shown(response_curve(benchmark, position, answers)),
        }

    def _results(
        self, benchmark: str, key: str | None, position: int, sort: str, fetched: Questions, uploads: Uploads
    ) -> Updates:
        answers, questions = self._known(benchmark, key, fetched, uploads)
        items = plain_rows(item_table(benchmark).sort_values(sort, ascending=SORTS[sort][1], kind="stable"))
        groups = {"groups": slice_positions(benchmark), "slices": slices(answers) if answers else []}
        runs = embedded().benchmarks[benchmark].runs
        return self._detail(benchmark, key, position, sort, fetched, uploads) | {
            self._slices: render("slices", benchmark=benchmark, key=key, **groups),
            self._table: render(
                "items", benchmark=benchmark, items=items, answers=answers, questions=questions, runs=runs
            ),
            self._note: "",
        }

    def _pick(self, event: gr.EventData, benchmark: str, key: str | None, position: int, *rest: Any) -> Updates:
        picked = min(max(int(event.position), 0), ITEMS - 1)
        return self._detail(benchmark, key, picked, *rest) | {self._position: picked}

    def _fetch(
        self, benchmark: str, key: str | None, position: int, sort: str, fetched: Questions, uploads: Uploads
    ) -> Any:
        yield {self._note: message("hint", "Loading…")}
        try:
            fetched = fetched | {benchmark: fetch_questions(benchmark)}
        except TinyboardError as error:
            yield {self._note: message("error", error)}
            return
        yield self._results(benchmark, key, position, sort, fetched, uploads) | {self._fetched: fetched}
