"""Logs that go past the tiny items, from the files to the terminal."""

import gzip
import json

import numpy as np
import pytest

import estimator
from estimator import BENCHMARKS, InputError, Scorecard, estimate_deep, item_order
from tests.support.deeper import drawn_scores, flipped, start_of, write_deeper_log
from tests.support.logs import LATER, STAMP, rows_of, write_results, write_rows
from tests.support.processes import unwrapped
from tests.support.runs import codes


def figures_of(run, *arguments):
    (result,) = json.loads(run("score", *arguments, "--json").out)["runs"]
    return result["benchmarks"]


@pytest.mark.parametrize("key", BENCHMARKS)
def test_a_log_gives_what_the_library_gives(run, shared, tmp_path, key):
    scores = start_of(drawn_scores(key), key, 300, seed=2)
    figures = figures_of(run, write_deeper_log(shared, tmp_path / "out", key, scores), "--seed", 2)[key]
    assert figures["deep"] == pytest.approx(estimate_deep(scores, key, seed=2, sampled=False).to_dict())
    assert (figures["deep"]["items"], figures["deep"]["seed"], figures["full"]) == (300, 2, None)
    assert figures["tiny"] == estimator.estimate(figures["scores"], key).to_dict()
    assert [figures[name] for name in ("value", "low", "high")] == [
        figures["deep"][name] for name in ("value", "low", "high")
    ]
    assert figures["raw"] == pytest.approx(sum(scores.values()) / 300)
    assert figures["protocol"] == "standard"


def test_tiny_logs_have_no_deeper_score(run, shared, smollm, tmp_path):
    assert {figures["deep"] for figures in figures_of(run, smollm).values()} == {None}
    folder = write_deeper_log(shared, tmp_path / "out", "arc", start_of(drawn_scores("arc"), "arc", 99))
    assert estimator.read(folder)[0].benchmarks["arc"].random_count == 0


def test_whole_logs_that_agree_on_the_tiny_items_get_the_exact_verdict(run, shared, tmp_path):
    (path,) = (shared / "logs" / "full-arc").iterdir()
    tiny = {item.full_id for item in BENCHMARKS["arc"].items}
    rows = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))
    worse = [row if row["doc_id"] in tiny or row["doc_id"] % 5 < 2 else row | {"acc_norm": 0.0} for row in rows]
    candidate = write_rows(tmp_path / "worse" / path.stem, worse)
    result = json.loads(run("compare", path, candidate, "--tolerance", 8, "--json", status=1).out)
    one, other = (np.mean([row["acc_norm"] for row in side]) for side in (rows, worse))
    change = result["differences"]["arc"]
    assert (round(100 * one), round(100 * other), change["evidence"], change["items"]) == (57, 26, "exact", 1172)
    assert [change[name] for name in ("value", "low", "high")] == pytest.approx([other - one] * 3)
    assert change["recovery"] == pytest.approx(100 * other / one)
    printed = run("compare", path, candidate, "--tolerance", 8, "--details", status=1)
    assert (
        "The verdict is exact" in unwrapped(printed.out)
        and f"{100 * other / one:.1f}%" in printed.out
        and "[overfit]" in printed.err
    )
    assert "answered all 1,172 questions" in unwrapped(run("compare", path, path, "--tolerance", 0).out)


def test_a_whole_log_with_shuffled_ids_is_still_exact(shared):
    runs = [estimator.read(shared / "logs" / "harness-0.3" / name)[0] for name in ("llama-7b", "llama-13b")]
    cards = list(map(Scorecard, runs))
    assert [card.deep["winogrande"].value for card in cards] == pytest.approx([0.738, 0.762], abs=5e-4)
    assert [codes(card.deep["winogrande"].warnings) for card in cards] == [[], []]
    assert estimator.judge(*runs[::-1], 0.02).outcome == "worse"


def test_another_seed_is_named_with_its_flag(run, shared, tmp_path):
    folder = write_deeper_log(shared, tmp_path / "out", "gsm8k", start_of(drawn_scores("gsm8k"), "gsm8k", 400, seed=5))
    figures = figures_of(run, folder)["gsm8k"]
    (warning,) = (warning for warning in figures["warnings"] if warning["code"] == "not_random")
    assert "--seed" in warning["message"] and figures["deep"] is None


def test_items_that_follow_the_order_by_chance_do_not_replace_the_tiny_evidence(shared, tmp_path):
    scores, ids = drawn_scores("gsm8k"), item_order("gsm8k")
    folder = write_deeper_log(shared, tmp_path / "out", "gsm8k", {name: scores[name] for name in ids[:103] + ids[600:]})
    (read,) = estimator.read(folder)
    assert Scorecard(read).deep == {} and "not_random" in codes(read.estimates()["gsm8k"].warnings)
    assert estimator.judge(read, read, 0.08).outcome == "within"


def test_a_limit_without_the_tasks_size_is_refused_with_the_remedy(shared, tmp_path):
    scores = {name: score for name, score in drawn_scores("arc").items() if int(name.partition(":")[2]) < 500}
    with pytest.raises(InputError, match=r"\[not_random\].*--limit.*tinyboard items"):
        estimator.read(write_deeper_log(shared, tmp_path / "out", "arc", scores))


