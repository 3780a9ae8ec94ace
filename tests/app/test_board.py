import csv
import io
import json
from dataclasses import replace
from urllib.parse import parse_qsl

import numpy as np
import pytest
from scipy.stats import binomtest

import estimator
from estimator import InputError
from estimator.benchmarks import DEFAULT_SUITE
from estimator.parameters.model import ESTIMATORS
from leaderboard.board import items, live
from leaderboard.board.entry import Entry
from leaderboard.board.export import objects_of
from leaderboard.board.published import WELL_KNOWN, full_scores, published
from leaderboard.board.view import PAGE_ROWS, View
from leaderboard.common.errors import StoreError
from leaderboard.figures.comparison import grouped_bars, radar
from leaderboard.records import Submission, Withdrawal
from leaderboard.records.drafts import combined
from leaderboard.stores import Contents
from leaderboard.ui.tabs.board import board_table
from tests.support.datasets import put_gsm8k
from tests.support.logs import log_path, rows_of
from tests.support.runs import as_file, codes, make_run, make_submission, with_typed_facts


def contents(*records):
    return Contents({record.id: record for record in records})


def board_of(*records):
    return live.LiveBoard(DEFAULT_SUITE).of(contents(*records))


def objects(board, **view):
    view = View(**{"source": "submitted"} | view)
    return list(objects_of(board, view, board.positions(view), with_scores=False))


def models(board, **view):
    return [row["model"] for row in objects(board, **view)]


def test_an_empty_board_shows_well_known_published_scores():
    rows = objects(board_of(), source="featured")
    assert {row["model"] for row in rows} == set(WELL_KNOWN)
    assert {(row["source"], row["calibration"]) for row in rows} == {("published", None)}
    assert [row["rank_best"] for row in rows] == list(range(1, len(WELL_KNOWN) + 1))
    assert len(objects(board_of(), source="published")) == len(published(DEFAULT_SUITE)) > 6000


def test_rows_agree_with_the_library_under_every_estimator():
    run = make_run(ability=-8)
    run.benchmarks["arc"].scores[:] = np.random.default_rng(0).permutation(make_run().benchmarks["arc"].scores)
    board, estimates = board_of(Submission.of(run, "m")), run.estimates()
    for name in ESTIMATORS:
        (row,) = objects(board, estimator=name)
        values = {key: getattr(estimate, name) for key, estimate in estimates.items()}
        assert {key: figures["value"] for key, figures in row["benchmarks"].items()} == pytest.approx(values)
        assert row["average"]["value"] == pytest.approx(np.mean(list(values.values())))
    (row,) = objects(board)
    assert row["average"] == pytest.approx(estimator.average(estimates).to_dict())
    assert "order" in row["benchmarks"]["arc"]["warnings"]
    for key, estimate in estimates.items():
        assert sorted(row["benchmarks"][key]["warnings"]) == sorted(codes(estimate.warnings))


def test_the_authors_calibration_is_one_more_view(shared):
    official = estimator.load_official(shared / "official-format" / "standin.pkl")
    submission = make_submission()
    (row,) = objects(live.LiveBoard(DEFAULT_SUITE, official).of(contents(submission)), estimator="official")
    expected = estimator.evaluate(submission.run.benchmarks["mmlu"].scores, "mmlu", official)["mmlu"]["gpirt"]
    assert (row["benchmarks"]["mmlu"]["value"], row["calibration"]) == (pytest.approx(expected), official.name)


def test_a_rank_is_a_range_where_intervals_overlap():
    rows = [make_submission(seed, ability=ability) for seed, ability in enumerate([3, 0, 0, -3])]
    rows.append(make_submission(4, benchmarks=["arc"]))
    board = board_of(*rows)
    ranks = board.select(View(source="submitted"))[["rank_best", "rank_worst"]].fillna(0).to_numpy().tolist()
    assert ranks == [[1, 1], [2, 3], [2, 3], [4, 4], [0, 0]]


def test_only_complete_runs_get_a_rank_and_every_surface_agrees_on_the_average():
    gap = make_run(1, ability=3)
    gap.benchmarks["arc"].scores[0] = np.nan
    board = board_of(
        make_submission(0, "whole"), Submission.of(gap, "gap"), make_submission(2, "one", benchmarks=["arc"])
    )
    rows = objects(board)
    assert [(row["rank_best"], row["average"] is None) for row in rows] == [(1, False), (None, False), (None, True)]
    assert rows[1]["average"]["value"] == pytest.approx(estimator.average(gap.estimates()).value)
    assert rows[0]["model"] == "whole"


def test_search_filters_and_sorting():
    board = board_of(
        make_submission(
            0, "lab/Small (v1)", "alice", ability=-2, parameters=5 * 10**8, evidence="logs", chat_template=True
        ),
        make_submission(1, "lab/big", "bob", ability=2, parameters=7 * 10**10),
        make_submission(2, "other/sizeless"),
    )
    assert models(board) == ["lab/big", "other/sizeless", "lab/Small (v1)"]
    assert models(board, search="small (V") == models(board, search="alice lab") == ["lab/Small (v1)"]
    assert (
        models(board, size="0-1b")
        == models(board, evidence="logs")
        == models(board, protocol="non-standard")
        == ["lab/Small (v1)"]
    )
    assert models(board, sort="parameters", order="asc") == ["lab/Small (v1)", "lab/big", "other/sizeless"]
    assert models(board, sort="model", order="asc") == ["lab/big", "lab/Small (v1)", "other/sizeless"]
    assert objects(board, search="small")[0]["rank_worst"] == 3


