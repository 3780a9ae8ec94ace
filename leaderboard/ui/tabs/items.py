"""A benchmark's items, and how a run did on them."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import gradio as gr
import pandas as pd

from estimator import Answers, Benchmark, Task, TinyboardError
from estimator.readers.logs.values import whole_number
from leaderboard.board.deeper_items import deeper_page
from leaderboard.board.export import plain_rows
from leaderboard.board.item_text import MarkedOption, marked_options
from leaderboard.board.items import (
    fetch_questions,
    item_table,
    slice_positions,
    slices,
    subject_tally,
    tasks_of,
    topic_positions,
)
from leaderboard.figures.calibration import response_curve
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, render
from leaderboard.ui.visits import Visit
from leaderboard.ui.widgets import (
    Arrival,
    RunPicker,
    Updates,
    html,
    in_address,
    menu,
    offering,
    on,
    plot,
    shown,
)

SORTS = {
    "position": ("Position", True),
    "share_right": ("Hardest first", True),
    "discrimination": ("Most discriminating first", False),
    "weight": ("Heaviest first", False),
}
SHOWN = {"wrong": "Wrong or unanswered", "right": "Right", "all": "All"}
ALL = "all"
_IS_RIGHT = {"wrong": False, "right": True, ALL: None}


def _texts(benchmark: Benchmark, visit: Visit) -> tuple[dict[int, str], dict[int, tuple[str, ...]]]:
    """Return the questions and options that this visitor has uploaded or asked for."""
    questions, options = dict(visit.questions.get(benchmark.digest, {})), dict[int, tuple[str, ...]]()
    for answers in (uploaded for run in list(visit.runs.values()) for uploaded in run.benchmarks.values()):
        if answers.digest == benchmark.digest:
            questions |= answers.questions
            options |= answers.options
    return questions, options


def _subjects(benchmark: Task, answers: Answers | None) -> dict[str, list[int]]:
    """Return the items' positions by subject: groups first, then each topic."""
    if not isinstance(benchmark, Benchmark):
        return {}
    return slice_positions(benchmark, answers) | topic_positions(benchmark, answers)


def _listed(
    benchmark: Benchmark, answers: Answers | None, show: str, positions: list[int] | None, sort: str
) -> pd.DataFrame:
    table = item_table(benchmark)
    if answers and show != ALL:
        table = table[(answers.scores >= 0.5) == (show == "right")]
    table = table if positions is None else table[table.position.isin(positions)]
    return table.sort_values(sort, ascending=SORTS[sort][1], kind="stable")


