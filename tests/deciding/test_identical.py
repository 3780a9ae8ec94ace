"""Runs with the very same log-likelihoods: a fault if they claim to be two models, and otherwise one model."""

import pytest

import estimator
from tests.support.tasks import choice_rows, gate_of, reply_rows, right_on, write_tasks

SCORES = right_on(0.7, 200)


def broken(*paths):
    return gate_of(*paths).broken


def twins(folder, *models, rows=None):
    """Each model is a name, and perhaps more arguments after a comma."""
    tasks = rows or {"quiz": choice_rows(SCORES)}
    return [write_tasks(folder / name, tasks, model) for name, model in zip("ab", models, strict=True)]


def test_two_quantisations_of_the_shared_archive_are_identical(verdicts):
    folder = verdicts("same_weights")
    assert broken(folder / "int8", folder / "int4") == {"least": ("identical",)}


@pytest.mark.parametrize(
    "models",
    [
        ("m-Q8_0.gguf", "m-Q4_K_M.gguf"),
        ("model", "model-awq"),
        ("org/m,load_in_8bit=True", "org/m,load_in_4bit=True"),
        ("org/m,dtype=float32", "org/m,dtype=bfloat16"),
        ("/runs/sft/checkpoint-500", "/runs/sft/checkpoint-1000"),
        ("/runs/sft/checkpoint-500", "/runs/sft-int4"),
        ("/runs/sft/checkpoint-500", "/runs/sft/final-4bit"),
        ("/runs/one/final", "/runs/two/final"),
        ("/runs/one/checkpoint-500", "/runs/two/checkpoint-500"),
        ("org/base", "/runs/sft/checkpoint-500"),
        ("org/base", "org/base,peft=/runs/sft/final"),
        ("org/m,revision=v1", "org/m,revision=v2"),
        ("llama3:latest", "qwen:latest"),
        ("old,base_url=http://127.0.0.1:1/v1", "new,base_url=http://127.0.0.1:1/v1"),
    ],
)
def test_models_that_claim_to_differ_are_identical(tmp_path, models):
    assert broken(*twins(tmp_path, *models)) == {"quiz": ("identical",)}


@pytest.mark.parametrize(
    "models",
    [
        ("/runs/sft/checkpoint-500", "/runs/sft/final"),
        ("/runs/sft/checkpoint-500", "/runs/sft"),
        ("out/sft-4bit/checkpoint-500", "out/sft-4bit"),
        ("/runs/sft/checkpoints/step_500", "/runs/sft/best_model"),
        ("/runs/sft/final", "/runs/sft"),
        ("/runs/sft/best", "/runs/sft/final"),
        ("org/base,peft=out/checkpoint-500", "org/base,peft=out/final_adapter"),
        ("org/base,peft=out/lora/checkpoint-500", "org/base,peft=out/lora"),
        ("org/m,revision=step143000", "org/m,revision=main"),
        ("org/m", "org/m-copy"),
        ("/mnt/llama-8b", "/models/llama-8b"),
        ("org/Llama-8B", "/models/Llama-8B"),
        ("org/m", "org/m,revision=main,load_in_4bit=False"),
        ("out/run1/checkpoint-1000", "/home/u/out/run1"),
        ("out/run1/final", "/home/u/out/run1/final"),
        ("base", "copy"),
    ],
)
def test_a_copy_is_one_model_with_its_original(tmp_path, models):
    assert broken(*twins(tmp_path, *models)) == {}


def test_a_copy_of_cached_checkpoints_is_no_better_than_they_are(tmp_path):
    for name in ("best", "checkpoint-500", "checkpoint-1000"):
        write_tasks(tmp_path / name, {"quiz": choice_rows(SCORES)}, f"/runs/sft/{name}")
    assert [row.broken for row in estimator.tabulate(estimator.read(tmp_path)).rows] == [("identical",)] * 3


def test_every_task_is_marked_whose_answers_are_the_same(tmp_path):
    last_words = [row | {"resps": row["resps"][:1]} for row in choice_rows(SCORES)]
    for tasks in ({"quiz": choice_rows(SCORES), "talk": reply_rows(SCORES)}, {"last_word": last_words}):
        paths = twins(tmp_path / next(iter(tasks)), "m-int8", "m-int4", rows=tasks)
        assert broken(*paths) == dict.fromkeys(tasks, ("identical",))


def test_equal_replies_or_placeholder_likelihoods_prove_nothing(tmp_path):
    coarse = [
        row | {"resps": [[[str(-1 - at % 2), "False"]], [[str(at % 2 - 2), "False"]]]}
        for at, row in enumerate(choice_rows(SCORES, 2))
    ]
    assert broken(*twins(tmp_path, "m-int8", "m-int4", rows={"quiz": coarse, "talk": reply_rows(SCORES)})) == {}


def test_a_committed_baseline_is_identical_to_another_model_but_not_to_itself(run, tmp_path):
    baseline, candidate = twins(tmp_path, "/models/int8/m", "m-int4")
    (committed := tmp_path / "baseline.json").write_text(run("score", baseline, "--json").out)
    assert broken(committed, candidate) == {"quiz": ("identical",)}
    assert broken(committed, baseline) == {}
