"""Who may write on a server of one's own."""

import json
import urllib.error

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from estimator import InputError
from leaderboard.common.errors import RefusedError
from leaderboard.common.settings import Settings
from leaderboard.hosting.service import STRANGER, Service
from leaderboard.stores import LocalStore
from tests.support.processes import App, tinyboard
from tests.support.runs import as_lists, make_run


def service(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return Service(Settings.from_environment())


def submitted_as(app, seed=0, **headers):
    client = Client(app.url, verbose=False, analytics_enabled=False, headers=headers)
    try:
        return client.predict(as_lists(make_run(seed)), f"lab/{seed}", api_name="/submit")["account"]
    finally:
        client.close()


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.168.1.7", "board.example", "localhost.example"])
def test_beyond_loopback_nothing_is_written_without_an_account(monkeypatch, host):
    row = service(monkeypatch).submit(make_run(), "lab/a").submission
    shared = service(monkeypatch, GRADIO_SERVER_NAME=host)
    for write in (
        lambda: shared.submit(make_run(1), "lab/b"),
        lambda: shared.withdraw(row.id),
        lambda: shared.amend(row.id, row.run),
    ):
        with pytest.raises(RefusedError, match="TINYBOARD_ACCOUNTS"):
            write()
    assert list(shared.contents().records) == [row.id]


@pytest.mark.parametrize(
    "variables",
    [
        {"GRADIO_SERVER_NAME": "localhost"},
        {"GRADIO_SERVER_NAME": "[::1]"},
        {"GRADIO_SERVER_NAME": "0.0.0.0", "TINYBOARD_PROXY_HEADER": "None"},
    ],
)
def test_on_loopback_or_where_the_host_says_so_anyone_writes(monkeypatch, variables):
    board = service(monkeypatch, **variables)
    row = board.submit(make_run(), "lab/a", author="Ada").submission
    assert row.author == "Ada" and not board.may_withdraw(row, STRANGER) and board.withdraw(row.id)


def test_a_row_belongs_to_its_account_and_an_earlier_one_to_the_admins(monkeypatch, run):
    earlier = service(monkeypatch).submit(make_run(), "lab/earlier").submission
    board = service(monkeypatch, TINYBOARD_ACCOUNTS="ann:1, bob:2", TINYBOARD_ADMINS="root")
    row = board.submit(make_run(1), "lab/a", "ann@example.org", author="Bob").submission
    assert (row.account, row.author) == ("ann@example.org", None)
    accounts = ("ann@example.org", "bob", "root", None)
    assert [board.may_withdraw(row, account) for account in accounts] == [True, False, True, False]
    assert [board.may_withdraw(earlier, account) for account in accounts] == [False, False, True, False]
    assert "Withdrew" in run("withdraw", row.id).out  # whoever holds the folder needs no account


@pytest.mark.parametrize("accounts", ["ann", "ann:", "ann:secret,with-a-comma", "ann:secret,Ann:secret", "a b:secret"])
def test_faulty_accounts_are_refused_without_showing_them(monkeypatch, accounts):
    with pytest.raises(InputError, match=r"entry [12] is not NAME:PASSWORD") as refusal:
        service(monkeypatch, TINYBOARD_ACCOUNTS=accounts)
    assert "secret" not in str(refusal.value) and "a-comma" not in str(refusal.value)


def test_the_command_line_logs_in_and_downloads_need_the_login_too(tmp_path):
    (file := tmp_path / "scores.json").write_text(json.dumps(as_lists(make_run())))
    with App(tmp_path, TINYBOARD_ACCOUNTS="ann:with:colon,bob:other") as app:
        submit = ("submit", file, "--model", "lab/a", "--to", app.url)
        for flags, words in (((), "--account"), (("--account", "bob"), "refused this login")):
            result = tinyboard(*submit, *flags, TINYBOARD_PASSWORD="with:colon")
            assert result.returncode == 2 and words in result.stderr
        printed = tinyboard(*submit, "--account", "ann", TINYBOARD_PASSWORD="with:colon").stdout
        (row,) = LocalStore(app.home / "board").refresh().rows.values()
        assert row.account == "ann" and f"{app.url}/?model={row.id}\n" in printed
        for path in ("board.json", f"report.md?runs={row.id}"):
            with pytest.raises(urllib.error.HTTPError, match="401"):
                app.get(f"/download/{path}")


def test_a_proxy_names_the_account(tmp_path):
    with App(tmp_path, TINYBOARD_PROXY_HEADER="X-Forwarded-User") as app:
        assert submitted_as(app, **{"x-forwarded-user": "ann@example.org"}) == "ann@example.org"
        with pytest.raises(AppError, match="names none"):
            submitted_as(app, 1)


def test_a_proxy_in_front_of_loopback_opens_no_way_to_write(tmp_path):
    with App(tmp_path) as app:
        for header in ("X-Forwarded-For", "X-Real-IP"):
            with pytest.raises(AppError, match="TINYBOARD_PROXY_HEADER"):
                submitted_as(app, **{header: "203.0.113.9", "X-Forwarded-User": "root"})
        assert submitted_as(app) is None
