"""`estimator.run_model`, and the manual's recipe for a Trainer."""

import random
import re

import numpy as np
import pytest
import torch
import transformers
from lm_eval.models.dummy import DummyLM
from lm_eval.models.huggingface import HFLM

import estimator
from estimator import InputError, ModelError, run_model
from estimator.rounds import backend
from tests.running.conftest import add
from tests.support.networks import LLAMA, byte_tokenizer, network
from tests.support.processes import ROOT

pytestmark = pytest.mark.usefixtures("ask")


def scores_of(run, key="bare_choices"):
    return run.benchmarks[key].columns["scores"].tolist()


def test_an_address_gives_the_commands_run_and_decision(ask, serve, tmp_path):
    baseline = run_model(serve(add).url, "sums", out=tmp_path / "a", items=200, step=7, label="old one")
    assert (baseline.step, baseline.label, baseline.estimates()["sums"].deep.items) == (7, "old one", 200)
    assert estimator.read(tmp_path / "a")[0].name == "old one"
    candidate = serve(lambda question: add(question) if int(add(question)) % 3 else "0", names=["lab/q2", "lab/other"])
    content, _ = ask(
        candidate, tmp_path / "b", "--model", "lab/q2", "--baseline", tmp_path / "a", "--tolerance", 2, status=1
    )
    for given in (baseline, tmp_path / "a"):
        decision = run_model(candidate.url, name="lab/q2", baseline=given, tolerance=0.02)
        assert decision.outcome == "worse" and decision.to_dict()["differences"] == content["differences"]


def test_a_baseline_is_extended_and_precision_is_a_fraction(serve, tmp_path):
    lines, server = [], serve(add)
    run = run_model(server.url, ["sums"], precision=0.05, progress=lines.append, num_fewshot=0)
    score = run.estimates()["sums"]
    assert score.high - score.low <= 0.05 and lines[0].startswith("Asking lab/chat") and "of 600 items" in lines[-1]
    decision = run_model(serve(add, names=["lab/q8"]).url, baseline=run, tolerance=0.01, baseline_model=server.url)
    assert decision.outcome == "within"


def test_a_folder_is_of_one_step_and_keeps_its_label(ask, serve, tmp_path):
    ask(server := serve(add), tmp_path, "--tasks", "few_sums", "--step", 0, "--label", "start")
    with pytest.raises(InputError, match="answers of step 0"):
        run_model(server.url, "few_sums", out=tmp_path, step=5)
    assert [(run.step, run.label) for run in [run_model(server.url, "few_sums", out=tmp_path)]] == [(0, "start")]
    assert run_model(server.url, "few_sums", out=tmp_path, label="first").label == "first"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gpt2"}, "no address and no backend"),
        ({"model": torch.nn.Linear(1, 1)}, "A Linear cannot be asked"),
        ({"items": 10, "precision": 0.1}, "only one of"),
        ({"model": DummyLM(), "model_args": "max_length=20"}, "has its arguments already"),
        ({"items": 0}, "whole number from 1"),
        ({"step": 1.5}, "whole number from 0"),
        ({"precision": 4}, "a fraction"),
        ({"baseline": "a", "tolerance": 2}, "200 points"),
        ({"baseline": "a", "tolerance": 0.02, "on": "mean"}, "each"),
    ],
)
def test_wrong_arguments_are_refused(serve, options, message):
    with pytest.raises(InputError, match=message):
        run_model(**{"model": (server := serve(add)).url, "tasks": "sums"} | options)
    assert not server.requests


def test_a_broken_run_raises_unless_it_is_to_keep_going(serve):
    url = serve(lambda _: "").url
    with pytest.raises(ModelError, match=r"broken .*empty"):
        run_model(url, "sums")
    assert estimator.Scorecard(run_model(url, "sums", keep_going=True)).broken == {"sums": ("empty",)}


