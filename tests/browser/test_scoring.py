import json
import shutil

import pytest
from playwright.sync_api import expect

import estimator
from estimator.scoring.personfit import written_order
from leaderboard.common.display import bounds, percent
from tests.support.processes import App, eventually
from tests.support.runs import plausible_scores


def test_from_real_logs_to_a_row_that_survives_a_restart(visit, smollm, tmp_path):
    estimates = estimator.read(smollm)[0].estimates()
    average = percent(estimator.average(estimates).value)
    with App(tmp_path) as app:
        user = visit(app)
        user.sees("#board", "No submissions yet")
        user.follow("Score a model")
        user.drag_in(smollm)
        for key, estimate in estimates.items():
            for figure in (percent(estimate.value), bounds(estimate), percent(estimate.raw)):
                user.sees(f"#result [data-benchmark={key}]", figure)
        user.sees("#result [data-benchmark=average]", average)
        user.sees_plots(1)
        expect(user.field("Model name")).to_have_value("HuggingFaceTB/SmolLM2-360M")
        assert [file for file in app.uploads.rglob("*") if file.is_file() and file.stat().st_size] == []
        assert not app.home.exists()

        user.sees("#preview pre", '"precision":"bfloat16"')
        user.submit()
        user.sees("#outcome", "Submitted")
        user.follow("Find its row")
        user.sees("#board tr.submitted", average)
        user.leave()
    with App(tmp_path) as app:
        user = visit(app)
        user.sees("#board tr.submitted", "HuggingFaceTB/SmolLM2-360M")
        user.leave()


def test_pasted_vectors_add_up_to_a_run_with_typed_facts(visit, app):
    user, arc = visit(app, "tab=score"), plausible_scores("arc", 77)
    user.paste(arc.tolist(), "ARC")
    user.sees("#result [data-benchmark=arc]", percent(estimator.estimate(arc, "arc").value))
    user.submit()
    user.sees("#outcome", "Give the model a name")
    user.page.get_by_label("Add my next input").check()
    user.paste(plausible_scores("mmlu").tolist(), "MMLU")
    expect(user["#result [data-benchmark]"]).to_have_count(2)
    user.fill({"Model name": "pasted/model"})
    user.press("Optional")
    user.fill({"ARC (%)": "61.5"})
    user.sees("#preview pre", '"full":0.615')
    user.submit()
    user.follow("Find its row")
    user.sees("#board tbody", "full 61.5")


def test_the_example_loads_in_one_click(visit, app):
    user = visit(app, "tab=score")
    user.press("Load an example")
    user.sees("#result", "SmolLM2-360M")
    expect(user["#result [data-benchmark]"]).to_have_count(7)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("1\n" * 99, "found 99 scores"),
        ("7\n" * 100, "'7'"),
        ("[1, 0", "broken JSON"),
        ("\0\0\0\0", "binary"),
    ],
)
def test_bad_input_is_explained_and_hides_the_earlier_result(visit, app, tmp_path, content, cause):
    (tmp_path / "arc.txt").write_text(content)
    user = visit(app, "tab=score")
    user.press("Load an example")
    user.sees("#result", "Average")
    user.drop(tmp_path / "arc.txt")
    user.sees("#score-note .error", "arc.txt")
    user.sees("#score-note .error", cause)
    expect(user["#result"]).to_be_hidden()
    user.choose("Run", "SmolLM2")
    user.sees("#result", "Average")
    assert eventually(lambda: not list(app.uploads.rglob("arc.txt")))


def test_a_folder_with_two_models_gives_two_runs(visit, app, smollm, gpt2, tmp_path):
    for folder in (smollm, gpt2):
        shutil.copytree(folder, tmp_path / "out" / folder.name)
    user = visit(app, "tab=score")
    user.drag_in(tmp_path / "out")
    user.sees("#score-note", "2 separate runs")
    for name in ("gpt2", "SmolLM2"):
        user.choose("Run", name)
        user.sees("#result h2", name)


@pytest.mark.parametrize("way", ["drag_in", "choose_folder"])
def test_a_folder_keeps_its_paths_which_tell_its_models_apart(visit, app, tmp_path, way):
    folders = {"llama": 1, "qwen-é/" + "long" * 30: 3, ".cache": 2}
    for name, right in folders.items():
        (tmp_path / "out" / name).mkdir(parents=True)
        (tmp_path / "out" / name / "arc.json").write_text(json.dumps(([1] * right + [0] * (4 - right)) * 25))
    for number in range(120):  # the browser lists 100 at a time
        (tmp_path / "out" / "llama" / f"._{number}").touch()
    user = visit(app, "tab=score")
    for _ in range(2):
        getattr(user, way)(tmp_path / "out")
        user.sees("#score-note", "2 separate runs")
        user.sees("#result", "Passed over 120")
        user.sees("#result h2", "llama")
        user.sees("#result [data-benchmark=arc]", "25.0")
        user.choose("Run", "qwen-é")
        user.sees("#result [data-benchmark=arc]", "75.0")


def test_an_empty_folder_is_explained(visit, app, tmp_path):
    (tmp_path / "out").mkdir()
    user = visit(app, "tab=score")
    user.drag_in(tmp_path / "out")
    user.sees("#score-note .error", "out: there is no log")


def test_an_interleave_is_undone_by_a_button(visit, app):
    user, scores = visit(app, "tab=score"), plausible_scores("hellaswag")
    user.paste(scores[written_order(8)].tolist(), "HellaSwag")
    user.sees("#result [data-code=order]", "8 processes")
    user.press("Undo the 8-process interleave")
    user.sees("#result", bounds(estimator.estimate(scores, "hellaswag")))
    expect(user["#result [data-code=order]"]).to_have_count(0)


def test_one_visitors_upload_is_not_visible_to_another(visit, app):
    owner = visit(app, "tab=score")
    owner.press("Load an example")
    owner.follow("See it among other models")
    owner.sees("#model-summary", "SmolLM2")
    other = visit(app, "model=upload-1")
    other.sees("#model-summary", "No run has this link")
    other.field("Model").click()
    expect(other.page.get_by_role("option", name="lab/strong")).to_be_visible()
    assert "SmolLM2" not in other["#model-tab"].inner_html()
