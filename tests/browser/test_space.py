"""The app as a Space runs it, on the stand-in Hub. The sign-in itself is the Hub's, so its cookie is made here."""

import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

import estimator
from leaderboard.common.display import percent
from leaderboard.records import encode
from leaderboard.stores import layout
from tests.support.datasets import put_gsm8k
from tests.support.processes import App, space_variables
from tests.support.runs import make_submission
from tests.support.standin_hub import OWNER_TOKEN, error

pytestmark = pytest.mark.slow


def test_signing_in_submitting_and_withdrawing(visit, hub, tmp_path):
    with App(tmp_path, **space_variables(HF_TOKEN=OWNER_TOKEN)) as space:
        guest = visit(space, "tab=score", on_space=True)
        expect(guest.page.get_by_role("button", name="Sign in with Hugging Face")).to_be_visible()
        guest.press("Load an example")
        guest.submit()
        guest.sees("#outcome", "needs a Hugging Face account")

        alice = visit(space, "tab=score", on_space=True, account="alice")
        alice.press("Load an example")
        alice.sees("#preview", "This becomes public")
        alice.sees("#preview pre", '"account":"alice"')
        hub.fail_next("commit", error(403))
        alice.submit()
        alice.sees("#outcome", "Not saved")
        alice.submit()
        alice.follow("Find its row")
        alice.sees("#board tr.submitted", "by alice")
        link = alice["#board tr.submitted a.name"].get_attribute("href")[1:]

        bob = visit(space, link, on_space=True, account="bob")
        bob.sees("#model-summary", "by alice")
        expect(bob.page.get_by_text("Amend or withdraw this row")).to_be_hidden()
        alice["#board tr.submitted a.name"].click()
        alice.press("Amend or withdraw this row")
        alice.withdraw()
        alice.sees("#model-summary", "Withdrew")
        assert sorted(path.split("/")[0] for path in hub.files("owner/board") if "/" in path) == [
            "submissions",
            "withdrawals",
        ]
        for visitor in (guest, alice, bob):
            visitor.leave()


def test_a_dropped_folder_is_submitted_once_and_outlives_the_spaces_disk(visit, hub, smollm, tmp_path):
    (run,) = estimator.read(smollm)
    for name in ("first", "restarted"):
        (tmp_path / name).mkdir()
    with App(tmp_path / "first", **space_variables(HF_TOKEN=OWNER_TOKEN)) as space:
        alice = visit(space, "tab=score", on_space=True, account="alice")
        alice.drag_in(smollm)
        alice.sees("#preview", "in the dataset owner/board")
        previewed = json.loads(alice["#preview pre"].text_content())
        for outcome in (f"Submitted {run.model}", "on the board already"):
            alice.submit()
            alice.sees("#outcome", outcome)
        alice.leave()
    (stored,) = (json.loads(content) for path, content in hub.files("owner/board").items() if "/" in path)
    assert stored == previewed | {"created": stored["created"]}

    with App(tmp_path / "restarted", **space_variables(HF_TOKEN=OWNER_TOKEN)) as space:
        guest = visit(space, on_space=True)
        for text in (run.model, "by alice", percent(estimator.average(run.estimates()).value)):
            guest.sees("#board tr.submitted", text)
        guest.leave()


def test_while_the_hub_is_down_the_page_says_so_and_still_scores(visit, hub, tmp_path):
    hub.fault = lambda route: error(503)
    with App(tmp_path, TINYBOARD_REPO="owner/board", HF_TOKEN=OWNER_TOKEN) as app:
        user = visit(app, "tab=score")
        user.sees("#status", "could not be loaded")
        linked = visit(app, f"model={'a' * 24}")
        linked.sees("#model-summary", "could not be loaded")
        linked.leave()
        user.press("Load an example")
        user.sees("#result", "Average")
        user.leave()


def test_a_space_without_a_dataset_says_that_nothing_persists(visit, tmp_path):
    with App(tmp_path, **space_variables(repo="")) as space:
        user = visit(space, on_space=True)
        user.sees("#status .loud", "Nothing will persist")
        user.leave()
    assert "Traceback" not in space.log.read_text()


def test_the_page_is_served_while_the_rows_load_and_then_shows_them(visit, hub, tmp_path):
    row, released = make_submission(1, "lab/late"), threading.Event()
    hub.put("owner/board", {layout.record_path(row, ()): encode(row)})
    hub.fault = lambda route: None if route != "blob" or released.wait(120) else error(503)
    app = App(tmp_path, TINYBOARD_REPO="owner/board", HF_TOKEN=OWNER_TOKEN)
    with ExitStack() as running:
        running.push(app)
        running.callback(released.set)
        app.start()
        users = [visit(app), visit(app, f"model={row.id}")]
        users[0].sees("#status", "rows are loading")
        users[0].sees("#board", "openai-community/gpt2")
        users[1].sees("#model-summary", "once the rows have loaded")
        assert "No submissions yet" not in users[0]["#board"].inner_text()
        released.set()
        for user, selector in zip(users, ("#board", "#model-summary"), strict=True):
            user.sees(selector, "lab/late")
            expect(user["#status [data-loading]"]).to_have_count(0)
            user.leave()


# What the Hub does: it hands its query to the frame, and takes a new one from the frame's messages.
HUB_PAGE = """<iframe style="width: 1300px; height: 850px"></iframe><script>
  document.querySelector("iframe").src = "%s/" + location.search + (location.search ? "&" : "?") + "__theme=light";
  onmessage = ({ data }) => "queryString" in data && history.replaceState(null, "", "?" + data.queryString);
</script>"""


@contextmanager
def serving(page):
    """Serve one page from another origin than the app's."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/space"
        server.shutdown()


def test_links_work_inside_a_spaces_frame(visit, hub, tmp_path):
    row = make_submission(1, "lab/framed")
    hub.put("owner/board", {layout.record_path(row, ()): encode(row)})
    with App(tmp_path, **space_variables(HF_TOKEN=OWNER_TOKEN)) as space, serving(HUB_PAGE % space.url) as outer:
        user = visit(space, on_space=True)
        user.page.route(f"{outer}*", lambda route: route.continue_())
        user.page.goto(f"{outer}?search=framed")
        frame = user.page.frame_locator("iframe")
        frame.locator("#board a.name").click()
        expect(frame.locator("#model-summary")).to_contain_text("lab/framed")
        expect(user.page).to_have_url(f"{outer}?model={row.id}")
        user.page.reload()
        expect(frame.locator("#model-summary")).to_contain_text("lab/framed")
        frame.get_by_text("Copy a link to this page").click()  # this frame may not write to the clipboard
        expect(frame.locator(".copied input")).to_have_value(f"{space.url}/?model={row.id}")
        user.problems.clear()  # going to another page aborts Gradio's streams
        user.leave()


def test_question_text_is_loaded_from_the_hub(visit, hub, shared, tmp_path):
    docs = put_gsm8k(hub, shared)
    # The service that `datasets` would also ask is on another host.
    (tmp_path / "sitecustomize.py").write_text("import datasets\ndatasets.config.USE_PARQUET_EXPORT = False\n")
    with App(tmp_path, PYTHONPATH=tmp_path, HF_HOME=tmp_path) as app:
        user = visit(app, "tab=items&benchmark=gsm8k&item=3")
        user.press("Load question text from the Hub")
        user.sees("#item .question", docs[3]["question"][:60])
        user.sees("#items [data-position='99']", docs[99]["question"][:40])
        user.leave()
