"""Amendments, and boards that hold both formats."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from datasets import Features, load_dataset

from leaderboard.common.errors import RefusedError
from leaderboard.common.settings import Settings
from leaderboard.hosting.service import Service
from tests.storing.conftest import REPO
from tests.support.processes import space_variables, tinyboard
from tests.support.runs import make_run, make_submission

OLD_BOARD = Path(__file__).parents[1] / "released" / "board"
OLD_CARD = b"---\nlicense: mit\ndataset_info:\n  features:\n  - name: id\n    dtype: string\n---\nThe owner's words.\n"


def test_a_row_of_format_1_is_amended_and_its_id_keeps_working(home):
    shutil.copytree(OLD_BOARD, home / "board")
    before = {row["model"]: row for row in json.loads(tinyboard("export").stdout)}
    old = before["lab/gpt2"]
    changes = ("--model", "lab/renamed", "--label", "Q4", "--note", "Later.", "--full", "mmlu=25.8", "--author", "Lab")
    assert tinyboard("amend", old["id"], *changes).returncode == 0
    after = {row["model"]: row for row in json.loads(tinyboard("export").stdout)}
    new = after["lab/renamed"]
    assert (len(after), new["label"], new["note"], new["author"]) == (len(before), "Q4", "Later.", "Lab")
    assert new["benchmarks"]["mmlu"]["full"] == pytest.approx(0.258)
    assert "metric" in new["benchmarks"]["winogrande"]["warnings"] and new["average"] == old["average"]
    assert tinyboard("withdraw", old["id"]).returncode == 0
    assert len(json.loads(tinyboard("export").stdout)) == len(before) - 1


def test_only_its_owner_amends_a_row(replica, monkeypatch):
    for name, value in space_variables().items():
        monkeypatch.setenv(name, value)
    service = Service(Settings.from_environment(), replica())
    row = service.submit(make_run(), "lab/model", "alice").submission
    with pytest.raises(RefusedError, match="Only the account"):
        service.amend(row.id, replace(row.run, label="mine"), "bob")
    new = service.amend(row.id, replace(row.run, label="Q4"), "alice").submission
    assert list(replica().refresh().rows) == [new.id]
    assert service.submit(make_run(), "lab/model", "alice").submission.id == new.id


def test_a_dataset_with_both_formats_opens_whole_and_its_card_is_brought_up_to_date(hub, replica, tmp_path):
    old = {path.relative_to(OLD_BOARD).as_posix(): path.read_bytes() for path in OLD_BOARD.rglob("*.json")}
    hub.put(REPO, old | {"README.md": OLD_CARD})
    before = len(replica().refresh().rows)
    replica().add([make_submission(model="new")])
    assert len(replica().refresh().rows) == before + 1

    files = hub.files(REPO)
    _, header, text = files["README.md"].decode().split("---\n", 2)
    assert (yaml.safe_load(header)["license"], text) == ("mit", "The owner's words.\n")
    rows = [content for path, content in files.items() if path.startswith("submissions/")]
    for number, content in enumerate(rows):
        (tmp_path / f"{number}.json").write_bytes(content)
    features = Features._from_yaml_list(yaml.safe_load(header)["dataset_info"]["features"])
    table = load_dataset("json", data_files=str(tmp_path / "*.json"), features=features, split="train")
    assert sorted(table["format"]) == [1] * (len(rows) - 1) + [4]
