"""How the estimates are made, and how good they are. The text is that of docs/method.md."""

import re
from functools import lru_cache
from typing import Any

import gradio as gr

from estimator import Suite
from leaderboard.common.files import METHOD, TOP
from leaderboard.figures.calibration import estimate_against_truth
from leaderboard.reports import accuracy
from leaderboard.ui.context import Context
from leaderboard.ui.widgets import Arrival, Updates, html, in_address, offering, plot, shown, titles_of


def _method() -> list[str]:
    """Return the page's opening section, and the rest, without links to other pages of the manual."""
    text = (TOP / METHOD).read_text(encoding="utf-8")
    text = re.sub(r"\[([^\]]+)\]\((?!https://)[^)]+\)", r"\1", text)
    _, first, *rest = re.split(r"^(?=## )", text, flags=re.MULTILINE)
    return [first, "".join(rest)]


@lru_cache(16)
def _figures(suite: Suite) -> tuple[str, str]:
    figures = accuracy.measured_of(suite)
    return accuracy.summary(figures), accuracy.details(figures)


class MethodTab:
    def __init__(self, context: Context) -> None:
        self._context, (opening, rest) = context, _method()
        self._note = html()
        gr.Markdown(opening, elem_classes="tb-text")
        self._benchmark = gr.Radio([], label="Estimate against true score", interactive=True)
        self._scatter = plot()
        self._summary = gr.Markdown(elem_classes="tb-text", latex_delimiters=[])
        with gr.Accordion("The gate, unanswered items, and every estimator by score band", open=False):
            self._details = gr.Markdown(elem_classes="tb-text", latex_delimiters=[])
        gr.Markdown(rest, elem_classes="tb-text")
        in_address(self._benchmark, "benchmark")
        self.outputs: list[Any] = [self._note, self._benchmark, self._scatter, self._summary, self._details]

    def refused(self, note: str) -> Updates:
        return {self._note: note}

    def open(self, arrival: Arrival) -> Updates:
        suite = self._context.live(arrival.query.get("suite")).suite
        suite = suite if suite.benchmarks else self._context.suites[0]  # a task's own board estimates nothing
        benchmark = suite.benchmarks.get(arrival.query.get("benchmark", ""), next(iter(suite)))
        return {
            self._note: "",
            self._benchmark: offering(titles_of(suite), benchmark.key),
            self._scatter: shown(estimate_against_truth(benchmark)),
            **dict(zip((self._summary, self._details), _figures(suite), strict=True)),
        }
