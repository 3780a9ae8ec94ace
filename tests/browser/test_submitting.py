"""What is typed belongs to one run, and the board stores what the preview lists."""

import json
import zipfile
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect

from leaderboard.records import Submission, Withdrawal
from leaderboard.stores import LocalStore
from tests.support.processes import App
from tests.support.runs import as_lists, make_run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    with App(tmp_path_factory.mktemp("board")) as app:
        yield app
    assert "Traceback" not in app.log.read_text()


def rows(app, prefix):
    rows = LocalStore(app.home / "board").refresh().rows.values()
    return sorted((row for row in rows if row.model.startswith(prefix)), key=lambda row: row.run.order)


def sheet(folder, seed):
    pd.DataFrame(as_lists(make_run(seed))).to_excel(folder / f"scores-{seed}.xlsx", index=False)
    return folder / f"scores-{seed}.xlsx"


def test_the_next_upload_has_an_empty_form(visit, board, tmp_path):
    user = visit(board, "tab=score")
    user.drop(sheet(tmp_path, 1))
    user.press("Optional")
    typed = {"Label": "Q4", "Note": "Mine.", "Author": "Lab", "Size (billions)": "7", "ARC (%)": "61.5"}
    user.fill({"Model name": "empty/first"} | typed)
    user.submit()
    user.sees("#outcome", "Submitted empty/first")
    user.drop(sheet(tmp_path, 2))
    for label in ("Model name", *typed):
        expect(user.field(label)).to_have_value("")
    user.fill({"Model name": "empty/second"})
    user.submit()
    user.sees("#outcome", "Submitted empty/second")
    (second,) = rows(board, "empty/second")
    facts = second.run.label, second.run.note, second.author, second.run.details.parameters
    assert (*facts, second.run.benchmarks["arc"].full) == (None,) * 5


def test_submit_all_renames_one_model_and_stores_what_it_lists(visit, board, tmp_path):
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        for seed, (model, step) in enumerate([("secret/a", 100), ("secret/a", 200), ("all/b", 300), ("all/c", 400)]):
            archive.writestr(f"step{step}/scores.json", json.dumps({"model": model, **as_lists(make_run(seed))}))
    user = visit(board, "tab=score")
    user.drop(tmp_path / "runs.zip")
    user.choose("Run", "secret/a (step 200)")
    expect(user.field("Label")).to_have_value("step 200")
    user.fill({"Model name": "all/public"})
    listed = [
        "all/public, label step 100, step 100",
        "all/public, label step 200, step 200",
        "all/b, step 300",
        "all/c, step 400",
    ]
    expect(user["#preview li"]).to_have_text(listed)
    user.button("Submit all 4 runs").click()
    user.sees("#outcome", "Submitted 4 runs.")
    stored = [("all/public", "step 100"), ("all/public", "step 200"), ("all/b", None), ("all/c", None)]
    assert [(row.model, row.run.label) for row in rows(board, "all/")] == stored
    assert not [path for path in board.home.rglob("*.json") if b"secret" in path.read_bytes()]

    user.fill({"Model name": "all/final"})
    user.button("Submit all 4 runs, amending 2 of their rows").click()
    user.sees("#outcome", "amended 2; 2 were on the board already")
    assert [row.model for row in rows(board, "all/")] == ["all/final", "all/final", "all/b", "all/c"]


def test_submit_all_does_not_give_one_models_name_to_another(visit, board, tmp_path):
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        for seed, folder in enumerate(["llama", "qwen"], 20):
            archive.writestr(f"{folder}/scores.json", json.dumps(as_lists(make_run(seed))))
    user = visit(board, "tab=score")
    user.drop(tmp_path / "runs.zip")
    user.choose("Run", "llama")
    expect(user.field("Label")).to_have_value("llama")
    user.fill({"Model name": "two/llama"})
    user.press("Submit all")
    user.sees("#outcome", "qwen: It has no name")
    assert rows(board, "two/") == []
    user.choose("Run", "qwen")
    expect(user.field("Model name")).to_have_value("")
    user.fill({"Model name": "two/qwen"})
    user.press("Submit all")
    user.sees("#outcome", "Submitted 2 runs")
    assert {row.model: row.run.label for row in rows(board, "two/")} == {"two/llama": "llama", "two/qwen": "qwen"}


