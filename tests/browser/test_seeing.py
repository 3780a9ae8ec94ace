"""What the page shows at a glance, and whether it can be read."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from leaderboard.board.view import View
from leaderboard.records import Submission
from leaderboard.stores import LocalStore
from tests.app.test_board import board_of
from tests.browser.conftest import ROWS
from tests.support.processes import App, tinyboard
from tests.support.runs import as_file, make_run, make_submission
from tests.support.suites import write_logs

pytestmark = pytest.mark.slow

# For each visible text below 4.5:1, its ratio and its start. The canvas turns any CSS colour into numbers.
FAINT_TEXTS = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const light = (colours) => {
    for (const colour of ["white", ...colours]) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => (node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : []);
  return [...document.querySelectorAll("body *")]
    .filter((element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true }))
    .filter((element) => [...element.childNodes].some((node) => node.nodeType === 3 && /\\w/.test(node.data)))
    .map((element) => {
      const style = getComputedStyle(element), back = behind(element);
      const ratio = light([...back, element instanceof SVGElement ? style.fill : style.color]) / light(back);
      return [Math.max(ratio, 1 / ratio), element.tagName, element.textContent.slice(0, 30)];
    })
    .filter(([ratio]) => ratio < 4.5);
}"""
# The titles of the visible plots whose legend touches them.
COVERED_TITLES = """() => [...document.querySelectorAll(".js-plotly-plot:has(.legend)")]
  .filter((plot) => plot.checkVisibility())
  .map((plot) => [plot.querySelector(".gtitle"), plot.querySelector(".legend .bg")])
  .filter(([title, legend]) => legend.getBoundingClientRect().top < title.getBoundingClientRect().bottom)
  .map(([title]) => title.textContent)"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_enough_contrast_and_the_focus_shows(visit, app, theme):
    for query, plots in {"": 2, f"model={ROWS['gpt2'].id}": 3, "tab=items": 1, "tab=score": 0}.items():
        user = visit(app, query, theme=theme)
        user.sees_plots(plots)
        assert user.page.evaluate(FAINT_TEXTS) == [], query
    user.page.keyboard.press("Tab")
    assert user.page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"


def test_on_a_phone_the_name_stays_in_view(visit, app):
    user = visit(app, "search=lab/strong", width=390)
    user["#board tbody td"].last.scroll_into_view_if_needed()
    expect(user["#board tbody a.name"]).to_be_in_viewport(ratio=0.9)


def test_on_a_phone_a_plot_and_the_first_row_share_the_first_screen(visit, app):
    user = visit(app, width=390)
    user.sees_plots(2)
    for selector in ("#by-size .js-plotly-plot", "#board tbody tr >> nth=0"):
        expect(user[selector]).to_be_in_viewport(ratio=0.2)


def test_on_a_phone_the_key_comes_before_the_table(visit, app):
    user = visit(app, width=390)
    user.sees_plots(2)
    assert user["#board .key"].bounding_box()["y"] < user["#board table"].bounding_box()["y"]


def test_on_a_phone_no_legend_covers_its_title(visit, app):
    five = ",".join(row.id for name, row in list(ROWS.items())[:6] if name != "partial")
    for query, plots in {"": 2, f"model={ROWS['gpt2'].id}": 3, f"compare={five}": 2, "tab=method": 1}.items():
        user = visit(app, query, width=390)
        user.sees_plots(plots)
        expect(user[".js-plotly-plot:visible .legend"].first).to_be_visible()
        assert user.page.evaluate(COVERED_TITLES) == [], query


def test_all_runs_fit_a_laptops_screen_however_long_their_names_and_doubts(visit, app, tmp_path):
    runs = [replace(make_run(seed, seed - 1, chat_template=True), step=1000 * seed) for seed in range(3)]
    for key in ("arc", "gsm8k"):
        runs[0].benchmarks[key].scores[:] = 1 - runs[0].benchmarks[key].scores
    runs[0].benchmarks["mmlu"].scores[:3] = float("nan")
    board = board_of(*(Submission.of(run, f"lab/{'Long_name_' * 8}{run.step}") for run in runs))
    (tmp_path / "runs.json").write_bytes(as_file(board, View(source="submitted"), "json"))
    user = visit(app, "tab=score", width=1280)
    user.drop(tmp_path / "runs.json")
    user.sees("#runs table", "order in doubt")
    assert user["#runs .table-box"].first.evaluate("(box) => box.scrollWidth - box.clientWidth") == 0


@pytest.mark.parametrize("plot", ["#by-size", "#by-full"])
def test_a_submitted_dot_wins_the_pointer_and_leads_to_its_model(visit, app, plot):
    user = visit(app, "source=submitted&search=gpt2")
    user.sees_plots(2)
    x, y = user.middle_of(plot, -1)
    for right, down in ((-3, 0), (3, 0), (0, -3), (0, 3)):
        user.page.mouse.move(x + 60, y - 60)
        user.page.mouse.move(x + right, y + down, steps=5)
        user.sees(f"{plot} .hovertext", "openai-community/gpt2")
    user.page.mouse.down()
    user.page.mouse.up()
    expect(user.page).to_have_url(re.compile(f"model={ROWS['gpt2'].id}"))


def test_a_first_tap_shows_the_label_and_a_second_opens_the_model(visit, app):
    user = visit(app, "search=lab/strong", width=390, touch=True)
    user.sees_plots(2)
    point = user.middle_of("#by-size", -1)
    user.page.touchscreen.tap(*point)
    user.page.wait_for_timeout(600)  # a quicker second tap is a double click
    user.sees("#by-size .hovertext", "lab/strong")
    assert "model=" not in user.page.url
    user.page.touchscreen.tap(*point)
    expect(user.page).to_have_url(re.compile(f"model={ROWS['strong'].id}"))


def test_the_best_model_under_a_size_is_named(visit, app):
    LocalStore(app.home / "board").add([make_submission(6, "lab/sound", parameters=7 * 10**9)])
    user = visit(app)
    user.sees("#board tr.submitted >> nth=0", "outlying score")
    user.sees("[data-best=submitted]", "lab/sound")
    user.choose("Size", "Under 3B")
    user.sees("#by-size .gtitle", "under 3B")
    user.sees("[data-best=published]", "(2.8B)")
    expect(user["[data-best=submitted]"]).to_have_count(0)  # both rows of this size are flagged
    user.sees("[data-not-drawn]", "5 without a size")
    expect(user["#board tr.submitted"]).to_have_count(2)
    user.sees("#by-size .legend", "With a warning")
    best = user["[data-best=published] a"].inner_text()
    user["[data-best=published] a"].click()
    expect(user["#board tbody .name"].first).to_have_text(best)
    expect(user["#board tbody .name"].first).to_be_in_viewport()


def test_a_team_hosts_a_board_of_its_own_benchmarks(visit, own_suite, tmp_path):
    write_logs(tmp_path / "logs", 1, 500)
    with App(tmp_path, TINYBOARD_SUITE=",".join(map(str, own_suite))) as app:
        user = visit(app, "tab=score")
        user.page.get_by_text("How do I make the logs?").click()
        expect(user["#score-tab pre"].first).to_contain_text("--suite short.json long.json --out out")
        user["#score-tab details a"].last.click()
        expect(user["#score-tab pre:visible"].first).to_contain_text("/v1 --suite chat --out out")
        user.drop(*(tmp_path / "logs").iterdir())
        expect(user["#result [data-benchmark]"]).to_have_count(3)
        user.fill({"Model name": "team/model"})
        user.submit()
        user.follow("Find its row")
        user.sees("#board-note", "team/model")
        user["#board tr.submitted a.name"].click()
        user.sees("#model-summary", "team/model")
        user.sees_plots(4)
        expect(user["#model-closing .js-plotly-plot"]).to_be_visible()  # the logs are whole
        (tmp_path / "board.csv").write_bytes(app.get("/download/board.csv?source=submitted"))
        assert "team/model" in tinyboard("score", tmp_path / "board.csv", "--suite", *own_suite).stdout
        user.leave()
