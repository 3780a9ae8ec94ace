"""Submitting, amending and withdrawing judge the board as it is, and say only what is known."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from leaderboard.common import deadline
from leaderboard.common.errors import RefusedError, StoreError
from leaderboard.common.settings import Settings
from leaderboard.hosting.planning import EditConflictError
from leaderboard.hosting.service import Service
from leaderboard.records import Submission, decode, encode
from leaderboard.stores import LocalStore, local
from leaderboard.stores.unconfirmed import InDoubtError
from tests.storing.conftest import QUICK, REPO
from tests.support import standin_hub as faults
from tests.support.processes import tinyboard
from tests.support.runs import as_lists, make_run, make_submission, with_typed_facts
from tests.support.standin_hub import OWNER_TOKEN, error, rate_limited

RUN = make_run(parameters=10**9)
ON_HUB = {"TINYBOARD_REPO": REPO, "HF_TOKEN": OWNER_TOKEN}


@pytest.fixture
def service(replica, home):
    """Opens a service on a replica of its own."""

    def open_service(retry_policy=QUICK, mirror=None, **settings):
        return Service(Settings(home, **settings), replica(mirror, retry_policy=retry_policy))

    return open_service


@pytest.fixture
def scores(tmp_path):
    (tmp_path / "scores.json").write_text(json.dumps({"model": "lab/model", **as_lists(RUN)}))
    return tmp_path / "scores.json"


def only_row(service):
    (row,) = service.store.refresh().rows.values()
    return row


def test_amendments_of_an_old_version_merge_or_conflict(service):
    one, other = service(), service()
    first = one.submit(RUN, "lab/model").submission
    one.amend(first.id, with_typed_facts(replace(first.run, label="Q4"), "", {"arc": "61.5"}))
    other.amend(first.id, with_typed_facts(replace(first.run, note="Later."), "2", {"mmlu": "70"}))
    run = only_row(one).run
    assert (run.label, run.note, run.details.parameters) == ("Q4", "Later.", 2 * 10**9)
    assert [run.benchmarks[key].full for key in ("arc", "mmlu")] == [0.615, 0.7]
    assert not other.amend(first.id, replace(first.run, label="Q4")).is_new
    with pytest.raises(EditConflictError, match="its label is now “Q4”"):
        other.amend(first.id, replace(first.run, label="Q8", model="lab/other"))
    assert only_row(one).model == "lab/model"


def test_an_amendment_that_another_replica_overtakes_is_planned_again(service, hub):
    one = service()
    first = one.submit(RUN, "lab/model").submission
    rival = Submission.of(replace(first.run, note="Theirs."), first.model, replaces=first.id)

    def overtake(route):
        if route == "commit":
            hub.recover()
            hub.put(REPO, {f"submissions/{rival.id[:2]}/{rival.id}.json": encode(rival)})

    hub.fault = overtake
    mine = one.amend(first.id, replace(first.run, label="Mine")).submission
    assert (mine.replaces, mine.run.note, only_row(service()).id) == (rival.id, "Theirs.", mine.id)


@pytest.mark.parametrize("variables", [{}, ON_HUB], ids=["local", "hub"])
def test_simultaneous_commands_lose_no_change(hub, scores, variables):
    key = tinyboard("submit", scores, **variables).stdout.split()[-1]
    changes = [("--label", "Q4"), ("--note", "Later."), ("--size", "7"), ("--full", "arc=61.5")]
    with ThreadPoolExecutor(len(changes)) as pool:
        said = list(pool.map(lambda flag: tinyboard("amend", key, *flag, **variables).stdout, changes))
    (row,) = json.loads(tinyboard("export", **variables).stdout)
    assert [text.split()[0] for text in said] == ["Amended"] * len(changes)
    facts = row["label"], row["note"], row["parameters"], row["benchmarks"]["arc"]["full"]
    assert facts == ("Q4", "Later.", 7 * 10**9, 0.615)


def test_services_that_share_a_folder_take_turns(home):
    first = Service(Settings(home)).submit(RUN, "lab/model").submission
    runs = [with_typed_facts(first.run, "", {key: "61.5"}) for key in first.run.benchmarks]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run: Service(Settings(home)).amend(first.id, run), runs))
    assert {answers.full for answers in only_row(Service(Settings(home))).run.benchmarks.values()} == {0.615}


def test_the_first_id_serves_for_every_later_amendment(run, scores):
    key = run("submit", scores).out.split()[-1]
    for flags in (("--note", "One.", "--size", "7"), ("--note", "Two.", "--size", "")):
        assert run("amend", key, *flags).out.startswith("Amended")
    (row,) = json.loads(run("export").out)
    assert (row["note"], row["parameters"]) == ("Two.", None)


def test_submitting_again_adds_what_is_new_to_the_row(run, scores):
    run("submit", scores)
    for flag, text in (("--label", "Q4"), ("--note", "Later."), ("--author", "Lab")):
        assert f"now amended ({flag[2:]})" in run("submit", scores, flag, text).out
    assert "Already on the board: lab/model (Q4)" in run("submit", scores).out
    (row,) = json.loads(run("export").out)
    assert (row["label"], row["note"], row["author"]) == ("Q4", "Later.", "Lab")
    for flags in (("--label", "Q8", "--author", "Lab"), ("--author", "Another lab")):
        assert "Submitted" in run("submit", scores, *flags).out


def test_two_runs_with_the_same_scores_do_not_both_amend_one_row(home):
    board = Service(Settings(home))
    board.submit(RUN, RUN.model)
    board.submit_all([replace(RUN, label=label) for label in ("Q4", "Q8")])
    assert sorted(row.run.label for row in board.store.refresh().rows.values()) == ["Q4", "Q8"]


def test_a_replaced_name_is_not_kept_as_the_label(run, tmp_path):
    both = {model: as_lists(make_run(seed)) for seed, model in enumerate(["secret/a", "secret/b"])}
    (tmp_path / "both.json").write_text(json.dumps(both))
    run("submit", tmp_path / "both.json", "--run", "secret/a", "--model", "lab/public")
    assert "secret" not in run("export").out


def test_an_admins_amendment_is_theirs_and_the_row_stays_its_owners(service):
    space = service(on_space=True, admins=frozenset({"root"}))
    first = space.submit(RUN, "lab/model", "alice").submission
    noted = space.amend(first.id, replace(first.run, note="Doubtful."), "root").submission
    assert decode(encode(noted), "the record").account == "root"
    for row in (noted, only_row(service())):
        assert (row.account, row.amended_by) == ("alice", "root")
    assert not space.submit(RUN, "lab/model", "alice").is_new
    assert space.amend(first.id, replace(first.run, label="Q4"), "alice").submission.amended_by is None
    service().amend(first.id, replace(first.run, model="lab/new"))
    assert (only_row(space).account, only_row(space).amended_by) == ("alice", "the board's operator")
    space.withdraw(first.id, "alice")


@pytest.mark.parametrize("landed", ["submission", "amendment", "withdrawal"])
def test_a_write_stays_in_doubt_until_a_sync_settles_it(service, hub, landed):
    board = service()
    row = board.submit(RUN, "lab/model").submission
    first, second = {
        "submission": [lambda: board.submit(RUN, "lab/other")] * 2,
        "amendment": [lambda: board.amend(row.id, replace(row.run, note="A")), lambda: board.amend(row.id, row.run)],
        "withdrawal": [lambda: board.withdraw(row.id), lambda: board.submit(RUN, "lab/model")],
    }[landed]
    hub.fail_after_commit()
    with pytest.raises(InDoubtError, match="not known whether this was saved") as doubt:
        first()
    with pytest.raises(InDoubtError, match="not known"):
        second()
    with pytest.raises(StoreError, match=r"^Not saved"):
        board.submit(RUN, "lab/unrelated")
    assert doubt.value.ending(board.store.current) == (False, None)
    hub.recover()
    board.store.refresh()
    assert doubt.value.ending(board.store.current) == (True, doubt.value.plans[0])


def test_withdrawing_again_after_an_outage_succeeds_and_stores_nothing(service, hub):
    space = service(on_space=True)
    row = space.submit(RUN, "lab/model", "alice").submission
    hub.fail_after_commit()
    with pytest.raises(InDoubtError):
        space.withdraw(row.id, "alice")
    hub.recover()
    assert space.withdraw(row.id, "alice").id == row.id
    with pytest.raises(RefusedError, match="Only the account"):
        space.withdraw(row.id, "bob")
    contents = service().store.refresh()
    assert (len(contents.rows), len(contents.records)) == (0, 2)


def test_a_silent_commit_is_in_doubt_for_as_long_as_it_can_land(service, hub):
    board = service()
    row = board.submit(RUN, "lab/model").submission
    hub.fail_after_commit(faults.APPLY_LATER)
    with pytest.raises(InDoubtError):
        board.withdraw(row.id)
    hub.recover()
    with pytest.raises(InDoubtError, match="may still be working"):
        board.submit(RUN, "lab/model")
    hub.catch_up()
    assert board.submit(RUN, "lab/model").is_new


def test_a_silent_commit_that_never_lands_is_given_up(service, hub):
    board = service(replace(QUICK, settling=0))
    hub.fail_after_commit(faults.DROP)
    with pytest.raises(InDoubtError) as doubt:
        board.submit(RUN, "lab/model")
    hub.recover()
    board.store.refresh()
    assert doubt.value.ending(board.store.current) == (True, None)


def test_the_next_command_knows_of_the_doubt(hub, scores):
    hub.fail_after_commit(then=rate_limited(600))
    for _ in range(2):
        result = tinyboard("submit", scores, **ON_HUB)
        assert (result.returncode, "not known whether this was saved" in result.stderr) == (3, True)
    hub.recover()
    assert "Already on the board" in tinyboard("submit", scores, **ON_HUB).stdout


def test_the_command_line_asks_the_hub_before_it_says_already(hub, service, scores):
    key = tinyboard("submit", scores, **ON_HUB).stdout.split()[-1]
    service().withdraw(key)
    assert "Submitted" in tinyboard("submit", scores, **ON_HUB).stdout
    hub.fault = lambda route: rate_limited(600)
    assert "could not be checked" in tinyboard("submit", scores, **ON_HUB).stderr


def test_an_answer_that_is_no_json_is_not_taken_for_a_refusal(service, hub):
    board = service(replace(QUICK, attempts=1))
    hub.fail_next("commit", faults.APPLY_THEN_NONSENSE)
    assert board.submit(RUN, "lab/model").is_new
    hub.fail_after_commit(faults.APPLY_THEN_NONSENSE)
    with pytest.raises(InDoubtError):
        board.submit(RUN, "lab/other")


def test_a_failed_write_is_an_outage_though_reading_works(service, hub):
    board = service()
    hub.fault = lambda route: error(500) if route == "commit" else None
    with pytest.raises(StoreError, match="Not saved"):
        board.submit(RUN, "lab/model")
    board.store.refresh()
    assert "500" in board.store.outage.cause
    hub.recover()
    board.submit(RUN, "lab/model")
    assert board.store.outage is None


def test_an_outage_that_a_write_met_ends_with_the_next_sync(service, hub):
    board = service()
    hub.fail_after_commit()
    with pytest.raises(InDoubtError):
        board.submit(RUN, "lab/model")
    assert board.store.outage
    hub.recover()
    board.store.refresh()
    assert board.store.outage is None


def test_an_answer_that_never_ends_is_given_up_and_the_store_goes_on(service, hub):
    board = service(replace(QUICK, deadline=2))
    hub.fault = lambda route: faults.TRICKLE
    with ThreadPoolExecutor(3) as pool:
        for attempt in [pool.submit(board.submit, RUN, f"lab/{name}", "alice") for name in "abc"]:
            assert "Not saved: the Hub did not answer in time" in str(attempt.exception())
    with pytest.raises(StoreError, match="did not answer in time"):
        board.store.refresh()
    hub.recover()
    assert not board.store.refresh().records


def test_time_spent_waiting_counts_towards_the_deadline(service, hub):
    board = service()
    with deadline.one_request(time.monotonic() - deadline.REQUEST_SECONDS), pytest.raises(StoreError, match="in time"):
        board.submit(RUN, "lab/model")
    board.store.close()
    assert hub.requests == []


def test_a_refused_write_creates_no_dataset(service, hub):
    with pytest.raises(RefusedError):
        service().withdraw("a" * 24)
    assert hub.repos == {}


def test_a_folder_that_fills_up_midway_keeps_none_of_the_runs(home, monkeypatch):
    write, written = local.write_atomically, []

    def fill_up(path, content):
        if written:
            raise OSError(28, "No space left on device")
        written.append(write(path, content))

    monkeypatch.setattr(local, "write_atomically", fill_up)
    with pytest.raises(StoreError, match="Not saved"):
        LocalStore(home).add([make_submission(1), make_submission(2)])
    assert not LocalStore(home).refresh().records