def test_adding_applies_once_and_asks_before_it_replaces_answers(visit, board, tmp_path):
    for name, right in (("arc", 1), ("mmlu", 2), ("next_arc", 3)):
        (tmp_path / f"{name}.json").write_text(json.dumps(([1] * right + [0] * (4 - right)) * 25))
    user = visit(board, "tab=score")
    adding, arc = user.page.get_by_label("Add my next input"), "#result [data-benchmark=arc]"
    user.drop(tmp_path / "arc.json")
    user.fill({"Model name": "added/first"})
    adding.check()
    user.drop(tmp_path / "mmlu.json")
    user.sees("#score-note", "Added MMLU to added/first.")
    expect(adding).not_to_be_checked()
    user.submit()
    user.sees("#outcome", "Submitted added/first")

    adding.check()
    user.drop(tmp_path / "next_arc.json")
    user.sees("#score-note", "not added to 'added/first', since they would replace its answers on ARC")
    expect(adding).not_to_be_checked()
    expect(user.field("Model name")).to_have_value("")
    user.choose("Run", "added/first")
    user.sees(arc, "25.0")
    expect(user.button("Add them anyway")).to_be_hidden()

    adding.check()
    user.drop(tmp_path / "next_arc.json")
    user.button("Add them anyway").click()
    user.sees("#score-note", "Added ARC to added/first.")
    user.sees(arc, "75.0")
    expect(user.button("Amend its row")).to_be_visible()
    assert [row.run.benchmarks["arc"].scores.mean() for row in rows(board, "added/")] == [0.25]


def test_a_choice_that_is_reported_twice_does_not_undo_what_was_typed_since(visit, board, tmp_path):
    user, choices = visit(board, "tab=score"), []
    for seed in (6, 7):
        user.drop(sheet(tmp_path, seed))
        expect(user.field("Model name")).to_have_value("")
        user.fill({"Model name": f"twice/run-{seed}"})
        user.sees("#preview", f"twice/run-{seed}")

    def hold_all_but_the_first_choice(route):
        if route.request.post_data_json["data"][:2] == ["upload-1", "upload-2"]:
            choices.append(route)
            if len(choices) == 1:
                route.continue_()

    user.page.route("**/queue/join*", hold_all_but_the_first_choice)
    user.choose("Run", "twice/run-6")
    expect(user.field("Model name")).to_have_value("twice/run-6")
    user.fill({"Model name": "twice/typed"})
    choices[1].continue_()
    user.page.wait_for_timeout(3000)
    assert user.field("Model name").input_value() == "twice/typed"


def test_checkpoints_named_by_their_step_are_one_model(visit, board, shared):
    user = visit(board, "tab=score")
    user.drop(shared / "faults" / "checkpoints.tar.gz")
    user.fill({"Model name": "steps/model"})
    expect(user["#preview li"]).to_contain_text([f"steps/model, step {step}" for step in (500, 1000, 2000)])
    user.press("Submit all")
    user.follow("Find their rows")
    user.sees("#board tbody", "step 2000")
    assert [(row.run.step, row.run.label) for row in rows(board, "steps/")] == [(500, None), (1000, None), (2000, None)]


def test_a_second_press_amends_the_row(visit, board, tmp_path):
    user = visit(board, "tab=score")
    user.drop(sheet(tmp_path, 3))
    user.press("Optional")
    user.fill({"Model name": "again/typo"})
    user.submit()
    user.sees("#outcome", "Submitted")
    user.submit()
    user.sees("#outcome", "on the board already")
    link = user["#outcome a"].get_attribute("href")[1:]
    for label, text, word in [
        ("Model name", "again/right", "name"),
        ("Note", "Later.", "note"),
        ("Label", "Q4", "label"),
        ("Author", "Lab", "author"),
    ]:
        user.fill({label: text})
        user.button("Amend its row").click()
        user.sees("#outcome", f"Amended the row of again/right: its {word}.")
        expect(user.button("Submit")).to_be_visible()
    (row,) = rows(board, "again/")
    assert (row.model, row.run.note, row.run.label, row.author) == ("again/right", "Later.", "Q4", "Lab")
    user.follow("Find its row")
    user.sees("#board tr.submitted", "again/right")
    visit(board, link).sees("#board tr.submitted", "again/right")


def test_the_form_follows_its_row_when_that_is_amended_or_withdrawn(visit, board, tmp_path):
    user = visit(board, "tab=score")
    user.drop(sheet(tmp_path, 9))
    user.fill({"Model name": "followed/typo"})
    user.submit()
    user.sees("#outcome", "Submitted")
    user.fill({"Label": "Not saved yet"})
    user.follow("Find its row")
    user["#board tr.submitted a.name"].click()
    user.press("Amend or withdraw")
    user.fill({"Model name": "followed/right", "Label": "Q4", "ARC (%)": "61.5"})
    user.press("Save changes")
    user.sees("#amended", "Saved")
    user.open_tab("Score & submit")
    user.sees("#outcome", "on the board as followed/right (Q4)")
    user.sees("#result h2", "followed/right")
    user.sees("#result [data-benchmark=arc]", "61.5")
    expect(user.field("Model name")).to_have_value("followed/right")
    expect(user.field("Label")).to_have_value("Not saved yet")
    user.button("Amend its row").click()
    user.sees("#outcome", "its label is now “Q4”")
    user.button("Amend its row").click()
    user.sees("#outcome", "Amended the row of followed/right: its label.")

    (row,) = rows(board, "followed/")
    LocalStore(board.home / "board").add([Withdrawal.of(row.id)])
    user.open_tab("Method")
    expect(user["#method-tab"]).to_be_visible()
    user.open_tab("Score & submit")
    user.sees("#outcome", "withdrawn")
    expect(user["#outcome a"]).to_have_count(0)
    user.submit()
    user.sees("#outcome", "Submitted followed/right")


