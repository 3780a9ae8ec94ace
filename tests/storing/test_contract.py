"""What both stores promise."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from types import FunctionType

import pytest

from leaderboard.records import Withdrawal, encode
from leaderboard.stores import LocalStore
from tests.storing.conftest import REPO
from tests.support.processes import ROOT
from tests.support.runs import make_submission
from tests.support.standin_hub import OWNER_TOKEN


@dataclass
class Place:
    open: FunctionType
    files: FunctionType
    put: FunctionType
    variables: dict


@pytest.fixture(params=["local", "hub"])
def place(request, hub, replica, home):
    if request.param == "hub":
        variables = {"TINYBOARD_REPO": REPO, "HF_TOKEN": OWNER_TOKEN}
        return Place(replica, lambda: hub.files(REPO), lambda path, content: hub.put(REPO, {path: content}), variables)
    folder = home / "board"

    def put(path, content):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)

    def files():
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    return Place(lambda: LocalStore(folder), files, put, {})


def stored(place):
    return sorted(map(encode, place.open().refresh().records.values()))


def test_a_new_store_is_empty(place):
    assert place.open().refresh().records == {}


def test_a_record_is_one_file_and_opens_whole_after_a_restart(place):
    submission, store = make_submission(), place.open()
    store.add([submission])
    assert list(store.current().rows) == [submission.id]
    assert place.files()[f"submissions/{submission.id[:2]}/{submission.id}.json"] == encode(submission)
    assert stored(place) == [encode(submission)]


def test_the_same_thing_twice_is_one_unchanged_record(place):
    first = make_submission()
    place.open().add([first, first])
    place.open().add([replace(make_submission(), created=first.created + timedelta(days=1))])
    assert stored(place) == [encode(first)]


def test_a_withdrawal_hides_the_row_and_keeps_its_record(place):
    submission = make_submission()
    place.open().add([submission])
    place.open().add([Withdrawal.of(submission.id)])
    contents = place.open().refresh()
    assert (contents.rows, len(contents.records)) == ({}, 2)


def test_another_writers_rows_appear_and_an_unchanged_store_is_the_same_object(place):
    reader = place.open()
    before = reader.refresh()
    assert reader.refresh() is before
    place.open().add([make_submission()])
    assert len(reader.refresh().rows) == 1


def test_many_threads_lose_nothing(place):
    store, submissions = place.open(), [make_submission(seed) for seed in range(40)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda submission: store.add([submission]), submissions))
    assert stored(place) == sorted(map(encode, submissions))


def test_damaged_and_newer_records_are_reported_and_never_touched(place):
    victim, packed = make_submission(100), make_submission(101)
    unreadable = {
        f"submissions/{victim.id[:2]}/{victim.id}.json": encode(victim)[:200],
        "submissions/aa/newer.json": encode(victim).replace(b'"format":4', b'"format":5'),
        "submissions/aa/edited.json": encode(victim).replace(b",0,", b",1,", 1),
        "submissions/packs/mixed.jsonl": encode(packed) + b"\xff\xfe\n",
    }
    for path, content in unreadable.items():
        place.put(path, content)
    store = place.open()
    for submission in [victim, *map(make_submission, range(30))]:
        store.add([submission])
    contents = place.open().refresh()
    assert len(contents.rows) == 32
    assert unreadable.items() <= place.files().items()
    reasons = "\n".join(contents.skipped)
    for expected in ("broken JSON", "newer.json: format 5 is newer", "no longer matches", "mixed.jsonl, line 2"):
        assert expected in reasons


WRITER = """
import sys
from leaderboard.common.settings import Settings
from leaderboard.stores import open_store
from tests.support.runs import make_submission
store = open_store(Settings.from_environment())
for seed in range(int(sys.argv[1]), 10**6):
    submission = make_submission(seed)
    store.add([submission])
    print(submission.id, flush=True)
"""


def test_a_killed_writer_leaves_the_store_whole(place):
    acknowledged = set()
    for number, count in enumerate((3, 5, 9, 16)):
        command = [sys.executable, "-c", WRITER, str(1000 * number)]
        with subprocess.Popen(command, cwd=ROOT, env=os.environ | place.variables, stdout=subprocess.PIPE) as writer:
            acknowledged |= {writer.stdout.readline().decode().strip() for _ in range(count)}
            writer.kill()
    contents = place.open().refresh()
    assert acknowledged <= set(contents.rows)
    assert (len(acknowledged), contents.skipped) == (33, ())
