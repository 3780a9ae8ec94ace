import json
import re

import pytest
from playwright.sync_api import expect

from estimator import BENCHMARKS
from estimator.benchmarks import DEFAULT_SUITE
from leaderboard.board.published import published
from leaderboard.common.display import percent
from tests.browser.conftest import ROWS, TRICKY_NAMES
from tests.support.logs import log_path, rows_of
from tests.support.runs import as_lists, make_run

pytestmark = pytest.mark.slow


def test_the_board_searches_sorts_filters_links_and_downloads(visit, app):
    user = visit(app)
    user.sees("#board", "self-reported")
    user.field("Search").press_sequentially("lab/")
    expect(user["#board tbody tr"]).to_have_count(4)
    user.sees("#board tbody tr >> nth=0", "lab/strong")
    user.follow("Size")
    user.follow("Size ↓")
    user.sees("#board tbody tr >> nth=0", "lab/weak")
    user.choose("Estimator", "Plain mean")
    user.press("Filters")
    user.choose("Protocol", "Non-standard")
    expect(user["#board tbody tr"]).to_have_count(1)
    raw = percent(ROWS["weak"].run.estimates()["hellaswag"].raw)
    user.sees("#board tbody", raw)

    expect(user.page).to_have_url(re.compile("protocol=non-standard"))
    friend = visit(app, user.page.url.partition("?")[2])
    expect(friend["#board tbody"]).to_have_text(user["#board tbody"].text_content())
    expect(friend.field("Estimator")).to_have_value("Plain mean")
    with friend.page.expect_download() as download:
        friend.follow("Download JSON")
    assert [(row["model"], row["estimator"]) for row in json.loads(download.value.path().read_text())] == [
        ("lab/weak", "raw")
    ]


def test_the_board_pages_through_published_models_and_explains_an_empty_view(visit, app):
    user = visit(app)
    user.follow("Show all published models")
    user.sees("#board", "Rows 1–25 of 6,9")
    user.follow("Next ›")
    user.sees("#board", "Rows 26–50")
    expect(user.page).to_have_url(re.compile("page_no=2"))
    visit(app, user.page.url.partition("?")[2]).sees("#board", "Rows 26–50")
    user.page.go_back()
    user.sees("#board", "Rows 1–25")
    user.fill({"Search": "no such model anywhere"})
    user.sees("#board-note", "No row matches")


def test_a_faulty_part_of_a_link_is_ignored_and_the_controls_go_on_working(visit, app):
    user = visit(app, "sort=bogus&estimator=raw")
    user.sees("#board-note", "`sort` cannot be")
    expect(user.field("Estimator")).to_have_value("Plain mean")
    user.fill({"Search": "lab/strong"})
    expect(user["#board tbody tr"]).to_have_count(1)
    user.follow("Size")
    expect(user["#board-note .error"]).to_have_count(0)


def test_a_long_search_is_kept_whole_and_a_copied_link_says_so(visit, app):
    search = f"{ROWS['long'].model} " * 2 + "lab"
    user = visit(app, f"search={search}")
    expect(user.field("Search")).to_have_value(search)
    user.sees("#board-note", search)
    user.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for _ in range(2):
        user.follow("Copy a link to this view")
        expect(user[".copied"]).to_have_text(["✓ Link copied"])
    assert user.page.evaluate("navigator.clipboard.readText()").endswith("+lab")


def test_published_only_counts_the_published_rows(visit, app):
    visit(app, "source=published").sees("#board-note", f"Showing {len(published(DEFAULT_SUITE)):,} rows.")


def test_the_way_back_from_a_row_keeps_the_suite_and_the_estimator(visit, app):
    user = visit(app, "suite=chat&estimator=gpirt")
    user.sees("#by-size .gtitle", "Scores by benchmark")
    user["#board tr.submitted a.name"].click()
    user.sees("#model-summary", "none to rank it against")
    user.open_tab("Leaderboard")
    expect(user.page).to_have_url(re.compile(r"\?suite=chat&estimator=gpirt$"))
    user.follow("The six")
    user.open_tab("Benchmarks")
    expect(user["#cards .card"]).to_have_count(6)


def test_a_models_page_has_its_own_link(visit, app):
    user = visit(app, "search=gpt2")
    user["#board tr.submitted a.name"].click()
    user.sees("#model-summary [data-benchmark=arc]", "published under this name")
    user.sees_plots(3)
    user.sees("#neighbours", "Next above")
    expect(user["#model-tab textarea:disabled"].first).to_have_value(re.compile(r"\| Average \|"))
    expect(user.page).to_have_url(re.compile(f"model={ROWS['gpt2'].id}"))
    user = visit(app, user.page.url.partition("?")[2])
    user.sees("#model-summary", "outside the range")
    user.fill({"Find a row": "partial"})
    user.field("Model").click()
    match = user.page.get_by_role("option").nth(1)
    expect(match).to_contain_text("lab/partial")
    match.click()
    user.sees("#model-summary", "need all 6")


def test_comparing_rows_and_an_upload(visit, app, smollm):
    user = visit(app, "tab=score")
    user.drop(*smollm.iterdir())
    user.follow("Compare it with a run")
    user.sees("#compare-tab", "Choose one more run")
    user["#compare-tab input[autocomplete]:visible"].first.click()  # older Gradio gives this menu no label
    for name in ("lab/strong", "lab/partial"):
        user.page.get_by_role("option", name=name).click()
        user.sees("#differences", name)
        user.sees_plots(2 if name == "lab/strong" else 1)
    user.page.keyboard.press("Escape")
    user.sees("#differences [data-benchmark=average]", "clearly better")
    expect(user["#changed-B dd:visible"].last).to_have_text("(not kept)")

    linked = visit(app, f"compare={ROWS['strong'].id},{ROWS['weak'].id},gone")
    linked.sees("#differences [data-benchmark=average]", "clearly worse")
    linked.sees("#compare-tab", "left out")


