"""Deeper answers in the store and on the board."""

import json
from dataclasses import replace

import numpy as np
import pytest

from estimator import BENCHMARKS, InputError, Scorecard, item_order
from estimator.benchmarks import DEFAULT_SUITE
from leaderboard.board.deeper_items import deeper_page
from leaderboard.board.export import objects_of
from leaderboard.board.items import slices, subject_tally
from leaderboard.board.live import LiveBoard
from leaderboard.board.view import View
from leaderboard.common.settings import Settings
from leaderboard.figures.deeper import closing_intervals
from leaderboard.figures.field import estimate_against_full
from leaderboard.hosting.service import Service
from leaderboard.records import Submission, decode, encode
from leaderboard.stores.card import dataset_card, updated_card
from leaderboard.ui.tabs.board import board_table
from tests.support.deeper import deeper_run, drawn_scores, flipped, start_of, write_deeper_log
from tests.support.processes import ROOT
from tests.support.runs import as_file, make_run

SIX = {key: drawn_scores(key) for key in BENCHMARKS}


@pytest.fixture
def service():
    return Service(Settings.from_environment())


def without_deeper(run):
    return run.with_answers(*(replace(each, columns={"scores": each.scores}) for each in run.benchmarks.values()))


def test_a_whole_run_is_stored_compactly_and_exactly():
    run = deeper_run(SIX, seed=9)
    run.benchmarks["arc"].columns["scores"][500] = np.nan
    line = encode(Submission.of(run, "lab/whole"))
    stored = decode(line, "record")
    assert encode(stored) == line and len(line) < 20_000
    for key, answers in run.benchmarks.items():
        read = stored.run.benchmarks[key]
        assert read.seed == 9 and np.array_equal(read.start, answers.start, equal_nan=True)
    assert sum(len(answers.start) for answers in stored.run.benchmarks.values()) == 28_659


def test_a_record_of_format_3_keeps_its_id_and_its_answers():
    line = (ROOT / "tests" / "deeper" / "format-3.json").read_bytes()
    record = decode(line, "record")
    assert encode(record) == line
    assert record.run.benchmarks["gsm8k"].start[100:].tolist() == [1, 1, 0] * 3 + [1]


@pytest.mark.parametrize(
    "change",
    [
        {"items": 5000},
        {"seed": -1},
        {"benchmark": "mmlu"},
        {"scores": {"encoding": "bits", "data": "!", "unanswered": []}},
    ],
)
def test_damaged_deeper_answers_are_refused(change):
    content = json.loads(encode(Submission.of(deeper_run({"arc": SIX["arc"]}, 300), "lab/deep")))
    with pytest.raises(InputError, match="describes the format"):
        decode(json.dumps(content | {"deeper": [content["deeper"][0] | change]}).encode(), "record")


def test_an_earlier_card_gains_the_column():
    card = dataset_card("owner/board")
    earlier = card[: card.index(b"  - name: deeper")] + card[card.index(b"\n---\n") + 1 :]
    assert updated_card(earlier) == card


def test_submitting_again_adds_deeper_answers_to_the_row_and_amending_keeps_them(service):
    short, long = (deeper_run({"arc": SIX["arc"]}, count) for count in (300, 600))
    first = service.submit(without_deeper(short), "lab/model")
    assert [service.submit(run, "lab/model").amended for run in (short, long, short)] == [("deeper:arc",)] * 2 + [()]
    row = service.row(first.submission.id)
    amended = service.amend(row.id, replace(row.run, note="A note.")).submission
    assert len(amended.run.benchmarks["arc"].start) == 600
    other = deeper_run({"arc": flipped(SIX["arc"], 0.2, keep=item_order("arc")[:99])}, 600)
    assert service.submit(other, "lab/model").is_new and len(service.contents().rows) == 2


def test_the_board_shows_the_deeper_score_and_so_does_its_json(service):
    learned = {key: flipped(scores, 0.5, keep=item_order(key)[:100]) for key, scores in SIX.items()}
    runs = {"lab/learned": deeper_run(learned), "lab/partial": deeper_run(SIX, 400), "lab/tiny": make_run(ability=-9)}
    for name, run in runs.items():
        service.submit(run, name)
    board, view = LiveBoard(DEFAULT_SUITE).of(service.contents()), View(source="submitted")
    rows = board.select(view).set_index("model")
    objects = {entry["model"]: entry for entry in objects_of(board, view, board.positions(view))}
    for name, run in runs.items():
        card = Scorecard(run)
        assert rows.loc[name, list(card.scores)].tolist() == pytest.approx([x.value for x in card.scores.values()])
        assert rows.loc[name, "average_margin"] == pytest.approx(card.scores["average"].margin)
        figures, deep = objects[name]["benchmarks"]["arc"], card.deep.get("arc")
        assert figures["value"] == pytest.approx(card.estimates["arc"].value) and objects[name]["estimator"] == "value"
        assert figures["tiny"] == pytest.approx(card.tiny["arc"].to_dict())
        assert figures["deep"] == (deep and pytest.approx(deep.to_dict()))
    table = board_table(board, view)
    assert table.count("overfit to the tiny items") == 1 and table.count("exact") == 7
    assert table.count("400 items each") == table.count("400 items") == 1
    assert "400 items" not in board_table(board, replace(view, estimator="tiny"))
    assert b'"arc deep value"' in as_file(board, view, "csv")

    point, card = estimate_against_full(board, replace(view, plot="arc"))["data"][-1], Scorecard(runs["lab/learned"])
    assert point["x"] + point["y"] == pytest.approx(
        [100 * card.deep["arc"].value, 100 * card.tiny["arc"].value], abs=0.01
    )


