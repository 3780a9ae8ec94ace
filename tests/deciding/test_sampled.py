"""Sampled answers: never exact, however their repeats come."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator import Scorecard
from tests.support.deeper import write_sampled_gsm8k
from tests.support.logs import STAMP, log_path, rows_of, write_rows
from tests.support.tasks import choice_rows, gate_of, reply_rows, right_on, write_tasks

SAMPLING = {"do_sample": True, "temperature": 0.6}
CHANCES = np.random.default_rng(0).beta(0.8, 0.5, 60)


def drawn(count, seed=0, chances=CHANCES):
    return (np.random.default_rng(seed).random((count, len(chances))) < chances).astype(float)


def rows_with(scores, settings=SAMPLING):
    rows = reply_rows(scores)
    for at, row in enumerate(rows):
        row["doc_id"], row["arguments"]["gen_args_0"]["arg_1"] = at, settings
    return rows


def write_passes(folder, passes, settings=SAMPLING, **options):
    return write_tasks(folder, {"sums": [row for each in passes for row in rows_with(each, settings)]}, **options)


def write_seed(folder, seed, scores, model="lab/model", model_args=""):
    return write_passes(folder, [scores], model=model, model_args=f"{model_args},seed={seed}")


def estimate_of(path, key="sums"):
    (run,) = estimator.read(path)
    return run.estimates()[key]


def by_id(passes):
    return {f"task:{at}": list(scores) for at, scores in enumerate(np.transpose(passes))}


def test_seeds_pool_and_no_seed_fails_another(run, verdicts):
    folder = verdicts("three_seeds")
    content = json.loads(run("compare", folder / "bf16", folder / "fp4", "--tolerance", 2, "--json", status=4).out)
    change = content["differences"]["sums_seed"]
    assert (change["evidence"], change["value"]) == ("sampled", pytest.approx(0.682 - 2.002 / 3))
    assert content["gate"]["more_repeats"] > 0 and "answered 3 times" in content["gate"]["reason"]
    assert gate_of(folder / "bf16" / "seed2345", folder / "bf16" / "seed3456").outcome == "undecided"
    assert [row.best for row in estimator.tabulate(estimator.read(folder)).rows] == [True, True]
    assert estimate_of(folder / "bf16", "sums_seed").codes == []


@pytest.mark.parametrize("seeds", ["12", "13", "23", "31"])
def test_two_points_on_30_questions_is_beyond_reason(verdicts, seeds):
    gate = gate_of(*(verdicts("repeats") / f"seed{seed}" for seed in seeds))
    assert gate.outcome == "undecided" and "beyond reason" in gate.reason and "would pass only at" in gate.reason
    assert gate_of(*(verdicts("repeats") / f"seed{seed}" for seed in seeds), gate.supported + 1e-6).outcome == "within"


@pytest.mark.parametrize(
    ("settings", "config", "is_sampled"),
    [
        ({"until": []}, {}, False),
        ({"temperature": 0, "top_p": 0.9}, {}, False),
        ({"do_sample": True}, {}, True),
        ({"temperature": "0.7"}, {}, True),
        ({"temperature": None}, {}, True),
        ({}, {}, True),
        ({"do_sample": False, "temperature": 0.6}, {"model": "local-completions"}, True),
        ({"do_sample": False, "temperature": 0.6}, {"model": "hf"}, False),
        ({"temperature": 0}, {"model": "openai-chat-completions", "model_args": "model=gpt-3.5-turbo"}, True),
        ({"temperature": 0}, {"model": "openai-chat-completions", "model_args": "model=gpt-4o"}, False),
        ({"temperature": 0}, {"model": "local-chat-completions", "model_args": "model=gpt-5"}, False),
    ],
)
def test_a_run_is_sampled_unless_it_is_known_not_to_be(tmp_path, settings, config, is_sampled):
    write_passes(tmp_path, drawn(1), settings, config={"generation_kwargs": settings})
    path = next(tmp_path.glob("results*"))
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"config": content["config"] | config}))
    score = estimate_of(tmp_path)
    assert (score.deep.exact, score.margin > 0.1, score.answers.full is None) == (not is_sampled, *[is_sampled] * 2)


def test_sampling_is_a_departure_only_where_the_task_does_not_ask_for_it(tmp_path):
    assert estimate_of(write_passes(tmp_path, drawn(1), config={"generation_kwargs": SAMPLING})).codes == []
    path = next(tmp_path.glob("results*"))
    path.write_text(path.read_text().replace('"model_args"', '"gen_kwargs": "temperature=0.6", "model_args"'))
    assert estimate_of(tmp_path).codes == []
    path.write_text(path.read_text().replace('"do_sample": true', '"until": []'))
    assert estimate_of(tmp_path).codes == ["protocol"]


@pytest.mark.parametrize("settings", [SAMPLING, {"temperature": 0}])
def test_rows_lists_folders_and_ids_give_the_same_score(tmp_path, settings):
    passes = drawn(4)
    expected = estimator.estimate_deep(by_id(passes), {"task": 60})
    rows = [row for each in passes for row in rows_with(each, settings)]
    listed = [
        row | {"resps": [[each["resps"][0][0] for each in rows[at::60]]], "exact_match": passes[:, at].tolist()}
        for at, row in enumerate(rows[:60])
    ]
    write_tasks(tmp_path / "rows", {"sums": rows})
    write_tasks(tmp_path / "by item", {"sums": sorted(rows, key=lambda row: row["doc_id"])})
    write_tasks(tmp_path / "lists", {"sums": listed})
    for seed, scores in enumerate(passes):
        write_passes(tmp_path / "seeds" / "abcd"[seed], [scores], settings, model="lab/one", model_args=f",seed={seed}")
    for folder in tmp_path.iterdir():
        (run,) = estimator.read(folder)
        score = run.estimates()["sums"]
        assert (score.value, score.low, score.high) == pytest.approx((passes.mean(), expected.low, expected.high))
        assert score.answers.repeats == 4 and {note.code for note in run.warnings} <= {"pooled"} and not score.codes


def test_each_item_weighs_the_same_whatever_its_repeats(tmp_path):
    passes = drawn(6)
    rows = [row for at, each in enumerate(passes) for row in rows_with(each) if not at or passes[0, row["doc_id"]] == 0]
    score = estimate_of(write_tasks(tmp_path, {"sums": rows}))
    assert score.value == pytest.approx(np.where(passes[0], 1, passes.mean(axis=0)).mean())


def test_copies_of_one_pass_narrow_nothing(tmp_path):
    once = estimate_of(write_passes(tmp_path / "once", scores := drawn(1)))
    write_passes(tmp_path / "rows", [scores[0]] * 5)
    for seed in range(5):
        write_seed(tmp_path / "seeds" / str(seed), seed, scores[0])
    for (run,) in map(estimator.read, (tmp_path / "rows", tmp_path / "seeds")):
        assert run.estimates()["sums"].margin == once.margin and "copies" in {note.code for note in run.warnings}


def test_a_pass_whose_long_replies_mostly_came_before_is_a_copy(tmp_path):
    first, second = map(rows_with, drawn(2))
    for at, row in enumerate([*first, *second]):
        row["resps"] = [[f"{' '.join(f'step {at * n % 97} holds' for n in range(60))}. So {row['resps'][0][0]}."]]
    assert estimate_of(write_tasks(tmp_path / "new", {"sums": first + second})).answers.repeats == 2
    assert estimate_of(write_tasks(tmp_path / "old", {"sums": first + first[:45] + second[45:]})).answers.repeats == 1


def test_greedy_copies_stay_exact_and_log_likelihoods_have_no_repeats(tmp_path):
    assert estimate_of(write_passes(tmp_path / "greedy", [drawn(1)[0]] * 3, {"temperature": 0})).deep.exact
    rows = [row | {"doc_id": at} for seed in (0, 1) for at, row in enumerate(choice_rows(right_on(0.6, 60, seed)))]
    with pytest.raises(estimator.InputError, match="log-likelihoods are not sampled"):
        estimator.read(write_tasks(tmp_path / "two", {"sums": rows}))


@pytest.mark.parametrize(
    ("folders", "model_args", "repeats"),
    [
        ({"run1": 1, "run2": 2}, ",base_url=http://host/v1", [2]),
        ({"old": 1, "tuned": 2}, ",base_url=http://host/v1", [1, 1]),
        ({"7b/seed1": 1, "13b/seed2": 2}, ",base_url=http://host/v1", [1, 1]),
        ({"epoch1": 7, "epoch2": 8}, ",base_url=http://host/v1", [1, 1]),
        ({"epoch1": 1, "epoch2": 2}, ",base_url=http://host/v1", [1, 1]),
        ({"v1": 1, "v2": 2}, ",base_url=http://host/v1", [1, 1]),
        ({"layers1": 1, "layers2": 2}, ",base_url=http://host/v1", [1, 1]),
        ({"llama_seed1_t06": 1, "llama_seed2_t06": 2}, ",base_url=http://host/v1", [2]),
        ({"2026-01-01": 7, "2026-01-02": 8}, ",base_url=http://host/v1", [2]),
        ({"s1/llama-3.1": 1, "s2/llama-3.1": 2, "s3/llama-3.1": 3}, ",base_url=http://host/v1", [3]),
        ({"1000": 7, "2000": 8}, ",base_url=http://host/v1", [1, 1]),
        ({"3.1": 1, "3.2": 2}, ",base_url=http://host/v1", [1, 1]),
        ({"10000000": 7, "20000000": 8}, ",base_url=http://host/v1", [1, 1]),
        ({"100/s5": 5, "100/s6": 6, "200/s5": 5, "200/s6": 6}, ",base_url=http://host/v1", [2, 2]),
        ({"7": 7, "8": 8}, ",base_url=http://host/v1", [2]),
        ({"20260101_0930": 7, "20260101_1015": 8}, ",base_url=http://host/v1", [2]),
        ({"q4": 1, "q8": 2}, "", [1, 1]),
        ({"v1/s5": 5, "v1/s6": 6, "v2/s5": 5, "v2/s6": 6}, ",base_url=http://host/v1", [2, 2]),
    ],
)
def test_folders_that_may_hold_other_weights_do_not_pool(tmp_path, folders, model_args, repeats):
    for (name, seed), scores in zip(folders.items(), drawn(4), strict=False):
        write_seed(tmp_path / name, seed, scores, model_args=model_args)
    assert [run.benchmarks["sums"].repeats for run in estimator.read(tmp_path)] == repeats


def test_seeds_of_another_prompt_or_other_questions_do_not_pool(tmp_path):
    for name, (old, new) in {"results": ("{{question}}", "Q: {{question}}"), "samples": ("What of", "Why")}.items():
        for seed, scores in enumerate(drawn(2)):
            write_seed(tmp_path / name / str(seed), seed, scores)
        path = next((tmp_path / name / "1").glob(f"{name}*"))
        path.write_text(path.read_text().replace(old, new))
        assert len(estimator.read(tmp_path / name)) == 2


def test_failed_repeats_widen_the_interval_and_many_break_the_run(tmp_path):
    rows = [row for each in drawn(8) for row in rows_with(each)]
    clean, error = estimate_of(write_tasks(tmp_path / "clean", {"sums": rows})), {"resps": [["Error: 504 timeout"]]}
    for name, step in (("few", 23), ("many", 7)):
        write_tasks(tmp_path / name, {"sums": [row | error if at % step == 0 else row for at, row in enumerate(rows)]})
    few, many = estimate_of(tmp_path / "few"), estimate_of(tmp_path / "many")
    assert few.margin > clean.margin + 0.015 and (few.broken, many.broken) == ((), ("failed",))
    assert gate_of(tmp_path / "clean", tmp_path / "many", 0.3).outcome == "undecided"


def test_a_fault_in_one_seed_is_the_pooled_runs(tmp_path):
    for seed, scores in enumerate(drawn(2)):
        rows = [row | {"resps": [[""]]} if seed else row for row in rows_with(scores)]
        write_tasks(tmp_path / str(seed), {"sums": rows}, "lab/model", f",seed={seed}")
    assert estimate_of(tmp_path).broken == ("empty",)


@pytest.mark.parametrize("empty_rows", [[], [5, 70, 130]])
def test_a_groups_subtasks_keep_their_repeats(tmp_path, empty_rows):
    passes = {"one": drawn(3), "two": drawn(3, 1)[:, :40]}
    passes["one"].flat[empty_rows] = 0
    figures = {name: {"exact_match,none": each.mean()} for name, each in passes.items()}
    figures["both"] = {"exact_match,none": np.hstack([*passes.values()]).mean()}
    tasks = {name: [row for scores in each for row in rows_with(scores)] for name, each in passes.items()}
    for at in empty_rows:
        tasks["one"][at]["resps"] = [[""]]
    (run,) = estimator.read(write_tasks(tmp_path, tasks, results=figures, group_subtasks={"both": list(passes)}))
    (apart,) = estimator.read(tmp_path, task=list(passes))
    for name, part in Scorecard(run).subtasks["both"].items():
        assert part.to_dict() == pytest.approx(apart.estimates()[name].to_dict()) and part.answers.repeats == 3
    joined, _ = estimator.seen_together([apart, run])
    assert joined.estimates()["both"].to_dict() == pytest.approx(run.estimates()["both"].to_dict())
    shares, expected = (each.benchmarks["both"].odd_shares("empty") for each in (joined, run))
    assert shares.tolist() == expected.tolist() and 3 * shares.sum() == pytest.approx(len(empty_rows))


@pytest.mark.parametrize("form", [("score", "--json"), ("table", "--format", "csv")])
def test_stored_repeats_give_the_same_verdict(run, tmp_path, form):
    old, new = write_passes(tmp_path / "old", drawn(8)), write_passes(tmp_path / "new", drawn(5, 1))
    (stored := tmp_path / "stored.txt").write_text(run(form[0], old, *form[1:]).out)
    assert gate_of(stored, new) == gate_of(old, new) and estimate_of(stored).margin == estimate_of(old).margin


def test_a_sampled_row_has_no_measured_full_score_and_shows_its_repeats(run, home, shared, tmp_path):
    run("submit", logs := write_sampled_gsm8k(shared, tmp_path / "logs", range(3)))
    (row,) = json.loads(run("export").out)
    score = row["benchmarks"]["gsm8k"]
    assert (score["full"], score["sampled"], score["repeats"]) == (None, True, 3)
    assert score["low"] == pytest.approx(estimate_of(logs, "gsm8k").low)
    assert 0.01 < score["high"] - score["low"] < 0.04
    run("report", logs, "--out", report := tmp_path / "sampled.md")
    assert "all 1,319 questions, 3 repeats" in report.read_text()


def test_more_repeats_of_a_submitted_run_go_into_its_row(run, home, smollm, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    shutil.copy(next(smollm.glob("results*")), logs)
    rows = rows_of(log_path(smollm, "gsm8k"))
    for copies in (rows, [*rows, *(row | {"exact_match": 1.0, "resps": [["#### 1"]]} for row in rows)]):
        write_rows(logs / log_path(smollm, "gsm8k").name, copies)
        run("submit", logs)
    (row,) = json.loads(run("export").out)
    assert (row["benchmarks"]["gsm8k"]["repeats"], row["benchmarks"]["gsm8k"]["sampled"]) == (2, True)
    card = Scorecard(estimator.read(logs)[0])
    assert card.flexible["gsm8k"].raw == pytest.approx(0.51)


@pytest.mark.parametrize("has_items", [True, False])
def test_a_whole_sampled_log_that_a_release_stored_is_not_exact(run, shared, tmp_path, has_items):
    content = json.loads(run("score", write_sampled_gsm8k(shared, tmp_path / STAMP, [0]), "--json").out)
    stored = content["runs"][0]["benchmarks"]["gsm8k"]
    del stored["sampled"], stored["repeats"]
    stored |= {"full": stored["value"], "full_source": "logs"}
    content["runs"][0] |= {} if has_items else {"deeper": []}
    score = estimator.read_data(content)[0].estimates()["gsm8k"]
    assert (score.low, score.high) == pytest.approx((stored["low"], stored["high"]), abs=0.001)
    assert score.answers.true_score is None


@pytest.fixture(scope="module")
def gpqa(shared):
    table = pd.read_csv(shared / "data" / "repeats" / "gpqa_diamond.csv.gz")
    return [each.pivot(index="repeat", columns="id", values="score").to_numpy() for _, each in table.groupby("model")]


def test_real_repeats_cover_and_narrow(gpqa):
    widths = {}
    for count in (1, 16):
        blocks = [(real[at : at + count], real.mean()) for real in gpqa for at in range(0, 80, count)]
        scores = [(estimator.estimate_deep(by_id(block), {"task": 198}), truth) for block, truth in blocks]
        assert np.mean([score.low < truth < score.high for score, truth in scores]) >= 0.93
        widths[count] = np.mean([score.margin for score, _ in scores])
    assert widths[1] > 3 * widths[16]


def test_a_real_model_passes_against_itself_and_a_drop_past_the_tolerance_does_not(gpqa):
    def outcome(baseline, candidate):
        return estimator.decide(by_id(baseline), by_id(candidate), {"task": 198}, 0.05).outcome

    halves = [(real[at : at + 10], real[at + 10 : at + 20]) for real in gpqa for at in range(0, 80, 20)]
    assert {outcome(one[:1], other[:1]) for one, other in halves} <= {"undecided", "within"}
    assert [outcome(*pair) for pair in halves].count("within") >= 11
    chances = gpqa[0].mean(axis=0)
    worse = chances * (1 - 0.0501 / chances.mean())
    trials = [(drawn(k, seed, chances), drawn(8, seed + 999, worse)) for seed in range(60) for k in (1, 8)]
    assert [outcome(*pair) for pair in trials].count("within") <= 4


def test_bare_scores_of_one_real_pass_are_not_exact_and_do_not_fail_another(gpqa):
    task = {"task": 198}
    passes = [{f"task:{at}": score for at, score in enumerate(scores)} for real in gpqa for scores in real]
    outcomes = [estimator.decide(*passes[at : at + 2], task, 0.02).outcome for at in range(0, len(passes), 2)]
    assert outcomes.count("worse") <= 0.05 * len(outcomes)
    assert estimator.estimate_deep(passes[0], task) == estimator.estimate_deep(by_id(gpqa[0][:1]), task)


@pytest.mark.parametrize(
    ("what", "score", "options", "is_exact"),
    [
        ("arc", 1, {}, True),
        ("gsm8k", 1, {}, False),
        ("gsm8k", 1, {"sampled": False}, True),
        ("gsm8k", [1, 0], {"sampled": False}, False),
    ],
)
def test_scores_by_id_are_exact_only_if_known_not_to_be_sampled(what, score, options, is_exact):
    scores = dict.fromkeys(estimator.item_order(what), score)
    assert estimator.estimate_deep(scores, what, **options).exact == is_exact
    assert (estimator.decide(scores, scores, what, 0, **options).outcome == "within") == is_exact


def test_a_greedy_baseline_meets_every_repeat_of_a_sampled_candidate():
    baseline, task = {f"task:{at}": float(at < 40) for at in range(60)}, {"task": 60}
    few, many = (estimator.decide(baseline, by_id(drawn(count)), task, 0.1, sampled=False) for count in (1, 16))
    truth = CHANCES.mean() - 40 / 60
    assert few.low < many.low < truth < many.high < few.high and few.more_repeats > 0


def test_repeats_of_a_few_items_say_little_about_the_others():
    task = {"task": 5000}
    ids, passes = estimator.item_order(task)[:60], drawn(32)
    baseline = {name: [1, 0] * 16 for name in ids}
    candidate = dict(zip(ids, passes.T.tolist(), strict=True))
    assert estimator.estimate_deep(candidate, task).margin > 0.07
    assert (decision := estimator.decide(baseline, candidate, task, 0.02)).high - decision.low > 0.2


def test_repeats_of_the_tiny_items_alone_bound_no_difference():
    scores = {name: [1, 1, 1] for name in estimator.item_order("gsm8k")[:100]}
    assert estimator.decide(scores, scores, "gsm8k", 0.05).outcome == "undecided"


def test_greedy_settings_that_one_run_belied_are_not_trusted_in_the_other(tmp_path):
    greedy = {"temperature": 0}
    old, new = (write_passes(tmp_path / str(count), drawn(count, count), greedy) for count in (16, 1))
    sampled_once = write_passes(tmp_path / "sampled", drawn(1, 1))
    assert gate_of(old, new).supported == gate_of(old, sampled_once).supported


def with_noise(first, count, seed=0):
    """The passes of a server that honours its seed, but draws one reply in twenty anew."""
    return [first, *np.where(np.random.default_rng(seed).random((count, 60)) < 0.05, drawn(count, seed + 1), first)]


@pytest.mark.parametrize(("request_seeds", "repeats"), [("", 1), (",seed={}", 8)])
def test_near_copies_do_not_count_if_a_server_got_the_same_seed(tmp_path, request_seeds, repeats):
    for seed, scores in enumerate(with_noise(drawn(1)[0], 7)):
        path = next(write_passes(tmp_path / str(seed), [scores]).glob("results*"))
        config = {
            "model": "local-completions",
            "model_args": "model=m" + request_seeds.format(seed),
            "torch_seed": seed,
        }
        path.write_text(json.dumps(json.loads(path.read_text()) | {"config": config}))
    assert estimate_of(tmp_path).answers.repeats == repeats


@pytest.mark.parametrize(("wordings", "repeats"), [((0, 0, 1), 2), ((0, 1, 2), 3), ((0, 0, 0), 3)])
def test_a_sentence_that_comes_again_is_a_copy_only_where_answers_are_worded_freely(tmp_path, wordings, repeats):
    passes, rows = drawn(3)[[0, 0, 1]] if wordings == (0, 0, 1) else drawn(3), []
    for wording, scores in zip(wordings, passes, strict=True):
        start = f"After {wording + 2} careful looks at it, I believe that the final answer to this question is"
        rows += [row | {"resps": [[f"{start} {row['resps'][0][0]}."]]} for row in rows_with(scores)]
    assert estimate_of(write_tasks(tmp_path, {"sums": rows})).answers.repeats == repeats


def test_a_first_reply_that_was_outvoted_is_no_fault_of_the_filter(tmp_path):
    vote = {"target": "183", "resps": [["183", "184", "184"]], "filtered_resps": ["184"], "exact_match": 0.0}
    rows = [row | {"filter": "maj@3"} | (vote if at < 9 else {}) for at, row in enumerate(rows_with(drawn(1)[0]))]
    assert estimate_of(write_tasks(tmp_path, {"sums": rows})).codes == []


@pytest.mark.parametrize("reply", ["the " * 200, ""])
def test_one_question_that_always_goes_wrong_is_no_outage(tmp_path, reply):
    rows = sorted((row for each in drawn(64)[:, :30] for row in rows_with(each)), key=lambda row: row["doc_id"])
    rows = [row | {"resps": [[reply]], "exact_match": 0.0} if row["doc_id"] == 3 else row for row in rows]
    assert estimate_of(write_tasks(tmp_path, {"sums": rows})).codes == []


def test_greedy_runs_in_folders_named_by_seed_are_other_models(tmp_path):
    for seed, scores in enumerate(drawn(2)):
        write_passes(tmp_path / f"seed{seed}", [scores], {"temperature": 0}, model="lab/model")
    assert all(run.benchmarks["sums"].repeats == 1 for run in estimator.read(tmp_path))


def test_seeds_that_shuffle_the_options_pool_and_pair_with_other_seeds(tmp_path):
    for seed, scores in enumerate(drawn(4)):
        folder = write_seed(tmp_path / "ab"[seed // 2] / str(seed), seed, scores)
        rows = rows_of(path := next(folder.glob("samples*")))
        write_rows(path, [row | {"doc": {"Question": f"{row['doc_id']}?", "choice1": seed}} for row in rows])
    assert "answered 2 times" in gate_of(tmp_path / "a", tmp_path / "b").reason
