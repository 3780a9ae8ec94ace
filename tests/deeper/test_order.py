"""The order of the items, and what `tinyboard items` prints of it."""

import hashlib
import json
import re
import shlex
from dataclasses import replace

import pytest

import estimator
from estimator import BENCHMARKS, InputError, item_order
from estimator.benchmarks.finder import positions_of
from tests.support.deeper import real_docs

BUILT_IN = [*BENCHMARKS.values(), *estimator.load_suite("chat")]


def ids_in(printed):
    return {f"{task}:{doc_id}" for task, doc_ids in json.loads(printed).items() for doc_id in doc_ids}


def test_the_order_is_that_of_sha256sum():
    assert item_order({"my_task": 5}, seed=7) == [f"my_task:{doc_id}" for doc_id in (2, 0, 4, 3, 1)]


@pytest.mark.parametrize(
    ("what", "seed", "checksum"),
    [
        ({"my_task": 500}, 0, "15a13092c067ff31"),
        ("gsm8k", 0, "d5b265f479cdb8e8"),
        ("gsm8k", 7, "48dffbb0223c14ee"),
        ("mmlu", 0, "498861ea0bbe620f"),
        ("truthfulqa", 0, "6b368c12880620bd"),
        ("mmlu_pro", 0, "696bbaff3fd58e71"),
    ],
)
def test_the_order_never_changes_since_stored_answers_follow_it(what, seed, checksum):
    assert hashlib.sha256(" ".join(item_order(what, seed)).encode()).hexdigest()[:16] == checksum


@pytest.mark.parametrize("benchmark", BUILT_IN, ids=lambda benchmark: benchmark.task)
def test_a_benchmarks_order_has_its_tiny_items_first_and_each_id_once(benchmark):
    ids = item_order(benchmark, seed=3)
    tiny = list(dict.fromkeys(f"{item.task}:{item.full_id}" for item in benchmark.items))
    assert ids[: len(tiny)] == tiny and len(ids) == benchmark.size
    assert ids[len(tiny) :] == [name for name in item_order(benchmark.full_tasks, seed=3) if name not in tiny]


@pytest.mark.parametrize("key", BENCHMARKS)
def test_each_tiny_item_is_the_question_at_its_id(shared, key):
    docs, benchmark = real_docs(shared, key), BENCHMARKS[key]
    assert all(
        item.position in positions_of(docs[f"{item.task}:{item.full_id}"], benchmark) for item in benchmark.items
    )


def test_an_items_place_does_not_depend_on_the_other_tasks_or_on_the_size():
    together = item_order({"b": 50, "a": 80})
    assert together == item_order({"a": 80, "b": 50}) != item_order({"a": 80, "b": 50}, seed=1)
    assert [name for name in together if name.startswith("a") and int(name[2:]) < 60] == item_order({"a": 60})


@pytest.mark.parametrize(
    ("what", "seed"), [({}, 0), ({"a": 0}, 0), ({"a": 2.5}, 0), ({"a": 10**9}, 0), ({"a": 5}, -1), ({"a": 5}, "x")]
)
def test_a_bad_size_or_seed_is_refused(what, seed):
    with pytest.raises(InputError, match="Give"):
        item_order(what, seed)


def test_a_benchmark_shrunk_from_part_of_its_task_has_no_order():
    with pytest.raises(InputError, match="only part of its task"):
        item_order(replace(BENCHMARKS["arc"], size=735))


@pytest.mark.parametrize("name", ["arc", "truthfulqa", "mmlu", "mmlu_pro"])
def test_items_prints_the_start_of_the_order_sorted(run, name):
    printed = run("items", name, "--count", 260, "--seed", 2).out
    assert ids_in(printed) == set(item_order(name, seed=2)[:260])
    assert all(doc_ids == sorted(set(doc_ids)) for doc_ids in json.loads(printed).values())


def test_items_of_any_task(run):
    assert ids_in(run("items", "--task", "a:b", "--size", "1,000", "--count", 20).out) == {
        *item_order({"a:b": 1000})[:20]
    }
    assert len(ids_in(run("items", "--task", "t", "--size", 10, "--count", 20).out)) == 10
    assert "--size" in run("items", "--task", "t", "--count", 20, status=2).err


def commands_in(advice):
    commands = [shlex.split(line) for line in re.findall(r"lm_eval (.*)", advice)]
    return {task: words for words in commands for task in words[words.index("--tasks") + 1].split(",")}


def test_items_names_just_the_tasks_that_have_items_since_others_would_run_in_full(run):
    printed = run("items", "mmlu")
    tasks = list(json.loads(printed.out))
    assert len(tasks) == 46 and list(commands_in(printed.err)) == tasks
    assert run("items", "mmlu", "--task-list").out.strip() == ",".join(tasks)


def test_items_says_how_to_run_the_stock_tasks_under_each_benchmarks_protocol(run):
    classic = commands_in(run("items", "classic", "--count", 200).err)
    assert "--num_fewshot 25" in " ".join(classic["arc_challenge"]) and "--apply_chat_template" not in classic["gsm8k"]
    for printed in (run("items", "chat"), run("items", "gsm8k", "--suite", "chat", "--count", 200)):
        commands = commands_in(printed.err)
        assert set(commands) == set(json.loads(printed.out))
        assert all("--apply_chat_template" in words and "8192" in " ".join(words) for words in commands.values())
