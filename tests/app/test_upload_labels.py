"""Uploads of one name are labelled with what tells them apart."""

from dataclasses import replace

import pytest

from estimator import Details
from leaderboard.ui.upload_labels import upload_labels
from leaderboard.ui.visits import Visit
from tests.support.runs import make_run, own_run

RUN = replace(make_run(benchmarks=["arc"]), model="m", place=("out", "results_2026-01-01T10-00-00.json"))


def told_apart(*runs):
    visit = Visit()
    for run in runs:
        visit.add([run])
    return [label.removeprefix("m · ").removesuffix(" · yours") for label in upload_labels(visit).values()]


@pytest.mark.parametrize(
    ("change", "labels"),
    [
        ({"model": "other"}, ["yours", "other"]),
        ({"place": ("q4.zip", *RUN.place)}, ["out", "q4.zip"]),
        ({"details": Details(precision="float16")}, ["default settings", "precision float16"]),
        ({"benchmarks": make_run(benchmarks=["mmlu"]).benchmarks}, ["ARC", "MMLU"]),
        ({"place": ("out", "results_2026-01-02T11-30-00.json")}, ["2026-01-01 10:00", "2026-01-02 11:30"]),
        ({}, ["your upload 1", "your upload 2"]),
    ],
)
def test_the_first_thing_that_differs_is_named(change, labels):
    assert told_apart(RUN, replace(RUN, **change)) == labels


def test_each_run_is_described_only_until_it_stands_alone():
    runs = [own_run("m", scores, size=40) for scores in ([1, 0] * 10, [1, 0] * 20, [1] * 40)]
    assert told_apart(*runs) == ["20 items", "40 items · score 50.0", "40 items · score 100.0"]