def test_a_model_scores_alike_loaded_in_the_harness_from_its_folder_and_unshared(tmp_path):
    model, tokenizer = network(), byte_tokenizer()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "weights")
    lm = HFLM(model, tokenizer=tokenizer)
    before = dict(vars(lm))
    runs = [
        run_model(model, "bare_choices", tokenizer=tokenizer, name="lab/mine"),
        run_model(lm, "bare_choices"),
        run_model("hf", "bare_choices", model_args={"pretrained": str(tmp_path / "weights")}),
        run_model("hf", "bare_choices", model_args=f"pretrained={tmp_path / 'weights'},logits_cache=False"),
    ]
    assert [run.model for run in runs] == ["lab/mine", "LlamaForCausalLM", "weights", "weights"] and vars(lm) == before
    assert all(scores_of(run) == scores_of(runs[0]) for run in runs) and 0 < sum(scores_of(runs[0])) < 30


def test_a_loaded_model_and_the_random_states_are_left_as_they_were(tmp_path):
    model, tokenizer = network(**LLAMA, attention_dropout=0.5, tie_word_embeddings=True).train(), byte_tokenizer()
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    model.model.layers[0].eval()
    tokenizer.pad_token = None

    def state():
        drawn = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return (
            drawn,
            [layer.training for layer in model.modules()],
            model.lm_head.weight.sum().item(),
            tokenizer.pad_token,
        )

    other = network(seed=1)
    before = state()
    runs = [run_model(model, "bare_choices", tokenizer=tokenizer, out=tmp_path) for _ in range(2)]
    sampled = {"gen_kwargs": {"max_gen_toks": 2}, "items": 3, "keep_going": True}
    run_model(model, "sampled_sums", tokenizer=tokenizer, **sampled)
    with pytest.raises(InputError, match="another model's answers"):
        run_model(other, "bare_choices", tokenizer=tokenizer, out=tmp_path)
    assert state() == before and scores_of(runs[0]) == scores_of(runs[1])


def test_a_backends_rounds_double_and_stay_short_for_a_slow_model(monkeypatch):
    def rounds():
        sizes, lm = [], HFLM(network(), tokenizer=byte_tokenizer())
        score = lm.loglikelihood
        lm.loglikelihood = lambda requests: sizes.append(len(requests) // 2) or score(requests)
        run_model(lm, "choices", items=60, keep_going=True)
        return sizes[1:]

    assert rounds() == [8, 16, 32, 4]
    monkeypatch.setattr(backend, "ROUND_SECONDS", 1e-9)
    assert rounds() == [8] + [1] * 52


def trained(kind, folder, tracker=None):
    """Teach a model with dropout that the answer is "yes", and return its trainer and its losses."""
    tokenizer = byte_tokenizer()
    texts = (tokenizer.encode(f"{number} + 1000 yes") for number in range(10, 42))
    scored = {
        "eval_strategy": "steps",
        "eval_steps": 4,
        "load_best_model_at_end": True,
        "metric_for_best_model": "score",
    }
    settings = {"max_steps": 12, "save_steps": 4, "logging_steps": 1, "learning_rate": 0.02, "use_cpu": True}
    trainer = kind(
        network(**LLAMA, attention_dropout=0.2),
        transformers.TrainingArguments(folder, report_to=[], **settings, **scored if tracker else {}),
        train_dataset=[{"input_ids": text, "labels": text} for text in texts],
        eval_dataset=[] if tracker else None,
        processing_class=tokenizer,
        callbacks=[tracker] if tracker else None,
    )
    trainer.train()
    return trainer, [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def test_the_trainer_recipe_logs_each_checkpoint_ends_with_the_best_and_changes_no_loss(tmp_path):
    class Tracker(transformers.TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            logged.update({state.global_step: dict(logs)} if "eval_score" in logs else {})

    guide = (ROOT / "docs" / "guides" / "checkpoints.md").read_text(encoding="utf-8")
    recipe = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]
    logged, names = {}, {}
    exec(recipe, names)
    names["TASKS"] = ["choices"]
    trainer, losses = trained(names["ScoredTrainer"], tmp_path / "scored", Tracker())
    assert losses == trained(transformers.Trainer, tmp_path / "plain")[1] and list(logged) == [4, 8, 12]
    assert all(
        each["eval_choices_low"] <= each["eval_choices"] <= each["eval_choices_high"] for each in logged.values()
    )
    best = max(logged, key=lambda step: logged[step]["eval_score"])
    assert trainer.state.best_model_checkpoint.endswith(f"checkpoint-{best}")
    table = estimator.tabulate(list(trainer.runs.values()))
    assert [row.card.run.step for row in table.rows] == [4, 8, 12] and table.rows[best // 4 - 1].best
