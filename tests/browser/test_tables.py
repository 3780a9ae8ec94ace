"""Tables on the page."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.processes import App
from tests.support.tasks import right_on, with_flips

pytestmark = pytest.mark.slow


def test_an_ambiguous_table_is_scored_from_a_menu_with_no_second_upload(visit, tmp_path):
    scores = right_on(0.7, 200)
    table = pd.DataFrame({"id": range(200), "uuid": [*range(199), 0], "acc": scores, "<b>acc</b>.acc_norm": 1 - scores})
    table.to_csv(tmp_path / "old.csv", index=False)
    table.assign(acc=with_flips(scores, lost=40))[:190].to_csv(tmp_path / "new.csv", index=False)
    with App(tmp_path) as app:
        user = visit(app, "tab=score")
        user.drop(tmp_path / "old.csv", tmp_path / "new.csv")
        user.sees("#score-note", "Name the column of scores with the menu below: 'acc', '<b>acc</b>.acc_norm'")
        user.choose("Column of ids", "uuid")
        user.press("Score with these columns")
        user.sees("#score-note", "the id '0' is there twice")
        user.field("Column of ids").click()
        user.page.get_by_role("option", name="id", exact=True).click()
        user.press("Score with these columns")
        user.sees("#result [data-benchmark=questions]", "70.0")
        user.sees("#runs", "ids missing")
        expect(user["#columns"]).to_be_hidden()
        user.follow("Compare it with a run")
        user.choose("Two to five runs", "new")
        user.sees("#differences", "new lacks 10 of the 200 ids")
        user.open_tab("Score & submit")
        user.follow("See its answers")
        user.sees("#deeper-items", "of the 200 items")
        user.leave()
    assert "Traceback" not in app.log.read_text()
