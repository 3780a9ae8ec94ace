"""The page never loses a user's place or typing, and never shows a result for another input."""

import json
import re

import pytest
from playwright.sync_api import expect

from leaderboard.stores import LocalStore
from tests.browser.conftest import ROWS
from tests.support.processes import App
from tests.support.runs import make_submission, plausible_scores

pytestmark = pytest.mark.slow


def test_typed_full_scores_are_compared_at_once(visit, app, tmp_path):
    (tmp_path / "arc.csv").write_text("score\n" + "\n".join(map(str, plausible_scores("arc"))))
    user = visit(app, "tab=score")
    user.drop(tmp_path / "arc.csv")
    user.sees("#result", "ARC")
    user.press("Optional")
    user.fill({"ARC (%)": "61.5"})
    user.sees("#result [data-benchmark=arc]", "61.5")


def test_back_forward_and_reload_keep_the_view(visit, app):
    user = visit(app, "source=all")
    user.field("Search").press_sequentially("llama")
    user.sees("#board-note", "llama")
    user.follow("Size")
    user.sees("#board thead", "Size ↓")
    user.follow("Next ›")
    user.sees("#board", "Rows 26–50")
    rows = user["#board tbody"].text_content()
    user.open_tab("Benchmarks")
    expect(user["#cards"]).to_be_visible()
    for step in (user.page.go_back, user.page.reload):
        step()
        expect(user["#board tbody"]).to_be_visible()
        expect(user["#board tbody"]).to_have_text(rows)
        expect(user.field("Search")).to_have_value("llama")
    user.page.go_forward()
    expect(user["#cards"]).to_be_visible()


def test_back_from_a_model_keeps_a_choice_made_with_a_control(visit, app):
    user = visit(app)
    user.choose("Estimator", "Plain mean")
    user.sees("#board", "(Plain mean)")
    user.follow("lab/strong")
    user.sees("#model-summary", "lab/strong")
    user.page.go_back()
    expect(user.field("Estimator")).to_have_value("Plain mean")


def test_inside_a_frame_the_parent_is_told_the_address(visit, app):
    page = visit(app).page
    parent = f"""<script>heard = []; onmessage = ({{data}}) => heard.push(data.queryString)</script>
        <iframe src="{app.url}/?search=lab" width="1300" height="2500"></iframe>"""
    page.route(f"{app.url}/parent", lambda route: route.fulfill(body=parent, content_type="text/html"))
    page.goto(f"{app.url}/parent")
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="lab/strong").first.click()
    page.wait_for_function(f"heard.includes('model={ROWS['strong'].id}')")
    expect(frame.locator("#model-summary")).to_contain_text("lab/strong")
    page.evaluate("heard = []; history.back()")
    page.wait_for_function("heard.includes('search=lab')")
    expect(frame.locator("#board")).to_be_visible()


def test_typing_stays_with_its_run_and_a_result_goes_with_its_input(visit, app, tmp_path):
    user = visit(app, "tab=score")
    user.paste(plausible_scores("arc").tolist(), "ARC")
    user.fill({"Model name": "typed/name"})
    user.press("Optional")
    user.fill({"ARC (%)": "61.5"})
    user.sees("#preview pre", '"full":0.615')
    user.fill({"Or paste scores": "[1, 0]"})
    user.sees("#score-note", "The input has changed")
    expect(user["#result"]).to_be_hidden()

    (tmp_path / "scores.json").write_text(json.dumps([1, 0] * 50))
    user.drop(tmp_path / "scores.json")
    user.sees("#score-note .error", "nothing says which benchmark")
    assert "--" not in user["#score-note"].text_content()
    user.press("Load an example")
    expect(user.field("Model name")).to_have_value("HuggingFaceTB/SmolLM2-360M")
    user.choose("Run", "typed/name")
    expect(user.field("Model name")).to_have_value("typed/name")
    expect(user.field("ARC (%)")).to_have_value("61.5")