def test_whole_logs_that_were_stored_without_their_items_are_still_exact(service, run):
    worse = flipped(SIX["arc"], 0.6, keep=item_order("arc")[:99])
    runs = [without_deeper(deeper_run({"arc": scores})) for scores in (SIX["arc"], worse)]
    rows = [service.submit(each, f"lab/{number}").submission for number, each in enumerate(runs)]
    assert closing_intervals(Scorecard(runs[0])) is None
    result = json.loads(run("compare", rows[0].id, rows[1].id, "--tolerance", 8, "--json", status=1).out)
    one, other = (each.benchmarks["arc"].full for each in runs)
    assert [result["differences"]["arc"][name] for name in ("low", "recovery")] == pytest.approx(
        [other - one, 100 * other / one]
    )
    assert "Lost" not in run("compare", rows[0].id, rows[1].id).out and result["warnings"] == []
    assert board_table(LiveBoard(DEFAULT_SUITE).of(service.contents()), View()).count("exact") == 2


def test_an_exact_average_has_one_rank(service):
    whole = deeper_run(SIX)
    service.submit(whole, "lab/whole")
    board, average = LiveBoard(DEFAULT_SUITE).of(service.contents()), Scorecard(whole).scores["average"]
    ranks = {board.rank_of(replace(average, value=average.value + error), True)[:2] for error in (-1e-15, 0, 1e-15)}
    assert len(ranks) == 1 and len(set(*ranks)) == 1


def test_the_plot_runs_from_the_tiny_interval_to_the_score():
    card = Scorecard(deeper_run({"gsm8k": SIX["gsm8k"]}))
    band, line = closing_intervals(card)["data"]
    tiny, exact = card.tiny["gsm8k"], 100 * card.deep["gsm8k"].value
    assert (line["x"][0], line["x"][-1]) == (100, 1319)
    assert [band["y"][at] for at in (0, -1, 19, 20)] == pytest.approx(
        [100 * tiny.high, 100 * tiny.low, exact, exact], abs=0.01
    )
    assert closing_intervals(Scorecard(make_run())) is None


def test_the_deeper_items_are_listed_by_page_answer_and_subject():
    answers, ids = deeper_run({"mmlu": SIX["mmlu"]}, 1000).benchmarks["mmlu"], item_order("mmlu")[100:1000]
    assert [row.id for row in deeper_page(answers, None, [], False, 2).rows] == ids[100:200]
    assert deeper_page(answers, None, [], False, 99).page == 9
    wrong = deeper_page(answers, False, ["mmlu_anatomy"], True, 1).rows
    assert {row.id for row in wrong} == {name for name in ids if "anatomy" in name and not SIX["mmlu"][name]} != set()
    assert [row.share_right for row in wrong] == sorted(row.share_right for row in wrong)


def test_a_longer_run_amends_its_row_and_a_shorter_one_adds_nothing(run, shared, tmp_path):
    def submitted(count, *keys):
        for key in keys:
            write_deeper_log(shared, tmp_path / "out", key, start_of(SIX[key], key, count))
        run("submit", tmp_path / "out")
        (row,) = json.loads(run("export").out)
        return {key: figures["deep"] and figures["deep"]["items"] for key, figures in row["benchmarks"].items()}

    assert submitted(100, "gsm8k") == {"gsm8k": None}
    assert submitted(300, "gsm8k") == {"gsm8k": 300}
    assert submitted(None, "gsm8k", "arc") == submitted(200, "gsm8k") == {"arc": 1172, "gsm8k": 1319}


def test_the_plain_mean_and_the_tally_by_subject_count_every_item(service):
    run, mmlu = deeper_run({"mmlu": SIX["mmlu"]}, 3000), BENCHMARKS["mmlu"]
    asked = start_of(SIX["mmlu"], "mmlu", 3000)
    service.submit(run, "lab/deep")
    (row,) = LiveBoard(DEFAULT_SUITE).of(service.contents()).select(View(source="submitted", estimator="raw")).mmlu
    every, *_ = slices(run.benchmarks["mmlu"], mmlu)
    assert [row, run.estimates()["mmlu"].raw, every.mean] == pytest.approx([np.mean(list(asked.values()))] * 3)
    tally = {part.name: part for part in subject_tally(run.benchmarks["mmlu"], mmlu)}
    law = [score for name, score in asked.items() if name.startswith("mmlu_professional_law:")]
    assert (len(tally), sum(part.count for part in tally.values())) == (57, 3000)
    assert (tally["professional_law"].count, tally["professional_law"].mean) == (len(law), pytest.approx(np.mean(law)))
