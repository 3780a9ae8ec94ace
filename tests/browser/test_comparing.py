"""The baseline on the page, and the questions that a candidate lost."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support.tasks import reply_rows, right_on, with_flips, write_tasks

pytestmark = pytest.mark.slow
SOUND = right_on(0.8, 400)


@pytest.fixture
def copy_and_original(tmp_path):
    """An archive whose 4-bit copy comes first, and leads by two answers."""
    rows = reply_rows(with_flips(SOUND, lost=60, gained=62))
    rows = [row if row["exact_match"] else row | {"resps": [[f"<b>no</b> {at}"]]} for at, row in enumerate(rows)]
    write_tasks(tmp_path / "runs" / "a", {"quiz": rows}, "lab/model", ",load_in_4bit=True")
    write_tasks(tmp_path / "runs" / "b", {"quiz": reply_rows(SOUND)}, "lab/model")
    return shutil.make_archive(tmp_path / "runs", "zip", tmp_path / "runs")


def report_behind(user, selector):
    with user.page.expect_download() as download:
        user[selector].click()
    return download.value.path().read_text(encoding="utf-8")


def test_the_original_is_the_baseline_until_it_is_swapped(visit, app, copy_and_original):
    user = visit(app, "tab=score")
    user.drop(copy_and_original)
    user.sees("#result h2", "4-bit")
    expect(user["#runs [data-baseline] b"]).to_have_text("default")
    assert "Against lab/model (default)" in report_behind(user, "#runs [data-baseline] a[href*='report.md']")
    user["#runs summary"].click()
    assert "Against lab/model (4-bit)" in report_behind(user, "#runs [data-baselines] a[href*='report.md']")

    user.follow("Compare it with a run")
    user.choose("Two to five runs", "default")
    user.page.keyboard.press("Escape")
    user.sees("#differences [data-benchmark=quiz]", "+0.5")
    expect(user["#differences [data-baseline] b"]).not_to_contain_text("4-bit")
    user["#differences [data-baseline] a"].click()
    user.sees("#differences [data-benchmark=quiz]", "-0.5")
    user.fill({"Tolerance (points)": "1"})
    user.sees("[data-gate=within]", "against lab/model (4-bit)")


def test_every_lost_question_is_on_the_page_and_in_a_report_only_on_request(visit, app, copy_and_original):
    user = visit(app, "tab=score")
    user.drop(copy_and_original)
    user.follow("Compare these runs")
    user.sees("#changed-B", "60 questions lost")
    user.sees("#changed-B dl >> nth=0", "<b>no</b>")
    first_page = set(user["#changed-B h4"].all_inner_texts())
    user.follow("Next")
    expect(user["#changed-B h4"]).to_have_count(10)
    assert len(first_page | set(user["#changed-B h4"].all_inner_texts())) == 60
    user.follow("Show the 62 gained")
    user.sees("#changed-B summary", "62 questions gained")
    assert "What of quiz" not in report_behind(user, "#differences a[href*='report.md']")
    assert report_behind(user, "#differences a[href*='replies=true']").count("What of quiz") == 60
