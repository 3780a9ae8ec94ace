"""What is typed about a run: its size, its full scores, and a name that its checkpoints share."""

import json
from dataclasses import replace

import pytest

from estimator import InputError
from estimator.runs.identity import step_in
from leaderboard.records.drafts import is_same_model, with_full_score, with_size
from tests.support.runs import as_lists, make_run

RUN = make_run()


@pytest.mark.parametrize(
    ("text", "size"),
    [("360M", 360e6), (" 360 million", 360e6), ("7", 7e9), ("7b", 7e9), ("1,5 B", 1.5e9), (".5", 5e8), ("1T", 1e12)],
)
def test_a_size_is_read_with_its_unit(text, size):
    assert with_size(RUN, text).details.parameters == size


@pytest.mark.parametrize("text", ["1,500M", "8x7B", "7GB", "7%", "true", "M", "0", "-7", "360000000", "1e999"])
def test_a_size_that_is_unclear_is_refused(text):
    with pytest.raises(InputError, match="like 7B or 360M"):
        with_size(RUN, text)


@pytest.mark.parametrize("benchmark", RUN.benchmarks)
def test_a_full_score_that_may_be_a_fraction_needs_its_percent_sign(benchmark):
    for text, choice in (("0.555", "55.5% or 0.555%"), ("1", "100% or 1%")):
        with pytest.raises(InputError, match=choice):
            with_full_score(RUN, benchmark, text)
    read = [with_full_score(RUN, benchmark, text).benchmarks[benchmark].full for text in ("0.555%", "55.5", "0")]
    assert read == pytest.approx([0.00555, 0.555, 0])


def test_the_command_line_reads_them_as_the_forms_do(run, tmp_path):
    (tmp_path / "scores.json").write_text(json.dumps({"model": "lab/model", **as_lists(RUN)}))
    key = run("submit", tmp_path / "scores.json").out.split()[-1]
    assert "55.5% or 0.555%" in run("amend", key, "--full", "gsm8k=0.555", status=2).err
    run("amend", key, "--size", "360M", "--full", "gsm8k=55.5%")
    (row,) = json.loads(run("export").out)
    assert (row["parameters"], row["benchmarks"]["gsm8k"]["full"]) == (360_000_000, 0.555)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("llama/scores.json", "qwen/scores.json", False),
        ("llama/step100/scores.json", "qwen/step200/scores.json", False),
        ("step100/llama.json", "step200/qwen.json", False),
        ("samples_arc_2026-01-01T10-00-00.jsonl", "samples_arc_2026-01-02T10-00-00.jsonl", False),
        ("llama/step100/scores.json", "llama/step200/scores.json", True),
        ("step100/samples_arc_2026-01-01T10-00-00.jsonl", "step200/samples_arc_2026-01-02T10-00-00.jsonl", True),
    ],
)
def test_runs_without_a_name_are_one_model_only_as_its_checkpoints(one, other, expected):
    runs = (replace(RUN, model=None, place=tuple(path.split("/")), step=step_in([path])) for path in (one, other))
    assert is_same_model(*runs) == expected


def test_models_in_folders_of_one_name_are_told_apart_by_their_paths():
    llama, qwen = (replace(RUN, model="final", model_path=f"/runs/{name}/final") for name in ("llama", "qwen"))
    assert not is_same_model(llama, qwen)
    assert is_same_model(llama, replace(llama, settings={"window": "512"}))
