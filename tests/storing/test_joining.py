"""An input is added to a run without asking only if it replaces nothing, and nothing says that its model is another."""

from dataclasses import replace

import numpy as np
import pytest

from estimator import Details
from leaderboard.records.drafts import UnconfirmedJoinError, combined
from tests.support.runs import as_lists, make_run, own_run

FACTS = {"model_path": "/a/model", "details": Details(precision="bfloat16"), "step": 100, "settings": {"window": "512"}}
ARC, MMLU = (replace(make_run(benchmarks=[key]), **FACTS) for key in ("arc", "mmlu"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "lab/other"}, "they are of 'lab/other'"),
        ({"model_path": "/b/model"}, "differ in model path"),
        ({"details": Details(precision="float16")}, "differ in precision"),
        ({"step": 200}, "differ in step"),
        ({"settings": {"window": "64"}}, "differ in window"),
        ({"settings": {"load_in_4bit": "true"}}, "differ in weights"),
        ({"benchmarks": make_run(1).benchmarks}, "replace its answers on ARC"),
    ],
)
def test_a_doubtful_input_is_added_only_once_that_is_confirmed(change, cause):
    addition = replace(MMLU, **change)
    with pytest.raises(UnconfirmedJoinError, match=cause):
        combined(ARC, addition)
    joined = combined(ARC, addition, is_confirmed=True)
    assert (joined.identity, as_lists(joined)) == (ARC.identity, as_lists(ARC) | as_lists(addition))


def test_a_typed_name_counts_as_the_runs():
    with pytest.raises(UnconfirmedJoinError, match="not added to 'lab/typed'"):
        combined(replace(ARC, model=None), MMLU, "lab/typed")
    assert list(combined(ARC, MMLU, "lab/typed").benchmarks) == ["arc", "mmlu"]


def test_of_answers_that_agree_those_that_go_further_are_kept():
    short, long = (own_run("lab/model", [1, 0] * pairs, size=100) for pairs in (10, 20))
    for joined in (combined(short, long), combined(long, short)):
        assert np.array_equal(joined.benchmarks["support"].by_item(), long.benchmarks["support"].by_item())
