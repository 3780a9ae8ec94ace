"""What a report, a model card and a table say of a run."""

import csv
import io
import json
import re
import shlex
import shutil
import textwrap
from dataclasses import replace

import plotly.graph_objects as go
import pytest
import yaml
from huggingface_hub import ModelCard

import estimator
from estimator import Answers, Run
from leaderboard.cli.arguments import parser
from leaderboard.figures.runs import over_steps
from leaderboard.reports import markdown, rankings, reproduce
from leaderboard.reports.model_card import model_index
from tests.support.logs import STAMP, copy_with, log_path, rows_of, write_full_log, write_results
from tests.support.runs import make_run, plausible_scores


def _flags(run):
    """Of each lm_eval command."""
    commands = reproduce.commands(run).replace("\\\n", " ").splitlines()[:-1]
    return [" ".join(shlex.split(command)[1:-3]) for command in commands]


def test_the_command_is_the_runs_own_without_its_secrets(run, smollm, tmp_path):
    logs = tmp_path / "logs"
    address = "https://user:hunter2@inside.example/v1/chat/completions"
    config = {
        "model": "local-chat-completions",
        "model_args": {"model": "lab/chat", "base_url": address, "api_key": "sk-hunter2", "num_concurrent": 8},
        "gen_kwargs": {"max_gen_toks": 32},
        "fewshot_seed": 7,
    }
    told = {"lm_eval_version": "0.4.13", "system_instruction": "Be hunter2."}
    write_results(logs, "", shots={"tinyGSM8k": 2}, config=config, **told)
    shutil.copy(log_path(smollm, "gsm8k"), logs / f"samples_tinyGSM8k_{STAMP}.jsonl")
    assert _flags(estimator.read(logs)[0]) == [
        "--model local-chat-completions --model_args model=lab/chat,base_url=BASE_URL --gen_kwargs max_gen_toks=32 "
        "--apply_chat_template --fewshot_as_multiturn false --system_instruction SYSTEM_INSTRUCTION "
        "--seed 0,1234,1234,7 --num_fewshot 2 --include_path $(tinyboard tasks) --tasks tinyGSM8k"
    ]
    run("report", logs, "--out", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "--tasks tinyGSM8k" in text and "BASE_URL, SYSTEM_INSTRUCTION." in text
    assert not re.search("hunter2|inside.example|--model hf", text)


def test_a_full_task_and_a_local_path_are_named_as_such(shared, tmp_path):
    write_full_log(shared, tmp_path, "arc")
    config = {"model": "vllm", "model_args": "pretrained=/home/someone/tuned,dtype=bfloat16,revision=v2"}
    write_results(tmp_path, "", shots={"arc_challenge": 25}, config=config)
    assert _flags(estimator.read(tmp_path)[0]) == [
        "--model vllm --model_args pretrained=FOLDER/tuned,dtype=bfloat16,revision=v2 --num_fewshot 25 "
        "--tasks arc_challenge"
    ]


def test_what_is_unknown_of_the_command_is_said(smollm):
    (bare_log,), vector = estimator.read(log_path(smollm, "arc")), make_run(benchmarks=["arc", "mmlu"])
    assert _flags(bare_log)[0].startswith("--model BACKEND --model_args MODEL_ARGS ")
    assert "BACKEND, MODEL_ARGS" in reproduce.caveats(bare_log)
    assert reproduce.commands(vector) == "" and "unknown for ARC, MMLU" in reproduce.caveats(vector)


@pytest.mark.parametrize("name", ["1e3", "0o17", "no", "a<b> & 'c\": #d"])
def test_the_model_index_keeps_a_name_as_text(run, tmp_path, name):
    (tmp_path / "arc.json").write_text(json.dumps(plausible_scores("arc").tolist()))
    for out in ("card.yaml", "report.md"):
        run("report", tmp_path / "arc.json", "--label", name, "--out", tmp_path / out)
    written, report = ((tmp_path / out).read_text(encoding="utf-8") for out in ("card.yaml", "report.md"))
    assert textwrap.dedent(report[report.index("    model-index:") :]) == written
    assert yaml.safe_load(written)["model-index"][0]["name"] == name
    assert '- name: "' in written  # unquoted, YAML 1.2 reads 1e3 and 0o17 as numbers


def test_the_model_index_invents_no_dataset_and_keeps_results_apart(shared):
    (chat,) = estimator.read(shared / "faults" / "chat" / "healthy_chat.tar.gz")
    card = ModelCard(f"---\n{model_index(estimator.Scorecard(chat))}---\n")
    datasets = [result["dataset"] for result in card.data.to_dict()["model-index"][0]["results"]]
    assert [dataset["type"] for dataset in datasets] == ["tinyBenchmarks/tinyGSM8k", "unknown", "unknown"]


def test_a_model_card_is_of_one_run(run, shared, tmp_path):
    path, out = shared / "faults" / "checkpoints.tar.gz", tmp_path / "card.yaml"
    assert "--run" in run("report", path, "--out", out, status=2).err
    run("report", path, "--out", out, "--run", "checkpoint-1000")
    (model,) = yaml.safe_load(out.read_text(encoding="utf-8"))["model-index"]
    assert "1000" in model["name"]


@pytest.mark.parametrize("key", ["mean", "top"])
def test_a_benchmark_cannot_overwrite_a_column_of_the_csv(key):
    suite = estimator.Suite([replace(estimator.BENCHMARKS["arc"], key=key), estimator.BENCHMARKS["gsm8k"]])
    scores = [answers.scores for answers in make_run(benchmarks=["arc", "gsm8k"]).benchmarks.values()]
    answers = {benchmark.key: Answers.of(benchmark, row) for benchmark, row in zip(suite, scores, strict=True)}
    table = estimator.tabulate([Run("lab/model", answers, read_as=suite)])
    heading, cells = csv.reader(io.StringIO(rankings.table_csv(table).decode()))
    row, (expected,) = dict(zip(heading, cells, strict=True)), table.rows
    assert len(row) == len(heading) and row["top"] == "True"
    assert float(row["mean"]) == expected.mean.value
    assert float(row[f"benchmark:{key}"]) == expected.card.estimates[key].value


@pytest.mark.parametrize(
    ("name", "written"),
    [("1. item", r"1\. item"), ("12) b", r"12\) b"), ("- c", r"\- c"), ("+ d", r"\+ d"), ("-1.5 to 2. ", "-1.5 to 2.")],
)
def test_a_name_starts_no_list(name, written):
    assert markdown.text(name) == written


def test_a_checkpoint_without_a_step_stands_beside_the_curve():
    steps = {"final": None, "b": 1000, "a": 500}
    table = estimator.tabulate([replace(make_run(), label=name, step=step) for name, step in steps.items()])
    figure = go.Figure(over_steps(table))  # this validates it
    (curve,) = (trace for trace in figure.data if trace.mode == "lines+markers")
    (beside,) = (trace for trace in figure.data if trace.xaxis == "x2" and trace.text)
    assert (curve.x, beside.text[0][:6], figure.layout.xaxis2.ticktext) == ((500, 1000), "final:", ("final",))


def test_identical_replies_are_counted_beside_answers_lost_and_gained(run, smollm, tmp_path):
    right = {row["doc_id"] for row in rows_of(log_path(smollm, "gsm8k")) if row["exact_match"]}
    wrong = [number for number in range(100) if number not in right]

    def reworded(row):
        if row["doc_id"] not in wrong[:65]:
            return row
        return row | {"resps": [[row["resps"][0][0] + " So."]], "exact_match": float(row["doc_id"] in wrong[:2])}

    copy = copy_with(smollm, tmp_path / "copy", "gsm8k", reworded)
    changes = json.loads(run("compare", smollm, copy, "--json").out)["differences"]["gsm8k"]
    assert (changes["replies"], changes["gained"]) == ({"identical": 35, "items": 100, "share": 0.35}, wrong[:2])
    assert re.search(r"100 +0 +2 .*35 of 100 \(35%\)", run("compare", smollm, copy, "--details").out, re.DOTALL)
    run("report", smollm, copy, "--details", "--out", tmp_path / "report.md")
    assert "| 35 of 100 (35%) |" in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert json.loads(run("compare", smollm, smollm, "--json").out)["differences"]["arc"]["replies"] is None


def test_the_example_in_the_help_passes_a_run_against_itself(run, smollm, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args(["compare", "--help"])
    run("compare", smollm, smollm, "--tolerance", re.search(r"--tolerance (\d+)", capsys.readouterr().out)[1])
