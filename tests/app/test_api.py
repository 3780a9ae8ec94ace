"""The running app, through `gradio_client` and plain HTTP."""

import inspect
import json
import re
import urllib.error
from pathlib import Path

import httpx2
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

import estimator
from leaderboard.ui.uploads import UploadedFiles
from tests.support.logs import log_path
from tests.support.processes import ROOT, App, space_variables, tinyboard
from tests.support.runs import as_lists, make_run
from tests.support.standin_hub import OWNER_TOKEN, USER_TOKENS, error

SIX = as_lists(make_run())


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with App(tmp_path_factory.mktemp("app")) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def client(app):
    return Client(app.url, verbose=False, analytics_enabled=False)


def endpoints(app):
    info = json.loads(app.get("/gradio_api/info?all_endpoints=true"))
    return sorted([*info["named_endpoints"], *info["unnamed_endpoints"]])


def test_only_three_routes_are_exposed_and_only_on_loopback(app):
    assert endpoints(app) == ["/leaderboard", "/score", "/submit"]
    assert "Running on local URL:  http://127.0.0.1:" in app.log.read_text()


def test_score_takes_vectors_and_logs(client, smollm):
    one = client.predict(SIX["arc"], "arc", api_name="/score")["runs"][0]
    assert (one["benchmarks"]["arc"]["value"], one["average"]) == (estimator.estimate(SIX["arc"], "arc").value, None)
    assert client.predict(SIX, api_name="/score")["runs"][0]["average"]
    log = log_path(smollm, "winogrande").read_text(encoding="utf-8")
    assert client.predict(log, api_name="/score")["runs"][0]["benchmarks"]["winogrande"]["raw"] == 0.58


@pytest.mark.parametrize(
    ("route", "arguments", "cause"),
    [
        ("/score", ([1] * 99, "arc"), "found 99 scores"),
        ("/score", ([1] * 100, 5), "Unknown benchmark"),
        ("/score", (str(ROOT / "data" / "example.json"), "arc"), "data: no cell holds a score"),
        ("/submit", (SIX,), "Give the model a name"),
        ("/submit", ({"format": 5, "benchmarks": []}, "m"), "Upgrade tinyboard"),
        ("/leaderboard", ("", "magic"), "`estimator` cannot be"),
        ("/leaderboard", ("", "value", "all", -1), "`limit` must be"),
    ],
)
def test_bad_calls_are_explained(client, route, arguments, cause):
    with pytest.raises(AppError, match=cause):
        client.predict(*arguments, api_name=route)


def test_a_plain_http_call_may_leave_out_the_last_arguments(app, client):
    def call(route, *arguments):
        address = f"{app.url}/gradio_api/call/{route}"
        event = httpx2.post(address, json={"data": arguments}).json()["event_id"]
        outcome, content = httpx2.get(f"{address}/{event}", timeout=60).text.strip().splitlines()[-2:]
        assert outcome == "event: complete", content
        return json.loads(content.removeprefix("data: "))[0]

    # All the arguments that the routes had in their first release.
    assert call("score", SIX["arc"], "arc") == client.predict(SIX["arc"], "arc", api_name="/score")
    receipt = call("submit", SIX, "plain/model", None)
    (row,) = call("leaderboard", "plain/", "value", "submitted", None, 0)
    assert row["id"] == receipt["id"]
    assert call("leaderboard", "plain/") == [row]
    (best_small,) = call("leaderboard", "", "value", "featured", 1, 0, None, "0-3b")
    assert best_small["model"] == "microsoft/phi-2"