def test_wrong_ids_in_part_of_a_task_are_no_sample(shared, tmp_path):
    """The harness logs so if the list for --samples is not sorted."""
    scores = start_of(drawn_scores("arc"), "arc", 400)
    doc_ids = iter(int(name.partition(":")[2]) for name in scores)
    folder = write_deeper_log(shared, tmp_path / "out", "arc", scores, edit=lambda row: row | {"doc_id": next(doc_ids)})
    result = estimator.read(folder)[0].estimates()["arc"]
    assert result.deep is None and "not_random" in codes(result.warnings)


def test_runs_whose_deeper_questions_differ_are_refused(run, shared, tmp_path):
    scores, changed = start_of(drawn_scores("arc"), "arc", 300), int(item_order("arc")[200].partition(":")[2])

    def edit(row):
        return row | {"doc": row["doc"] | {"question": "Another?"}} if row["doc_id"] == changed else row

    one, other = write_deeper_log(shared, tmp_path / "a", "arc", scores), tmp_path / "b"
    refusal = run("compare", one, write_deeper_log(shared, other, "arc", scores, edit=edit), status=2).err
    assert f"different questions: arc_challenge:{changed}" in refusal


def test_the_printed_command_deepens_a_chat_run_in_its_folder_or_alone(shared, tmp_path):
    scores, folder = drawn_scores("gsm8k"), tmp_path / "out"
    (tiny,) = write_deeper_log(shared, folder, "gsm8k", start_of(scores, "gsm8k", 100)).glob("samples*")
    tiny.rename(folder / f"samples_tiny_gsm8k_chat_{STAMP}.jsonl")
    (deeper,) = write_deeper_log(shared, tmp_path / "next", "gsm8k", start_of(scores, "gsm8k", 400)).glob("samples*")
    deeper.rename(folder / f"samples_gsm8k_{LATER}.jsonl")
    for path in folder.glob("samples*"):
        write_rows(path, [row | {"resps": [["It is 5."]], "filtered_resps": ["5"]} for row in rows_of(path)])
    config = {"model": "local-chat-completions", "model_args": "pretrained=lab/deep"}
    write_results(folder, "lab/deep", STAMP, {"tiny_gsm8k_chat": 5}, config=config)
    config |= {"gen_kwargs": {"max_gen_toks": 8192, "until": []}}
    write_results(folder, "lab/deep", LATER, {"gsm8k": 5}, config=config)
    for paths in (folder, folder.glob(f"*{LATER}*")):
        (run,) = estimator.read(paths)
        assert (run.suite.key, Scorecard(run).deep["gsm8k"].items) == ("chat", 400)


def test_the_flexible_score_goes_deeper_too(run, shared, tmp_path):
    scores = start_of(drawn_scores("gsm8k"), "gsm8k", 400)
    one = write_deeper_log(shared, tmp_path / "a", "gsm8k", scores, flexible=1)
    other = write_deeper_log(shared, tmp_path / "b", "gsm8k", flipped(scores, 0.3, keep=list(scores)[:100]), flexible=1)
    assert figures_of(run, one)["gsm8k"]["flexible"]["deep"]["low"] > 0.98
    run("compare", one, other, "--tolerance", 2, status=1)
    assert "Within" in run("compare", one, other, "--tolerance", 2, "--flexible", status=0).out


@pytest.mark.parametrize("command", ["score --json", "table --format json", "table --format csv", "submit --dry-run"])
def test_what_tinyboard_wrote_is_a_baseline_with_all_its_items(run, shared, tmp_path, command):
    for key in ("gsm8k", "truthfulqa"):
        folder = write_deeper_log(shared, tmp_path / "out", key, start_of(drawn_scores(key), key, 400, seed=3))
    name, *flags = command.split()
    (tmp_path / "saved").write_text(run(name, folder, "--seed", 3, *flags).out)
    result = json.loads(run("compare", tmp_path / "saved", folder, "--seed", 3, "--tolerance", 2, "--json").out)
    assert [(change["value"], change["items"]) for change in result["differences"].values()] == [(0, 400)] * 2


@pytest.mark.parametrize("ending", ["md", "html"])
def test_a_report_shows_the_deeper_evidence_and_no_question(run, shared, tmp_path, ending):
    scores = drawn_scores("arc")
    one = write_deeper_log(shared, tmp_path / "a", "arc", scores)
    other = write_deeper_log(shared, tmp_path / "b", "arc", start_of(scores, "arc", 400), "lab/copy")
    run("report", one, other, "--tolerance", 2, "--on", "average", "--out", tmp_path / f"report.{ending}")
    text = (tmp_path / f"report.{ending}").read_text()
    assert all(words in text for words in ("Within", "rests on 400 of 1,172 questions, 301 at random", "all 1,172"))
    assert estimator.read(one)[0].benchmarks["arc"].random_questions[100][:40] not in text
