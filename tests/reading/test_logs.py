"""One log at a time."""

import json
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import estimator
from estimator import BENCHMARKS, InputError
from estimator.scoring.estimates import estimate_answers
from tests.support.logs import (
    STAMP,
    log_path,
    logged_scores,
    rows_of,
    with_likelihoods,
    write_full_log,
    write_rows,
)
from tests.support.runs import as_lists, codes

each_benchmark = pytest.mark.parametrize("benchmark", BENCHMARKS)


def read_rows(rows, benchmark=None):
    (run,) = estimator.read_text("\n".join(map(json.dumps, rows)), benchmark, name="log.jsonl")
    (answers,) = run.benchmarks.values()
    return answers


@pytest.fixture
def winogrande(smollm):
    return rows_of(log_path(smollm, "winogrande"))


def test_the_real_logs_are_read_with_their_metadata(smollm):
    (run,) = estimator.read(smollm)
    assert as_lists(run) == {key: logged_scores(rows_of(log_path(smollm, key)), key) for key in BENCHMARKS}
    assert run.model == "HuggingFaceTB/SmolLM2-360M"
    assert (run.details.precision, run.details.harness_version) == ("bfloat16", "0.4.13")
    assert (round(run.details.parameters / 1e6), len(run.details.revision)) == (362, 40)
    assert {answers.protocol for answers in run.benchmarks.values()} == {"standard"}
    for result in run.benchmarks.values():
        assert result.harness_score == pytest.approx((result.scores if result.logged is None else result.logged).mean())
    assert run.benchmarks["gsm8k"].flexible.sum() == 2
    assert "mc1" in run.warnings[0].message


def test_older_harness_generations_read_alike(shared):
    old, newer = (estimator.read(shared / "logs" / folder)[0] for folder in ("harness-0.4.2", "harness-0.4.4"))
    rows = rows_of(log_path(shared / "logs" / "harness-0.4.4", "winogrande"))
    assert as_lists(old) == as_lists(newer) == {"winogrande": logged_scores(rows, "winogrande")}
    assert old.model == newer.model == "distilbert/distilgpt2"


@each_benchmark
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_any_order_of_rows_gives_the_same_run(smollm, benchmark, seed):
    rows = rows_of(log_path(smollm, benchmark))
    expected = logged_scores(rows, benchmark)
    random.Random(seed).shuffle(rows)
    assert read_rows(rows).scores.tolist() == expected


@each_benchmark
def test_wrong_doc_ids_change_no_estimate(smollm, benchmark):
    rows = rows_of(log_path(smollm, benchmark))
    misnumbered = [row | {"doc_id": 99 - row["doc_id"]} for row in rows]
    assert estimate_answers(read_rows(misnumbered)).value == pytest.approx(
        estimate_answers(read_rows(rows)).value, abs=1e-12
    )


@pytest.mark.parametrize(("benchmark", "twins"), [("arc", (9, 19)), ("truthfulqa", (20, 56))])
def test_a_repeated_item_may_have_two_scores(smollm, benchmark, twins):
    rows = rows_of(log_path(smollm, benchmark))
    for position, score in zip(twins, (1, 0), strict=True):
        rows[position][BENCHMARKS[benchmark].metric] = score
    assert read_rows(rows[::-1]).scores[list(twins)].tolist() == [1, 0]


def test_any_other_item_with_two_scores_is_an_error(winogrande):
    assert read_rows([*winogrande, winogrande[5]]).scores.tolist() == logged_scores(winogrande, "winogrande")
    with pytest.raises(InputError, match="line 101: item 5 has two different scores"):
        other = with_likelihoods(winogrande[5], [-1, -50])
        read_rows([*winogrande, other | {"acc_norm": 1 - other["acc_norm"]}])


def test_a_log_without_text_rests_on_doc_id_and_says_so(winogrande):
    bare = [{"doc_id": row["doc_id"], "acc_norm": row["acc_norm"]} for row in winogrande[::-1]]
    answers = read_rows(bare, "winogrande")
    assert answers.scores.tolist() == [row["acc_norm"] for row in winogrande]
    assert {"doc_id", "metric"} <= set(codes(estimate_answers(answers).warnings))
    (table,) = estimator.read_text("\n".join(map(json.dumps, bare)))
    assert (table.estimates()["questions"].tiny, codes(table.warnings)) == (None, ["own_ids"])


@pytest.mark.parametrize("arrange", [list, lambda rows: sorted(rows, key=lambda row: row["doc_id"] % 8)])
def test_gsm8k_filters_are_told_apart_without_their_names(smollm, arrange):
    rows = rows_of(log_path(smollm, "gsm8k"))
    answers = read_rows(arrange([{key: value for key, value in row.items() if key != "filter"} for row in rows]))
    assert (answers.scores.tolist(), answers.flexible.sum()) == (logged_scores(rows, "gsm8k"), 2)


def test_gsm8k_without_the_strict_filter_is_refused(smollm):
    with pytest.raises(InputError, match="strict-match"):
        read_rows(rows_of(log_path(smollm, "gsm8k"))[100:])


def test_mc1_is_recognised_whatever_the_file_is_called(smollm):
    with pytest.raises(InputError, match="this is TruthfulQA mc1"):
        read_rows(rows_of(next(smollm.glob("*_mc1_*"))))


