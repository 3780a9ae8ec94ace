"""A chat run's items, protocol, suite and identity."""

import gzip
import json

import numpy as np
import pytest

import estimator
from estimator import InputError, Scorecard
from estimator.benchmarks.finder import rows_of_items
from tests.support.chat import copy_run, reply_of, unpack_healthy
from tests.support.logs import GREEDY_REPLY, STAMP, rows_of, write_rows
from tests.support.processes import tinyboard
from tests.support.runs import codes

REWORDED_KEY, REWORDED_POSITION, RANDOM_POSITION = 2785, 69, 1


@pytest.fixture(scope="module")
def healthy(shared, tmp_path_factory):
    return unpack_healthy(shared, tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def prompts(shared):
    lines = gzip.decompress((shared / "data" / "full" / "ifeval.items.jsonl.gz").read_bytes()).splitlines()
    return [json.loads(line)["doc"] for line in lines]


def reworded(docs, keys):
    return [doc | {"prompt": f"{doc['prompt']} Please."} if doc["key"] in keys else doc for doc in docs]


def write_ifeval(folder, docs, task="ifeval", reply=lambda at: f"Reply {at}."):
    rows = [
        GREEDY_REPLY | {"doc_id": at, "doc": doc, "resps": [[reply(at)]], "prompt_level_strict_acc": at % 2}
        for at, doc in enumerate(docs)
    ]
    return write_rows(folder / f"samples_{task}_{STAMP}.jsonl", rows)


def test_an_item_is_found_by_its_key_under_another_wording(prompts, tmp_path):
    other, benchmark = reworded(prompts, {REWORDED_KEY, 1005}), estimator.load_benchmark("ifeval")
    assert rows_of_items(other, benchmark, "leaderboard_ifeval") == [item.full_id for item in benchmark.items]
    one, two = (estimator.read(write_ifeval(tmp_path / str(at), docs))[0] for at, docs in enumerate((prompts, other)))
    assert one.benchmarks["ifeval"].scores.tolist() == two.benchmarks["ifeval"].scores.tolist()
    assert estimator.Comparison(Scorecard(one), Scorecard(two)).differences["ifeval"].evidence == "exact"


def test_a_translation_with_the_same_keys_is_another_task(prompts, tmp_path):
    with pytest.raises(InputError, match="another task"):
        estimator.read(write_ifeval(tmp_path, reworded(prompts, {doc["key"] for doc in prompts}), "ifeval_es"))


def test_only_the_reworded_prompt_may_be_absent_and_the_random_one_has_no_weight(healthy):
    scores = estimator.read(healthy)[0].benchmarks["ifeval"].scores.copy()
    before = estimator.estimate(scores, "ifeval")
    assert (np.flatnonzero(np.isnan(scores)).tolist(), before.warnings) == ([REWORDED_POSITION], ())
    scores[RANDOM_POSITION] = 1 - scores[RANDOM_POSITION]
    assert estimator.estimate(scores, "ifeval").to_dict() == before.to_dict()
    scores[0] = np.nan
    assert codes(estimator.estimate(scores, "ifeval").warnings) == ["missing"]


def test_failed_requests_among_deeper_items_are_unanswered(prompts, tmp_path):
    log = write_ifeval(tmp_path, prompts, reply=lambda at: "502 Bad Gateway" if at % 20 == 0 else f"Reply {at}.")
    deep = estimator.read(log)[0].estimates()["ifeval"].deep
    assert (deep.items, codes(deep.warnings)) == (541 - 28, ["unanswered"])


def limited(limit, name="max_gen_toks"):
    def edit(row):
        row["arguments"]["gen_args_0"]["arg_1"][name] = limit
        return row

    return edit


@pytest.mark.parametrize(
    ("limit", "name", "chosen", "protocol"),
    [
        (4096, "max_gen_toks", True, "non-standard"),
        (512, "max_tokens", True, "non-standard"),
        (16384, "max_gen_toks", True, "standard"),
        (1280, "max_gen_toks", False, "standard"),
    ],
)
def test_a_chosen_limit_below_the_suites_is_another_protocol(healthy, tmp_path, limit, name, chosen, protocol):
    def told(content):
        content["config"]["gen_kwargs"] = {name: limit} if chosen else None

    (run,) = estimator.read(copy_run(healthy, tmp_path, "ifeval", row=limited(limit, name), results=told))
    assert (run.benchmarks["ifeval"].protocol, run.benchmarks["ifeval"].diagnoses) == (protocol, ())


@pytest.mark.parametrize(("window", "departures"), [(2048, ("window_spent",)), (8500, ("window_spent",)), (32768, ())])
def test_the_suites_own_limit_can_spend_a_short_window(healthy, tmp_path, window, departures):
    def as_text(row):
        request = row["arguments"]["gen_args_0"]
        request["arg_0"] = "\n".join(turn["content"] for turn in json.loads(request["arg_0"][0]))
        return row

    def local(content):
        content |= {"max_length": window, "chat_template": "{{ messages }}", "model_source": "vllm"}
        content["config"] |= {"model": "vllm", "model_args": "pretrained=lab/chat"}

    (run,) = estimator.read(copy_run(healthy, tmp_path, "gsm8k", row=as_text, results=local))
    assert run.benchmarks["gsm8k"].departures == departures


@pytest.mark.parametrize("task", ["gsm8k", "tinyGSM8k"])
def test_an_endpoints_gsm8k_log_is_of_the_chat_suite_unless_another_is_named(healthy, tmp_path, task):
    rows = rows_of(next(healthy.glob("*gsm8k*")))
    log = write_rows(tmp_path / f"samples_{task}_{STAMP}.jsonl", rows)
    assert [estimator.read(log, suite=suite)[0].suite.key for suite in (None, "classic")] == ["chat", "classic"]


def test_the_copies_that_idle_processes_get_do_not_count(healthy, tmp_path):
    folder = copy_run(healthy, tmp_path, "mmlu")
    path = next(folder.glob("*history*"))
    first, *rest = rows_of(path)
    copy = first | {"doc": first["doc"] | {"tinyboard_padding": True}, "exact_match": 1 - first["exact_match"]}
    write_rows(path, [first, *rest, copy])
    padded, plain = (estimator.read(source)[0].benchmarks["mmlu_pro"].scores for source in (folder, healthy))
    assert padded.tolist() == plain.tolist()


def with_argument(pair):
    def edit(content):
        content["config"]["model_args"] += f",{pair}"

    return edit


@pytest.mark.parametrize(
    "pair",
    ["tp_plan=auto", "tp_size=2", "dp_size=2", "mem_fraction_static=0.8", "logits_cache=False", "ca_cert_path=a.pem",
     "distributed_executor_backend=ray"],
)  # fmt: skip
def test_settings_that_change_no_answer_make_no_other_run(healthy, tmp_path, pair):
    copy_run(healthy, tmp_path, "gsm8k")
    copy_run(healthy, tmp_path, "ifeval", results=with_argument(pair), day="27")
    assert [list(run.benchmarks) for run in estimator.read(tmp_path)] == [["gsm8k", "ifeval"]]


@pytest.mark.parametrize(("task", "name", "runs"), [("ifeval", "tiny_ifeval", 1), ("mmlu", "tiny_mmlu_pro_law", 2)])
def test_multiturn_keeps_runs_apart_only_where_there_are_examples(healthy, tmp_path, task, name, runs):
    def single_turn(content):
        content |= {"fewshot_as_multiturn": False, "n-shot": {name: content["n-shot"][name]}, "configs": {}}

    copy_run(healthy, tmp_path, "gsm8k")
    copy_run(healthy, tmp_path, task, results=single_turn, day="27")
    assert len(estimator.read(tmp_path)) == runs


@pytest.mark.parametrize(
    ("config", "model", "backend"),
    [
        ({"model": "lab/small-chat", "model_num_parameters": 9}, "lab/small-chat", "hf"),
        ({"model": "/home/me/secret/tuned", "model_num_parameters": 9}, "tuned", "hf"),
        ({"model": "gpt2", "model_num_parameters": 9}, "gpt2", "hf"),
        ({"model": "VLLM"}, None, "vllm"),
    ],
)
@pytest.mark.parametrize("tracked", [{}, {"model_source": "CUSTOM", "model_name": "ab3de6gh", "chat_template": None}])
def test_results_of_a_model_object_name_the_model_and_the_backend(smollm, config, model, backend, tracked):
    content = {
        "results": {},
        "config": config | {"model_args": None},
        "n-shot": {"tinyWinogrande": 5},
        "lm_eval_version": "0.4.13",
        "samples": {"tinyWinogrande": rows_of(next(smollm.glob("*Winogrande*")))},
    }
    (run,) = estimator.read_data(content | tracked)
    assert (run.model, run.settings, run.benchmarks["winogrande"].protocol) == (model, {"backend": backend}, "standard")


def other_replies(row):
    return f"Well. {reply_of(row)}"


def test_whole_runs_that_repeat_with_other_replies_are_each_kept(healthy, tmp_path):
    copy_run(healthy, tmp_path)
    copy_run(healthy, tmp_path, reply=other_replies, day="27")
    runs = estimator.read(tmp_path)
    assert [(run.label, len(run.benchmarks), codes(run.warnings)) for run in runs] == [
        (f"2026-12-{day}T06-44-54", 3, ["separate"]) for day in (26, 27)
    ]
    assert tinyboard("table", tmp_path).returncode == 0


def test_they_are_kept_when_each_task_was_run_by_itself(healthy, tmp_path):
    for day, task in enumerate(("gsm8k", "ifeval"), 10):
        copy_run(healthy, tmp_path, task, day=day)
        copy_run(healthy, tmp_path, task, other_replies, day=day + 10)
    assert [list(run.benchmarks) for run in estimator.read(tmp_path)] == [["gsm8k", "ifeval"]] * 2


@pytest.mark.parametrize(("task", "reply"), [("", None), ("ifeval", other_replies)])
def test_the_same_replies_or_one_task_again_replace_the_earlier(healthy, tmp_path, task, reply):
    copy_run(healthy, tmp_path)
    copy_run(healthy, tmp_path, task, reply, day="27")
    (run,) = estimator.read(tmp_path)
    assert set(codes(run.warnings)) == {"superseded"}
