import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from estimator import Answers, Run, load_suite
from leaderboard.records import Submission
from leaderboard.stores import LocalStore
from tests.browser.visitor import PATIENCE_MS, Visitor
from tests.support.processes import App
from tests.support.runs import make_submission

expect.set_options(timeout=PATIENCE_MS)

TRICKY_NAMES = ["<img src=x onerror=alert(1)>", "[a](javascript:alert(1))", "=1+1", "${alert(1)} {{7}} @children"]
ROWS = {
    "strong": make_submission(1, "lab/strong", ability=2, parameters=7 * 10**10, evidence="logs"),
    "weak": make_submission(2, "lab/weak", ability=-2, parameters=10**9, chat_template=True),
    "gpt2": make_submission(3, "openai-community/gpt2", ability=-9, parameters=124 * 10**6),
    "partial": make_submission(4, "lab/partial", benchmarks=["arc"]),
    "long": make_submission(5, "lab/" + "long" * 28),
} | {name: make_submission(10 + number, name) for number, name in enumerate(TRICKY_NAMES)}


def chat_row():
    answers = {entry.key: Answers.of(entry, np.arange(entry.count) % 2.0) for entry in load_suite("chat")}
    return Submission.of(Run("chat/model", answers), "chat/model")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # The headless shell, and drawing without an emulated GPU, take about a third less processor time.
        executable = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """A board with ROWS on it."""
    prepared = App(tmp_path_factory.mktemp("app"))
    LocalStore(prepared.home / "board").add([*ROWS.values(), chat_row()])
    with prepared:
        yield prepared
    assert "Traceback" not in prepared.log.read_text()


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails on a console error, a dialog, or a request to another host."""
    visitors = []

    def open_page(app, query="", **options):
        visitors.append(Visitor(browser, app, query, **options))
        return visitors[-1]

    yield open_page
    for visitor in visitors:
        visitor.leave()
    assert [problem for visitor in visitors for problem in visitor.problems] == []
