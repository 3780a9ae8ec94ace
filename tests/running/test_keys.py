"""No key is written or shown, wherever the user put it."""

import json

import pytest

from leaderboard.cli import main
from tests.running.conftest import add, refusal
from tests.support.scripted_server import error
from tests.support.server_profiles import Vllm

KEY, SHAPED_KEY = "plain-secret", "sk-0123456789abcdef"
CHAT = "--model local-chat-completions --model_args model=lab/chat,base_url={url}/chat/completions"
FORMS = [
    "--url {url}?code={key}",
    "--url {url}/chat/completions?api-version=1&key={key}",
    "--url {url} --gen_kwargs api_key={key}",
    "--url {url} --gen_kwargs session_token={key}",
    "--url {url} --gen_kwargs user={shaped}",
    '--url {url} --gen_kwargs {{"extra":{{"api_key":"{key}"}}}}',
    "--url {url} --gen_kwargs api_base=http://127.0.0.1/v1?sig={key}",
    "--url {url} --model_args account={shaped}",
    CHAT + "?key={key}",
    CHAT + ",auth_token={key}",
    '--model local-chat-completions --model_args {{"base_url":"{url}","header":{{"api-key":"{key}"}}}}',
]


def everything(printed, folder):
    return "".join([json.dumps(printed), *(file.read_text() for file in folder.rglob("*.json*"))])


@pytest.mark.parametrize("form", FORMS)
def test_a_key_reaches_the_server_and_no_file_or_message(ask, serve, run, tmp_path, form):
    def answer(question):
        return error(400, f"Not with {KEY * ('{key}' in form) or SHAPED_KEY}") if question[0] == "7" else add(question)

    server = serve(answer)
    flags = [*form.format(url=server.url, key=KEY, shaped=SHAPED_KEY).split(), "--tasks", "sums"]
    printed = [ask(None, tmp_path / "a", *flags, "--items", 100, status=3)]
    printed += [ask(None, tmp_path / "b", *flags, "--baseline", tmp_path / "a", "--tolerance", 1, status=4)]
    printed += [run("score", tmp_path / "a", "--json").out]
    assert printed[1][0]["run"]["commands"] and "Not with [key]" in printed[0][1]
    assert [word for word in (KEY, SHAPED_KEY, "api-version") if word in everything(printed, tmp_path)] == []
    received = str([server.queries, server.requests[0], server.headers_seen])
    assert KEY in received or SHAPED_KEY in received or "account" in form


def test_a_backends_address_is_kept_without_its_query(ask, serve, tmp_path):
    server = serve(profile=Vllm)
    arguments = f"base_url=http://me:{KEY}@{server.url[7:]}/completions?key={KEY}"
    printed = ask(None, tmp_path, "--model", "dummy", "--model_args", arguments, "--tasks", "choices")
    assert KEY not in everything(printed, tmp_path) and f"{server.url}/completions" in everything(printed, tmp_path)


def test_a_new_key_carries_the_folder_on(ask, serve, tmp_path):
    server = serve(add)
    for items, key in ((10, "first-key"), (20, "second-key")):
        ask(f"{server.url}?code={key}", tmp_path, "--tasks", "sums", "--items", items, "--gen_kwargs", f"api_key={key}")


def test_openais_other_variables_stay_away_from_other_addresses(ask, serve, tmp_path, monkeypatch):
    for name in ("ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Team: {KEY}")
    ask(server := serve(add), tmp_path, "--tasks", "sums", "--items", 3)
    assert KEY not in str(server.headers_seen) and server.keys_seen == {None}


def test_a_key_under_an_unknown_flag_is_not_shown(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["run", "--out", str(tmp_path), "--api-key", KEY])
    assert "--key-env" in (message := capsys.readouterr().err.splitlines()[-1]) and KEY not in message


def test_a_setting_that_was_not_written_must_be_given_again(ask, serve, tmp_path):
    ask(server := serve(add), tmp_path / "a", "--tasks", "sums", "--gen_kwargs", f"user={SHAPED_KEY}")
    printed = ask(server, tmp_path / "b", "--baseline", tmp_path / "a", "--tolerance", 9, status=2)
    assert "had user, which was not written" in refusal(printed)