class ItemsTab:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._benchmark = gr.Radio([], label="Benchmark", interactive=True)
        self._picker = RunPicker(context, "Show the answers of", "run", resets=["item", "subject", "deeper_page"])
        self._slices = html(elem_id="slices")
        with gr.Row(elem_id="item-row"):
            self._item = html(elem_id="item", min_width=300)
            self._curve = plot(min_width=300)
        with gr.Row(elem_classes="centred"):
            self._show, self._subject = menu("Answers", SHOWN), menu("Subject", {ALL: "All"})
            self._sort = menu("Order", {key: sort[0] for key, sort in SORTS.items()})
            self._fetching = gr.Button("Load question text from the Hub", size="md", scale=0, min_width=280)
        self._note, self._table = html(), html(elem_id="items")
        self._deeper = html(elem_id="deeper-items")
        self._drawn = gr.State(None)
        in_address(self._benchmark, "benchmark", resets=["item", "subject", "deeper_page"])
        for name, control, default in (
            ("show", self._show, "wrong"),
            ("subject", self._subject, ALL),
            ("sort", self._sort, "position"),
        ):
            in_address(control, name, default, resets=["item", "deeper_page"])
        controls = [
            self._benchmark,
            self._picker.chosen,
            self._show,
            self._subject,
            self._sort,
            self._fetching,
            self._drawn,
        ]
        self.outputs: list[Any] = [*controls, *self.refused("")]
        on([self._fetching.click], self._fetch, [self._drawn], self.outputs, trigger_mode="once")

    def refused(self, note: str) -> Updates:
        emptied = dict.fromkeys((self._item, self._table, self._deeper, self._note), "")
        return emptied | {self._slices: note, self._curve: shown(None)}

    def open(self, arrival: Arrival) -> Updates:
        query, visit = arrival.query, arrival.visit
        latest = (
            key
            for key in reversed(list(visit.runs))
            if "suite" not in query or query["suite"] in self._context.board_keys(visit.runs[key])
        )
        key = query.get("run") or next(latest, None)
        entry = self._context.entry(key, visit)
        suite = entry.run.suite if entry else self._context.live(query.get("suite")).suite
        tasks = entry.run.tasks if entry else suite.tasks
        benchmark = tasks.get(query.get("benchmark", ""), tasks[next(iter(entry.estimates if entry else tasks))])
        answers = entry.run.benchmarks.get(benchmark.key) if entry else None
        subjects = _subjects(benchmark, answers)
        show, subject, sort = (
            query[name] if query.get(name) in known else default
            for name, known, default in (
                ("show", SHOWN, "wrong"),
                ("subject", subjects, ALL),
                ("sort", SORTS, "position"),
            )
        )

        def link(**changes: object) -> str:
            return "?" + urlencode(
                {**query, "tab": "items", "benchmark": benchmark.key, **({"run": key} if entry else {}), **changes}
            )

        updates = self.refused("") | self._picker.showing(key if entry else None, arrival)
        updates |= {
            self._benchmark: offering({name: task.title for name, task in tasks.items()}, benchmark.key),
            self._show: gr.update(value=show, visible=answers is not None),
            self._subject: offering(
                {ALL: "All"} | {topic: topic.replace("_", " ") for topic in subjects}, subject, visible=bool(subjects)
            ),
            self._sort: sort,
            self._fetching: gr.update(visible=bool(benchmark.count)),
            self._drawn: (dict(query), suite.key, benchmark.key),
        }
        if entry and answers and answers.random_count and benchmark.key in entry.deep:
            page = whole_number(query.get("deeper_page")) or 1
            listed = deeper_page(answers, _IS_RIGHT[show], tasks_of(benchmark, subject), sort == "share_right", page)
            updates[self._deeper] = render("deeper_items", listed=listed, link=link)
        if not isinstance(benchmark, Benchmark):
            return updates | (
                {} if entry else {self._slices: message("hint", "Choose a run above, to see its answers.")}
            )

        items = plain_rows(_listed(benchmark, answers, show, subjects.get(subject), sort))
        questions, options = _texts(benchmark, visit)
        asked = {str(at): at for at in range(benchmark.count)}
        position = asked.get(query.get("item", ""), items[0]["position"] if items else 0)
        item = plain_rows(item_table(benchmark).iloc[[position]])[0]
        shared = {"benchmark": benchmark, "answers": answers, "questions": questions, "link": link}
        marked = marked_options(answers, position) if answers else []
        marked = marked or [MarkedOption(text, False, False, None) for text in options.get(position, ())]
        return updates | {
            self._slices: render(
                "slices",
                has_run=bool(entry),
                is_gone=bool(key and not entry),
                groups=slice_positions(benchmark),
                slices=slices(answers, benchmark) if answers else [],
                subjects=subject_tally(answers, benchmark) if answers else [],
                **shared,
            ),
            self._item: render("item", item=item, options=marked, **shared),
            self._curve: shown(response_curve(benchmark, position, answers)),
            self._table: render("items", items=items, is_public=not entry or bool(entry.submission), **shared),
        }

    def _fetch(self, drawn: tuple[dict[str, str], str, str], request: gr.Request) -> Iterator[Updates]:
        (query, suite, key), visit = drawn, self._context.visit(request)
        benchmark = self._context.live(suite).suite.benchmarks[key]
        yield {self._note: message("hint", "Loading…")}
        try:
            visit.questions[benchmark.digest] = fetch_questions(benchmark)
            yield self.open(Arrival(query, visit))
        except TinyboardError as error:
            yield {self._note: message("error", error)}
