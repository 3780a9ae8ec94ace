"""The real Hub client against the stand-in Hub."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from leaderboard.common.errors import StoreError
from leaderboard.records import Withdrawal, encode
from leaderboard.stores import LocalStore, index, packing
from tests.storing.conftest import QUICK, REPO
from tests.support import standin_hub as faults
from tests.support.damage import flipped_bits
from tests.support.deeper import deeper_run, drawn_scores
from tests.support.processes import ROOT, eventually, tinyboard
from tests.support.runs import make_submission
from tests.support.standin_hub import OWNER_TOKEN, USER_TOKENS, error, rate_limited


def ids_on(hub):
    """Every line in the repository, so that a record that is there twice shows."""
    files = (content for path, content in hub.files(REPO).items() if path.startswith("submissions/"))
    return sorted(json.loads(line)["id"] for content in files for line in content.splitlines())


@pytest.mark.parametrize("route", ["info", "create", "tree", "preupload", "commit"])
@pytest.mark.parametrize(
    "fault", [error(500), error(503), rate_limited(0), faults.DROP, faults.APPLY_THEN_DROP], ids=str
)
def test_a_passing_fault_is_retried(hub, replica, route, fault):
    hub.fail_next(route, fault, fault)
    submission = make_submission()
    replica().add([submission])
    assert ids_on(hub) == [submission.id]


def test_a_conflict_is_retried(hub, replica):
    hub.fail_next("commit", error(412), error(409))
    replica().add([make_submission()])
    assert (len(ids_on(hub)), hub.requests.count("commit")) == (1, 3)


def test_a_commit_that_succeeds_but_times_out_is_not_repeated(hub, replica):
    hub.fail_next("commit", faults.APPLY_THEN_STALL)
    store = replica(retry_policy=replace(QUICK, timeout=1))
    store.add([make_submission()])
    assert (len(ids_on(hub)), hub.requests.count("commit"), len(store.current().rows)) == (1, 1, 1)


def test_after_bounded_retries_it_is_not_saved_and_can_be_tried_again(hub, replica):
    store, submission = replica(), make_submission()
    hub.fail_next("commit", *[error(500)] * QUICK.attempts)
    with pytest.raises(StoreError, match=r"Not saved: .*500.* Try again"):
        store.add([submission])
    assert (hub.requests.count("commit"), store.current().rows, ids_on(hub)) == (QUICK.attempts, {}, [])
    store.add([submission])
    assert ids_on(hub) == [submission.id]


def test_a_long_rate_limit_is_told_instead_of_waited_for(hub, replica):
    hub.fail_next("preupload", rate_limited(240))
    with pytest.raises(StoreError, match="rate limit is reached for the next 240 s"):
        replica().add([make_submission()])
    assert hub.requests.count("preupload") == 1


def test_a_token_that_may_not_write_is_explained_and_never_shown(hub, replica, caplog):
    token = USER_TOKENS["alice"]
    hub.fail_next("create", faults.Reply(403, {"error": f"{token} may not"}))
    with pytest.raises(StoreError, match="check that HF_TOKEN") as refusal:
        replica(token=token).add([make_submission()])
    assert token not in str(refusal.value) + caplog.text


WRITERS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from leaderboard.common.settings import Settings
from leaderboard.stores import open_store
from tests.support.runs import make_submission
store, first = open_store(Settings.from_environment()), int(sys.argv[1])
with ThreadPoolExecutor(10) as pool:
    list(pool.map(lambda seed: store.add([make_submission(seed)]), range(first, first + 100)))
"""


def test_200_submissions_from_two_processes_arrive_once_each_while_a_fifth_of_requests_fail(hub, replica):
    rng, kinds = random.Random(0), [error(500), error(502), rate_limited(0), faults.DROP, faults.APPLY_THEN_DROP]
    hub.fault = lambda route: rng.choice(kinds) if rng.random() < 0.2 else None
    variables = os.environ | {"TINYBOARD_REPO": REPO, "HF_TOKEN": OWNER_TOKEN}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITERS, first], cwd=ROOT, env=variables) for first in ("0", "100")
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert ids_on(hub) == sorted(make_submission(seed).id for seed in range(200))
    assert len(hub.repos["datasets", REPO].commits) < 100


def test_files_are_merged_so_that_a_cold_start_needs_few_requests(hub, replica):
    store = replica()
    for seed in range(70):  # with more, commits grow scarce and each write waits for company
        store.add([make_submission(seed)])
    store.close()
    hub.requests.clear()
    hub.page_size = 5
    assert len(replica().refresh().rows) == len(ids_on(hub)) == 70
    assert hub.requests.count("tree") > 1
    assert hub.requests.count("resolve") < packing.MAX_LOOSE + 4


def test_a_merge_does_not_undo_another_replicas_commit(hub, replica):
    store, late = replica(), make_submission(99)
    store.add(list(map(make_submission, range(packing.MAX_LOOSE - 1))))
    commits = hub.requests.count("commit")

    def commit_in_between(route):
        if route == "commit" and hub.requests.count("commit") == commits + 2:
            hub.put(REPO, {f"submissions/{late.id[:2]}/{late.id}.json": encode(late)})

    hub.fault = commit_in_between
    store.add([make_submission(50)])
    store.close()
    assert hub.requests.count("commit") == commits + 3
    assert len(ids_on(hub)) == len(set(ids_on(hub))) == packing.MAX_LOOSE + 1


