"""The parts of the plug-in that need no harness. docs/measurements/tried.md says how it was tried with the real one."""

import json
import math
import pickle
import random
import sys

import pytest
import yaml

import estimator
from estimator import BENCHMARKS, TinyboardError
from estimator.harness import TASKS
from estimator.harness.aggregation import aggregate, tag
from estimator.harness.definitions import harness_definition
from tests.support.logs import likelihoods_of, log_path, rows_of
from tests.support.processes import tinyboard


def test_tasks_prints_a_folder_with_the_six_tasks():
    assert tinyboard("tasks").stdout.strip() == str(TASKS)
    group, *tasks = (yaml.safe_load(path.read_text().replace("!function", "")) for path in sorted(TASKS.glob("*.yaml")))
    assert group["task"] == [task["task"] for task in tasks] == [facts.task for facts in BENCHMARKS.values()]
    assert {task["class"] for task in tasks} == {"tinyboard_tasks.TinyTask"}


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_scores_from_several_processes_aggregate_to_the_estimate(smollm, benchmark):
    path = log_path(smollm, benchmark)
    scores = [tag(row[BENCHMARKS[benchmark].metric], row["doc"], likelihoods_of(row)) for row in rows_of(path)[:100]]
    assert json.loads(json.dumps(scores)) == scores
    random.Random(0).shuffle(scores)
    gathered = pickle.loads(pickle.dumps(scores))
    assert aggregate(benchmark, gathered) == pytest.approx(estimator.read(path)[0].estimates()[benchmark].value)
    assert math.isnan(aggregate(benchmark, gathered[:50]))


def test_unanswered_items_are_left_out_of_the_plug_ins_estimate(smollm):
    path = log_path(smollm, "winogrande")
    rows, scores = rows_of(path), estimator.read(path)[0].benchmarks["winogrande"].scores.copy()
    broken = [tag(1.0, row["doc"], [math.nan] * 2) for row in rows[:6]]
    rest = [tag(row["acc_norm"], row["doc"], likelihoods_of(row)) for row in rows[6:]]
    scores[:6] = math.nan
    assert aggregate("winogrande", broken + rest) == pytest.approx(estimator.estimate(scores, "winogrande").value)


def test_items_lists_each_built_in_item_once_and_in_order():
    counts = {name: json.loads(tinyboard("items", name).stdout) for name in ("ifeval", "mmlu_pro", "winogrande")}
    assert [sum(map(len, by_task.values())) for by_task in counts.values()] == [100, 200, 100]
    assert all(ids == sorted(set(ids)) for by_task in counts.values() for ids in by_task.values())


def test_a_definition_comes_from_the_installed_harness_without_the_authors_package(tmp_path, monkeypatch, request):
    folder = tmp_path / "lm_eval" / "tasks" / "tinyBenchmarks"
    folder.mkdir(parents=True)
    (tmp_path / "lm_eval" / "__init__.py").touch()  # or the installed harness would come first
    (folder / "agg_functions.py").write_text("import tinyBenchmarks")
    (folder / "helpers.py").write_text("def prompt(doc): return 'made up'")
    (folder / "base.yaml").write_text("num_fewshot: 3\ndoc_to_text: !function helpers.prompt")
    (folder / "tinyArc.yaml").write_text("include: base.yaml\ntask: tinyArc\naggregation: !function agg_functions.arc")
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name.startswith("lm_eval")]:  # other tests use the real one
        monkeypatch.delitem(sys.modules, name)
    request.addfinalizer(lambda: [sys.modules.pop(name) for name in list(sys.modules) if name.startswith("lm_eval")])
    definition = harness_definition("tinyArc")
    assert (definition["num_fewshot"], definition["doc_to_text"]({})) == (3, "made up")
    with pytest.raises(TinyboardError, match="has no task tinyMMLU"):
        harness_definition("tinyMMLU")
