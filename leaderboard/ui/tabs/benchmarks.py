"""A card for each benchmark."""

from dataclasses import dataclass

import numpy as np

from estimator import BENCHMARKS
from estimator.benchmarks.calibration import embedded
from leaderboard.reports.accuracy import main_rows
from leaderboard.board.published import distribution
from leaderboard.ui.render import render
from leaderboard.ui.widgets import html


@dataclass(frozen=True)
class Card:
    measures: str
    metric: str
    baselines: str
    limits: str
    authors: str
    arxiv: str


CARDS = {
    "arc": Card(
        measures="School science. The Challenge set holds exam questions that simple retrieval methods got wrong.",
        metric="Share of questions where the right choice is the most likely one, after allowing for its length.",
        baselines="When it appeared, no system was clearly better than guessing.",
        limits="One question is among the 100 twice. Few weak models were there to calibrate on.",
        authors="Clark et al., 2018",
        arxiv="1803.05457",
    ),
    "gsm8k": Card(
        measures="Arithmetic word problems that take several steps, answered in the model’s own words.",
        metric="Share of exact final numbers, under the filter strict-match.",
        baselines="No human score was measured; the problems are pitched at middle school.",
        limits="An answer in another format counts as wrong, which hurts chat models; flexible-extract is shown too.",
        authors="Cobbe et al., 2021",
        arxiv="2110.14168",
    ),
    "hellaswag": Card(
        measures="Everyday common sense: which of four endings continues a video caption or a how-to text.",
        metric="Share of items where the right ending is the most likely one, after allowing for its length.",
        baselines="People score above 95%; BERT-Large scored 47.3%.",
        limits="The plain mean runs far below the full score. Nearly all calibration models are strong, so a weak "
        "model’s estimate is rough. Three items have no calibration data.",
        authors="Zellers et al., 2019",
        arxiv="1905.07830",
    ),
    "mmlu": Card(
        measures="Knowledge in 57 school and professional subjects, with four choices to a question.",
        metric="Share of right letters, averaged over the subjects.",
        baselines="GPT-3 scored 43.9%; experts are put at about 89.8%.",
        limits="The evidence is thin, and comes from other harnesses. The 100 items cover 46 of the subjects.",
        authors="Hendrycks et al., 2021",
        arxiv="2009.03300",
    ),
    "truthfulqa": Card(
        measures="Whether a model resists popular misconceptions, on questions written to draw them out.",
        metric="mc2: the share of probability that goes to the true answers. Chance and our error are those of mc1.",
        baselines="Answering freely, a person was truthful 94% of the time, and the best model of 2021 58%.",
        limits="We calibrate on mc1, so the error on mc2 is not measured and its interval is widened. One question is "
        "among the 100 twice, and two have no calibration data.",
        authors="Lin et al., 2022",
        arxiv="2109.07958",
    ),
    "winogrande": Card(
        measures="Common sense in reading: which of two candidates fills the blank in a sentence.",
        metric="Share of sentences that are more likely with the right candidate.",
        baselines="People score 94.0%; the best model of 2019 scored 79.1%.",
        limits="The plain mean runs far below the full score. All calibration models are strong, and with two choices "
        "luck weighs heavily, so a weak model’s estimate is rough.",
        authors="Sakaguchi et al., 2019",
        arxiv="1907.10641",
    ),
}


def add_cards() -> None:
    figures = {
        key: {"measured": main_rows(key), "model": embedded().benchmarks[key], "median": np.median(distribution(key))}
        for key in BENCHMARKS
    }
    html(render("benchmarks", cards=CARDS, figures=figures), elem_id="cards")