def test_every_commit_holds_all_that_was_acknowledged_before_it(hub, replica):
    store = replica()
    for seed in range(30):
        store.add([make_submission(seed)])
    store.close()
    trees = hub.repos["datasets", REPO].commits.values()
    counts = [sum(hub.blobs[oid].count(b"\n") for path, oid in tree.items() if "/" in path) for tree in trees]
    assert counts == sorted(counts)
    assert len(counts) > 32


def test_a_replica_sees_anothers_rows_by_itself(replica):
    reader = replica()
    reader.watch(interval=0.05)
    submission = make_submission()
    replica().add([submission])
    assert eventually(lambda: submission.id in reader.current().rows)


def test_while_the_hub_is_down_the_last_copy_is_served(hub, replica):
    replica("kept").add([make_submission()])
    hub.fault = lambda route: error(503)
    store = replica("kept")
    store.watch(interval=0.05)
    assert (len(store.current().rows), "503" in store.outage.cause) == (1, True)
    assert store.outage.last_copy
    hub.fault = lambda route: None
    assert eventually(lambda: store.outage is None)


def test_a_damaged_download_or_mirror_is_fetched_again(hub, replica, tmp_path):
    replica("kept").add([make_submission()])
    for blob in (tmp_path / "kept").rglob("blobs/*"):
        blob.write_bytes(b"damaged")
    hub.fail_next("blob", faults.Reply(body=b"cut off"))
    contents = replica("kept").refresh()
    assert (len(contents.rows), contents.skipped) == (1, ())


@pytest.mark.parametrize("name", ["index.json.gz", "heads.jsonl.gz"])
def test_a_flipped_bit_in_a_mirrors_lists_changes_no_row(hub, replica, tmp_path, monkeypatch, name):
    monkeypatch.setattr(index, "WORTH_KEEPING", 1)
    replica("kept").add([make_submission(seed) for seed in range(3)])

    def rows_in(contents):
        return sorted(map(encode, contents.rows.values()))

    rows = rows_in(replica("kept").refresh())
    (path,) = (tmp_path / "kept").rglob(name)
    for content in flipped_bits(path.read_bytes(), 20):
        path.write_bytes(content)
        store = replica("kept")
        assert rows_in(store.current()) in (rows, [])
        assert rows_in(store.refresh()) == rows


def test_load_dataset_opens_the_submissions_as_one_table(hub, replica, tmp_path, monkeypatch):
    import datasets

    pytest.importorskip("pyarrow", "22", reason="version 21 cannot read a JSON list that starts with null")
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # that service is another host
    bare = [make_submission(seed, benchmarks=["arc"]) for seed in range(10)]
    rich = make_submission(20, account="alice", parameters=10**9, shots=5, chat_template=True, zero_shot_items=(1, 2))
    rich.run.benchmarks["arc"].scores[0] = float("nan")
    rich = rich.of(rich.run, "rich", "alice")
    store = replica()
    store.add(bare)
    deep = rich.of(deeper_run({key: drawn_scores(key) for key in ("arc", "truthfulqa")}, 300), "deep")
    store.add([rich, deep, Withdrawal.of(bare[0].id)])
    table = datasets.load_dataset(REPO, split="train", cache_dir=tmp_path / "cache")
    assert sorted(table["id"]) == ids_on(hub)
    for record in (rich, deep):
        row, expected = next(row for row in table if row["id"] == record.id), json.loads(encode(record))
        unset = dict.fromkeys(
            ("extra", "task", "size", "metric", "filter", "subtasks", "mean_of_subtasks", "question_marks", "chance")
        ) | dict.fromkeys(("questions_digest", "ids", "first_items"))
        deeper = [unset | entry for entry in expected["deeper"]]
        benchmarks = [{"setup": None} | entry for entry in expected["benchmarks"]]
        assert row == expected | {
            "benchmarks": benchmarks,
            "deeper": deeper,
            "created": record.created.replace(tzinfo=None),
        }


def test_a_board_is_copied_to_the_hub_and_back(hub, home, tmp_path):
    submissions = list(map(make_submission, range(20)))
    LocalStore(home / "board").add([*submissions, Withdrawal.of(submissions[0].id)])
    assert "Copied 21 records" in tinyboard("copy", "local", REPO, HF_TOKEN=OWNER_TOKEN).stdout
    assert "Copied 0 records; 21" in tinyboard("copy", "local", "hub", HF_TOKEN=OWNER_TOKEN, TINYBOARD_REPO=REPO).stdout
    tinyboard("copy", REPO, "local", TINYBOARD_HOME=str(tmp_path / "other"))
    there, back = (
        {f.name: f.read_bytes() for f in (top / "board").rglob("*.json")} for top in (home, tmp_path / "other")
    )
    assert there == back