def test_items_are_complete_without_text_and_show_an_uploads_own(visit, app, smollm):
    user = visit(app, "tab=items")
    expect(user["#items tbody tr"]).to_have_count(100)
    user.sees_plots(1)
    user.field("HellaSwag").check()
    user.sees("#slices", "WikiHow (58 items)")
    user["#items tr[data-position='35']"].click()
    user.sees("#item", "no curve")
    user["#items tr[data-position='42']"].click()
    user.sees("#item h3", "Item 42")
    user.press("Load question text")
    user.sees("#items-tab .error", "could not be loaded")

    user.open_tab("Score & submit")
    user.drop(log_path(smollm, "mmlu"))
    user.follow("See its answers")
    user.sees("#slices", "Humanities")
    wrong = [row for row in rows_of(log_path(smollm, "mmlu")) if not row["acc_norm"]]
    expect(user["#items tbody tr"]).to_have_count(len(wrong))
    user.sees("#item", wrong[0]["doc"]["question"])
    user.choose("Order", "Hardest first")
    expect(user["#items tbody tr"].first).not_to_have_attribute("data-position", str(wrong[0]["doc_id"]))
    user.choose("Subject", "Humanities")
    expect(user.page).to_have_url(re.compile("tab=items.*subject=Humanities"))
    expect(user["#items tbody tr"]).not_to_have_count(len(wrong))


def test_on_a_phone_items_show_the_choice_and_the_reply_at_full_width(visit, app, smollm):
    user, mmlu = visit(app, "tab=score", width=390), rows_of(log_path(smollm, "mmlu"))
    user.drop(log_path(smollm, "mmlu"), log_path(smollm, "gsm8k"))
    user.follow("See its answers")
    user.sees("#item [data-reply]", rows_of(log_path(smollm, "gsm8k"))[0]["resps"][0][0][:30])
    user.sees("#item [data-extracted]", "found no answer")
    assert user["#item .question"].bounding_box()["width"] > 300
    user.field("MMLU").check()
    user["[data-subjects] summary"].click()
    user.follow("moral scenarios")
    first = next(row["doc"] for row in mmlu if row["doc"]["subject"] == "moral_scenarios")
    user.sees("#item .question", first["question"][-50:])
    user.sees("#item li:has([data-right])", first["choices"][first["answer"]])
    expect(user["#item [data-chosen]"]).to_have_count(1)


def test_a_new_result_is_drawn_once_and_menus_follow_its_name(visit, app):
    user = visit(app, "tab=score")
    # Gradio parses each message from the server.
    user.page.evaluate("""() => {
      const parse = JSON.parse;
      window.results = 0;
      JSON.parse = (text, ...more) => {
        window.results += /"process_completed".*data-run=/s.test(text);
        return parse(text, ...more);
      };
    }""")
    user.paste(as_lists(make_run()))
    user.sees_plots(1)
    user.page.wait_for_timeout(2000)
    assert user.page.evaluate("results") == 1
    user.fill({"Model name": "lab/typed", "Label": "Q4"})
    expect(user.field("Run")).to_have_value("lab/typed (Q4) · yours")


def test_the_cards_and_the_method(visit, app):
    user = visit(app)
    user.open_tab("Benchmarks")
    expect(user["#cards .card"]).to_have_count(6)
    user.sees("#cards", "47.3%")
    user.sees("#cards", "easy to train on")
    user.open_tab("Method")
    user.sees("#method-tab", "Coverage")
    user.field("MMLU").check()
    expect(user["#method-tab .scatterlayer .point"]).to_have_count(len(BENCHMARKS["mmlu"].reference["model"]))


def test_names_stay_text(visit, app):
    user = visit(app, "source=submitted")
    for name in TRICKY_NAMES:
        expect(user["#board"].get_by_text(name, exact=True)).to_be_visible()
    comparing = visit(app, "compare=" + ",".join(ROWS[name].id for name in TRICKY_NAMES))
    comparing.sees_plots(2)
    for name in TRICKY_NAMES:
        comparing.sees(".legend >> nth=0", name)
    reading = visit(app, f"model={ROWS[TRICKY_NAMES[0]].id}")
    expect(reading["#model-summary h2"]).to_have_text(TRICKY_NAMES[0])
    for visitor in (user, comparing, reading):
        expect(visitor["img[src=x], a[href^=javascript]"]).to_have_count(0)


@pytest.mark.parametrize(("width", "theme"), [(390, "dark"), (1440, "light")])
def test_no_tab_is_wider_than_the_window(visit, app, width, theme):
    long, weak = ROWS["long"].id, ROWS["weak"].id
    tabs = {"": 2, "tab=score": 0, f"model={long}": 3, f"compare={long},{weak}": 2, "tab=items": 1}
    for query, plots in (tabs | {"tab=benchmarks": 0, "tab=method": 1}).items():
        user = visit(app, query, width=width, theme=theme)
        user.sees_plots(plots)
        assert user.page.evaluate("document.documentElement.scrollWidth") <= width, query
        assert user.page.evaluate("document.body.classList.contains('dark')") == (theme == "dark")
        user.leave()
