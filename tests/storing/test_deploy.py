import subprocess
import sys

import pytest

from tests.support.processes import tinyboard
from tests.support.standin_hub import OWNER_TOKEN, USER_TOKENS, error

SPACE = "owner/tinyboard"


def test_a_dry_run_shows_the_steps_and_asks_nothing_of_the_hub(hub):
    result = tinyboard("deploy", SPACE, "--dry-run", HF_TOKEN=OWNER_TOKEN)
    for expected in ("dataset owner/tinyboard-data", "TINYBOARD_REPO", "secret HF_TOKEN", "app.py", f"spaces/{SPACE}"):
        assert expected in result.stdout
    assert (hub.requests, OWNER_TOKEN in result.stdout) == ([], False)


def test_deploying_sets_everything_up_and_the_uploaded_app_builds(hub, tmp_path):
    hub.put(SPACE, {"leaderboard/outdated.py": b"", "notes.txt": b""}, kind="spaces")
    hub.fail_next("setting", error(500))
    result = tinyboard("deploy", SPACE, "--admin", "alice", HF_TOKEN=OWNER_TOKEN)
    assert result.stdout.endswith(f"{hub.url}/spaces/{SPACE}\n")
    assert OWNER_TOKEN not in result.stdout + result.stderr
    space, files = hub.repos["spaces", SPACE], hub.files(SPACE, "spaces")
    assert space.variables == {"TINYBOARD_REPO": "owner/tinyboard-data", "TINYBOARD_ADMINS": "alice"}
    assert space.secrets == {"HF_TOKEN": OWNER_TOKEN}
    assert b"load_dataset" in hub.files("owner/tinyboard-data")["README.md"]
    assert ("notes.txt" in files, "leaderboard/outdated.py" in files) == (True, False)

    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    build = (
        "from leaderboard.ui import server, page; print(server.__file__); "
        "page.build_page(server.Context.open(server.Settings.from_environment()))"
    )
    assert str(tmp_path) in subprocess.check_output([sys.executable, "-c", build], cwd=tmp_path, text=True)


def test_a_first_deployment_creates_the_space_and_can_give_it_a_narrower_token(hub):
    tinyboard("deploy", SPACE, "--dataset", "owner/rows", HF_TOKEN=OWNER_TOKEN, TINYBOARD_SPACE_TOKEN="hf_narrow")
    assert set(hub.repos) == {("spaces", SPACE), ("datasets", "owner/rows")}
    assert hub.repos["spaces", SPACE].secrets == {"HF_TOKEN": "hf_narrow"}


def test_deploying_without_the_right_to_is_explained(hub):
    missing, weak = tinyboard("deploy", SPACE), tinyboard("deploy", SPACE, HF_TOKEN=USER_TOKENS["bob"])
    assert (missing.returncode, "Set HF_TOKEN" in missing.stderr) == (2, True)
    assert (weak.returncode, "Could not create the Space" in weak.stderr) == (3, True)


def test_a_free_account_is_told_before_anything_is_created(hub):
    hub.fail_next("create", error(402))
    result = tinyboard("deploy", SPACE, HF_TOKEN=OWNER_TOKEN)
    assert (result.returncode, hub.repos, hub.requests.count("create")) == (3, {}, 1)
    assert "paid Hub plan" in result.stderr and "your own server" in result.stderr


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_token_from_a_sign_in_is_never_the_spaces(hub, tmp_path, flags):
    (tmp_path / "token").write_text(OWNER_TOKEN)
    (tmp_path / "stored_tokens").write_text(f"[me]\nhf_token = {OWNER_TOKEN}\nexpires_at = {2**33}\n")
    for variables in ({"HF_HOME": str(tmp_path)}, {"HF_TOKEN": OWNER_TOKEN, "TINYBOARD_SPACE_TOKEN": "hf_oauth_abc"}):
        result = tinyboard("deploy", SPACE, *flags, **variables)
        assert (result.returncode, hub.requests) == (2, [])
        assert "fine-grained token" in result.stderr and OWNER_TOKEN not in result.stderr
    tinyboard("deploy", SPACE, HF_HOME=str(tmp_path), TINYBOARD_SPACE_TOKEN="hf_lasting")
    assert hub.repos["spaces", SPACE].secrets == {"HF_TOKEN": "hf_lasting"}
