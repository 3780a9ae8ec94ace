"""How the estimates are made, and how good they are."""

import gradio as gr

from leaderboard.reports import accuracy
from leaderboard.figures.calibration import estimate_against_truth
from leaderboard.ui.static import read_static
from leaderboard.ui.widgets import BENCHMARK_CHOICES, on, plot


def add_method() -> None:
    first, figures = BENCHMARK_CHOICES[0][1], accuracy.measured()
    gr.Markdown(read_static("method.md"), elem_classes="tb-text")
    benchmark = gr.Radio(BENCHMARK_CHOICES, value=first, label="Estimate against true score")
    scatter = plot(value=estimate_against_truth(first))
    on([benchmark.input], estimate_against_truth, [benchmark], [scatter])
    gr.Markdown(accuracy.summary(figures), elem_classes="tb-text")
    with gr.Accordion("Every estimator, by source and score band", open=False):
        gr.Markdown(accuracy.details(figures), elem_classes="tb-text")
    gr.Markdown(read_static("sources.md"), elem_classes="tb-text")