def test_a_view_survives_its_link_and_a_faulty_link_is_explained():
    view = View("a&b=c", "gpirt", "all", "1-4b", "logs", "standard", "mmlu", "asc", 3)
    assert View.parse(dict(parse_qsl(view.query())), ESTIMATORS, DEFAULT_SUITE) == view
    for query in ({"sort": "secret"}, {"page_no": "-1"}, {"estimator": "official"}):
        with pytest.raises(InputError, match=next(iter(query))):
            View.parse(query, ESTIMATORS, DEFAULT_SUITE)


def test_a_change_scores_only_what_is_new(monkeypatch):
    scored, score_rows = [], live.score_rows
    monkeypatch.setattr(live, "score_rows", lambda new, *more: scored.append(len(new)) or score_rows(new, *more))
    board, submissions = live.LiveBoard(DEFAULT_SUITE), list(map(make_submission, range(6)))
    board.of(contents(*submissions[:5]))
    board.of(contents(*submissions))
    latest = board.of(contents(*submissions, Withdrawal.of(submissions[0].id)))
    assert scored == [5, 1]
    assert models(latest) == models(board_of(*submissions[1:]))


def test_the_page_holds_only_the_rows_that_it_shows():
    board = board_of(*map(make_submission, range(PAGE_ROWS + 3)))
    pages = [board_table(board, View(source="submitted", page_no=page)) for page in (1, 2, 99)]
    assert [page.count('<tr class="submitted"') for page in pages] == [PAGE_ROWS, 3, 3]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", 'a";=1+1'])
def test_a_name_is_no_formula_in_a_csv_and_is_unchanged_in_json(name):
    board, view = board_of(make_submission(model=name)), View(source="submitted")
    (line,) = csv.DictReader(io.StringIO(as_file(board, view, "csv").decode()))
    assert line["model"] == (name if name[0] == "a" else f"'{name}")
    assert json.loads(as_file(board, view, "json"))[0]["model"] == name


def test_a_name_is_no_markup_in_a_figure():
    entries = {letter: Entry(replace(make_run(), model="<a href='x'>a</a>")) for letter in "AB"}
    for figure in (grouped_bars(entries), radar(entries)):
        assert figure["data"][0]["name"] == "A: &lt;a href='x'&gt;a&lt;/a&gt;"


def test_a_runs_own_full_scores_come_before_published_ones():
    run = replace(make_run(), model="OpenAI-Community/GPT2")
    run = run.with_answers(replace(run.benchmarks["arc"], full=0.3, full_source="logs"))
    typed = with_typed_facts(run, "0,124 B", {"mmlu": "41,5 %", "gsm8k": ""})
    known = full_scores(typed)
    assert (known["arc"], known["mmlu"], known["gsm8k"]) == ((0.3, "logs"), (0.415, "typed"), (0.0068, "published"))
    assert typed.details.parameters == 124_000_000
    for full, cause in (({"arc": "50"}, "logs give it"), ({"mmlu": "0.41"}, "fraction"), ({"mmlu": "140"}, "0 to 100")):
        with pytest.raises(InputError, match=cause):
            with_typed_facts(run, "", full)


def test_two_models_are_not_combined():
    arc, mmlu = make_run(0, benchmarks=["arc"]), make_run(1, benchmarks=["mmlu"])
    assert list(combined(arc, replace(mmlu, model=None)).benchmarks) == ["arc", "mmlu"]
    with pytest.raises(InputError, match="run of their own"):
        combined(arc, mmlu)


def test_slices_have_counts_and_exact_intervals(smollm):
    rows = rows_of(log_path(smollm, "hellaswag"))
    for row in rows:
        row["doc"]["split_type"] = "zeroshot" if row["doc_id"] < 30 else "indomain"
    stored = Submission.of(estimator.read_text("\n".join(map(json.dumps, rows)))[0], "m").run
    slices = {
        part.name: part for part in items.slices(stored.benchmarks["hellaswag"], estimator.BENCHMARKS["hellaswag"])
    }
    counts = {name: part.count for name, part in slices.items()}
    assert counts == {"All items": 100, "WikiHow": 58, "ActivityNet": 42, "In-domain": 70, "Zero-shot": 30}
    exact = binomtest(int(sum(row["acc_norm"] for row in rows[:30])), 30).proportion_ci()
    assert (slices["Zero-shot"].low, slices["Zero-shot"].high) == pytest.approx(tuple(exact))
    assert sum(map(len, items.slice_positions("mmlu").values())) == 100


def test_questions_come_through_datasets_and_are_matched_by_text(shared, hub, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # that service is another host
    with pytest.raises(StoreError, match="could not be loaded"):
        items.fetch_questions("gsm8k")
    docs = put_gsm8k(hub, shared)
    assert items.fetch_questions("gsm8k") == {position: doc["question"] for position, doc in enumerate(docs)}