def test_the_examples_in_the_docs_run(app, tmp_path, monkeypatch, smollm):
    page = (ROOT / "docs" / "reference" / "json.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    Path("out").symlink_to(smollm)
    names = {}
    for block in blocks:
        exec(block.replace("http://127.0.0.1:7860", app.url), names)
    assert [row["id"] for row in names["rows"]] == [names["receipt"]["id"]]


def test_submit_to_sends_a_run_whole(app, client, smollm, home):
    assert "Submitted remote/model" in tinyboard("submit", smollm, "--to", app.url, "--model", "remote/model").stdout
    assert not home.exists()
    local = tinyboard("submit", smollm, "--model", "remote/model").stdout.split()[-1]
    (row,) = client.predict("remote/", api_name="/leaderboard")
    assert (row["id"], row["evidence"], row["protocol"]) == (local, "logs", "standard")


def test_submit_to_adds_an_author_to_the_runs_row(app, client):
    command = ("submit", "-", "--to", app.url, "--model", "signed/model")
    assert "Submitted" in tinyboard(*command, stdin=json.dumps(SIX)).stdout
    assert "now amended (author)" in tinyboard(*command, "--author", "The lab", stdin=json.dumps(SIX)).stdout
    (row,) = client.predict("signed/", api_name="/leaderboard")
    assert row["author"] == "The lab"


def test_submit_to_tells_a_failed_store_from_a_refusal(hub, tmp_path):
    def submit(*options):
        return tinyboard("submit", "-", "--to", board.url, "--model", "m", *options, stdin=json.dumps(SIX))

    # Writing the dataset's card uses the one commit.
    with App(tmp_path, TINYBOARD_REPO="owner/board", HF_TOKEN=OWNER_TOKEN, TINYBOARD_COMMIT_LIMIT=1) as board:
        failed, refused = submit(), submit("--author", "x" * 1000)
    assert (failed.returncode, "has used the Hub's commits" in failed.stderr) == (3, True)
    assert (refused.returncode, refused.stderr.startswith(f"error: {board.url}: ")) == (2, True)


def test_submit_to_an_address_without_a_board_is_explained(hub, smollm):
    result = tinyboard("submit", smollm, "--to", hub.url)
    assert (result.returncode, "no tinyboard answered" in result.stderr) == (3, True)


def test_a_row_from_the_command_line_shows_at_once_and_can_be_downloaded(app, client):
    tinyboard("submit", "-", "--model", "=café", stdin=json.dumps(SIX), TINYBOARD_HOME=str(app.home))
    rows = client.predict("café", api_name="/leaderboard")
    assert json.loads(app.get("/download/board.json?search=caf%C3%A9&source=submitted")) == rows
    assert app.get("/download/board.csv?search=caf%C3%A9").decode("utf-8-sig").splitlines()[1].startswith('"\'=café"')
    with pytest.raises(urllib.error.HTTPError, match="400"):
        app.get("/download/board.csv?sort=nothing")


def test_an_upload_is_not_served(app):
    (path,) = httpx2.post(f"{app.url}/gradio_api/upload", files={"files": ("scores.txt", b"private")}).json()
    assert Path(path).read_bytes() == b"private"
    assert httpx2.get(f"{app.url}/gradio_api/file={path}").status_code == 404


def test_a_file_that_two_visitors_uploaded_is_deleted_after_both_used_it(tmp_path):
    files, path = UploadedFiles(), tmp_path / "hash" / "scores.txt"
    path.parent.mkdir()
    path.touch()
    files.arrived([str(path)])
    with files.arriving():
        files.used([str(path)])
        files.arrived([str(path)])
    assert path.exists()
    files.used([str(path)])
    assert not path.parent.exists()


@pytest.mark.skipif("oauth_token" not in inspect.signature(Client).parameters, reason="this client sends no token")
def test_on_a_space_submitting_needs_the_callers_token(hub, tmp_path):
    def submit(token, model="m"):
        caller = Client(space.url, oauth_token=token, verbose=False, analytics_enabled=False)
        return caller.predict(SIX, model, api_name="/submit")

    variables = space_variables(HF_TOKEN=OWNER_TOKEN, TINYBOARD_RATE_LIMIT="1")
    with App(tmp_path, **variables) as space:
        assert endpoints(space) == ["/leaderboard", "/score", "/submit"]
        assert "README.md" in hub.files("owner/board")
        for token, cause in ((None, "needs a Hugging Face account"), ("hf_wrong", "does not accept")):
            with pytest.raises(AppError, match=cause):
                submit(token)
        assert submit(USER_TOKENS["alice"])["account"] == "alice"
        with pytest.raises(AppError, match="rate limit"):
            submit(USER_TOKENS["alice"], "another")
        hub.fail_next("commit", error(403))
        with pytest.raises(AppError, match="Not saved"):
            submit(USER_TOKENS["bob"])
        sent = tinyboard(
            "submit", "-", "--model", "m", "--to", space.url, stdin=json.dumps(SIX), HF_TOKEN=USER_TOKENS["bob"]
        )
        assert "Submitted" in sent.stdout
        public = space.get("/").decode() + space.log.read_text() + str(hub.files("owner/board"))
    assert not any(token in public for token in (OWNER_TOKEN, *USER_TOKENS.values()))

    (tmp_path / "restarted").mkdir()
    with App(tmp_path / "restarted", **variables) as space:
        rows = Client(space.url, verbose=False, analytics_enabled=False).predict(api_name="/leaderboard")
    assert {row["account"] for row in rows} == {"alice", "bob"}
