"""Tasks with graders and data of their own."""

import json

import pytest

from tests.running.conftest import ONE_AT_A_TIME, add, refusal, slowly
from tests.support.datasets import write_task

DOCS = [{"question": f"{number} + 1000", "answer": str(number + 1000)} for number in range(120)]
# As HumanEval's: it wants consent as it loads, takes all the replies of an item, and names its scores itself.
GRADERS = """
import os

if os.environ.get("HF_ALLOW_CODE_EVAL") != "1":
    raise ValueError("Set HF_ALLOW_CODE_EVAL=1 to run untrusted code.")

def programs(replies, docs):
    return [[f"result = {reply}" for reply in each] for each in replies]

def pass_at_k(references, predictions, k):
    return {f"pass@{count}": float(f"result = {references[0]}" in predictions[0][:count]) for count in k}

def percent(references, predictions):
    return 100 * (predictions[0] == references[0])

def misnamed(doc, results):
    return {"em": 1}
"""
PASS_AT_K = """
unsafe_code: true
repeats: 2
metric_list: [{metric: !function graders.pass_at_k , aggregation: mean, higher_is_better: true, k: [1, 2]}]
filter_list: [{name: create_test, filter: [{function: custom, filter_fn: !function graders.programs }]}]
"""


@pytest.fixture
def own_task(tmp_path, monkeypatch):
    """Write a task with these lines added to its file, and return the flags that run it."""
    monkeypatch.setenv("HF_ALLOW_CODE_EVAL", "")  # so that what a run sets is undone
    monkeypatch.delenv("HF_ALLOW_CODE_EVAL")

    def write(lines="", **settings):
        folder = write_task(tmp_path / "tasks", "own", DOCS, **settings)
        (folder / "graders.py").write_text(GRADERS)
        (folder / "own.yaml").write_text((folder / "own.yaml").read_text() + lines)
        return "--tasks", folder / "own.yaml", "--confirm_run_unsafe_code"

    return write


def test_a_task_like_humaneval_is_scored_by_the_metric_that_it_logs(ask, serve, run, own_task, tmp_path):
    server, flags = serve(lambda question: add(question) if int(add(question)) % 4 else "0"), own_task(PASS_AT_K)
    assert "add --confirm_run_unsafe_code" in refusal(ask(server, tmp_path / "a", *flags[:2], status=2))
    assert "'pass@2,create_test'" in refusal(ask(server, tmp_path / "a", *flags, "--metric", "pass_at_k", status=2))
    assert not server.requests
    figures = ask(server, tmp_path / "a", *flags, "--items", 120)[0]["runs"][0]["benchmarks"]["own"]
    assert (figures["metric"], figures["value"]) == ("pass@1", pytest.approx(0.75))
    assert json.loads(run("score", tmp_path / "a", "--json").out)["runs"][0]["benchmarks"]["own"] == figures
    content, _ = ask(server, tmp_path / "b", *flags, "--baseline", tmp_path / "a", "--tolerance", 5)
    assert content["outcome"] == "within"


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("metric_list: [{metric: !function graders.percent , aggregation: mean}]", "an item has '100'"),
        ("process_results: !function graders.misnamed", "no item is graded by it"),
    ],
)
def test_a_metric_that_is_no_score_is_refused_at_the_first_answer(ask, serve, own_task, tmp_path, lines, cause):
    server = serve(slowly(add, 0.1))
    assert cause in refusal(ask(server, tmp_path / "a", *own_task(lines), *ONE_AT_A_TIME, status=2))
    assert len(server.requests) < 20 and not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "lost.jsonl"}}}, "the data that it names"),
        ({"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": __file__}}}, "the data that it names"),
        ({"dataset_path": "./lost/data"}, "the data that it names"),
        ({"doc_to_text": "{{lost}}"}, "Correct the task's file"),
        ({"dataset_path": "lab/questions"}, "if it names something on the Hub"),
    ],
)
def test_a_task_that_does_not_load_is_not_blamed_on_the_hub(ask, serve, own_task, tmp_path, settings, remedy):
    assert remedy in refusal(ask(serve(), tmp_path / "a", *own_task(**settings), status=2))


def test_an_edit_to_the_graders_file_is_refused(ask, serve, own_task, tmp_path):
    ask(server := serve(add), tmp_path / "a", *(flags := own_task(PASS_AT_K)), "--items", 10)
    (tmp_path / "tasks" / "graders.py").write_text(f"{GRADERS}\nfloat = lambda _: 0.0\n")
    assert "grading code" in refusal(ask(server, tmp_path / "a", *flags, status=2))