def test_odd_but_valid_values_are_read(smollm, winogrande, tmp_path):
    expected = logged_scores(winogrande, "winogrande")
    for row, form in zip(winogrande, [bool, int, float] * 34, strict=False):
        row |= {"acc_norm": form(row["acc_norm"]), "other": ["a\u2028b\u0085c", float("nan"), float("-inf")]}
    assert as_lists(estimator.read(write_rows(tmp_path / "x", winogrande))[0]) == {"winogrande": expected}
    rows = rows_of(log_path(smollm, "truthfulqa"))
    rows[0]["acc"] = 1.0000000002
    assert read_rows(rows).scores[0] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_ends_make_no_difference(smollm, tmp_path, encoding):
    path = log_path(smollm, "mmlu")
    (tmp_path / "log").write_bytes(("\r\n" + path.read_bytes().decode().replace("\n", "\r\n\r\n")).encode(encoding))
    assert as_lists(estimator.read(tmp_path / "log")[0]) == as_lists(estimator.read(path)[0])


@pytest.mark.parametrize("folder", ["harness-0.4.4", "harness-0.4.2"])
def test_a_code_fence_or_a_comment_around_a_log_is_passed_over(shared, folder):
    path = next((shared / "logs" / folder).glob("*.jsonl"))
    (run,) = estimator.read_text(f"```json\n# my run\n{path.read_text(encoding='utf-8')}\n```")
    assert (as_lists(run), run.warnings) == (as_lists(estimator.read(path)[0]), ())


def test_a_row_with_changed_text_is_not_guessed_at(winogrande):
    winogrande[3]["doc"]["sentence"] += " Or is it?"
    (run,) = estimator.read_text("\n".join(map(json.dumps, winogrande)))
    assert np.flatnonzero(np.isnan(run.benchmarks["winogrande"].scores)).tolist() == [3]
    assert "1 row(s)" in run.warnings[0].message


def test_missing_items_are_named(winogrande):
    assert "positions 92-99" in estimate_answers(read_rows(winogrande[:92])).warnings[-1].message
    with pytest.raises(InputError, match=r"log.jsonl: 50 of the 100 items are missing \(positions 50-99\)"):
        read_rows(winogrande[:50])


@pytest.mark.parametrize("folder", ["harness-0.4.4", "harness-0.4.2"])
def test_a_file_that_is_cut_off_keeps_its_whole_rows(shared, tmp_path, folder):
    content = next((shared / "logs" / folder).glob("*.jsonl")).read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(len(content) * 0.955)])
    (run,) = estimator.read(tmp_path / "cut")
    assert np.flatnonzero(np.isnan(run.benchmarks["winogrande"].scores)).tolist() == [95, 96, 97, 98, 99]
    assert codes(run.warnings) == ["truncated"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "", "bad.jsonl: the file is empty"),
        (lambda text: text.replace('{"doc_id": 40,', '{"doc_id" 40,'), "bad.jsonl, line 41: broken JSON"),
        (lambda text: text.replace('"acc_norm": 1.0', '"acc_norm": 7'), r"bad.jsonl, line \d+: acc_norm is '7'"),
        (lambda text: re.sub('"sentence": "', '"sentence": "Not ', text), "bad.jsonl: this is another task's log"),
        (lambda text: text.replace('"sentence"', '"goal"'), "bad.jsonl: this is another task's log"),
    ],
)
def test_a_bad_log_is_refused_with_its_name_and_the_cause(smollm, tmp_path, spoil, cause):
    (tmp_path / "bad.jsonl").write_bytes(spoil(log_path(smollm, "winogrande").read_bytes().decode()).encode())
    with pytest.raises(InputError, match=cause):
        estimator.read(tmp_path / "bad.jsonl")


@each_benchmark
def test_a_full_log_gives_the_100_items_and_the_true_score(shared, tmp_path, benchmark):
    scores, truth = write_full_log(shared, tmp_path, benchmark)
    (run,) = estimator.read(tmp_path)
    assert as_lists(run) == {benchmark: scores}
    assert (run.benchmarks[benchmark].full, run.benchmarks[benchmark].full_source) == (pytest.approx(truth), "logs")


def test_a_full_log_that_lacks_a_row_or_a_subject_has_no_true_score(shared, tmp_path):
    write_full_log(shared, tmp_path, "winogrande")
    write_full_log(shared, tmp_path, "mmlu")
    path = tmp_path / f"samples_winogrande_{STAMP}.jsonl"
    rows = rows_of(path)
    made_up = [row for row in rows if "Made-up" in row["doc"]["sentence"]]
    write_rows(path, [made_up[1] if row is made_up[0] else row for row in rows])
    (tmp_path / f"samples_mmlu_abstract_algebra_{STAMP}.jsonl").unlink()
    (run,) = estimator.read(tmp_path)
    assert {key: answers.full for key, answers in run.benchmarks.items()} == {"mmlu": None, "winogrande": None}


def test_the_dict_of_simple_evaluate_is_read(smollm):
    results = json.loads(next(smollm.glob("results*")).read_text())
    results["samples"] = {facts.task: rows_of(log_path(smollm, key)) for key, facts in BENCHMARKS.items()}
    for row in results["samples"]["tinyGSM8k"]:
        row["exact_match"] = np.float64(row["exact_match"])
    (run,), (from_files,) = estimator.read_data(results), estimator.read(smollm)
    assert (as_lists(run), run.model, run.details) == (as_lists(from_files), from_files.model, from_files.details)