def test_the_same_answers_under_another_name_may_rename_their_row(visit, board, tmp_path):
    stored = Submission.of(replace(make_run(10), note="Kept."), "renamed/typo")
    LocalStore(board.home / "board").add([stored])
    user = visit(board, "tab=score")
    (tmp_path / "scores.json").write_text(json.dumps({"model": "renamed/right", **as_lists(stored.run)}))
    user.drop(tmp_path / "scores.json")
    user.sees("#preview", "The row renamed/typo has the same answers")
    user.button("Rename that row").click()
    user.sees("#outcome", "Amended the row of renamed/right: its name.")
    expect(user.button("Rename that row")).to_be_hidden()
    assert [(row.model, row.run.note) for row in rows(board, "renamed/")] == [("renamed/right", "Kept.")]

    user.drop(tmp_path / "scores.json")
    expect(user["#result h2"]).to_have_attribute("data-run", "upload-2")
    user.fill({"Model name": "renamed/twin"})
    user.sees("#preview", "The row renamed/right has the same answers")
    user.submit()
    user.sees("#outcome", "Submitted renamed/twin")
    assert len(rows(board, "renamed/")) == 2


def test_a_cut_connection_keeps_the_result_and_the_form(visit, board, tmp_path):
    user = visit(board, "tab=score")
    user.drop(sheet(tmp_path, 4))
    user.press("Optional")
    user.fill({"Model name": "cut/model", "ARC (%)": "61.5"})
    user.sees("#preview", "61.5%")
    with user.page.expect_event("load"):
        user.page.context.set_offline(True)
        user.fill({"Note": "Typed while it was down."})
        user.submit()
        expect(user.page.get_by_text("Connection to the server was lost")).to_be_visible()
        user.page.context.set_offline(False)
    user.sees("#score-note", "not on the board yet")
    user.sees("#result [data-benchmark=arc]", "61.5")
    expect(user.field("Model name")).to_have_value("cut/model")
    assert rows(board, "cut/") == []
    user.submit()
    user.sees("#outcome", "Submitted cut/model")
    assert rows(board, "cut/")[0].run.note == "Typed while it was down."
    user.page.reload()
    user.sees("#score-note", "Submitted cut/model")
    user.problems.clear()  # the browser reports each request that failed or was cut off


def test_the_choice_of_a_benchmark_is_for_one_input(visit, board, tmp_path):
    user = visit(board, "tab=score")
    user.paste([1, 0] * 49, "ARC")
    user.sees("#score-note .error", "98 scores")
    user.paste([1, 0] * 50)
    user.sees("#score-note", "Read as ARC")
    expect(user.field("Benchmark")).to_have_value("Detect from the input")
    user.press("Score the pasted text")
    expect(user["#result h2"]).to_have_attribute("data-run", "upload-2")
    user.sees("#result [data-benchmark=arc]", "50.0")

    (tmp_path / "scores.json").write_text(json.dumps({"mmlu": [1, 0, 0, 0] * 25}))
    user.drop(tmp_path / "scores.json")
    user.sees("#result [data-benchmark=mmlu]", "25.0")
    user.choose("Benchmark", "ARC")
    user.drop(sheet(tmp_path, 8))
    user.sees("#result", "Average")
    expect(user["#score-note .message"]).to_have_count(0)
    expect(user.field("Benchmark")).to_have_value("Detect from the input")


def test_one_invalid_full_score_leaves_the_others_in_view(visit, board, tmp_path):
    user = visit(board, "tab=score")
    user.drop(sheet(tmp_path, 5))
    user.press("Optional")
    user.fill({"Model name": "invalid/model", "ARC (%)": "61.53", "GSM8K (%)": "lots", "MMLU (%)": "70.71"})
    for place in ("#result", "#preview"):
        user.sees(place, "Full score on GSM8K: 'lots' is not a number")
    user.sees("#result [data-benchmark=arc]", "61.5")
    user.sees("#result [data-benchmark=mmlu]", "70.7")
    user.submit()
    user.sees("#outcome", "'lots' is not a number")
    assert rows(board, "invalid/") == []
