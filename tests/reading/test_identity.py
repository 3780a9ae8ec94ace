"""What changes answers keeps runs apart, and nothing private is kept of it."""

import json

import pytest

import estimator
from estimator.runs.identity import public_name
from leaderboard.records import Submission, encode
from tests.support.logs import LATER, STAMP, log_path, rows_of, write_results, write_rows


@pytest.fixture
def two_runs(smollm, tmp_path):
    """Two evaluations of one model, on a benchmark each. The second has the given settings."""

    def read(**settings):
        for key, stamp, options in (("winogrande", STAMP, {}), ("truthfulqa", LATER, settings)):
            path = log_path(smollm, key)
            write_rows(tmp_path / f"{path.name.partition('_2')[0]}_{stamp}.jsonl", rows_of(path))
            write_results(tmp_path, "lab/model", stamp, **options)
        return estimator.read(tmp_path)

    return read


@pytest.mark.parametrize(
    "settings",
    [
        {"system_instruction": "Be brief.", "system_instruction_sha": "abc"},
        {"chat_template": "{{ messages }}", "chat_template_sha": "abc"},
        *(
            {"model_args": f",{argument}"}
            for argument in (
                "add_bos_token=True", "max_length=4096", "dtype=float16", "load_in_4bit=True", "kv_cache_dtype=fp8",
                "gguf_file=q4.gguf", "peft=lab/adapter", "revision=step1000",
            )
        ),
    ],
    ids=str,
)  # fmt: skip
def test_a_setting_that_changes_answers_keeps_runs_apart(two_runs, settings):
    runs = two_runs(**settings)
    assert len({run.name for run in runs}) == 2


def test_batch_size_and_device_do_not(two_runs):
    (run,) = two_runs(model_args=",batch_size=8,device=cuda:1")
    assert len(run.benchmarks) == 2


def test_nothing_private_is_shown_or_stored(two_runs):
    arguments = ",api_key=sk-SECRET,base_url=http://SECRET.lab/v1,peft=/home/SECRET/adapter,other=SECRET"
    for run in two_runs(model_args=arguments, system_instruction="SECRET", system_instruction_sha="abc"):
        assert "SECRET" not in encode(Submission.of(run, run.model)).decode() + json.dumps(
            estimator.Scorecard(run).to_dict()["settings"]
        )


def test_a_cache_path_gives_the_models_name():
    assert public_name("/home/me/.cache/huggingface/hub/models--org--na-me/snapshots/0a1b") == "org/na-me"


def test_labels_show_just_the_difference(shared):
    settings, servers, checkpoints = (
        estimator.read(shared / "faults" / f"{name}.tar.gz") for name in ("two_settings", "gguf_server", "checkpoints")
    )
    assert len({run.label for run in settings}) == 2 and any("bos" in run.label.lower() for run in settings)
    assert ([run.model for run in servers], len({run.label for run in servers})) == ([None, None], 2)
    assert [run.step for run in checkpoints] == [500, 1000, 2000]