def test_a_shortened_board_names_its_filters_and_clears_them(visit, app):
    user = visit(app, "search=nothing-here&size=1-4b")
    user.sees("#board-note", "nothing-here")
    user["#board-note"].get_by_role("link", name=re.compile("Clear")).last.click()
    user.sees("#board", "lab/strong")
    expect(user.field("Search")).to_have_value("")


def test_compare_names_a_sixth_run_shows_warnings_and_judges(visit, app):
    user = visit(app, "compare=" + ",".join(row.id for row in list(ROWS.values())[:6]))
    user.sees("#compare-note", "Left out")
    expect(user["#differences [data-code=protocol]"].first).to_be_attached()
    user = visit(app, f"compare={ROWS['strong'].id},{ROWS['weak'].id}")
    user.fill({"Tolerance (points)": "2"})
    user.sees("#differences", "Worse than")
    for title in ("ARC", "MMLU"):
        user["#compare-tab"].get_by_role("checkbox", name=title).check()
        user.sees("[data-terms]", title)
        expect(user["[data-terms]"]).not_to_contain_text("GSM8K")
    verdict = "lab/weak loses more than 2 points against lab/strong on ARC and MMLU."
    user.sees("[data-gate]", verdict)
    with user.page.expect_download() as download:
        user["#differences a[href*='report.md']"].click()
    assert verdict in download.value.path().read_text(encoding="utf-8")


def test_a_reports_best_and_doubts_fit_a_laptops_screen(browser, run, shared, smollm, gpt2, tmp_path):
    labels = [part for name in "abc" for part in ("--label", f"organisation/a-long-model-name-{name * 40}")]
    run("report", smollm, gpt2, shared / "faults" / "nan_some.tar.gz", *labels, "--out", tmp_path / "report.html")
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto((tmp_path / "report.html").as_uri())
    frame = page.locator("div.table", has_text="Doubts")
    assert frame.evaluate("box => box.scrollWidth - box.clientWidth") == 0
    page.close()


def test_checkpoints_open_on_a_table_with_a_curve_and_a_report(visit, app, shared):
    user = visit(app, "tab=score")
    user.drop(shared / "faults" / "checkpoints.tar.gz")
    expect(user["#runs tbody tr"]).to_have_count(3)
    expect(user["#curve .main-svg"].first).to_be_visible()
    with user.page.expect_download() as download:
        user["#runs [data-baseline] a[href*='report.html']"].click()
    assert "2000" in download.value.path().read_text(encoding="utf-8").replace(",", "")


def test_an_amended_row_keeps_its_link(visit, tmp_path):
    row, app = make_submission(1, "lab/old"), App(tmp_path)
    LocalStore(app.home / "board").add([row])
    with app:
        user = visit(app, f"model={row.id}")
        user.press("Amend or withdraw")
        user.fill({"Model name": "lab/new", "Author": "The lab", "ARC (%)": "61.5"})
        user.press("Save changes")
        user.sees("#amended", "Saved")
        user.page.reload()
        for text in ("lab/new", "The lab", "61.5"):
            user.sees("#model-summary", text)
        user.leave()


@pytest.mark.parametrize("link", ["suite=chat", "tab=benchmarks&suite=chat"])
def test_the_suite_is_part_of_the_link(visit, app, link):
    user = visit(app, link)
    user.sees("#cards" if "tab" in link else "#board", "IFEval")


def test_leaving_the_list_of_runs_takes_back_nothing_that_is_typed(visit, app, smollm):
    user = visit(app, "tab=score")
    user.drop(*smollm.iterdir())
    user.sees("#result h2", "SmolLM2")
    user.field("Run").click()
    user.page.keyboard.press("Escape")
    user.field("Model name").click()
    user.page.keyboard.type("-typed-at-once", delay=60)
    user.sees("#result h2", "once")
    expect(user.field("Model name")).to_have_value("HuggingFaceTB/SmolLM2-360M-typed-at-once")
